//! Finds each family's sensors.

use crate::node::Node;
use crate::settings::Config;

pub fn discover(_config: &Config) -> Node {
    Node { sensors: Vec::new(), coverage: None, partial: false, findings: Vec::new() }
}
