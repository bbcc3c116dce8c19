//! From the names in a download to each student's uploads.

use std::collections::BTreeMap;
use std::path::PathBuf;

/// `t3` cannot open the last four, and says so.
const ARCHIVE_ENDINGS: [&str; 8] =
    [".zip", ".tar.gz", ".tgz", ".tar", ".tar.xz", ".tar.bz2", ".rar", ".7z"];

/// A file or folder that one student handed in.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Upload {
    pub path: PathBuf,
    pub is_folder: bool,
    /// As the student named it.
    pub name: String,
    pub is_late: bool,
    /// Why it could not be taken out of the download.
    pub refusal: Option<String>,
    /// Canvas numbers its files in the order in which they arrive.
    file_id: u64,
}

/// What the name of an upload says about its student.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Identity {
    /// Whoever collected the uploads chose the name.
    Named,
    /// The name holds an id that Canvas made for this assignment, and which no roster has.
    Anonymous,
    /// Canvas's user id.
    Canvas(u64),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Student {
    pub name: String,
    pub identity: Identity,
    /// The oldest first.
    pub uploads: Vec<Upload>,
}

pub fn is_archive(name: &str) -> bool {
    ARCHIVE_ENDINGS.iter().any(|ending| name.to_ascii_lowercase().ends_with(ending))
}

/// What systems and tools leave in a folder.
pub fn is_litter(name: &str) -> bool {
    name.starts_with("._")
        || ["__MACOSX", ".DS_Store", "Thumbs.db", "desktop.ini", ".git", "__pycache__"]
            .contains(&name)
}

/// The name and its ending, as in `lab7` and `.tar.gz`.
pub fn split_ending(name: &str) -> (&str, &str) {
    let lower = name.to_ascii_lowercase();
    let archive = ARCHIVE_ENDINGS.iter().find_map(|ending| lower.strip_suffix(ending));
    name.split_at(archive.map(str::len).or(name.rfind('.')).unwrap_or(name.len()))
}

fn number(text: &str) -> Option<u64> {
    text.parse().ok().filter(|_| !text.starts_with('+'))
}

/// Canvas turns a second `t3.c` into `t3-1.c`, and after some more uses a UUID for the number.
fn without_copy_number(name: &str) -> String {
    const UUID_GROUPS: [usize; 5] = [12, 4, 4, 4, 8];
    let (stem, ending) = split_ending(name);
    let parts = Vec::from_iter(stem.rsplit('-'));
    let is_hex = |(part, length): (&&str, usize)| {
        part.len() == length && part.bytes().all(|c| c.is_ascii_hexdigit())
    };
    let added = if parts.len() > UUID_GROUPS.len() && parts.iter().zip(UUID_GROUPS).all(is_hex) {
        UUID_GROUPS.len()
    } else {
        usize::from(parts.len() > 1 && parts[0].len() <= 2 && number(parts[0]).is_some())
    };
    [stem.rsplitn(added + 1, '-').last().unwrap_or(stem), ending].concat()
}

/// `lastfirst_USERID_FILEID_ORIGINAL`, or `anon_ANONID_FILEID_ORIGINAL`. A late one has `LATE_`
/// before the user id, or before `anon`.
struct CanvasName {
    student: String,
    identity: Identity,
    is_late: bool,
    file_id: u64,
    original: String,
}

impl CanvasName {
    fn parse(name: &str) -> Option<Self> {
        const ANONYMOUS_ID_CHARS: usize = 5;
        let parts = Vec::from_iter(name.split('_'));
        (1..parts.len()).find_map(|at| {
            let (file_id, original) = match parts[at + 1..] {
                // What a student typed or linked to has no file id.
                [page @ ("text.html" | "link.html")] => (0, page.into()),
                [file_id, ref original @ ..] if !original.is_empty() => {
                    (number(file_id)?, original.join("_"))
                }
                _ => return None,
            };
            let id = parts[at];
            // An anonymous id may happen to be all digits.
            let is_anonymous =
                id != "LATE" && (id.len() == ANONYMOUS_ID_CHARS || number(id).is_none());
            let (student, identity, is_late) = match parts[..at] {
                ["anon"] | ["LATE", "anon"] | ["anon", "LATE"] if is_anonymous => {
                    (format!("anon_{id}"), Identity::Anonymous, at == 2)
                }
                [ref student @ .., late] if at > 1 && late.eq_ignore_ascii_case("late") => {
                    (student.join("_"), Identity::Canvas(number(id)?), true)
                }
                ref student => (student.join("_"), Identity::Canvas(number(id)?), false),
            };
            Some(Self {
                student,
                identity,
                is_late,
                file_id,
                original: without_copy_number(&original),
            })
        })
    }
}

pub fn is_from_canvas(name: &str) -> bool {
    CanvasName::parse(name).is_some()
}

