//! The loops of the grader: one in the main process, and one in each worker.

mod build;
pub mod check;
pub mod grade;
mod job;
mod pool;
pub mod worker;

pub use job::CheckPlan;
pub use pool::Pool;
