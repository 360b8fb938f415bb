/* Threads read while others close and open, and the main one forks. Energy is argv[1] throughout. */
#include "check.h"

static int done;
static pm_counter_value truth;

static void read_once(void)
{
    pm_counter_value values[3], energy = pm_get_energy();
    CHECK(energy == truth || (energy == 0 && *pm_error_message()));
    pm_get_counters_firstn(3, values, 1);
    CHECK(values[PM_COUNTER_ENERGY] == truth || values[PM_COUNTER_ENERGY] == 0);
}

static void *read_on(void *unused)
{
    while (!LOAD(done)) {
        read_once();
        sched_yield();
    }
    return unused;
}

static void *reopen_on(void *unused)
{
    while (!LOAD(done)) {
        CHECK(pm_init() == 1);
        nap(1);
        pm_close();
    }
    return unused;
}

static void use_everything(void)
{
    read_once();
    CHECK(pm_init() == 1 && pm_get_energy() == truth);
    pm_close();
}

int main(int argc, char **argv)
{
    pthread_t readers[3], openers[2];
    truth = strtoull(argv[argc - 1], NULL, 10);
    start_threads(readers, 3, read_on);
    start_threads(openers, 2, reopen_on);
    for (double end = now() + 1.5; now() < end;)
        in_child(use_everything);
    STORE(done, 1);
    join_threads(readers, 3);
    join_threads(openers, 2);
    return 0;
}
