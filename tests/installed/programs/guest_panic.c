/* Makes pmlib panic: Rust's sleep, which pm_init calls on RAPL, does so at an impossible error. */
#include "check.h"

#include <sys/syscall.h>

static __thread int is_broken;

int clock_nanosleep(clockid_t clock, int flags, const struct timespec *time, struct timespec *left)
{
    if (is_broken)
        return errno = EINVAL;
    return syscall(SYS_clock_nanosleep, clock, flags, time, left) ? errno : 0;
}

int nanosleep(const struct timespec *time, struct timespec *left)
{
    return clock_nanosleep(CLOCK_MONOTONIC, 0, time, left) ? -1 : 0;
}

int main(void)
{
    is_broken = 1;
    CHECK(pm_init() == 0 && SAYS("a fault in pmlib"));
    is_broken = 0;
    CHECK(pm_init() == 1 && pm_get_energy() == 5000);
    return 0;
}
