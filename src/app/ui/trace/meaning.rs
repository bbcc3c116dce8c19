//! What a datagram means: to the link, to the game, to a meeting or to a lab program.

use std::hash::{DefaultHasher, Hash, Hasher};

use crate::app::protocol::lab::wire::{self as lab, Heard};
use crate::app::protocol::peer::message::Message;
use crate::link::wire::{Content, Datagram, Description, Malformed, PacketKind};
use crate::meet::wire::MeetMessage;
use crate::util::text::shorten;

/// The kinds of datagram that `--drop` can name.
pub const KINDS: [&str; 12] = [
    "sync-1", "sync-2", "hello", "move", "ack", "close", "ping", "data", "chat", "resign", "quit",
    "invite",
];
/// The most characters that are shown of a peer's text.
const SHOWN: usize = 24;

#[derive(Debug, Clone, Default)]
pub struct Meaning {
    pub description: Description,
    /// Those of [`KINDS`] that it is. A data packet is also each of its messages.
    pub kinds: Vec<&'static str>,
    /// The same for a datagram and its repeats. There is none if a secret hides what it says.
    pub identity: Option<u64>,
    pub ack: Option<u16>,
    /// From a packet's header: its sender is first.
    pub from_first: Option<bool>,
    pub is_of_meeting: bool,
    /// A meeting's server passes it on.
    pub is_relayed: bool,
}

impl Meaning {
    /// For a datagram where `t3`'s own are expected. `opened` is what the link read in it, and
    /// `name_other` names those of the layers beneath the link.
    pub fn of(
        bytes: &[u8],
        opened: Option<&(u16, Content)>,
        name_other: fn(&[u8]) -> String,
    ) -> Self {
        let relayed = match MeetMessage::decode(bytes) {
            Ok(MeetMessage::Relay { payload, .. } | MeetMessage::Relayed { payload, .. }) => {
                Some(payload)
            }
            _ => None,
        };
        let bytes = relayed.unwrap_or(bytes);
        let meaning = match Datagram::decode(bytes) {
            Ok(datagram) => Self::of_link(&datagram, opened),
            Err(Malformed::Foreign) if is_of_meeting(bytes) => {
                // A room's number is the start of its code, so only a log shows it.
                let line = name_other(bytes);
                let (name, room) = line.split_once(" room ").unwrap_or((&line, ""));
                let name = Description::named(name.trim_end_matches(" for"));
                let description = Description { details: room.into(), ..name };
                Self { is_of_meeting: true, ..Self::plain(description, &line) }
            }
            Err(Malformed::Foreign) => Self::of_foreign(bytes),
            Err(why) => {
                let numbers = why.to_string();
                Self::plain(Description { numbers, ..Description::of_foreign(bytes) }, bytes)
            }
        };
        Self { is_relayed: relayed.is_some(), ..meaning }
    }

    /// For a datagram of the lab protocol, or of any other program.
    pub fn of_foreign(bytes: &[u8]) -> Self {
        let mut meaning = Self::plain(Description::of_foreign(bytes), bytes);
        let Ok(parsed) = lab::parse(bytes) else { return meaning };
        let (kind, name) = match parsed.heard {
            Heard::Invite => ("invite", "invite".into()),
            Heard::Move(square) => ("move", format!("move {square}")),
        };
        // The bytes stay in view, because a missing NUL is the usual mistake.
        meaning.description.numbers = std::mem::replace(&mut meaning.description.name, name);
        meaning.kinds.push(kind);
        meaning
    }

    pub fn is(&self, kind: &str) -> bool {
        self.kinds.contains(&kind)
    }

    fn plain(description: Description, identity: impl Hash) -> Self {
        Self { description, identity: Some(hash(identity)), ..Self::default() }
    }

    fn of_link(datagram: &Datagram, opened: Option<&(u16, Content)>) -> Self {
        let plain = datagram.plain_body();
        let body = plain.as_ref().or(opened);
        let description = Description::of(datagram, body, name_message);
        let name = description.name.clone();
        let packet = match datagram {
            Datagram::Packet(packet) => packet,
            Datagram::Sync(sync) => {
                let kind = if sync.answer.is_some() { "sync-2" } else { "sync-1" };
                return Self { kinds: vec![kind], ..Self::plain(description, (kind, sync.nonce)) };
            }
            Datagram::Refusal(_) | Datagram::OtherVersion { .. } => {
                return Self::plain(description, name);
            }
        };
        let header = packet.header;
        let mut kinds = match header.kind {
            PacketKind::Ack => vec!["ack"],
            PacketKind::Ping => vec!["ping"],
            PacketKind::Data => vec!["data"],
            PacketKind::Close => vec!["close"],
            _ => Vec::new(),
        };
        let identity = match body {
            Some((_, Content::Data { sequence, messages })) => {
                kinds.extend(messages.iter().filter_map(|message| kind_of(message)));
                Some(hash((header.id, sequence, messages)))
            }
            Some(_) => Some(hash((header.id, name))),
            None => None,
        };
        Self {
            description,
            kinds,
            identity,
            ack: body.map(|(ack, _)| *ack),
            from_first: Some(header.from_first),
            ..Self::default()
        }
    }
}

fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// A meeting has datagrams of its own, and it asks the DHT's nodes for our address.
fn is_of_meeting(bytes: &[u8]) -> bool {
    MeetMessage::decode(bytes).is_ok() || bytes.starts_with(b"d1:a") || bytes.starts_with(b"d2:ip")
}

fn kind_of(message: &[u8]) -> Option<&'static str> {
    let name = name_message(message);
    KINDS.into_iter().find(|&kind| name.split(' ').next() == Some(kind))
}

fn name_message(bytes: &[u8]) -> String {
    let Ok(message) = Message::decode(bytes) else { return "a message cut short".into() };
    let name = match message {
        Message::Move { text, .. } => {
            return format!("move {}", shorten(&text, SHOWN).escape_debug());
        }
        Message::Chat { text, .. } => return format!("chat {:?}", shorten(&text, SHOWN)),
        Message::Unknown(kind) => return format!("message of type {kind}"),
        Message::Hello(_) => "hello",
        Message::History(_) => "history",
        Message::Resign { .. } => "resign",
        Message::Accept { .. } => "accept",
        Message::Quit { .. } => "quit",
        Message::Adjourn => "adjourn",
        Message::Draw(_) => "draw",
        Message::Decline { .. } => "decline",
        Message::Agree { .. } => "agree",
        Message::TimeLeft(_) => "time left",
        Message::OutOfTime { .. } => "out of time",
        Message::Rematch => "rematch",
        Message::Takeback { .. } => "takeback",
        Message::PlayOn(_) => "play on",
        Message::Undo { .. } => "undo",
    };
    name.into()
}
