/* Forks just after pmlib's first call, while its threads are starting. */
#include "check.h"

/* A sanitizer's heap has a lock for each size of block. */
static void allocate_every_size(void)
{
    for (size_t size = 16; size <= 1024; size += 16)
        for (int i = 0; i < 200; i++) {
            void *volatile block = malloc(size);
            free(block);
        }
}

static void start_and_fork(void)
{
    CHECK(pm_begin("main") == PM_OK);
    in_child(allocate_every_size);
}

int main(void)
{
    for (int i = 0; i < 100; i++)
        in_child(start_and_fork);
    return 0;
}
