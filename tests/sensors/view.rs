//! A discovered node, in a form that a test can state in a line or two.

use std::path::Path;

use pmlib_core::internal::sensors::{Channel, Domain, Node, ReadError, Sensor};
use pmlib_core::internal::settings::Config;

use crate::support::{FakeNode, Mount, Tree};

pub struct View(pub Node);

pub fn at(root: &Path) -> View {
    View(Node::discover(&Config { sysroot: Some(root.into()), ..Config::default() }))
}

/// For files that stand still. The open descriptors outlive the tree.
pub fn plain(node: &str) -> View {
    at(Tree::new(node).root())
}

/// For errors and moving values. `None` skips the test.
pub fn moving(node: &str) -> Option<(View, Mount)> {
    let mount = FakeNode::new(node)?.mount();
    Some((at(mount.root()), mount))
}

impl View {
    pub fn domains(&self) -> impl Iterator<Item = &Domain> {
        self.0.sensors.iter().flat_map(|sensor| &sensor.domains)
    }

    pub fn domain(&self, name: &str) -> &Domain {
        self.domains().find(|domain| domain.name == name).expect(name)
    }

    pub fn sensor_of(&self, domain: &str) -> &Sensor {
        let has_it = |sensor: &&Sensor| sensor.domains.iter().any(|it| it.name == domain);
        self.0.sensors.iter().find(has_it).expect(domain)
    }

    pub fn find_channel(&self, name: &str) -> Option<&Channel> {
        self.0.sensors.iter().flat_map(|sensor| &sensor.channels).find(|it| it.name == name)
    }

    pub fn channel(&self, name: &str) -> &Channel {
        self.find_channel(name).expect(name)
    }

    /// In joules, watts or degrees.
    pub fn read(&self, name: &str) -> Result<f64, ReadError> {
        let channel = self.channel(name);
        Ok(channel.reader.read()?.count as f64 * channel.micros_per_count as f64 / 1e6)
    }

    /// The sum of the power channels in the total.
    pub fn watts(&self) -> f64 {
        let total = self.domains().filter(|domain| domain.in_total);
        total.map(|domain| self.read(&format!("{}_power", domain.name)).unwrap()).sum()
    }

    /// Such as `package-0 + dram-0 (Parts, partial)`.
    pub fn total(&self) -> String {
        let Some(coverage) = self.0.coverage else { return "none".into() };
        let names: Vec<_> = self.domains().filter(|it| it.in_total).map(|it| &*it.name).collect();
        let partial = if self.0.partial { ", partial" } else { "" };
        format!("{} ({coverage:?}{partial})", names.join(" + "))
    }

    /// The domains outside the total, such as `core-0<package-0 psys`.
    pub fn rest(&self) -> String {
        let describe = |domain: &Domain| match &domain.inside {
            Some(outer) => format!("{}<{outer}", domain.name),
            None => domain.name.clone(),
        };
        self.domains().filter(|it| !it.in_total).map(describe).collect::<Vec<_>>().join(" ")
    }

    /// Such as `Cpu:package-0 Memory:dram-0`.
    pub fn parts(&self) -> String {
        let describe = |domain: &Domain| Some(format!("{:?}:{}", domain.part?, domain.name));
        self.domains().filter_map(describe).collect::<Vec<_>>().join(" ")
    }

    /// Checks that one finding, with its kind and cure, holds all of `words`.
    #[track_caller]
    pub fn assert_finds(&self, words: &[&str]) {
        let texts: Vec<_> = (self.0.findings.iter())
            .map(|it| format!("{:?} {} {}", it.kind, it.message, it.cure.as_deref().unwrap_or("")))
            .collect();
        assert!(texts.iter().any(|text| words.iter().all(|it| text.contains(it))), "{texts:#?}");
    }
}

/// Waits for something that a node's timed line brings about.
pub fn wait_until(mut is_so: impl FnMut() -> bool) {
    for _ in 0..3_000 {
        if is_so() {
            return;
        }
        std::thread::sleep(std::time::Duration::from_millis(10));
    }
    panic!("it did not happen in 30 s");
}
