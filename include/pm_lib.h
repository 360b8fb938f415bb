/* pmlib: the energy of a node, and of a program's phases. MIT OR Apache-2.0.
 *
 * Every call is thread-safe, works in a forked child and leaves errno alone. A status is 0 or a
 * negative PM_ERROR_*, and pm_error_message() then says why. Set a struct's `size` to its sizeof
 * before passing it, so that later versions can add fields.
 */

#ifndef PM_LIB_H
#define PM_LIB_H

/* Made from pmlib-ffi/src by `make generate`. Do not edit. */

#include <stddef.h>

/**
 * The room for a name or a description, with its closing NUL.
 */
#define PM_TEXT_SIZE 128

/**
 * It comes from the simulated node, and is no measurement.
 */
#define PM_FLAG_SIMULATED 1

/**
 * A sensor that should be in the total could not be read.
 */
#define PM_FLAG_PARTIAL 2

/**
 * It is summed from samples of power, and so misses what happens between them.
 */
#define PM_FLAG_INTEGRATED 4

/**
 * The sensor has stopped updating, so the value is old.
 */
#define PM_FLAG_STALLED 8

/**
 * In the catalogue: its domain is one of those that add up to the total.
 */
#define PM_FLAG_IN_TOTAL 16

/**
 * In the catalogue: this total is a sum such as packages, DRAM and GPUs, not the whole node.
 */
#define PM_FLAG_PARTS 32

/**
 * Of a region: the joules come from the fit over many short calls.
 */
#define PM_FLAG_FITTED 64

/**
 * Of a region: neither the bounds nor the fit gives a figure.
 */
#define PM_FLAG_UNRESOLVED 128

/**
 * Of a region: part of its time was not measured.
 */
#define PM_FLAG_INCOMPLETE 256

/**
 * Of a region: other processes or threads were in other regions for much of the time.
 */
#define PM_FLAG_SHARED 512

/**
 * Of a region: it is still open, or a call of it lacked its end.
 */
#define PM_FLAG_UNFINISHED 1024

/**
 * Of a region: the sensor has not yet reported on its latest moments.
 */
#define PM_FLAG_PROVISIONAL 2048

/**
 * Of a region: it overlaps others without nesting in them, so no sum includes it.
 */
#define PM_FLAG_OVERLAPPING 4096

/**
 * Of a region: work that wasn't this job's took over 5 % of the node's CPU capacity.
 */
#define PM_FLAG_CROWDED 8192

/**
 * The call succeeded.
 */
#define PM_OK 0

/**
 * A null pointer, a bad name, index, count or amount, or a struct whose `size` is not set.
 */
#define PM_ERROR_ARGUMENT -1

/**
 * `pm_init` has not succeeded, or `pm_close` has been called since.
 */
#define PM_ERROR_NOT_OPEN -2

/**
 * There is no such counter, region, open range or measurement.
 */
#define PM_ERROR_NOT_FOUND -3

/**
 * A sensor could not be read.
 */
#define PM_ERROR_SENSOR -4

/**
 * The value is not known, or not yet: power that comes from energy needs a few updates first.
 */
#define PM_ERROR_UNKNOWN_VALUE -5

/**
 * The counters changed during the first attempt to read them, and during 10 retries.
 */
#define PM_ERROR_INCONSISTENT -6

/**
 * A `PMLIB_*` variable is not understood.
 */
#define PM_ERROR_SETTING -7

/**
 * A fault in pmlib itself. Please report it.
 */
#define PM_ERROR_INTERNAL -8

/**
 * The name is not that of this thread's innermost open region, or none is open.
 */
#define PM_ERROR_NESTING -9

/**
 * Regions nest too deeply, or there are too many regions, units or open ranges.
 */
#define PM_ERROR_LIMIT -10

/**
 * `pm_finish` has been called.
 */
#define PM_ERROR_FINISHED -11

/**
 * The report or the recording could not be written.
 */
