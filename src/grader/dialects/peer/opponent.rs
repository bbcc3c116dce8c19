//! Plays the other peer in a check. It answers by itself, and the script says what else it does.

use std::net::{Ipv4Addr, SocketAddr};

use super::faults::{self, BadDatagrams};
use super::link::{DatagramKind, ScriptedLink};
use crate::Time;
use crate::app::protocol::peer::message::Message;
use crate::grader::judge::{Mismatch, Opponent, SocketId, StepOutcome, Traffic};
use crate::link::wire::Content;
use crate::util::text::quote_bytes;

/// Its halves differ, so a program that mixes them up gets the connection id wrong.
const NONCE: u64 = 0x660a_c3ff_a82c_a1f6;
/// One game of tic-tac-toe, for a player called t3. It offers no extension.
const HELLO: &[u8] = b"\x01\0\0\0\x01\x09tictactoe\x02t3\0";
/// A timer that fires late, and then on time, can put so many more datagrams into a period.
const SPARE_DATAGRAMS: u32 = 2;

pub enum PeerStep {
    /// Changes how the opponent behaves from here on.
    Set(fn(&mut ScriptedLink, &Traffic)),
    /// So many more datagrams of this kind from the program are lost.
    Lose(DatagramKind, u32),
    /// Sends a sync-1, and then answers the one that the program sent.
    CrossCalls,
    Send(Message),
    SendControl(Content),
    SendBad(BadDatagrams),
    /// Later `Sends` and `SentAtMost` steps count from here.
    StartCounting,

    /// Such a datagram must arrive, though it may then be lost.
    Sends(DatagramKind),
    /// For each second.
    SentAtMost(u32),
    ClaimsOurAddress,
    KeptItsNonce,
    /// A valid packet must arrive.
    Connects,
    IsFirst(bool),
    SaysHello,
    /// The next message must be this one. The text of a quit does not count.
    Says(Message),
    Acknowledges,
    Closes,
}

pub struct PeerOpponent {
    link: ScriptedLink,
    messages_read: usize,
    counting_since: Time,
}

impl Default for PeerOpponent {
    fn default() -> Self {
        let mut link = ScriptedLink::default();
        link.nonce = NONCE;
        link.outbox = vec![HELLO.into()];
        Self { link, messages_read: 1, counting_since: Time::ZERO }
    }
}

fn describe(message: &Message) -> String {
    match message {
        Message::Hello(hello) => format!("a hello for {}", quote_bytes(hello.game.as_bytes())),
        Message::Move { number, text } => {
            format!("move {number}, {}", quote_bytes(text.as_bytes()))
        }
        Message::Resign { .. } => "a resignation".into(),
        Message::Accept { game } => format!("an accept after {game} finished games"),
        Message::Quit { complaint, text } => {
            let kind = if *complaint { "with" } else { "without" };
            let text = if text.is_empty() { String::new() } else { quote_bytes(text.as_bytes()) };
            format!("a quit {kind} a complaint {text}").trim_end().into()
        }
        _ => "a message of another type".into(),
    }
}

/// The core's own messages have the types 1 to 6. A peer may add others.
fn is_core(message: &[u8]) -> bool {
    matches!(message.first(), None | Some(1..=6))
}

fn require(is_met: bool, expected: impl Into<String>, got: impl Into<String>) -> StepOutcome {
    if is_met { StepOutcome::Done } else { StepOutcome::Failed(Mismatch::new(expected, got)) }
}

impl PeerOpponent {
    fn wait_for(&self, is_met: bool, expected: &str) -> StepOutcome {
        let got = match &self.link.drop_reason {
            _ if is_met => return StepOutcome::Done,
            Some(reason) => reason,
            None if self.link.has_their_close => "a close",
            None => "none",
        };
        StepOutcome::Waiting(Mismatch::new(expected, got))
    }

    fn judge_hello(&self) -> StepOutcome {
        let Some(bytes) = self.link.inbox.first() else { return self.wait_for(false, "a hello") };
        let is_right = matches!(Message::decode(bytes), Ok(Message::Hello(hello))
            if ["tictactoe", ""].contains(&hello.game.as_str()) && hello.side.is_none());
        require(is_right, "a hello for \"tictactoe\", with side 0", quote_bytes(bytes))
    }

