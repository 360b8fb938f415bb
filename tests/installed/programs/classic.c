/* Prints pm_init's result, the number of threads, and each classic counter that is there. */
#include "check.h"

int main(void)
{
    pm_counter_value all[PM_NCOUNTERS], one;
    printf("init=%d", pm_init());
    printf(" threads=%d", entries_in("/proc/self/task"));
    int count = pm_get_counters_firstn(PM_NCOUNTERS, all, 1);
    for (pm_counter_e counter = 0; counter < PM_NCOUNTERS; counter++) {
        if (pm_get_counters(1, &counter, &one, 0) == 1) {
            printf(" %s=%llu", pm_get_counter_label(counter), all[counter]);
            count--;
        } else {
            CHECK(one == 0 && all[counter] == 0 && *pm_error_message());
        }
    }
    CHECK(count == 0);
    char line[4096];
    FILE *maps = fopen("/proc/self/maps", "r");
    int has_nvml = 0;
    while (fgets(line, sizeof line, maps))
        has_nvml |= strstr(line, "libnvidia-ml") != NULL;
    printf(" nvml=%d\n", has_nvml);
    return 0;
}
