//! The loop of a worker: it plays one check's scripts against the program, one after the other.

use std::ffi::OsString;
use std::io::{self, Write};
use std::time::{Duration, Instant};

use super::build;
use super::job::{Job, Task};
use crate::grader::dialects;
use crate::grader::judge::{
    Check, Dialect, Finding, Findings, Operation, Run, RunError, RunRecord, Sample,
};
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

fn run_check(
    job: &Job,
    dialect: &Dialect,
    check: &Check,
    lab: LabPorts,
    findings: &mut Findings,
) -> Result<(), RunError> {
    // A script can be played once, so each manner has its own copies. The best so far is first.
    let copies = |manner| (manner, (check.scripts)());
    let mut manners = Vec::from_iter((0..dialect.manners).map(copies));
    for index in 0..manners[0].1.len() {
        if !findings.wants(manners[0].1[index].title()) {
            continue;
        }
        let mut best = None::<(usize, RunRecord)>;
        for (rank, (manner, scripts)) in manners.iter_mut().enumerate() {
            let run = play(job, scripts[index].as_mut(), lab, *manner)?;
            let has_failed = matches!(run.finding, Finding::Failed(_));
            if best.as_ref().is_none_or(|(_, best)| run.steps_left < best.steps_left) {
                best = Some((rank, run));
            }
            if !has_failed {
                break;
            }
        }
        if let Some((rank, run)) = best {
            manners.swap(0, rank);
            findings.add(run);
        }
    }
    Ok(())
}

fn play(
    job: &Job,
    script: &mut dyn Run,
    lab: LabPorts,
    manner: usize,
) -> Result<RunRecord, RunError> {
    let ports = ports::choose(script.port_plan(), lab)?;
    let (mut sockets, mut program) = (Sockets::new(ports), None::<Program>);
    let began = Instant::now();
    script.begin(ports, job.timeout, manner);
    loop {
        let (mut sample, mut seen) = (Sample::default(), Vec::new());
        sample.now = began.elapsed();
        program.iter_mut().for_each(|program| program.observe(&mut sample, &mut seen));
        if script.awaits_port() {
            sample.is_listening = ports::has_udp_socket(ports.program);
            sample.is_opponents_port_open = ports::has_udp_socket(ports.opponent) == Some(true);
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