    fn judge_message(&mut self, wanted: &Message) -> StepOutcome {
        let mut unread = self.link.inbox.iter().enumerate().skip(self.messages_read);
        let Some((index, bytes)) = unread.find(|(_, bytes)| is_core(bytes)) else {
            return self.wait_for(false, &describe(wanted));
        };
        self.messages_read = index + 1;
        let Ok(message) = Message::decode(bytes) else {
            return require(false, describe(wanted), format!("{}, cut short", quote_bytes(bytes)));
        };
        let is_right = match (&message, wanted) {
            (Message::Quit { complaint, .. }, Message::Quit { .. }) => *complaint,
            _ => message == *wanted,
        };
        require(is_right, describe(wanted), describe(&message))
    }

    fn judge(&mut self, step: &PeerStep, traffic: &Traffic) -> StepOutcome {
        let link = &self.link;
        match *step {
            PeerStep::Sends(kind) => {
                let name = ["a sync-1", "a sync-2", "a packet"][kind as usize];
                self.wait_for(link.arrived[kind as usize] > 0, name)
            }
            PeerStep::SentAtMost(rate) => {
                let seconds = traffic.now.saturating_sub(self.counting_since).as_secs_f64();
                let count: u32 = link.arrived.iter().sum();
                let is_polite = count <= (f64::from(rate) * seconds) as u32 + SPARE_DATAGRAMS;
                let got = format!("{count} datagrams in {seconds:.1} s");
                require(is_polite, format!("at most {rate} a second"), got)
            }
            PeerStep::ClaimsOurAddress => {
                let ours = SocketAddr::from((Ipv4Addr::LOCALHOST, traffic.ports.opponent));
                let Some(claim) = link.their_claim else { return self.wait_for(false, "a sync-2") };
                let is_right =
                    (claim.ip().to_canonical(), claim.port()) == (ours.ip(), ours.port());
                require(is_right, format!("the claim {ours}"), format!("the claim {claim}"))
            }
            PeerStep::KeptItsNonce => {
                require(link.their_nonce == link.calling_nonce, "one nonce", "a second nonce")
            }
            PeerStep::Connects => {
                self.wait_for(!link.packets_accepted.is_empty(), "a valid packet")
            }
            PeerStep::IsFirst(is_first) => {
                let flag = |is_set| if is_set { "the first flag set" } else { "no first flag" };
                require(link.is_program_first == Some(is_first), flag(is_first), flag(!is_first))
            }
            PeerStep::SaysHello => self.judge_hello(),
            PeerStep::Says(ref message) => self.judge_message(message),
            PeerStep::Acknowledges => {
                let sent = link.outbox.len();
                self.wait_for(link.their_ack == sent, &format!("a packet with ack {sent}"))
            }
            PeerStep::Closes => self.wait_for(link.has_their_close, "a close"),
            _ => StepOutcome::Done,
        }
    }
}

impl Opponent for PeerOpponent {
    type WireStep = PeerStep;
    const PROGRAM_HAS_TIMERS: bool = true;

    fn perform(&mut self, step: &PeerStep, traffic: &mut Traffic) -> StepOutcome {
        let link = &mut self.link;
        match step {
            PeerStep::Set(change) => change(link, traffic),
            PeerStep::Lose(kind, count) => link.incoming_losses[*kind as usize] = *count,
            PeerStep::CrossCalls => {
                link.their_nonce = link.calling_nonce;
                link.send_sync(None, traffic);
                link.send_sync(link.calling_nonce, traffic);
            }
            PeerStep::Send(message) => {
                traffic.did = format!("sent {}", describe(message));
                link.send_message(message.encode(), traffic);
            }
            PeerStep::SendControl(content) => {
                traffic.did = format!("sent a {content:?}").to_lowercase();
                link.send_packet(content.clone(), traffic);
            }
            PeerStep::SendBad(which) => faults::send(*which, link, traffic),
            PeerStep::StartCounting => {
                link.arrived = [0; 3];
                self.counting_since = traffic.now;
            }
            _ => {}
        }
        self.objection(traffic).map_or_else(|| self.judge(step, traffic), StepOutcome::Failed)
    }

    fn on_received(&mut self, _socket: SocketId, bytes: &[u8], traffic: &mut Traffic) {
        self.link.receive(bytes, traffic);
    }

    fn on_tick(&mut self, traffic: &mut Traffic) {
        self.link.repeat_what_is_due(traffic);
    }

    fn objection(&self, _traffic: &Traffic) -> Option<Mismatch> {
        let (ack, sent) = (self.link.their_ack, self.link.outbox.len());
        let got = format!("ack {ack}, which counts a message that it should have dropped");
        (ack > sent).then(|| Mismatch::new(format!("an ack of at most {sent}"), got))
    }
}
