/* Reports to a standard error that is as argv[1] says. The program must reach its own exit. */
#include "check.h"

#include <fcntl.h>

int main(int argc, char **argv)
{
    const char *state = argv[argc - 1];
    int ends[2];
    CHECK(pipe(ends) == 0);
    signal(SIGPIPE, SIG_DFL);
    if (strcmp(state, "closed") == 0) {
        close(2);
    } else if (strcmp(state, "full-device") == 0) {
        dup2(open("/dev/full", O_WRONLY), 2);
    } else if (strcmp(state, "broken-pipe") == 0) {
        close(ends[0]);
        dup2(ends[1], 2);
    } else {
        fcntl(ends[1], F_SETFL, O_NONBLOCK);
        while (write(ends[1], "x", 1) == 1) {}
        fcntl(ends[1], F_SETFL, 0);
        dup2(ends[1], 2);
    }
    alarm(60);
    PAIR("unheard");
    CHECK(pm_finish() == PM_ERROR_OUTPUT && *pm_error_message());
    return 0;
}
