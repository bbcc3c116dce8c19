//! The scripts that end once the program is connected.

use std::net::Ipv4Addr;
use std::time::Duration;

use super::link::DatagramKind::{Sync1, Sync2};
use super::opponent::PeerOpponent;
use super::opponent::PeerStep::{
    self, Acknowledges, ClaimsOurAddress, Connects, CrossCalls, IsFirst, KeptItsNonce, Lose,
    SaysHello, Sends, SentAtMost, Set, StartCounting,
};
use crate::game::Side::{self, First as X, Second as O};
use crate::grader::judge::Step::{Listens, Open, Settle, Start, Wait, Wire};
use crate::grader::judge::{PortPlan, Script, Scripts, SocketId};

pub type PeerScript = Script<PeerOpponent>;

/// As a count of losses.
pub const ALL: u32 = u32::MAX;
/// A program that fails one of these cannot connect at all.
pub const BASICS: &[&str] = &["handshake", "hello"];
pub const NO_CONNECTION: &str = "its syncs or its packets are not as PROTOCOL.md lays them out";
/// Longer than the early copies of a datagram, and than the usual gap between repeats.
pub const OUTAGE: Duration = Duration::from_millis(300);

const CALL: PeerStep = Set(|link, _| link.is_calling = true);

pub fn build(scripts: impl IntoIterator<Item = PeerScript>) -> Scripts {
    scripts.into_iter().map(PeerScript::build).collect()
}

/// Both are at 127.0.0.1, so the ports decide which side the program has.
fn prepared(side: Side) -> PeerScript {
    let title = if side == X { "with the higher port" } else { "with the lower port" };
    Script::new(title, PortPlan::Free { program_is_higher: side == X })
}

fn start(script: PeerScript) -> PeerScript {
    script.then([Start("127.0.0.1:{opponent} --port {program}".into())])
}

/// The opponent listens, after `setup`, and the program starts.
pub fn started(side: Side, setup: impl IntoIterator<Item = PeerStep>) -> PeerScript {
    start(prepared(side).then([Open(SocketId::Opponent)]).wire(setup))
}

impl PeerScript {
    /// Counts what the program sends in a period that begins so long after its first datagram.
    pub fn slows_down(self, after: Duration, period: Duration, rate: u32) -> Self {
        // The program's timer for its last fast repeat may be a little late.
        self.then([Wait(after + Duration::from_millis(250)), Wire(StartCounting), Wait(period)])
            .note(format!("answered nothing for {} s", after.as_secs()))
            .test("it must lengthen the gap between its repeats while nothing answers")
            .wire([SentAtMost(rate)])
    }
}

pub fn handshake() -> Scripts {
    let script = started(X, [])
        .test("it must send a sync-1 to HOST:PORT, laid out as in PROTOCOL.md")
        .wire([Sends(Sync1)])
        .note("answered its sync-1")
        .test("it must send a sync-2 that echoes our nonce, and claims the receiver's address")
        .wire([ClaimsOurAddress]);
    build([script])
}

pub fn hello() -> Scripts {
    let script = |side| {
        started(side, [])
            .note("answered its sync-1")
            .given(&["handshake"], "compare its first packet with the worked example")
            .wire([Connects, SaysHello])
            .note("sent a hello")
            .given(&["handshake"], "it must answer each data packet at once, with the new ack")
            .wire([Acknowledges])
    };
    build([X, O].map(script))
}

pub fn starts_first() -> Scripts {
    let cause = "a refused datagram (ECONNREFUSED) only means that the peer has not started yet";
    let script = start(prepared(X))
        .given(&["handshake", "hello", "lost-sync-1"], cause)
        .then([Listens, Settle, Wait(OUTAGE), Open(SocketId::Opponent)])
        .note("started 0.3 s after it")
        .wire([Connects]);
    build([script])
}

pub fn starts_second() -> Scripts {
    let script = started(O, [CALL, Lose(Sync1, ALL)])
        .note("called it")
        .given(BASICS, "it must answer a sync-1 with a sync-2, even while it is calling")
        .wire([Connects, Acknowledges]);
    build([script])
}

pub fn simultaneous() -> Scripts {
    let script = |side| {
        started(side, [Lose(Sync1, ALL)])
            .given(BASICS, NO_CONNECTION)
            .wire([Sends(Sync1), CrossCalls])
            .note("sent a sync-1 that crossed its own")
            .given(BASICS, "it must answer with the nonce of its own sync-1, and keep that nonce")
            .wire([Connects, Acknowledges, KeptItsNonce])
    };
    build([X, O].map(script))
}

pub fn lost_sync_1() -> Scripts {
    let script = started(X, [Lose(Sync1, 2)])
        .note("lost its first two sync-1s")
        .given(BASICS, "it must send its sync-1 again every 100 ms until it is connected");
    build([script.wire([Connects])])
}

pub fn lost_sync_2() -> Scripts {
    let excuses = &["handshake", "hello", "lost-sync-1", "starts-second"];
    let case = |side, setup: Vec<PeerStep>, did: &str, cause| {
        started(side, setup).note(did).given(excuses, cause).wire([Connects, Acknowledges])
    };
    let ours_once = Set(|link, _| link.outgoing_losses[Sync2 as usize] = 1);
    let ours_always = || Set(|link, _| link.outgoing_losses[Sync2 as usize] = ALL);
    let by_packet = |side| {
        let cause = "a packet with the right connection id completes the handshake";
        case(side, vec![CALL, ours_always()], "called, lost our sync-2 and sent a hello", cause)
            .test("a side that is connected by a packet takes the opposite of its first flag")
            .wire([IsFirst(side == X)])
    };
    let again = "it must answer every sync-1, and not only the first";
    build([
        case(
            X,
            vec![ours_once],
            "lost our first sync-2",
            "it must go on calling until it is answered",
        ),
        case(X, vec![Lose(Sync2, ALL)], "lost its sync-2", "it must send its hello at once"),
        case(X, vec![CALL, Lose(Sync1, ALL), Lose(Sync2, 1)], "called, and lost its sync-2", again),
        by_packet(X),
        by_packet(O),
    ])
}

pub fn who_is_x() -> Scripts {
    let case = |side, setup: PeerStep, is_first, did: &str| {
        started(side, [setup])
            .given(BASICS, NO_CONNECTION)
            .wire([Connects])
            .note(did)
            .given(BASICS, "it must compare the two claims, and never its own socket's address")
            .wire([IsFirst(is_first)])
    };
    let truly = || Set(|_, _| {});
    // As behind NAT. The address is only named, and nothing is sent to it.
    let higher_ip = Set(|link, _| link.claim = Some((Ipv4Addr::new(127, 0, 1, 0), 1).into()));
    let tied = Set(|link, traffic| {
        link.claim = Some((Ipv4Addr::LOCALHOST, traffic.ports.opponent).into());
        link.nonce = u64::MAX;
    });
    build([
        case(X, truly(), true, "claimed its true address"),
        case(O, truly(), false, "claimed its true address"),
        case(O, higher_ip, true, "claimed that it is at the higher IP 127.0.1.0"),
        case(X, tied, false, "claimed that it has our own address, and had the higher nonce"),
    ])
}

pub fn polite_calls() -> Scripts {
    let script = started(X, [Lose(Sync1, ALL)]).given(BASICS, NO_CONNECTION).wire([Sends(Sync1)]);
    build([script.slows_down(Duration::from_secs(2), Duration::from_millis(1500), 4)])
}
