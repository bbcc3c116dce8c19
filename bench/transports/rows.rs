//! Each workload and network that is measured.

use crate::networks::{Network, clean};
use crate::workloads::Cell;
use crate::workloads::Workload::{self, Bulk, Burst, Exchange, Stream, Turns};

pub struct Row {
    pub workload: Workload,
    pub network: Network,
    /// What each contestant did. The first is t3's link.
    pub cells: Vec<(&'static str, Cell)>,
}

impl Row {
    pub fn new(workload: Workload, network: Network) -> Self {
        Self { workload, network, cells: Vec::new() }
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
    vec![
        Row::new(Turns, clean()),
        Row::new(Turns, clean().loss(10)),
        Row::new(Turns, clean().loss(30)),
        Row::new(Turns, clean().loss(50)),
        Row::new(Turns, clean().bursts(10)),
        Row::new(Turns, clean().bursts(100)),
        Row::new(Turns, clean().delay(100).loss(30)),
        Row::new(Turns, clean().loss(30).after(2)),
        Row::new(Turns, clean().loss(40).one_way()),
        Row::new(Turns, clean().delay(1).loss(30)),
        Row::new(Turns, clean().rate(64).loss(30)),
        Row::new(Stream(32), clean()),
        Row::new(Stream(32), clean().loss(10)),
        Row::new(Stream(32), clean().rate(256).loss(10)),
        Row::new(Stream(32), clean().rate(96).loss(10)),
        Row::new(Stream(32), clean().bursts(10)),
        Row::new(Stream(32), clean().rate(500).mobile().loss(2)),
        Row::new(Stream(300), clean().bursts(10)),
        Row::new(Stream(300), clean().delay(60).loss(10)),
        Row::new(Stream(1000), clean().bursts(10)),
        Row::new(Stream(1000), clean().rate(1_000).loss(10)),
        Row::new(Stream(2500), clean()),
        Row::new(Stream(2500), clean().loss(2)),
        Row::new(Stream(2500), clean().loss(10)),
        Row::new(Stream(2500), clean().bursts(10)),
        Row::new(Stream(2500), clean().reordering()),
        Row::new(Stream(32), clean().rate(5_000).interrupted()),
        Row::new(Burst, clean()),
        Row::new(Burst, clean().loss(10)),
        Row::new(Bulk(1), clean().rate(10_000)),
        Row::new(Bulk(1), clean().rate(10_000).loss(2)),
        Row::new(Bulk(1), clean().rate(10_000).loss(20)),
        Row::new(Bulk(1), clean().rate(1_000).queue(1000)),
        Row::new(Bulk(10), clean().rate(10_000)),
        Row::new(Bulk(10), clean().rate(10_000).queue(5)),
        Row::new(Bulk(10), clean().rate(10_000).varying().queue(500)),
        Row::new(Bulk(10), clean().rate(10_000).reordering()),
        Row::new(Bulk(10), clean().rate(10_000).jitter(15).loss(2)),
        Row::new(Bulk(10), clean().rate(5_000).mobile()),
        Row::new(Bulk(10), clean().rate(10_000).bursts(10)),
        Row::new(Bulk(10), clean().rate(10_000).loss(2).after(2)),
        Row::new(Bulk(10), clean().rate(10_000).loss(20).after(2)),
        Row::new(Bulk(10), clean().delay(100).rate(50_000).loss(1)),
        Row::new(Bulk(1), clean().delay(1).rate(2_000).queue(3)),
        Row::new(Bulk(1), clean().delay(1).rate(2_000).queue(8)),
        Row::new(Bulk(10), clean().delay(1).rate(10_000).loss(5).after(2)),
        Row::new(Bulk(10), clean().delay(1).rate(100_000).queue(20).loss(20)),
        Row::new(Bulk(10), clean().delay(5).rate(30_000).queue(5).loss(10)),
        Row::new(Bulk(10), clean().delay(50).rate(10_000).policer()),
        Row::new(Bulk(10), clean().delay(50).rate(10_000).codel()),
        Row::new(Bulk(10), clean().delay(50).jitter(0).rate(20_000).loss(20)),
        Row::new(Bulk(50), clean().delay(50).jitter(0).rate(100_000).loss(5)),
        Row::new(Bulk(50), clean().delay(150).jitter(0).rate(100_000).queue(100).loss(1)),
    ]
}

/// Every size on every network that has room for it.
pub fn grid() -> Vec<Row> {
    let networks = [
        clean(),
        clean().loss(2),
        clean().loss(10),
        clean().loss(30),
        clean().bursts(10),
        clean().bursts(100),
        clean().delay(2).loss(5),
        clean().delay(100).loss(5),
        clean().jitter(15).loss(2),
        clean().reordering().loss(2),
        clean().rate(256).loss(10),
        clean().rate(1_000).loss(10),
        clean().rate(10_000).queue(500).loss(5),
        clean().rate(500).mobile().loss(2),
        clean().rate(5_000).mobile().loss(2),
    ];
    let mut rows = Vec::new();
    for network in networks {
        let rate = network.bottleneck.map_or(f64::MAX, |it| it.bits_a_second);
        let sizes = [2, 32, 100, 300, 1000, 2500, 8000].into_iter();
        let streams = sizes.filter(|&size| (size * 8 * 60) as f64 <= rate * 0.6).map(Stream);
        let workloads = streams.chain([300, 2500, 8000].map(Exchange));
        rows.extend(workloads.map(|workload| Row::new(workload, network.clone())));
    }
    rows
}
