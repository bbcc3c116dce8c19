//! A `--seed` means the same in every release. These values come from release ba8c857.

use std::time::Duration;

use t3::app::faults::{Faults, Outage, Path};
use t3::game::{Game, Kind, Level};

#[test]
fn a_seed_gives_the_same_faults() {
    let millis = Duration::from_millis;
    let faults = Faults {
        loss: 0.3,
        duplicate: 0.2,
        reorder: 0.2,
        corrupt: 0.2,
        delay: millis(25),
        jitter: millis(5),
        outage: Some(Outage { down: millis(100), up: millis(400) }),
    };
    let checksums = [0, 1].map(|direction| {
        let mut path = Path::new(faults, 7, direction);
        let fates = (0..1000).map(|tick| path.send(millis(tick * 10), (), vec![0; 8]).to_string());
        let fates: String = fates.collect();
        let arrivals = std::iter::from_fn(|| path.poll_arrival(Duration::MAX));
        let bytes = arrivals.flat_map(|((), bytes)| bytes).chain(fates.bytes());
        crc32fast::hash(&Vec::from_iter(bytes))
    });
    assert_eq!(checksums, [3_263_708_986, 1_485_949_417]);
}

#[test]
fn a_seed_gives_the_same_choices_of_the_bot() {
    let game = Game::new(Kind::TicTacToe);
    let choices = (0..16).filter_map(|seed| game.suggest(Level::Random, seed));
    assert_eq!(
        Vec::from_iter(choices).join(" "),
        "C1 B3 A1 C3 C1 A3 B2 A2 A2 B2 B1 B1 A1 A3 C2 C2"
    );
}
