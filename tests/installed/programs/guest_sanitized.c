/* A correct program with threads. With an argument it forks too. */
#include "check.h"

static void *work(void *unused)
{
    PAIR("thread");
    return unused;
}

int main(int count, char **arguments)
{
    pthread_t threads[4];
    int status;
    CHECK(pm_init() > 0 && pm_begin("main") == PM_OK);
    start_threads(threads, 4, work);
    join_threads(threads, 4);
    nap(1200);
    if (count > 1 && arguments[1]) {
        if (fork() == 0) {
            unsetenv("PMLIB_REPORT");
            PAIR("child");
            exit(0);
        }
        CHECK(wait(&status) > 0 && status == 0);
    }
    CHECK(pm_end("main") == PM_OK && pm_finish() == PM_OK);
    pm_close();
    return 0;
}
