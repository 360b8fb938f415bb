/* Does what its arguments say, in order, and prints "RANK WHAT VALUE" for what it sees. */
#define _POSIX_C_SOURCE 200809L
#include <pm_mpi_lib.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static int rank = -1;

static double seconds_by(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static void say(const char *what, double value)
{
    printf("%d %s %.6f\n", rank, what, value);
    fflush(stdout);
}

static void pause_for(double seconds)
{
    struct timespec time = {(time_t)seconds, (long)(1e9 * (seconds - (double)(time_t)seconds))};
    nanosleep(&time, NULL);
}

/* To a file of the pretend node, in place. */
static void put(const char *file, const char *text)
{
    char path[4096];
    snprintf(path, sizeof path, "%s/%s", getenv("PMLIB_SYSROOT"), file);
    FILE *stream = fopen(path, "r+");
    if (!stream || fputs(text, stream) < 0 || fclose(stream))
        abort();
}

static void region(const char *name, double seconds)
{
    pm_begin(name);
    double start = seconds_by(CLOCK_MONOTONIC);
    pause_for(seconds);
    pm_add_work("flop", 1e9);
    seconds = seconds_by(CLOCK_MONOTONIC) - start;
    pm_end(name);
    say(name, seconds);
}

/* Runs copies of this program side by side, outside MPI, each with one region. */
static void run_helpers(const char *program, int count, double seconds)
{
    char line[4096];
    snprintf(line, sizeof line,
             "for i in $(seq %d); do PMLIB_REPORT=none '%s' helper:%f & done; wait", count, program,
             seconds);
    if (system(line))
        abort();
}

int main(int count, char **words)
{
    MPI_Comm comm = MPI_COMM_WORLD;
    double loaded_at = 0, seconds;
    int a, b, c, d;
    char text[4096];
    for (char **next = words + 1; next < words + count; next++) {
        const char *word = *next;
        if (!strcmp(word, "init")) {
            MPI_Init(NULL, NULL);
            MPI_Comm_rank(MPI_COMM_WORLD, &rank);
        } else if (!strcmp(word, "finalize")) {
            MPI_Finalize();
        } else if (!strcmp(word, "barrier")) {
            MPI_Barrier(MPI_COMM_WORLD);
        } else if (sscanf(word, "split=%d", &a) == 1) {
            MPI_Comm_split(MPI_COMM_WORLD, a ? a : MPI_UNDEFINED, -rank, &comm);
        } else if (!strcmp(word, "free")) {
            MPI_Comm_free(&comm);
        } else if (!strcmp(word, "start")) {
            say(word, pm_mpi_start(comm));
        } else if (!strcmp(word, "finish")) {
            seconds = seconds_by(CLOCK_THREAD_CPUTIME_ID);
            say(word, pm_mpi_finish());
            say("cpu_in_finish", seconds_by(CLOCK_THREAD_CPUTIME_ID) - seconds);
        } else if (!strcmp(word, "pm_finish")) {
            say(word, pm_finish());
        } else if (!strcmp(word, "why")) {
            fprintf(stderr, "%d: %s\n", rank, pm_error_message());
        } else if (!strcmp(word, "load")) {
            put("load", "1");
            loaded_at = seconds_by(CLOCK_MONOTONIC);
        } else if (!strcmp(word, "unload")) {
            put("load", "0");
            say("loaded", seconds_by(CLOCK_MONOTONIC) - loaded_at);
        } else if (!strcmp(word, "restart")) {
            put("sys/cray/pm_counters/startup", "2");
        } else if (sscanf(word, "pause=%lf", &seconds) == 1) {
            pause_for(seconds);
        } else if (*word == '+') {
            pm_begin(word + 1);
        } else if (*word == '-') {
            pm_end(word + 1);
        } else if (sscanf(word, "helpers=%d,%lf", &a, &seconds) == 2) {
            run_helpers(words[0], a, seconds);
        } else if (sscanf(word, "log=%4095s", text) == 1) {
            pm_mpi_initialise(text);
        } else if (sscanf(word, "record=%d,%d,%d,%d", &a, &b, &c, &d) == 4) {
            say("record", pm_mpi_record(a, b, c, d));
        } else if (!strcmp(word, "close")) {
            pm_mpi_finalise();
        } else if (sscanf(word, "%99[a-z]:%lf", text, &seconds) == 2) {
            region(text, seconds);
        } else {
            abort();
        }
    }
    return 0;
}
