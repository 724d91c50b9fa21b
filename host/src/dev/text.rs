//! Tables for a terminal.

use crate::telemetry::printable;

/// Lines up the columns of `rows`. Control characters are escaped, so that no cell can drive the terminal.
pub fn table<const N: usize>(rows: &[[String; N]]) -> String {
    let mut widths = [0; N];
    for row in rows {
        for (width, cell) in widths.iter_mut().zip(row) {
            *width = printable(cell).chars().count().max(*width);
        }
    }

    let mut text = String::new();
    for row in rows {
        let line: String =
            row.iter().zip(widths).map(|(cell, width)| format!("{:width$}  ", printable(cell))).collect();
        text.push_str(line.trim_end());
        text.push('\n');
    }
    text
}
