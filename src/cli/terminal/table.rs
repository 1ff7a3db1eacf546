//! A text table that fits the terminal. Widths are measured in terminal columns, so wide characters
//! such as Chinese ones stay aligned.

use super::output;
use super::text::{Text, dim};

const GAP: &str = "  ";
/// A column is never shrunk below this width to fit the terminal.
const MIN_COLUMN_WIDTH: usize = 8;
/// The maximum width of a cell. It also applies when the output is not a terminal, so that one huge
/// cell does not add padding to every other row.
const MAX_COLUMN_WIDTH: usize = 200;

#[derive(Default)]
pub struct Table {
    rows: Vec<Vec<Text>>,
    indent: usize,
    /// The index of the column that is shrunk before all others.
    shrink_first: Option<usize>,
}

impl Table {
    /// Creates a table with a header row. Use `Table::default()` for a table without one.
    pub fn new<const N: usize>(header: [&str; N]) -> Self {
        Self {
            rows: vec![header.map(dim).into()],
            ..Self::default()
        }
    }

    pub fn indented(self, indent: usize) -> Self {
        Self { indent, ..self }
    }

    /// Marks the least important column, which is shrunk first in a narrow terminal.
    pub fn shrinking_first(self, column: usize) -> Self {
        Self {
            shrink_first: Some(column),
            ..self
        }
    }

    /// Appends a row. Line breaks in its cells become spaces.
    pub fn row(&mut self, cells: impl IntoIterator<Item = Text>) {
        self.rows.push(
            cells
                .into_iter()
                .map(|cell| cell.fit(MAX_COLUMN_WIDTH))
                .collect(),
        );
    }

    /// Renders one line per row. If the terminal is too narrow, the widest columns are truncated.
    pub fn lines(self) -> Vec<Text> {
        self.lines_within(output::size().map_or(usize::MAX, |(columns, _)| columns))
    }

    /// Renders the table for a terminal that is `columns` wide. Empty columns are skipped, and no
    /// line ends in padding.
    fn lines_within(self, columns: usize) -> Vec<Text> {
        let widths = self.widths(columns);
        let lay_out = |mut row: Vec<Text>| {
            while row.last().is_some_and(|cell| cell.width() == 0) {
                row.pop();
            }
            let mut line = Text::default();
            let mut padding = " ".repeat(self.indent);
            for (cell, &width) in row
                .into_iter()
                .zip(&widths)
                .filter(|(_, width)| **width > 0)
            {
                let cell = cell.fit(width);
                let next_padding = " ".repeat(width.saturating_sub(cell.width())) + GAP;
                line = line + std::mem::replace(&mut padding, next_padding) + cell;
            }
            line
        };
        self.rows.into_iter().map(lay_out).collect()
    }

    /// Computes the width of each column. Each starts as wide as its widest cell. Until the table
    /// fits, the `shrink_first` column or else the widest one is narrowed by one.
    fn widths(&self, columns: usize) -> Vec<usize> {
        let count = self.rows.iter().map(Vec::len).max().unwrap_or(0);
        let widest = |column| {
            self.rows
                .iter()
                .filter_map(|row| row.get(column))
                .map(Text::width)
                .max()
                .unwrap_or(0)
        };
        let mut widths: Vec<usize> = (0..count).map(widest).collect();
        let available = columns.saturating_sub(self.indent + GAP.len() * count.saturating_sub(1));
        while widths.iter().sum::<usize>() > available {
            let shrinkable = widths
                .iter_mut()
                .enumerate()
                .filter(|(_, width)| **width > MIN_COLUMN_WIDTH);
            let Some((_, width)) = shrinkable
                .max_by_key(|(index, width)| (Some(*index) == self.shrink_first, **width))
            else {
                break;
            };
            *width -= 1;
        }
        widths
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lines(columns: usize) -> Vec<String> {
        let mut table = Table::new(["ID", "TITLE", "WHO"]);
        table.row(["a", "迁移数据库并且验证", "dev"].map(Text::from));
        table.row(["bb", "two\nlines", ""].map(Text::from));
        table
            .lines_within(columns)
            .iter()
            .map(Text::to_string)
            .collect()
    }

    #[test]
    fn chinese_text_lines_up() {
        assert_eq!(
            lines(80),
            [
                "ID  TITLE               WHO",
                "a   迁移数据库并且验证  dev",
                "bb  two lines"
            ]
        );
    }

    #[test]
    fn the_marked_column_shrinks_before_a_wider_one() {
        let mut table = Table::default().shrinking_first(0);
        table.row(["a long title", "3 running, 2 ready"].map(Text::from));
        assert_eq!(
            table.lines_within(29)[0].to_string(),
            "a long t…  3 running, 2 ready"
        );
    }

    #[test]
    fn a_narrow_terminal_cuts_the_widest_column() {
        assert_eq!(
            lines(19),
            [
                "ID  TITLE       WHO",
                "a   迁移数据…   dev",
                "bb  two lines"
            ]
        );
    }
}
