//! Plays both clients of a text referee in a check.

use crate::game::Side;
use crate::grader::judge::{Mismatch, Opponent, SocketId, StepOutcome, Traffic, board};
use crate::util::text::{escape, quote_bytes, shorten};

const MAX_QUOTED_CHARS: usize = 160;
/// The usual size of a referee's buffer.
const RECORD_BYTES: usize = 1024;
/// The handout names no line end, and a server is written for its author's own client.
pub const LINE_ENDS: [&str; 2] = ["\n", ""];

pub const NOT_YOUR_TURN: &str = "not your turn";
const LOST_TURN: &str = "it has the turn wrong: only a legal move passes the turn on";

pub enum TextStep {
    Connect(Side),
    /// Sends a line. Later steps judge only what the server sends after it.
    Command(Side, String),
    /// Letter case, spaces and punctuation do not count.
    Hears(Side, &'static str),
    HasNotHeard(Side, &'static str),
    SeesBoard(Side, &'static [&'static str]),
    SeesNoBoard(Side, &'static [&'static str]),
    /// One of the two must hold. A failure names the first.
    Either(Box<[TextStep; 2]>),
}

#[derive(Default)]
struct TextConnection {
    is_connecting: bool,
    is_connected: bool,
    is_closed: bool,
    /// After a NUL may come another message or stale memory. This holds both.
    everything: String,
    /// This holds only what is certain to be a message.
    messages: String,
}

impl TextConnection {
    fn describe(&self) -> String {
        let words = Vec::from_iter(self.messages.split_whitespace()).join(" ");
        let heard = match words.as_str() {
            "" => "nothing".into(),
            _ => format!("\"{}\"", escape(&shorten(&words, MAX_QUOTED_CHARS))),
        };
        if self.is_closed { heard + ", and a closed connection" } else { heard }
    }
}

#[derive(Default)]
pub struct TextOpponent {
    clients: [TextConnection; 2],
}

fn letter(side: usize) -> char {
    ['X', 'O'][side]
}

fn bare(text: &str) -> String {
    text.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "")
}

fn holds(text: &str, phrase: &str) -> bool {
    bare(text).contains(&bare(phrase))
}

/// A referee ends each message with a NUL, or sends its whole buffer, in which older text follows
/// the NUL.
fn without_stale_memory(bytes: &[u8]) -> String {
    let is_text = |part: &[u8]| {
        !part.is_empty() && part.iter().all(|c| c.is_ascii_graphic() || c.is_ascii_whitespace())
    };
    let is_nul = |byte: &u8| *byte == 0;
    let messages = match bytes.strip_suffix(&[0]) {
        _ if bytes.len().is_multiple_of(RECORD_BYTES) => Vec::from_iter(bytes.chunks(RECORD_BYTES)),
        Some(rest) if rest.split(is_nul).all(is_text) => Vec::from_iter(rest.split(is_nul)),
        _ => vec![bytes],
    };
    let messages = Vec::from_iter(messages.into_iter().filter_map(|it| it.split(is_nul).next()));
    String::from_utf8_lossy(&messages.join(&b'\n')).into()
}

/// "Wait for your turn" holds the words, and says the opposite.
fn affirms(text: &str, phrase: &str) -> bool {
    text.split(['.', '!', '\n']).any(|sentence| {
        let bare_sentence = bare(sentence);
        let before = bare_sentence.split_once(&bare(phrase)).map(|(before, _)| before);
        before.is_some_and(|it| {
            !["not", "for", "wait", "until", "when", "if", "hope"]
                .iter()
                .any(|word| it.contains(word))
        })
    })
}

impl TextOpponent {
    fn expect(
        &self,
        side: Side,
        what: &str,
        is_met: impl Fn(&TextConnection) -> bool,
    ) -> StepOutcome {
        let client = &self.clients[side as usize];
        let expected = format!("{what} for {}", letter(side as usize));
        // A script that sends out of turn takes this answer, so here it came in turn.
        let cause = holds(&client.messages, NOT_YOUR_TURN).then_some(LOST_TURN);
        let mismatch = Mismatch { cause, ..Mismatch::new(expected, client.describe()) };
        if is_met(client) {
            StepOutcome::Done
        } else if client.is_closed {
            StepOutcome::Failed(mismatch)
        } else {
            StepOutcome::Waiting(mismatch)
        }
    }

