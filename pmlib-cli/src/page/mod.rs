//! Pages: single HTML files that open offline. `web/` holds their scripts and style.

mod document;
mod drawings;
mod plot;
mod timeline;

pub use document::Page;
pub use drawings::Drawings;
pub use plot::{Line, Plot, Style};
pub use timeline::timeline;