/// Takes each entry's path, and whether it is a folder. The students come in the order of names.
pub fn students(mut entries: Vec<(PathBuf, bool)>) -> Vec<Student> {
    entries.sort();
    let mut class = BTreeMap::<_, Student>::new();
    for (path, is_folder) in entries {
        let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let mut upload = Upload {
            path,
            is_folder,
            name: name.clone(),
            is_late: false,
            refusal: None,
            file_id: 0,
        };
        let (student, identity) = match CanvasName::parse(&name) {
            Some(canvas) => {
                upload.name = canvas.original;
                upload.is_late = canvas.is_late;
                upload.file_id = canvas.file_id;
                (canvas.student, canvas.identity)
            }
            None if is_folder => (name, Identity::Named),
            None => (split_ending(&name).0.into(), Identity::Named),
        };
        // Two students can share a name, and one student's name can change.
        let key = (identity, (!matches!(identity, Identity::Canvas(_))).then(|| student.clone()));
        let student = Student { name: student, identity, uploads: Vec::new() };
        class.entry(key).or_insert(student).uploads.push(upload);
    }
    let mut class = Vec::from_iter(class.into_values());
    class.iter_mut().for_each(|student| student.uploads.sort_by_key(|upload| upload.file_id));
    class.sort_by_key(|student| (student.name.to_lowercase(), student.identity));
    class
}

impl Upload {
    pub fn is_bundle(&self) -> bool {
        self.is_folder || is_archive(&self.name)
    }
}

impl Student {
    pub fn canvas_id(&self) -> Option<u64> {
        match self.identity {
            Identity::Canvas(id) => Some(id),
            Identity::Named | Identity::Anonymous => None,
        }
    }

    pub fn label(&self) -> String {
        self.canvas_id().map_or(self.name.clone(), |id| format!("{}_{id}", self.name))
    }

    /// The oldest first. Canvas's download holds only the latest attempt, so all of a student's
    /// files belong together. Only a second copy of a file replaces the first.
    pub fn latest(&self) -> Vec<&Upload> {
        let newest = BTreeMap::from_iter(self.uploads.iter().map(|it| (&it.name, &it.path)));
        self.uploads.iter().filter(|it| *newest[&it.name] == it.path).collect()
    }

    pub fn is_late(&self) -> bool {
        self.latest().iter().any(|upload| upload.is_late)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each student, with a `!` if late, and the files that count.
    fn read(names: &[&str]) -> Vec<String> {
        let describe = |student: &Student| {
            let file = |upload: &&Upload| format!(" {}#{}", upload.name, upload.file_id);
            let files: String = student.latest().iter().map(file).collect();
            format!("{}{}{files}", student.label(), if student.is_late() { "!" } else { "" })
        };
        students(names.iter().map(|name| (name.into(), false)).collect())
            .iter()
            .map(describe)
            .collect()
    }

    #[test]
    fn of_two_copies_the_one_with_the_higher_file_id_counts() {
        let names = [
            "doejo_7_999_a_1_2-9.tar.gz",
            "doejo_LATE_7_1000_a_1_2-0a1b2c3d-0000-4000-8000-00000000abcd.tar.gz",
        ];
        assert_eq!(read(&names), ["doejo_7! a_1_2.tar.gz#1000"]);
    }

    #[test]
    fn all_of_an_anonymous_students_files_belong_together() {
        let names = [
            "anon_aB3xZ_1_t3.c",
            "anon_aB3xZ_2_shots.zip",
            "LATE_anon_ab3xz_3_1_2_t3.c",
            "anon_12345_4_t3.c",
            "anon_12_5_t3.c",
        ];
        let class = [
            "anon_12 t3.c#5",
            "anon_12345 t3.c#4",
            "anon_aB3xZ t3.c#1 shots.zip#2",
            "anon_ab3xz! 1_2_t3.c#3",
        ];
        let mut found = read(&names);
        found.sort();
        assert_eq!(found, class);
    }

    #[test]
    fn loose_files_add_up_and_a_new_copy_replaces_the_old() {
        let names = ["li_5_1_t3.c", "li_5_2_game.jpg", "li_5_3_t3-1.c", "li_6_text.html"];
        assert_eq!(read(&names), ["li_5 game.jpg#2 t3.c#3", "li_6 text.html#0"]);
    }

    #[test]
    fn other_names_are_the_students_own() {
        let names = ["Zoë K.zip", "ann.c", "ann.jpg", "late_3_4_x.zip", "van_der_berg_8_9_x.zip"];
        let class = [
            "ann ann.c#0 ann.jpg#0",
            "late_3 x.zip#4",
            "van_der_berg_8 x.zip#9",
            "Zoë K Zoë K.zip#0",
        ];
        assert_eq!(read(&names), class);
    }
}
