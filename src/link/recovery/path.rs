//! What a connection has learnt about the way to its peer, and so how much it may send.

use std::time::Duration;

use super::congestion::{Controller, PACKET, Round, VIRTUAL_RTT};
use super::eager::{ACK_DELAY, Cadence, Loss};
use super::losses::Losses;
use super::rounds::Rounds;
use super::rtt::RoundTrip;
use super::sent::{HEADER_BYTES, Load, Payload, SentPacket, SentPackets};
use crate::Time;
use crate::link::nonces::Handshake;
use crate::link::received::{LossCount, ReceivedPackets, ReceivedSyncs};
use crate::link::stream;

/// In the core, no more packets than this leave in the longest round trip.
const CORE_MAX_IN_FLIGHT: usize = 128;
/// In the core, a packet that this many others have overtaken is dropped.
const CORE_REORDER_SPAN: u64 = 64;
/// A slow sender may always have so many bytes a second for copies, which is less than a telephone
/// call. It has too few round trips to win back a congestion window that was reduced by mistake.
const LEAST_SPARE_RATE: f64 = 7000.0;
/// After this long with no data, the congestion window is out of date (RFC 7661).
const IDLE_AFTER: Duration = Duration::from_secs(1);
/// The pacing rate, as a multiple of the congestion window's: in slow start, and later. The first
/// is Linux's, and the second is from RFC 9002, section 7.7.
const PACING_GAINS: [f64; 2] = [2.0, 1.25];

#[derive(Debug, Clone)]
pub(in crate::link) struct Path {
    pub rtt: RoundTrip,
    pub cadence: Cadence,
    pub sent: SentPackets,
    pub received: ReceivedPackets,
    pub syncs: ReceivedSyncs,
    /// The peer's estimate of the loss towards it, in 256ths.
    pub reported_loss: u8,
    pub losses: Losses,
    rounds: Rounds,
    controller: Controller,
    last_data_at: Time,
    last_data_bytes: usize,
}

impl Path {
    pub fn new(now: Time, handshake: &Handshake) -> Self {
        let has_stream = handshake.has_stream;
        let max_in_flight = if has_stream { stream::MAX_IN_FLIGHT } else { CORE_MAX_IN_FLIGHT };
        let reorder_span = if has_stream { stream::REORDER_SPAN } else { CORE_REORDER_SPAN };
        Self {
            rtt: RoundTrip::new(now.saturating_sub(handshake.offer.made_at)),
            cadence: Cadence::new(),
            sent: SentPackets::new(max_in_flight),
            received: ReceivedPackets::new(reorder_span),
            syncs: handshake.syncs_received.clone(),
            reported_loss: 0,
            losses: Losses::default(),
            rounds: Rounds::default(),
            controller: Controller::new(),
            last_data_at: Time::ZERO,
            last_data_bytes: 0,
        }
    }

    /// Forgets what was true only of the old path.
    pub fn on_moved(&mut self) {
        self.rtt.forget_base();
        self.controller = Controller::new();
        self.begin_recovery();
    }

    pub fn on_sent(
        &mut self,
        now: Time,
        number: u64,
        load: Load,
        bytes: usize,
        payload: Option<Payload>,
    ) {
        if let Load::StreamData { repeated } = load {
            let pause = now.saturating_sub(self.last_data_at);
            if pause > IDLE_AFTER && pause > self.rtt.estimate() * 4 {
                self.controller.restart();
                self.begin_recovery();
            }
            self.last_data_at = now;
            self.last_data_bytes = bytes + HEADER_BYTES - repeated;
        }
        self.sent.push(now, number, load, bytes + HEADER_BYTES, payload);
        self.rounds.on_sent(self.sent.bytes_in_flight, self.sent.data_in_flight);
    }

    /// The largest packet that the peer has is `number`. It waited for `ack_delay` before it said
    /// so, if that is known. Returns true if this is news about an ack-eliciting packet.
    pub fn on_echo(&mut self, now: Time, number: u64, ack_delay: Option<Duration>) -> bool {
        let in_flight_before = self.sent.bytes_in_flight;
        let Some(packet) = self.sent.on_largest_acknowledged(now, number) else { return false };
        let is_ack_eliciting = packet.bytes > 0;
        if let Some(sample) = self.rtt.on_echo(now, packet.sent_at, ack_delay)
            && is_ack_eliciting
            && !self.losses.is_in_recovery(number)
        {
            self.on_sample(now, &packet, sample, in_flight_before - self.sent.bytes_in_flight);
        }
        is_ack_eliciting
    }

