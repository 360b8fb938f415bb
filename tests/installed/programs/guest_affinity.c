/* A thread that is bound to one core, as under OMP_PROC_BIND, does not share it with the helpers. */
#include "check.h"

static int helpers_with_fewer_cores_than(int cores)
{
    int count = 0;
    DIR *tasks = opendir("/proc/self/task");
    for (struct dirent *task; (task = readdir(tasks));) {
        cpu_set_t set;
        int id = atoi(task->d_name);
        if (id > 0 && id != getpid() && sched_getaffinity(id, sizeof set, &set) == 0)
            count += CPU_COUNT(&set) < cores;
    }
    closedir(tasks);
    return count;
}

int main(void)
{
    cpu_set_t all, one, own;
    CHECK(sched_getaffinity(0, sizeof all, &all) == 0);
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    CHECK(sched_setaffinity(0, sizeof one, &one) == 0);

    CHECK(pm_init() && pm_begin("bound") == PM_OK && entries_in("/proc/self/task") > 2);
    for (double end = now() + 30; helpers_with_fewer_cores_than(CPU_COUNT(&all)); nap(5))
        CHECK(now() < end);
    CHECK(pm_end("bound") == PM_OK && pm_finish() == PM_OK);
    CHECK(sched_getaffinity(0, sizeof own, &own) == 0 && CPU_EQUAL(&own, &one));
    return 0;
}
