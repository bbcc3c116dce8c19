//! Keeps a submission to its own files. Only Linux can.
//!
//! Landlock decides which files may be opened. It does not govern a file's mode or times, so where
//! there is a mount namespace, all else is made read-only as well.

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

pub use system::is_enforced;

/// The grader's other variables may hold its secrets.
const KEPT_VARIABLES: [&str; 5] = ["LANG", "LC_ALL", "LC_CTYPE", "JAVA_HOME", "LD_LIBRARY_PATH"];

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Confinement {
    /// The submission's own folder.
    pub files: PathBuf,
    /// Its home, and its folder for temporary files.
    pub home: PathBuf,
    pub readable: Vec<PathBuf>,
    /// A file that lists what `mount` must cover. The list may be too long for a command line.
    pub hidden_list: PathBuf,
    /// A build changes `files`. Checks run side by side, so each changes only a copy.
    pub keeps_changes: bool,
    /// The worker calls `mount`, so `/tmp` is the submission's own.
    pub has_own_mounts: bool,
}

pub fn write_hidden_list(file: &Path, hidden: &[PathBuf]) -> io::Result<()> {
    let paths = Vec::from_iter(hidden.iter().map(|path| path.as_os_str().as_encoded_bytes()));
    std::fs::write(file, paths.join(&0))
}

impl Confinement {
    pub fn environment(&self) -> Vec<(&'static str, OsString)> {
        let search = std::env::var_os("PATH").unwrap_or_default();
        // A shell would stop at a program that it finds and may not run.
        let is_usable = |folder: &PathBuf| {
            let folder = folder.canonicalize().unwrap_or_default();
            let holds_a_tool = |path: &PathBuf| path.parent() == Some(&folder);
            !is_enforced() || self.readable.iter().any(|p| folder.starts_with(p) || holds_a_tool(p))
        };
        let search = std::env::join_paths(std::env::split_paths(&search).filter(is_usable));
        let kept = KEPT_VARIABLES.iter().filter_map(|&name| Some((name, std::env::var_os(name)?)));
        let homes = ["HOME", "TMPDIR"].map(|name| (name, self.home.clone().into()));
        kept.chain(homes).chain([("PATH", search.unwrap_or_default())]).collect()
    }
}

#[cfg(not(target_os = "linux"))]
mod system {
    use std::io;
    use std::os::fd::OwnedFd;

    pub fn is_enforced() -> bool {
        false
    }

    impl super::Confinement {
        pub fn mount(&self) -> io::Result<()> {
            Ok(())
        }

        pub fn enforce(&self, _terminal: &OwnedFd) -> io::Result<()> {
            Ok(())
        }
    }
}

#[cfg(target_os = "linux")]
mod system {
    use std::ffi::{CString, OsStr};
    use std::os::fd::{AsRawFd, OwnedFd};
    use std::os::unix::ffi::OsStrExt;
    use std::path::{Path, PathBuf};
    use std::{fs, io};

    use landlock::{
        ABI, Access, AccessFs, CompatLevel, Compatible, PathBeneath, Ruleset, RulesetAttr,
        RulesetCreatedAttr, RulesetError, Scope, path_beneath_rules,
    };
    use rustix::fs::{Mode, OFlags, StatVfsMountFlags};
    use rustix::mount::{self, MountFlags};
    use rustix::thread::{self, CapabilitySet, CapabilitySets};

    /// Linux 6.2. Before it, a program could empty a file that it may not write.
    const NEEDED: ABI = ABI::V3;
    /// A newer kernel also guards signals (6.12) and Unix sockets (7.1).
    const WANTED: ABI = ABI::V9;
    const DEVICES: [&str; 5] =
        ["/dev/null", "/dev/zero", "/dev/random", "/dev/urandom", "/dev/tty"];
    const TMP: &str = "/tmp";
    /// What a check may write in its own folders, and again in `/tmp`.
    const SCRATCH_OPTIONS: &std::ffi::CStr = c"size=128m";

    pub fn is_enforced() -> bool {
        let ruleset = Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
        ruleset.handle_access(AccessFs::from_all(NEEDED)).and_then(Ruleset::create).is_ok()
    }

    impl super::Confinement {
        /// For a worker that has a mount namespace.
        pub fn mount(&self) -> io::Result<()> {
            let table = fs::read("/proc/self/mounts")?;
            let own =
                if self.keeps_changes { vec![&self.files, &self.home] } else { vec![&self.files] };
            // As mounts of their own, which are not in the table, these stay writable.
            own.into_iter().try_for_each(|folder| mount::mount_bind(folder, folder))?;
            for line in String::from_utf8_lossy(&table).lines() {
                let point = line.split(' ').nth(1).unwrap_or_default().replace("\\040", " ");
                // What we cannot reach, the submission cannot reach either.
                make_read_only(point.as_ref()).ok();
            }
            if !self.keeps_changes {
                mount::mount("tmpfs", &self.home, "tmpfs", MountFlags::empty(), SCRATCH_OPTIONS)?;
                // Without overlays, the checks of one submission share its folder.
                self.overlay().ok();
            }
            self.hide_secrets()?;
            self.replace_tmp()
        }

