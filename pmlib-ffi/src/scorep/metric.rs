//! The metrics that a node offers, and the patterns (Score-P's tokens) that choose among them.

use pmlib_core::internal::sensors::{Domain, Node};

use super::abi::{self, Properties, text_for_c};

/// The energy or the power of one domain or of the total, as Score-P records it.
pub struct Metric {
    /// The catalogue's name for it, such as `cpu_power`.
    counter: String,
    /// What the trace calls it. Viewers show little else, so it carries the warnings.
    name: String,
    description: String,
    /// An index into all the sensors' domains. `None` for the total.
    pub domain: Option<usize>,
    pub is_power: bool,
}

pub fn domains(node: &Node) -> impl Iterator<Item = &Domain> {
    node.sensors.iter().flat_map(|sensor| &sensor.domains)
}

impl Metric {
    pub fn all_of(node: &Node) -> Vec<Self> {
        let in_total = || domains(node).filter(|domain| domain.in_total);
        let members: Vec<_> = in_total().map(|domain| domain.name.as_str()).collect();
        let total = (!members.is_empty()).then(|| {
            let is_integrated = in_total().any(|domain| domain.energy.is_none());
            (None, "total", members.join(" + "), is_integrated)
        });
        let each = domains(node).enumerate().map(|(index, domain)| {
            let place = match &domain.inside {
                _ if domain.in_total => "in the total".to_owned(),
                Some(outer) => format!("inside {outer}"),
                None => "beside the total".to_owned(),
            };
            let about = format!("{}, {place}", domain.name);
            (Some(index), domain.name.as_str(), about, domain.energy.is_none())
        });

        let mut metrics = Vec::new();
        for (domain, name, about, is_integrated) in total.into_iter().chain(each) {
            let is_partial = node.partial && domain.is_none();
            let warnings = [(" (simulated)", node.is_simulated()), (" (partial)", is_partial)];
            let warnings: String = warnings.iter().filter(|it| it.1).map(|it| it.0).collect();
            let method = if is_integrated { ", summed from power samples" } else { "" };
            for (quantity, is_power) in [("energy", false), ("power", true)] {
                metrics.push(Self {
                    counter: format!("{name}_{quantity}"),
                    name: format!("{name}_{quantity}{warnings}"),
                    description: format!("pmlib: {quantity} of {about}{method}{warnings}"),
                    domain,
                    is_power,
                });
            }
        }
        metrics
    }

    pub fn is_called(&self, name: &[u8]) -> bool {
        name == self.name.as_bytes() || name == self.counter.as_bytes()
    }

    pub fn is_chosen_by(&self, token: &[u8]) -> bool {
        matches(&String::from_utf8_lossy(token).trim().to_lowercase(), &self.counter.to_lowercase())
    }

    pub fn properties(&self) -> Properties {
        Properties {
            name: text_for_c(&self.name),
            description: text_for_c(&self.description),
            mode: if self.is_power { abi::SINCE_LAST_VALUE } else { abi::SINCE_START },
            value_type: abi::DOUBLE,
            base: abi::DECIMAL,
            exponent: 0,
            unit: text_for_c(if self.is_power { "W" } else { "J" }),
        }
    }
}

/// `*` stands for any text.
fn matches(pattern: &str, name: &str) -> bool {
    let mut parts = pattern.split('*');
    let rest = name.strip_prefix(parts.next().unwrap_or(""));
    let Some(last) = parts.next_back() else { return rest == Some("") };
    let rest = rest.and_then(|rest| rest.strip_suffix(last));
    rest.and_then(|rest| parts.try_fold(rest, |rest, part| Some(rest.split_once(part)?.1)))
        .is_some()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_star_stands_for_any_text() {
        let matches = |pattern| super::matches(pattern, "gpu0_power");
        assert!(["*", "**", "gpu0_power", "gpu*", "*_power", "g*0*r"].into_iter().all(matches));
        assert!(!["", "gpu0", "*_energy", "gpu0_p*power", "*0*0*"].into_iter().any(matches));
    }
}
