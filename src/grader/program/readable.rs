//! What a confined submission may read, besides its own folder: the system, and the course's tools.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use super::launch::tool_folder;

/// Where programs and their libraries and settings are installed.
const SYSTEM: [&str; 12] = [
    "/bin", "/etc", "/gnu", "/lib", "/lib32", "/lib64", "/nix", "/opt", "/sbin", "/snap", "/sys",
    "/usr",
];

/// Whether a shell would find this command, be it a program or a word such as `cd`.
pub fn is_command(name: &str) -> bool {
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", "command -v -- \"$0\"", name]).stdin(Stdio::null()).stdout(Stdio::null());
    shell.status().is_ok_and(|status| status.success())
}

/// `words` are those of the course's commands. Nothing in `private`, which are real paths, becomes
/// readable because a folder around it is.
pub fn paths(words: &[String], allowed: &[PathBuf], private: &[PathBuf]) -> Vec<PathBuf> {
    let tools = words.iter().flat_map(|word| needed_for(word, private));
    let roots = SYSTEM.map(PathBuf::from).into_iter().chain(allowed.iter().cloned()).chain(tools);
    let mut readable = Vec::<PathBuf>::new();
    for root in roots.filter_map(|root| root.canonicalize().ok()) {
        if !readable.iter().any(|known| root.starts_with(known)) {
            add_around(root, private, &mut readable);
        }
    }
    readable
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
