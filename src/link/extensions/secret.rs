//! "Secrets" in PROTOCOL.md: SPAKE2 turns a shared phrase into keys.

use std::fmt;
use std::net::SocketAddr;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use rand::{Rng, RngExt, SeedableRng};
use rand_chacha::ChaCha20Rng;
use spake2::{Ed25519Group, Identity, Password, Spake2};

use super::cipher::{Direction, Keys, Protection, derive};
use super::guesses::Guesses;
use crate::Time;
use crate::link::Dropped;
use crate::link::wire::{PakeMessage, Sync};

const IDENTITY: &[u8] = b"t3 version 1";
/// Half of what RFC 9001 allows one key of AES-GCM, in section 6.6.
const PACKETS_FOR_EACH_KEY: u64 = 1 << 22;

/// A phrase that both sides must know.
///
/// Each key exchange lets the other side test one guess, so those that fail are limited to a
/// burst of eight and then one a second. Clones share that allowance, whatever their clocks.
/// A [`Table`](crate::link::Table) has such an allowance for each address.
///
/// The `spake2` crate has had no independent audit, and is not constant-time. Someone who can
/// time a handshake very closely may learn something about the phrase.
#[derive(Clone)]
pub struct Secret {
    phrase: Arc<[u8]>,
    packets_for_each_key: u64,
    /// The allowance, and the latest time that any link has told it.
    guesses: Arc<Mutex<(Guesses, Time)>>,
}

impl Secret {
    /// Takes the phrase byte for byte.
    pub fn new(phrase: impl AsRef<[u8]>) -> Self {
        Self {
            phrase: phrase.as_ref().into(),
            packets_for_each_key: PACKETS_FOR_EACH_KEY,
            guesses: Arc::default(),
        }
    }

    /// Updates the keys sooner than the protocol does, for tests. Both sides must do the same.
    #[doc(hidden)]
    pub fn updating_keys_every(self, packets: std::num::NonZeroU64) -> Self {
        Self { packets_for_each_key: packets.get(), ..self }
    }

    /// The same phrase, with an allowance of guesses for each address.
    pub(in crate::link) fn for_many_callers(self) -> Self {
        Self { guesses: Arc::new(Mutex::new((Guesses::of_many_hosts(), Time::ZERO))), ..self }
    }

    fn guesses(&self) -> MutexGuard<'_, (Guesses, Time)> {
        self.guesses.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// One link's use of a secret.
#[derive(Clone)]
pub(in crate::link) struct Exchanges {
    secret: Secret,
    /// How far this link's clock is behind that of the allowance.
    lag: Duration,
    /// Since when this link has been denied an exchange.
    denied_since: Option<Time>,
    /// Shared by the link's clones. They draw the same random numbers, but must get other keys.
    count: Arc<AtomicU64>,
}

impl Exchanges {
    pub fn new(secret: Secret) -> Self {
        Self { secret, lag: Duration::ZERO, denied_since: None, count: Arc::default() }
    }

    pub fn take_guess(&mut self, now: Time, from: SocketAddr) -> Result<(), Dropped> {
        let (guesses, shared_now) = &mut *self.secret.guesses();
        self.lag = self.lag.max(shared_now.saturating_sub(now));
        *shared_now = now + self.lag;
        let waited = now.saturating_sub(*self.denied_since.get_or_insert(now));
        if !guesses.take(*shared_now, from.into(), waited) {
            return Err(Dropped::TooManyGuesses);
        }
        self.denied_since = None;
        Ok(())
    }

    pub fn refund_guess(&self, from: SocketAddr) {
        self.secret.guesses().0.refund(from.into());
    }

    pub fn begin(&self, rng: &mut ChaCha20Rng) -> Exchange {
        let count = self.count.fetch_add(1, Ordering::Relaxed).to_be_bytes();
        let mut exchange = Exchange {
            secret: self.secret.clone(),
            seed: derive(&rng.random::<[u8; 32]>(), &[b"t3 exchange", &count]),
            message: [0; 33],
            finished_with: None,
            last_number: Arc::default(),
        };
        let (_, message) = exchange.start();
        exchange.message.copy_from_slice(&message);
        exchange
    }
}

/// Our half of a key exchange.
#[derive(Clone)]
pub(in crate::link) struct Exchange {
    secret: Secret,
    /// Kept in place of SPAKE2's state, which cannot be cloned.
    seed: [u8; 32],
    pub message: PakeMessage,
    finished_with: Option<PakeMessage>,
    /// The last packet number sealed with keys from this exchange, by any clone of the link.
    last_number: Arc<AtomicU64>,
}

impl Exchange {
    fn start(&self) -> (Spake2<Ed25519Group>, Vec<u8>) {
        let password = Password::new(&self.secret.phrase);
        let generator = Spake2Generator(ChaCha20Rng::from_seed(self.seed));
        Spake2::start_symmetric_with_rng(&password, &Identity::new(IDENTITY), generator)
    }

    /// One SPAKE2 message must never meet two different ones (RFC 9382, section 7).
    pub fn can_finish_with(&self, sync: &Sync) -> bool {
        self.finished_with.is_none() || self.finished_with == sync.pake
    }

    /// Fails if `message` is not a point on the curve. A wrong phrase just gives other keys. So does
    /// another `has_stream`, and thus nobody can make the two sides disagree about that.
    pub fn finish(
        &mut self,
        message: &PakeMessage,
        our_nonce: u64,
        their_nonce: u64,
        has_stream: bool,
    ) -> Result<Protection, Dropped> {
        let shared = self.start().0.finish(message).or(Err(Dropped::Forged))?;
        self.finished_with = Some(*message);
        let suffix: &[u8] = if has_stream { b"stream" } else { b"" };
        let direction = |from: u64, to: u64| {
            let key =
                |name| derive(&shared, &[name, &from.to_be_bytes(), &to.to_be_bytes(), suffix]);
            let lifetime = has_stream.then_some(self.secret.packets_for_each_key);
            Direction::new(key(b"t3 packet"), key(b"t3 proof"), lifetime)
        };
        Ok(Protection::Sealed(Box::new(Keys {
            sending: direction(our_nonce, their_nonce),
            receiving: direction(their_nonce, our_nonce),
            last_number: self.last_number.clone(),
        })))
    }
}

/// Our generator, behind the older traits that `spake2` asks for.
struct Spake2Generator(ChaCha20Rng);

impl spake2_rand::CryptoRng for Spake2Generator {}

impl spake2_rand::RngCore for Spake2Generator {
    fn next_u32(&mut self) -> u32 {
        self.0.next_u32()
    }

    fn next_u64(&mut self) -> u64 {
        self.0.next_u64()
    }

    fn fill_bytes(&mut self, bytes: &mut [u8]) {
        self.0.fill_bytes(bytes);
    }

    fn try_fill_bytes(&mut self, bytes: &mut [u8]) -> Result<(), spake2_rand::Error> {
        self.0.fill_bytes(bytes);
        Ok(())
    }
}

macro_rules! never_logged {
    ($($name:ident),*) => {$(
        impl fmt::Debug for $name {
            fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
                formatter.debug_struct(stringify!($name)).finish_non_exhaustive()
            }
        }
    )*};
}
never_logged!(Secret, Exchanges, Exchange, Keys);
