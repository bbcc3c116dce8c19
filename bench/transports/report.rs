//! The results as a compact table for the docs, and in full as CSV.

use std::collections::HashMap;

use crate::contestants::{T3, WHOLE_PROGRAM};
use crate::rows::Row;
use crate::workloads::Cell;

/// Each cell is the time in milliseconds and the kilobytes. A star marks runs that did not finish.
pub fn table(rows: &[Row]) -> String {
    let shown = |row: &Row, text: &dyn Fn(&str, &Cell) -> String| {
        let cells = row.cells.iter().filter(|cell| cell.0 != WHOLE_PROGRAM);
        String::from_iter(cells.map(|(name, cell)| text(name, cell)))
    };
    let Some(first) = rows.first() else { return String::new() };
    let names = shown(first, &|name, _| format!(" {name} |"));
    let mut table =
        format!("| workload, network |{names}\n|---|{}\n", shown(first, &|_, _| "--:|".into()));
    for row in rows {
        let cells = shown(row, &|_, cell| {
            let (time, kilobytes) = (row.time(cell), cell.bytes / 1000.0);
            let star = if cell.finished < 1.0 { "\\*" } else { "" };
            if time.is_nan() {
                return " failed |".into();
            }
            format!(" {time:.0}{star} / {kilobytes:.*} |", usize::from(kilobytes < 10.0))
        });
        table += &format!("| {} |{cells}\n", row.name());
    }
    table
}

pub fn csv(rows: &[Row]) -> String {
    let mut csv = String::from(
        "workload,network,transport,finished,mean_ms,p99_ms,total_ms,connect_p99_ms,queue_ms,\
         datagrams,bytes\n",
    );
    for row in rows {
        let (workload, network) = (row.workload.name(), row.network.name());
        for (name, cell) in &row.cells {
            let Cell { finished, mean, p99, total, connect_p99, queue_delay, datagrams, bytes } =
                cell;
            csv += &format!(
                "{workload},\"{network}\",\"{name}\",{finished:.4},{mean:.1},{p99:.1},{total:.0},\
                 {connect_p99:.0},{queue_delay:.1},{datagrams:.0},{bytes:.0}\n"
            );
        }
    }
    csv
}

/// The time and the bytes that t3's link had in each row, by the row's name.
pub type Record = HashMap<String, (f64, f64)>;

/// Reads what [`csv`] wrote.
pub fn read_record(text: &str, rows: &[Row]) -> Record {
    let figures = |row: &Row| {
        let start = format!("{},\"{}\",\"{}\",", row.workload.name(), row.network.name(), T3.name);
        let fields = text.lines().find_map(|line| line.strip_prefix(&start))?.split(',');
        let numbers = Vec::from_iter(fields.filter_map(|field| field.parse::<f64>().ok()));
        let [_, _, p99, total, .., bytes] = numbers[..] else { return None };
        Some((row.name(), (if row.workload.is_transfer() { total } else { p99 }, bytes)))
    };
    rows.iter().filter_map(figures).collect()
}
