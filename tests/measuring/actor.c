/* Does what its arguments say, one word each:
 *   +NAME, -NAME   begin, end        0.25         sleep that many seconds
 *   idle, busy     set the load      work=N       add N flop
 *   finish, kill, stop
 *   threads, files, memory           print how many threads, descriptors or kB it has
 *   calls=N        N short calls
 *   loop=A,B,J,S   phases "idle" and "busy" of A and B ms, with jitter J, for S seconds
 *   pool=N,S       N forked children are in "task" for S seconds, print when it began and ended,
 *                  and leave by _exit. The parent sleeps until they have
 * It fails if a call does. */
#define _GNU_SOURCE
#include <ctype.h>
#include <dirent.h>
#include <fcntl.h>
#include <pm_lib.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static void check(int status) {
    if (status == 0) return;
    fprintf(stderr, "status %d: %s\n", status, pm_error_message());
    exit(1);
}

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec * 1e-9;
}

static void sleep_until(double seconds) {
    struct timespec time = {(time_t)seconds, (long)((seconds - (time_t)seconds) * 1e9)};
    while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &time, NULL)) continue;
}

static void set_load(const char *phase) {
    static int file = -1;
    if (file < 0) file = openat(open(getenv("PMLIB_SYSROOT"), O_PATH), "load", O_WRONLY);
    check(pwrite(file, strcmp(phase, "busy") ? "0" : "1", 1, 0) != 1);
}

static void loop(const char *plan) {
    const char *names[] = {"idle", "busy"};
    double milliseconds[2], jitter, seconds, time = now(), start = time;
    check(sscanf(plan, "%lf,%lf,%lf,%lf", milliseconds, milliseconds + 1, &jitter, &seconds) != 4);
    for (int phase = 0; phase || time < start + seconds - 1e-3; phase = !phase) {
        set_load(names[phase]);
        check(pm_begin(names[phase]));
        sleep_until(time += milliseconds[phase] * 1e-3 * (1 + jitter * (2 * drand48() - 1)));
        check(pm_end(names[phase]));
    }
}

static void task(double seconds) {
    check(pm_begin("task"));
    double began = now();
    sleep_until(began + seconds);
    double ended = now();
    check(pm_end("task"));
    printf("%f %f\n", began, ended);
}

static void pool(const char *plan) {
    int children, status;
    double seconds;
    check(sscanf(plan, "%d,%lf", &children, &seconds) != 2);
    for (int child = 0; child < children; child++)
        if (fork() == 0) task(seconds), _exit(0);
    for (int child = 0; child < children; child++) check(wait(&status) < 0 || status != 0);
}

static int entries(const char *path) {
    DIR *folder = opendir(path);
    int count = -2;
    while (readdir(folder)) count++;
    closedir(folder);
    return count;
}

static long resident_kilobytes(void) {
    long pages = 0;
    FILE *file = fopen("/proc/self/statm", "r");
    check(fscanf(file, "%*d %ld", &pages) != 1);
    fclose(file);
    return pages * sysconf(_SC_PAGESIZE) / 1024;
}

static void act(const char *word) {
    const char *value = strchr(word, '=') ? strchr(word, '=') + 1 : "";
    if (*word == '+') check(pm_begin(word + 1));
    else if (*word == '-') check(pm_end(word + 1));
    else if (isdigit((unsigned char)*word)) sleep_until(now() + atof(word));
    else if (!strcmp(word, "idle") || !strcmp(word, "busy")) set_load(word);
    else if (!strncmp(word, "work=", 5)) check(pm_add_work("flop", atof(value)));
    else if (!strncmp(word, "loop=", 5)) loop(value);
    else if (!strncmp(word, "pool=", 5)) pool(value);
    else if (!strncmp(word, "calls=", 6))
        for (long call = atol(value); call > 0; call--) check(pm_begin("short")), check(pm_end("short"));
    else if (!strcmp(word, "finish")) check(pm_finish());
    else if (!strcmp(word, "kill")) raise(SIGKILL);
    else if (!strcmp(word, "stop")) raise(SIGSTOP);
    else if (!strcmp(word, "threads")) printf("%d\n", entries("/proc/self/task"));
    else if (!strcmp(word, "files")) printf("%d\n", entries("/proc/self/fd"));
    else if (!strcmp(word, "memory")) printf("%ld\n", resident_kilobytes());
    else exit(2);
}

int main(int argc, char **argv) {
    setvbuf(stdout, NULL, _IONBF, 0);
    for (int index = 1; index < argc; index++) act(argv[index]);
    return 0;
}
