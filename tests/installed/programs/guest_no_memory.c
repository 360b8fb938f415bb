/* The host takes all the address space that it may have, and goes on marking regions. */
#include "check.h"

#include <sys/mman.h>
#include <sys/resource.h>

int main(void)
{
    static void *volatile kept;
    CHECK(setrlimit(RLIMIT_AS, &(struct rlimit){1 << 30, 1 << 30}) == 0);
    CHECK(pm_begin("read") == PM_OK);
    nap(100);
    for (size_t size = 1 << 28; size >= 4096; size /= 2)
        while (mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED) {}
    while ((kept = malloc(16))) {}
    for (int number = 0; number < 500; number++) {
        char name[16];
        snprintf(name, sizeof name, "part%d", number);
        PAIR(name);
    }
    nap(1200);
    return 0;
}
