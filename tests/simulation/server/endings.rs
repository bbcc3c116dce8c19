//! Our clients at our referees. However endings cross, all three agree on one result.

use t3::app::protocol::client::{ClientRules, RefereeClient};
use t3::app::protocol::peer::{Peer, Settings};
use t3::app::protocol::server_codec::ServiceRules;
use t3::app::protocol::{chess, text, tttp};
use t3::app::server::ServerInput;
use t3::app::session::{Command, Protocol};
use t3::game::{Kind, Level};
use t3::link::Config;

use super::rig::{Rig, events, ms, new_client};
use crate::stepping::Simulation;

type Dialect = (&'static ServiceRules, &'static ClientRules, &'static [&'static str]);

/// In each, the last move wins for the second player.
const ROW: &[&str] = &["C3", "A1", "B1", "A2", "B2", "A3"];
static DIALECTS: [Dialect; 3] = [
    (&text::SERVICE, &text::CLIENT, ROW),
    (&tttp::SERVICE, &tttp::CLIENT, ROW),
    (&chess::SERVICE, &chess::CLIENT, &["f2:f3", "e7:e5", "g2:g4", "d8:h4"]),
];

struct Table {
    rig: Rig,
    clients: [RefereeClient; 2],
}

impl Table {
    /// The clocks have a minute each.
    fn after(service: &'static ServiceRules, rules: &'static ClientRules, moves: &[&str]) -> Self {
        let mut rig = Rig::new(|config| config.clock = Some(ms(60_000)));
        assert_eq!([1, 2].map(|host| rig.connect(service, host)), [0, 1]);
        let mut table = Self { rig, clients: [(); 2].map(|()| new_client(rules, None)) };
        table.exchange();
        table.rig.run_for(ms(100));
        table.clients.iter_mut().for_each(|client| client.handle_timeout(ms(100)));
        for (number, text) in moves.iter().enumerate() {
            table.command(number % 2, Command::Move(text.to_string()));
            table.exchange();
        }
        table
    }

    /// The server gets it at once. The clients hear nothing until the next exchange.
    fn command(&mut self, id: usize, command: Command) {
        self.clients[id].command(self.rig.now, command);
        self.transmit(id);
    }

    fn transmit(&mut self, id: usize) {
        while let Some(bytes) = self.clients[id].poll_transmit() {
            self.rig.send(id, bytes);
        }
        if self.clients[id].has_said_all() {
            self.rig.close(id);
        }
    }

    fn exchange(&mut self) {
        for id in [0, 1, 0, 1, 0, 1] {
            let inbox = &mut self.rig.inboxes[id];
            let bytes = std::mem::take(&mut inbox.bytes);
            if self.clients[id].exit().is_none() && (inbox.is_closed || !bytes.is_empty()) {
                self.clients[id].handle_bytes(self.rig.now, &bytes, inbox.is_closed);
            }
            self.transmit(id);
        }
    }

    /// Each client's verdict, and the server's one record.
    fn results(mut self) -> ([String; 2], String) {
        self.exchange();
        assert_eq!(self.rig.records.len(), 1, "{:?}", self.rig.records);
        let verdict = |mut client| {
            let end = events(&mut client).pop().unwrap();
            end.split(' ').next().unwrap().to_owned()
        };
        (self.clients.map(verdict), self.rig.records.remove(0))
    }
}

#[test]
fn a_resignation_or_a_quit_that_crosses_the_last_move_changes_nothing() {
    for (service, rules, moves) in DIALECTS {
        for (leaver, command) in
            [0, 1].into_iter().flat_map(|id| [(id, Command::Resign), (id, Command::Quit)])
        {
            let (last, earlier) = moves.split_last().unwrap();
            let mut table = Table::after(service, rules, earlier);
            table.command(1, Command::Move(last.to_string()));
            table.command(leaver, command.clone());
            let (verdicts, record) = table.results();
            assert_eq!(verdicts, ["loss", "win"], "{leaver} {command:?} {record}");
            assert!(record.contains(&format!("{last}]")), "{record}");
        }
    }
}

#[test]
fn a_winning_move_or_a_resignation_that_crosses_the_clock_is_too_late() {
    for (service, rules, moves) in DIALECTS {
        let (last, earlier) = moves.split_last().unwrap();
        for (id, command) in [(1, Command::Move(last.to_string())), (0, Command::Resign)] {
            let mut table = Table::after(service, rules, earlier);
            table.rig.run_for(ms(60_000));
            table.command(id, command.clone());
            let (verdicts, record) = table.results();
            assert_eq!(verdicts, ["win", "loss"], "{command:?} {record}");
            assert!(record.contains("wins (out of time)"), "{record}");
        }
    }
}

#[test]
fn of_two_resignations_that_cross_the_first_counts() {
    for (service, rules, moves) in DIALECTS {
        let mut table = Table::after(service, rules, &moves[..2]);
        table.command(0, Command::Resign);
        table.command(1, Command::Resign);
        // TTTP tells the winner only that its opponent has left.
        let second = if service.name == "tttp" { "abandoned" } else { "win" };
        assert_eq!(table.results().0, ["loss", second], "{}", service.name);
    }
}

