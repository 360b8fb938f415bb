//! Works out which domain contains which, and a total that counts nothing twice. It does no I/O.
//!
//! A backend says only which [`Place`] each of its domains measures, so no backend knows of
//! another.

use std::cmp::Reverse;

use crate::node::Coverage;
use crate::sensor::Part;

/// One level of a [`Place`]'s path.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Component {
    /// A Jetson module, without its carrier board.
    Board,
    /// A Grace socket with its GPUs and memory.
    Superchip(u32),
    /// Whatever the firmware or the board's maker chose to measure.
    Platform,
    /// All of the node's processors, memory or accelerators.
    All(Part),
    /// A socket, die or GPU.
    Number(u32),
    Named(String),
}

/// A piece of hardware, as its path from the node. Two places overlap only if one contains the other.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Place(Vec<Component>);

impl Place {
    pub const NODE: Self = Self(Vec::new());

    pub fn of(component: Component) -> Self {
        Self(vec![component])
    }

    /// The processor or memory of one socket, or one GPU.
    pub fn unit(part: Part, number: u32) -> Self {
        Self::of(Component::All(part)).child(Component::Number(number))
    }

    pub fn child(&self, component: Component) -> Self {
        Self(self.0.iter().cloned().chain([component]).collect())
    }

    pub fn named(&self, name: &str) -> Self {
        self.child(Component::Named(name.to_owned()))
    }

    fn contains(&self, other: &Self) -> bool {
        other.0.starts_with(&self.0)
    }

    pub fn is_node_or_module(&self) -> bool {
        matches!(
            self.0[..],
            [] | [Component::Board | Component::Superchip(_) | Component::Platform]
        )
    }
}

/// Whether and when a domain may count in the total.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TotalRole {
    /// From the node's own controller. Its numbering matches nobody else's, so its figures are
    /// never added to theirs.
    Controller,
    /// In the total, unless something readable contains it.
    Adds,
    /// What it covers is uncertain. It is the total only where no domain of known scope is
    /// readable, and only if it is the one such meter of its rank: several may each have a part of
    /// the node, or all of it.
    LastResort,
    /// Shown, but never in the total.
    Listed,
}

/// What a backend says that one domain measures, from which the total is worked out.
#[derive(Debug, Clone)]
pub struct Claim {
    pub place: Place,
    pub part: Option<Part>,
    pub role: TotalRole,
    /// Of two views of one place, the lower rank is used, and then the one found first.
    pub rank: i8,
}

impl Claim {
    pub fn new(place: Place, part: Option<Part>) -> Self {
        Self { place, part, role: TotalRole::Adds, rank: 0 }
    }

    /// A domain of which nothing is known.
    pub fn listed() -> Self {
        Self::new(Place::NODE.named("unknown"), None).with_role(TotalRole::Listed)
    }

    pub fn with_role(self, role: TotalRole) -> Self {
        Self { role, ..self }
    }

    pub fn with_rank(self, rank: i8) -> Self {
        Self { rank, ..self }
    }

    pub fn has_known_scope(&self) -> bool {
        matches!(self.role, TotalRole::Controller | TotalRole::Adds)
    }
}

/// What was decided for one domain. `Domain` has the same fields.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Standing {
    /// An index into the claims. A second view of a place is inside the first.
    pub inside: Option<usize>,
    pub in_total: bool,
    pub part: Option<Part>,
}

/// Which domains make the total, and how much of the node that covers.
pub struct TotalChoice {
    /// One for each claim.
    pub standings: Vec<Standing>,
    pub coverage: Option<Coverage>,
    pub partial: bool,
    /// The claim that is the total for want of a better.
    pub last_resort: Option<usize>,
}

