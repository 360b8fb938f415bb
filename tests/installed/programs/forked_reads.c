/* On a 250 W counter that wraps every 1.6 s: a child, forked amid reads, goes on measuring. */
#include "check.h"

static int done;
static pm_counter_value at_fork;

static void *read_on(void *unused)
{
    for (pm_counter_value last = 0, energy; !LOAD(done); last = energy)
        CHECK((energy = pm_get_energy()) >= last && energy > 0);
    return unused;
}

static void read_once(void)
{
    CHECK(pm_get_energy() >= at_fork);
}

static void measure_two_wraps(void)
{
    double outer = now();
    pm_counter_value before = pm_get_energy();
    double inner = now();
    nap(3300);
    inner = now() - inner;
    double joules = (double)(pm_get_energy() - before);
    CHECK(250 * inner - 5 < joules && joules < 250 * (now() - outer) + 5);
    pm_close();
}

int main(void)
{
    pthread_t threads[2];
    CHECK(pm_init() == 1);
    start_threads(threads, 2, read_on);
    for (int i = 0; i < 50; i++) {
        at_fork = pm_get_energy();
        in_child(read_once);
    }
    STORE(done, 1);
    join_threads(threads, 2);
    in_child(measure_two_wraps);
    CHECK(pm_get_energy() >= at_fork + 800);
    return 0;
}
