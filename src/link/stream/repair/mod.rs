//! Repairs: an erasure code over the segments in flight, like the sliding window of RFC 8681.
//!
//! A repair is a weighted sum of some segments, and so is one equation about them. A receiver that
//! lacks two segments and has any two repairs of them can solve for both. A copy would help only
//! if it happened to be of the right segment.

mod decoder;
mod field;

pub(super) use decoder::Decoder;

/// A repair covers only packets that are at most this far before it.
pub(super) const SPAN: u64 = 128;
/// A repair's packet is at most this much longer than that of its longest segment: the bitmap, its
/// length, the segment's own length, and one byte by which the ack may have grown.
pub(super) const OVERHEAD: usize = SPAN as usize / 8 + 1 + 2 + 1;

/// These weights make a Cauchy matrix, so any n repairs of the same segments give any n of them.
fn weight(repair: u64, segment: u64) -> u8 {
    field::inverse((repair as u8 | 0x80) ^ (segment as u8 & 0x7f))
}

/// An encoded segment as it goes into a sum: behind its length, in two bytes.
fn symbol(segment: &[u8]) -> Vec<u8> {
    [&(segment.len() as u16).to_be_bytes(), segment].concat()
}

fn segment_in(symbol: &[u8]) -> Option<Vec<u8>> {
    let (&length, rest) = symbol.split_first_chunk()?;
    rest.get(..u16::from_be_bytes(length).into()).map(Vec::from)
}

/// Appends the repair with this packet `number`, for encoded segments and their packet numbers.
pub(super) fn write(
    number: u64,
    segments: impl Iterator<Item = (u64, Vec<u8>)>,
    buffer: &mut Vec<u8>,
) {
    let mut covers = Vec::new();
    let mut sum = Vec::new();
    for (segment, encoded) in segments {
        let bit = (number - segment - 1) as usize;
        covers.resize(covers.len().max(bit / 8 + 1), 0);
        covers[bit / 8] |= 1 << (bit % 8);
        field::add_multiple(&mut sum, weight(number, segment), &symbol(&encoded));
    }
    buffer.push(covers.len() as u8);
    buffer.extend(covers);
    buffer.extend(sum);
}

#[cfg(test)]
mod tests {
    use rand::seq::SliceRandom;
    use rand::{RngExt, SeedableRng};

    use super::*;

    #[test]
    fn as_many_packets_as_there_are_segments_give_them_all_in_any_order() {
        let rng = &mut rand_chacha::ChaCha8Rng::seed_from_u64(1);
        for _ in 0..200 {
            let first = rng.random_range(1..1000);
            let count = rng.random_range(1..12);
            let segments = Vec::from_iter((first..first + count).map(|number| {
                let bytes = (0..rng.random_range(1..40)).map(|_| rng.random());
                (number, Vec::from_iter([(number - first) as u8].into_iter().chain(bytes)))
            }));
            let mut numbers = Vec::from_iter(first..first + count * 2);
            numbers.shuffle(rng);
            let mut decoder = Decoder::default();
            let mut got = Vec::new();
            for &number in &numbers[..count as usize] {
                if let Some((_, bytes)) = segments.get((number - first) as usize) {
                    got.push(bytes.clone());
                    got.extend(decoder.on_segment(number, bytes));
                } else {
                    let mut repair = Vec::new();
                    write(number, segments.iter().cloned(), &mut repair);
                    let (covers, sum) = repair[1..].split_at(repair[0].into());
                    got.extend(decoder.on_repair(number, covers, sum));
                }
            }
            got.sort();
            assert!(got.into_iter().eq(segments.into_iter().map(|(_, bytes)| bytes)));
        }
    }

    #[test]
    fn the_example_in_the_protocol_has_the_real_bytes() {
        let segments = [(7, b"\x01\x00\x03a".to_vec()), (8, b"\x01\x02bc".to_vec())];
        let mut repair = Vec::new();
        write(9, segments.into_iter(), &mut repair);
        assert_eq!(repair, [0x01, 0x03, 0x00, 0x45, 0x56, 0xa8, 0x58, 0xc8]);
    }
}
