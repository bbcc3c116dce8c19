//! Decoding never panics, and decoding what was encoded gives it back.

use std::net::SocketAddr;

use proptest::collection::vec;
use proptest::option;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngAlgorithm, RngSeed};
use t3::app::protocol::peer::hello::Progress;
use t3::app::protocol::peer::message::{Hello, Message};
use t3::app::session::Series;
use t3::app::ui::decode::LineDecoder;
use t3::app::ui::parse::Vocabulary;
use t3::game::{Game, Kind, Side};
use t3::link::Reason;
use t3::link::wire::{
    Answer, Body, Content, Datagram, Header, Refusal, Sync, describe, with_checksum,
};

fn syncs() -> impl Strategy<Value = Sync> {
    let answer = (any::<u64>(), any::<std::net::IpAddr>(), any::<u16>())
        .prop_map(|(echo, ip, port)| Answer { echo, claim: SocketAddr::new(ip, port) });
    (
        any::<(u64, u8)>(),
        option::of(answer),
        any::<(Option<[u8; 33]>, Option<[u8; 16]>, Option<u32>, bool)>(),
    )
        .prop_map(|((nonce, number), answer, (pake, proof, replaces, stream))| Sync {
            number,
            answer,
            pake,
            proof,
            replaces,
            stream,
            ..Sync::new(nonce)
        })
}

fn contents() -> impl Strategy<Value = Content> {
    prop_oneof![
        Just(Content::Ack),
        Just(Content::Ping),
        Just(Content::Close),
        any::<u64>().prop_map(Content::Challenge),
        any::<u64>().prop_map(Content::Response),
        (any::<u16>(), vec(vec(any::<u8>(), 0..200), 0..5))
            .prop_map(|(sequence, messages)| Content::Data { sequence, messages }),
    ]
}

fn messages() -> impl Strategy<Value = Message> {
    let game_so_far = option::of((any::<bool>(), any::<[u32; 3]>(), any::<u16>()));
    let hello = ("[a-z]{0,9}", ".{0,24}", any::<u32>(), game_so_far).prop_map(
        |(game, name, length, so_far)| {
            let (side, [wins, losses, draws], moves) =
                so_far.map_or((None, [0; 3], 0), |(first, score, moves)| {
                    (Some(if first { Side::First } else { Side::Second }), score, moves)
                });
            Message::Hello(Box::new(Hello {
                options: Default::default(),
                game,
                name,
                series: Series { length, wins, losses, draws },
                side,
                moves,
            }))
        },
    );
    prop_oneof![
        hello,
        vec(".{0,6}", 0..20).prop_map(Message::History),
        any::<(u16, String)>().prop_map(|(number, text)| Message::Move { number, text }),
        any::<(u32, u16)>().prop_map(|(game, moves)| Message::Resign { game, moves }),
        any::<u32>().prop_map(|game| Message::Accept { game }),
        any::<(bool, String)>().prop_map(|(continues, text)| Message::Chat { continues, text }),
        points().prop_map(Message::Draw),
        points().prop_map(Message::PlayOn),
        (points(), any::<u16>()).prop_map(|(at, kept)| Message::Takeback { at, kept }),
        any::<u16>().prop_map(|kept| Message::Undo { kept }),
        any::<u32>().prop_map(|game| Message::Agree { game }),
        any::<u32>().prop_map(|game| Message::OutOfTime { game }),
        any::<(bool, String)>().prop_map(|(complaint, text)| Message::Quit { complaint, text }),
    ]
}

fn points() -> impl Strategy<Value = Progress> {
    (any::<u32>(), 0..3u16, any::<u16>()).prop_map(|(games, takebacks, moves)| Progress {
        games,
        takebacks,
        moves,
    })
}

proptest! {
    #![proptest_config(Config {
        cases: 2000,
        rng_algorithm: RngAlgorithm::XorShift,
        rng_seed: RngSeed::Fixed(3),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn a_sync_survives(sync in syncs()) {
        let bytes = sync.encode();
        prop_assert_eq!(Datagram::decode(&bytes), Ok(Datagram::Sync(sync)));
    }

    #[test]
    fn a_refusal_survives(version: u8, echo: u64, which in 0..4usize) {
        let reason = [Reason::Version, Reason::Secret, Reason::Busy, Reason::UnknownConnection][which];
        let refusal = Refusal { version, echo, reason };
        let bytes = refusal.encode();
        prop_assert_eq!(Datagram::decode(&bytes), Ok(Datagram::Refusal(refusal)));
    }

    #[test]
    fn a_packet_survives(content in contents(), numbers: (u32, u32, u16, u16, u8), flags: [bool; 2]) {
        let ((id, number, echo, ack, loss), [from_first, prompt]) = (numbers, flags);
        let header = Header { kind: content.kind(), from_first, sealed: false, prompt, id, number };
        let body = Body { echo, ack, loss, content };
        let bytes = with_checksum(header.encode_with(&body));
        let Ok(Datagram::Packet(packet)) = Datagram::decode(&bytes) else { panic!("no packet") };
        prop_assert_eq!((packet.header, Body::decode(header.kind, packet.payload)), (header, Ok(body)));
    }

    #[test]
    fn a_message_survives(message in messages()) {
        prop_assert_eq!(Message::decode(&message.encode()), Ok(message));
    }

    /// The checksum is made right, or almost nothing would get past it.
    #[test]
    fn any_datagram_is_described_in_plain_text(start in 0..5usize, rest in vec(any::<u8>(), 0..80)) {
        let start: &[u8] = [&b""[..], b"T3\x01\x01", b"T3\x01\x02", b"T3\x01\x03", b"\x82"][start];
        let line = describe(&with_checksum([start, &rest].concat()));
        prop_assert!(!line.is_empty() && !line.contains(char::is_control));
    }

    #[test]
    fn whatever_decodes_as_a_message_keeps_its_type(kind in 0..8u8, rest in vec(any::<u8>(), 0..60)) {
        if let Ok(message) = Message::decode(&[&[kind], &rest[..]].concat()) {
            prop_assert_eq!(message.encode()[0], kind);
        }
    }

    #[test]
    fn input_means_the_same_however_it_is_split(bytes in vec(prop_oneof![any::<u8>(), Just(b'\n'), Just(0xff), Just(0xfe)], 0..60), cut in 0..60usize) {
        let words = |pieces: &[&[u8]]| {
            let mut reader = LineDecoder::default();
            let mut lines = Vec::from_iter(pieces.iter().flat_map(|piece| reader.feed(piece)));
            lines.extend(reader.finish());
            Vec::from_iter(lines.iter().flat_map(|line| Vocabulary::of(Kind::Chess).parse(line)))
        };
        let (front, back) = bytes.split_at(cut.min(bytes.len()));
        prop_assert_eq!(words(&[front, back]), words(&[&bytes]));
    }

    #[test]
    fn a_game_takes_just_its_legal_moves(text in "[a-h][1-8]:[a-h][1-8][qk]?|[A-D][0-4]|.{0,6}") {
        for kind in [Kind::TicTacToe, Kind::Chess] {
            let mut game = Game::new(kind);
            prop_assert_eq!(game.legal_moves().contains(&text), game.play(&text).is_ok());
        }
    }
}
