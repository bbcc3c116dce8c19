//! The diagram against the truth: whole games in virtual time, through the program's own tap.

use std::collections::HashSet;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use t3::Time;
use t3::app::faults::{Chosen, Drops, Fate, Faults, Outage};
use t3::app::protocol::peer::{Peer, Settings};
use t3::app::run::channel::LayeredPeer;
use t3::app::run::tap::{Tap, TapConfig, Tapped};
use t3::app::session::{Command, Protocol};
use t3::app::ui::Report;
use t3::app::ui::trace::text::{COLUMNS, Layout};
use t3::app::ui::trace::{Arrow, Diagram, Entry, Meaning, Picture, Row, Timeline, Viewpoint};
use t3::game::{Kind, Level};
use t3::link::layer::Layer;
use t3::link::observe::Repeat;
use t3::link::wire::{Datagram, describe};
use t3::link::{Config, Link, Secret};

use crate::stepping::Simulation;
use crate::world::{MILLISECOND, SECOND, address};

const TIMELINES: [Timeline; 2] = [Timeline::Left, Timeline::Right];

type Log = Vec<(Time, Vec<u8>)>;

/// Lies between the link and the tap, so it sees the datagrams that are then lost.
struct Witness(Arc<Mutex<Log>>);

impl Layer for Witness {
    fn write_datagram(
        &mut self,
        now: Time,
        link: &mut Link,
        buffer: &mut Vec<u8>,
    ) -> Option<SocketAddr> {
        let transmit = link.poll_transmit(now)?;
        buffer.extend(&transmit.bytes);
        self.0.lock().unwrap().push((now, transmit.bytes));
        Some(transmit.to)
    }
}

struct Side {
    game: LayeredPeer<Tapped>,
    sent: Arc<Mutex<Log>>,
    /// What the network has carried from this side, with the time of arrival.
    carried: Log,
    moves_at: Option<Time>,
}

struct Game {
    now: Time,
    sides: [Side; 2],
    thinks: Duration,
    rng: ChaCha8Rng,
    entries: Vec<Entry>,
}

fn addresses() -> [SocketAddr; 2] {
    ["192.0.2.20:4098", "192.0.2.3:4098"].map(address)
}

impl Game {
    fn new(
        seed: u64,
        faults: Faults,
        viewpoint: Viewpoint,
        configure: impl Fn(usize, &mut Config),
    ) -> Self {
        let mut rng = ChaCha8Rng::seed_from_u64(seed);
        let sides = [0, 1].map(|index| {
            let mut config = Config::calling([addresses()[1 - index]]);
            configure(index, &mut config);
            let settings = Settings::new(Some(Kind::TicTacToe), 1);
            let peer = Peer::new(Time::ZERO, config, settings, rng.random());
            let viewpoint = (index == 0 || viewpoint == Viewpoint::Solo).then_some(viewpoint);
            let tap = Tap::new(TapConfig { faults, seed, viewpoint }, index as u8, describe);
            let sent = Arc::<Mutex<Log>>::default();
            let layer = Tapped { tap, above: Box::new(Witness(sent.clone())) };
            Side { game: LayeredPeer::new(peer, layer), sent, carried: Vec::new(), moves_at: None }
        });
        Self { now: Time::ZERO, sides, thinks: Duration::ZERO, rng, entries: Vec::new() }
    }

    fn play(&mut self) {
        self.run_until(|game| {
            let is_over = |side: &Side| side.game.layer.tap.poll_timeout().is_none();
            game.sides.iter().all(|side| side.game.exit().is_some() && is_over(side))
        });
    }

    fn take_entries(&mut self, index: usize) {
        for report in self.sides[index].game.layer.tap.reports.drain(..) {
            if let Report::Traced(entry) = report {
                self.entries.push(entry);
            }
        }
    }

