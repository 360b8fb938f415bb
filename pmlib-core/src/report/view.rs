//! Ways to look at many regions: sorted, flattened by name, cut at a depth, or only the greatest.

use std::collections::{HashMap, HashSet};

use super::by_name::add_all_work;
use super::resolved::{RegionReport, Report, ancestors_of, name_of};
use super::summary::{RegionSum, Summary};
use crate::estimator::Flags;

/// How the regions under one parent are sorted.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Order {
    #[default]
    FirstCall,
    Energy,
    OwnEnergy,
    Time,
    Calls,
    Name,
}

/// Which regions a report shows, and how they are arranged.
#[derive(Debug, Clone, Copy)]
pub struct View {
    pub order: Order,
    pub is_flat: bool,
    /// 1 keeps only the outermost regions.
    pub depth: Option<usize>,
    /// How many rows a table has. The JSON has them all.
    pub rows: usize,
}

impl Default for View {
    fn default() -> Self {
        Self { order: Order::default(), is_flat: false, depth: None, rows: 50 }
    }
}

impl Summary {
    pub(super) fn arranged(mut self, view: View) -> Self {
        if let Some(depth) = view.depth {
            self.regions = cut_at(self.regions, depth);
        }
        if view.is_flat {
            self.regions = flattened(&self.regions);
        }
        let seconds = |it: &RegionSum| it.seconds / it.processes.max(1) as f64;
        self.regions.sort_by(|a, b| match view.order {
            Order::FirstCall => std::cmp::Ordering::Equal,
            Order::Energy => {
                b.energy.joules.total_cmp(&a.energy.joules).then(seconds(b).total_cmp(&seconds(a)))
            }
            Order::OwnEnergy => b.own_energy.joules.total_cmp(&a.own_energy.joules),
            Order::Time => seconds(b).total_cmp(&seconds(a)),
            Order::Calls => b.calls.cmp(&a.calls),
            Order::Name => name_of(&a.path).cmp(name_of(&b.path)),
        });
        self
    }
}

/// The deepest regions that are left take their descendants' energy and work as their own.
fn cut_at(mut regions: Vec<RegionSum>, depth: usize) -> Vec<RegionSum> {
    let deeper: Vec<_> =
        regions.extract_if(.., |it| ancestors_of(&it.path).count() >= depth).collect();
    let mut hidden = HashMap::<&str, Vec<_>>::new();
    for region in &deeper {
        let above: Vec<_> = ancestors_of(&region.path).collect();
        hidden.entry(above[above.len() - depth]).or_default().extend(&region.work);
    }
    for region in &mut regions {
        if let Some(work) = hidden.remove(&*region.path) {
            add_all_work(&mut region.work, work);
            if !region.flags.has(Flags::OVERLAPPING) {
                region.own_all();
            }
        }
    }
    regions
}

/// One region for each name. Calls under a region of the same name are in that one's energy already.
fn flattened(regions: &[RegionSum]) -> Vec<RegionSum> {
    let (mut flat, mut places) = (Vec::<RegionSum>::new(), HashMap::new());
    for region in regions {
        let name = name_of(&region.path);
        // A name's overlapping regions stay apart, so that sums can still leave out only them.
        let overlaps = region.flags.has(Flags::OVERLAPPING);
        let place = *places.entry((name, overlaps)).or_insert(flat.len());
        if place == flat.len() {
            flat.push(RegionSum { path: name.to_owned(), ..region.clone() });
            continue;
        }
        let sum = &mut flat[place];
        if ancestors_of(&region.path).any(|outer| name_of(outer) == name) {
            let (calls, own_seconds, own_energy) =
                (region.calls, region.own_seconds, region.own_energy);
            let (flags, work) = (region.flags, region.work.clone());
            sum.add_calls(&RegionSum {
                calls,
                own_seconds,
                own_energy,
                flags,
                work,
                ..RegionSum::default()
            });
        } else {
            sum.add_calls(region);
        }
    }
    flat
}

impl Report {
    /// The regions with most energy and their ancestors, for a table of `self.view.rows`.
    pub fn shown_regions(&self) -> Vec<&RegionReport> {
        let mut ranked: Vec<_> = self.regions.iter().collect();
        ranked.sort_by(|a, b| b.weight.total_cmp(&a.weight).then(b.seconds.total_cmp(&a.seconds)));
        let mut shown = HashSet::new();
        for region in ranked {
            if shown.len() < self.view.rows {
                shown.extend(ancestors_of(&region.path).chain([&*region.path]));
            }
        }
        self.regions.iter().filter(|region| shown.contains(&*region.path)).collect()
    }

    /// `regions` and their ancestors, in order, so that each stands under its real parent.
    pub(super) fn with_ancestors<'a>(
        &'a self,
        regions: impl Iterator<Item = &'a RegionReport>,
    ) -> impl Iterator<Item = &'a RegionReport> {
        let paths: HashSet<_> =
            regions.flat_map(|it| ancestors_of(&it.path).chain([&*it.path])).collect();
        self.regions.iter().chain([&self.outside]).filter(move |it| paths.contains(&*it.path))
    }
}