/// White is then to move, and black has a bare king.
const TO_A_BARE_KING: &str = "\
    g1:f3 d7:d5 b1:c3 c8:h3 g2:h3 d8:d7 f3:e5 f7:f6 e5:d7 f6:f5 d7:f8 a7:a6 f8:e6 b7:b5 e6:c7 \
    e8:f8 c7:a8 g7:g6 c3:d5 g6:g5 a8:b6 f8:e8 d2:d4 f5:f4 h3:h4 e8:d8 h4:g5 h7:h6 c1:f4 e7:e5 \
    f4:e5 b5:b4 e5:h8 g8:e7 h8:f6 b4:b3 f6:e7 d8:e8 a2:b3 h6:g5 e7:g5 b8:c6 a1:a6 c6:e7 g5:e7 \
    e8:f7";

#[test]
fn a_bare_king_draws_on_time_and_a_shutdown_is_not_taken_for_that() {
    let moves = Vec::from_iter(TO_A_BARE_KING.split(' '));
    let mut table = Table::after(&chess::SERVICE, &chess::CLIENT, &moves);
    table.rig.run_for(ms(60_000));
    let (verdicts, record) = table.results();
    assert!(
        verdicts == ["draw"; 2] && record.contains("draw (out of time)"),
        "{verdicts:?} {record}"
    );

    let mut table = Table::after(&chess::SERVICE, &chess::CLIENT, &moves);
    table.rig.handle(ServerInput::Shutdown);
    assert_eq!(table.results().0, ["abandoned"; 2]);
}

#[test]
fn a_shutdown_records_the_game_of_a_caller_that_never_answers() {
    let mut rig = Rig::new(|_| ());
    let caller = rig.call(1, t3::game::Kind::TicTacToe, None);
    rig.peers.remove(&caller);
    rig.handle(ServerInput::Shutdown);
    rig.handle(ServerInput::StopWaiting);
    assert!(rig.records.len() == 1 && rig.records[0].contains("abandoned (shutdown)"));
}

#[test]
fn telnet_s_options_are_no_part_of_a_name_or_a_command() {
    const PUTTY: &[u8] =
        b"\xff\xfb\x1f\xff\xfb\x20\xff\xfd\x00\xff\xfa\x1f\x00\x0a\xff\xff\xff\xf0";
    let mut rig = Rig::new(|_| ());
    let [ada, bob] = [1, 2].map(|host| rig.connect(&chess::SERVICE, host));
    let [x, _] = [1, 2].map(|host| rig.connect(&text::SERVICE, host));
    for id in [ada, x] {
        PUTTY.iter().for_each(|&byte| rig.send(id, [byte]));
    }
    rig.send(ada, "Ada\r\0");
    rig.send(bob, "Bob\r\n");
    rig.send(x, b"MA\xff\xf11\r\n");
    rig.close(bob);
    assert!(rig.records[0].contains("\"Ada\"") && rig.records[0].contains("\"Bob\""));
    assert!(rig.heard(x, "A|X|") && !rig.heard(x, "Invalid"));
}

#[test]
fn a_clock_waits_for_its_sides_first_move() {
    for (service, rules, moves) in DIALECTS {
        let mut table = Table::after(service, rules, &[]);
        for (id, text) in moves[..2].iter().enumerate() {
            table.rig.run_for(ms(100_000));
            table.command(id, Command::Move(text.to_string()));
            table.exchange();
        }
        table.rig.run_for(ms(59_000));
        assert_eq!(table.rig.records, [""; 0], "{}", service.name);
        table.rig.run_for(ms(2_000));
        assert!(table.results().1.contains("out of time"));
    }
}

#[test]
fn a_callers_clock_waits_for_its_first_move_and_again_after_a_restart() {
    let mut rig = Rig::new(|config| config.clock = Some(ms(10_000)));
    let caller = rig.call(1, Kind::TicTacToe, None);
    let move_after_a_minute = |rig: &mut Rig| {
        rig.run_for(ms(60_000));
        assert!(rig.is_playing(caller) && rig.records.is_empty(), "{:?}", rig.records);
        let peer = rig.peers.get_mut(&caller).unwrap();
        peer.command(rig.now, Command::Move(peer.state().game.suggest(Level::Perfect, 0).unwrap()));
        rig.flush(caller);
    };
    move_after_a_minute(&mut rig);
    let config = Config::calling(rig.peers[&caller].link().peer());
    let settings = Settings::new(Some(Kind::TicTacToe), 1);
    rig.peers.insert(caller, Peer::new(rig.now, config, settings, [7; 32]));
    rig.flush(caller);
    move_after_a_minute(&mut rig);
    rig.run_for(ms(15_000));
    assert!(rig.records[0].contains("out of time"), "{:?}", rig.records);
}
