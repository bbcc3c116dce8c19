//! `t3 meet`: players behind routers, the server between them, and DNS-SD.

mod homes;
mod lan;
mod players;
mod server;