    fn connect(&mut self, side: usize, traffic: &mut Traffic) -> StepOutcome {
        let client = &mut self.clients[side];
        if !std::mem::replace(&mut client.is_connecting, true) {
            traffic.open(SocketId::Client(side));
        }
        let expected = format!("it to accept a client on port {}", traffic.ports.program);
        if client.is_connected {
            StepOutcome::Done
        } else {
            StepOutcome::Waiting(Mismatch::new(expected, "a refused connection"))
        }
    }

    fn command(&mut self, side: usize, line: &str, traffic: &mut Traffic) -> StepOutcome {
        for client in &mut self.clients {
            client.everything.clear();
            client.messages.clear();
        }
        let bytes = [line, LINE_ENDS[traffic.manner]].concat().into_bytes();
        let description = format!("{} as {}", quote_bytes(&bytes), letter(side));
        traffic.did = format!("sent {description}");
        traffic.send(SocketId::Client(side), bytes, &description);
        StepOutcome::Done
    }
}

impl Opponent for TextOpponent {
    type WireStep = TextStep;
    const PROGRAM_HAS_TIMERS: bool = false;

    fn perform(&mut self, step: &TextStep, traffic: &mut Traffic) -> StepOutcome {
        match *step {
            TextStep::Connect(side) => self.connect(side as usize, traffic),
            TextStep::Command(side, ref line) => self.command(side as usize, line, traffic),
            TextStep::Hears(side, phrase) => {
                self.expect(side, &format!("\"{phrase}\""), |c| holds(&c.everything, phrase))
            }
            TextStep::HasNotHeard(side, phrase) => {
                self.expect(side, &format!("no \"{phrase}\""), |c| !affirms(&c.messages, phrase))
            }
            TextStep::SeesBoard(side, moves) => self.expect(side, "the new board", |client| {
                board::shows_position(&client.everything, moves)
            }),
            TextStep::SeesNoBoard(side, moves) => self.expect(side, "no new board", |client| {
                !board::shows_position(&client.messages, moves)
            }),
            TextStep::Either(ref steps) => match self.perform(&steps[1], traffic) {
                StepOutcome::Done => StepOutcome::Done,
                _ => self.perform(&steps[0], traffic),
            },
        }
    }

    fn on_connected(&mut self, socket: SocketId, traffic: &mut Traffic) {
        let SocketId::Client(side) = socket else { return };
        self.clients[side].is_connected = true;
        traffic.did = format!("connected as {}", letter(side));
        traffic.record("t3", &traffic.did.clone());
    }

    fn on_received(&mut self, socket: SocketId, bytes: &[u8], traffic: &mut Traffic) {
        let SocketId::Client(side) = socket else { return };
        let (client, text) = (&mut self.clients[side], String::from_utf8_lossy(bytes));
        client.everything += &text;
        client.messages += &without_stale_memory(bytes);
        for line in text.split(['\n', '\0']).filter(|line| !line.trim().is_empty()) {
            let line = escape(&shorten(line, MAX_QUOTED_CHARS));
            traffic.record("it sent", &format!("{}> {line}", letter(side)));
        }
    }

    fn on_closed(&mut self, socket: SocketId, traffic: &mut Traffic) {
        let SocketId::Client(side) = socket else { return };
        self.clients[side].is_closed = true;
        traffic.record("it closed", &format!("{}'s connection", letter(side)));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_message_of_a_burst_is_read_and_no_stale_memory() {
        assert_eq!(without_stale_memory(b"You win\0Tie game\0"), "You win\nTie game");
        assert_eq!(without_stale_memory(b"You win\0Tie game\0\0\0"), "You win");
        let records = format!("{:1024}{:1024}", "You win\0old", "Tie game\0old");
        assert_eq!(without_stale_memory(records.as_bytes()), "You win\nTie game");
    }

    #[test]
    fn only_a_sentence_that_says_so_gives_the_turn() {
        let texts =
            ["Wait until it is your turn.", "It's not your turn", "Please wait.\nYour turn"];
        assert_eq!(texts.map(|text| affirms(text, "Your turn")), [false, false, true]);
    }
}
