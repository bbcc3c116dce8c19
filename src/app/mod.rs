//! The `t3` program. Nothing here is a public promise: it is visible only for the tests, the fuzz
//! targets and the benchmarks.
//!
//! Each module imports only those above it in this table, and `.ci/checks/imports.py` checks
//! that.
//!
//! | module | job |
//! |---|---|
//! | [`session`] | What every player shares: commands, events, the result, the score and the clock |
//! | [`failure`] | Why the program cannot go on |
//! | [`faults`] | The model of a bad network, and the proxy that applies it |
//! | [`protocol`] | One folder for each protocol: its wire format, its client and its server side |
//! | [`server`] | The lobby, the referee and the table of callers |
//! | [`ui`] | Typed input; lines, JSON and the full screen |
//! | [`os`] | Sockets, the clock, the terminal, child processes and files |
//! | [`run`] | The event loops, which join a protocol to `os` and `ui` |
//! | [`values`] | The values that flags take |
//! | [`cli`] | Flags to a configuration, and the outcome to an exit status |

pub mod cli;
pub mod failure;
pub mod faults;
pub mod os;
pub mod protocol;
pub mod run;
pub mod server;
pub mod session;
pub mod ui;
pub mod values;
