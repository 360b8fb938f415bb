/* What the test programs share. One that prints nothing and exits with 0 has passed. */
#define _GNU_SOURCE
#include <dirent.h>
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "pm_lib.h"

#define CHECK(claim) ((claim) ? (void)0 : fail(__LINE__, #claim))
#define SAYS(text) (strstr(pm_error_message(), text) != NULL)

static inline void fail(int line, const char *claim)
{
    printf("line %d: %s is false; the last message was \"%s\"\n", line, claim, pm_error_message());
    fflush(stdout);
    _exit(1);
}

static inline double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static inline void nap(long milliseconds)
{
    struct timespec left = {milliseconds / 1000, milliseconds % 1000 * 1000000};
    while (nanosleep(&left, &left) != 0) {}
}

/* Rewrites a file of the pretend node, and waits until no earlier reading may be reused. */
static inline void set_file(const char *path, const char *text)
{
    char whole[4096];
    snprintf(whole, sizeof whole, "%s%s", getenv("PMLIB_SYSROOT"), path);
    FILE *file = fopen(whole, "w");
    CHECK(file && fputs(text, file) >= 0 && fclose(file) == 0);
    nap(11);
}

static inline int entries_in(const char *path)
{
    int count = 0;
    DIR *folder = opendir(path);
    for (struct dirent *entry; (entry = readdir(folder));)
        count += entry->d_name[0] != '.';
    closedir(folder);
    return count;
}

static inline void start_threads(pthread_t *threads, int n, void *(*work)(void *))
{
    for (int i = 0; i < n; i++)
        CHECK(pthread_create(&threads[i], NULL, work, NULL) == 0);
}

static inline void join_threads(pthread_t *threads, int n)
{
    for (int i = 0; i < n; i++)
        CHECK(pthread_join(threads[i], NULL) == 0);
}

/* Runs `work` in a forked child, which must neither fail nor hang. */
static inline void in_child(void (*work)(void))
{
    int status;
    pid_t child = fork();
    if (child == 0) {
        alarm(60);
        work();
        _exit(0);
    }
    CHECK(waitpid(child, &status, 0) == child && status == 0);
}

#define LOAD(flag) __atomic_load_n(&(flag), __ATOMIC_SEQ_CST)
#define STORE(flag, value) __atomic_store_n(&(flag), value, __ATOMIC_SEQ_CST)

#define PAIR(name) CHECK(pm_begin(name) == PM_OK && pm_end(name) == PM_OK)