#define PM_ERROR_OUTPUT -12

/**
 * The classic counters. Off Cray nodes, energy and power are the node's total.
 */
typedef enum pm_counter_e {
    PM_COUNTER_FRESHNESS,
    PM_COUNTER_POWER,
    PM_COUNTER_ENERGY,
    PM_COUNTER_ACCEL_POWER,
    PM_COUNTER_ACCEL_ENERGY,
    PM_COUNTER_STARTUP,
    PM_COUNTER_POWER_CAP,
    PM_COUNTER_ACCEL_POWER_CAP,
    PM_NCOUNTERS,
} pm_counter_e;

/**
 * An entry of the catalogue.
 */
typedef struct pm_counter_info {
    /**
     * Set it to sizeof(pm_counter_info).
     */
    size_t size;
    char name[PM_TEXT_SIZE];
    /**
     * "J", "W", "C", or "" for a plain number.
     */
    char unit[8];
    /**
     * The hardware that it measures, or "".
     */
    char domain[PM_TEXT_SIZE];
    /**
     * The domain that contains this one, or "". Adding the two would count energy twice.
     */
    char inside[PM_TEXT_SIZE];
    /**
     * The sensor that it comes from, in words.
     */
    char source[PM_TEXT_SIZE];
    /**
     * How often the sensor is said to update it.
     */
    double period_seconds;
    /**
     * The smallest step that the sensor makes, in the counter's unit.
     */
    double resolution;
    /**
     * PM_FLAG_* bits.
     */
    int flags;
} pm_counter_info;

/**
 * One counter's value, and how far it can be trusted.
 */
typedef struct pm_reading {
    /**
     * Set it to sizeof(pm_reading). In an array, only the first one's is looked at.
     */
    size_t size;
    /**
     * In the counter's unit.
     */
    double value;
    /**
     * The same with no rounding: millionths of the unit, or a plain number itself.
     */
    unsigned long long exact;
    /**
     * Unless this is PM_OK, the other fields are 0 and mean nothing.
     */
    int status;
    /**
     * PM_FLAG_* bits.
     */
    int flags;
    /**
     * How often energy may have gone missing. Subtract two readings only if theirs are equal.
     */
    int breaks;
} pm_reading;

/**
 * What the readings of one pm_read_many have in common.
 */
typedef struct pm_snapshot {
    /**
     * Set it to sizeof(pm_snapshot).
     */
    size_t size;
    /**
     * Instants before and after all the reads, on CLOCK_MONOTONIC.
     */
    unsigned long long start_ns;
    unsigned long long end_ns;
    /**
     * 1 if all come from one update of the sensor; 0 if each only lies between the two instants.
     */
    int latched;
} pm_snapshot;

/**
 * Whole watts or joules.
 */
typedef unsigned long long pm_counter_value;

/**
 * A region's figures while the program runs. A number that is not known is NaN.
 */
typedef struct pm_figures {
    /**
     * Set it to sizeof(pm_figures).
     */
    size_t size;
    /**
     * How often it has begun, on all threads.
     */
    unsigned long long calls;
    /**
     * For how long any thread has had it open.
     */
    double seconds;
    /**
     * The best estimate of its part of the node's energy.
     */
    double joules;
    /**
     * Hard bounds on it. They don't cover the sensor's calibration.
     */
    double low;
    double high;
    /**
     * The 95 % interval of a fitted figure.
     */
    double fit_low;
    double fit_high;
    /**
     * How much of the time was measured.
     */
    double covered_seconds;
    /**
     * PM_FLAG_* bits.
     */
    int flags;
} pm_figures;

#ifndef PMLIB_DISABLE

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

/**
 * How many counters the node has, or a status. Like the four calls below, it needs pm_init.
 */
int pm_catalogue_size(void);

/**
 * Describes the counter at `index`, counting from 0. Returns a status.
 */
