//! What a confined submission may read, besides its own folder: the system, and the course's tools.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use super::launcher::tool_folder;

/// Where programs and their libraries and settings are installed.
const SYSTEM: [&str; 8] = ["/bin", "/etc", "/lib", "/lib32", "/lib64", "/opt", "/sbin", "/usr"];
/// These hold nobody's secrets and may be huge, so they are not searched.
const PUBLIC: [&str; 6] = [
    "/gnu/store",
    "/nix/store",
    "/snap",
    "/sys/devices/system",
    "/sys/fs/cgroup",
    "/sys/kernel/mm",
];

/// A submission runs as the grader's user, and so could read what only that user may.
pub struct Access {
    pub readable: Vec<PathBuf>,
    /// What lies inside `readable`, and must be covered by a mount.
    pub hidden: Vec<PathBuf>,
}

/// Whether a shell would find this command, be it a program or a word such as `cd`.
pub fn is_command(name: &str) -> bool {
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", "command -v -- \"$0\"", name]).stdin(Stdio::null()).stdout(Stdio::null());
    shell.status().is_ok_and(|status| status.success())
}

/// `words` are those of the course's commands. Nothing in `private` becomes readable because a
/// folder around it is, and nor does a file that other users may not read. Only `allowed` opens
/// such a file. Both hold real paths.
pub fn access(
    words: &[String],
    allowed: &[PathBuf],
    private: &[PathBuf],
    can_mount: bool,
) -> Access {
    let tools = words.iter().flat_map(|word| needed_for(word, private));
    let real =
        |paths: Vec<PathBuf>| Vec::from_iter(paths.iter().filter_map(|it| it.canonicalize().ok()));
    let searched = outermost(real(SYSTEM.map(PathBuf::from).into_iter().chain(tools).collect()));
    let needed = [allowed, private, &real(Vec::from_iter(std::env::current_exe()))].concat();
    let mut hidden = Vec::new();
    for root in &searched {
        find_secrets(root, false, allowed, &needed, &mut hidden);
    }
    // A rule for each file around a secret would slow every start, so a mount is the better cover.
    let excluded =
        if can_mount { private.to_vec() } else { [private, &std::mem::take(&mut hidden)].concat() };
    let mut readable = Vec::<PathBuf>::new();
    for root in [searched, real(PUBLIC.map(PathBuf::from).into()), allowed.into()].concat() {
        if !readable.iter().any(|known| root.starts_with(known)) {
            add_around(root, &excluded, &mut readable);
        }
    }
    Access { readable, hidden }
}

fn outermost(mut paths: Vec<PathBuf>) -> Vec<PathBuf> {
    paths.sort();
    paths.dedup_by(|inner, outer| inner.starts_with(outer));
    paths
}

/// Finds what this user may read in `folder`, and other users may not. A closed folder that holds
/// one of `needed` cannot be hidden as a whole, so the rest of its contents are.
fn find_secrets(
    folder: &Path,
    is_closed: bool,
    allowed: &[PathBuf],
    needed: &[PathBuf],
    found: &mut Vec<PathBuf>,
) {
    const OTHERS_READ: u32 = 0o004;
    const OTHERS_SEARCH: u32 = 0o001;
    for entry in folder.read_dir().into_iter().flatten().flatten() {
        let Some(file) = entry.metadata().ok().filter(|it| !it.is_symlink()) else { continue };
        let right = if file.is_dir() { OTHERS_SEARCH } else { OTHERS_READ };
        let is_secret = is_closed || file.mode() & right == 0;
        if !is_secret && !file.is_dir() {
            continue;
        }
        let path = entry.path();
        if allowed.iter().any(|it| path.starts_with(it)) {
            continue;
        } else if is_secret && !needed.iter().any(|it| it.starts_with(&path)) {
            found.push(path);
        } else {
            find_secrets(&path, is_secret, allowed, needed, found);
        }
    }
}

/// The file or tool that a word of a command names. A tool such as `~/.pyenv/shims/python3` needs
/// the rest of its installation, `~/.pyenv`.
fn needed_for(word: &str, private: &[PathBuf]) -> Vec<PathBuf> {
    let search = std::env::var_os("PATH").unwrap_or_default();
    let mut places = std::env::split_paths(&search).map(|folder| folder.join(word));
    let Some(file) = places.find(|file| file.is_absolute() && file.is_file()) else {
        return Vec::new();
    };
    let installation = |file: &Path| {
        let top = tool_folder(file)?.parent()?.canonicalize().ok()?;
        let is_personal = top.ends_with(".local") || private.iter().any(|p| p.starts_with(&top));
        (!is_personal).then_some(top)
    };
    let link_and_target = [file.canonicalize().unwrap_or_default(), file];
    link_and_target.into_iter().map(|file| installation(&file).unwrap_or(file)).collect()
}

/// A rule covers a whole folder, so one that holds something private is allowed piece by piece.
fn add_around(path: PathBuf, private: &[PathBuf], readable: &mut Vec<PathBuf>) {
    if !private.iter().any(|hidden| hidden.starts_with(&path) && *hidden != path) {
        return readable.extend(path.to_str().is_some().then_some(path));
    }
    for entry in path.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()) {
        if !entry.is_symlink() && !private.contains(&entry) {
            add_around(entry, private, readable);
        }
    }
}
