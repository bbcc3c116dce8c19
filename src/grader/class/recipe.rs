//! How a submission is built and run, and which of its files is the source.

use std::path::{Path, PathBuf};

use super::uploads::split_ending;

const LAB_BUILD: &str = "gcc -o t3 t3.c udp.c";
const LAB_RUN: &str = "./t3";
const SOURCE_ENDINGS: &str = ".c .h .cc .cpp .hpp .cs .go .java .js .kt .pl .py .rb .rs .sh .ts";
const NO_SOURCE_ENDINGS: &str = ".jpg .jpeg .png .gif .heic .bmp .webp .mp4 .mov .o .out .exe .h";
const BUILD_FILES: [&str; 5] =
    ["makefile", "gnumakefile", "cmakelists.txt", "cargo.toml", "go.mod"];

pub fn is_source(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    SOURCE_ENDINGS.split(' ').any(|ending| name.ends_with(ending)) || is_build_file(&name)
}

fn is_build_file(name: &str) -> bool {
    BUILD_FILES.contains(&&*name.to_ascii_lowercase())
}

pub fn file_name(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}

#[derive(Debug)]
pub struct Recipe {
    /// For a shell.
    pub build: Option<String>,
    /// It has at least one word.
    pub run: Vec<String>,
    /// The file to look for, if the commands or the rubric name one.
    pub source: Option<PathBuf>,
    /// The names and contents of the course's files.
    pub course_files: Vec<(String, Vec<u8>)>,
}

/// Where a submission's source is. The paths count from the top of the submission.
#[derive(Debug, PartialEq, Eq)]
pub struct Source {
    /// The commands run here.
    pub folder: PathBuf,
    pub file: PathBuf,
    /// The commands know the file by this name, and it has another.
    pub needs_name: Option<PathBuf>,
    /// Other files that could be the source.
    pub rivals: Vec<PathBuf>,
}

impl Recipe {
    pub fn new(
        is_lab: bool,
        [build, run, source]: [Option<String>; 3],
        course_files: Vec<(String, Vec<u8>)>,
    ) -> Result<Self, String> {
        let run = run.or(is_lab.then(|| LAB_RUN.into())).ok_or(
            "only the lab has a usual command: say how to start a submission, as in --run ./server",
        )?;
        let run = shell_words::split(&run).ok().filter(|words| !words.is_empty());
        let run = run.ok_or("--run needs a command, with each of its quotes closed")?;
        let build = build.or((is_lab && run[0] == LAB_RUN).then(|| LAB_BUILD.into()));
        let build = build.filter(|command| !command.trim().is_empty());
        let mut recipe = Self { build, run, source: None, course_files };
        let named = recipe.named_files();
        let program = file_name(Path::new(&recipe.run[0]));
        let like_the_program = named.iter().find(|name| split_ending(name).0 == program);
        let source = source.as_ref().or(like_the_program).or(named.first());
        recipe.source = source.map(|name| name.trim_start_matches("./").into());
        Ok(recipe)
    }

    /// The words of both commands, or of the build as far as they can be told without a shell.
    pub fn words(&self) -> [Vec<String>; 2] {
        let build = self.build.as_deref().unwrap_or_default().replace(';', " ; ");
        [shell_words::split(&build).unwrap_or_default(), self.run.clone()]
    }

    /// The source files that the commands name, and that the course does not supply.
    pub fn named_files(&self) -> Vec<String> {
        let is_students = |word: &String| {
            is_source(word)
                && !word.contains(['*', '$', '='])
                && !word.starts_with(['/', '-'])
                && !word.contains("..")
                && !self.is_course_file(file_name(Path::new(word)))
        };
        self.words().concat().into_iter().filter(is_students).collect()
    }

    fn is_course_file(&self, name: &str) -> bool {
        self.course_files.iter().any(|(own, _)| own == name)
    }

    /// Whether a person might find a program in this file, where `t3` found none: it may be a
    /// link to a repository, a document, or source in another language.
    pub fn may_hold_source(&self, file: &Path) -> bool {
        let name = file_name(file);
        let ending = split_ending(name).1.to_ascii_lowercase();
        !(NO_SOURCE_ENDINGS.split(' ').any(|it| it == ending)
            || self.is_course_file(name)
            || name == file_name(Path::new(&self.run[0]))
            || self.named_files().iter().any(|it| it == name))
    }

