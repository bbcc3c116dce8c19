//! What Linux's `/proc` says about the program and its descendants. Elsewhere it finds nothing.

use std::fs::{File, read_dir};
use std::io::{self, Read};
use std::path::Path;
use std::time::Duration;

use rustix::process::{Pid, Signal, WaitOptions, getpid};

use crate::grader::judge::Activity;

const MAX_PROCESSES: usize = 64;
const MAX_THREADS: usize = 1024;
const MAX_MEMORY_KIB: u64 = 512 << 10;
/// The unit of the times in `/proc`.
const TICK: Duration = Duration::from_millis(10);
/// Where a thread waits in the kernel while it reads a terminal or a socket, or waits for a child.
const INPUT_WAITS: [&str; 6] =
    ["n_tty_read", "wait_woken", "skb_wait", "sk_wait_data", "inet_csk_accept", "do_wait"];

#[derive(Debug, Default)]
pub struct ResourceUsage {
    pub activity: Activity,
    pub cpu: Duration,
    processes: usize,
    threads: usize,
    memory_kib: u64,
}

impl ResourceUsage {
    pub fn excess(&self) -> Option<String> {
        if self.processes > MAX_PROCESSES {
            Some(format!("over {MAX_PROCESSES} processes"))
        } else if self.threads > MAX_THREADS {
            Some(format!("over {MAX_THREADS} threads"))
        } else {
            let limit = MAX_MEMORY_KIB >> 10;
            (self.memory_kib > MAX_MEMORY_KIB).then(|| format!("over {limit} MiB of memory"))
        }
    }
}

/// Every sample reads several of these files. They have no length to ask for, so `fs::read_to_string`
/// would start with a tiny buffer and make some ten system calls for each.
pub(super) fn read_to_string(path: impl AsRef<Path>) -> io::Result<String> {
    let mut text = String::with_capacity(4096);
    File::open(path)?.take(u64::MAX).read_to_string(&mut text)?;
    Ok(text)
}

/// The fields of a `stat` file that follow the name, which may itself hold spaces.
struct StatFile(String);

impl StatFile {
    const STATE: usize = 0;
    const PARENT: usize = 1;
    /// User and system time, of the process and then of its dead children.
    const TIMES: std::ops::Range<usize> = 11..15;

    fn read(folder: &str) -> Option<Self> {
        Some(Self(read_to_string(format!("{folder}/stat")).ok()?.rsplit_once(") ")?.1.into()))
    }

    fn field(&self, index: usize) -> &str {
        self.0.split(' ').nth(index).unwrap_or_default()
    }
}

fn parse_pid(text: &str) -> Option<Pid> {
    Pid::from_raw(text.parse().ok().filter(|&number| number > 0)?)
}

fn entries(folder: &str) -> impl Iterator<Item = String> + use<> {
    let entries = read_dir(folder).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().into_string().ok())
}

fn children_of(thread: &str) -> Option<Vec<Pid>> {
    let list = read_to_string(format!("{thread}/children")).ok()?;
    Some(list.split_whitespace().filter_map(parse_pid).collect())
}

fn listed_children() -> Option<Vec<Pid>> {
    children_of(&format!("/proc/self/task/{}", getpid().as_raw_nonzero()))
}

pub fn own_children() -> Vec<Pid> {
    // Some kernels are built without the lists of children.
    listed_children().unwrap_or_else(|| {
        let parent = |name: &str| parse_pid(StatFile::read(name)?.field(StatFile::PARENT));
        let is_ours = |name: &String| parent(&format!("/proc/{name}")) == Some(getpid());
        entries("/proc").filter(is_ours).filter_map(|name| parse_pid(&name)).collect()
    })
}

/// What a killed worker leaves running, where no namespace ends it.
pub struct Strays {
    /// A shell can hand its own children on to us, as in `t3 check x > >(tee log)`.
    inherited: Vec<Pid>,
}

impl Strays {
    /// From here on, an orphan among our descendants becomes our child.
    pub fn adopt() -> Self {
        #[cfg(target_os = "linux")]
        rustix::process::set_child_subreaper(Some(getpid())).ok();
        Self { inherited: own_children() }
    }

    /// Call it when no worker runs.
    pub fn end(&self) {
        let is_stray = |pid: &Pid| !self.inherited.contains(pid);
        // Each death may leave us more orphans.
        while let Some(pid) = own_children().into_iter().find(is_stray)
            && rustix::process::kill_process(pid, Signal::KILL).is_ok()
            && rustix::process::waitpid(Some(pid), WaitOptions::empty()).is_ok()
        {}
    }
}

fn activity_of(thread: &str) -> Option<Activity> {
    let wait = read_to_string(format!("{thread}/wchan")).unwrap_or_default();
    Some(match StatFile::read(thread)?.field(StatFile::STATE) {
        "R" | "D" => Activity::Busy,
        "Z" | "X" => Activity::Blocked,
        _ if wait.contains("nanosleep") => Activity::Sleeping,
        _ if INPUT_WAITS.iter().any(|name| wait.contains(name)) => Activity::Blocked,
        _ => Activity::Idle,
    })
}

fn memory_kib(process: &str) -> Option<u64> {
    let status = read_to_string(format!("{process}/status")).ok()?;
    status.split_once("VmRSS:")?.1.split_whitespace().next()?.parse().ok()
}

/// Adds up the program and its descendants, and stops once they are over a limit.
pub fn measure(program: Pid) -> ResourceUsage {
    let (mut usage, mut activity) = (ResourceUsage::default(), None);
    let children = listed_children();
    // With no lists of children, a wrapper script would seem to rest while its child works.
    let least = if children.is_some() { Activity::Ended } else { Activity::Sleeping };
    let mut unvisited = children.unwrap_or_else(|| vec![program]);
    while let Some(pid) = unvisited.pop().filter(|_| usage.excess().is_none()) {
        let process = format!("/proc/{}", pid.as_raw_nonzero());
        let Some(stat) = StatFile::read(&process) else { continue };
        let ticks = StatFile::TIMES.filter_map(|index| stat.field(index).parse::<u32>().ok());
        usage.cpu += ticks.map(|count| TICK * count).sum();
        usage.memory_kib += memory_kib(&process).unwrap_or(0);
        usage.processes += 1;
        for name in entries(&format!("{process}/task")).take(MAX_THREADS + 1) {
            let thread = format!("{process}/task/{name}");
            usage.threads += 1;
            activity = activity.max(activity_of(&thread));
            unvisited.extend(children_of(&thread).unwrap_or_default());
        }
    }
    ResourceUsage { activity: activity.unwrap_or(Activity::Unknown).max(least), ..usage }
}

pub fn threads_on_machine() -> Option<u64> {
    read_to_string("/proc/loadavg").ok()?.split(['/', ' ']).nth(4)?.parse().ok()
}
