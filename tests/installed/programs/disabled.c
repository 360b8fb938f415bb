/* Every call succeeds and does nothing, and reads give no value. */
#include "check.h"

int main(void)
{
    int descriptors = entries_in("/proc/self/fd");
    pm_counter_value values[2] = {7, 7};
    pm_reading reading = {.size = sizeof reading};
    pm_figures figures = {.size = sizeof figures};
    CHECK(pm_init() == 0 && pm_get_energy() == 0 && pm_read("total_energy", &reading) < 0);
    CHECK(pm_get_counters_firstn(2, values, 1) == 0 && values[1] == 0 && reading.status < 0);
    CHECK(pm_begin("a") == PM_OK && pm_add_work("flop", 1) == PM_OK && pm_end("b") == PM_OK);
    CHECK(pm_pop() == PM_OK && pm_range_begin("r") != 0 && pm_range_end(1, NULL) == PM_OK);
    CHECK(pm_region_settled("a", &figures) == PM_ERROR_UNKNOWN_VALUE && figures.joules != figures.joules);
    CHECK(entries_in("/proc/self/task") == 1 && entries_in("/proc/self/fd") == descriptors);
    pm_close();
    CHECK(pm_finish() == PM_OK && pm_finish() == PM_OK);
    return 0;
}
