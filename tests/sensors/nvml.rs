//! The stand-in library must be on the path when a process starts, so each test runs itself again.

use std::fs;

use pmlib_core::Settings;
use pmlib_core::internal::sensors::Node;
use pmlib_core::internal::time::{MILLISECOND, SECOND};

use crate::allocation::assert_reads_allocate_nothing;
use crate::support::FakeNode;
use crate::support::lines::{cray, gpu, grace, hwmon, zone};
use crate::view::View;

const INSIDE: &str = "RUNS_ON_THE_PRETEND_NODE";

fn discover() -> View {
    View(Node::discover(&Settings::from_env().unwrap().config))
}

fn on_node(node: &str, variables: &[(&str, &str)], check: impl FnOnce(View)) {
    if std::env::var_os(INSIDE).is_some() {
        return check(discover());
    }
    let Some(node) = FakeNode::new(node) else { return };
    let output = node
        .command(std::env::current_exe().unwrap())
        .args(["--exact", std::thread::current().name().unwrap()])
        .envs([(INSIDE, "1")].iter().chain(variables).copied())
        .output()
        .unwrap();
    let said = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success() && said.contains(" 1 passed"), "{said}");
}

fn a100(index: u32) -> String {
    gpu(index, "NVIDIA A100-SXM4-80GB", "energy_mj=9000; power_mw=70000; architecture=7")
}

fn gh200() -> String {
    gpu(0, "NVIDIA GH200 120GB", "energy_mj=9000; power_mw=480000; module_power_mw=600000")
}

#[test]
fn each_gpu_is_a_sensor_that_adds_to_the_packages() {
    let h100 = gpu(1, "NVIDIA H100", "energy_mj=1; power_mw=1000; limit_mw=700000; architecture=9");
    let pascal = gpu(2, "Tesla P100", "instant_mw=30000; architecture=4");
    let radeon = hwmon(0, "name=amdgpu; power1_input=1000000");
    on_node(&(a100(0) + &h100 + &pascal + &zone("0", "package-0", "5") + &radeon), &[], |node| {
        assert_eq!(node.total(), "package-0 + gpu0 + gpu1 + gpu2 + gpu3 (Parts)");
        assert_eq!(node.sensor_of("gpu1").id, "nvml:GPU-1abc");
        let values = ["gpu0_energy", "gpu0_power", "gpu1_power_cap", "gpu2_power"];
        assert_eq!(values.map(|name| node.read(name).unwrap()), [9.0, 70.0, 700.0, 30.0]);
        assert_eq!(node.domain("gpu2").energy, None);
        assert_reads_allocate_nothing(&node);
        let averaging = ["gpu0", "gpu1", "gpu2"].map(|gpu| node.sensor_of(gpu).averaging);
        assert_eq!(averaging, [100 * MILLISECOND, SECOND, 20 * MILLISECOND]);
    });
}

#[test]
fn on_a_cray_node_the_accelerators_are_crays_and_not_nvmls_too() {
    on_node(
        &(cray("energy=9 J; freshness=1; accel0_energy=4 J") + &a100(0) + &a100(1)),
        &[],
        |node| {
            assert_eq!(node.rest(), "accel0<node gpu0<node gpu1<node");
            assert_eq!(node.parts(), "Accelerator:accel0");
        },
    );
}

#[test]
fn another_jobs_gpu_is_left_out_without_making_the_total_partial() {
    on_node(&(gpu(0, "!EACCES", "power_mw=1") + &a100(1)), &[], |node| {
        assert_eq!(node.total(), "gpu1 (Parts)");
        node.assert_finds(&["no permission", "GPU 0"]);
    });
}

#[test]
fn a_lost_or_meterless_gpu_makes_the_total_partial() {
    let gpus = gpu(0, "!EIO", "power_mw=1") + &a100(1) + &gpu(2, "GeForce GT 710", "celsius=40");
    on_node(&gpus, &[], |node| {
        assert_eq!(node.total(), "gpu1 (Parts, partial)");
        node.assert_finds(&["GPU 0", "fallen off"]);
        node.assert_finds(&["GPU 2", "neither energy nor power"]);
    });
}

#[test]
fn an_orins_meterless_gpu_is_no_loss() {
    let rails = (1..).zip(["VDD_GPU_SOC", "VDD_CPU_CV", "VIN_SYS_5V0"]).map(|(n, label)| {
        hwmon(0, &format!("name=ina3221; in{n}_label={label}; in{n}_input=5000; curr{n}_input=200"))
    });
    on_node(&(gpu(0, "Orin (nvgpu)", "celsius=40") + &rails.collect::<String>()), &[], |node| {
        assert_eq!(node.total(), "VDD_GPU_SOC + VDD_CPU_CV + VIN_SYS_5V0 (Parts)");
    });
}

#[test]
fn a_gh200s_counter_is_the_modules_and_holds_the_grace_meter() {
    on_node(&(gh200() + &grace(1, "Grace Power Socket 0", "9000000")), &[], |node| {
        assert_eq!((&*node.total(), node.watts()), ("gpu0-module (Node)", 600.0));
        assert_eq!(node.rest(), "gpu0<gpu0-module grace-0<gpu0-module");
        assert_eq!(
            (node.read("gpu0-module_energy"), node.read("gpu0_power")),
            (Ok(9.0), Ok(480.0))
        );
        assert_eq!(node.parts(), "Accelerator:gpu0");
    });
}

