/* For argv[1] seconds threads come and go, mark regions and read, on a node whose counter misbehaves.
 * Descriptors must be the same at the end as after the first third. Resident memory follows the
 * largest fit so far, so it need only stay small; tests/heap looks for leaks. */
#include "check.h"

static void *work(void *unused)
{
    pm_figures figures = {.size = sizeof figures};
    pm_init(); /* It rightly fails while the counter does. */
    for (int i = 0; i < 200; i++) {
        CHECK(pm_begin("step") == PM_OK && pm_add_work("site", 1) == PM_OK);
        pm_get_energy();
        CHECK(pm_end("step") == PM_OK);
    }
    pm_region_so_far("step", &figures);
    pm_close();
    return unused;
}

static long resident_kilobytes(void)
{
    char line[256];
    long kilobytes = -1;
    FILE *status = fopen("/proc/self/status", "r");
    /* Leaves out the shared ring, whose pages come in one by one during its first lap. */
    while (fgets(line, sizeof line, status))
        sscanf(line, "RssAnon: %ld", &kilobytes);
    fclose(status);
    return kilobytes;
}

static void work_for(double seconds)
{
    pthread_t threads[3];
    for (double end = now() + seconds; now() < end; nap(10)) {
        start_threads(threads, 3, work);
        join_threads(threads, 3);
    }
}

int main(int argc, char **argv)
{
    double seconds = atof(argv[argc - 1]);
    CHECK(pm_init() && pm_begin("all") == PM_OK);
    work_for(seconds / 3);
    long kilobytes = resident_kilobytes();
    int descriptors = entries_in("/proc/self/fd");
    work_for(2 * seconds / 3);
    printf("%ld kB became %ld, and %d descriptors %d\n", kilobytes, resident_kilobytes(), descriptors,
           entries_in("/proc/self/fd"));
    CHECK(kilobytes > 0 && resident_kilobytes() < 48 * 1024);
    CHECK(entries_in("/proc/self/fd") == descriptors);
    CHECK(pm_end("all") == PM_OK && pm_finish() == PM_OK);
    return 0;
}
