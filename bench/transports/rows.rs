//! Each workload and network that is measured, and what t3's link is held to there.

use crate::networks::{Network, clean};
use crate::workloads::Cell;
use crate::workloads::Workload::{self, Bulk, Burst, Stream, Turns};

pub struct Row {
    pub workload: Workload,
    pub network: Network,
    /// The most milliseconds, as `time` counts them, and the most bytes.
    pub target: Option<(f64, f64)>,
    /// What each contestant did. The first is t3's link.
    pub cells: Vec<(&'static str, Cell)>,
}

impl Row {
    pub fn new(workload: Workload, network: Network) -> Self {
        Self { workload, network, target: None, cells: Vec::new() }
    }

    pub fn name(&self) -> String {
        format!("{}, {}", self.workload.name(), self.network.name())
    }

    /// The figure that counts: the time for all of a transfer, or else the p99 of a message.
    pub fn time(&self, cell: &Cell) -> f64 {
        if self.workload.is_transfer() { cell.total } else { cell.p99 }
    }
}

pub fn all() -> Vec<Row> {
    let held = |workload, network, milliseconds: u32, bytes: u32| Row {
        target: Some((milliseconds.into(), bytes.into())),
        ..Row::new(workload, network)
    };
    vec![
        held(Turns, clean(), 28, 2_800),
        held(Turns, clean().loss(10), 30, 3_600),
        held(Turns, clean().loss(30), 35, 5_300),
        held(Turns, clean().loss(50), 50, 7_300),
        held(Turns, clean().bursts(10), 80, 5_500),
        held(Turns, clean().bursts(100), 360, 6_500),
        held(Turns, clean().delay(100).loss(30), 130, 7_300),
        held(Turns, clean().loss(30).after(2), 45, 4_000),
        held(Turns, clean().loss(40).one_way(), 40, 5_300),
        Row::new(Turns, clean().delay(1).loss(30)),
        Row::new(Turns, clean().rate(64).loss(30)),
        held(Stream, clean(), 28, 200_000),
        held(Stream, clean().loss(10), 35, 500_000),
        held(Stream, clean().rate(256).loss(10), 52, 500_000),
        Row::new(Stream, clean().rate(96).loss(10)),
        Row::new(Stream, clean().bursts(10)),
        held(Burst, clean(), 250, 130_000),
        held(Burst, clean().loss(10), 500, 250_000),
        held(Bulk(1), clean().rate(10_000), 1_100, 1_200_000),
        held(Bulk(1), clean().rate(10_000).loss(2), 1_300, 1_250_000),
        Row::new(Bulk(1), clean().rate(10_000).loss(20)),
        Row::new(Bulk(1), clean().rate(1_000).queue(1000)),
        Row::new(Bulk(10), clean().rate(10_000)),
        Row::new(Bulk(10), clean().rate(10_000).queue(5)),
        Row::new(Bulk(10), clean().rate(10_000).varying().queue(500)),
        Row::new(Bulk(10), clean().delay(100).rate(50_000).loss(1)),
    ]
}