    fn arrows(&self, from: Timeline) -> Vec<&Arrow> {
        let arrows = self.entries.iter().filter_map(|entry| match entry {
            Entry::Arrow(arrow) if arrow.from == from => Some(arrow),
            _ => None,
        });
        arrows.collect()
    }
}

impl Simulation for Game {
    fn clock(&mut self) -> &mut Time {
        &mut self.now
    }

    fn next_deadline(&self) -> Option<Time> {
        self.sides.iter().flat_map(|side| [side.game.poll_timeout(), side.moves_at]).flatten().min()
    }

    fn handle_deadlines(&mut self) {
        let now = self.now;
        for index in 0..2 {
            let side = &mut self.sides[index];
            side.game.handle_timeout(now);
            while side.game.poll_event().is_some() {}
            let state = side.game.peer.state();
            if side.moves_at.take_if(|at| *at <= now).is_some() && state.is_our_turn() {
                let text = state.game.suggest(Level::Random, self.rng.random()).unwrap();
                side.game.command(now, Command::Move(text));
            }
            let transmits = Vec::from_iter(std::iter::from_fn(|| side.game.poll_transmit(now)));
            self.take_entries(index);
            for transmit in transmits {
                self.sides[1 - index].game.handle_datagram(
                    now,
                    addresses()[index],
                    &transmit.bytes,
                );
                self.sides[index].carried.push((now, transmit.bytes));
            }
            self.take_entries(1 - index);
        }
        for side in self.sides.iter_mut().filter(|side| side.game.peer.state().is_our_turn()) {
            side.moves_at.get_or_insert(now + self.thinks.mul_f64(self.rng.random()));
        }
    }
}

/// As the program folds them: each row is taken as soon as it is complete.
fn rows_of(entries: &[Entry]) -> Vec<Row> {
    let mut diagram = Diagram::default();
    let mut rows = Vec::new();
    for entry in entries {
        let (Entry::Arrow(Arrow { at, .. }) | Entry::Mark { at, .. }) = entry;
        rows.extend(std::iter::from_fn(|| diagram.poll_row(*at)));
        diagram.push(entry.clone());
    }
    rows.extend(std::iter::from_fn(|| diagram.poll_row(Time::MAX)));
    rows
}

/// How many datagrams a reader finds in the lines of one row, and how many of them lost.
fn read(lines: &[String]) -> (usize, usize) {
    let remarks =
        Vec::from_iter(lines.iter().flat_map(|line| line.get(54..).unwrap_or("").split(", ")));
    let number = |remark: &str| remark.split(' ').next().unwrap().parse::<usize>().ok();
    let first =
        |is_it: fn(&str) -> bool| remarks.iter().find(|it| is_it(it)).and_then(|it| number(it));
    let all = match first(|it| it.contains("datagram")) {
        Some(all) => all,
        None if lines[0].contains("--") => 1 + first(|it| it.starts_with('+')).unwrap_or(0),
        None => 0,
    };
    let is_crossed_out = lines[0].contains("-X") || lines[0].contains("X-");
    assert_eq!(is_crossed_out, remarks.contains(&"lost") || remarks.contains(&"all lost"));
    (all, if is_crossed_out { all } else { first(|it| it.ends_with(" lost")).unwrap_or(0) })
}

fn differing_bits(one: &[u8], other: &[u8]) -> Option<u32> {
    let bits = one.iter().zip(other).map(|(a, b)| (a ^ b).count_ones());
    (one.len() == other.len()).then(|| bits.sum())
}

