//! Forwarding for many connections at once. `--listen --to` turns each link into a TCP connection,
//! and `--from` turns each TCP connection into a link.

use std::collections::HashMap;
use std::io::{self, Write};
use std::net::{IpAddr, SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use super::advice::{WRONG_SECRET, link_failure};
use super::copy::{self, Counts, Role, STACK_SIZE};
use super::way::SERVICE_TIMEOUT;
use super::{GOODBYE_PATIENCE, MainThread, Report, Reporter, Terms, Way, tcp};
use crate::app::failure::Failure;
use crate::app::os::reactor::spawn;
use crate::app::os::socket::{bind_failure, descriptor_limit, raise_descriptor_limit};
use crate::app::os::{Udp, address};
use crate::app::session::Exit;
use crate::link::layer::Direct;
use crate::link::socket::{Notice, OnNotice};
use crate::link::{Control, Event, Listener, Reason, Socket};
use crate::util::limits::Bucket;

/// Links beyond the limit on callers: those that are being told that there is no room, and those
/// that have given way and are still saying goodbye.
const EXTRA_LINKS: usize = 64;
/// Descriptors that the process needs for itself.
const OWN_DESCRIPTORS: usize = 32;
/// With `--from`, a connection has its TCP socket, a UDP socket, a poll, a waker and a probe.
const DESCRIPTORS_FOR_A_CLIENT: usize = 5;
/// Anyone can call with a wrong secret, so those get a burst of lines and then one in each interval.
const WRONG_SECRET_LINES: (u32, Duration) = (10, Duration::from_secs(10));

/// The pipes that are running, each under a number of its own.
#[derive(Default)]
struct Callers {
    links: HashMap<u64, Caller>,
    last_number: u64,
}

struct Caller {
    control: Control,
    /// Why the service has ended this link, if it has.
    why_dropped: Arc<OnceLock<&'static str>>,
}

impl Caller {
    fn drop_because(&self, why: &'static str) {
        // A link that had ended already has an outcome of its own.
        if !self.control.has_ended() {
            self.why_dropped.get_or_init(|| why);
        }
        self.control.abort();
    }
}

struct Service {
    callers: Mutex<Callers>,
    max_callers: usize,
    terms: Terms,
    reporter: Reporter,
}

/// `--listen --to`. With `once`, it serves one caller and gives that pipe's outcome.
pub fn serve(
    udp: Udp,
    server: Vec<SocketAddr>,
    max_callers: usize,
    once: bool,
    terms: Terms,
) -> Result<Exit, Failure> {
    let (main, service) = Service::new(max_callers, 1, terms)?;
    let mut config = service.terms.config(Vec::new());
    config.timeout = service.terms.timeout_or(Some(SERVICE_TIMEOUT));
    let equip = {
        let (terms, reporter) = (service.terms.clone(), service.reporter.clone());
        let limit = Arc::new(Mutex::new((Bucket::default(), Instant::now())));
        Box::new(move || (terms.tapped(Box::new(Direct)), log_of_caller(&reporter, &limit)))
    };
    let listener = Listener::with_layers(udp.0, config, equip)?;
    listener.set_max_peers(if once { 1 } else { service.max_callers + EXTRA_LINKS });

    let accepting = service.clone();
    spawn("pipe service", move || {
        let outcome = if once {
            accepting.serve_one(listener, &server)
        } else {
            accepting.serve_all(&listener, server.into())
        };
        accepting.reporter.report(Report::Outcome(outcome));
    })?;
    service.run(main)
}

/// `--from`. `bind` is the local address for the links.
pub fn forward(
    from: SocketAddr,
    (host, port): (String, u16),
    bind: Option<IpAddr>,
    max_callers: usize,
    terms: Terms,
) -> Result<Exit, Failure> {
    // A mistake in the name is worth an error now, and not at the first connection.
    address::resolve(&host, port)?;
    let listener = listen(from).map_err(|error| bind_failure("TCP", from.port(), &error))?;
    if !terms.is_quiet {
        let local = listener.local_addr()?;
        writeln!(io::stderr(), "Forwarding to port {port} of {host}. Connect by TCP to {local}")
            .ok();
    }
    let (main, service) = Service::new(max_callers, DESCRIPTORS_FOR_A_CLIENT, terms)?;
    let accepting = service.clone();
    spawn("pipe service", move || {
        loop {
            let started = listener.accept().and_then(|(stream, client)| {
                tcp::prepare(&stream)?;
                let (service, host) = (accepting.clone(), host.clone());
                start_thread(move || {
                    let outcome = service.forward_one(stream, client, (&host, port), bind);
                    outcome.unwrap_or_else(|failure| service.log_failure(client, &failure));
                })
            });
            if let Err(error) = started {
                accepting
                    .reporter
                    .report(Report::Error(format!("Cannot take a connection: {error}")));
                thread::sleep(GOODBYE_PATIENCE);
            }
        }
    })?;
    service.run(main)
}

fn listen(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = tcp::socket_for(address)?;
    socket.set_reuse_address(cfg!(unix))?;
    socket.bind(&address::to_bind(address.ip(), address.port()).into())?;
    socket.listen(1024)?;
    Ok(socket.into())
}

fn start_thread(work: impl FnOnce() + Send + 'static) -> io::Result<()> {
    thread::Builder::new().name("pipe".into()).stack_size(STACK_SIZE).spawn(work).map(drop)
}

/// Logs where a caller moves to, and who is turned away.
fn log_of_caller(reporter: &Reporter, limit: &Arc<Mutex<(Bucket, Instant)>>) -> OnNotice {
    let (reporter, limit) = (reporter.clone(), limit.clone());
    let mut first_address = None;
    Box::new(move |notice| match notice {
        Notice::Event(&Event::Connected { peer, .. }) => first_address = Some(peer),
        Notice::Event(Event::PeerMoved(address)) => {
            if let Some(caller) = first_address {
                reporter.note(format!("{caller}: is now at {address}"));
            }
        }
        Notice::Event(Event::TurnedAway { caller, reason: Reason::Secret }) => {
            let (bucket, started) = &mut *limit.lock().unwrap_or_else(PoisonError::into_inner);
            if bucket.take(started.elapsed(), WRONG_SECRET_LINES.0, WRONG_SECRET_LINES.1) {
                reporter.note(format!("{caller}: turned away: {WRONG_SECRET}"));
            }
        }
        Notice::SendsFail(text) => reporter.note(text),
        Notice::Event(_) => {}
    })
}

impl Service {
    fn new(
        max_callers: usize,
        descriptors_each: usize,
        terms: Terms,
    ) -> io::Result<(MainThread, Arc<Self>)> {
        raise_descriptor_limit();
        let spare = descriptor_limit().map_or(usize::MAX, |it| it.saturating_sub(OWN_DESCRIPTORS));
        let max_callers = max_callers.min((spare / descriptors_each).max(1));
        let (main, reporter) = MainThread::new(terms.is_quiet)?;
        Ok((main, Arc::new(Self { callers: Mutex::default(), max_callers, terms, reporter })))
    }

    fn callers(&self) -> MutexGuard<'_, Callers> {
        self.callers.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Runs until a signal or an outcome, and then tells every caller.
    fn run(&self, mut main: MainThread) -> Result<Exit, Failure> {
        let outcome = main.until_outcome();
        let callers = std::mem::take(&mut self.callers().links);
        callers.values().for_each(|caller| caller.drop_because("the service is stopping"));
        if !callers.is_empty() {
            main.until_gone(Some(GOODBYE_PATIENCE))?;
        }
        main.signals.die_if_hung_up();
        outcome
    }

    fn serve_one(&self, listener: Listener, server: &[SocketAddr]) -> Result<(), Failure> {
        let patience = self.terms.timeout_or(None).unwrap_or(Duration::MAX);
        let socket = listener.accept_timeout(patience).map_err(link_failure)?;
        drop(listener);
        self.serve_caller(socket, server).1
    }

    fn serve_all(
        self: &Arc<Self>,
        listener: &Listener,
        server: Arc<[SocketAddr]>,
    ) -> Result<(), Failure> {
        loop {
            let socket = listener.accept().map_err(link_failure)?;
            let (service, server) = (self.clone(), server.clone());
            let started = start_thread(move || {
                if let (caller, Err(failure)) = service.serve_caller(socket, &server) {
                    service.log_failure(caller, &failure);
                }
            });
            if let Err(error) = started {
                self.reporter.report(Report::Error(format!("Cannot take a caller: {error}")));
            }
        }
    }

    /// Returns the caller's first address, under which it is logged, and the outcome.
    fn serve_caller(
        &self,
        socket: Socket,
        server: &[SocketAddr],
    ) -> (SocketAddr, Result<(), Failure>) {
        let caller = socket.peer().unwrap_or(socket.local_addr());
        let Some(place) = self.admit(socket.control()) else {
            let failure = self.full();
            copy::turn_away(socket, &failure.message);
            return (caller, Err(failure));
        };
        let open = || {
            let stream = tcp::connect(server)?;
            // The server's own log has only this address of ours, so this line joins the two.
            self.log(caller, &format!("connected to the server from {}", stream.local_addr()?));
            Ok(tcp::server_ends(stream))
        };
        (caller, self.copy(socket, caller, Role::Server, open, place))
    }

    fn forward_one(
        &self,
        stream: TcpStream,
        client: SocketAddr,
        (host, port): (&str, u16),
        bind: Option<IpAddr>,
    ) -> Result<(), Failure> {
        let udp = Udp::bind(bind, 0)?;
        let addresses = address::reachable(&udp, &address::resolve(host, port)?)?;
        let call = Way::Call(udp, addresses).start(&self.terms, &self.reporter)?;
        let Some(place) = self.admit(call.control()) else { return Err(self.full()) };
        let socket = call.wait(&self.reporter)?;
        self.log(client, "connected");
        self.copy(socket, client, Role::Plain, || Ok(tcp::client_ends(stream)), place)
    }

    fn copy(
        &self,
        socket: Socket,
        name: SocketAddr,
        role: Role,
        open: impl FnOnce() -> Result<copy::Ends, Failure>,
        place: Place,
    ) -> Result<(), Failure> {
        let counts = Arc::new(Counts::default());
        let (sender, outcome) = std::sync::mpsc::sync_channel(1);
        copy::run(socket, role, &self.terms, open, &counts, move |it| drop(sender.send(it)));
        if let Some(&why) = place.why_dropped.get() {
            return Err(Failure::local(why));
        }
        outcome.recv().unwrap_or(Ok(()))?;
        let (sent, received) = (counts.read.load(SeqCst), counts.written.load(SeqCst));
        self.log(name, &format!("ended, with {sent} bytes sent and {received} received"));
        Ok(())
    }

    /// Finds a link a place. If there is none, the link that has been silent the longest gives way.
    fn admit(&self, control: Control) -> Option<Place<'_>> {
        let mut callers = self.callers();
        if callers.links.len() >= self.max_callers {
            let silences = callers.links.iter().filter_map(|(&number, caller)| {
                // A link that has ended is only waiting to be taken off the list.
                let ended = caller.control.has_ended().then_some(Duration::MAX);
                Some((ended.or(caller.control.silent_for())?, number))
            });
            let (_, number) = silences.max()?;
            let silent = callers.links.remove(&number)?;
            silent.drop_because("it had been silent the longest, and has given way");
        }
        callers.last_number += 1;
        let number = callers.last_number;
        let why_dropped = Arc::new(OnceLock::new());
        callers.links.insert(number, Caller { control, why_dropped: why_dropped.clone() });
        Some(Place { service: self, number, why_dropped })
    }

    fn full(&self) -> Failure {
        let most = self.max_callers;
        Failure::local(format!(
            "all {most} places are in use: try again later, or raise --max-callers"
        ))
    }

    fn log(&self, caller: SocketAddr, text: &str) {
        self.reporter.report(Report::Note(format!("{caller}: {text}")));
    }

    fn log_failure(&self, caller: SocketAddr, failure: &Failure) {
        self.reporter.report(Report::Error(format!("{caller}: {failure}")));
    }
}

/// A link's entry among the callers, which goes when this is dropped.
struct Place<'a> {
    service: &'a Service,
    number: u64,
    why_dropped: Arc<OnceLock<&'static str>>,
}

impl Drop for Place<'_> {
    fn drop(&mut self) {
        self.service.callers().links.remove(&self.number);
    }
}
