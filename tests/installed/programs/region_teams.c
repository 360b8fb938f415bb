/* Workers mark regions under a serial parent that changes, and in a nested team. */
#include "check.h"

#include <omp.h>

static void loop(void)
{
#pragma omp parallel num_threads(4)
    {
        /* The primary thread is in its own region before most workers begin theirs. */
        nap(omp_get_thread_num());
        CHECK(pm_begin("loop") == PM_OK);
        nap(20);
        CHECK(pm_end("loop") == PM_OK);
    }
}

int main(void)
{
    omp_set_max_active_levels(2);
    CHECK(pm_begin("step") == PM_OK);
    for (int step = 0; step < 10; step++) {
        CHECK(pm_begin(step % 2 ? "odd" : "even") == PM_OK);
        loop();
        CHECK(pm_pop() == PM_OK);
    }
#pragma omp parallel num_threads(2)
    {
        CHECK(pm_begin(omp_get_thread_num() ? "second" : "first") == PM_OK);
        loop();
        CHECK(pm_pop() == PM_OK);
        unsigned long long timer = pm_range_begin(NULL);
        nap(20);
        CHECK(pm_range_end(timer, "timed") == PM_OK);
    }
    CHECK(pm_end("step") == PM_OK);
    loop();
    CHECK(pm_finish() == PM_OK);
    return 0;
}
