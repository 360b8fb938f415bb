/* Forks while threads are in region calls. Children leave in each way that there is. */
#include "check.h"

static int done;

static void *mark_on(void *unused)
{
    char name[16];
    for (int i = 0; !LOAD(done); i++) {
        pm_figures figures = {.size = sizeof figures};
        snprintf(name, sizeof name, "busy%d", i % 50);
        PAIR(name);
        if (i % 1000 == 0)
            pm_region_so_far(name, &figures);
    }
    return unused;
}

static void leave_by_exit(void)
{
    exit(0);
}

static void mark(void)
{
    PAIR("child");
}

static void report_afresh(void)
{
    pm_figures figures = {.size = sizeof figures};
    setenv("PMLIB_REPORT", "none", 1);
    PAIR("child");
    CHECK(pm_region_so_far("parent", &figures) == PM_ERROR_NOT_FOUND);
    CHECK(pm_finish() == PM_OK);
    exit(0);
}

int main(void)
{
    pthread_t threads[2];
    /* The first forks race with the library's start. */
    start_threads(threads, 2, mark_on);
    for (int i = 0; i < 20; i++)
        in_child(mark);
    CHECK(pm_begin("parent") == PM_OK);
    for (int i = 0; i < 40; i++)
        in_child(i % 10 == 0 ? report_afresh : i % 2 ? mark : leave_by_exit);
    CHECK(pm_end("parent") == PM_OK);
    STORE(done, 1);
    join_threads(threads, 2);
    CHECK(access(getenv("PMLIB_REPORT"), F_OK) != 0);
    CHECK(pm_finish() == PM_OK);
    return 0;
}
