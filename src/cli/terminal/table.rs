//! Columns that line up, whatever the script.

use super::output;
use super::text::{Text, dim};

const GAP: &str = "  ";
const MIN_COLUMN: usize = 8;
/// Without a terminal nothing is squeezed, but one huge cell must not pad every other row.
const MAX_COLUMN: usize = 200;

#[derive(Default)]
pub struct Table {
    rows: Vec<Vec<Text>>,
    indent: usize,
    cut_first: Option<usize>,
}

impl Table {
    /// `Table::default()` has no header.
    pub fn new<const N: usize>(header: [&str; N]) -> Self {
        Self {
            rows: vec![header.map(dim).into()],
            ..Self::default()
        }
    }

    pub fn indented(self, indent: usize) -> Self {
        Self { indent, ..self }
    }

    /// Names the column that matters least.
    pub fn cutting_first(self, column: usize) -> Self {
        Self {
            cut_first: Some(column),
            ..self
        }
    }

    pub fn row(&mut self, cells: impl IntoIterator<Item = Text>) {
        self.rows
            .push(cells.into_iter().map(|cell| cell.fit(MAX_COLUMN)).collect());
    }

    /// A line per row. In a terminal too narrow for them, the widest columns are cut.
    pub fn lines(self) -> Vec<Text> {
        self.lines_within(output::size().map_or(usize::MAX, |(columns, _)| columns))
    }

    fn lines_within(self, columns: usize) -> Vec<Text> {
        let widths = self.widths(columns);
        let lay_out = |mut row: Vec<Text>| {
            while row.last().is_some_and(|cell| cell.width() == 0) {
                row.pop();
            }
            let (mut line, mut padding) = (Text::default(), " ".repeat(self.indent));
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
        let room = columns.saturating_sub(self.indent + GAP.len() * count.saturating_sub(1));
        while widths.iter().sum::<usize>() > room {
            let cuttable = widths
                .iter_mut()
                .enumerate()
                .filter(|(_, width)| **width > MIN_COLUMN);
            let Some((_, width)) =
                cuttable.max_by_key(|(at, width)| (Some(*at) == self.cut_first, **width))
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
    fn a_named_column_gives_way_before_a_wider_one() {
        let mut table = Table::default().cutting_first(0);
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
