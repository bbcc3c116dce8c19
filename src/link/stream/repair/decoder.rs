//! Works out lost segments from repairs, by Gauss-Jordan elimination as each packet arrives.

use std::collections::BTreeMap;

use super::field::{add_multiple, inverse, multiply};
use super::{SPAN, segment_in, symbol, weight};

/// A repair that more packets than this have overtaken is ignored. That bounds the equations.
const MOST_OVERTAKEN: u64 = 32;

/// The missing segments, each times its weight, add up to `sum`.
#[derive(Debug, Clone, Default)]
struct Equation {
    /// By packet number. No weight is 0.
    weights: BTreeMap<u64, u8>,
    sum: Vec<u8>,
}

impl Equation {
    fn add_multiple(&mut self, factor: u8, other: &Self) {
        for (&number, &weight) in &other.weights {
            *self.weights.entry(number).or_default() ^= multiply(factor, weight);
        }
        self.weights.retain(|_, weight| *weight != 0);
        add_multiple(&mut self.sum, factor, &other.sum);
    }

    /// Takes the segment `number` out, by way of an equation in which it has the weight 1.
    fn eliminate(&mut self, number: u64, other: &Self) {
        if let Some(&factor) = self.weights.get(&number) {
            self.add_multiple(factor, other);
        }
    }
}

/// The encoded segments that a packet has given back.
type Recovered = Vec<Vec<u8>>;

#[derive(Debug, Clone, Default)]
pub(in crate::link) struct Decoder {
    /// The segments that we have, as symbols.
    known: BTreeMap<u64, Vec<u8>>,
    /// By their oldest segment. That has the weight 1, and is in no other equation.
    equations: BTreeMap<u64, Equation>,
    newest: u64,
}

impl Decoder {
    pub fn on_segment(&mut self, number: u64, encoded: &[u8]) -> Recovered {
        self.forget_old(number);
        let sum = symbol(encoded);
        if self.equations.values().any(|equation| equation.weights.contains_key(&number)) {
            let mut recovered = self.solve(Equation { weights: [(number, 1)].into(), sum });
            recovered.retain(|other| other != encoded);
            return recovered;
        }
        self.known.insert(number, sum);
        Vec::new()
    }

    pub fn on_repair(&mut self, number: u64, covers: &[u8], sum: &[u8]) -> Recovered {
        self.forget_old(number);
        if self.newest - number > MOST_OVERTAKEN {
            return Vec::new();
        }
        let bits = 0..SPAN.min(covers.len() as u64 * 8).min(number);
        let covered = bits.filter(|bit| covers[*bit as usize / 8] >> (bit % 8) & 1 == 1);
        let covered = covered.map(|bit| number - bit - 1);
        if covered.clone().all(|segment| self.known.contains_key(&segment)) {
            return Vec::new();
        }
        let mut equation = Equation { weights: BTreeMap::new(), sum: sum.to_vec() };
        for segment in covered {
            match self.known.get(&segment) {
                Some(symbol) => add_multiple(&mut equation.sum, weight(number, segment), symbol),
                None => _ = equation.weights.insert(segment, weight(number, segment)),
            }
        }
        self.solve(equation)
    }

    fn solve(&mut self, mut new: Equation) -> Recovered {
        self.equations.iter().for_each(|(&oldest, equation)| new.eliminate(oldest, equation));
        let Some((&oldest, &weight)) = new.weights.first_key_value() else { return Vec::new() };
        let mut scaled = Equation::default();
        scaled.add_multiple(inverse(weight), &new);
        self.equations.values_mut().for_each(|equation| equation.eliminate(oldest, &scaled));
        self.equations.insert(oldest, scaled);

        let mut recovered = Vec::new();
        self.equations.retain(|&number, equation| {
            let is_solved = equation.weights.len() == 1;
            if is_solved {
                recovered.extend(segment_in(&equation.sum));
                self.known.insert(number, std::mem::take(&mut equation.sum));
            }
            !is_solved
        });
        recovered
    }

    fn forget_old(&mut self, arrived: u64) {
        self.newest = self.newest.max(arrived);
        let number = self.newest.saturating_sub(SPAN + MOST_OVERTAKEN);
        while let Some(old) = self.known.first_entry().filter(|old| *old.key() < number) {
            old.remove();
        }
        while let Some(old) = self.equations.first_entry().filter(|old| *old.key() < number) {
            old.remove();
        }
    }
}
