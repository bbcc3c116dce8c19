//! How a computer player chooses among moves.

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

/// The moves with the highest score.
pub(super) fn highest_scoring(scored: Vec<(String, i32)>) -> Vec<String> {
    let best = scored.iter().map(|&(_, score)| score).max();
    scored.into_iter().filter(|&(_, score)| Some(score) == best).map(|(text, _)| text).collect()
}

/// One of `choices`, each as likely as the others. The arithmetic is spelled out here so that a
/// seed picks the same move in every release, whatever `rand` changes.
pub(super) fn pick(mut choices: Vec<String>, seed: u64) -> Option<String> {
    let count = u32::try_from(choices.len()).ok().filter(|&count| count > 0)?;
    let mut rng = ChaCha8Rng::seed_from_u64(seed);
    loop {
        let product = u64::from(rng.next_u32()) * u64::from(count);
        // Some products are thrown away, or the first choices would come up more often.
        if (product as u32) < count << count.leading_zeros() {
            return Some(choices.swap_remove((product >> 32) as usize));
        }
    }
}
