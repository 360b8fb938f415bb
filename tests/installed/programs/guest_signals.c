/* A signal that the program waits for is not taken by a helper, and no handler is installed. */
#include "check.h"

int main(void)
{
    struct sigaction before[32], after;
    sigset_t wanted, mask;
    int taken;
    sigemptyset(&mask);
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    for (int number = 1; number < 32; number++)
        sigaction(number, NULL, &before[number]);

    CHECK(pm_init() && pm_begin("waiting") == PM_OK && entries_in("/proc/self/task") > 2);
    sigemptyset(&wanted);
    sigaddset(&wanted, SIGUSR1);
    pthread_sigmask(SIG_BLOCK, &wanted, NULL);
    for (int i = 0; i < 20; i++) {
        kill(getpid(), SIGUSR1);
        nap(2);
        CHECK(sigwait(&wanted, &taken) == 0 && taken == SIGUSR1);
    }
    CHECK(pm_end("waiting") == PM_OK && pm_finish() == PM_OK);

    pthread_sigmask(SIG_BLOCK, NULL, &mask);
    for (int number = 1; number < 32; number++) {
        sigaction(number, NULL, &after);
        CHECK(after.sa_handler == before[number].sa_handler);
        CHECK(sigismember(&mask, number) == (number == SIGUSR1));
    }
    return 0;
}
