//! Lays out Compositions as a table, to which rows can be added after the first have been printed.

use anstyle::Style;
use rondo_inspect::status::Row;
use rondo_objects::words::shorten;

use super::status_style;
use crate::screen::{BOLD, paint};

const COLUMNS: usize = 6;
const HEADER: [&str; COLUMNS] = ["NAMESPACE", "NAME", "SYNTHESIZER", "STATUS", "SYNTHESIZED", "MESSAGE"];
const NAME_COLUMN: usize = 1;
const STATUS_COLUMN: usize = 3;
const COLUMN_GAP: usize = 2;
/// A longer message is cut short. The tree of a single Composition shows all of it.
const MAX_MESSAGE_LENGTH: usize = 160;

pub struct Table {
    first_column: usize,
    widths: [usize; COLUMNS],
    has_printed_header: bool,
}

struct Line {
    cells: [String; COLUMNS],
    styles: [Style; COLUMNS],
}

impl Table {
    /// A table for one namespace or, if `namespace` is empty, for all. Only the latter has a column for the namespace.
    pub fn new(namespace: &str) -> Self {
        let first_column = if namespace.is_empty() { 0 } else { NAME_COLUMN };
        Self { first_column, widths: HEADER.map(str::len), has_printed_header: false }
    }

    /// A table whose status column is wide from the start, since later rows cannot widen those that are printed.
    pub fn for_watching(namespace: &str) -> Self {
        let mut table = Self::new(namespace);
        table.widths[STATUS_COLUMN] = rondo_api::reasons::SYNTHESIS_BACKOFF.len();
        table
    }

    /// Formats the next rows. The first call puts the header before them.
    pub fn format(&mut self, rows: &[Row]) -> String {
        let mut lines = Vec::new();
        if !self.has_printed_header {
            lines.push(Line { cells: HEADER.map(String::from), styles: [BOLD; COLUMNS] });
            self.has_printed_header = true;
        }
        lines.extend(rows.iter().map(Line::of));

        for line in &lines {
            for (width, cell) in self.widths.iter_mut().zip(&line.cells) {
                *width = cell.len().max(*width);
            }
        }
        let aligned: Vec<_> = lines.iter().map(|line| self.align(line)).collect();
        aligned.join("\n")
    }

    fn align(&self, line: &Line) -> String {
        let mut text = String::new();
        for column in self.first_column..COLUMNS {
            let cell = &line.cells[column];
            if !cell.is_empty() {
                text += &paint(line.styles[column], cell);
                text += &" ".repeat(self.widths[column] + COLUMN_GAP - cell.len());
            }
        }
        text.trim_end().to_string()
    }
}

impl Line {
    fn of(row: &Row) -> Self {
        let synthesizer = if row.synthesizer.is_empty() { "(selected)" } else { &row.synthesizer };
        let message = shorten(&row.message.replace('\n', " "), MAX_MESSAGE_LENGTH);
        let cells =
            [row.namespace.clone(), row.name.clone(), synthesizer.into(), row.status.clone(), row.age(), message];
        let mut styles = [Style::new(); COLUMNS];
        styles[STATUS_COLUMN] = status_style(row);
        Self { cells, styles }
    }
}
