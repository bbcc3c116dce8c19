//! One line about a datagram, for logs and the full-screen trace.

use super::{Body, Content, Datagram, Packet, PacketKind};

pub fn describe(bytes: &[u8]) -> String {
    match Datagram::decode(bytes) {
        Err(why) => format!("{} bytes: {why}", bytes.len()),
        Ok(Datagram::OtherVersion { version, .. }) => format!("sync-1 of version {version}"),
        Ok(Datagram::Refusal(refusal)) => format!("refusal: {:?}", refusal.reason),
        Ok(Datagram::Sync(sync)) => match sync.answer {
            None => format!("sync-1 #{} nonce {:016x}", sync.number, sync.nonce),
            Some(answer) => format!(
                "sync-2 #{} nonce {:016x} echo {:016x} sees {}",
                sync.number, sync.nonce, answer.echo, answer.claim
            ),
        },
        Ok(Datagram::Packet(packet)) => describe_packet(&packet),
    }
}

fn describe_packet(Packet { header, payload }: &Packet) -> String {
    let kind = match header.kind {
        PacketKind::Segment(traffic) => format!("{traffic:?}"),
        kind => format!("{kind:?}"),
    };
    let start = format!("{} #{}", kind.to_lowercase(), header.number);
    if header.sealed {
        return format!("{start} sealed");
    }
    if header.kind.belongs_to_stream() {
        return format!("{start}, {} bytes", payload.len());
    }
    match Body::decode(header.kind, payload) {
        Err(why) => format!("{start}: {why}"),
        Ok(Body { ack, content: Content::Data { sequence, messages }, .. }) => {
            let shown: Vec<_> = messages.iter().map(|message| printable(message)).collect();
            format!("{start} seq {sequence} ack {ack} [{}]", shown.join("|"))
        }
        Ok(Body { ack, echo, .. }) => format!("{start} ack {ack} echo #{echo}"),
    }
}

/// Like the right-hand column of a hex dump.
fn printable(message: &[u8]) -> String {
    let shown = |&byte: &u8| if byte.is_ascii_graphic() { char::from(byte) } else { '.' };
    message.iter().take(32).map(shown).collect()
}
