//! Protects each packet: with a checksum or, given a secret's keys, by sealing it.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use hkdf::Hkdf;
use ring::aead::{AES_128_GCM, Aad, CHACHA20_POLY1305, LessSafeKey, Nonce, UnboundKey};
use sha2::Sha256;

use crate::link::Dropped;
use crate::link::wire::{Answer, Header, MAX_DATAGRAM, Packet, Proof};

#[derive(Debug, Clone)]
pub(in crate::link) enum Protection {
    Checksum,
    Sealed(Box<Keys>),
}

#[derive(Clone)]
pub(in crate::link) struct Keys {
    pub(super) sending: Direction,
    pub(super) receiving: Direction,
    /// The last packet number that any clone of the link has used.
    pub(super) last_number: Arc<AtomicU64>,
}

/// Room for an opened packet.
#[derive(Default)]
pub(in crate::link) struct Plaintext(Option<[u8; MAX_DATAGRAM]>);

impl Protection {
    pub fn is_sealed(&self) -> bool {
        matches!(self, Self::Sealed(_))
    }

    /// A sealed packet's number is the cipher's nonce, so no clone of the link may have used it.
    pub fn number_after(&self, last: u64) -> u64 {
        match self {
            Self::Checksum => last + 1,
            Self::Sealed(keys) => keys.last_number.fetch_add(1, Ordering::Relaxed) + 1,
        }
    }

    /// Finishes the packet that begins at `start` and runs to the end of `buffer`.
    pub fn seal(&mut self, number: u64, buffer: &mut Vec<u8>, start: usize) {
        match self {
            Self::Checksum => buffer.extend(crc32fast::hash(&buffer[start..]).to_be_bytes()),
            Self::Sealed(keys) => {
                keys.sending.update_for(number);
                let (header, body) = buffer[start..].split_at_mut(Header::BYTES);
                let cipher = &keys.sending.cipher;
                let tag = cipher.seal_in_place_separate_tag(nonce(number), Aad::from(header), body);
                let tag = tag.expect("a datagram is far below the cipher's limit");
                buffer.extend_from_slice(tag.as_ref());
            }
        }
    }

    /// The body of the packet with this full `number`, unless it is forged.
    pub fn open<'a>(
        &self,
        packet: &Packet<'a>,
        number: u64,
        plaintext: &'a mut Plaintext,
    ) -> Result<&'a [u8], Dropped> {
        match (self, packet.header.sealed) {
            // The decoder has checked the checksum already.
            (Self::Checksum, false) => Ok(packet.payload),
            (Self::Sealed(keys), true) => keys.receiving.open(packet, number, plaintext),
            _ => Err(Dropped::Forged),
        }
    }

    /// A packet with this `number` has been opened, so its key is worth keeping ready.
    pub fn on_opened(&mut self, number: u64) {
        if let Self::Sealed(keys) = self {
            keys.receiving.update_for(number);
        }
    }

    /// Shows the peer, in a sync-2, that we have its secret.
    pub fn prove(&self, answer: &Answer) -> Option<Proof> {
        let Self::Sealed(keys) = self else { return None };
        Some(derive(&keys.sending.proof_key, &[&answer.encode()]))
    }

    pub fn check_proof(&self, answer: &Answer, proof: Option<Proof>) -> Result<(), Dropped> {
        let Self::Sealed(keys) = self else { return Ok(()) };
        let expected: Proof = derive(&keys.receiving.proof_key, &[&answer.encode()]);
        // One comparison of whole numbers, so the time taken does not tell where they differ.
        if proof.map(u128::from_be_bytes) == Some(u128::from_be_bytes(expected)) {
            Ok(())
        } else {
            Err(Dropped::WrongSecret)
        }
    }

    /// Both sides hold the same two proof keys, so sorting them gives both the same input.
    pub fn shared_key(&self, label: &[u8]) -> Option<[u8; 32]> {
        let Self::Sealed(keys) = self else { return None };
        let mut both = [keys.sending.proof_key, keys.receiving.proof_key];
        both.sort_unstable();
        Some(derive(both.as_flattened(), &[b"t3 shared key", label]))
    }
}

/// The keys of one direction.
///
/// The core uses ChaCha20-Poly1305, whose one key lasts for ever. The stream uses AES-128-GCM, for
/// which most processors have instructions, and takes a new key after each `lifetime` of packets.
/// A packet's number tells which **generation** of key it has, so an update needs no signal.
#[derive(Clone)]
pub(super) struct Direction {
    packet_key: [u8; 32],
    proof_key: [u8; 32],
    lifetime: Option<u64>,
    /// The first packet number of the generation that `cipher` is for.
    first_number: u64,
    cipher: LessSafeKey,
}

