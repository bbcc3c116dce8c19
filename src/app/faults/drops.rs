//! `--drop`: the datagrams that are chosen to be lost, by their kind and their place in line.

/// The datagram with this number, counting from 1 among those of its `kind` or among all.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Chosen {
    pub kind: Option<&'static str>,
    pub number: u64,
}

/// Each number here counts down, as the datagrams of its kind pass.
#[derive(Debug, Clone, Default)]
pub struct Drops(pub Vec<Chosen>);

impl Drops {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Counts a datagram that is of all these `kinds`. Returns true if it is to be lost.
    pub fn is_next(&mut self, kinds: &[&str]) -> bool {
        for chosen in &mut self.0 {
            if chosen.kind.is_none_or(|kind| kinds.contains(&kind)) {
                chosen.number = chosen.number.saturating_sub(1);
            }
        }
        let before = self.0.len();
        self.0.retain(|chosen| chosen.number > 0);
        self.0.len() < before
    }
}
