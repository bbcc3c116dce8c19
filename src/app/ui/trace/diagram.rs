//! Folds entries into rows. A run of copies shares one row, and so does a run of keepalives.
//!
//! A printed line cannot be changed, so a row is held for as long as more may join it.

use std::collections::VecDeque;
use std::net::SocketAddr;
use std::time::Duration;

use super::{Arrow, Entry, Timeline, cause};
use crate::Time;
use crate::app::faults::Fate;
use crate::link::observe::Repeat;

/// A run of copies is over after this long a pause. The link's are at most 30 ms apart.
const PAUSE: Duration = Duration::from_millis(80);
const LONGEST_RUN: Duration = Duration::from_secs(1);
/// A row that tells only that the wait goes on is held for this long, unless something happens.
const LONGEST_WAIT: Duration = Duration::from_secs(30);
/// With more rows than this, the first is no longer held.
const MAX_HELD: usize = 500;
/// Of a meeting's datagrams, so many different ones get an arrow.
const MAX_MEETING_ARROWS: usize = 32;
const MAX_BACKGROUND_NAMES: usize = 4;
/// A repeat is recognised among so many of its sender's latest datagrams.
const MAX_RECENT: usize = 4;

/// The same for a datagram and its repeats.
type Identity = (u64, Option<SocketAddr>);

fn identity_of(arrow: &Arrow) -> Option<Identity> {
    Some((arrow.meaning.identity?, arrow.third_party))
}

#[derive(Debug, Clone)]
pub enum Row {
    Run(Run),
    Background(Background),
    /// What has changed on the left timeline and on the right one. Either may be empty.
    Marks {
        at: Time,
        texts: [String; 2],
    },
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Count {
    pub all: usize,
    pub lost: usize,
}

impl Count {
    fn add(&mut self, arrow: &Arrow) {
        self.all += 1;
        self.lost += usize::from(arrow.fate.is_lost());
    }
}

/// A datagram and the copies that followed it. If the first was lost, then so were all.
#[derive(Debug, Clone)]
pub struct Run {
    pub first: Arrow,
    pub count: Count,
    /// Why the first was sent, if it is a repeat itself.
    why: Option<&'static str>,
    /// Why the others were sent, if that is known and the same for all.
    others: Option<Repeat>,
}

/// Keepalives, and the datagrams of a meeting that are like earlier ones, in both directions.
#[derive(Debug, Clone)]
pub struct Background {
    pub at: Time,
    pub count: Count,
    names: Vec<String>,
    has_keepalives: bool,
}

impl Row {
    pub fn at(&self) -> Time {
        match self {
            Self::Run(run) => run.first.at,
            Self::Background(Background { at, .. }) | Self::Marks { at, .. } => *at,
        }
    }

    /// How many datagrams it stands for.
    pub fn count(&self) -> Count {
        match self {
            Self::Run(Run { count, .. }) | Self::Background(Background { count, .. }) => *count,
            Self::Marks { .. } => Count::default(),
        }
    }
}

impl Run {
    fn takes(&self, copy: &Arrow) -> bool {
        let is_first_to_arrive = self.first.fate.is_lost() && !copy.fate.is_lost();
        let is_first_timeout =
            copy.repeat == Some(Repeat::Timeout) && self.first.repeat != copy.repeat;
        !is_first_to_arrive && !is_first_timeout
    }

    fn add(&mut self, copy: &Arrow) {
        let is_like_the_others = self.count.all == 1 || self.others == copy.repeat;
        self.others = copy.repeat.filter(|_| is_like_the_others);
        self.count.add(copy);
    }

    pub fn is_repeat(&self) -> bool {
        self.why.is_some()
    }

    /// The name and the chief remarks, as in `move B2 x3, lost, timeout`.
    pub fn in_brief(&self) -> String {
        let mut text = self.first.meaning.description.name.clone();
        if self.count.all > 1 {
            text += &format!(" x{}", self.count.all);
        }
        if self.first.fate.is_lost() {
            text += ", lost";
        }
        match self.why {
            Some(why) => text += &format!(", {why}"),
            None if (1..self.count.all).contains(&self.count.lost) => {
                text += &format!(", {} lost", self.count.lost);
            }
            None => {}
        }
        text
    }

