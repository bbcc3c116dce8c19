//! The bytes of a lane, in blocks. So a buffer grows and shrinks without moving what it holds.

use std::collections::VecDeque;
use std::ops::Range;

const BLOCK: usize = 16 << 10;

/// Empty blocks, for use again. The newest is taken first, as it is likely to be in the cache.
#[derive(Debug, Clone, Default)]
pub(super) struct SpareBlocks(Vec<Vec<u8>>);

#[derive(Debug, Clone, Default)]
pub(super) struct Buffer {
    blocks: VecDeque<Vec<u8>>,
    /// The offset of the first block.
    base: u64,
}

impl Buffer {
    /// `offset` must not have been released. Any gap before it is filled with zeros.
    pub fn write(&mut self, offset: u64, mut bytes: &[u8], spare: &mut SpareBlocks) {
        let mut position = (offset - self.base) as usize;
        while !bytes.is_empty() {
            let (index, at) = (position / BLOCK, position % BLOCK);
            if index >= self.blocks.len() {
                self.blocks.resize_with(index + 1, Vec::new);
            }
            let block = &mut self.blocks[index];
            let (piece, rest) = bytes.split_at(bytes.len().min(BLOCK - at));
            // A lane that carries only a few keys never needs a whole block.
            if block.capacity() == 0 && (index > 0 || !spare.0.is_empty()) {
                *block = spare.0.pop().unwrap_or_else(|| Vec::with_capacity(BLOCK));
            } else if block.capacity() < at + piece.len() {
                block.reserve_exact((at + piece.len()).next_power_of_two() - block.len());
            }
            if block.len() < at {
                block.resize(at, 0);
            }
            let (inside, beyond) = piece.split_at(piece.len().min(block.len() - at));
            block[at..at + inside.len()].copy_from_slice(inside);
            block.extend_from_slice(beyond);
            position += piece.len();
            bytes = rest;
        }
    }

    /// All of `range` must have been written, and not released.
    pub fn slices(&self, range: Range<u64>) -> impl Iterator<Item = &[u8]> {
        let mut position = (range.start - self.base) as usize;
        let end = (range.end - self.base) as usize;
        std::iter::from_fn(move || {
            if position >= end {
                return None;
            }
            let at = position % BLOCK;
            let slice = &self.blocks[position / BLOCK][at..BLOCK.min(at + end - position)];
            position += slice.len();
            Some(slice)
        })
    }

    pub fn append_to(&self, bytes: &mut Vec<u8>, range: Range<u64>) {
        self.slices(range).for_each(|slice| bytes.extend_from_slice(slice));
    }

    /// The bytes before `offset` are no longer needed.
    pub fn release(&mut self, offset: u64, spare: &mut SpareBlocks) {
        while self.base + BLOCK as u64 <= offset {
            self.base += BLOCK as u64;
            if let Some(mut block) = self.blocks.pop_front()
                && block.capacity() >= BLOCK
            {
                block.clear();
                spare.0.push(block);
            }
        }
    }

    /// A buffer with no memory, whose next byte has this offset.
    pub fn empty_at(offset: u64) -> Self {
        Self { blocks: VecDeque::new(), base: offset }
    }
}

#[cfg(test)]
mod tests {
    use rand::seq::SliceRandom;
    use rand::{RngExt, SeedableRng};

    use super::*;

    #[test]
    fn pieces_in_any_order_come_out_as_they_were() {
        let rng = &mut rand_chacha::ChaCha8Rng::seed_from_u64(1);
        let mut buffer = Buffer::empty_at(7);
        let mut spare = SpareBlocks::default();
        let mut start = 7;
        for _ in 0..20 {
            let length = rng.random_range(1..5 * BLOCK);
            let bytes = Vec::from_iter((0..length).map(|_| rng.random::<u8>()));
            let mut pieces = Vec::from_iter((start..).step_by(1400).zip(bytes.chunks(1400)));
            pieces.shuffle(rng);
            pieces.iter().for_each(|&(offset, piece)| buffer.write(offset, piece, &mut spare));
            let mut copy = Vec::new();
            buffer.append_to(&mut copy, start..start + length as u64);
            assert!(copy == bytes);
            start += length as u64;
            buffer.release(start, &mut spare);
            assert!(buffer.blocks.len() <= 1);
        }
    }
}
