//! A set of offsets, kept as sorted ranges that do not touch.

use std::ops::Range;

#[derive(Debug, Clone, Default)]
pub(super) struct Ranges(Vec<Range<u64>>);

impl Ranges {
    pub fn count(&self) -> usize {
        self.0.len()
    }

    pub fn first(&self) -> Option<Range<u64>> {
        self.0.first().cloned()
    }

    /// The end of the range that starts at 0, or else 0.
    pub fn unbroken(&self) -> u64 {
        self.first().filter(|first| first.start == 0).map_or(0, |first| first.end)
    }

    /// The end of the range that holds `offset`, or else `offset` itself.
    pub fn end_of_run(&self, offset: u64) -> u64 {
        let next = self.0.get(self.0.partition_point(|held| held.end <= offset));
        next.filter(|held| held.start <= offset).map_or(offset, |held| held.end)
    }

    /// The parts of `range` that are not in the set.
    pub fn gaps(&self, range: Range<u64>) -> impl Iterator<Item = Range<u64>> {
        let mut later = self.0[self.0.partition_point(|held| held.end <= range.start)..].iter();
        let mut start = range.start;
        std::iter::from_fn(move || {
            while start < range.end {
                let held = later.next().cloned().unwrap_or(range.end..range.end);
                let gap = start..held.start.min(range.end);
                start = held.end;
                if !gap.is_empty() {
                    return Some(gap);
                }
            }
            None
        })
    }

    /// Returns true if any of it was new.
    pub fn insert(&mut self, range: Range<u64>) -> bool {
        // Nearly every piece follows the last one.
        if let Some(last) = self.0.last_mut()
            && last.end == range.start
        {
            last.end = range.end;
            return !range.is_empty();
        }
        if self.gaps(range.clone()).next().is_none() {
            return false;
        }
        let from = self.0.partition_point(|held| held.end < range.start);
        let to = self.0.partition_point(|held| held.start <= range.end);
        let join = |a: Range<u64>, b: &Range<u64>| a.start.min(b.start)..a.end.max(b.end);
        let joined = self.0[from..to].iter().fold(range, join);
        self.0.splice(from..to, [joined]);
        true
    }

    pub fn remove(&mut self, range: Range<u64>) {
        let from = self.0.partition_point(|held| held.end <= range.start);
        let to = self.0.partition_point(|held| held.start < range.end);
        if from < to && !range.is_empty() {
            let kept = [self.0[from].start..range.start, range.end..self.0[to - 1].end];
            self.0.splice(from..to, kept.into_iter().filter(|part| !part.is_empty()));
        }
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};

    use super::*;

    #[test]
    fn it_agrees_with_an_array_of_flags() {
        let mut rng = rand_chacha::ChaCha8Rng::seed_from_u64(1);
        let (mut ranges, mut flags) = (Ranges::default(), [false; 40]);
        for _ in 0..2000 {
            let start = rng.random_range(0..32);
            let range = start..start + rng.random_range(0..8);
            let missing = Vec::from_iter(range.clone().filter(|&at| !flags[at as usize]));
            assert_eq!(Vec::from_iter(ranges.gaps(range.clone()).flatten()), missing);
            let inserts = rng.random();
            if inserts {
                assert_eq!(ranges.insert(range.clone()), !missing.is_empty());
            } else {
                ranges.remove(range.clone());
            }
            range.for_each(|at| flags[at as usize] = inserts);
            assert!(ranges.0.windows(2).all(|pair| pair[0].end < pair[1].start));
        }
    }
}
