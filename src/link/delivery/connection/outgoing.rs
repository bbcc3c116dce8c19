//! Which packet a connection sends next, and when.

use std::time::Duration;

use super::Connection;
use crate::link::delivery::copies::Plan;
use crate::link::delivery::pace::Repeats;
use crate::link::delivery::transfer::Transfer;
use crate::link::queues::Queues;
use crate::link::wire::{Body, Content, Header};
use crate::link::{Stats, Transmit};
use crate::{Time, earliest};

/// A reply counts as prompt if it leaves this soon after the packet it echoes.
const PROMPT: Duration = Duration::from_millis(1);

impl Connection {
    pub(super) fn next_send(&self) -> Option<Time> {
        let lingering = self.closing.as_ref().filter(|_| self.transfer.is_empty());
        let own = match (&self.question, lingering) {
            (_, Some(closing)) => closing.next_send(),
            (Some(question), None) => Some(question.due),
            (None, None) => Some(self.liveness.keepalive_at()),
        };
        let window = self.transfer.window().and_then(|w| w.sender.next_send(&self.round_trip));
        earliest([own, window, self.acks.due]).filter(|_| self.last_number < u32::MAX)
    }

    pub fn poll_transmit(&mut self, now: Time, output: &mut Queues) -> Option<Transmit> {
        if let Transfer::Window(window) = &mut self.transfer {
            window.sender.on_time(now, &self.round_trip);
            if window.receiver.has_new_room(output) {
                self.acks.send_by(now);
            }
        }
        let wanted = self.next_send()?;
        if let Some((to, token)) = self.roaming.poll_challenge() {
            return Some(Transmit { to, bytes: self.packet(now, Content::Challenge(token)) });
        }
        if self.liveness.polite(wanted.max(now)) > now {
            return None;
        }
        let content = self.next_content(now, output);
        if !self.transfer.window().is_some_and(|window| window.receiver.owes_sack()) {
            self.acks.due = None;
        }
        let is_question = !matches!(content, Content::Ack | Content::Sack { .. } | Content::Close);
        self.liveness.on_sent(now, is_question);
        if is_question {
            self.first_unanswered.get_or_insert(self.last_number + 1);
        }
        Some(Transmit { to: self.pairing.address, bytes: self.packet(now, content) })
    }

    fn next_content(&mut self, now: Time, output: &mut Queues) -> Content {
        let response = self.roaming.response.map(Content::Response);
        let is_ack_due = self.acks.is_due(now);
        if let Transfer::Window(window) = &mut self.transfer
            && is_ack_due
            && let Some(sack) = window.receiver.sack(output)
        {
            return sack;
        }
        if let Some(closing) = self.closing.as_mut().filter(|_| self.transfer.is_empty()) {
            if let Some(response) = response.filter(|_| is_ack_due) {
                return response;
            }
            closing.on_close_sent(now, self.last_number + 1, self.round_trip.long_timeout());
            return Content::Close;
        }
        if now >= self.liveness.keepalive_at() {
            self.question.get_or_insert(Repeats::new(now, Plan::small(0)));
        }
        let is_question_due = self.question.as_ref().is_some_and(|question| now >= question.due);
        if (response.is_none() || !(is_ack_due || is_question_due))
            && let Some(segment) = self.next_segment(now, &mut output.stats)
        {
            return segment;
        }
        let Some(question) = self.question.as_mut().filter(|_| is_question_due) else {
            return response.unwrap_or(Content::Ack);
        };
        output.stats.resent += u64::from(question.has_begun());
        let content = response.or_else(|| match &mut self.transfer {
            Transfer::Core(outbox, _) => {
                (outbox.count() > 0).then(|| outbox.data(tries_small(question)))
            }
            Transfer::Window(window) => {
                window.sender.repeat(now, self.last_number + 1, question, tries_small(question))
            }
        });
        question.on_sent(now, &self.round_trip);
        content.unwrap_or(Content::Ping)
    }

    /// The window's next segment, if one may leave now. It becomes the question.
    fn next_segment(&mut self, now: Time, stats: &mut Stats) -> Option<Content> {
        let loss = self.expected_loss();
        let Transfer::Window(window) = &mut self.transfer else { return None };
        let (copies, round_trip) = (&mut self.copies, &mut self.round_trip);
        let (segment, plan) = window.sender.next_segment(
            now,
            self.last_number + 1,
            copies,
            loss,
            round_trip,
            stats,
        )?;
        self.question = Some(Repeats::begun(now, plan, round_trip));
        Some(segment)
    }

    fn packet(&mut self, now: Time, content: Content) -> Vec<u8> {
        self.last_number += 1;
        self.round_trip.on_sent(now, self.last_number);
        let held = now.saturating_sub(self.highest_arrived_at);
        let header = Header {
            kind: content.kind(),
            from_first: self.first,
            sealed: self.pairing.is_sealed(),
            prompt: self.is_mutual() && held <= PROMPT,
            id: self.pairing.outgoing_id(),
            number: self.last_number,
        };
        let ack = match &mut self.transfer {
            Transfer::Core(_, inbox) => inbox.next_expected,
            Transfer::Window(window) => window.receiver.ack(held),
        };
        let (echo, loss) = (self.received.highest() as u16, self.incoming_loss().cautious());
        self.pairing.seal(&header, &Body { echo, ack, loss, content })
    }
}

/// Every second retransmission is small, in case the path drops large datagrams.
fn tries_small(question: &Repeats) -> bool {
    question.timeouts() > 0 && question.timeouts().is_multiple_of(2)
}
