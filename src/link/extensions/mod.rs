//! The link's parts of "Extensions" in PROTOCOL.md. The core calls each at a marked place.

pub(super) mod addresses;
pub(super) mod cipher;
mod guesses;
mod refusals;
mod reset;
pub(super) mod roaming;
pub(super) mod secret;
pub(super) mod takeover;