int pm_catalogue_entry(int index, struct pm_counter_info *info);

/**
 * The index of the counter called `name`, such as "total_energy", or a status.
 */
int pm_catalogue_find(const char *name);

/**
 * Reads the counter called `name`. Returns a status.
 */
int pm_read(const char *name, struct pm_reading *reading);

/**
 * Reads `n` counters, given by their indices, as consistently as their sensors allow.
 * Returns PM_OK if all were read; each reading has a status of its own. `snapshot` may be null.
 */
int pm_read_many(int n,
                 const int *indices,
                 struct pm_reading *readings,
                 struct pm_snapshot *snapshot);

/**
 * Opens all counters. Returns bit 0 if the node is measured and bit 1 if its accelerators are,
 * or 0. After a success, pm_error_message() says if the figures are simulated or incomplete.
 */
int pm_init(void);

/**
 * The same for only `n` counters and the freshness, or for all if `n` is 0.
 * Counters that are open already stay open.
 */
int pm_init_counters(int n, const pm_counter_e *counters);

/**
 * Closes the counters. Regions go on.
 */
void pm_close(void);

/**
 * How many of the eight classic counters are open.
 */
int pm_get_num_opencounters(void);

/**
 * Static text such as "accel_energy", or "unknown". It must not be changed.
 */
char *pm_get_counter_label(pm_counter_e counter);

/**
 * The low 31 bits of a number that moves when the values do.
 */
int pm_get_freshness(void);

/**
 * The node's watts.
 */
int pm_get_power(void);

/**
 * The accelerators' watts.
 */
int pm_get_accel_power(void);

/**
 * The node's limit in watts. 0 is no limit.
 */
int pm_get_power_cap(void);

/**
 * The sum of the accelerators' limits in watts.
 */
int pm_get_accel_power_cap(void);

/**
 * The node's joules, from an arbitrary origin.
 */
unsigned long long pm_get_energy(void);

/**
 * The accelerators' joules, from an arbitrary origin.
 */
unsigned long long pm_get_accel_energy(void);

/**
 * A number that changes when continuity is lost. Subtract energies only while it stays the same.
 */
unsigned long long pm_get_startup(void);

/**
 * Reads `n` counters, consistently if `atomic` is not 0, and returns how many were read.
 * The others' values are 0. If no consistent set comes in 10 retries, none is read.
 */
int pm_get_counters(int n, const pm_counter_e *counters, pm_counter_value *values, int atomic);

/**
 * The same for counters 0 to `n` - 1. It never writes more than PM_NCOUNTERS values.
 */
int pm_get_counters_firstn(int n, pm_counter_value *values, int atomic);

/**
 * Begins to measure, for a report on this part of the run only. Measurements may overlap and
 * repeat. Returns the measurement's number, or 0 at a failure.
 */
unsigned long long pm_measure_begin(void);

/**
 * Ends a measurement, without waiting for the sensors. Returns a status.
 */
int pm_measure_end(unsigned long long measurement);

/**
 * The figures of the region at `path` in a measurement, or with null or "" those of all its time.
 * The first call for figures, paths or JSON ends it and waits for the sensors, and must come before
 * pm_finish. Returns a status, as pm_region_so_far does.
 */
int pm_measure_figures(unsigned long long measurement, const char *path, struct pm_figures *out);

/**
 * The path of a measurement's region at `index`, counting from 0. It is "" past the last one, and at
 * a failure. The text lasts until pm_measure_free.
 */
const char *pm_measure_path(unsigned long long measurement,
                            int index);

/**
 * A measurement's whole report as JSON, or "" at a failure. The text lasts until pm_measure_free.
 */
const char *pm_measure_json(unsigned long long measurement);

/**
 * Forgets a measurement. Returns a status.
 */
int pm_measure_free(unsigned long long measurement);

/**
 * Opens a range under this thread's innermost open region. It needn't nest, and may end on another
 * thread. `name` may be null if the end gives one. Returns the range's number, or 0 at a failure.
 */