    /// Gives the controller a `sample` of the round trip, with which `bytes` have left the path.
    fn on_sample(&mut self, now: Time, packet: &SentPacket, sample: Duration, bytes: usize) {
        let window_before = self.controller.window();
        if self.rounds.is_ended_by(packet.number) {
            self.end_round(now);
            if self.controller.window() < window_before {
                return self.begin_recovery();
            }
        }
        self.rounds.on_sample(packet, sample, self.sent.last_number);
        if self.controller.is_in_slow_start() {
            let so_far = self.rounds.so_far(&self.rtt, sample, packet.bytes_in_flight);
            self.controller.on_slow_start_ack(now, bytes as f64, &self.with_loss(so_far));
            if !self.controller.is_in_slow_start() {
                self.begin_recovery();
            }
        }
    }

    fn end_round(&mut self, now: Time) {
        let round = self.with_loss(self.rounds.whole(&self.rtt));
        self.losses.end_round(&round, self.controller.window());
        self.rounds.begin_next();
        let was_draining = self.controller.is_draining();
        self.controller.on_round(now, &round);
        if was_draining && self.controller.is_competing() {
            self.rtt.on_failed_drain(round.shortest_rtt);
        }
    }

    fn with_loss(&self, round: Round) -> Round {
        let congestion_loss = self.losses.congestion_loss(&round, self.controller.window());
        Round { congestion_loss, has_random_loss: self.losses.are_usual(), ..round }
    }

    fn begin_recovery(&mut self) {
        self.rounds.on_window_reduced();
        self.losses.on_window_reduced(self.sent.last_number);
    }

    pub fn on_all_answered(&mut self) {
        self.sent.discount_all();
    }

    /// The congestion window for data. It always holds two large packets, or four small ones.
    pub fn window(&self) -> f64 {
        self.controller.window().max((4.0 * self.last_data_bytes as f64).min(1.5 * PACKET))
    }

    /// How many more bytes of data may be in flight.
    pub fn room(&self) -> usize {
        (self.window() as usize).saturating_sub(self.sent.data_in_flight)
    }

    /// How many bytes there are for copies and repairs. There are none while the acks are overdue,
    /// as packets may be piling up behind an outage.
    pub fn spare(&self, now: Time) -> usize {
        let overdue_after = self.rtt.probe_timeout() * 2 + ACK_DELAY;
        if self.sent.oldest_sent_at().is_some_and(|sent_at| now > sent_at + overdue_after) {
            return 0;
        }
        (self.controller.window() as usize).saturating_sub(self.sent.bytes_in_flight)
    }

    /// How many bytes there are for the copies of one packet.
    pub fn spare_for_copies(&self, now: Time) -> usize {
        if !self.cadence.is_slow() {
            return self.spare(now);
        }
        let least = (self.cadence.usual_gap.as_secs_f64() * LEAST_SPARE_RATE).min(PACKET);
        self.spare(now).max(least as usize)
    }

    /// What the congestion window lets through, in bytes a second. On a short and narrow path even
    /// two packets in each round trip are too many, so the pace can fall below that.
    pub fn rate(&self) -> f64 {
        let rtt = self.rtt.estimate().max(Duration::from_micros(1));
        let least = self.window() / rtt.max(VIRTUAL_RTT).as_secs_f64();
        least.max(self.controller.window() / rtt.as_secs_f64())
    }

    /// The time that so many bytes take at the pacing rate, which leaves the window room to grow.
    pub fn time_for(&self, bytes: usize) -> Duration {
        let gain = PACING_GAINS[usize::from(!self.controller.is_in_slow_start())];
        Duration::from_nanos((bytes as f64 * 1e9 / (self.rate() * gain)) as u64)
    }

    pub fn incoming_loss(&self) -> LossCount {
        self.received.loss(&self.syncs)
    }

    /// For the `loss` field of our packets.
    pub fn loss_to_report(&self) -> u8 {
        self.incoming_loss().estimate()
    }

    /// The share of our packets that is lost.
    pub fn loss_rate(&self) -> f64 {
        self.losses.rate(f64::from(self.reported_loss.max(self.loss_to_report())) / 256.0)
    }

    /// Loss is mostly alike both ways, so the worse figure guards against a lucky sample.
    pub fn expected_loss(&self) -> Loss {
        let rate = self.reported_loss.max(self.loss_to_report());
        Loss { rate, comes_in_bursts: self.received.has_bursts_of_loss() }
    }
}
