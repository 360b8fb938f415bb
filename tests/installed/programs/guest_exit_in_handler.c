/* A handler calls exit() while its thread holds the lock of the host's allocator. */
#include "check.h"

extern void *__libc_malloc(size_t), *__libc_calloc(size_t, size_t);
static __thread int is_interrupted;

static void wait_for_the_lock(void)
{
    while (is_interrupted)
        nap(1000);
}

void *malloc(size_t size)
{
    return wait_for_the_lock(), __libc_malloc(size);
}

void *calloc(size_t count, size_t size)
{
    return wait_for_the_lock(), __libc_calloc(count, size);
}

static void leave(int signal)
{
    is_interrupted = 1;
    exit(signal == SIGTERM ? 0 : 1);
}

int main(void)
{
    alarm(60);
    signal(SIGTERM, leave);
    CHECK(pm_begin("solve") == PM_OK);
    raise(SIGTERM);
    return 1;
}
