//! One node's figures where its ranks could not keep one account. Each account has taken all of the
//! node for its own, so they get equal shares for each process, with bounds that allow any split.

use std::collections::HashMap;

use crate::clock::Nanos;
use crate::estimator::{Amount, Flags};
use crate::report::{Amounts, NodeFigures, NodeRegion};
use crate::timeline::Stream;

/// A total is incomplete if its account lacks more than one part in this many of the node's time.
const MOST_MISSED: Nanos = 50;

/// One node's figures from all of its accounts. Its ranks were alive for `time`.
pub fn join_accounts(mut accounts: Vec<NodeFigures>, time: Nanos) -> Option<NodeFigures> {
    if accounts.len() <= 1 {
        return accounts.pop();
    }
    // A stream's total is that of the first account to have it.
    accounts.sort_by_key(|account| std::cmp::Reverse(account.time));
    let mut node = NodeFigures { time: accounts[0].time, ..NodeFigures::default() };
    // For each account, the node's index of each of its streams. For each stream, how many
    // processes saw it.
    let (mut places, mut processes_of) = (Vec::new(), Vec::new());
    for account in &accounts {
        let own = Stream::enrol(account.streams.clone(), &mut node.streams);
        for (index, &place) in own.iter().enumerate() {
            if place == node.total.len() {
                let flags = Flags::INCOMPLETE.when(account.time < time - time / MOST_MISSED);
                node.total.push(account.total[index].iter().map(|it| it.flagged(flags)).collect());
                node.dynamics.push(account.dynamics.get(index).cloned().unwrap_or_default());
                node.faults.push(account.faults.get(index).cloned().unwrap_or_default());
                processes_of.push(0);
            }
            processes_of[place] += account.facts.summary.processes;
        }
        places.push(own);
    }
    // Power over time is known only if one account has all the sensors.
    if accounts[0].streams.len() == node.streams.len() {
        (node.peak, node.profile) = (accounts[0].peak, std::mem::take(&mut accounts[0].profile));
    } else {
        node.profile.break_off(0);
    }
    node.facts.host.clone_from(&accounts[0].facts.host);

    let none: Amounts = node.total.iter().map(|it| vec![Amount::default(); it.len()]).collect();
    let watts = none.iter().map(|domains| vec![None; domains.len()]).collect();
    let empty = NodeRegion { whole: none.clone(), own: none, watts, ..NodeRegion::default() };
    let (mut regions, mut index_of) = (vec![empty.clone()], HashMap::from([(String::new(), 0)]));
    for (account, places) in accounts.into_iter().zip(places) {
        let processes = account.facts.summary.processes as f64;
        let shares =
            places.iter().map(|&place| (place, processes / processes_of[place].max(1) as f64));
        let shares: Vec<_> = shares.collect();
        for region in account.regions.into_iter().chain([account.outside]) {
            let index = *index_of.entry(region.sum.path.clone()).or_insert(regions.len());
            if index == regions.len() {
                regions.push(empty.clone());
                regions[index].sum.path.clone_from(&region.sum.path);
            }
            add_share(&mut regions[index], &region, &shares);
        }
        node.facts.absorb(account.facts);
    }
    for region in &mut regions {
        for amounts in [&mut region.whole, &mut region.own] {
            let pairs = amounts.iter_mut().flatten().zip(node.total.iter().flatten());
            for (amount, total) in pairs.filter(|(amount, _)| amount.is_measured()) {
                *amount = amount.anywhere_within(total);
            }
        }
    }
    (node.outside, node.regions) = (regions.remove(0), regions);
    node.facts.add_note("the ranks could not keep one account, so each has an equal share of the node's energy. They need room in /dev/shm, the same PMLIB_* settings and, to record, one host name");
    Some(node)
}

/// `shares` has the node's index and the account's share for each of the account's streams.
fn add_share(sum: &mut NodeRegion, region: &NodeRegion, shares: &[(usize, f64)]) {
    sum.sum.absorb(&region.sum);
    for (sums, amounts) in [(&mut sum.whole, &region.whole), (&mut sum.own, &region.own)] {
        for (amounts, &(place, share)) in amounts.iter().zip(shares) {
            sums[place].iter_mut().zip(amounts).for_each(|(sum, it)| *sum += it.scaled(share));
        }
    }
    for (watts, &(place, _)) in region.watts.iter().zip(shares) {
        sum.watts[place].iter_mut().zip(watts).for_each(|(known, watts)| *known = known.or(*watts));
    }
}
