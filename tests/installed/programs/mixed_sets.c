/* On a node that updates in the middle of reads, with energy = 100 x freshness and accelerator
 * energy = 7 x freshness. Prints how many sets came and how many were refused. */
#include "check.h"

static int good, refused;

static void *read_sets(void *unused)
{
    const pm_counter_e three[] = {PM_COUNTER_ENERGY, PM_COUNTER_FRESHNESS, PM_COUNTER_ACCEL_ENERGY};
    for (int i = 0; i < 200; i++) {
        pm_counter_value v[5];
        int count = pm_get_counters(3, three, v, 1);
        CHECK(count == 3 || (count == 0 && SAYS("10 retries")));
        CHECK(v[0] == 100 * v[1] && v[2] == 7 * v[1]);
        __atomic_fetch_add(count ? &good : &refused, 1, __ATOMIC_RELAXED);

        pm_get_counters_firstn(5, v, 1);
        CHECK(v[PM_COUNTER_ENERGY] == 100 * v[0] && v[PM_COUNTER_ACCEL_ENERGY] == 7 * v[0]);
    }
    return unused;
}

int main(void)
{
    pthread_t threads[4];
    CHECK(pm_init() == 3);
    start_threads(threads, 4, read_sets);
    join_threads(threads, 4);
    printf("%d %d\n", good, refused);
    return 0;
}
