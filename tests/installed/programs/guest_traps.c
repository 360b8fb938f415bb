/* Every floating-point trap is on, even for inexact results, and stays on. */
#include "check.h"

#include <fenv.h>
#include <math.h>

int main(void)
{
    pm_counter_value values[PM_NCOUNTERS];
    pm_reading reading = {.size = sizeof reading};
    pm_counter_info info = {.size = sizeof info};
    pm_figures figures = {.size = sizeof figures};
    feenableexcept(FE_ALL_EXCEPT);
    int traps = fegetexcept();

    CHECK(pm_init() && pm_get_counters_firstn(PM_NCOUNTERS, values, 1) > 0);
    CHECK(pm_read("total_energy", &reading) == PM_OK && pm_catalogue_entry(0, &info) == PM_OK);
    CHECK(pm_read_many(1, (int[]){0}, &reading, NULL) == PM_OK);
    PAIR("instant");
    CHECK(pm_begin("traps") == PM_OK && pm_add_work("flop", 0) == PM_OK);
    CHECK(pm_add_work("flop", NAN) == PM_ERROR_ARGUMENT);
    CHECK(pm_add_work("flop", INFINITY) == PM_ERROR_ARGUMENT);
    nap(300);
    pm_region_so_far("traps", &figures);
    pm_region_so_far("instant", &figures);
    CHECK(pm_end("traps") == PM_OK && pm_finish() == PM_OK);

    CHECK(fegetexcept() == traps && fetestexcept(FE_ALL_EXCEPT) == 0);
    return 0;
}
