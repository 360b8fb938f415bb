use crate::{assert_has, shown, text_of};

#[test]
fn a_denied_source_gets_its_udev_rule_and_the_others_what_was_tried() {
    let Some((text, json)) = shown(&text_of("rapl-denied"), "doctor", &[]) else { return };
    assert_has(
        &text,
        &["rapl: unreadable", "SUBSYSTEM==\"powercap\"", "udevadm", "cray: absent", "no total"],
    );
    assert_eq!(json["sources"][1]["status"], "unreadable");
}

#[test]
fn a_partial_sum_of_parts_is_warned_of() {
    let Some((text, json)) = shown(&text_of("rapl-one-package-denied"), "doctor", &[]) else {
        return;
    };
    assert_has(&text, &["rapl: partly readable", "only a sum of parts", "It is partial"]);
    assert_eq!((&json["coverage"], &json["partial"]), (&"parts".into(), &true.into()));
}

#[test]
fn a_job_with_some_of_the_nodes_cpus_is_told_that_it_may_share_it() {
    let node = text_of("power9-occ");
    let Some((text, _)) = shown(&node, "doctor", &[("SLURM_CPUS_ON_NODE", "0")]) else { return };
    assert_has(&text, &["may be shared", "this job has 0 of its", "--exclusive"]);
    assert!(!text.contains("sum of parts"));
    let (text, _) = shown(&node, "doctor", &[("SLURM_CPUS_ON_NODE", "99999")]).unwrap();
    assert!(!text.contains("this job has"), "{text}");
}

#[test]
fn gpus_that_are_not_the_jobs_are_named_until_they_are_left_out() {
    let (node, visible) = (text_of("nvml-visible-only"), ("CUDA_VISIBLE_DEVICES", "3,1"));
    let Some((text, _)) = shown(&node, "doctor", &[visible]) else { return };
    assert_has(&text, &["not this job's", "gpu0 and gpu2", "PMLIB_GPUS=visible"]);
    let (text, _) = shown(&node, "doctor", &[visible, ("PMLIB_GPUS", "visible")]).unwrap();
    assert!(!text.contains("this job's"), "{text}");
}