#[test]
fn a_module_meter_holds_the_gh200s_counter() {
    let module = grace(1, "Module Power Socket 0", "9000000");
    on_node(&(gh200() + &module), &[], |node| assert_eq!(node.total(), "module-0 (Node)"));
}

#[test]
fn a_gh200_that_a_scheduler_has_renumbered_keeps_its_socket() {
    let graces =
        grace(1, "Grace Power Socket 0", "9000000") + &grace(2, "Grace Power Socket 1", "9000000");
    on_node(&(gh200() + "/nvml/0/pci_address\t00000019:01:00.0\n" + &graces), &[], |node| {
        assert_eq!(node.total(), "gpu0-module + grace-0 (Parts)");
    });
}

#[test]
fn gh200s_in_one_pci_domain_of_a_virtual_machine_both_count() {
    on_node(
        &(gh200() + &gh200().replace("/nvml/0", "/nvml/1").replace("0abc", "1")),
        &[],
        |node| {
            assert_eq!(
                (&*node.total(), node.watts()),
                ("gpu0-module + gpu1-module (Node)", 1200.0)
            );
        },
    );
}

#[test]
fn two_gpus_to_a_socket_lie_inside_its_module_whatever_their_model_is_called() {
    let card = |(index, (model, domain))| {
        let files =
            format!("energy_mj=9; module_power_mw=9000; pci_address=000000{domain}:01:00.0");
        gpu(index, model, &files)
    };
    let models = [("NVIDIA GB200", "09"), ("NVIDIA GB200", "18"), ("NVIDIA Graphics Device", "19")];
    let gpus: String = (0..).zip(models).map(card).collect();
    let modules = grace(1, "Module Power Socket 0", "9000000")
        + &grace(2, "Module Power Socket 1", "9000000");
    on_node(&(gpus + &modules), &[], |node| {
        assert_eq!(node.total(), "module-0 + module-1 (Node)");
        assert_eq!(node.rest(), "gpu0<module-0 gpu1<module-1 gpu2<module-1");
        node.assert_finds(&["Caveat", "Graphics Device", "may include"]);
    });
}

#[test]
fn a_card_that_fails_to_give_a_modules_power_is_no_module() {
    on_node(&(a100(0) + "/nvml/0/module_power_mw\t!EIO\n"), &[], |node| {
        assert_eq!((&*node.total(), node.read("gpu0_energy")), ("gpu0 (Parts)", Ok(9.0)));
    });
}

#[test]
fn a_mig_instance_means_its_whole_gpu() {
    let variables = [("PMLIB_GPUS", "visible"), ("CUDA_VISIBLE_DEVICES", "MIG-77")];
    on_node(&(a100(0) + &a100(1) + "/nvml/1/mig_uuid\tMIG-77\n"), &variables, |node| {
        assert_eq!(node.total(), "gpu1 (Parts)");
    });
}

#[test]
fn numbers_choose_among_all_makers_gpus() {
    let radeons: String = [1, 2].map(|n| hwmon(n, "name=amdgpu; power1_input=9000000")).concat();
    on_node(&(a100(0) + &a100(1) + &radeons), &[("PMLIB_GPUS", "1,3")], |node| {
        assert_eq!(node.total(), "gpu1 + gpu3 (Parts)");
    });
}

#[test]
fn an_identifier_that_matches_nothing_means_all_with_a_note() {
    on_node(&(a100(0) + &a100(1)), &[("PMLIB_GPUS", "MIG-77")], |node| {
        assert_eq!(node.total(), "gpu0 + gpu1 (Parts)");
        node.assert_finds(&["Caveat", "MIG-77", "all GPUs"]);
    });
}

#[test]
fn a_library_that_does_not_match_its_driver_is_explained() {
    on_node(&(a100(0) + "/nvml/0/init_status\t18\n" + &zone("0", "package-0", "5")), &[], |node| {
        assert_eq!(node.total(), "package-0 (Parts, partial)");
        node.assert_finds(&["NVML did not start", "LD_LIBRARY_PATH"]);
    });
}

#[test]
fn the_drivers_threads_take_none_of_the_hosts_signals() {
    on_node(&(a100(0) + "/nvml/0/init_thread\t1\n"), &[], |_| {
        let blocks_sigterm = |status: &str| {
            let mask = status.lines().find_map(|line| line.strip_prefix("SigBlk:\t")).unwrap();
            (u64::from_str_radix(mask, 16).unwrap() >> (libc::SIGTERM - 1)) & 1 == 1
        };
        let tasks = fs::read_dir("/proc/self/task").unwrap().flatten();
        let mut statuses = tasks.flat_map(|task| fs::read_to_string(task.path().join("status")));
        assert!(blocks_sigterm(&statuses.find(|status| status.contains("stand-in")).unwrap()));
        assert!(!blocks_sigterm(&fs::read_to_string("/proc/thread-self/status").unwrap()));
    });
}

#[test]
fn a_forked_child_never_calls_the_library() {
    on_node(&(a100(0) + &zone("0", "package-0", "5")), &[], |node| {
        let mut status = -1;
        // SAFETY: the only other thread is the idle harness, and the child leaves by `_exit`.
        unsafe {
            let child = libc::fork();
            if child == 0 {
                let is_refused = node.read("gpu0_energy").is_err();
                drop(node);
                libc::_exit(i32::from(
                    !is_refused || discover().total() != "package-0 (Parts, partial)",
                ));
            }
            libc::waitpid(child, &mut status, 0);
        }
        assert_eq!((status, node.read("gpu0_energy")), (0, Ok(9.0)));
    });
}
