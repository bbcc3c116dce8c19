//! Transfers on real sockets: their rate, and the CPU time of both sides together.
//!
//! t3 and quinn encrypt, and TCP does not. They take turns, and each figure is the median round's.

mod ours;
mod quic;
mod tcp;

use std::error::Error;
use std::net::{SocketAddr, UdpSocket};
use std::process::{Command, ExitCode};
use std::time::{Duration, Instant};
use std::{env, io};

use rustix::time::{ClockId, clock_gettime};

const USAGE: &str = "usage: sockets [--rate MBIT_PER_S] [--only NAME] [--job NUMBER] [MEGABYTES]";
const ROUNDS: usize = 5;
static BYTES: [u8; 1 << 20] = [7; 1 << 20];

type Outcome<T = ()> = Result<T, Box<dyn Error + Send + Sync>>;

/// Each of some peers connects to one port, sends so many messages of one size, and closes.
#[derive(Clone, Copy)]
struct Job {
    peers: usize,
    messages: usize,
    size: usize,
}

impl Job {
    fn message(&self) -> &'static [u8] {
        &BYTES[..self.size]
    }
}

/// Does the job, and returns the bytes that arrived.
type Transfer = fn(Job) -> Outcome<usize>;

const CONTESTANTS: [(&str, Transfer); 4] = [
    ("t3", ours::sockets),
    ("quinn", quic::transfer),
    ("TCP", tcp::transfer),
    ("t3 Link, with no sockets", ours::links),
];

fn jobs(megabytes: usize) -> [Job; 6] {
    let job =
        |peers, size, bytes: usize| Job { peers, messages: bytes.div_ceil(peers * size), size };
    let bytes = megabytes * 1_000_000;
    [
        job(1, 1 << 16, bytes),
        job(1, 777_777, bytes),
        job(1, 1000, bytes / 2),
        job(1, 37, bytes / 20),
        job(100, 20_000, bytes / 2),
        job(100, 300, 30_000),
    ]
}

/// With the buffers that t3 asks for, so that quinn has them too.
fn udp_socket() -> io::Result<UdpSocket> {
    udp_socket_at(([127, 0, 0, 1], 0).into())
}

fn udp_socket_at(address: SocketAddr) -> io::Result<UdpSocket> {
    let socket = UdpSocket::bind(address)?;
    socket2::SockRef::from(&socket).set_recv_buffer_size(4 << 20)?;
    socket2::SockRef::from(&socket).set_send_buffer_size(4 << 20)?;
    Ok(socket)
}

/// Runs `work` on so many threads at once, and adds up what they return.
fn on_threads(count: usize, work: impl Fn() -> Outcome<usize> + Sync) -> Outcome<usize> {
    std::thread::scope(|scope| {
        let threads = Vec::from_iter((0..count).map(|_| scope.spawn(&work)));
        threads.into_iter().map(|thread| thread.join().expect("it does not panic")).sum()
    })
}

/// Runs the senders beside the receivers, and returns the bytes that those got.
fn both_sides(
    send: impl FnOnce() -> Outcome<usize> + Send,
    receive: impl FnOnce() -> Outcome<usize>,
) -> Outcome<usize> {
    std::thread::scope(|scope| {
        let senders = scope.spawn(send);
        let bytes = receive()?;
        senders.join().expect("it does not panic").map(|_| bytes)
    })
}

fn cpu_time() -> Duration {
    clock_gettime(ClockId::ProcessCPUTime).try_into().expect("CPU time is not negative")
}

/// The time that it took, and the CPU time, in seconds.
fn measure(transfer: Transfer, job: Job) -> Outcome<[f64; 2]> {
    let started = Instant::now();
    let cpu_before = cpu_time();
    assert_eq!(transfer(job)?, job.peers * job.messages * job.size);
    Ok([started.elapsed().as_secs_f64(), (cpu_time() - cpu_before).as_secs_f64()])
}

fn compare(job: Job, contestants: &[(&str, Transfer)]) -> Outcome {
    let mut rounds = vec![Vec::new(); contestants.len()];
    for _ in 0..ROUNDS {
        for (&(_, transfer), rounds) in contestants.iter().zip(&mut rounds) {
            rounds.push(measure(transfer, job)?);
        }
    }
    print!("| {} x {} x {} B |", job.peers, job.messages, job.size);
    for mut rounds in rounds {
        let [time, cpu] = [0, 1].map(|column| {
            rounds.sort_by(|a, b| a[column].total_cmp(&b[column]));
            rounds[ROUNDS / 2][column] * 1000.0
        });
        print!(" {time:.0} / {cpu:.0} |");
    }
    println!();
    Ok(())
}

/// Runs this program again in a network namespace whose loopback is a narrow Ethernet, with a
/// queue of 20 ms. It needs root.
fn run_at_rate(rate: u32, arguments: &[String]) -> Outcome<ExitCode> {
    let script = format!(
        "ip link set lo up mtu 1500
         tc qdisc add dev lo root tbf rate {rate}mbit burst 16kb latency 20ms
         exec \"$0\" \"$@\""
    );
    let mut command = Command::new("unshare");
    command.args(["--net", "sh", "-ec", &script]).arg(env::current_exe()?).args(arguments);
    Ok(if command.status()?.success() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn take_option(arguments: &mut Vec<String>, name: &str) -> Option<String> {
    let at = arguments.iter().position(|it| it == name).filter(|at| at + 1 < arguments.len())?;
    arguments.drain(at..at + 2).next_back()
}

fn main() -> Outcome<ExitCode> {
    let mut arguments = Vec::from_iter(env::args().skip(1).filter(|it| it != "--bench"));
    if let Some(rate) = take_option(&mut arguments, "--rate") {
        return run_at_rate(rate.parse().or(Err(USAGE))?, &arguments);
    }
    if let [mode, address, certificate] = &arguments[..]
        && mode.starts_with("--quinn")
    {
        return quic::pipe(mode, address.parse()?, certificate.as_ref())
            .map(|()| ExitCode::SUCCESS);
    }
    let only = take_option(&mut arguments, "--only");
    let only_job = take_option(&mut arguments, "--job");
    let megabytes = arguments.first().map_or(Ok(500), |it| it.parse().or(Err(USAGE)))?;
    let mut contestants = CONTESTANTS.to_vec();
    contestants.retain(|(name, _)| only.as_ref().is_none_or(|only| only == name));
    println!("Milliseconds / milliseconds of CPU time\n");
    let names = String::from_iter(contestants.iter().map(|(name, _)| format!(" {name} |")));
    println!("| peers x messages x size |{names}\n|---|{}", "--:|".repeat(contestants.len()));
    for (number, job) in (1..).zip(jobs(megabytes)) {
        if only_job.as_ref().is_none_or(|only| *only == number.to_string()) {
            compare(job, &contestants)?;
        }
    }
    Ok(ExitCode::SUCCESS)
}
