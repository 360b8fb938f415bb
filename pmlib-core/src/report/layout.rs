//! Lays a report out as text, at most 100 columns wide.

const WIDTH: usize = 100;

/// One part of a report, with control characters escaped.
pub enum Block {
    Line(String),
    Paragraph {
        lead: String,
        words: String,
    },
    /// The paragraph with the job's total, which a page shows as its headline.
    Total {
        lead: String,
        words: String,
    },
    /// The headings come first. The first column has names, and the others figures.
    Table(Vec<Vec<String>>),
}

pub fn lay_out(blocks: &[Block]) -> String {
    let mut text = Text(String::new());
    for block in blocks {
        match block {
            Block::Line(line) => text.line(line),
            Block::Paragraph { lead, words } | Block::Total { lead, words } => {
                text.paragraph(lead, words)
            }
            Block::Table(rows) => text.table(rows),
        }
    }
    text.0.trim_end().to_owned() + "\n"
}

/// The lines so far.
struct Text(String);

impl Text {
    fn line(&mut self, line: &str) {
        self.0 += line.trim_end();
        self.0.push('\n');
    }

    /// Wraps `words`, after `lead` on the first line and as many spaces on the others.
    fn paragraph(&mut self, lead: &str, words: &str) {
        let indent = lead.chars().count();
        let mut line = lead.to_owned();
        for word in words.split(' ') {
            if line.chars().count() + word.chars().count() > WIDTH && line.chars().count() > indent
            {
                self.line(&line);
                line = " ".repeat(indent);
            }
            line += word;
            line.push(' ');
        }
        self.line(&line);
    }

    /// Names on the left and figures on the right. A name that doesn't fit gets a line of its own.
    fn table(&mut self, rows: &[Vec<String>]) {
        let width_of =
            |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
        // Formatting panics at a width past 65,535, and a recording may name a domain anything.
        let columns: Vec<_> =
            (1..rows[0].len()).map(|column| (column, width_of(column).min(WIDTH) + 2)).collect();
        let room = WIDTH.saturating_sub(columns.iter().map(|(_, width)| width).sum());
        let name_width = rows
            .iter()
            .map(|row| row[0].chars().count())
            .filter(|&width| width <= room)
            .max()
            .unwrap_or(0);
        self.line("");
        for row in rows {
            let fits = row[0].chars().count() <= name_width;
            if !fits {
                row[0]
                    .chars()
                    .collect::<Vec<_>>()
                    .chunks(WIDTH)
                    .for_each(|part| self.line(&String::from_iter(part)));
            }
            let figures: String =
                columns.iter().map(|&(column, width)| format!("{:>width$}", row[column])).collect();
            self.line(&format!("{:name_width$}{figures}", if fits { &row[0] } else { "" }));
        }
    }
}
