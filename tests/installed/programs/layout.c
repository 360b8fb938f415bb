/* Prints what compiled programs have built in, in the form of abi.txt. */
#include "check.h"

#define STRUCT(type) printf("struct %s %zu\n", #type, sizeof(type))
#define FIELD(type, name) \
    printf("field %s.%s %zu %zu\n", #type, #name, offsetof(type, name), sizeof((type *)0)->name)

int main(void)
{
    STRUCT(pm_counter_e);
    STRUCT(pm_counter_value);
    STRUCT(pm_counter_info);
    FIELD(pm_counter_info, size);
    FIELD(pm_counter_info, name);
    FIELD(pm_counter_info, unit);
    FIELD(pm_counter_info, domain);
    FIELD(pm_counter_info, inside);
    FIELD(pm_counter_info, source);
    FIELD(pm_counter_info, period_seconds);
    FIELD(pm_counter_info, resolution);
    FIELD(pm_counter_info, flags);
    STRUCT(pm_reading);
    FIELD(pm_reading, size);
    FIELD(pm_reading, value);
    FIELD(pm_reading, exact);
    FIELD(pm_reading, status);
    FIELD(pm_reading, flags);
    FIELD(pm_reading, breaks);
    STRUCT(pm_snapshot);
    FIELD(pm_snapshot, size);
    FIELD(pm_snapshot, start_ns);
    FIELD(pm_snapshot, end_ns);
    FIELD(pm_snapshot, latched);
    STRUCT(pm_figures);
    FIELD(pm_figures, size);
    FIELD(pm_figures, calls);
    FIELD(pm_figures, seconds);
    FIELD(pm_figures, joules);
    FIELD(pm_figures, low);
    FIELD(pm_figures, high);
    FIELD(pm_figures, fit_low);
    FIELD(pm_figures, fit_high);
    FIELD(pm_figures, covered_seconds);
    FIELD(pm_figures, flags);
    for (pm_counter_e counter = 0; counter < PM_NCOUNTERS; counter++)
        printf("counter %d %s\n", counter, pm_get_counter_label(counter));
    return 0;
}