/// Chooses the outermost domains for the total: the controller's if there is one, and otherwise all
/// that add. `missing` are the places that are known to be there, but that some sensor failed to
/// read.
pub fn choose_total(claims: &[Claim], missing: &[Place]) -> TotalChoice {
    let inside: Vec<_> = (0..claims.len()).map(|index| nearest_container(claims, index)).collect();
    let controllers = || claims.iter().filter(|claim| claim.role == TotalRole::Controller);
    let adding_role =
        if controllers().next().is_some() { TotalRole::Controller } else { TotalRole::Adds };
    let is_only_one = |claim: &Claim| {
        claims.iter().filter(|it| (it.role, it.rank) == (claim.role, claim.rank)).count() == 1
    };
    let last_resort = if claims.iter().any(Claim::has_known_scope) {
        None
    } else {
        (0..claims.len())
            .filter(|&index| {
                claims[index].role == TotalRole::LastResort && is_only_one(&claims[index])
            })
            .min_by_key(|&index| claims[index].rank)
    };

    let standing = |(index, claim): (usize, &Claim)| {
        // Its part's sum has it already through a container, or comes from the controller.
        let counted_already = containers(claims, index)
            .any(|outer| claims[outer].part == claim.part)
            || claim.role != TotalRole::Controller && controllers().any(|it| it.part == claim.part);
        Standing {
            inside: inside[index],
            in_total: claim.role == adding_role && inside[index].is_none()
                || last_resort == Some(index),
            part: if claim.has_known_scope() && !counted_already { claim.part } else { None },
        }
    };
    let standings: Vec<_> = claims.iter().enumerate().map(standing).collect();

    let total: Vec<_> =
        claims.iter().zip(&standings).filter(|(_, it)| it.in_total).map(|it| &it.0.place).collect();
    let is_whole = total.iter().all(|place| place.is_node_or_module());
    let is_uncounted = |place| !total.iter().any(|counted| counted.contains(place));
    let is_platform = last_resort.is_some() && is_whole;
    TotalChoice {
        coverage: total.first().map(|_| if is_whole { Coverage::Node } else { Coverage::Parts }),
        partial: !total.is_empty() && !is_platform && missing.iter().any(is_uncounted),
        standings,
        last_resort,
    }
}

/// The best view of the smallest place that holds this claim's.
fn nearest_container(claims: &[Claim], index: usize) -> Option<usize> {
    let depth = |other: usize| claims[other].place.0.len();
    containers(claims, index)
        .min_by_key(|&other| (Reverse(depth(other)), preference(claims, other)))
}

/// The claims to a larger place around this claim's, and the better views of the same place.
fn containers(claims: &[Claim], index: usize) -> impl Iterator<Item = usize> {
    let claim = &claims[index];
    (0..claims.len()).filter(move |&other| {
        let outer = &claims[other];
        outer.has_known_scope()
            && outer.place.contains(&claim.place)
            && (outer.place != claim.place || preference(claims, other) < preference(claims, index))
            && (claim.role != TotalRole::Controller || outer.role == TotalRole::Controller)
    })
}

/// Orders the views of one place, the best first.
fn preference(claims: &[Claim], index: usize) -> impl Ord {
    (claims[index].role != TotalRole::Controller, claims[index].rank, index)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn any_claim() -> impl Strategy<Value = Claim> {
        let role = prop::sample::select(&[
            TotalRole::Adds,
            TotalRole::Adds,
            TotalRole::Controller,
            TotalRole::Listed,
        ]);
        (prop::collection::vec(0..2_u32, 0..4), role, 0..2_i8, any::<bool>()).prop_map(
            |(path, role, rank, is_cpu)| Claim {
                place: Place(path.into_iter().map(Component::Number).collect()),
                part: is_cpu.then_some(Part::Cpu),
                role,
                rank,
            },
        )
    }

    fn overlap(claims: &[&Claim]) -> bool {
        let containers =
            |it: &Claim| claims.iter().filter(|by| by.place.contains(&it.place)).count();
        claims.iter().any(|claim| containers(claim) > 1)
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn nothing_is_counted_twice_or_left_out(claims in prop::collection::vec(any_claim(), 0..9)) {
            let standings = choose_total(&claims, &[]).standings;
            let having = |test: fn(&Standing) -> bool| -> Vec<_> {
                claims.iter().zip(&standings).filter(|it| test(it.1)).map(|it| it.0).collect()
            };
            let total = having(|standing| standing.in_total);
            prop_assert!(!overlap(&total));
            prop_assert!(total.iter().all(|claim| claim.has_known_scope()));
            let has_controller = claims.iter().any(|claim| claim.role == TotalRole::Controller);
            let wanted = if has_controller { TotalRole::Controller } else { TotalRole::Adds };
            for claim in claims.iter().filter(|claim| claim.role == wanted) {
                prop_assert!(total.iter().any(|counted| counted.place.contains(&claim.place)));
            }
            prop_assert!(!overlap(&having(|standing| standing.part.is_some())));
        }
    }
}
