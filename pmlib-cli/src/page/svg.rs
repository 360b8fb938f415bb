//! Writes vector graphics that any program can read: plain shapes and text, with no style sheet.

use pmlib_core::internal::report::significant;
use unicode_width::UnicodeWidthStr;

use super::document::as_text;
use super::timeline::round_step;

/// In pixels. It prints 180 mm wide, which fills two columns and makes the text 9 pt.
pub const WIDTH: f64 = 676.0;
const MARGIN: f64 = 2.0;
const LINE_HEIGHT: f64 = 16.0;
pub const INK: &str = "#1f2933";
pub const FAINT_INK: &str = "#52606d";
const GRID: &str = "#e4e7eb";

/// x and y in pixels, from the top left.
pub type Position = (f64, f64);

/// How a shape is painted.
#[derive(Clone, Copy, PartialEq)]
pub enum Paint {
    Fill(&'static str),
    Translucent(&'static str),
    /// With its width.
    Stroke(&'static str, f64),
    Dashes(&'static str),
}

/// Which part of a text lies at its position.
#[derive(Clone, Copy)]
pub enum Anchor {
    Start,
    Middle,
    End,
}

/// What a legend shows beside a name.
#[derive(Clone, Copy)]
pub enum Swatch {
    Block(Paint),
    Line(Paint),
    Interval(Paint),
}

/// A drawing that grows downwards.
#[derive(Default)]
pub struct Svg {
    body: String,
    /// Where the next part starts.
    pub bottom: f64,
}

/// An estimate, on the safe side for Helvetica and Arial, which a reader may replace by a wider font.
pub fn text_width(text: &str) -> f64 {
    let wide = text.matches(|it: char| it.is_uppercase() || "mw…%@".contains(it)).count();
    6.7 * text.width() as f64 + 3.0 * wide as f64
}

impl Svg {
    /// Each outline is a run of points. Filled ones are closed.
    pub fn path<O: AsRef<[Position]>>(
        &mut self,
        outlines: impl IntoIterator<Item = O>,
        paint: Paint,
    ) {
        let mut steps = String::new();
        for outline in outlines {
            for (index, (x, y)) in outline.as_ref().iter().enumerate() {
                steps += &format!("{}{x:.2} {y:.2}", if index == 0 { 'M' } else { 'L' });
            }
        }
        let stroke = |colour| format!(r#"fill="none" stroke="{colour}" stroke-linejoin="round""#);
        let paint = match paint {
            Paint::Fill(colour) => format!(r#"fill="{colour}""#),
            Paint::Translucent(colour) => format!(r#"fill="{colour}" fill-opacity="0.22""#),
            Paint::Stroke(colour, width) => format!(r#"{} stroke-width="{width}""#, stroke(colour)),
            Paint::Dashes(colour) => format!(r#"{} stroke-dasharray="3 2""#, stroke(colour)),
        };
        if !steps.is_empty() {
            self.body += &format!("<path d=\"{steps}\" {paint}/>\n");
        }
    }

    pub fn rectangle(&mut self, (left, top): Position, (right, bottom): Position, paint: Paint) {
        self.path(
            [[(left, top), (right, top), (right, bottom), (left, bottom), (left, top)]],
            paint,
        );
    }

    /// A horizontal error bar.
    pub fn interval(&mut self, (left, right): (f64, f64), y: f64, paint: Paint) {
        let cap = |x| [(x, y - 3.5), (x, y + 3.5)];
        self.path([[(left, y), (right, y)], cap(left), cap(right)], paint);
    }

    /// `y` is that of the text's middle.
    pub fn text(&mut self, at: Position, anchor: Anchor, colour: &'static str, text: &str) {
        let anchor = ["start", "middle", "end"][anchor as usize];
        self.styled(at, &format!(r#"text-anchor="{anchor}" fill="{colour}""#), text);
    }

    /// The title of a vertical axis.
    fn upright_text(&mut self, (x, y): Position, text: &str) {
        let turn = format!(r#"transform="rotate(-90 {x:.2} {y:.2})""#);
        self.styled((x, y), &format!(r#"text-anchor="middle" fill="{INK}" {turn}"#), text);
    }

    fn styled(&mut self, (x, y): Position, style: &str, text: &str) {
        let (y, text) = (y + 4.0, as_text(text));
        self.body += &format!("<text x=\"{x:.2}\" y=\"{y:.2}\" {style}>{text}</text>\n");
    }

    /// Groups what `draw` adds under a title, which a browser shows on hover.
    pub fn titled(&mut self, title: &str, draw: impl FnOnce(&mut Self)) {
        self.body += &format!("<g><title>{}</title>\n", as_text(title));
        draw(self);
        self.body += "</g>\n";
    }

    /// Each panel says if it is simulated, since it may be cut out on its own.
    pub fn heading(&mut self, text: &str, is_simulated: bool) {
        let text =
            format!("{text}{}", if is_simulated { " (simulated, not measured)" } else { "" });
        self.bottom += 6.0;
        self.wrapped(&text, &format!(r#"font-weight="bold" font-size="13" fill="{INK}""#), 1.12);
        self.bottom += 2.0;
    }

    pub fn note(&mut self, text: &str) {
        self.wrapped(text, &format!(r#"font-size="11" fill="{FAINT_INK}""#), 0.82);
    }

    fn wrapped(&mut self, text: &str, style: &str, size: f64) {
        let mut lines = vec![String::new()];
        for word in text.split_inclusive(' ') {
            match lines.last_mut() {
                Some(line) if size * (text_width(line) + text_width(word)) < WIDTH => *line += word,
                _ => lines.push(word.to_owned()),
            }
        }
        for line in lines.iter().filter(|line| !line.is_empty()) {
            self.styled((0.0, self.bottom + LINE_HEIGHT / 2.0), style, line.trim_end());
            self.bottom += LINE_HEIGHT;
        }
    }

    pub fn legend<'a>(&mut self, entries: impl IntoIterator<Item = (Swatch, &'a str)>) {
        let mut left = WIDTH;
        for (swatch, name) in entries {
            let width = text_width(name) + 31.0;
            if left + width > WIDTH {
                (left, self.bottom) = (1.0, self.bottom + LINE_HEIGHT);
            }
            let (right, y) = (left + 14.0, self.bottom - LINE_HEIGHT / 2.0);
            match swatch {
                Swatch::Block(paint) => self.rectangle((left, y - 5.0), (right, y + 5.0), paint),
                Swatch::Line(paint) => self.path([[(left, y), (right, y)]], paint),
                Swatch::Interval(paint) => self.interval((left, right), y, paint),
            }
            self.text((right + 5.0, y), Anchor::Start, INK, name);
            left += width;
        }
        self.bottom += 6.0;
    }

    /// The grid from `top` down to the drawing's bottom, and the ticks and the title below that.
    pub fn horizontal_axis(&mut self, axis: Axis, top: f64, title: &str) {
        let bottom = self.bottom;
        for (x, label) in axis.ticks(70.0) {
            self.path([[(x, top), (x, bottom + 4.0)]], Paint::Stroke(GRID, 0.8));
            self.text((x, bottom + 12.0), Anchor::Middle, FAINT_INK, &label);
        }
        let middle = f64::midpoint(axis.pixels.0, axis.pixels.1);
        self.text((middle, bottom + 28.0), Anchor::Middle, INK, title);
        self.bottom += 40.0;
    }

    /// With its grid, which reaches from `left` to `right`.
    pub fn vertical_axis(&mut self, axis: Axis, (left, right): (f64, f64), title: &str) {
        for (y, label) in axis.ticks(32.0) {
            self.path([[(left - 4.0, y), (right, y)]], Paint::Stroke(GRID, 0.8));
            self.text((left - 7.0, y), Anchor::End, FAINT_INK, &label);
        }
        self.upright_text((left - 52.0, f64::midpoint(axis.pixels.0, axis.pixels.1)), title);
    }

    /// An `svg` element, for a file or a page.
    pub fn finish(&self, title: &str) -> String {
        let height = self.bottom.ceil() + 4.0;
        let width = WIDTH + 2.0 * MARGIN;
        format!(
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"180mm\" height=\"{:.1}mm\" \
             viewBox=\"-{MARGIN} 0 {width} {height}\" font-family=\"Helvetica, Arial, sans-serif\" \
             font-size=\"12\" aria-label=\"{}\">\n\
             <rect x=\"-{MARGIN}\" width=\"{width}\" height=\"{height}\" fill=\"#fff\"/>\n{}</svg>\n",
            180.0 * height / width,
            as_text(title).replace('"', "&quot;"),
            self.body
        )
    }
}

/// Where the ends of a range of values are drawn.
#[derive(Clone, Copy)]
pub struct Axis {
    pub values: (f64, f64),
    pub pixels: (f64, f64),
}

impl Axis {
    /// A value beyond the range is drawn at its end.
    pub fn place(self, value: f64) -> f64 {
        let share = (value - self.values.0) / (self.values.1 - self.values.0);
        self.pixels.0 + share.clamp(0.0, 1.0) * (self.pixels.1 - self.pixels.0)
    }

    /// The places and labels of round values, at least `spacing` pixels apart.
    fn ticks(self, spacing: f64) -> impl Iterator<Item = (f64, String)> {
        let (low, high) = self.values;
        let step = round_step((high - low) * spacing / (self.pixels.1 - self.pixels.0).abs());
        let decimals = -(step * 1.001).log10().floor();
        let multiples = (low / step - 1e-6).ceil() as i64..=(high / step + 1e-6).floor() as i64;
        multiples.map(move |multiple| {
            let value = multiple as f64 * step;
            let plain = format!("{value:.*}", decimals.max(0.0) as usize);
            (self.place(value), if plain.len() > 12 { significant(value, 2) } else { plain })
        })
    }
}