unsigned long long pm_range_begin(const char *name);

/**
 * Ends a range, and names it unless its begin did. `name` may then be null. Returns a status.
 */
int pm_range_end(unsigned long long range, const char *name);

/**
 * pm_range_begin for text that has a length. A length of 0 gives no name.
 */
unsigned long long pm_range_begin_n(const char *name, size_t length);

/**
 * pm_range_end for text that has a length. A length of 0 gives no name.
 */
int pm_range_end_n(unsigned long long range, const char *name, size_t length);

/**
 * Opens a region inside this thread's innermost open one. The first call starts measuring, and
 * needs no pm_init. Returns a status.
 */
int pm_begin(const char *name);

/**
 * Closes this thread's innermost open region, which should have this name. Returns a status.
 * If an outer one has the name, that one still ends, and the status is PM_ERROR_NESTING.
 */
int pm_end(const char *name);

/**
 * Closes this thread's innermost open region, whatever its name. Returns a status.
 */
int pm_pop(void);

/**
 * Adds work, such as "flop" or "site", to this thread's innermost open region. Returns a status.
 */
int pm_add_work(const char *unit, double amount);

/**
 * pm_begin for text that has a length and needs no closing NUL.
 */
int pm_begin_n(const char *name, size_t length);

/**
 * pm_end for text that has a length and needs no closing NUL.
 */
int pm_end_n(const char *name, size_t length);

/**
 * pm_add_work for text that has a length and needs no closing NUL.
 */
int pm_add_work_n(const char *unit, size_t length, double amount);

/**
 * Settles the last samples, and reports as PMLIB_REPORT says. A process reports once.
 * Returns a status.
 */
int pm_finish(void);

/**
 * The figures of the region at `path`, such as "step/halo", without waiting. Returns a status.
 * With PM_ERROR_UNKNOWN_VALUE the joules are not known, but the other fields are filled in.
 */
int pm_region_so_far(const char *path, struct pm_figures *out);

/**
 * The same once the sensors have shown every call that has ended.
 */
int pm_region_settled(const char *path, struct pm_figures *out);

/**
 * Why this thread's last failed call failed, or "". It is valid until the thread's next call.
 * The classic calls that open or read counters empty it first, so it tells a failure from a true 0.
 */
const char *pm_error_message(void);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#else /* PMLIB_DISABLE: no library is needed. Every call does nothing, and reads give no value. */

#include <math.h>

