//! Messages in a stream of bytes. A length comes first, in one to three bytes of seven bits each,
//! low bits first. The top bit of a byte says that another follows.

use std::collections::VecDeque;
use std::io::Read;

use super::MAX_MESSAGE;

pub(super) const LONGEST_PREFIX: usize = 3;
const MORE: u8 = 0x80;
/// A buffer that runs empty gives back all but this much memory.
pub(super) const IDLE_CAPACITY: usize = 4096;

pub(super) fn push(stream: &mut VecDeque<u8>, message: &[u8]) {
    let mut length = message.len();
    while length >= usize::from(MORE) {
        stream.push_back(length as u8 | MORE);
        length >>= 7;
    }
    stream.push_back(length as u8);
    stream.extend(message);
}

/// The sizes of the first prefix and its message, if the prefix is whole and within the limit.
pub(super) fn measure<'a>(stream: impl IntoIterator<Item = &'a u8>) -> Option<(usize, usize)> {
    let mut length = 0;
    for (index, byte) in stream.into_iter().take(LONGEST_PREFIX).enumerate() {
        length |= usize::from(byte & !MORE) << (7 * index);
        if byte & MORE == 0 {
            return (length <= MAX_MESSAGE).then_some((index + 1, length));
        }
    }
    None
}

pub(in crate::link) fn pop(stream: &mut VecDeque<u8>) -> Option<Vec<u8>> {
    let (prefix, length) = measure(&*stream)?;
    stream.drain(..prefix);
    let mut message = vec![0; length];
    stream.read_exact(&mut message).ok()?;
    if stream.is_empty() {
        stream.shrink_to(IDLE_CAPACITY);
    }
    Some(message)
}