        /// Covers each with something that nobody may open.
        fn hide_secrets(&self) -> io::Result<()> {
            let closed = MountFlags::RDONLY | MountFlags::NODEV | MountFlags::NOSUID;
            for path in fs::read(&self.hidden_list)?.split(|&byte| byte == 0) {
                let path = Path::new(OsStr::from_bytes(path));
                if path.is_dir() {
                    mount::mount("tmpfs", path, "tmpfs", closed, c"mode=0")?;
                } else if path.exists() {
                    mount::mount_bind("/dev/null", path)?;
                    // Where the system refuses this, the file reads as empty.
                    mount::mount_remount(path, closed | MountFlags::BIND | MountFlags::NOEXEC, "")
                        .ok();
                }
            }
            Ok(())
        }

        /// Some programs write in `/tmp` whatever TMPDIR says. What they need from the old one is
        /// mounted in the new one, as it was.
        fn replace_tmp(&self) -> io::Result<()> {
            let own = [self.files.clone(), self.home.clone(), std::env::current_exe()?];
            let needed = self.readable.iter().chain(&own).filter(|path| path.starts_with(TMP));
            let open = |path| rustix::fs::open(path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty());
            let needed = Vec::from_iter(needed.filter_map(|path| Some((path, open(path).ok()?))));
            mount::mount("tmpfs", TMP, "tmpfs", MountFlags::empty(), SCRATCH_OPTIONS)?;
            for (path, descriptor) in needed {
                let old = PathBuf::from(format!("/proc/self/fd/{}", descriptor.as_raw_fd()));
                fs::create_dir_all(if old.is_dir() {
                    path
                } else {
                    path.parent().unwrap_or(path)
                })?;
                if !path.exists() {
                    fs::write(path, "")?;
                }
                mount::mount_bind_recursive(old, path)?;
                // Landlock lets the submission write anywhere in the new `/tmp`.
                if ![&self.files, &self.home].contains(&path) {
                    make_read_only(path)?;
                }
            }
            Ok(())
        }

        fn overlay(&self) -> io::Result<()> {
            let (upper, work) = (self.home.join(".changes"), self.home.join(".overlay"));
            fs::create_dir(&upper).and(fs::create_dir(&work))?;
            let (lower, upper, work) = (self.files.display(), upper.display(), work.display());
            let options =
                CString::new(format!("lowerdir={lower},upperdir={upper},workdir={work}"))?;
            Ok(mount::mount("overlay", &self.files, "overlay", MountFlags::empty(), &*options)?)
        }

        /// For a launcher. It binds this process and all that it starts.
        pub fn enforce(&self, terminal: &OwnedFd) -> io::Result<()> {
            self.restrict_paths(terminal).map_err(io::Error::other)?;
            // Even root's submissions get no rights, and no program can give them back.
            thread::set_no_new_privs(true)?;
            let none = CapabilitySet::empty();
            let sets = CapabilitySets { effective: none, permitted: none, inheritable: none };
            Ok(thread::set_capabilities(None, sets)?)
        }

        fn restrict_paths(&self, terminal: &OwnedFd) -> Result<(), RulesetError> {
            let (all, read) = (AccessFs::from_all(WANTED), AccessFs::from_read(WANTED));
            Ruleset::default()
                .handle_access(all)?
                .scope(Scope::from_all(WANTED))?
                .create()?
                .add_rules(path_beneath_rules(&self.readable, read))?
                .add_rules(path_beneath_rules(["/proc"], read))?
                .add_rules(path_beneath_rules([&self.files, &self.home], all))?
                .add_rules(path_beneath_rules(self.has_own_mounts.then_some(TMP), all))?
                .add_rules(path_beneath_rules(DEVICES, all))?
                .add_rule(PathBeneath::new(terminal, AccessFs::from_file(WANTED)))?
                .restrict_self()
                .map(drop)
        }
    }

    fn make_read_only(point: &Path) -> io::Result<()> {
        // An ordinary user may not drop these flags. They have the same bits in both calls.
        let locked =
            StatVfsMountFlags::NOSUID | StatVfsMountFlags::NODEV | StatVfsMountFlags::NOEXEC;
        let kept = MountFlags::from_bits_retain(
            (rustix::fs::statvfs(point)?.f_flag & locked).bits() as u32,
        );
        Ok(mount::mount_remount(point, kept | MountFlags::BIND | MountFlags::RDONLY, "")?)
    }
}
