/* The host closes all descriptors. pmlib's threads open their files again, but not at once. */
#include "check.h"

#include <fcntl.h>

enum { FILES = 64 };

static int is_any_open(void)
{
    int is_open = 0;
    for (int number = 3; number < FILES; number++)
        is_open |= fcntl(number, F_GETFD) >= 0;
    return is_open;
}

int main(void)
{
    PAIR("before");
    nap(1500);

    double closed_at = now();
    for (int number = FILES - 1; number >= 3; number--)
        close(number);
    while (!is_any_open()) {
        CHECK(now() < closed_at + 60);
        nap(1);
    }
    CHECK(now() >= closed_at + 0.1);

    PAIR("after");
    CHECK(pm_finish() == PM_OK);
    return 0;
}
