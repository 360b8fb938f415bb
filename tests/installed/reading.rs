//! The classic calls and the catalogue.

use crate::support::{FakeNode, case, stdout_of};
use crate::{CRAY, CRAY_WITH_CARDS, RAPL, passes, passes_on, program};

/// What `classic.c` prints on `node`.
fn classic_values(node: &str) -> Option<String> {
    let (node, program) = (FakeNode::new(node)?, program("classic.c", &[])?);
    Some(stdout_of(&mut node.command(program.path())))
}

#[test]
fn a_cray_node_gives_its_files_values_with_no_thread_and_no_gpu_driver() {
    let others = std::fs::read_to_string(case("nvml-beside-rapl")).unwrap();
    let Some(values) = classic_values(&format!("{others}{CRAY_WITH_CARDS}")) else { return };
    assert_eq!(
        values,
        "init=3 threads=1 freshness=5 power=724 energy=12044825101 accel_power=30 accel_energy=3000 \
         startup=1778580757634187 power_cap=2894 accel_power_cap=1100 nvml=0\n"
    );
}

#[test]
fn elsewhere_energy_is_the_total_and_the_accelerator_counters_are_the_gpus() {
    let gpu = "
        /nvml/0/name\tNVIDIA A100-SXM4-80GB
        /nvml/0/uuid\tGPU-aaaaaaaa-aaaa-aaaa-aaaa-aaaaaaaaaaaa
        /nvml/0/energy_mj\t700200
        /nvml/0/power_mw\t99600";
    let Some(values) = classic_values(&format!("{RAPL}{gpu}")) else { return };
    // A counter that has never moved has no power, so neither has the total.
    assert!(values.starts_with("init=3 threads=3 "), "{values}");
    assert!(values.contains(" energy=5701 accel_power=100 accel_energy=700 "), "{values}");
    assert!(!values.contains(" power="), "{values}");
}

#[test]
fn power_is_known_as_soon_as_init_returns() {
    let node = std::fs::read_to_string(case("rapl-wraps-three-times")).unwrap();
    let Some(values) = classic_values(&node) else { return };
    let watts = values.split(' ').find_map(|pair| pair.strip_prefix("power=")).expect(&values);
    // The first power comes from a few milliseconds of updates, which a busy machine blurs.
    assert!((200..=300).contains(&watts.parse().unwrap()), "{values}");
    assert!(values.starts_with("init=1 ") && !values.contains("accel"), "{values}");
}

#[test]
fn forbidden_files_make_init_fail_with_the_cause() {
    let Some(node) = FakeNode::from_file(case("rapl-denied")) else { return };
    let Some(example) = crate::support::Program::build("examples/read.c", &[]) else { return };
    let output = node.command(example.path()).output().unwrap();
    let message = String::from_utf8_lossy(&output.stderr);
    assert_eq!(output.status.code(), Some(1));
    assert!(message.contains("no permission") && message.contains("energy_uj"), "{message}");
}

#[test]
fn wrong_calls_and_bad_files_give_a_status_and_a_message() {
    let Some(program) = program("misuse.c", &[]) else { return };
    passes_on(CRAY, &mut program.command());
}

#[test]
fn updates_in_the_middle_of_reads_never_give_threads_a_mixed_set() {
    let Some(program) = program("mixed_sets.c", &[]) else { return };
    let sets = |every: u32| {
        let node = FakeNode::new(&format!(
            "/sys/cray/pm_counters/freshness\t{{reads start=10 every={every} scale=1}}
             /sys/cray/pm_counters/energy\t{{reads start=1000 every={every} scale=100}} J
             /sys/cray/pm_counters/accel_energy\t{{reads start=70 every={every} scale=7}} J"
        ))?;
        let counts = stdout_of(&mut node.command(program.path()));
        Some(counts.split(' ').next()?.parse::<u32>().unwrap())
    };
    let Some(good) = sets(17) else { return };
    assert!(good > 400, "only {good} of 800 sets came");
    assert_eq!(sets(2), Some(0), "no set fits between updates this close");
}

#[test]
fn closing_and_forking_amid_reads_gives_the_right_value_or_none() {
    let Some(program) = program("close_race.c", &[]) else { return };
    passes_on(CRAY, program.command().arg("12044825101").env("MALLOC_PERTURB_", "165"));
    passes_on(RAPL, program.command().arg("5000").env("MALLOC_PERTURB_", "165"));
}

#[test]
fn a_forked_child_goes_on_counting_across_wraps() {
    let Some(node) = FakeNode::from_file(case("rapl-wraps-three-times")) else { return };
    let Some(program) = program("forked_reads.c", &[]) else { return };
    passes(&mut node.command(program.path()));
}

#[test]
fn a_read_allocates_nothing() {
    let Some(program) = program("no_allocation.c", &[]) else { return };
    passes_on(CRAY_WITH_CARDS, program.command().arg("/sys/cray/pm_counters/energy"));
    passes_on(RAPL, program.command().arg("/sys/class/powercap/intel-rapl:0/energy_uj"));
}

#[test]
fn fortran_reads_every_counter_with_either_default_integer() {
    for flags in [&[][..], &["-fdefault-integer-8"]] {
        let Some(program) = program("every_read.f90", flags) else { return };
        passes_on(CRAY_WITH_CARDS, &mut program.command());
    }
}
