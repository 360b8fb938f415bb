//! AMD's Instinct GPUs, and the choice among AMD's and Intel's GPUs.

use pmlib_core::internal::sensors::Node;
use pmlib_core::internal::settings::Config;
use pmlib_core::internal::time::MILLISECOND;

use crate::allocation::assert_reads_allocate_nothing;
use crate::support::Tree;
use crate::support::lines::{folder, hwmon, zone};
use crate::view::{View, at};

const MI100: &str = "0x738c";
const MI250X: &str = "0x7408";
const MI300A: &str = "0x74a0";
const MI300X: &str = "0x74a1";

fn device(bus: u32) -> String {
    format!("/sys/devices/pci0000:00/0000:{bus:02x}:00.0")
}

/// Adds a GPU whose averaged power, if it has that file, is 90 W.
fn add_gpu(tree: &Tree, (number, bus): (u32, u32), id: &str, has_power: bool, metrics: &[u8]) {
    let (device, chip) = (device(bus), format!("{}/hwmon/hwmon{number}", device(bus)));
    tree.add(&folder(&device, &format!("device={id}; unique_id={bus:x}beef")));
    tree.add(&folder(
        &chip,
        if has_power { "name=amdgpu; power1_average=90000000" } else { "name=amdgpu" },
    ));
    tree.set(&format!("/sys/class/hwmon/hwmon{number}"), &format!("-> ../../..{chip}"));
    std::fs::write(tree.path(&format!("{device}/gpu_metrics")), metrics).unwrap();
}

fn one_gpu(id: &str, metrics: &[u8]) -> Tree {
    let tree = Tree::new("");
    add_gpu(&tree, (1, 3), id, true, metrics);
    tree
}

/// A table of format 1 with nothing filled in but the `fields`, which are bytes at offsets.
fn table(revision: u8, size: u16, fields: &[(usize, &[u8])]) -> Vec<u8> {
    let mut bytes = vec![0xff; size.into()];
    let header = [&size.to_le_bytes()[..], &[1, revision]].concat();
    for (offset, field) in [(0, &header[..])].iter().chain(fields) {
        bytes[*offset..][..field.len()].copy_from_slice(field);
    }
    bytes
}

fn version_1_3(watts: u16, energy: u64) -> Vec<u8> {
    table(3, 120, &[(22, &watts.to_le_bytes()), (24, &energy.to_le_bytes())])
}

#[test]
fn the_published_mi100_dumps_give_36_watts() {
    // From issue 38 of ROCm/amdsmi: power, energy and the driver's time in nanoseconds.
    let dumps = [(36, 59_231, 0x181_6cf4_f420_u64), (35, 59_601, 0x183_d204_21a9)];
    let [before, after] = dumps.map(|(watts, energy, time)| {
        let node = at(one_gpu(MI100, &version_1_3(watts, energy)).root());
        (node.read("gpu0_energy").unwrap(), time as f64 / 1e9)
    });
    assert!(((after.0 - before.0) / (after.1 - before.1) - 36.0).abs() < 0.1);
}

#[test]
fn every_version_with_a_counter_gives_its_joules_and_watts() {
    let (watts, energy) = (&500_u16.to_le_bytes(), &(1234_u64 << 16).to_le_bytes());
    // A count, then temperatures (8 of 2 bytes), power (1 of 2) and energy (1 of 8).
    let item = |id: u64, count: u64, kind: u64| (count | id << 10 | kind << 20).to_le_bytes();
    let list = [
        &3_i32.to_le_bytes()[..],
        &item(0, 8, 2),
        &[7; 16],
        &item(3, 1, 2),
        watts,
        &item(7, 1, 6),
        energy,
    ];
    let layouts = [
        (1, 22, 24),
        (2, 22, 24),
        (3, 22, 24),
        (4, 10, 24),
        (5, 10, 88),
        (6, 10, 16),
        (7, 10, 24),
        (8, 10, 24),
    ];
    let fixed = layouts.map(|(revision, power, counter)| {
        table(revision, 360, &[(power, watts), (counter, energy)])
    });
    let others =
        [table(0, 80, &[(34, watts), (36, &energy[..4])]), table(9, 200, &[(4, &list.concat())])];
    for metrics in fixed.iter().chain(&others) {
        let tree = Tree::new("");
        add_gpu(&tree, (1, 3), MI300X, false, metrics);
        let node = at(tree.root());
        assert_eq!(
            (node.read("gpu0_energy"), node.read("gpu0_power")),
            (Ok(1234.0), Ok(500.0)),
            "1.{}",
            metrics[3]
        );
        assert_eq!((&*node.total(), node.sensor_of("gpu0").period), ("gpu0 (Parts)", MILLISECOND));
        assert_reads_allocate_nothing(&node);
    }
}