/// Each datagram that the link sent has its arrow, and the arrows that arrive are what was carried.
fn check_sent(side: &Side, arrows: &[&Arrow]) {
    let sent = side.sent.lock().unwrap();
    assert_eq!(arrows.len(), sent.len());
    let mut expected = Vec::new();
    for (arrow, (at, bytes)) in arrows.iter().zip(sent.iter()) {
        assert_eq!(arrow.at, *at);
        let description = &arrow.meaning.description;
        assert!(describe(bytes).ends_with(&format!("[{}]", description.details)));
        assert!(!description.label().contains("bytes"), "a link reads its own packets");
        if let Fate::Passed { delay, duplicated, corrupted, .. } = arrow.fate {
            expected.extend(vec![(*at + delay, bytes, corrupted); 1 + usize::from(duplicated)]);
        }
    }
    expected.sort_by_key(|(at, ..)| *at);
    assert_eq!(expected.len(), side.carried.len());
    for ((at, bytes, corrupted), (arrived_at, arrived)) in expected.iter().zip(&side.carried) {
        assert_eq!((at, differing_bits(bytes, arrived)), (arrived_at, Some((*corrupted).into())));
    }
}

fn check_game(seed: u64) -> (usize, usize) {
    let rng = &mut ChaCha8Rng::seed_from_u64(!seed);
    let mut rate = |most| if rng.random_bool(0.5) { rng.random_range(0.0..most) } else { 0.0 };
    let [loss, duplicate, reorder, corrupt] = [0.6, 0.3, 0.3, 0.1].map(&mut rate);
    let [delay, jitter] = [0.2, 0.03].map(|most| Duration::from_secs_f64(rate(most)));
    let outage = rng.random_bool(0.2).then_some(Outage { down: SECOND / 4, up: SECOND });
    let faults = Faults { loss, duplicate, reorder, corrupt, delay, jitter, outage };
    let viewpoint = if seed.is_multiple_of(2) { Viewpoint::Solo } else { Viewpoint::OneSide };
    let textbook = [rng.random_bool(0.3), rng.random_bool(0.3)];
    let has_secret = rng.random_bool(0.1);
    let mut game = Game::new(seed, faults, viewpoint, |index, config| {
        config.textbook = textbook[index];
        config.secret = has_secret.then(|| Secret::new("tea"));
    });
    game.thinks = SECOND * rng.random_range(0..4);
    let kind = [None, Some("sync-2"), Some("move"), Some("ack")][rng.random_range(0..4)];
    game.sides[0].game.layer.tap.drops =
        Drops(vec![Chosen { kind, number: rng.random_range(1..4) }]);
    game.play();

    let [ours, theirs] = TIMELINES.map(|from| game.arrows(from));
    check_sent(&game.sides[0], &ours);
    if viewpoint == Viewpoint::Solo {
        check_sent(&game.sides[1], &theirs);
    } else {
        let arrivals = game.sides[1].carried.iter().map(|(at, _)| *at);
        assert!(theirs.iter().map(|arrow| arrow.at).eq(arrivals));
        assert!(theirs.iter().all(|arrow| arrow.fate == Fate::UNTOUCHED && arrow.repeat.is_none()));
    }

    let rows = rows_of(&game.entries);
    let layout = Layout::new(viewpoint, COLUMNS);
    let (mut all, mut lost) = (0, 0);
    for lines in rows.iter().map(|row| layout.lines(row)) {
        assert!(lines.iter().all(|line| line.len() <= 80), "{lines:#?}");
        let (in_row, lost_in_row) = read(&lines);
        all += in_row;
        lost += lost_in_row;
    }
    let arrows = [ours, theirs].concat();
    assert_eq!((all, lost), (arrows.len(), arrows.iter().filter(|it| it.fate.is_lost()).count()));

    // Folding hides no message that arrived.
    let arrives = |arrow: &&Arrow| arrow.meaning.is("data") && !arrow.fate.is_lost();
    let name = |arrow: &Arrow| (arrow.from as usize, arrow.meaning.description.name.clone());
    let drawn =
        rows.iter().filter_map(|row| if let Row::Run(run) = row { Some(&run.first) } else { None });
    let drawn = HashSet::<_>::from_iter(drawn.filter(arrives).map(name));
    assert_eq!(drawn, arrows.into_iter().filter(arrives).map(name).collect());
    (all, lost)
}

