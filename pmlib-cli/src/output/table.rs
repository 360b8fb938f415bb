//! Aligned columns of text.

use std::fmt;

use unicode_width::UnicodeWidthStr;

/// One very long cell overflows its column, and doesn't widen every row.
const WIDEST_COLUMN: usize = 60;

/// Headings and rows, for the terminal or a page.
pub struct Table {
    right_aligned: Vec<bool>,
    rows: Vec<Vec<String>>,
}

impl Table {
    /// A heading that starts with `>` aligns its column to the right, as numbers want.
    pub fn new(headings: &[impl AsRef<str>]) -> Self {
        let headings = || headings.iter().map(AsRef::as_ref);
        let right_aligned = headings().map(|heading| heading.starts_with('>')).collect();
        let mut table = Self { right_aligned, rows: Vec::new() };
        table.row(headings().map(|heading| heading.strip_prefix('>').unwrap_or(heading)));
        table
    }

    /// Control characters in the cells are shown escaped.
    pub fn row(&mut self, cells: impl IntoIterator<Item = impl AsRef<str>>) {
        self.rows
            .push(cells.into_iter().map(|cell| super::escaped(cell.as_ref()).into()).collect());
    }

    /// The headings come first.
    pub fn rows(&self) -> &[Vec<String>] {
        &self.rows
    }

    pub fn right_aligned(&self) -> &[bool] {
        &self.right_aligned
    }
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let width_of = |column: usize| {
            let cells = self.rows.iter().filter_map(|row| row.get(column));
            cells.map(|cell| cell.width()).max().unwrap_or(0).min(WIDEST_COLUMN)
        };
        let widths: Vec<_> = (0..self.right_aligned.len()).map(width_of).collect();
        for row in &self.rows {
            let mut line = String::new();
            for ((cell, width), &right) in row.iter().zip(&widths).zip(&self.right_aligned) {
                let padding = " ".repeat(width.saturating_sub(cell.width()));
                line.extend(if right { [&padding, cell, "  "] } else { [cell, &padding, "  "] });
            }
            writeln!(f, "{}", line.trim_end())?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_line_up_whatever_the_names_hold() {
        let mut table = Table::new(&["region", ">J"]);
        table.row(["計算", "12.5"]);
        table.row(["a\x1b\n", "3"]);
        assert_eq!(table.to_string(), "region        J\n計算       12.5\na\\u{1b}\\n     3\n");
    }
}
