//! Joins each region's overlapping calls to its others, and takes such a region out of the sums.

use std::collections::{HashMap, HashSet};

use super::resolved::{ancestors_of, parent_of};
use super::summary::{DomainSum, RegionSum, Summary};
use crate::estimator::Flags;
use crate::marks::OVERLAPPING_PART;

/// The path of the region whose overlapping part this is.
fn whole_of(part: &str) -> Option<&str> {
    parent_of(part).filter(|whole| part[whole.len() + 1..] == *OVERLAPPING_PART)
}

impl Summary {
    /// Merges each overlapping part into its region. Call it once all nodes are added.
    pub(crate) fn with_overlaps_joined(mut self) -> Self {
        let parts: Vec<_> =
            self.regions.extract_if(.., |it| whole_of(&it.path).is_some()).collect();
        if parts.is_empty() {
            return self;
        }
        let mut places: HashMap<_, _> =
            self.regions.iter().map(|it| it.path.clone()).zip(0..).collect();
        let mut pairs = Vec::new();
        for part in parts {
            let path = whole_of(&part.path).unwrap_or_default().to_owned();
            let place = *places.entry(path.clone()).or_insert(self.regions.len());
            if place == self.regions.len() {
                self.regions.push(RegionSum {
                    path,
                    own_seconds: Some(0.0),
                    ..RegionSum::default()
                });
            }
            self.regions[place].flags |= Flags::OVERLAPPING;
            pairs.push((place, part));
        }
        let in_sums = self.regions.iter().filter(|it| !it.flags.has(Flags::OVERLAPPING));
        let parents: HashSet<_> =
            in_sums.flat_map(|it| ancestors_of(&it.path)).filter_map(|it| places.get(it)).collect();
        for (place, part) in pairs {
            let nested = self.regions[place].clone();
            let mut ancestors =
                ancestors_of(&nested.path).filter_map(|path| places.get(path).copied());
            match ancestors.find(|&it| !self.regions[it].flags.has(Flags::OVERLAPPING)) {
                Some(it) if parents.contains(&it) => self.regions[it].take_over(&nested),
                Some(it) => self.regions[it].own_all(),
                None => self.outside.take_over_outside(&nested),
            }
            self.regions[place].add_calls(&part);
        }
        self
    }
}

impl RegionSum {
    /// The own time of a `descendant` that no sum is to include, as if this had as many processes.
    fn own_seconds_of(&self, descendant: &Self) -> f64 {
        let own = descendant.own_seconds.unwrap_or(0.0);
        own * self.processes as f64 / self.processes.max(descendant.processes).max(1) as f64
    }

    /// Makes all of its energy its own, for a region with no child that is in the sums.
    pub(super) fn own_all(&mut self) {
        (self.own_energy, self.own_seconds) = (self.energy, Some(self.seconds));
    }

    /// Takes the own energy of a descendant that leaves the sums, so that own energies still add
    /// up.
    fn take_over(&mut self, descendant: &Self) {
        self.own_energy += descendant.own_energy;
        self.own_seconds = self.own_seconds.map(|own| own + self.own_seconds_of(descendant));
    }

    /// The same for the time in no region, where `region` has no ancestor that is in the sums.
    fn take_over_outside(&mut self, region: &Self) {
        if region.processes == 0 {
            return;
        }
        self.seconds += self.own_seconds_of(region);
        self.energy += region.own_energy;
        (self.watts_sum, self.watts_count) = (0.0, 0);
        // Only the total is known without a region's children.
        if region.own_energy == region.energy {
            DomainSum::add_all(&mut self.domains, &region.domains);
        } else {
            self.domains.clear();
        }
    }
}
