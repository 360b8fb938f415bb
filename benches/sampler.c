/* The sampler's CPU time on a steady 10 Hz counter, beside a bare loop of one pread at 100 Hz.
 * The counters are files in /dev/shm, since no sysfs file changes at 10 Hz. All three cases read
 * them at the same time, and are timed once start-up is over. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <pm_lib.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { WARM_UP_MS = 4000, TIMED_MS = 18000, MANY = 128, LOOPS = 3 };
static const char *const files[] = {"energy", "cpu_energy", "memory_energy", "startup", "freshness"};
enum { FILES = sizeof files / sizeof *files };

static char root[] = "/dev/shm/sampler-bench-XXXXXX";
static long long origin;

static long long nanoseconds(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * 1000000000LL + time.tv_nsec;
}

static void sleep_until(long milliseconds) {
    long long due = origin + milliseconds * 1000000LL;
    struct timespec time = {due / 1000000000, due % 1000000000};
    while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &time, NULL)) continue;
}

static void update(const int *counters, long tick) {
    const long values[FILES] = {30 * tick, 20 * tick, 5 * tick, 1, tick};
    for (int file = 0; file < FILES; file++) {
        char text[32];
        int length = snprintf(text, sizeof text, "%ld\n", 1000000 + values[file]);
        if (pwrite(counters[file], text, length, 0) != length) abort();
    }
}

static long long bare_loop(int counter) {
    char text[32];
    sleep_until(WARM_UP_MS);
    long long before = nanoseconds(CLOCK_PROCESS_CPUTIME_ID);
    for (long time = WARM_UP_MS; time < WARM_UP_MS + TIMED_MS; time += 10) {
        sleep_until(time + 5);
        if (pread(counter, text, sizeof text, 0) <= 0) abort();
    }
    return nanoseconds(CLOCK_PROCESS_CPUTIME_ID) - before;
}

static long long measured_process(const char *run) {
    setenv("PMLIB_RUN", run, 1);
    if (pm_begin("bench")) abort();
    sleep_until(WARM_UP_MS);
    long long before = nanoseconds(CLOCK_PROCESS_CPUTIME_ID);
    sleep_until(WARM_UP_MS + TIMED_MS);
    return nanoseconds(CLOCK_PROCESS_CPUTIME_ID) - before;
}

int main(void) {
    if (!mkdtemp(root) || chdir(root)) return perror(root), 1;
    const char *folders[] = {"sys", "sys/cray", "sys/cray/pm_counters"};
    for (int depth = 0; depth < 3; depth++) mkdir(folders[depth], 0700);
    int counters[FILES], folder = open(folders[2], O_PATH);
    for (int file = 0; file < FILES; file++) counters[file] = openat(folder, files[file], O_RDWR | O_CREAT, 0600);
    update(counters, 0);
    setenv("PMLIB_SYSROOT", root, 1), setenv("PMLIB_BACKENDS", "cray", 1), setenv("PMLIB_REPORT", "none", 1);
    unsetenv("PMLIB_OUTPUT"), unsetenv("PMLIB_INTERVAL");

    enum { CHILDREN = LOOPS + 1 + MANY };
    long long *spent = mmap(NULL, CHILDREN * sizeof *spent, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    origin = nanoseconds(CLOCK_MONOTONIC);
    for (int child = 0; child < CHILDREN; child++) {
        if (fork()) continue;
        /* Loops that woke together would share the cost of waking. */
        origin += child < LOOPS ? child * 3100000LL : 0;
        spent[child] = child < LOOPS ? bare_loop(counters[FILES - 1]) : measured_process(child == LOOPS ? "one" : "many");
        sleep_until(WARM_UP_MS + TIMED_MS + 300);
        exit(0);
    }
    for (long tick = 1; tick <= (WARM_UP_MS + TIMED_MS) / 100 + 10; tick++) sleep_until(100 * tick), update(counters, tick);
    int failed = 0;
    for (int status; wait(&status) > 0;) failed |= status;

    for (int file = 0; file < FILES; file++) unlinkat(folder, files[file], 0);
    for (int depth = 2; depth >= 0; depth--) rmdir(folders[depth]);
    rmdir(root);
    double loop = 0, many = 0, percent = 100.0 / (TIMED_MS * 1e6);
    for (int child = 0; child < LOOPS; child++) loop += (double)spent[child] / LOOPS;
    for (int child = LOOPS + 1; child < CHILDREN; child++) many += spent[child];
    printf("%-44s %12s %8s %8s\n", "Sampling a 10 Hz counter", "% of a core", "loops", "target");
    printf("%-44s %12.3f %8.2f\n", "bare loop, one pread at 100 Hz", loop * percent, 1.0);
    printf("%-44s %12.3f %8.2f %8.2f\n", "one process", spent[LOOPS] * percent, spent[LOOPS] / loop, 1.25);
    printf("%-44s %12.3f %8.2f %8.2f\n", "128 processes, in all", many * percent, many / loop, 4.0);
    return failed != 0;
}
