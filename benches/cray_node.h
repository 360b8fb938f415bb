/* A Cray node whose counters are files in /dev/shm, since no sysfs file changes at 10 Hz. The
 * benchmark's first process keeps them moving while its children measure. */
#include "harness.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static const char *const files[] = {"freshness",     "startup",       "energy",        "cpu_energy",    "memory_energy",
                                    "accel0_energy", "accel1_energy", "accel2_energy", "accel3_energy", "accel4_energy"};
static const char *const folders[] = {"sys", "sys/cray", "sys/cray/pm_counters"};
static char root[] = "/dev/shm/cray-bench-XXXXXX";
static int counters[sizeof files / sizeof *files], counter_count, counter_folder;
static long long origin;

static inline long long nanoseconds(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * 1000000000LL + time.tv_nsec;
}

static inline void sleep_until(long milliseconds) {
    long long due = origin + milliseconds * 1000000LL;
    struct timespec time = {due / 1000000000, due % 1000000000};
    while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &time, NULL)) continue;
}

/* The power wanders by a few joules an update, so that there is something to fit. */
static inline void update(long tick) {
    for (int file = counter_count - 1; file >= 0; file--) {
        long value = file == 0 ? tick : file == 1 ? 1 : (file == 2 ? 200 : 20) * tick + rand() % 4;
        char text[32];
        int length = snprintf(text, sizeof text, "%ld\n", 1000000 + value);
        require(pwrite(counters[file], text, length, 0) == length, "a counter can't be written");
    }
}

/* Makes the node the current folder, and points pmlib at it. */
static inline void make_node(int domains) {
    require(mkdtemp(root) && !chdir(root), "no folder in /dev/shm");
    for (int depth = 0; depth < 3; depth++) mkdir(folders[depth], 0700);
    counter_folder = open(folders[2], O_PATH);
    counter_count = 2 + domains;
    for (int file = 0; file < counter_count; file++) counters[file] = openat(counter_folder, files[file], O_RDWR | O_CREAT, 0600);
    update(0);
    setenv("PMLIB_SYSROOT", root, 1), setenv("PMLIB_BACKENDS", "cray", 1), setenv("PMLIB_REPORT", "none", 1);
    unsetenv("PMLIB_OUTPUT"), unsetenv("PMLIB_INTERVAL");
    origin = nanoseconds(CLOCK_MONOTONIC);
}

/* Updates the counters until all children have ended. */
static inline void run_node(void) {
    for (int status;;) {
        long tick = (nanoseconds(CLOCK_MONOTONIC) - origin) / 100000000 + 1;
        sleep_until(100 * tick), update(tick);
        pid_t child;
        while ((child = waitpid(-1, &status, WNOHANG)) > 0) require(status == 0, "a child failed");
        if (child < 0) return;
    }
}

static inline void remove_node(void) {
    for (int file = 0; file < counter_count; file++) unlinkat(counter_folder, files[file], 0);
    for (int depth = 2; depth >= 0; depth--) rmdir(folders[depth]);
    rmdir(root);
}

static inline double *shared_numbers(int count) {
    return mmap(NULL, count * sizeof(double), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
}
