//! What `t3 grade` knows about a class, apart from the files themselves.

pub mod adjustments;
pub mod gradebook;
pub mod ledger;
pub mod recipe;
pub mod roster;
pub mod score;
pub mod sheet;
pub mod uploads;
