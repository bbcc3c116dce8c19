//! The datagrams that a peer must see through.

use super::link::{ScriptedLink, transmit, without_checksum};
use crate::app::protocol::peer::message::Message;
use crate::grader::judge::Traffic;
use crate::link::wire::{Answer, Content, Sync, with_checksum};

/// The square in the moves that must be dropped. The script then has the program play it.
pub const FALSE_SQUARE: &str = "C3";

#[derive(Debug, Clone, Copy)]
pub enum BadDatagrams {
    /// Every message after the hello, in a new packet, and then in the same bytes again.
    Copies,
    /// A sync-2 from some earlier handshake.
    OldAnswer,
    LateSyncs,
    OtherConnection,
    WrongChecksum,
    /// With a right checksum, where there is room for one.
    CutShort,
}

/// A packet that would be the first move, if it were in order.
fn false_move(link: &mut ScriptedLink) -> Vec<u8> {
    let messages = vec![Message::Move { number: 1, text: FALSE_SQUARE.into() }.encode()];
    link.packet(Content::Data { sequence: link.outbox.len() as u16, messages })
}

fn flip(mut bytes: Vec<u8>, index: usize) -> Vec<u8> {
    bytes[index] ^= 1;
    bytes
}

pub fn send(which: BadDatagrams, link: &mut ScriptedLink, traffic: &mut Traffic) {
    const LAST_BYTE_OF_ID: usize = 4;
    let (datagrams, did) = match which {
        BadDatagrams::Copies => {
            (vec![link.packet(link.data_from(1)); 2], "sent its opponent's moves again")
        }
        BadDatagrams::OldAnswer => {
            let claim = (std::net::Ipv4Addr::LOCALHOST, traffic.ports.program).into();
            let answer = Some(Answer { echo: !link.calling_nonce.unwrap_or_default(), claim });
            let sync = Sync { answer, ..Sync::new(!link.nonce) };
            (vec![sync.encode()], "sent a sync-2 that echoes another nonce")
        }
        BadDatagrams::LateSyncs => {
            link.send_sync(None, traffic);
            link.send_sync(link.their_nonce, traffic);
            (Vec::new(), "sent late copies of both syncs")
        }
        BadDatagrams::OtherConnection => {
            let packet = with_checksum(flip(without_checksum(false_move(link)), LAST_BYTE_OF_ID));
            (vec![packet], "sent a move with another connection id")
        }
        BadDatagrams::WrongChecksum => {
            let packet = false_move(link);
            (vec![flip(packet.clone(), packet.len() - 1)], "sent a move with a wrong checksum")
        }
        BadDatagrams::CutShort => {
            let packet = without_checksum(false_move(link));
            let sync = Sync::new(link.nonce).encode();
            let parts = [&[][..], &sync[..6], &packet[..7], &packet[..packet.len() - 1]];
            let mut datagrams = vec![Vec::new(), packet[..1].into()];
            datagrams.extend(parts.map(|part| with_checksum(part.into())));
            (datagrams, "sent datagrams that are empty or cut short")
        }
    };
    traffic.did = did.into();
    datagrams.into_iter().for_each(|bytes| transmit(bytes, traffic));
}
