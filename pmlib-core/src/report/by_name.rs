//! Adds up lists whose items have names, in linear time however many names there are.

use std::collections::HashMap;

/// Each of `parts` goes to the sum of its name, or else becomes one, after the others.
pub fn add_by_name<'a, T: Clone + 'a>(
    sums: &mut Vec<T>,
    parts: impl IntoIterator<Item = &'a T>,
    name: impl Fn(&T) -> &String,
    add: impl Fn(&mut T, &T),
) {
    let mut parts = parts.into_iter().peekable();
    // Nodes are mostly alike, so the same places are tried first.
    for sum in sums.iter_mut() {
        let Some(part) = parts.next_if(|part| name(part) == name(sum)) else { break };
        add(sum, part);
    }
    if parts.peek().is_none() {
        return;
    }
    let mut places: HashMap<_, _> = sums.iter().map(|sum| name(sum).clone()).zip(0..).collect();
    for part in parts {
        if let Some(&place) = places.get(name(part)) {
            add(&mut sums[place], part);
        } else {
            places.insert(name(part).clone(), sums.len());
            sums.push(part.clone());
        }
    }
}

pub fn add_all_work<'a>(
    sums: &mut Vec<(String, f64)>,
    parts: impl IntoIterator<Item = &'a (String, f64)>,
) {
    add_by_name(sums, parts, |(unit, _)| unit, |(_, sum), (_, amount)| *sum += amount);
}
