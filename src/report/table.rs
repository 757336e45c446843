//! A table of plain text, and its layout in a terminal.

use std::io::{self, Write};

use unicode_width::UnicodeWidthStr;

use super::style::DIM;
use super::{Style, escape};

#[derive(Default)]
pub struct Table {
    pub header: Vec<String>,
    pub rows: Vec<Vec<String>>,
}

impl Table {
    /// Indented, in columns as wide as their widest cell.
    pub(super) fn write(&self, out: &mut impl Write, style: Style) -> io::Result<()> {
        let printable = |row: &Vec<String>| row.iter().map(|cell| escape::line(cell)).collect();
        let rows: Vec<Vec<String>> = std::iter::once(&self.header)
            .chain(&self.rows)
            .map(printable)
            .collect();
        let widest = |column| {
            rows.iter()
                .filter_map(|row| row.get(column))
                .map(|cell: &String| cell.width())
                .max()
        };
        let widths: Vec<usize> = (0..).map_while(widest).collect();
        for (position, row) in rows.iter().enumerate() {
            let padded = |(cell, width): (&String, &usize)| {
                format!("  {cell}{}", " ".repeat(width - cell.width()))
            };
            let line: String = row.iter().zip(&widths).map(padded).collect();
            match position {
                0 => writeln!(out, "{}", style.paint(DIM, line.trim_end()))?,
                _ => writeln!(out, "{}", line.trim_end())?,
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_line_up_by_what_a_terminal_shows() {
        let row = |cells: &[&str]| cells.iter().map(|cell| cell.to_string()).collect();
        let table = Table {
            header: row(&["zone", "n"]),
            rows: vec![row(&["東京都", "1"]), row(&["a\n", "2", "x"])],
        };
        let mut out = Vec::new();
        table.write(&mut out, Style::default()).unwrap();
        assert_eq!(
            String::from_utf8(out).unwrap(),
            "  zone    n\n  東京都  1\n  a\\n     2  x\n"
        );
    }
}
