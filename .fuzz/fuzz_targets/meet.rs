//! The parsers of `t3 meet`, and the server and the client behind them.
#![no_main]

use std::net::SocketAddr;

use t3::Time;
use t3::link::wire::with_checksum;
use t3::link::{Config, Link};
use t3::meet::wire::{MeetMessage, PlayerId, describe};
use t3::meet::{
    Code, LanSearch, Listing, MeetConfig, MeetLimits, MeetServer, Meeting, News, Origin,
};

const ROOM: u32 = 0;
const LIMITS: MeetLimits =
    MeetLimits { seats: 6, seats_for_an_address: 2, seat_rate: 100, address_rate: 1000 };

/// The checksum, cookies and ids are made right, or nothing would get past them.
fn plausible(bytes: &[u8], server_cookie: u64, our_id: PlayerId) -> Vec<u8> {
    let framed = with_checksum([b"TM\x01", bytes].concat());
    let Ok(mut message) = MeetMessage::decode(&framed) else { return framed };
    assert_eq!(MeetMessage::decode(&message.encode()).as_ref(), Ok(&message));
    match &mut message {
        MeetMessage::Join { cookie, .. } if *cookie % 2 == 0 => *cookie = server_cookie,
        MeetMessage::Relay { cookie, to, .. } => {
            *cookie = server_cookie;
            *to = PlayerId::of(to.0);
        }
        MeetMessage::Probe(probe) => (probe.room, probe.to) = (ROOM, our_id),
        _ => {}
    }
    message.encode()
}

fn cookie_for(server: &mut MeetServer, now: Time, from: SocketAddr) -> u64 {
    let join = MeetMessage::Join { room: ROOM, token: 0, cookie: 0 }.encode();
    match MeetMessage::decode(&server.handle_datagram(now, from, &join)[0].bytes) {
        Ok(MeetMessage::Cookie { cookie, .. }) => cookie,
        other => panic!("{other:?}"),
    }
}

libfuzzer_sys::fuzz_target!(|steps: Vec<(u8, u8, &[u8])>| {
    let host =
        |number: u8| SocketAddr::from(([192, 0, 2, 1 + number % 4], 1 + u16::from(number / 4)));
    let (mut now, server_address, client_address) = (Time::ZERO, host(0), host(1));
    let mut server = MeetServer::new(LIMITS, [0; 32]);
    let config = MeetConfig {
        room: ROOM,
        origin: Origin::Typed,
        uses_internet: true,
        command: "t3 meet",
        stays_on_machine: false,
        timeout: None,
    };
    let mut meeting = Meeting::new(now, config, [0; 32]);
    meeting.handle_news(now, News::Servers(vec![server_address]));
    let mut link = Link::new(now, Config::listening(), [0; 32]);
    let mut lan =
        LanSearch::new(now, Listing { room: ROOM, id: meeting.id, port: 1, addresses: Vec::new() });
    let announcement = std::iter::from_fn(|| lan.poll_transmit(now)).last().unwrap_or_default();

    for (tenths, sender, bytes) in steps {
        now += Time::from_millis(100) * tenths.into();
        if let Err(why) = String::from_utf8_lossy(bytes).parse::<Code>() {
            assert!(!why.contains(char::is_control));
        }
        let mut altered = announcement.clone();
        altered.iter_mut().skip(sender.into()).zip(bytes).for_each(|(byte, flip)| *byte ^= flip);
        lan.handle_packet(now, bytes);
        lan.handle_packet(now, &altered);
        lan.handle_one_shot(now, bytes);

        let from = host(sender);
        let datagram = plausible(bytes, cookie_for(&mut server, now, from), meeting.id);
        assert!(!describe(&datagram).contains(char::is_control));
        server.handle_timeout(now);
        let mut answers = server.handle_datagram(now, from, &datagram);
        meeting.handle_datagram(now, from, &datagram);
        meeting.handle_datagram(now, from, bytes);
        let listed = bytes.iter().map(|&number| host(number)).collect();
        let news = match sender % 4 {
            0 => News::Listed(listed),
            1 => News::LookedUp { nodes: listed },
            2 => News::Hops(bytes.first().map(|&hops| hops.into())),
            _ => News::Announced { is_stored: true },
        };
        meeting.handle_news(now, news);
        meeting.update(now, &mut link);
        while meeting.poll_request(now).is_some() {}
        while let Some(sent) = meeting.poll_transmit(now) {
            if sent.to == server_address {
                answers.extend(server.handle_datagram(now, client_address, &sent.bytes));
            }
        }
        for answer in answers.iter().filter(|answer| answer.to == client_address) {
            meeting.handle_datagram(now, server_address, &answer.bytes);
        }
        while meeting.poll_event().is_some() {}
        assert!(server.seats_taken() <= LIMITS.seats);
    }
});
