/* Calls from a thread's destructor and from atexit. It never calls pm_finish, and exits with 3. */
#include "check.h"

static pthread_key_t key;

static void at_thread_exit(void *unused)
{
    (void)unused;
    PAIR("destructor");
}

static void *thread(void *unused)
{
    pthread_setspecific(key, &key);
    PAIR("thread");
    return unused;
}

static void at_exit(void)
{
    CHECK(pm_end("main") == PM_OK);
    PAIR("atexit");
    CHECK(pm_get_energy() > 0);
    CHECK(pm_end("never begun") == PM_ERROR_NESTING && SAYS("innermost"));
}

int main(void)
{
    pthread_t other;
    /* Registered first, so that it runs after anything that the library registers. */
    atexit(at_exit);
    CHECK(pm_init() && pm_begin("main") == PM_OK);
    pthread_key_create(&key, at_thread_exit);
    start_threads(&other, 1, thread);
    join_threads(&other, 1);
    return 3;
}
