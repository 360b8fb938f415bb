//! From nodes' figures to a job's report: summed over nodes, resolved
//! into what can be claimed, and written as a table or as JSON.

mod by_name;
mod checks;
mod footnotes;
mod json;
mod layout;
mod node;
mod overlap;
mod parts;
mod resolved;
mod scale;
mod share;
mod source;
mod summary;
mod table;
mod unit;
mod view;
mod words;

pub(crate) use by_name::add_all_work;
pub use layout::Block;
pub use node::NodeFigures;
pub(crate) use node::{Amounts, NodeFacts, NodeRegion};
pub(crate) use resolved::parent_of;
pub use resolved::{NodeReport, RegionReport, Report, name_of};
pub use scale::Scale;
pub(crate) use source::describe_dynamics;
pub(crate) use summary::{RegionSum, figures_for};
pub use summary::{RunState, Summary};
pub use unit::Unit;
pub use view::{Order, View};
pub use words::{NO_REGION, UNKNOWN, coverage_name, iso_8601, printable, significant};
