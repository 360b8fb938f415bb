/* The cost of a read, on pretend sensors whose files are links to a real sysfs attribute. */
#include "harness.h"

#include <fcntl.h>
#include <ftw.h>
#include <netinet/in.h>
#include <sys/stat.h>
#include <unistd.h>

#define ATTRIBUTE "/sys/kernel/uevent_seqnum"
/* This one changes when the benchmark sends itself a datagram, as a counter does at an update. */
#define MOVING_ATTRIBUTE "/sys/class/net/lo/statistics/tx_packets"
#define BATCH 200

static const pm_counter_e three[] = {PM_COUNTER_FRESHNESS, PM_COUNTER_ENERGY, PM_COUNTER_ACCEL_ENERGY};
static const pm_counter_e caps[] = {PM_COUNTER_FRESHNESS, PM_COUNTER_POWER_CAP, PM_COUNTER_ACCEL_POWER_CAP};
static pm_counter_value values[3];
static pm_reading reading = {.size = sizeof reading};
static char root[] = "/tmp/pmlib-bench-XXXXXX", text[64];
static const char *attribute;
static int descriptor, loopback;
static FILE *streams[3];

/* pm_lib's procedure: rewind, then read lines until the end of the file. */
static pm_counter_value stdio_one(FILE *stream)
{
    pm_counter_value value = 0;
    rewind(stream);
    while (fgets(text, sizeof text, stream))
        value = strtoull(text, NULL, 10);
    return value;
}

static void stdio_three(void)
{
    do {
        for (int i = 0; i < 3; i++)
            values[i] = stdio_one(streams[i]);
    } while (stdio_one(streams[0]) != values[0]);
}

TIMED(bare_pread, BATCH, require(pread(descriptor, text, sizeof text, 0) > 0, "pread"))
TIMED(theirs_one, BATCH, stdio_one(streams[0]))
TIMED(theirs_three, BATCH, stdio_three())
TIMED(one, BATCH, pm_get_energy())
TIMED(three_reused, BATCH, require(pm_get_counters(3, three, values, 1) == 3, "a read"))
TIMED(three_caps, BATCH, require(pm_get_counters(3, caps, values, 1) == 3, "a read"))
TIMED(by_name, BATCH, require(pm_read("total_energy", &reading) == PM_OK, "a read"))
TIMED(clock_read, BATCH, now_ns())

/* While the energies expire, reads that are never reused keep the caches as warm as the baseline's. */
static double three_expired(void)
{
    for (double end = now_ns() + 10.2e6; now_ns() < end;) {
        pm_get_counters(3, caps, values, 1);
        pm_get_counters(3, three, values, 0);
    }
    double start = now_ns();
    pm_get_counters(3, three, values, 1);
    double time = now_ns() - start;
    return time - clock_read();
}

static double three_unreused(void)
{
    /* A single call is timed, so the median is steadier than the least. */
    double a = three_expired(), b = three_expired(), c = three_expired();
    return (a < b) == (b < c) ? b : (b < a) == (a < c) ? a : c;
}

/* One time step: it streams more memory than the caches hold, for over 10 ms. */
static void time_step(void)
{
    static volatile char field[128 << 20];
    for (double end = now_ns() + 11e6; now_ns() < end;)
        for (size_t at = 0; at < sizeof field; at += 64)
            field[at]++;
}

