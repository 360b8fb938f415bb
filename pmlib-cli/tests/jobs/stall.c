/* Preloaded, it makes any file with "stalling" in its path hang once the file `stall` exists. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <stdarg.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

int open64(const char *path, int flags, ...)
{
    va_list more;
    va_start(more, flags);
    int mode = flags & O_CREAT ? va_arg(more, int) : 0;
    va_end(more);
    while (strstr(path, "stalling") && access("stall", F_OK) == 0)
        sleep(1);
    return (int)syscall(SYS_openat, AT_FDCWD, path, flags, mode);
}
