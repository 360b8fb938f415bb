//! Shortens names for axes and legends, by cutting them where they are alike.

use std::collections::{BTreeSet, HashMap};

/// What there is room for beside an axis, and in a legend.
pub const AXIS_LETTERS: usize = 22;
pub const LEGEND_LETTERS: usize = 44;

/// A label for each name, of at most `width` characters unless it takes more to tell it apart.
pub fn shortened<'a>(names: impl IntoIterator<Item = &'a str>, width: usize) -> Vec<String> {
    let names: Vec<_> = names.into_iter().collect();
    let sorted = Vec::from_iter(BTreeSet::from_iter(names.iter().copied()));
    let (before, after) =
        (first_differences(sorted.iter()), first_differences(sorted.iter().rev()));
    let mut labels = HashMap::<&str, String>::new();
    let mut uses = HashMap::<String, usize>::new();
    for ((name, before), after) in sorted.iter().zip(before).zip(after.into_iter().rev()) {
        let label = around(name, &[before, after].concat(), width);
        *uses.entry(label.clone()).or_default() += 1;
        labels.insert(name, label);
    }
    let distinct =
        |name: &&str| if uses[&labels[name]] == 1 { &labels[name] } else { *name }.into();
    names.iter().map(distinct).collect()
}

/// For each of the sorted names, the places at which it first differs from those before it.
fn first_differences<'a>(sorted: impl Iterator<Item = &'a &'a str>) -> Vec<Vec<usize>> {
    let (mut places, mut previous) = (Vec::new(), None::<&str>);
    let next = |name: &&'a str| {
        if let Some(previous) = previous.replace(name) {
            let common = previous.chars().zip(name.chars()).take_while(|(a, b)| a == b).count();
            places.retain(|&place| place < common);
            places.push(common);
        }
        places.clone()
    };
    sorted.map(next).collect()
}

/// Keeps both ends of `name`, the `places`, and as much around each of them as fits.
fn around(name: &str, places: &[usize], width: usize) -> String {
    let letters: Vec<_> = name.chars().collect();
    if letters.len() <= width {
        return name.to_owned();
    }
    let ends = [0, letters.len() - 1];
    let distance = |index: usize| places.iter().chain(&ends).map(|it| it.abs_diff(index)).min();
    let distances: Vec<_> = (0..letters.len()).filter_map(distance).collect();
    let label = |reach: usize| {
        let mut letters = letters.iter().zip(&distances);
        let runs = distances.chunk_by(|&a, &b| (a <= reach) == (b <= reach));
        let kept = |run: &[usize]| {
            let text: String = letters.by_ref().take(run.len()).map(|it| it.0).collect();
            if run[0] <= reach || run.len() == 1 { text } else { "…".to_owned() }
        };
        runs.map(kept).collect::<String>()
    };
    let fitting = (1..width).map(label).take_while(|label| label.chars().count() <= width);
    fitting.last().unwrap_or_else(|| label(0))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn names_keep_the_part_in_which_they_differ() {
        let hosts = ["01", "02", "11"].map(|it| format!("gpu-node-rack12-{it}.hpc.example.org"));
        assert_eq!(
            shortened(hosts.iter().map(String::as_str).chain(["login"]), 20),
            ["gpu-…12-01.hp….org", "gpu-…12-02.hp….org", "gpu-…12-11.h….org", "login"]
        );
    }

    proptest! {
        #![proptest_config(crate::seeded(200))]

        #[test]
        fn different_names_get_different_labels_and_short_ones_stay(
            names in prop::collection::vec("(aaaaaaaaaaaa|é|b|/){0,9}", 1..20), width in 1..30_usize,
        ) {
            let labels = shortened(names.iter().map(String::as_str), width);
            prop_assert_eq!(BTreeSet::from_iter(&labels).len(), BTreeSet::from_iter(&names).len());
            for (name, label) in names.iter().zip(&labels) {
                prop_assert!(name.chars().count() > width || name == label);
            }
        }
    }
}
