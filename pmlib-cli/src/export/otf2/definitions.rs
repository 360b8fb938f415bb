//! An archive's global definitions, in the shape that Score-P gives them.

use std::io;
use std::path::Path;

use pmlib_core::internal::time::{Nanos, SECOND};

use super::encoding::Field::{Byte, Packed, Text};
use super::encoding::{ChunkFile, Field, UNDEFINED, put_record};
use crate::export::Names;

const CLOCK: u8 = 5;
const STRING: u8 = 10;
const ATTRIBUTE: u8 = 11;
const TREE_NODE: u8 = 12;
const GROUP: u8 = 13;
const LOCATION: u8 = 14;
const REGION: u8 = 15;
const METRIC_MEMBER: u8 = 19;
const METRIC_CLASS: u8 = 20;
const METRIC_INSTANCE: u8 = 21;
const TREE_NODE_DOMAIN: u8 = 27;

/// Each kind refers only to those before it. Instances are numbered and listed among the classes.
const ORDER: [u8; 8] =
    [ATTRIBUTE, TREE_NODE, TREE_NODE_DOMAIN, GROUP, LOCATION, REGION, METRIC_MEMBER, METRIC_CLASS];

pub const DOUBLE: Field = Byte(10);
const MACHINE: u64 = 0;

/// What a location's events are of. The numbers are OTF2's.
#[derive(Clone, Copy)]
pub enum LocationKind {
    Thread = 1,
    Metric = 3,
}

/// The time that a metric's value is about. The numbers are OTF2's.
#[derive(Clone, Copy)]
pub enum Mode {
    SinceStart = 0,
    SinceLastValue = 33,
}

/// Collects the definitions while the events are written, and numbers them.
#[derive(Default)]
pub struct Definitions {
    strings: Names,
    regions: Names,
    /// The records of each kind in `ORDER`.
    records: [Vec<Vec<u8>>; ORDER.len()],
    members: Names,
    class_of_member: Vec<u64>,
}

impl Definitions {
    pub fn new() -> Self {
        let mut definitions = Self::default();
        definitions.tree_node("machine", "machine", UNDEFINED, 0);
        definitions
    }

    fn string(&mut self, text: &str) -> Field<'static> {
        Packed(self.strings.number(text))
    }

    fn list(&mut self, kind: u8) -> &mut Vec<Vec<u8>> {
        let kind = if kind == METRIC_INSTANCE { METRIC_CLASS } else { kind };
        &mut self.records[ORDER.iter().position(|&it| it == kind).unwrap_or(0)]
    }

    /// Adds a definition that opens with its own number, and returns that.
    fn define(&mut self, kind: u8, fields: &[Field]) -> u64 {
        let (list, mut record) = (self.list(kind), Vec::new());
        put_record(&mut record, kind, &[&[Packed(list.len() as u64)], fields].concat());
        list.push(record);
        list.len() as u64 - 1
    }

    fn tree_node(&mut self, name: &str, class: &str, parent: u64, domain: u8) -> u64 {
        let fields = [self.string(name), self.string(class), Packed(parent)];
        self.define(TREE_NODE_DOMAIN, &[Byte(domain)]);
        self.define(TREE_NODE, &fields)
    }

    pub fn node(&mut self, host: &str) -> u64 {
        const SHARED_MEMORY: u8 = 1;
        self.tree_node(host, "node", MACHINE, SHARED_MEMORY)
    }

    pub fn process(&mut self, name: &str, node: u64) -> u64 {
        const PROCESS: Field = Byte(1);
        let name = self.string(name);
        self.define(GROUP, &[name, PROCESS, Packed(node), Packed(UNDEFINED)])
    }

    pub fn location(&mut self, name: &str, kind: LocationKind, events: u64, process: u64) {
        let name = self.string(name);
        self.define(LOCATION, &[name, Byte(kind as u8), Packed(events), Packed(process)]);
    }

    pub fn region(&mut self, path: &str) -> u64 {
        const CODE_BY_THE_USER: [Field; 3] = [Byte(4), Byte(1), Packed(0)];
        let number = self.regions.number(path);
        if number == self.list(REGION).len() as u64 {
            let (name, none) = (self.string(path), self.string(""));
            let source = [name, none, Byte(1), none, Packed(0), Packed(0), name];
            self.define(REGION, &[&source[..], &CODE_BY_THE_USER].concat());
        }
        number
    }

    /// The attributes of a call's joules and of their error.
    pub fn call_attributes(&mut self) -> [u64; 2] {
        if self.list(ATTRIBUTE).is_empty() {
            for (name, about) in [
                ("joules", "The node's energy during the call"),
                ("joules_error", "How far the call's edges may have put that off"),
            ] {
                let fields = [self.string(name), DOUBLE, self.string(about)];
                self.define(ATTRIBUTE, &fields);
            }
        }
        [0, 1]
    }

    /// A metric of `node` that `location` records. Returns the number by which events name it.
    pub fn metric(&mut self, name: &str, unit: &str, mode: Mode, location: u64, node: u64) -> u64 {
        const ASYNCHRONOUS_AND_ABSTRACT: [Field; 2] = [Byte(2), Byte(1)];
        const OF_A_TREE_NODE: Field = Byte(2);
        let member = self.members.number(name);
        if member == self.class_of_member.len() as u64 {
            let (name, unit) = (self.string(name), self.string(unit));
            let (other, decimal) = (Byte(0), Byte(1));
            let fields = [name, name, other, Byte(mode as u8), DOUBLE, decimal, Packed(0), unit];
            self.define(METRIC_MEMBER, &fields);
            let fields = [[Byte(1), Packed(member)], ASYNCHRONOUS_AND_ABSTRACT].concat();
            let class = self.define(METRIC_CLASS, &fields);
            self.class_of_member.push(class);
        }
        let class = Packed(self.class_of_member[member as usize]);
        self.define(METRIC_INSTANCE, &[class, Packed(location), OF_A_TREE_NODE, Packed(node)])
    }

    /// Returns how many definitions there are.
    pub fn write(self, path: &Path, length: Nanos, unix_start: Nanos) -> io::Result<u64> {
        let mut file = ChunkFile::create(path)?;
        let mut add = |kind, fields: &[Field]| {
            let mut record = Vec::new();
            put_record(&mut record, kind, fields);
            file.add(&record)
        };
        add(CLOCK, &[SECOND, 0, length, unix_start].map(Packed))?;
        for (number, text) in (0..).zip(&self.strings.list) {
            add(STRING, &[Packed(number), Text(text)])?;
        }
        self.records.iter().flatten().try_for_each(|record| file.add(record))?;
        file.finish()
    }
}
