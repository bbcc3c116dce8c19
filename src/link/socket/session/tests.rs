//! Two sessions in virtual time.

use std::net::SocketAddr;

use super::*;

const SECOND: Duration = Duration::from_secs(1);
const DELAY: Duration = Duration::from_millis(5);

fn address(side: usize) -> SocketAddr {
    ([192, 0, 2, 1 + side as u8], 1).into()
}

fn caller(now: Time, seed: u8) -> Session {
    Session::new(Link::new(now, Config::calling([address(1)]), [seed; 32]))
}

struct Pair {
    now: Time,
    sessions: [Session; 2],
    is_cut: bool,
}

impl Pair {
    fn connected() -> Self {
        Self::connected_at(Time::ZERO)
    }

    fn connected_at(now: Time) -> Self {
        let sessions = [caller(now, 0), Session::new(patient_listener())];
        let mut pair = Self { now, sessions, is_cut: false };
        pair.run_for(SECOND);
        assert!(pair.sessions.iter().all(|session| session.first.is_some()));
        pair
    }

    fn run_for(&mut self, time: Duration) {
        let end = self.now + time;
        while self.now < end {
            let sent = self.sessions.each_mut().map(|session| {
                session.link.handle_timeout(self.now);
                session.advance(self.now, |_| ());
                Vec::from_iter(std::iter::from_fn(|| session.link.poll_transmit(self.now)))
            });
            self.now += DELAY;
            for (from, transmits) in sent.into_iter().enumerate().filter(|_| !self.is_cut) {
                for transmit in transmits {
                    let link = &mut self.sessions[1 - from].link;
                    link.handle_datagram(self.now, address(from), &transmit.bytes);
                }
            }
        }
    }

    fn send(&mut self, message: &[u8]) {
        self.sessions[0].try_send(|link| link.send(self.now, message)).unwrap();
    }

    /// Eight megabytes, of which the peer's link can hold only six.
    fn send_more_than_fits(&mut self) {
        for _ in 0..8 {
            self.send(&vec![7; 1_000_000]);
            self.run_for(SECOND);
        }
    }

    fn recv(&mut self, side: usize) -> Result<Option<Vec<u8>>, SocketError> {
        let outcome = self.sessions[side].try_recv().map(|it| it.map(|(_, message)| message));
        self.run_for(SECOND);
        outcome
    }

    fn close(&mut self) {
        self.sessions[0].drop_reader();
        self.sessions[0].close();
    }
}

const RESET: SocketError = SocketError::Ended(Ending::Reset);

#[test]
fn a_close_waits_for_a_live_reader_however_long_it_pauses() {
    for pause in [40, 400] {
        let mut pair = Pair::connected();
        pair.send_more_than_fits();
        pair.close();
        pair.run_for(pause * SECOND);
        assert!(!pair.sessions[0].has_ended());
        (0..8).for_each(|_| assert_eq!(pair.recv(1).unwrap().unwrap().len(), 1_000_000));
        assert_eq!(pair.recv(1), Ok(None));
        assert!(pair.sessions[0].has_ended());
        assert_eq!(pair.sessions[0].try_flush(), Ok(()));
    }
}

#[test]
fn a_close_gives_up_on_a_peer_that_is_gone() {
    let mut pair = Pair::connected();
    pair.is_cut = true;
    pair.send(b"lost");
    pair.close();
    pair.run_for(PATIENCE);
    assert!(!pair.sessions[0].has_ended());
    pair.run_for(5 * SECOND);
    assert!(pair.sessions[0].has_ended());
    assert_eq!(pair.sessions[0].try_flush(), Err(SocketError::Undelivered { messages: 1 }));
}

#[test]
fn a_drop_that_cannot_deliver_is_a_reset_after_what_did_arrive() {
    let mut pair = Pair::connected();
    pair.send_more_than_fits();
    pair.sessions[0].abandon(pair.now);
    pair.run_for(DROP_PATIENCE + SECOND);
    assert!(pair.sessions.iter().all(Session::has_ended));
    (0..6).for_each(|_| assert!(pair.recv(1).unwrap().is_some()));
    assert_eq!(pair.recv(1), Err(RESET));
}

#[test]
fn a_drop_is_a_close_only_if_every_message_was_read() {
    for (read, expected) in [(1, Err(RESET)), (2, Ok(None))] {
        let mut pair = Pair::connected();
        (0..2).for_each(|_| pair.send(b"move"));
        pair.run_for(SECOND);
        (0..read).for_each(|_| _ = pair.recv(1));
        pair.sessions[1].abandon(pair.now);
        pair.run_for(SECOND);
        assert_eq!(pair.recv(0), expected);
        assert_eq!(pair.sessions[0].try_flush(), expected.map(drop));
    }
}

#[test]
fn a_message_that_crosses_the_close_of_a_dropped_socket_is_not_reported_as_delivered() {
    let mut pair = Pair::connected();
    pair.sessions[1].abandon(pair.now);
    pair.send(b"too late");
    pair.run_for(5 * SECOND);
    assert_eq!(pair.sessions[0].try_flush(), Err(RESET));
}

#[test]
fn a_reader_sees_an_end_after_its_own_close_only_if_the_peer_has_answered() {
    for (is_cut, wanted) in [(false, Ok(None)), (true, Err(SocketError::Ended(Ending::TimedOut)))] {
        let mut pair = Pair::connected();
        pair.is_cut = is_cut;
        pair.sessions[0].close();
        pair.run_for(40 * SECOND);
        assert_eq!(pair.recv(0), wanted);
    }
}

#[test]
fn a_listener_waits_for_hours_and_then_has_the_usual_timeout() {
    let mut listener = patient_listener();
    listener.handle_timeout(36_000 * SECOND);
    assert_eq!((listener.ending(), listener.poll_timeout()), (None, None));

    let mut pair = Pair::connected_at(36_000 * SECOND);
    pair.is_cut = true;
    pair.run_for(310 * SECOND);
    assert_eq!(pair.recv(1), Err(SocketError::Ended(Ending::TimedOut)));
}

#[test]
fn a_restart_is_told_once_to_a_socket_and_once_to_each_half() {
    for is_split in [false, true] {
        let mut pair = Pair::connected();
        pair.sessions[1].is_split = is_split;
        pair.sessions[0] = caller(pair.now, 9);
        pair.run_for(SECOND);
        pair.send(b"again");
        pair.run_for(SECOND);
        assert_eq!(pair.recv(1), Err(SocketError::Restarted));
        assert_eq!(pair.recv(1), Ok(Some(b"again".to_vec())));
        assert_eq!(pair.sessions[1].try_flush().is_err(), is_split);
        assert_eq!(pair.sessions[1].try_flush(), Ok(()));
    }
}

#[test]
fn an_idle_session_has_few_deadlines() {
    let mut pair = Pair::connected();
    let mut deadlines = Vec::new();
    for _ in 0..2000 {
        pair.run_for(DELAY);
        deadlines.extend(pair.sessions[0].poll_timeout().filter(|&at| at <= pair.now));
    }
    assert!(deadlines.len() <= 20, "{} in ten seconds", deadlines.len());
}
