//! Arithmetic on bytes in which every byte but 0 has an inverse: the field GF(256).
//! Adding and subtracting are both XOR.

use std::sync::LazyLock;

/// The field's polynomial is x^8 + x^4 + x^3 + x^2 + 1, as in RFC 8681. This is its low byte.
const POLYNOMIAL: u8 = 0x1d;

/// A sum multiplies many bytes by one factor, so each factor has a row of its products.
static PRODUCTS: LazyLock<Vec<[u8; 256]>> = LazyLock::new(|| {
    (0..=255).map(|factor| std::array::from_fn(|byte| multiply(factor, byte as u8))).collect()
});

/// Long multiplication, one bit of `factor` at a time.
pub(super) fn multiply(factor: u8, mut byte: u8) -> u8 {
    let mut product = 0;
    for bit in 0..8 {
        product ^= byte & (factor >> bit & 1).wrapping_neg();
        byte = byte << 1 ^ POLYNOMIAL & (byte >> 7).wrapping_neg();
    }
    product
}

/// Any byte but 0 to the power of 255 is 1. So its inverse is its 254th power, 2 + 4 + ... + 128.
pub(super) fn inverse(mut byte: u8) -> u8 {
    (1..8).fold(1, |product, _| {
        byte = multiply(byte, byte);
        multiply(product, byte)
    })
}

/// Adds `factor` times `bytes` to `sum`. The shorter of the two counts as padded with zeros.
pub(super) fn add_multiple(sum: &mut Vec<u8>, factor: u8, bytes: &[u8]) {
    sum.resize(sum.len().max(bytes.len()), 0);
    let products = &PRODUCTS[usize::from(factor)];
    for (sum, &byte) in sum.iter_mut().zip(bytes) {
        *sum ^= products[usize::from(byte)];
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_byte_but_zero_has_an_inverse() {
        assert_eq!(multiply(2, 0x80), POLYNOMIAL);
        assert!((1..=255).all(|byte| multiply(byte, inverse(byte)) == 1));
    }
}
