//! Which of the peer's latest packets have arrived. A fast path reorders hundreds of them.

const WORDS: usize = 32;
pub(super) const SPAN: u32 = WORDS as u32 * u64::BITS;

#[derive(Debug, Clone, Default)]
pub(super) struct Arrivals {
    highest: u32,
    /// A ring, with one bit for each number.
    seen: [u64; WORDS],
}

fn bit(number: u32) -> (usize, u64) {
    ((number % SPAN / u64::BITS) as usize, 1 << (number % u64::BITS))
}

impl Arrivals {
    pub fn highest(&self) -> u32 {
        self.highest
    }

    fn has(&self, number: u32) -> bool {
        let (word, mask) = bit(number);
        self.seen[word] & mask != 0
    }

    /// Records `number`, unless it has been seen or is too old to tell.
    pub fn admit(&mut self, number: u32) -> bool {
        if number > self.highest {
            for (word, mask) in (self.highest + 1..number).take(SPAN as usize).map(bit) {
                self.seen[word] &= !mask;
            }
            self.highest = number;
        } else if number == 0 || self.highest - number >= SPAN || self.has(number) {
            return false;
        }
        let (word, mask) = bit(number);
        self.seen[word] |= mask;
        true
    }

    /// One byte of the bitmap. The lowest bit of byte 0 is for the packet before the highest.
    pub fn bitmap_byte(&self, index: u32) -> u8 {
        let arrived = |age| age < SPAN && age < self.highest && self.has(self.highest - age);
        (0..8).map(|bit| u8::from(arrived(index * 8 + bit + 1)) << bit).sum()
    }
}
