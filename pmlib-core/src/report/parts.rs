//! Figures for parts of the node, where a region is too short for the sensor of the whole.

use std::collections::HashSet;

use super::resolved::{DomainReport, RegionReport, Report};
use crate::estimator::Flags;

impl RegionReport {
    fn resolved_parts(&self) -> impl Iterator<Item = &DomainReport> {
        let is_unresolved = self.energy.flags.has(Flags::UNRESOLVED);
        let is_part = |it: &DomainReport| it.in_total || it.inside.is_some();
        self.domains
            .iter()
            .filter(move |it| is_unresolved && is_part(it) && it.energy.joules.is_some())
    }

    pub(super) fn has_only_parts(&self) -> bool {
        self.resolved_parts().next().is_some()
    }
}

impl Report {
    /// The domains with a figure for some region that has no total, but for those inside others of them.
    pub(super) fn resolved_parts(&self) -> Vec<&DomainReport> {
        let mut names = HashSet::new();
        for region in self.regions.iter().chain(self.regions.first().map(|_| &self.outside)) {
            let all: HashSet<_> = region.resolved_parts().map(|it| &it.name).collect();
            let is_outermost =
                |it: &&DomainReport| it.inside.as_ref().is_none_or(|it| !all.contains(it));
            names.extend(region.resolved_parts().filter(is_outermost).map(|it| &it.name));
        }
        self.domains.iter().filter(|domain| names.contains(&domain.name)).collect()
    }

    pub(super) fn parts_note(&self) -> Option<String> {
        let names: Vec<_> = self.resolved_parts().iter().take(16).map(|it| &*it.name).collect();
        (!names.is_empty()).then(|| {
            format!(
                "Some regions whose total is unresolved have figures for {}. Those are only parts of \
                 the node, and don't add up to it.",
                names.join(", ")
            )
        })
    }
}
