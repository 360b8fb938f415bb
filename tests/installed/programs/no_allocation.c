/* Counts this thread's calls of the allocator around reads, those that fail included. */
#include "check.h"

extern void *__libc_malloc(size_t), *__libc_calloc(size_t, size_t), *__libc_realloc(void *, size_t);
static __thread int allocations;

void *malloc(size_t size) { return allocations++, __libc_malloc(size); }
void *calloc(size_t n, size_t size) { return allocations++, __libc_calloc(n, size); }
void *realloc(void *old, size_t size) { return allocations++, __libc_realloc(old, size); }

static int allocations_of_reads(void)
{
    pm_counter_value values[PM_NCOUNTERS];
    pm_reading readings[2] = {{.size = sizeof *readings}};
    int before = allocations;
    for (int atomic = 0; atomic < 2; atomic++)
        pm_get_counters_firstn(PM_NCOUNTERS, values, atomic);
    pm_get_energy();
    pm_get_accel_power();
    pm_read("total_energy", readings);
    pm_read_many(2, (int[]){0, pm_catalogue_find("total_power")}, readings, NULL);
    return allocations - before;
}

/* argv[1] is the file of the node's energy. */
int main(int argc, char **argv)
{
    allocations = 0;
    CHECK(pm_init() && allocations > 0);
    CHECK(allocations_of_reads() == 0 && pm_get_energy() > 0);
    set_file(argv[argc - 1], "rubbish\n");
    CHECK(allocations_of_reads() == 0 && pm_get_energy() == 0);
    return 0;
}
