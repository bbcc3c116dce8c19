//! A bad network, made on purpose.

mod drops;
mod model;
pub mod proxy;

pub use drops::{Chosen, Drops};
pub use model::{Fate, Faults, Outage, Path};