#[test]
fn an_unknown_chip_or_version_or_an_empty_counter_leaves_the_averaged_power() {
    let (sound, radeon) = (version_1_3(500, 7), "0x744c");
    for (id, metrics, why) in [
        (radeon, &sound[..], None),
        (MI300X, &table(10, 400, &[]), Some("version")),
        (MI300X, &version_1_3(500, u64::MAX), Some("does not fill it in")),
        (MI300X, &sound[..26], Some("does not hold a number")),
    ] {
        let node = at(one_gpu(id, metrics).root());
        assert_eq!(
            (node.domain("gpu0").energy, node.watts(), &*node.total()),
            (None, 90.0, "gpu0 (Parts)")
        );
        why.iter().for_each(|why| node.assert_finds(&["Caveat", "averaged power", why]));
    }
}

#[test]
fn an_mi300a_holds_its_sockets_rapl_package() {
    let tree = Tree::new(&(zone("0", "package-0", "5") + &zone("1", "package-1", "5")));
    [(1, 3), (2, 4)]
        .into_iter()
        .for_each(|it| add_gpu(&tree, it, MI300A, true, &version_1_3(500, 7)));
    let node = at(tree.root());
    assert_eq!(
        (&*node.total(), &*node.rest()),
        ("gpu0 + gpu1 (Parts)", "package-0<gpu0 package-1<gpu1")
    );
}

/// Two MI250X, whose chips' numbers are not in the order of the bus, and an Intel card.
fn two_modules() -> Tree {
    let tree = Tree::new(&hwmon(9, "name=xe; energy1_label=card; energy1_input=5"));
    for (number, bus, energy) in [(1, 0xd1, 7), (2, 0xd6, 0), (3, 0xc1, 7), (4, 0xc6, 0)] {
        // Some kernels give the second die a power file too.
        add_gpu(&tree, (number, bus), MI250X, number != 4, &version_1_3(500, energy << 16));
    }
    tree
}

fn chosen(tree: &Tree, variables: &str) -> View {
    let lookup = |name: &str| {
        variables.split(' ').find_map(|it| Some(it.strip_prefix(name)?.strip_prefix('=')?.into()))
    };
    View(Node::discover(&Config {
        sysroot: Some(tree.root().into()),
        ..Config::from_lookup(lookup).unwrap()
    }))
}

#[test]
fn an_mi250_counts_once_and_either_die_chooses_it() {
    let tree = two_modules();
    for (variables, total) in [
        ("", "gpu0 + gpu1 + gpu2"),
        ("PMLIB_GPUS=1,2", "gpu1 + gpu2"),
        ("PMLIB_GPUS=GPU-d6be", "gpu0"),
        ("PMLIB_GPUS=visible ROCR_VISIBLE_DEVICES=1", "gpu1 + gpu2"),
        ("PMLIB_GPUS=visible HIP_VISIBLE_DEVICES=2,3", "gpu0 + gpu2"),
        ("PMLIB_GPUS=visible CUDA_VISIBLE_DEVICES=0", "gpu1 + gpu2"),
        ("PMLIB_GPUS=visible ROCR_VISIBLE_DEVICES=3,0 HIP_VISIBLE_DEVICES=0", "gpu0 + gpu2"),
        ("PMLIB_GPUS=visible ROCR_VISIBLE_DEVICES=2,3 CUDA_VISIBLE_DEVICES=2,3", "gpu0 + gpu2"),
        ("PMLIB_GPUS=visible ROCR_VISIBLE_DEVICES=GPU-c6beef", "gpu1 + gpu2"),
    ] {
        assert_eq!(chosen(&tree, variables).total(), format!("{total} (Parts)"), "{variables}");
    }
    let node = chosen(&tree, "PMLIB_GPUS=visible ROCR_VISIBLE_DEVICES=4");
    assert_eq!(node.total(), "gpu0 + gpu1 + gpu2 (Parts)");
    node.assert_finds(&["4 in ROCR_VISIBLE_DEVICES", "all GPUs"]);
}

#[test]
fn rocm_counts_the_compute_nodes_that_the_job_may_open() {
    let tree = two_modules();
    tree.set("/sys/class/kfd/kfd/topology/nodes/0/properties", "simd_count 0\nlocation_id 0");
    for (node, bus) in [(1, 0xc1), (2, 0xc6), (9, 0xd1), (10, 0xd6)] {
        let properties = format!(
            "simd_count 440\nlocation_id {}\ndomain 0\ndrm_render_minor {}",
            bus << 8,
            128 + node
        );
        tree.set(&format!("/sys/class/kfd/kfd/topology/nodes/{node}/properties"), &properties);
    }
    tree.set("/dev/dri/renderD138", "");
    assert_eq!(
        chosen(&tree, "PMLIB_GPUS=visible ROCR_VISIBLE_DEVICES=0").total(),
        "gpu0 + gpu2 (Parts)"
    );
}

#[test]
fn a_gpu_that_sleeps_at_the_start_gets_its_counter_when_it_wakes() {
    let (tree, status) =
        (one_gpu(MI300X, &version_1_3(500, 9 << 16)), device(3) + "/power/runtime_status");
    tree.set(&status, "suspended");
    let node = at(tree.root());
    assert!(node.read("gpu0_energy").unwrap_err().to_string().contains("asleep"));
    tree.set(&status, "active");
    assert_eq!(node.read("gpu0_energy"), Ok(9.0));
}
