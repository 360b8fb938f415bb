/* Every read of a sensor blocks, from before the program starts. */
#include "check.h"

ssize_t pread(int file, void *buffer, size_t length, off_t offset)
{
    (void)file, (void)buffer, (void)length, (void)offset;
    for (;;)
        nap(1000);
}

int main(void)
{
    alarm(60);
    PAIR("solve");
    CHECK(pm_finish() == PM_OK);
    return 0;
}
