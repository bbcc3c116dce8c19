//! A datagram in PROTOCOL.md's words. The diagram, the logs and the grader all use these.

use std::fmt;

use super::{Body, Content, Datagram, Malformed, Packet, PacketKind, Sync};
use crate::util::text::quote_bytes;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Description {
    /// Such as `sync-1` or `ack 2`.
    pub name: String,
    /// What delivery depends on, such as `seq 1, ack 1`.
    pub numbers: String,
    /// The other fields, which only a log shows.
    pub details: String,
}

impl Description {
    pub fn named(name: impl Into<String>) -> Self {
        Self { name: name.into(), ..Self::default() }
    }

    /// A packet's ack and content are in `body`, if they are known.
    pub fn of(
        datagram: &Datagram,
        body: Option<&(u16, Content)>,
        name_message: fn(&[u8]) -> String,
    ) -> Self {
        match datagram {
            Datagram::OtherVersion { version, .. } => {
                Self::named(format!("sync-1 of version {version}"))
            }
            Datagram::Refusal(refusal) => Self {
                details: refusal.reason.to_string(),
                ..Self::named(format!("refusal {}", refusal.reason as u8))
            },
            Datagram::Sync(sync) => Self::of_sync(sync),
            Datagram::Packet(packet) => Self::of_packet(packet, body, name_message),
        }
    }

    /// For another program's datagram: its text, or else its length.
    pub fn of_foreign(bytes: &[u8]) -> Self {
        let text = bytes.strip_suffix(b"\0").unwrap_or(bytes);
        let is_text = |byte: &u8| byte.is_ascii_graphic() || byte.is_ascii_whitespace();
        if !text.is_empty() && text.iter().all(is_text) {
            return Self::named(quote_bytes(bytes));
        }
        Self { details: quote_bytes(bytes), ..Self::named(format!("{} bytes", bytes.len())) }
    }

    fn of_sync(Sync { nonce, number, answer, .. }: &Sync) -> Self {
        let details = format!("#{number}, nonce {nonce:016x}");
        let Some(answer) = answer else { return Self { details, ..Self::named("sync-1") } };
        let details = format!("{details}, echo {:016x}, claim {}", answer.echo, answer.claim);
        Self { details, ..Self::named("sync-2") }
    }

    fn of_packet(
        packet: &Packet,
        body: Option<&(u16, Content)>,
        name_message: fn(&[u8]) -> String,
    ) -> Self {
        let kind = match packet.header.kind {
            PacketKind::Segment(traffic) => format!("{traffic:?}").to_lowercase(),
            kind => format!("{kind:?}").to_lowercase(),
        };
        let mut details = format!("{kind} #{}", packet.header.number);
        if packet.header.sealed {
            details += ", sealed";
        } else if let Some(plain) = packet.plain_body() {
            details += &format!(", echo #{}", plain.echo);
        }
        let (name, numbers) = match body {
            None if packet.header.sealed => {
                (kind, format!("{} bytes, sealed", packet.payload.len()))
            }
            None => (kind, format!("{} bytes", packet.payload.len())),
            Some((ack, Content::Ack)) => (format!("ack {ack}"), String::new()),
            Some((ack, Content::Data { sequence, messages })) => {
                let names = Vec::from_iter(messages.iter().map(|message| name_message(message)));
                let name = if names.is_empty() { kind } else { names.join(" + ") };
                let mut numbers = format!("seq {sequence}");
                if messages.len() > 1 {
                    numbers += &format!("-{}", sequence.wrapping_add(messages.len() as u16 - 1));
                }
                (name, format!("{numbers}, ack {ack}"))
            }
            Some((ack, _)) => (kind, format!("ack {ack}")),
        };
        Self { name, numbers, details }
    }

    /// The name and the numbers.
    pub fn label(&self) -> String {
        if self.numbers.is_empty() {
            return self.name.clone();
        }
        format!("{} ({})", self.name, self.numbers)
    }
}

impl fmt::Display for Description {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.label())?;
        if !self.details.is_empty() {
            write!(formatter, " [{}]", self.details)?;
        }
        Ok(())
    }
}

impl Packet<'_> {
    fn plain_body(&self) -> Option<Body> {
        if self.header.sealed { None } else { Body::decode(self.header.kind, self.payload).ok() }
    }
}

impl Datagram<'_> {
    /// The ack and the content of a packet that anyone can read.
    pub fn plain_body(&self) -> Option<(u16, Content)> {
        let Self::Packet(packet) = self else { return None };
        packet.plain_body().map(|body| (body.ack, body.content))
    }
}

/// One line, from the bytes alone. It shows each message as its bytes.
pub fn describe(bytes: &[u8]) -> String {
    match Datagram::decode(bytes) {
        Ok(it) => Description::of(&it, it.plain_body().as_ref(), quote_bytes).to_string(),
        Err(Malformed::Foreign) => format!("{}: {}", quote_bytes(bytes), Malformed::Foreign),
        Err(why) => format!("{} bytes: {why}", bytes.len()),
    }
}