#[test]
fn in_a_thousand_games_the_arrows_are_the_datagrams_that_were_carried_and_lost() {
    let (mut all, mut lost) = (0, 0);
    for seed in 0..1000 {
        let counts = std::panic::catch_unwind(|| check_game(seed));
        let (in_game, lost_in_game) = counts.unwrap_or_else(|_| panic!("seed {seed}"));
        all += in_game;
        lost += lost_in_game;
    }
    println!("{all} datagrams, {lost} lost");
    assert!(lost > all / 20);
}

#[test]
fn a_textbook_side_has_one_message_in_flight_and_repeats_only_after_a_timeout() {
    for seed in 0..200 {
        let loss = (seed % 4) as f64 * 0.15;
        let faults =
            Faults { loss, delay: (seed % 5) as u32 * 30 * MILLISECOND, ..Faults::default() };
        let both = seed % 3 == 0;
        let mut game = Game::new(seed, faults, Viewpoint::Solo, |index, config| {
            config.textbook = index == 0 || both;
        });
        game.play();
        assert!(game.sides.iter().all(|side| side.game.peer.state().series.is_over()), "{seed}");

        let arrows = game.arrows(Timeline::Left);
        let sent = game.sides[0].sent.lock().unwrap();
        let mut messages = HashSet::new();
        for (index, (arrow, (_, bytes))) in arrows.iter().zip(sent.iter()).enumerate() {
            assert_ne!(arrow.repeat, Some(Repeat::EarlyCopy), "{seed}");
            if arrow.repeat == Some(Repeat::Timeout) {
                assert!(loss > 0.0, "{seed}: {arrow:?}");
                let is_same = |it: &&&Arrow| it.meaning.identity == arrow.meaning.identity;
                // A sync-2 shares its timer with the sync-1s, and a ping's ack may have changed.
                if let Some(before) = arrows[..index].iter().rfind(is_same)
                    && !arrow.meaning.is("sync-2")
                {
                    assert!(arrow.at - before.at >= 300 * MILLISECOND, "{seed}: {arrow:?}");
                }
            }
            let body = Datagram::decode(bytes).unwrap().plain_body();
            if let Some((_, t3::link::wire::Content::Data { sequence, messages: held })) = body {
                assert_eq!(held.len(), 1);
                assert_eq!(messages.insert(sequence), arrow.repeat.is_none(), "{seed}");
                let has_ack = |it: &&Arrow| {
                    it.meaning.ack >= Some(sequence)
                        && it.delay().is_some_and(|by| it.at + by <= arrow.at)
                };
                assert!(
                    sequence == 0 || game.arrows(Timeline::Right).iter().any(has_ack),
                    "{seed}"
                );
            }
        }
    }
}

#[test]
fn a_long_think_is_one_line_of_keepalives() {
    let faults = Faults { delay: 25 * MILLISECOND, ..Faults::default() };
    let mut game = Game::new(1, faults, Viewpoint::Solo, |_, _| ());
    game.sides[0].moves_at = Some(25 * SECOND);
    game.play();
    let counts = rows_of(&game.entries).into_iter().filter_map(|row| match row {
        Row::Background(background) => Some(background.count.all),
        _ => None,
    });
    assert!(matches!(counts.collect::<Vec<_>>()[..], [count] if count >= 20));
}

#[test]
fn a_picture_has_a_bound_and_says_what_it_leaves_out() {
    let arrow = |number: u32| {
        let meaning = Meaning::of_foreign(number.to_string().as_bytes());
        Entry::Arrow(Arrow::new(number * MILLISECOND, Timeline::Left, meaning, Fate::UNTOUCHED))
    };
    let mut picture = Picture::new(Viewpoint::Relay);
    rows_of(&Vec::from_iter((0..10_000).map(arrow))).into_iter().for_each(|row| picture.push(row));
    let svg = picture.to_svg();
    assert!(svg.len() < 500_000 && svg.contains("9700 later datagrams are left out"));
}
