//! One node's figures, by stream and domain, and the summary that they make.

use super::checks::CheckedDomains;
use super::summary::{DomainSum, NodeRow, RegionSum, Summary};
use crate::clock::{Nanos, seconds};
use crate::estimator::{Amount, Flags};
use crate::fault::Faults;
use crate::load::{LoadSum, NodeLoad};
use crate::node::Coverage;
use crate::power::{Peak, Profile};
use crate::process::{Header, Role};
use crate::timeline::{Stream, StreamDomain};
use crate::wire::wire_struct;

/// Energies by stream, then domain.
pub type Amounts = Vec<Vec<Amount>>;

/// What a node's processes say apart from their figures.
#[derive(Debug, Clone, Default)]
pub struct NodeFacts {
    pub host: String,
    coverage: Option<Coverage>,
    pub partial: bool,
    pub load: LoadSum,
    pub summary: Summary,
}
wire_struct!(NodeFacts { host, coverage, partial, load, summary });

impl NodeFacts {
    pub fn add_header(&mut self, header: &Header) {
        self.host.clone_from(&header.host);
        self.coverage = self.coverage.or(header.coverage);
        self.partial |= header.partial;
        self.summary.processes += u64::from(header.role == Role::Instrumented);
        self.summary.add_header(header);
    }

    /// A note that the report gives with the host's name. Call it after [`Self::add_header`].
    pub fn add_note(&mut self, note: impl Into<String>) {
        self.summary.add_node_note(&self.host, note.into());
    }

    pub fn absorb(&mut self, other: Self) {
        self.coverage = self.coverage.or(other.coverage);
        self.partial |= other.partial;
        self.load = self.load.or_longer(other.load);
        self.summary.absorb(other.summary);
    }
}

/// One region's figures on one node, by stream and domain.
#[derive(Debug, Clone, Default)]
pub struct NodeRegion {
    /// Its calls, time and work. The energies in it are not yet set.
    pub sum: RegionSum,
    pub whole: Amounts,
    /// Without its children. Empty if that isn't known.
    pub own: Amounts,
    /// Each domain's whole mean power while it was open.
    pub watts: Vec<Vec<Option<f64>>>,
}
wire_struct!(NodeRegion { sum, whole, own, watts });

/// All that is known of one node, before its domains are checked and added up.
#[derive(Debug, Clone, Default)]
pub struct NodeFigures {
    pub facts: NodeFacts,
    pub streams: Vec<Stream>,
    /// For each stream, what was assumed or found about its delay and smoothing.
    pub dynamics: Vec<String>,
    /// By stream.
    pub faults: Vec<Faults>,
    pub time: Nanos,
    pub total: Amounts,
    pub outside: NodeRegion,
    pub regions: Vec<NodeRegion>,
    pub peak: Option<Peak>,
    pub profile: Profile,
}
wire_struct!(NodeFigures {
    facts,
    streams,
    dynamics,
    faults,
    time,
    total,
    outside,
    regions,
    peak,
    profile
});

/// Adds up a node's domains to its total.
struct DomainAdder {
    checked: CheckedDomains,
    is_partial: bool,
    /// The flags that hold for all of the node's figures.
    flags: Flags,
}

impl DomainAdder {
    /// The total, and each domain.
    fn sums(&self, amounts: &Amounts, flags: Flags) -> (Amount, Vec<DomainSum>) {
        let flags = flags | self.flags;
        let sum = |(index, (domain, &amount)): (usize, (&StreamDomain, &Amount))| {
            let unknown = Amount::default().flagged(Flags::PARTIAL);
            let amount = if self.checked.refused.contains(&index) { unknown } else { amount };
            DomainSum::new(domain, amount.flagged(flags))
        };
        let all = self.checked.domains.iter().zip(amounts.iter().flatten());
        let domains: Vec<_> = all.enumerate().map(sum).collect();
        let members =
            || domains.iter().filter(|domain| domain.in_total).map(|domain| domain.amount);
        let is_lost = |amount: Amount| !amount.is_measured() && amount.flags.has(Flags::INCOMPLETE);
        let partial = self.is_partial
            || (members().any(is_lost) && members().any(|amount| amount.is_measured()));
        (members().sum::<Amount>().flagged(flags | Flags::PARTIAL.when(partial)), domains)
    }

    fn sum_of(&self, region: NodeRegion) -> RegionSum {
        let (energy, domains) = self.sums(&region.whole, region.sum.flags);
        let each = self.checked.domains.iter().zip(region.watts.iter().flatten()).enumerate();
        let counted =
            each.filter(|(index, (it, _))| it.in_total && !self.checked.refused.contains(index));
        let watts = counted.filter_map(|(_, (_, &watts))| watts).reduce(|a, b| a + b);
        RegionSum {
            energy,
            own_energy: self.sums(&region.own, region.sum.flags).0,
            domains,
            watts_sum: watts.unwrap_or(0.0),
            watts_count: watts.is_some().into(),
            nodes: 1,
            ..region.sum
        }
    }
}

impl NodeFigures {
    /// Flags all regions, and the time outside them, as incomplete: some begins or ends are lost.
    pub fn lose_marks(&mut self) {
        let all = self.regions.iter_mut().chain([&mut self.outside]);
        all.for_each(|region| region.sum.flags |= Flags::INCOMPLETE);
    }

    pub fn summary(self) -> Summary {
        let (mut facts, streams) = (self.facts, Stream::with_unique_names(self.streams));
        let checked = CheckedDomains::new(&streams, &self.faults, &self.total.concat(), self.time);
        checked.notes.iter().for_each(|note| facts.add_note(note));
        let is_total_changed = checked.is_total_changed;
        let load = facts.load.over(self.time);
        let flags = Flags::CROWDED.when(load.is_some_and(NodeLoad::is_crowded));
        let domains = DomainAdder { checked, is_partial: facts.partial || is_total_changed, flags };
        let (energy, of_domains) = domains.sums(&self.total, Flags::default());
        let row = NodeRow {
            host: facts.host,
            coverage: facts.coverage,
            seconds: seconds(self.time),
            energy,
            domains: of_domains,
            load,
        };
        facts.summary.add_sources(&streams, &self.dynamics, row.seconds);
        Summary {
            rows: vec![row],
            outside: domains.sum_of(self.outside),
            regions: self.regions.into_iter().map(|region| domains.sum_of(region)).collect(),
            peak: if is_total_changed { None } else { self.peak },
            profile: if is_total_changed { Profile::default() } else { self.profile },
            ..facts.summary
        }
    }
}
