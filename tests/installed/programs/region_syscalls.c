/* Run under strace: between the two calls of getppid this thread makes no system call. */
#include "check.h"

static void steps(int count)
{
    for (int i = 0; i < count; i++) {
        CHECK(pm_begin("step") == PM_OK && pm_add_work("site", 1) == PM_OK);
        PAIR("halo");
        PAIR("collide");
        CHECK(pm_end("step") == PM_OK);
    }
}

int main(void)
{
    steps(1);
    getppid();
    for (double end = now() + 1.2; now() < end;)
        steps(1000);
    getppid();
    return 0;
}
