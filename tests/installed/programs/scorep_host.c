/* Stands in for Score-P: loads the plugin, keeps to its order of calls and frees what it frees.
 *
 * usage: scorep_host PLUGIN ROLE TOKEN...
 * ROLE is `responsible` or `bystander`. The program idles for a second and is then busy for one.
 * It prints "phase SECONDS" at each change, "metric NAME|UNIT|MODE|DESCRIPTION", and
 * "value SECONDS VALUE". With WITH_REGIONS it also marks its phases through pmlib. */
#define _GNU_SOURCE
#include <assert.h>
#include <dirent.h>
#include <dlfcn.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#ifdef WITH_REGIONS
#include <pm_lib.h>
#endif

typedef struct {
    char *name, *description;
    int mode, value_type, base;
    int64_t exponent;
    char *unit;
} properties;

typedef struct {
    uint64_t ticks, value;
} pair;

typedef struct {
    uint32_t plugin_version;
    int run_per, sync;
    uint64_t delta_t;
    int32_t (*initialize)(void);
    void (*finalize)(void);
    properties *(*get_event_info)(char *);
    int32_t (*add_counter)(char *);
    uint64_t (*get_current_value)(int32_t);
    bool (*get_optional_value)(int32_t, uint64_t *);
    void (*set_clock_function)(uint64_t (*)(void));
    uint64_t (*get_all_values)(int32_t, pair **);
    void (*synchronize)(bool, int);
    uint64_t reserved[92];
} plugin_info;

enum { BEGIN, BEGIN_UNDER_MPI, END };

/* Like a cycle counter, it has a rate and an origin of its own. */
static const double TICKS_PER_SECOND = 2.4e9;
static uint64_t ticks(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (UINT64_C(1) << 60) + (uint64_t)now.tv_sec * 2400000000u + (uint64_t)now.tv_nsec * 12 / 5;
}

static uint64_t origin;
static double seconds(uint64_t time) { return (double)(time - origin) / TICKS_PER_SECOND; }

static void pause_for(long milliseconds) {
    struct timespec time = {milliseconds / 1000, milliseconds % 1000 * 1000000};
    nanosleep(&time, NULL);
}

static int threads(void) {
    int count = 0;
    DIR *tasks = opendir("/proc/self/task");
    for (struct dirent *task; (task = readdir(tasks));) count += task->d_name[0] != '.';
    closedir(tasks);
    return count;
}

static int copies_of_pmlib(void) {
    char line[4096];
    int count = 0;
    FILE *maps = fopen("/proc/self/maps", "r");
    while (fgets(line, sizeof line, maps)) count += strstr(line, " r-xp ") && strstr(line, "/libpmlib.so");
    fclose(maps);
    return count;
}

static void phase(const char *load) {
    char path[4096];
    snprintf(path, sizeof path, "%s/load", getenv("PMLIB_SYSROOT") ? getenv("PMLIB_SYSROOT") : "/proc");
    FILE *file = fopen(path, "r+");
    if (file) fputs(load, file), fclose(file);
    printf("phase %f\n", seconds(ticks()));
#ifdef WITH_REGIONS
    assert(pm_begin(load) == 0);
    pause_for(1000);
    assert(pm_end(load) == 0);
#else
    pause_for(1000);
#endif
}

static void print_values(const plugin_info *plugin, int32_t id, uint64_t end) {
    pair *values = NULL;
    uint64_t count = plugin->get_all_values(id, &values), last = origin;
    for (uint64_t i = 0; i < count; i++) {
        double value;
        memcpy(&value, &values[i].value, sizeof value);
        assert(last <= values[i].ticks && values[i].ticks <= end);
        last = values[i].ticks;
        printf("value %.9f %f\n", seconds(last), value);
    }
    free(values);
}

int main(int argc, char **argv) {
    /* An emulator adds one. */
    const int own_threads = threads();
    void *library = dlopen(argv[1], RTLD_NOW);
    assert(library && copies_of_pmlib() == 1 && sizeof(plugin_info) == 832);
    plugin_info (*get_info)(void);
    *(void **)&get_info = dlsym(library, "SCOREP_MetricPlugin_pmlib_plugin_get_info");
    plugin_info plugin = get_info();
    assert(plugin.plugin_version == 1 && plugin.run_per == 2 && plugin.sync == 3);
    assert(plugin.delta_t == UINT64_MAX && !plugin.get_current_value && !plugin.get_optional_value);
    for (int i = 0; i < 92; i++) assert(plugin.reserved[i] == 0);

    bool is_responsible = strcmp(argv[2], "responsible") == 0;
    plugin.set_clock_function(ticks);
    if (plugin.initialize() != 0) {
        puts("not initialized");
    } else {
        properties metrics[64];
        int32_t ids[64];
        int count = 0;
        for (int token = 3; token < argc; token++) {
            properties *list = plugin.get_event_info(argv[token]);
            for (properties *metric = list; metric->name; metric++) metrics[count++] = *metric;
            free(list);
        }
        for (int i = 0; i < count && is_responsible; i++) {
            assert((ids[i] = plugin.add_counter(metrics[i].name)) >= 0);
        }
        assert(plugin.add_counter("no_such_counter") < 0);
        plugin.synchronize(false, BEGIN);
        assert(threads() == own_threads);

        origin = ticks();
        plugin.synchronize(is_responsible, BEGIN_UNDER_MPI);
        assert((threads() > own_threads) == is_responsible);
        if (is_responsible) phase("0"), phase("1");
        plugin.synchronize(is_responsible, END);
        uint64_t end = ticks();

        while (count--) {
            properties metric = metrics[count];
            assert(metric.value_type == 2 && metric.base == 1 && metric.exponent == 0);
            printf("metric %s|%s|%d|%s\n", metric.name, metric.unit, metric.mode, metric.description);
            if (is_responsible) print_values(&plugin, ids[count], end);
            free(metric.name), free(metric.unit), free(metric.description);
        }
    }
    plugin.finalize();
    assert(dlclose(library) == 0);
#ifdef WITH_REGIONS
    assert(pm_finish() == 0);
#endif
    /* The kernel lists a thread for a moment after it has been joined. */
    for (int tries = 0; threads() > own_threads; tries++) assert(tries < 100), pause_for(2);
    return 0;
}
