//! The kernel's TCP, with no encryption. It shows what the machine can do.

use std::io::{self, Write};
use std::net::{TcpListener, TcpStream};

use crate::{Job, Outcome, both_sides, on_threads};

pub fn transfer(job: Job) -> Outcome<usize> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let send = || {
        let mut stream = TcpStream::connect(listener.local_addr()?)?;
        (0..job.messages).try_for_each(|_| stream.write_all(job.message()))?;
        Ok(0)
    };
    let receive = || {
        let mut stream = io::BufReader::with_capacity(1 << 16, listener.accept()?.0);
        Ok(io::copy(&mut stream, &mut io::sink())? as usize)
    };
    both_sides(|| on_threads(job.peers, send), || on_threads(job.peers, receive))
}
