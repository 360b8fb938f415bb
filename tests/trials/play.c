/* Plays one schedule for each worker on a pretend node, and prints every step as: REGION LOAD BEGIN END.
 * Usage: play threads|ranks SCHEDULE...
 * A schedule's line is: REGION LOAD END_SECONDS. Neighbouring lines of one region are one call.
 * The node's load is the mean of the workers'. Times count from the mounting, which FAKENODE_LOG tells. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <pm_lib.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { MOST_WORKERS = 256 };

static struct { pthread_mutex_t lock; double sum; } *node;
static int workers, load_file;
static double mounted;

static void require(int holds, const char *what) {
    if (holds) return;
    fprintf(stderr, "play: cannot %s\n", what);
    exit(1);
}

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec * 1e-9 - mounted;
}

static void wait_until(double due) {
    due += mounted;
    struct timespec time = {(time_t)due, (long)((due - (time_t)due) * 1e9)};
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &time, NULL);
}

static void change_load(double by) {
    char text[32];
    pthread_mutex_lock(&node->lock);
    node->sum += by;
    ssize_t written = write(load_file, text, snprintf(text, sizeof text, "%f", node->sum / workers));
    pthread_mutex_unlock(&node->lock);
    require(written > 0, "set the load");
}

static void *play(void *schedule) {
    FILE *in = fopen(schedule, "r");
    char name[32], open[32] = "";
    double load = 0, began = 0, next, due;
    require(in != NULL, "open a schedule");
    for (int more = 1; more;) {
        more = fscanf(in, "%31s %lf %lf", name, &next, &due) == 3;
        if (!more) next = 0, *name = 0;
        if (next != load) change_load(next - load);
        double time = now();
        if (strcmp(name, open)) {
            if (*open) pm_end(open);
            if (*name) pm_begin(name);
        }
        if (*open) printf("%s %g %.6f %.6f\n", open, load, began, time);
        strcpy(open, name), load = next, began = time;
        if (more) wait_until(due);
    }
    fclose(in);
    return NULL;
}

static int play_as_threads(char **schedules) {
    pthread_t threads[MOST_WORKERS];
    for (int i = 0; i < workers; i++) require(!pthread_create(&threads[i], NULL, play, schedules[i]), "start a thread");
    for (int i = 0; i < workers; i++) pthread_join(threads[i], NULL);
    return pm_finish() != 0;
}

static int play_as_ranks(char **schedules) {
    int status, failed = 0;
    for (int i = 0; i < workers; i++) {
        pid_t child = fork();
        require(child >= 0, "fork");
        if (!child) play(schedules[i]), exit(pm_finish() != 0);
    }
    while (wait(&status) > 0) failed |= status != 0;
    return failed;
}

static void open_node(void) {
    const char *log_name = getenv("FAKENODE_LOG"), *root = getenv("PMLIB_SYSROOT");
    FILE *log = log_name && root ? fopen(log_name, "r") : NULL;
    require(log && fscanf(log, "%lf", &mounted) == 1, "find a pretend node with FAKENODE_LOG");
    fclose(log);
    load_file = openat(open(root, O_PATH), "load", O_WRONLY);
    node = mmap(NULL, sizeof *node, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    require(node != MAP_FAILED, "share memory");
    pthread_mutexattr_t shared;
    pthread_mutexattr_init(&shared);
    pthread_mutexattr_setpshared(&shared, PTHREAD_PROCESS_SHARED);
    pthread_mutex_init(&node->lock, &shared);
}

int main(int argc, char **argv) {
    workers = argc - 2;
    if (workers < 1 || workers > MOST_WORKERS) return fputs("usage: play threads|ranks SCHEDULE...\n", stderr), 2;
    open_node();
    setvbuf(stdout, NULL, _IOLBF, 0);
    return strcmp(argv[1], "ranks") ? play_as_threads(argv + 2) : play_as_ranks(argv + 2);
}
