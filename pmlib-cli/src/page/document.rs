//! Puts a page together. Text and data enter it only here, so that names stay text.

use std::io::Write;
use std::path::Path;

use anyhow::Result;
use serde::Serialize;
use serde_json::{Value, json};

use super::Plot;
use super::svg::Svg;
use crate::output::{self, Table};

/// A content security policy, by which the browser refuses the page any use of the network.
const POLICY: &str =
    "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data:";

const STYLE: &str = concat!(include_str!("uplot/uPlot.min.css"), include_str!("web/page.css"));

/// Every page has these, in this order.
const SCRIPTS: [&str; 8] = [
    concat!("/*\n", include_str!("uplot/LICENSE"), "*/\n", include_str!("uplot/uPlot.iife.min.js")),
    include_str!("web/dom.js"),
    include_str!("web/format.js"),
    include_str!("web/zoom.js"),
    include_str!("web/input.js"),
    include_str!("web/chart.js"),
    include_str!("web/svg.js"),
    include_str!("web/save.js"),
];

/// One HTML file with its scripts and data. Its parts appear in the order in which they are added.
pub struct Page {
    title: String,
    body: String,
    scripts: Vec<&'static str>,
}

impl Page {
    pub fn new(title: &str) -> Self {
        let mut page =
            Self { title: title.to_owned(), body: String::new(), scripts: SCRIPTS.to_vec() };
        page.element("h1", "", title);
        page
    }

    pub fn heading(&mut self, text: &str) -> &mut Self {
        self.element("h2", "", text)
    }

    pub fn paragraph(&mut self, text: &str) -> &mut Self {
        self.element("p", "", text)
    }

    /// The main figures, in large print. Their spacing is kept.
    pub fn headline(&mut self, text: &str) -> &mut Self {
        self.element("p", "headline", text.trim())
    }

    /// Small print, as under a table.
    pub fn note(&mut self, text: &str) -> &mut Self {
        self.element("p", "note", text)
    }

    /// What no reader may miss, such as that the figures are simulated.
    pub fn warning(&mut self, text: &str) -> &mut Self {
        self.element("p", "warning", text)
    }

    pub fn table(&mut self, table: &Table) -> &mut Self {
        self.body += "<div class=\"table\"><table>\n";
        for (number, row) in table.rows().iter().enumerate() {
            self.body += "<tr>";
            for (cell, &right) in row.iter().zip(table.right_aligned()) {
                let tag = if number == 0 { "th" } else { "td" };
                self.element(tag, if right { "number" } else { "" }, cell);
            }
            self.body += "</tr>";
        }
        self.body += "</table></div>\n";
        self
    }

    pub fn plot(&mut self, plot: &Plot) -> Result<&mut Self> {
        self.figure("plot", &plot.data(), &[include_str!("web/plot.js")])
    }

    /// A chart that needs no script. `table` is what it saves as CSV.
    pub(super) fn drawing(&mut self, title: &str, svg: &Svg, table: &[Value]) -> Result<&mut Self> {
        let (data, svg) = (as_script(&json!({"title": title, "table": table}))?, svg.finish(title));
        self.body += &format!("<div class=\"drawing\" tabindex=\"0\">{data}{svg}</div>\n");
        Ok(self)
    }

    /// A place that `scripts` fill from `data`: they find both with `figures(kind)`.
    pub(super) fn figure(
        &mut self,
        kind: &'static str,
        data: &impl Serialize,
        scripts: &[&'static str],
    ) -> Result<&mut Self> {
        self.body += &format!(
            "<div class=\"{kind}\">{}<noscript>The plots need JavaScript.</noscript></div>\n",
            as_script(data)?
        );
        for script in scripts {
            if !self.scripts.contains(script) {
                self.scripts.push(script);
            }
        }
        Ok(self)
    }

    pub fn write(&self, path: &Path) -> Result<()> {
        output::write_file(path, |file| Ok(file.write_all(self.to_html().as_bytes())?))
    }

    fn to_html(&self) -> String {
        let scripts: Vec<_> =
            self.scripts.iter().map(|script| format!("<script>\n{script}</script>\n")).collect();
        format!(
            "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n\
             <meta http-equiv=\"Content-Security-Policy\" content=\"{POLICY}\">\n\
             <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
             <link rel=\"icon\" href=\"data:,\">\n\
             <title>{}</title>\n<style>\n{STYLE}</style>\n</head>\n\
             <body>\n{}<footer>pmlib {}</footer>\n{}</body>\n</html>\n",
            as_text(&self.title),
            self.body,
            env!("CARGO_PKG_VERSION"),
            scripts.concat()
        )
    }

    fn element(&mut self, tag: &'static str, class: &'static str, text: &str) -> &mut Self {
        let class = if class.is_empty() { String::new() } else { format!(" class=\"{class}\"") };
        self.body += &format!("<{tag}{class}>{}</{tag}>\n", as_text(text));
        self
    }
}

fn as_script(data: &impl Serialize) -> Result<String> {
    // Only a `<` can end a script element, and in JSON it can stand only inside a string.
    let json = serde_json::to_string(data)?.replace('<', "\\u003c");
    Ok(format!("<script type=\"application/json\">{json}</script>"))
}

/// For an element's content, in HTML or SVG. XML has no way to write the last two characters.
pub(super) fn as_text(text: &str) -> String {
    let text = output::escaped(text).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}");
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn page_naming(name: &str) -> String {
        let mut table = Table::new(&[name]);
        table.row([name]);
        let mut page = Page::new(name);
        page.heading(name).paragraph(name).note(name).warning(name).table(&table);
        page.plot(&Plot::new(name, name, name).line(name, [(1.0, 2.0)])).unwrap().to_html()
    }

    proptest! {
        #![proptest_config(crate::seeded(64))]

        #[test]
        fn no_name_adds_markup(name in "(</script>|<!--|<b>|[\"'&\u{2028}\\\\]|.){1,8}") {
            let tags = |html: String| html.matches('<').count();
            prop_assert_eq!(tags(page_naming(&name)), tags(page_naming("plain")));
        }
    }
}
