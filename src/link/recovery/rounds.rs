//! Sums up the samples of each round trip for the congestion controller.

use std::time::Duration;

use super::congestion::Round;
use super::jitter::Jitter;
use super::rtt::RoundTrip;
use super::sent::SentPacket;

/// Queues are compared with at least this round trip. On a shorter path, a small share of it would
/// say more about timers than about queues.
const SHORTEST_BASE: Duration = Duration::from_millis(16);
/// A mean delay of this share of the base round trip is a queue. YeAH has an eighth, but that misses
/// a full queue of a fifth on a path with some jitter.
pub(super) const SHORT_QUEUE: f64 = 0.1;
/// Jitter seldom reorders, so a late packet holds up those behind it and looks like a queue. Up to
/// these shares of the base round trip, it does little of that to the shortest sample, and the mean.
const HARMLESS_JITTER: [f64; 2] = [1.0 / 6.0, 0.25];
/// Jitter beyond that moves the mean by so many times as much.
const JITTER_SWAY: u32 = 3;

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

    pub fn is_ended_by(&self, echoed: u64) -> bool {
        self.samples.count > 0 && echoed > self.last_number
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
        self.round(rtt, shortest_rtt, total_rtt / count, bytes_in_flight / count as usize)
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
        // On a narrow path a packet takes long just to be sent, and that is no queue.
        let sending = shortest.mul_f64((packet / in_flight).min(0.5));
        let queue = {
            // Nor is it jitter when a queue changes by a packet or two.
            let jitter = self.jitter.size() - (sending * 2).min(self.jitter.size() / 2);
            let base = rtt.base(jitter);
            let doubt = jitter.saturating_sub(base.mul_f64(HARMLESS_JITTER[0]));
            shortest.saturating_sub(base + doubt + sending)
        };
        // The mean shows a shallow queue better than the shortest sample, but jitter sways it more.
        let base = rtt.base(self.jitter.size());
        let sway =
            self.jitter.size().saturating_sub(base.mul_f64(HARMLESS_JITTER[1])) * JITTER_SWAY;
        let short_queue = base.max(SHORTEST_BASE).mul_f64(SHORT_QUEUE);
        let has_queue = mean > base + sway + sending + short_queue;
        Round {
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
            has_random_loss: false,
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
