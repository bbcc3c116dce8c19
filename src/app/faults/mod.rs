//! A bad network, made on purpose.

mod model;
pub mod proxy;

pub use model::{Fate, Faults, Outage, Path};
