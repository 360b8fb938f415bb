/* Prints its process id, then each signal that it gets. SIGTERM ends it, and SIGTSTP stops it. */
#define _POSIX_C_SOURCE 200809L
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    sigset_t all, stop;
    int signal;
    (void)argv;
    if (argc > 1)
        setpgid(0, 0);
    sigfillset(&all);
    sigemptyset(&stop);
    sigaddset(&stop, SIGTSTP);
    sigprocmask(SIG_BLOCK, &all, NULL);
    setvbuf(stdout, NULL, _IOLBF, 0);
    printf("pid %d %d\n", (int)getpid(), (int)getppid());
    while (sigwait(&all, &signal) == 0) {
        printf("got %d\n", signal);
        if (signal == SIGTERM)
            return 5;
        if (signal == SIGTSTP) {
            raise(SIGTSTP);
            sigprocmask(SIG_UNBLOCK, &stop, NULL);
            sigprocmask(SIG_BLOCK, &stop, NULL);
        }
    }
    return 1;
}
