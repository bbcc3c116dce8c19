//! Makes the link for one pipe, and puts its news into words.

use std::io::ErrorKind;
use std::net::{SocketAddr, UdpSocket};
use std::time::Duration;

use super::Reporter;
use super::advice::{WRONG_SECRET, link_failure};
use crate::app::failure::Failure;
use crate::app::os::{Udp, address};
use crate::app::run::tap::{Tap, TapConfig, Tapped};
use crate::app::session::Exit;
use crate::link::layer::{Direct, Layer};
use crate::link::socket::{Notice, OnNotice, Pending, new_link};
use crate::link::{Config, Control, Event, Reason, Secret, Socket};
use crate::meet::io::Hosts;
use crate::meet::{self, MeetConfig, MeetEvent};

/// A service and its callers outlast this much silence, so that a laptop can sleep for a weekend.
pub(super) const SERVICE_TIMEOUT: Duration = Duration::from_secs(3 * 24 * 3600);
/// A call that has had no answer for this long is worth a word.
const SLOW_CALL: Duration = Duration::from_secs(2);

/// What holds for every link of this run.
#[derive(Debug, Clone)]
pub struct Terms {
    pub secret: Secret,
    /// `--timeout`, if it was given. Zero is never.
    pub timeout: Option<Duration>,
    pub tap: TapConfig,
    /// Say nothing but what has failed.
    pub is_quiet: bool,
}

impl Terms {
    /// The silence that ends a link, where that is `usual` unless the user has said otherwise.
    pub fn timeout_or(&self, usual: Option<Duration>) -> Option<Duration> {
        self.timeout.map_or(usual, |given| Some(given).filter(|time| !time.is_zero()))
    }

    pub(super) fn config(&self, peer: Vec<SocketAddr>) -> Config {
        let mut config = Config::calling(peer);
        config.timeout = self.timeout_or(config.timeout);
        config.secret = Some(self.secret.clone());
        config
    }

    pub(super) fn tapped(&self, above: Box<dyn Layer>) -> Box<dyn Layer> {
        Box::new(Tapped { tap: Tap::new(self.tap, 0, meet::wire::describe), above })
    }
}

/// How a pipe finds its other side.
pub enum Way {
    Code(Udp, MeetConfig, Hosts),
    Call(Udp, Vec<SocketAddr>),
    Listen(Udp),
}

/// A link that may have no peer yet.
pub(super) struct Call {
    pending: Pending,
    /// For a call by address.
    probe: Option<PortProbe>,
}

impl Way {
    pub(super) fn start(self, terms: &Terms, reporter: &Reporter) -> Result<Call, Failure> {
        let (udp, peer) = match self {
            Self::Code(udp, config, hosts) => return meet(udp, config, hosts, terms, reporter),
            Self::Call(udp, addresses) => (udp, addresses),
            Self::Listen(udp) => (udp, Vec::new()),
        };
        let probe = peer.first().and_then(|&address| PortProbe::send(udp.address, address));
        let is_patient = peer.is_empty() && terms.timeout.is_none();
        let mut link = new_link(&udp, terms.config(peer));
        if is_patient {
            link.wait_for_ever();
        }
        let reporter = reporter.clone();
        let on_notice: OnNotice = Box::new(move |notice| {
            if let Some(text) = news_of_silence(&notice).or_else(|| news_of_addresses(notice)) {
                reporter.note(text);
            }
        });
        let layer = terms.tapped(Box::new(Direct));
        let pending = Pending::start(udp.0, link, |_, _| Ok(layer), on_notice)?;
        Ok(Call::new(pending, probe))
    }
}

/// A meeting says in its own words who calls and where the peer is. It also tries addresses that
/// lead nowhere, so a failed send is no news.
fn meet(
    udp: Udp,
    config: MeetConfig,
    hosts: Hosts,
    terms: &Terms,
    reporter: &Reporter,
) -> Result<Call, Failure> {
    let listener = {
        let reporter = reporter.clone();
        Box::new(move |event| {
            if let MeetEvent::Note(text) = event {
                reporter.note(text);
            }
        })
    };
    let reporter = reporter.clone();
    let on_notice: OnNotice = Box::new(move |notice| {
        if let Some(text) = news_of_silence(&notice) {
            reporter.note(text);
        }
    });
    let (secret, wrap) = (terms.secret.clone(), |layer| terms.tapped(layer));
    Ok(Call::new(meet::start(udp.0, config, hosts, secret, listener, wrap, on_notice)?, None))
}

fn news_of_silence(notice: &Notice) -> Option<String> {
    match notice {
        Notice::Event(Event::Silent(_)) => {
            Some("The other side does not answer. Still trying.".into())
        }
        Notice::Event(Event::Restored) => Some("The other side answers again.".into()),
        _ => None,
    }
}

fn news_of_addresses(notice: Notice) -> Option<String> {
    match notice {
        Notice::SendsFail(text) => Some(text),
        Notice::Event(Event::PeerMoved(address)) => {
            Some(format!("The other side is now at {address}."))
        }
        Notice::Event(Event::TurnedAway { caller, reason: Reason::Secret }) => {
            Some(format!("No pipe with {caller}: {WRONG_SECRET}."))
        }
        Notice::Event(_) => None,
    }
}

impl Call {
    fn new(pending: Pending, probe: Option<PortProbe>) -> Self {
        // A new run of the other side could not go on with a transfer, and a stranger must not.
        pending.control().forbid_takeover();
        Self { pending, probe }
    }

    pub fn control(&self) -> Control {
        self.pending.control()
    }

    /// Waits for the other side, and says why it may not be answering.
    pub fn wait(self, reporter: &Reporter) -> Result<Socket, Failure> {
        let Self { pending, probe } = self;
        let is_slow = probe.is_some() && !pending.has_answer_within(SLOW_CALL);
        let closed_port = probe.as_ref().filter(|probe| probe.was_refused()).map(|it| it.address);
        let nobody_listens = closed_port.map(|address| {
            let (host, port) = (address.ip(), address.port());
            format!("listens on UDP port {port} of {host}: start t3 pipe --listen there")
        });
        if let Some(probe) = probe.filter(|_| is_slow) {
            // This is shown even with `--quiet`, or ssh would only hang.
            reporter.report(super::Report::Error(match &nobody_listens {
                Some(text) => format!("Nobody {text}. Still trying."),
                None => format!(
                    "No answer from {}: check that t3 pipe runs there, and that UDP gets through. Still trying.",
                    probe.address
                ),
            }));
        }
        pending.wait().map_err(|error| match nobody_listens {
            Some(text) if error.kind() == ErrorKind::TimedOut => {
                Failure { exit: Exit::PeerGone, message: format!("nobody {text}") }
            }
            _ => link_failure(error),
        })
    }
}

/// Finds out whether a port is closed. Only a connected socket hears the ICMP error that says so,
/// and a link's socket is not connected. The probe goes first, because hosts send few such errors.
struct PortProbe {
    socket: UdpSocket,
    address: SocketAddr,
}

impl PortProbe {
    fn send(local: SocketAddr, address: SocketAddr) -> Option<Self> {
        let ip = if local.ip().is_unspecified() { address::any_like(address) } else { local.ip() };
        let socket = UdpSocket::bind((ip, 0)).ok()?;
        socket.connect(address).ok()?;
        socket.set_nonblocking(true).ok()?;
        socket.send(&[]).ok()?;
        Some(Self { socket, address })
    }

    fn was_refused(&self) -> bool {
        self.socket
            .recv(&mut [0])
            .is_err_and(|error| crate::app::os::lab_sender::is_refusal(&error))
    }
}