    pub fn find_source(&self, files: &[PathBuf]) -> Option<Source> {
        let is_own = |file: &&PathBuf| !self.is_course_file(file_name(file));
        let mut files = Vec::from_iter(files.iter().filter(is_own).cloned());
        files.sort_by_key(|file| (is_set_aside(file), file.components().count(), file.clone()));
        let Some(wanted) = &self.source else { return any_source(&files) };
        let (name, named) = (file_name(wanted), self.named_files());
        let stem = split_ending(name).0.to_lowercase();
        let is_alike = |file: &PathBuf| {
            let ending = split_ending(file_name(file)).1;
            ending.eq_ignore_ascii_case(split_ending(name).1)
                && !named.iter().any(|other| file.ends_with(other))
        };
        let tests: [&dyn Fn(&PathBuf) -> bool; 4] = [
            &|file| file.ends_with(wanted),
            &|file| is_alike(file) && file_name(file).to_lowercase().starts_with(&stem),
            &|file| is_alike(file) && file_name(file).to_lowercase().contains(&stem),
            &is_alike,
        ];
        let found = tests.map(|test| Vec::from_iter(files.iter().filter(|f| test(f)).cloned()));
        let (file, rivals) = found.iter().find_map(|found| found.split_first())?;
        let has_its_name = file.ends_with(wanted);
        let depth = if has_its_name { wanted.components().count() } else { 1 };
        let folder = file.ancestors().nth(depth)?.to_path_buf();
        let needs_name = (!has_its_name).then(|| folder.join(wanted));
        Some(Source { folder, file: file.clone(), needs_name, rivals: rivals.into() })
    }
}

pub fn is_set_aside(file: &Path) -> bool {
    file.iter().any(|part| ["old", "backup"].iter().any(|name| part.eq_ignore_ascii_case(name)))
}

/// For commands that name no file, such as `make`.
fn any_source(files: &[PathBuf]) -> Option<Source> {
    let first = |test: fn(&str) -> bool| files.iter().find(|file| test(file_name(file)));
    let file = first(is_build_file).or(first(is_source)).or(files.first())?.clone();
    Some(Source { folder: file.parent()?.into(), file, needs_name: None, rivals: Vec::new() })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn recipe(build: Option<&str>, run: Option<&str>) -> Recipe {
        Recipe::new(true, [build, run, None].map(|text| text.map(String::from)), Vec::new())
            .unwrap()
    }

    fn found(recipe: &Recipe, files: &str) -> Option<String> {
        let source = recipe.find_source(&Vec::from_iter(files.split(' ').map(PathBuf::from)))?;
        let rename = if source.needs_name.is_some() { " renamed" } else { "" };
        let (file, folder, rivals) = (source.file, source.folder, source.rivals.len());
        Some(format!("{} in /{}{rename}, {rivals}", file.display(), folder.display()))
    }

    #[test]
    fn the_source_is_the_named_file_or_else_the_one_most_like_it() {
        let lab = recipe(None, None);
        assert_eq!(found(&lab, "a/old/t3.c a/t3.c main.c").unwrap(), "a/t3.c in /a, 1");
        assert_eq!(found(&lab, "old/t3.c submit/t3.c").unwrap(), "submit/t3.c in /submit, 1");
        assert_eq!(found(&lab, "board.c my_t3.c").unwrap(), "my_t3.c in / renamed, 0");
        assert_eq!(found(&lab, "board.c x/T3.C").unwrap(), "x/T3.C in /x renamed, 0");
        assert_eq!(found(&lab, "udp.c udp.h lab7.c").unwrap(), "lab7.c in / renamed, 0");
        assert_eq!(found(&lab, "udp.c udp.h t3 game.jpg"), None);
    }

    #[test]
    fn other_commands_name_other_sources() {
        let python = recipe(None, Some("python3 src/game.py"));
        assert_eq!(python.build, None);
        assert_eq!(found(&python, "a/src/game.py").unwrap(), "a/src/game.py in /a, 0");
        assert_eq!(recipe(Some("cc udp.c t3.c -o t3"), None).source.unwrap(), Path::new("t3.c"));
        let make = recipe(Some("make"), None);
        assert_eq!(found(&make, "x.jpg a/src/m.c a/Makefile").unwrap(), "a/Makefile in /a, 0");
    }
}
