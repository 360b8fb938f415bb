//! Pages: single HTML files that open offline. `web/` holds their scripts and style.

mod document;
mod plot;

pub use document::Page;
pub use plot::{Line, Plot, Style};