static int by_value(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* Defines `name` as a function that gives the median time of `statement` after a time step. */
#define COLD(name, is_updated, statement)                                         \
    static double name(void)                                                      \
    {                                                                             \
        double times[21];                                                         \
        for (int step = 0; step < 21; step++) {                                   \
            require(!is_updated || write(loopback, "", 1) == 1, "a datagram");    \
            time_step();                                                          \
            double start = now_ns();                                              \
            statement;                                                            \
            times[step] = now_ns() - start;                                       \
        }                                                                         \
        qsort(times, 21, sizeof *times, by_value);                                \
        return times[10];                                                         \
    }

COLD(cold_pread, 1, require(pread(descriptor, text, sizeof text, 0) > 0, "pread"))
COLD(cold_theirs_one, 1, stdio_one(streams[0]))
COLD(cold_theirs_three, 1, stdio_three())
COLD(cold_one, 1, pm_get_energy())
COLD(cold_three, 1, require(pm_get_counters(3, three, values, 1) == 3, "a read"))
COLD(cold_three_unchanged, 0, require(pm_get_counters(3, three, values, 1) == 3, "a read"))

/* A UDP socket that is connected to itself. */
static int open_loopback(void)
{
    struct sockaddr_in own = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t size = sizeof own;
    int fd = socket(AF_INET, SOCK_DGRAM, 0);
    require(!bind(fd, &own, size) && !getsockname(fd, &own, &size) && !connect(fd, &own, size), "no loopback");
    return fd;
}

/* Makes the folders of `path`, and then a file with `content` or else a link to the attribute. */
static void add(const char *path, const char *content)
{
    char whole[256];
    snprintf(whole, sizeof whole, "%s%s", root, path);
    for (char *slash = whole + sizeof root; *slash; slash++)
        if (*slash == '/') {
            *slash = 0;
            mkdir(whole, 0700);
            *slash = '/';
        }
    unlink(whole);
    FILE *file = content ? fopen(whole, "w") : NULL;
    require(file ? fputs(content, file) >= 0 && !fclose(file) : !symlink(attribute, whole), whole);
}

static int remove_one(const char *path, const struct stat *about, int kind, struct FTW *walk)
{
    (void)about, (void)kind, (void)walk;
    return remove(path);
}

static void remove_root(void)
{
    nftw(root, remove_one, 8, FTW_DEPTH | FTW_PHYS);
}

/* Points the baselines and the Cray counters at `path`. */
static void use_attribute(const char *path)
{
    attribute = path;
    require((descriptor = open(path, O_RDONLY)) >= 0, path);
    for (int i = 0; i < 3; i++)
        streams[i] = fopen(path, "r");
    add("/sys/cray/pm_counters/freshness", NULL);
    add("/sys/cray/pm_counters/energy", NULL);
    add("/sys/cray/pm_counters/accel_energy", NULL);
    add("/sys/cray/pm_counters/power_cap", NULL);
    add("/sys/cray/pm_counters/accel_power_cap", NULL);
}

int main(void)
{
    require(mkdtemp(root) != NULL, "no temporary folder");
    atexit(remove_root);
    use_attribute(ATTRIBUTE);
    add("/sys/class/powercap/intel-rapl:0/name", "package-0\n");
    add("/sys/class/powercap/intel-rapl:0/max_energy_range_uj", "262143328850\n");
    add("/sys/class/powercap/intel-rapl:0/energy_uj", NULL);
    setenv("PMLIB_SYSROOT", root, 1);

    setenv("PMLIB_BACKENDS", "cray", 1);
    require(pm_init(), "pm_init");
    struct bench cray[] = {
        {.name = "pread", .time = bare_pread},
        {.name = "pm_lib's stdio procedure, one counter", .time = theirs_one},
        {.name = "pm_lib's stdio procedure, 3 counters, atomic", .time = theirs_three},
        {.name = "one counter", .time = one, .goal = 1.15},
        {.name = "3 counters, atomic, no update since the last", .time = three_reused, .goal = 1.3},
        {.name = "3 counters, atomic, over 10 ms after the last", .time = three_unreused, .goal = 4.5},
        {.name = "3 counters, atomic, never reused (power caps)", .time = three_caps, .goal = 4.5},
        {.name = "pm_read by name", .time = by_name},
        {0},
    };
    compare("Reading Cray counters", "preads", cray, 60);
    pm_close();

    setenv("PMLIB_BACKENDS", "rapl", 1);
    require(pm_init(), "pm_init");
    struct bench rapl[] = {
        {.name = "pread", .time = bare_pread},
        {.name = "one counter, with wraps and resets accounted for", .time = one},
        {.name = "pm_read by name", .time = by_name},
        {0},
    };
    compare("Reading one RAPL zone", "preads", rapl, 200);
    pm_close();

    loopback = open_loopback();
    use_attribute(MOVING_ATTRIBUTE);
    setenv("PMLIB_BACKENDS", "cray", 1);
    require(pm_init(), "pm_init");
    struct bench cold[] = {
        {.name = "pread", .time = cold_pread},
        {.name = "pm_lib's stdio procedure, one counter", .time = cold_theirs_one},
        {.name = "pm_lib's stdio procedure, 3 counters, atomic", .time = cold_theirs_three},
        {.name = "one counter, updated", .time = cold_one},
        {.name = "3 counters, atomic, updated", .time = cold_three},
        {.name = "3 counters, atomic, no update since the last", .time = cold_three_unchanged},
        {0},
    };
    compare("Reading Cray counters after a time step, with cold caches", "preads", cold, 3);
    pm_close();
    return 0;
}
