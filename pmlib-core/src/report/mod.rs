//! From processes' figures to a job's report: merged for each node, summed over nodes, resolved
//! into what can be claimed, and written as a table or as JSON.

mod by_name;
mod json;
mod layout;
mod node_merge;
mod resolved;
mod summary;
mod table;
mod words;

pub use layout::Block;
pub use node_merge::{Life, NodeMerge, NodePart, NodeTotals};
pub use resolved::{DomainReport, NodeReport, RegionReport, Report};
pub(crate) use summary::figures_for;
pub use summary::{NodeRow, Summary};
pub use words::{UNKNOWN, printable, significant};
