//! Pages, which are single HTML files that open offline, and figures in SVG. `web/` holds the
//! pages' scripts and style.

mod document;
mod drawings;
mod figure;
mod labels;
mod plot;
mod region_energy;
mod svg;
mod timeline;

pub use document::Page;
pub use drawings::Drawings;
pub use figure::figure;
pub use plot::{Line, LineStyle, Plot};
pub use timeline::timeline;
