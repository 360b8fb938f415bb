/* On the Cray node of `CRAY`: wrong calls and bad files give a status and a message. */
#include "check.h"

#define FOLDER "/sys/cray/pm_counters/"

static const pm_counter_e three[] = {PM_COUNTER_FRESHNESS, PM_COUNTER_ENERGY, PM_COUNTER_POWER};
static pm_counter_value values[PM_NCOUNTERS + 1];
static pm_reading reading = {.size = sizeof reading};
static pm_counter_info info = {.size = sizeof info};

static void nothing_is_read_while_closed(void)
{
    values[1] = 9;
    CHECK(pm_get_energy() == 0 && SAYS("pm_init"));
    CHECK(pm_get_counters(3, three, values, 1) == 0 && values[1] == 0 && SAYS("pm_init"));
    CHECK(pm_read("node_energy", &reading) == PM_ERROR_NOT_OPEN);
    CHECK(reading.status == PM_ERROR_NOT_OPEN && pm_catalogue_size() == PM_ERROR_NOT_OPEN);
    CHECK(pm_get_num_opencounters() == 0);
    pm_close();
    CHECK(SAYS("pm_close"));
}

static void bad_arguments_are_refused(void)
{
    pm_counter_e wild[] = {(pm_counter_e)-1, PM_COUNTER_ENERGY, PM_NCOUNTERS, PM_COUNTER_ENERGY};
    CHECK(pm_get_counters(4, wild, values, 1) == 2 && SAYS("PM_COUNTER_"));
    CHECK(values[0] == 0 && values[1] == 12044825101 && values[2] == 0 && values[3] == values[1]);
    CHECK(pm_get_counters(3, NULL, values, 1) == 0 && SAYS("null"));
    CHECK(pm_get_counters(3, three, NULL, 1) == 0 && SAYS("null"));
    CHECK(pm_get_counters(-1, three, values, 1) == 0 && SAYS("negative"));
    CHECK(pm_get_counters_firstn(3, NULL, 0) == 0 && SAYS("null"));
    values[PM_NCOUNTERS] = 9;
    CHECK(pm_get_counters_firstn(1000, values, 1) == 5 && values[PM_NCOUNTERS] == 9);
    CHECK(pm_init_counters(4, wild) == 0 && pm_init_counters(1, NULL) == 0);
    CHECK(strcmp(pm_get_counter_label(wild[0]), "unknown") == 0);

    CHECK(pm_read(NULL, &reading) == PM_ERROR_ARGUMENT);
    CHECK(pm_read("node_energy", NULL) == PM_ERROR_ARGUMENT);
    CHECK(pm_read("nod\xff", &reading) == PM_ERROR_NOT_FOUND && SAYS("node_energy"));
    CHECK(pm_catalogue_find(NULL) == PM_ERROR_ARGUMENT);
    CHECK(pm_catalogue_entry(-1, &info) == PM_ERROR_ARGUMENT);
    CHECK(pm_catalogue_entry(pm_catalogue_size(), &info) == PM_ERROR_ARGUMENT);
    CHECK(pm_catalogue_entry(0, NULL) == PM_ERROR_ARGUMENT);
    CHECK(pm_read_many(1, (int[]){99}, &reading, NULL) == PM_ERROR_ARGUMENT);
    CHECK(pm_read("node_energy", &(pm_reading){.size = 0}) == PM_ERROR_ARGUMENT && SAYS("size"));
}

static void a_later_versions_larger_structs_are_filled_as_far_as_known(void)
{
    struct {
        pm_reading known;
        long added;
    } larger[2] = {{.known.size = sizeof larger[0], .added = 7}, {.added = 8}};
    pm_snapshot snapshot = {.size = sizeof snapshot};
    int indices[] = {pm_catalogue_find("node_power"), pm_catalogue_find("total_energy")};
    double start = now();
    CHECK(pm_read_many(2, indices, &larger[0].known, &snapshot) == PM_OK);
    CHECK(larger[0].known.value == 724 && larger[1].known.exact == 12044825101000000);
    CHECK(larger[0].added == 7 && larger[1].added == 8 && snapshot.latched);
    CHECK(start < 1e-9 * snapshot.start_ns + 1e-6 && snapshot.start_ns < snapshot.end_ns);
}

static void a_bad_file_is_no_zero_and_no_other_counters_value(void)
{
    const char *bad[] = {"", "\n", "J\n", "-5 J\n", "12 W\n", "99999999999999999999999 J\n"};
    for (size_t i = 0; i < sizeof bad / sizeof *bad; i++) {
        set_file(FOLDER "energy", bad[i]);
        errno = EAGAIN;
        CHECK(pm_get_energy() == 0 && SAYS("pm_counters/energy") && errno == EAGAIN);
        CHECK(pm_get_counters(3, three, values, 1) == 2 && values[1] == 0 && values[2] == 724);
        CHECK(pm_read("total_energy", &reading) == PM_ERROR_SENSOR);
    }
    set_file(FOLDER "energy", "12044825111 J\n");
    CHECK(pm_read("total_energy", &reading) == PM_OK && reading.value == 12044825111.0);
}

static void a_restart_shows_in_the_files_values_but_never_lowers_the_total(void)
{
    int breaks = reading.breaks;
    set_file(FOLDER "startup", "77\n");
    set_file(FOLDER "energy", "40 J\n");
    CHECK(pm_get_energy() == 40 && pm_get_startup() == 77);
    CHECK(pm_read("total_energy", &reading) == PM_OK && reading.value == 12044825111.0);
    CHECK(reading.breaks > breaks);
}

int main(void)
{
    int descriptors = entries_in("/proc/self/fd");
    nothing_is_read_while_closed();

    CHECK(pm_init_counters(1, &three[1]) == 1 && pm_get_num_opencounters() == 2);
    CHECK(pm_get_power() == 0 && SAYS("not opened"));
    CHECK(pm_init() == 1 && SAYS("already") && pm_get_num_opencounters() == 5);
    CHECK(pm_get_power_cap() == 0 && !*pm_error_message());
    CHECK(pm_get_accel_energy() == 0 && SAYS("accel_energy"));
    CHECK(pm_get_freshness() == 5 && pm_get_counters(1, three, values, 1) == 1);
    CHECK(values[0] == 0x180000005);

    bad_arguments_are_refused();
    a_later_versions_larger_structs_are_filled_as_far_as_known();
    a_bad_file_is_no_zero_and_no_other_counters_value();
    a_restart_shows_in_the_files_values_but_never_lowers_the_total();
    set_file(FOLDER "freshness", "");
    CHECK(pm_get_counters(3, three, values, 1) == 0 && SAYS("freshness"));
    CHECK(pm_get_counters(3, three, values, 0) == 2);

    pm_close();
    nothing_is_read_while_closed();
    CHECK(entries_in("/proc/self/fd") == descriptors);

    setenv("PMLIB_BACKENDS", "crey", 1);
    CHECK(pm_init() == 0 && SAYS("PMLIB_BACKENDS"));
    setenv("PMLIB_BACKENDS", "rapl", 1);
    CHECK(pm_init() == 0 && SAYS("pmlib doctor"));
    setenv("PMLIB_BACKENDS", "sim", 1);
    CHECK(pm_init() == 1 && SAYS("simulated"));
    CHECK(pm_read("total_power", &reading) == PM_OK && reading.flags == PM_FLAG_SIMULATED);
    return 0;
}