static inline void pm_no_reading(pm_reading *out) {
    const pm_reading none = {sizeof(pm_reading), 0, 0, PM_ERROR_NOT_OPEN, 0, 0};
    if (out) *out = none;
}
static inline void pm_no_figures(pm_figures *out) {
    const pm_figures none = {sizeof(pm_figures), 0, 0, NAN, NAN, NAN, NAN, NAN, 0, 0};
    if (out) *out = none;
}
static inline int pm_catalogue_size(void) {
    return 0;
}
static inline int pm_catalogue_entry(int index, struct pm_counter_info *info) {
    (void)index; (void)info;
    return PM_ERROR_NOT_OPEN;
}
static inline int pm_catalogue_find(const char *name) {
    (void)name;
    return PM_ERROR_NOT_OPEN;
}
static inline int pm_read(const char *name, struct pm_reading *reading) {
    (void)name; (void)reading;
    pm_no_reading(reading);
    return PM_ERROR_NOT_OPEN;
}
static inline int pm_read_many(int n, const int *indices, struct pm_reading *readings, struct pm_snapshot *snapshot) {
    (void)n; (void)indices; (void)readings; (void)snapshot;
    while (n > 0) pm_no_reading(&readings[--n]);
    return PM_ERROR_NOT_OPEN;
}
static inline int pm_init(void) {
    return 0;
}
static inline int pm_init_counters(int n, const pm_counter_e *counters) {
    (void)n; (void)counters;
    return 0;
}
static inline void pm_close(void) {
}
static inline int pm_get_num_opencounters(void) {
    return 0;
}
static inline char *pm_get_counter_label(pm_counter_e counter) {
    (void)counter;
    static char none[1]; return none;
}
static inline int pm_get_freshness(void) {
    return 0;
}
static inline int pm_get_power(void) {
    return 0;
}
static inline int pm_get_accel_power(void) {
    return 0;
}
static inline int pm_get_power_cap(void) {
    return 0;
}
static inline int pm_get_accel_power_cap(void) {
    return 0;
}
static inline unsigned long long pm_get_energy(void) {
    return 0;
}
static inline unsigned long long pm_get_accel_energy(void) {
    return 0;
}
static inline unsigned long long pm_get_startup(void) {
    return 0;
}
static inline int pm_get_counters(int n, const pm_counter_e *counters, pm_counter_value *values, int atomic) {
    (void)n; (void)counters; (void)values; (void)atomic;
    while (n > 0) values[--n] = 0;
    return 0;
}
static inline int pm_get_counters_firstn(int n, pm_counter_value *values, int atomic) {
    (void)n; (void)values; (void)atomic;
    while (n > 0) if (--n < PM_NCOUNTERS) values[n] = 0;
    return 0;
}
static inline unsigned long long pm_measure_begin(void) {
    return 1;
}
static inline int pm_measure_end(unsigned long long measurement) {
    (void)measurement;
    return 0;
}
static inline int pm_measure_figures(unsigned long long measurement, const char *path, struct pm_figures *out) {
    (void)measurement; (void)path; (void)out;
    pm_no_figures(out);
    return PM_ERROR_UNKNOWN_VALUE;
}
static inline const char *pm_measure_path(unsigned long long measurement, int index) {
    (void)measurement; (void)index;
    static char none[1]; return none;
}
static inline const char *pm_measure_json(unsigned long long measurement) {
    (void)measurement;
    static char none[1]; return none;
}
static inline int pm_measure_free(unsigned long long measurement) {
    (void)measurement;
    return 0;
}
static inline unsigned long long pm_range_begin(const char *name) {
    (void)name;
    return 1;
}
static inline int pm_range_end(unsigned long long range, const char *name) {
    (void)range; (void)name;
    return 0;
}
static inline unsigned long long pm_range_begin_n(const char *name, size_t length) {
    (void)name; (void)length;
    return 1;
}
static inline int pm_range_end_n(unsigned long long range, const char *name, size_t length) {
    (void)range; (void)name; (void)length;
    return 0;
}
static inline int pm_begin(const char *name) {
    (void)name;
    return 0;
}
static inline int pm_end(const char *name) {
    (void)name;
    return 0;
}
static inline int pm_pop(void) {
    return 0;
}
static inline int pm_add_work(const char *unit, double amount) {
    (void)unit; (void)amount;
    return 0;
}
static inline int pm_begin_n(const char *name, size_t length) {
    (void)name; (void)length;
    return 0;
}
static inline int pm_end_n(const char *name, size_t length) {
    (void)name; (void)length;
    return 0;
}
static inline int pm_add_work_n(const char *unit, size_t length, double amount) {
    (void)unit; (void)length; (void)amount;
    return 0;
}
static inline int pm_finish(void) {
    return 0;
}
static inline int pm_region_so_far(const char *path, struct pm_figures *out) {
    (void)path; (void)out;
    pm_no_figures(out);
    return PM_ERROR_UNKNOWN_VALUE;
}
static inline int pm_region_settled(const char *path, struct pm_figures *out) {
    (void)path; (void)out;
    pm_no_figures(out);
    return PM_ERROR_UNKNOWN_VALUE;
}
static inline const char *pm_error_message(void) {
    static char none[1]; return none;
}

#endif /* PMLIB_DISABLE */

#endif  /* PM_LIB_H */