    /// What the arrow's label leaves out.
    pub fn remarks(&self) -> Vec<String> {
        let first = &self.first;
        let mut remarks = Vec::from_iter(self.why.map(String::from));
        match (self.count.all - 1, self.others) {
            (0, _) => {}
            (more, others) if others.is_some() && others == first.repeat => {
                remarks.push(format!("+{more} more"));
            }
            (1, Some(Repeat::EarlyCopy)) => remarks.push("+1 early copy".into()),
            (more, Some(Repeat::EarlyCopy)) => remarks.push(format!("+{more} early copies")),
            (more, Some(Repeat::SpareClose)) => remarks.push(format!("+{more} spare")),
            (1, _) => remarks.push("+1 copy".into()),
            (more, _) => remarks.push(format!("+{more} copies")),
        }
        match self.count {
            Count { lost: 0, .. } => {}
            Count { all: 1, .. } => remarks.push("lost".into()),
            Count { all, lost } if all == lost => remarks.push("all lost".into()),
            Count { lost, .. } => remarks.push(format!("{lost} lost")),
        }
        if let Fate::Passed { duplicated, reordered, corrupted, .. } = first.fate {
            remarks.extend(duplicated.then(|| "duplicated".into()));
            remarks.extend(reordered.then(|| "held back".into()));
            remarks.extend(corrupted.then(|| "corrupted".into()));
        }
        remarks.extend(first.was_dropped.then(|| "ignored".into()));
        remarks.extend(first.meaning.is_relayed.then(|| "relayed".into()));
        remarks.extend(first.third_party.map(|address| address.to_string()));
        remarks
    }
}

impl Background {
    fn add(&mut self, arrow: &Arrow) {
        self.count.add(arrow);
        self.has_keepalives |= !arrow.meaning.is_of_meeting;
        let name = arrow.meaning.description.name.split([' ', '\'']).next().unwrap_or_default();
        if self.names.len() < MAX_BACKGROUND_NAMES && !self.names.iter().any(|it| it == name) {
            self.names.push(name.into());
        }
    }

    pub fn label(&self) -> String {
        let purpose = if self.has_keepalives { "keepalive" } else { "meeting" };
        format!("{purpose}: {}", self.names.join(", "))
    }

    pub fn remarks(&self) -> Vec<String> {
        let Count { all, lost } = self.count;
        let mut remarks = vec![format!("{all} datagram{}", if all == 1 { "" } else { "s" })];
        remarks.extend((lost > 0).then(|| format!("{lost} lost")));
        remarks
    }
}

#[derive(Debug)]
struct Held {
    row: Row,
    /// Nothing joins it from then on.
    until: Time,
    /// It tells only that a wait goes on.
    is_waiting: bool,
}

/// What has lately gone in one direction.
#[derive(Debug, Default)]
struct Direction {
    /// The latest datagrams that differ, oldest first, and how many runs each has had.
    recent: Vec<(Identity, usize)>,
    was_repeat: bool,
    /// It has sent a ping, and nothing but keepalives since.
    has_pinged: bool,
    ack: Option<u16>,
}

impl Direction {
    /// Makes this the latest datagram. Returns the count of its runs, which is 0 if it is new.
    fn runs_of(&mut self, identity: Identity, is_numbered: bool) -> &mut usize {
        // Without a sequence number, the same text after another may well be a new message.
        let kept = if is_numbered { MAX_RECENT } else { 1 };
        self.recent.drain(..self.recent.len().saturating_sub(kept));
        let known = self.recent.iter().position(|(other, _)| *other == identity);
        let entry = known.map_or((identity, 0), |index| self.recent.remove(index));
        let index = self.recent.len();
        self.recent.push(entry);
        &mut self.recent[index].1
    }
}

#[derive(Debug, Default)]
pub struct Diagram {
    held: VecDeque<Held>,
    /// From the left, and from the right.
    directions: [Direction; 2],
    meeting_names: Vec<String>,
}

impl Diagram {
    pub fn push(&mut self, entry: Entry) {
        match entry {
            Entry::Mark { at, on, text } => self.mark(at, on, text),
            Entry::Arrow(arrow) => {
                let is_background = self.is_background(&arrow);
                if !arrow.meaning.is_of_meeting {
                    let direction = &mut self.directions[arrow.from as usize];
                    direction.has_pinged =
                        is_background && (direction.has_pinged || arrow.meaning.is("ping"));
                    direction.ack = arrow.meaning.ack;
                }
                if is_background {
                    self.add_to_background(&arrow);
                } else {
                    self.add_to_run(arrow);
                }
            }
        }
    }

    /// The next row that is complete.
    pub fn poll_row(&mut self, now: Time) -> Option<Row> {
        let is_complete = now >= self.held.front()?.until || self.held.len() > MAX_HELD;
        if is_complete { self.held.pop_front().map(|held| held.row) } else { None }
    }

    pub fn poll_timeout(&self) -> Option<Time> {
        self.held.front().map(|held| held.until)
    }

