//! `t3 meet`: players behind routers, the server between them, DNS-SD and the DHT.

mod forgeries;
mod homes;
mod internet;
mod lan;
mod nats;
mod players;
mod server;
mod stranger;
mod sweep;
