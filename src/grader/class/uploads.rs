//! From the names in a download to each student's latest upload.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::recipe::is_source;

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
    /// Canvas numbers its files in the order in which they arrive.
    file_id: u64,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Student {
    pub name: String,
    /// Canvas's user id.
    pub id: Option<u64>,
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

/// Canvas turns a second `t3.c` into `t3-1.c`.
fn without_copy_number(name: &str) -> String {
    let (stem, ending) = split_ending(name);
    match stem.rsplit_once('-') {
        Some((first, copy)) if copy.len() <= 2 && number(copy).is_some() => {
            [first, ending].concat()
        }
        _ => name.into(),
    }
}

/// `lastfirst_USERID_FILEID_ORIGINAL`, with `LATE_` before the user id if it is late.
struct CanvasName {
    student: String,
    is_late: bool,
    user_id: u64,
    file_id: u64,
    original: String,
}

impl CanvasName {
    fn parse(name: &str) -> Option<Self> {
        let parts = Vec::from_iter(name.split('_'));
        let (at, user_id, file_id, original) = (1..parts.len()).find_map(|at| {
            let (file_id, original) = match parts[at + 1..] {
                // What a student typed or linked to has no file id.
                [page @ ("text.html" | "link.html")] => (0, page.into()),
                [file_id, ref original @ ..] if !original.is_empty() => {
                    (number(file_id)?, original.join("_"))
                }
                _ => return None,
            };
            Some((at, number(parts[at])?, file_id, original))
        })?;
        let is_late = at > 1 && parts[at - 1].eq_ignore_ascii_case("late");
        let student = parts[..at - usize::from(is_late)].join("_");
        Some(Self { student, is_late, user_id, file_id, original: without_copy_number(&original) })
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
        let mut upload = Upload { path, is_folder, name: name.clone(), is_late: false, file_id: 0 };
        let (student, id) = match CanvasName::parse(&name) {
            Some(canvas) => {
                upload.name = canvas.original;
                upload.is_late = canvas.is_late;
                upload.file_id = canvas.file_id;
                (canvas.student, Some(canvas.user_id))
            }
            None if is_folder => (name, None),
            None => (split_ending(&name).0.into(), None),
        };
        // Two students can share a name, and one student's name can change.
        let key = id.ok_or_else(|| student.clone());
        let student = Student { name: student, id, uploads: Vec::new() };
        class.entry(key).or_insert(student).uploads.push(upload);
    }
    let mut class = Vec::from_iter(class.into_values());
    class.iter_mut().for_each(|student| student.uploads.sort_by_key(|upload| upload.file_id));
    class.sort_by_key(|student| (student.name.to_lowercase(), student.id));
    class
}

impl Upload {
    pub fn is_bundle(&self) -> bool {
        self.is_folder || is_archive(&self.name)
    }
}

impl Student {
    pub fn label(&self) -> String {
        self.id.map_or(self.name.clone(), |id| format!("{}_{id}", self.name))
    }

    /// The uploads that count, the oldest first. An archive or a folder replaces all earlier code.
    /// Loose files add up, as one submission may have several.
    pub fn latest(&self) -> Vec<&Upload> {
        let last_bundle = self.uploads.iter().rposition(Upload::is_bundle);
        let counts = |&(at, upload): &(usize, &Upload)| {
            let is_code = upload.is_bundle() || is_source(&upload.name);
            let is_repeated = self.uploads[at + 1..].iter().any(|later| later.name == upload.name);
            !(is_repeated || (is_code && Some(at) < last_bundle))
        };
        self.uploads.iter().enumerate().filter(counts).map(|(_, upload)| upload).collect()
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
    fn the_highest_file_id_is_the_latest_whatever_the_names_are() {
        let names = ["doejo_7_999_z_lab7.zip", "doejo_LATE_7_1000_a_1_2_lab7-1.tar.gz"];
        assert_eq!(read(&names), ["doejo_7! a_1_2_lab7.tar.gz#1000"]);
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
