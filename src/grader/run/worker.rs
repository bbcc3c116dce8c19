//! The loop of a worker: it plays one check's scripts against the program, one after the other.

use std::ffi::OsString;
use std::io::{self, Write};
use std::time::{Duration, Instant};

use super::build;
use super::job::{Job, Task};
use crate::grader::dialects::lab::ports::Listening;
use crate::grader::dialects::{self, lab};
use crate::grader::judge::{
    Check, Dialect, Findings, Operation, Run, RunError, RunRecord, Sample, Scripts,
};
use crate::grader::program::namespace::Isolation;
use crate::grader::program::{Program, Sockets, namespace, ports, wait_for_input};
use crate::grader::rubric::LabPorts;

pub fn run(arguments: &[OsString]) -> io::Result<()> {
    let job = arguments.first().ok_or(io::ErrorKind::InvalidInput)?;
    let job: Job = serde_json::from_slice(job.as_encoded_bytes())?;
    let mount = || job.launch.confinement.iter().try_for_each(|confinement| confinement.mount());
    namespace::enter(job.isolation, mount, || io::stdout().write_all(&answer(&job)?))
}

fn answer(job: &Job) -> io::Result<Vec<u8>> {
    let Task::Check { dialect, id, ports } = &job.task else {
        return Ok(serde_json::to_vec(&build::run(job))?);
    };
    let dialect = dialects::named(dialect).ok_or(io::ErrorKind::InvalidInput)?;
    let check = dialect.checks.iter().find(|check| check.id == id);
    let check = check.ok_or(io::ErrorKind::InvalidInput)?;
    let mut findings = Findings::default();
    findings.error = run_check(job, dialect, check, *ports, &mut findings).err();
    Ok(serde_json::to_vec(&findings)?)
}

/// One way to play the program. A script can be played once, so each way has its own copies.
struct Approach {
    manner: usize,
    ports: LabPorts,
    scripts: Scripts,
}

fn run_check(
    job: &Job,
    dialect: &Dialect,
    check: &Check,
    course: LabPorts,
    findings: &mut Findings,
) -> Result<(), RunError> {
    let approach = |manner, ports| Approach { manner, ports, scripts: (check.scripts)() };
    // The best so far is first.
    let mut approaches =
        Vec::from_iter((0..dialect.manners).map(|manner| approach(manner, course)));
    // Finding the program's ports takes two runs, so most checks wait for a failure first.
    let mut listening = None;
    for index in 0..approaches[0].scripts.len() {
        if !findings.wants(approaches[0].scripts[index].as_ref()) {
            continue;
        }
        let mut runs = Vec::new();
        while let Some(Approach { manner, ports, scripts }) = approaches.get_mut(runs.len()) {
            runs.push(play(job, scripts[index].as_mut(), *ports, *manner)?);
            if !runs.last().is_some_and(RunRecord::has_failed) {
                break;
            }
            if dialect.has_fixed_ports && scripts[index].is_role() && listening.is_none() {
                let own = listening.insert(find_ports(job, course)?).ports(course);
                if own != course {
                    approaches.push(approach(0, own));
                }
            }
        }
        let runs = runs.into_iter().enumerate();
        if let Some((rank, best)) = runs.min_by_key(|(_, run)| (run.has_failed(), run.steps_left)) {
            approaches.swap(0, rank);
            findings.add(best);
        }
    }
    if dialect.has_fixed_ports && lab::ports::CHECKS.contains(&check.id) {
        let listening = listening.map_or_else(|| find_ports(job, course), Ok)?;
        findings.breaches.extend(listening.breach(course, check.id));
    }
    Ok(())
}

fn find_ports(job: &Job, course: LabPorts) -> Result<Listening, RunError> {
    let [server, client] =
        lab::ports::probes().map(|mut probe| play(job, probe.as_mut(), course, 0));
    Ok(Listening { server: server?.open_port, client: client?.open_port })
}

fn play(
    job: &Job,
    script: &mut dyn Run,
    lab: LabPorts,
    manner: usize,
) -> Result<RunRecord, RunError> {
    let ports = ports::choose(script.port_plan(), lab)?;
    let mut sockets = Sockets::new(ports);
    let mut program = None::<Program>;
    let began = Instant::now();
    script.begin(ports, job.timeout, manner);
    loop {
        let mut sample = Sample { now: began.elapsed(), ..Sample::default() };
        let mut seen = Vec::new();
        program.iter_mut().for_each(|program| program.observe(&mut sample, &mut seen));
        if script.awaits_port()
            && let Some(open) = ports::open_udp_ports(ports.program)
        {
            // On a network that is shared, only the ports that were just seen free can be its own.
            let is_private = job.isolation != Isolation::None;
            let is_its_own = |&port: &u16| {
                port == ports.program
                    || port == ports.opponent
                    || (is_private && port < ports::FIRST_EPHEMERAL)
            };
            sample.is_listening = Some(open.contains(&ports.program));
            sample.open_port =
                open.into_iter().filter(is_its_own).min_by_key(|&port| port != ports.program);
        }
        sockets.observe(&mut seen);
        if let Some(record) = script.advance(sample, seen) {
            return Ok(record);
        }
        let mut interval = script.poll_interval();
        while let Some(operation) = script.poll_operation() {
            interval = Duration::ZERO;
            match operation {
                Operation::Start(words) => program = Some(Program::start(&job.launch, &words)?),
                Operation::Type(line) => program.iter_mut().for_each(|p| p.type_line(&line)),
                Operation::Open(socket) => sockets.open(socket)?,
                Operation::Send(socket, bytes) => sockets.send(socket, &bytes),
            }
        }
        let sources = sockets.descriptors().chain(program.iter().map(Program::terminal));
        if !wait_for_input(sources, interval) {
            return Err(RunError::System("the check was stopped".into()));
        }
    }
}