impl Direction {
    pub fn new(packet_key: [u8; 32], proof_key: [u8; 32], lifetime: Option<u64>) -> Self {
        let cipher = cipher(&packet_key, lifetime.map(|_| 0));
        Self { packet_key, proof_key, lifetime, first_number: 0, cipher }
    }

    /// The generation of this packet number, unless `cipher` is already for that one.
    fn other_generation(&self, number: u64) -> Option<u64> {
        let lifetime = self.lifetime?;
        (number.wrapping_sub(self.first_number) >= lifetime).then(|| number / lifetime)
    }

    fn update_for(&mut self, number: u64) {
        if let (Some(generation), Some(lifetime)) = (self.other_generation(number), self.lifetime) {
            self.first_number = generation * lifetime;
            self.cipher = cipher(&self.packet_key, Some(generation));
        }
    }

    fn open<'a>(
        &self,
        packet: &Packet,
        number: u64,
        plaintext: &'a mut Plaintext,
    ) -> Result<&'a [u8], Dropped> {
        let room = plaintext.0.insert([0; MAX_DATAGRAM]);
        let text = room.get_mut(..packet.payload.len()).ok_or(Dropped::Forged)?;
        text.copy_from_slice(packet.payload);
        let header = Aad::from(packet.header.encode());
        let opened = match self.other_generation(number) {
            None => self.cipher.open_in_place(nonce(number), header, text),
            generation => {
                cipher(&self.packet_key, generation).open_in_place(nonce(number), header, text)
            }
        };
        opened.map(|body| &*body).or(Err(Dropped::Forged))
    }
}

/// The stream's cipher for a `generation`, or with `None` the core's.
fn cipher(packet_key: &[u8; 32], generation: Option<u64>) -> LessSafeKey {
    let key = match generation {
        None => UnboundKey::new(&CHACHA20_POLY1305, packet_key),
        Some(generation) => {
            let key: [u8; 16] = derive(packet_key, &[b"t3 key", &generation.to_be_bytes()]);
            UnboundKey::new(&AES_128_GCM, &key)
        }
    };
    LessSafeKey::new(key.expect("each key has its cipher's length"))
}

fn nonce(number: u64) -> Nonce {
    let mut nonce = [0; 12];
    nonce[4..].copy_from_slice(&number.to_be_bytes());
    Nonce::assume_unique_for_key(nonce)
}

/// HKDF-SHA-256, with no salt.
pub(super) fn derive<const N: usize>(key: &[u8], info: &[&[u8]]) -> [u8; N] {
    let mut output = [0; N];
    Hkdf::<Sha256>::new(None, key)
        .expand_multi_info(info, &mut output)
        .expect("our outputs are far below HKDF's limit");
    output
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::link::wire::{Body, Content, Datagram};

    /// The bytes were worked out with Python's `cryptography`.
    #[test]
    fn each_cipher_seals_as_the_protocol_says_and_opens_nothing_that_was_changed() {
        let body = Body { echo: 3, ack: 4, loss: 5, content: Content::Ping };
        let kind = body.content.kind();
        let header =
            Header { kind, from_first: false, sealed: true, prompt: false, id: 7, number: 258 };
        for (lifetime, number, expected) in [
            (None, 258, "a10000000700000102176505918e6d8f496d5c123317b7af05cfaca7d787"),
            (Some(1 << 22), 258, "a100000007000001023b40e33a0a90de0a2f39e5ea2db23751271ed08046"),
            (
                Some(1 << 22),
                (1 << 32) + 258,
                "a10000000700000102f8170270db04edfcc5909479b674d33fbfa0ef321c",
            ),
        ] {
            let direction = Direction::new([9; 32], [0; 32], lifetime);
            let keys = Keys {
                sending: direction.clone(),
                receiving: direction,
                last_number: Arc::default(),
            };
            let mut protection = Protection::Sealed(Box::new(keys));
            let mut sealed = header.encode_with(&body);
            protection.seal(number, &mut sealed, 0);
            let open = |bytes: &[u8]| {
                let Ok(Datagram::Packet(packet)) = Datagram::decode(bytes) else { return None };
                protection.open(&packet, number, &mut Plaintext::default()).ok().map(Vec::from)
            };
            assert_eq!(String::from_iter(sealed.iter().map(|it| format!("{it:02x}"))), expected);
            assert_eq!(open(&sealed).unwrap(), [0, 3, 0, 4, 5]);
            for index in 0..sealed.len() {
                let mut changed = sealed.clone();
                changed[index] ^= 1;
                assert_eq!(open(&changed), None);
            }
        }
    }
}