    /// For a view that draws the rows again whenever they change, and so takes none.
    pub fn rows(&self) -> impl ExactSizeIterator<Item = &Row> {
        self.held.iter().map(|held| &held.row)
    }

    pub fn forget_oldest_rows(&mut self) {
        self.held.drain(..self.held.len().saturating_sub(MAX_HELD));
    }

    fn is_background(&mut self, arrow: &Arrow) -> bool {
        let meaning = &arrow.meaning;
        if meaning.is_of_meeting {
            let name = &meaning.description.name;
            if self.meeting_names.contains(name) || self.meeting_names.len() == MAX_MEETING_ARROWS {
                return true;
            }
            self.meeting_names.push(name.clone());
            return false;
        }
        let answers_ping = meaning.is("ack")
            && self.directions[arrow.from.other() as usize].has_pinged
            && self.directions[arrow.from as usize].ack == meaning.ack;
        meaning.is("ping") || answers_ping
    }

    fn add_to_background(&mut self, arrow: &Arrow) {
        for held in self.held.iter_mut().rev() {
            if let Row::Background(background) = &mut held.row
                && arrow.at < held.until
            {
                background.add(arrow);
                return;
            }
        }
        let mut background = Background {
            at: arrow.at,
            count: Count::default(),
            names: Vec::new(),
            has_keepalives: false,
        };
        background.add(arrow);
        self.hold(Row::Background(background), true);
    }

    fn add_to_run(&mut self, arrow: Arrow) {
        let answers_repeat = ["ack", "sync-2", "close"].iter().any(|kind| arrow.meaning.is(kind))
            && self.directions[arrow.from.other() as usize].was_repeat;
        let direction = &mut self.directions[arrow.from as usize];
        let identity = identity_of(&arrow);
        let is_numbered = arrow.meaning.ack.is_some();
        let mut no_runs = 0;
        let runs = identity.map_or(&mut no_runs, |it| direction.runs_of(it, is_numbered));
        let is_repeat = *runs > 0;
        let has_joined = is_repeat && join_its_run(&mut self.held, &arrow);
        *runs += usize::from(!has_joined);
        // A datagram and its first repeat are news. From the second repeat on, it is a wait.
        let is_waiting = *runs > 2;
        direction.was_repeat = is_repeat || arrow.repeat.is_some();
        if has_joined {
            return;
        }
        let why = match arrow.repeat {
            Some(repeat) => Some(cause(repeat)),
            None if is_repeat && answers_repeat => Some("answers the repeat"),
            None if is_repeat => Some("repeat"),
            None => None,
        };
        let mut count = Count::default();
        count.add(&arrow);
        self.hold(Row::Run(Run { first: arrow, count, why, others: None }), is_waiting);
    }

    fn mark(&mut self, now: Time, on: Timeline, text: String) {
        if let Some(Held { row: Row::Marks { at, texts }, .. }) = self.held.back_mut()
            && *at == now
        {
            let marks = &mut texts[on as usize];
            *marks = if marks.is_empty() { text } else { format!("{marks}, {text}") };
            return;
        }
        let mut texts = [String::new(), String::new()];
        texts[on as usize] = text;
        self.hold(Row::Marks { at: now, texts }, false);
    }

    fn hold(&mut self, row: Row, is_waiting: bool) {
        let now = row.at();
        if !is_waiting {
            for held in self.held.iter_mut().rev().take_while(|held| held.is_waiting) {
                // A meeting's probes come in a burst with the handshake, and stay one row.
                let is_background = matches!(held.row, Row::Background(_));
                let least = if is_background { held.row.at() + PAUSE } else { now };
                held.until = held.until.min(now.max(least));
            }
        }
        let until = now + if is_waiting { LONGEST_WAIT } else { PAUSE };
        self.held.push_back(Held { row, until, is_waiting });
    }
}

/// Adds a repeat to the latest run of its datagram. If it needs a row of its own, this ends that
/// run and returns false.
fn join_its_run(rows: &mut VecDeque<Held>, repeat: &Arrow) -> bool {
    for held in rows.iter_mut().rev() {
        let Row::Run(run) = &mut held.row else { continue };
        if run.first.from != repeat.from || identity_of(&run.first) != identity_of(repeat) {
            continue;
        }
        if repeat.at >= held.until || !run.takes(repeat) {
            held.until = held.until.min(repeat.at);
            return false;
        }
        run.add(repeat);
        if !held.is_waiting {
            held.until = (repeat.at + PAUSE).min(run.first.at + LONGEST_RUN);
        }
        return true;
    }
    false
}
