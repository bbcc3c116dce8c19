//! The server's parsers for every dialect, with the lobby, the referee and the fair shares behind
//! them.
#![no_main]

use std::net::SocketAddr;

use arbitrary::Arbitrary;
use t3::Time;
use t3::app::protocol::{chess, lab, text, tttp};
use t3::app::server::{Server, ServerConfig, ServerInput, ServerOutput, Service};
use t3::game::Level;
use t3::link::wire::Sync;

#[derive(Debug, Arbitrary)]
enum Step<'a> {
    Connect { service: u8, host: u8 },
    Bytes { client: u8, bytes: &'a [u8] },
    Ints { client: u8, values: [u8; 3] },
    Close(u8),
    Lab { host: u8, bytes: &'a [u8] },
    Call { host: u8, nonce: u64 },
    Wait { milliseconds: u16 },
}

fn check_outputs(server: &mut Server, now: Time) {
    if let Some(position) = server.poll_question() {
        server.handle(now, ServerInput::Answer(&position, &position.legal_moves()[0]));
    }
    while let Some(output) = server.poll_output() {
        let text = match output {
            ServerOutput::Trace(text) | ServerOutput::Warning(text) => text,
            ServerOutput::Finished(record) => record.to_string(),
            _ => continue,
        };
        assert!(!text.contains(char::is_control));
    }
}

libfuzzer_sys::fuzz_target!(|input: (bool, Vec<Step>)| {
    let seconds = |count| Some(Time::from_secs(count));
    let config = ServerConfig {
        level: Level::Easy,
        max_games: 3,
        bot_after: seconds(10),
        clock: seconds(100),
        timeout: seconds(60),
        secret: None,
        strict: input.0,
        lab_reply_port: 1,
    };
    let (mut server, mut now, mut clients) = (Server::new(config, [0; 32]), Time::ZERO, 0);
    let address = |host: u8| SocketAddr::from(([10, 0, 0, host % 3], 1));
    server.limit_connections(8);
    for step in input.1 {
        let recent = |client: u8| clients - usize::from(client % 8).min(clients);
        match step {
            Step::Connect { service, host } => {
                clients += 1;
                let service =
                    [&text::SERVICE, &tttp::SERVICE, &chess::SERVICE][usize::from(service % 3)];
                server.handle(now, ServerInput::Connected(clients, service, address(host)));
            }
            Step::Bytes { client, bytes } => {
                server.handle(now, ServerInput::Bytes(recent(client), bytes))
            }
            Step::Ints { client, values } => {
                let bytes = values.map(|value| i32::from(value % 8).to_be_bytes()).concat();
                server.handle(now, ServerInput::Bytes(recent(client), &bytes));
            }
            Step::Close(client) => server.handle(now, ServerInput::Closed(recent(client), None)),
            Step::Lab { host, bytes } => server.handle(
                now,
                ServerInput::Datagram(Service::Refereed(&lab::SERVICE), address(host), bytes),
            ),
            Step::Call { host, nonce } => {
                let sync = Sync::new(nonce).encode();
                server.handle(now, ServerInput::Datagram(Service::Peers, address(host), &sync));
            }
            Step::Wait { milliseconds } => now += Time::from_millis(milliseconds.into()),
        }
        server.handle(now, ServerInput::Tick);
        assert!(server.poll_timeout().is_none_or(|deadline| deadline > now), "the loop would spin");
        check_outputs(&mut server, now);
    }
    server.handle(now, ServerInput::Shutdown);
    // A caller that has not proved its address is only forgotten.
    now += Time::from_secs(60);
    server.handle(now, ServerInput::Tick);
    check_outputs(&mut server, now);
    assert_eq!(server.poll_timeout(), None, "something was left behind");
});
