//! A plot of a few lines or sets of points, which `web/plot.js` draws.

use serde::Serialize;

use super::labels::{AXIS_LETTERS, shortened};

/// A chart for a page, which the browser draws from this data.
#[derive(Debug, Clone, Serialize)]
pub struct Plot {
    title: String,
    x_label: String,
    y_label: String,
    categories: Vec<String>,
    from_zero: bool,
    lines: Vec<Line>,
}

/// A plot as its script gets it.
#[derive(Serialize)]
struct Data<'a> {
    #[serde(flatten)]
    plot: &'a Plot,
    /// For each category and label, what is drawn of it.
    short_labels: Vec<(&'a str, String)>,
}

/// How a line's points are drawn.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum LineStyle {
    /// Points, joined in the order of their x.
    #[default]
    Joined,
    Points,
    /// Rings that single out points of another line.
    Rings,
}

/// One series of a plot. A point that isn't finite is left out. One that has an x but no y also
/// breaks a joined line.
#[derive(Debug, Clone, Default, Serialize)]
pub struct Line {
    pub name: String,
    pub style: LineStyle,
    pub points: Vec<(f64, f64)>,
    /// The points' names, in their order, written beside them where there is room. May be empty.
    pub labels: Vec<String>,
    /// The ends of the points' vertical error bars, in their order. May be empty.
    pub ranges: Vec<Option<(f64, f64)>>,
}

impl Plot {
    /// The labels name their units: `Energy (J)`.
    pub fn new(title: &str, x_label: &str, y_label: &str) -> Self {
        Self {
            title: title.to_owned(),
            x_label: x_label.to_owned(),
            y_label: y_label.to_owned(),
            categories: Vec::new(),
            from_zero: false,
            lines: Vec::new(),
        }
    }

    pub fn line(self, name: &str, points: impl IntoIterator<Item = (f64, f64)>) -> Self {
        let points = points.into_iter().collect();
        self.with(Line { name: name.to_owned(), points, ..Line::default() })
    }

    pub fn with(mut self, line: Line) -> Self {
        self.lines.push(line);
        self
    }

    /// Shows these names for x = 0, 1, 2 and so on.
    pub fn categories(self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { categories: names.into_iter().map(Into::into).collect(), ..self }
    }

    pub fn starting_at_zero(self) -> Self {
        Self { from_zero: true, ..self }
    }

    pub(super) fn data(&self) -> impl Serialize {
        let labels = self.lines.iter().flat_map(|line| &line.labels);
        let names = self.categories.iter().chain(labels).map(String::as_str);
        let short_labels = names.clone().zip(shortened(names, AXIS_LETTERS)).collect();
        Data { plot: self, short_labels }
    }
}
