//! The outside world: the only code with sockets, files, the clock, signals and threads.

pub mod address;
mod bot_worker;
pub mod clock;
pub mod command;
mod console;
mod engine;
pub mod files;
pub mod input;
pub mod lab_sender;
pub mod logger;
pub mod lookup;
pub mod pgn_file;
pub mod reactor;
pub mod record_log;
pub mod save_file;
pub mod socket;
pub mod state_folder;
pub mod tcp_client;
pub mod tcp_server;
pub mod terminal;

pub use bot_worker::BotWorker;
pub use console::Console;
pub use engine::EngineConfig;
pub use input::Input;
pub use reactor::Reactor;
pub use socket::Udp;
