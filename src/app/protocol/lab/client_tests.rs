//! The lab client in virtual time.

use std::net::SocketAddr;
use std::time::Duration;

use super::{LabClient, LabConfig, Role};
use crate::Time;
use crate::app::session::{Command, Exit, GameEvent, Protocol};

/// An acceptor that has been invited.
struct Acceptor {
    lab: LabClient,
    now: Time,
}

fn remote() -> SocketAddr {
    SocketAddr::from(([127, 0, 0, 1], 4096))
}

impl Acceptor {
    fn new(strict: bool) -> Self {
        let config = LabConfig {
            role: Role::Accept,
            remote: remote(),
            remote_ips: vec![remote().ip()],
            strict,
            no_wait: false,
            games: 1,
            timeout: Some(Duration::from_secs(10)),
        };
        Self { lab: LabClient::new(Time::ZERO, config), now: Time::ZERO }.play("<invite")
    }

    /// `A1` is typed here, and `<A1` arrives.
    fn play(mut self, steps: &str) -> Self {
        for step in steps.split(' ') {
            match step.strip_prefix('<') {
                Some(text) => {
                    self.lab.handle_datagram(self.now, remote(), format!("{text}\0").as_bytes());
                }
                None => self.lab.command(self.now, Command::Move(step.into())),
            }
        }
        self
    }

    /// Lets time pass until it exits. Returns its status, and its notes and the end's detail.
    fn finish(mut self) -> (Exit, String) {
        while self.lab.exit().is_none() {
            self.now = self.lab.poll_timeout().expect("it would wait for ever");
            self.lab.handle_timeout(self.now);
        }
        let said = std::iter::from_fn(|| self.lab.poll_event()).filter_map(|event| match event {
            GameEvent::Note(text) => Some(text),
            GameEvent::Ended(end) => end.detail,
            _ => None,
        });
        let said = Vec::from_iter(said).join("\n");
        (self.lab.exit().unwrap(), said)
    }

    #[track_caller]
    fn expect(self, status: Exit, words: &str, never: &str) {
        let (exit, said) = self.finish();
        assert!(exit == status && said.contains(words) && !said.contains(never), "{exit:?} {said}");
    }
}

#[test]
fn a_first_move_that_is_refused_is_sent_three_times_in_all() {
    let Acceptor { mut lab, mut now } = Acceptor::new(true).play("A1");
    let mut sent = Vec::new();
    while let Some(bytes) = lab.poll_transmit() {
        sent.push(bytes);
        lab.handle_refusal(now);
        now += Duration::from_millis(100);
        lab.handle_timeout(now);
    }
    assert_eq!((sent, lab.exit()), (vec![b"A1\0".to_vec(); 3], Some(Exit::PeerGone)));
}

#[test]
fn a_square_played_again_after_our_answer_is_taken_and_a_copy_is_only_a_copy() {
    for strict in [false, true] {
        let replayed = Acceptor::new(strict).play("A1 <B1 A2 <B1");
        replayed.expect(Exit::PeerAtFault, "B1 is already taken", "only once");
    }
    for copied in ["A1 <B1 <B1 A2 <B2 A3", "A1 <B1 A2 <B1 <B2 A3"] {
        Acceptor::new(false).play(copied).expect(Exit::Result, "only once", "taken");
    }
    Acceptor::new(true).play("A1 <B1 <B1").expect(Exit::PeerAtFault, "only once", "taken");
}

#[test]
fn only_strict_minds_a_move_after_the_end() {
    let won = |strict| Acceptor::new(strict).play("A1 <B1 A2 <B2 A3");
    won(true).play("<C1").expect(Exit::PeerAtFault, "the game was over", "turn");
    won(true).expect(Exit::Result, "", "over");
    won(false).play("<C1").expect(Exit::Result, "", "over");
}

#[test]
fn a_move_that_we_dropped_ourselves_is_not_blamed_on_the_other_program() {
    let mut acceptor = Acceptor::new(false).play("A1");
    acceptor.lab.handle_own_loss();
    acceptor.expect(Exit::PeerGone, "own fault flags dropped \"A1\\0\"", "sent nothing");
    Acceptor::new(false).play("A1").expect(Exit::PeerGone, "sent nothing", "fault flags");
}
