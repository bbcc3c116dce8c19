//! The real binary, on loopback. The other side is another `t3`, or a program written here from
//! the protocol's description alone.
#![cfg(unix)]

mod advice;
mod check;
mod chess;
mod harness;
mod input;
mod join;
mod lab;
mod meet;
mod peers;
mod pictures;
mod pipe;
mod relay;
mod save;
mod serve_output;
mod serve_tcp;
mod serve_udp;
mod survival;
mod terminal;
mod trace;
mod usage;
mod wire;
