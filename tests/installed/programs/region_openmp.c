/* Four threads are in one region together for half a second, then make many short calls. */
#include "check.h"

int main(void)
{
    CHECK(pm_begin("all") == PM_OK && pm_end("all") == PM_OK);
#pragma omp parallel num_threads(4)
    {
        CHECK(pm_begin("together") == PM_OK);
        nap(500);
        for (int i = 0; i < 10000; i++)
            CHECK(pm_begin("inner") == PM_OK && pm_add_work("site", 2) == PM_OK && pm_end("inner") == PM_OK);
        CHECK(pm_end("together") == PM_OK);
    }
    CHECK(pm_finish() == PM_OK);
    return 0;
}
