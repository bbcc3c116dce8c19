//! Sums up the samples of each round trip for the congestion controller.

use std::time::Duration;

use super::congestion::{Round, SHORT_QUEUE};
use super::jitter::Jitter;
use super::rtt::RoundTrip;
use super::sent::SentPacket;

/// Queues are compared with at least this round trip. On a shorter path, a small share of it would
/// say more about timers than about queues.
const SHORTEST_BASE: Duration = Duration::from_millis(16);
/// A drain sends little, so it is judged as soon as there are this many samples.
const DRAIN_SAMPLES: u32 = 4;

/// Sums over the samples of one round.
#[derive(Debug, Clone, Default)]
struct Samples {
    count: u32,
    total_rtt: Duration,
    shortest_rtt: Duration,
    bytes_in_flight: usize,
    bytes: usize,
}

#[derive(Debug, Clone, Default)]
pub(super) struct Rounds {
    /// The round ends with the echo of a packet after this one.
    last_number: u64,
    samples: Samples,
    most_in_flight: usize,
    most_data_in_flight: usize,
    jitter: Jitter,
}

impl Rounds {
    pub fn on_sent(&mut self, bytes_in_flight: usize, data_in_flight: usize) {
        self.most_data_in_flight = self.most_data_in_flight.max(data_in_flight);
        self.most_in_flight = self.most_in_flight.max(bytes_in_flight);
    }

    pub fn is_ended_by(&self, echoed: u64, is_draining: bool) -> bool {
        let count = self.samples.count;
        (count > 0 && echoed > self.last_number) || (is_draining && count >= DRAIN_SAMPLES)
    }

    pub fn on_sample(&mut self, packet: &SentPacket, rtt: Duration, last_sent: u64) {
        let samples = &mut self.samples;
        if samples.count == 0 {
            self.last_number = last_sent;
            self.jitter.on_round_begun();
            samples.shortest_rtt = rtt;
        }
        self.jitter.on_sample(rtt, packet.bytes_in_flight);
        samples.count += 1;
        samples.total_rtt += rtt;
        samples.shortest_rtt = samples.shortest_rtt.min(rtt);
        samples.bytes_in_flight += packet.bytes_in_flight;
        samples.bytes += packet.bytes;
    }

    /// The round that has just ended.
    pub fn whole(&self, rtt: &RoundTrip) -> Round {
        let Samples { count, total_rtt, shortest_rtt, bytes_in_flight, .. } = self.samples;
        let round =
            self.round(rtt, shortest_rtt, total_rtt / count, bytes_in_flight / count as usize);
        Round { is_whole: true, ..round }
    }

    /// The present round, as its latest samples show it.
    pub fn so_far(&self, rtt: &RoundTrip, latest: Duration, bytes_in_flight: usize) -> Round {
        self.round(rtt, rtt.least_recent(), latest, bytes_in_flight)
    }

    /// A standing queue delays every packet, so it shows in the `shortest` of some samples.
    fn round(
        &self,
        rtt: &RoundTrip,
        shortest: Duration,
        mean: Duration,
        in_flight: usize,
    ) -> Round {
        let packet = self.samples.bytes as f64 / f64::from(self.samples.count);
        let in_flight = in_flight.max(1) as f64;
        // On a narrow path a packet takes long just to be sent, and that is no queue. Nor is it
        // jitter when a queue changes by a packet or two.
        let sending = shortest.mul_f64((packet / in_flight).min(0.5));
        let jitter = self.jitter.size() - (sending * 2).min(self.jitter.size() / 2);
        // Jitter seldom reorders, so a late packet holds up those behind it and looks like a queue.
        let doubt = jitter.saturating_sub(rtt.base(jitter) / 6);
        let base = rtt.base(jitter) + doubt;
        let queue = shortest.saturating_sub(base + sending);
        // The mean shows a shallow queue better than the shortest, but jitter sways it more.
        let calm = rtt.base(self.jitter.size());
        let sway = self.jitter.size().saturating_sub(calm / 4) * 3;
        let has_queue = mean > calm + sway + sending + calm.max(SHORTEST_BASE).mul_f64(SHORT_QUEUE);
        Round {
            is_whole: false,
            mean_rtt: mean.max(Duration::from_micros(1)),
            shortest_rtt: shortest,
            queue,
            queue_share: queue.div_duration_f64(base.max(SHORTEST_BASE)),
            has_queue,
            in_flight,
            most_in_flight: self.most_in_flight as f64,
            most_data_in_flight: self.most_data_in_flight as f64,
            packet,
            congestion_loss: None,
        }
    }

    pub fn begin_next(&mut self) {
        self.samples = Samples::default();
        self.most_in_flight = 0;
        self.most_data_in_flight = 0;
    }

    pub fn on_window_reduced(&mut self) {
        self.jitter.on_window_reduced();
        self.begin_next();
    }
}
