//! One end of a TCP connection that sends and demands exact bytes.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};

use crate::harness::PATIENCE;

pub struct Wire(pub TcpStream);

impl Wire {
    fn new(stream: TcpStream) -> Self {
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream.set_nodelay(true).unwrap();
        Self(stream)
    }

    pub fn connect(port: u16) -> Self {
        Self::new(TcpStream::connect(("127.0.0.1", port)).unwrap())
    }

    pub fn accept(listener: &TcpListener) -> Self {
        Self::new(listener.accept().unwrap().0)
    }

    pub fn send(&mut self, bytes: impl AsRef<[u8]>) -> &mut Self {
        self.0.write_all(bytes.as_ref()).unwrap();
        self
    }

    /// A byte at a time, so that the other side is likely to read them apart.
    pub fn dribble(&mut self, bytes: impl AsRef<[u8]>) -> &mut Self {
        for byte in bytes.as_ref() {
            self.send([*byte]);
            std::thread::yield_now();
        }
        self
    }

    pub fn read(&mut self, count: usize) -> Vec<u8> {
        let mut bytes = Vec::new();
        (&self.0).take(count as u64).read_to_end(&mut bytes).ok();
        bytes
    }

    #[track_caller]
    pub fn expect(&mut self, bytes: impl AsRef<[u8]>) -> &mut Self {
        let (bytes, show) = (bytes.as_ref(), |bytes: &[u8]| bytes.escape_ascii().to_string());
        assert_eq!(show(&self.read(bytes.len())), show(bytes));
        self
    }

    /// Reads up to the first `text`.
    #[track_caller]
    pub fn skip_to(&mut self, text: &str) -> &mut Self {
        let mut seen = Vec::new();
        while !seen.ends_with(text.as_bytes()) {
            let next = self.read(1);
            assert!(!next.is_empty(), "no {text:?} after {}", seen.escape_ascii());
            seen.extend(next);
        }
        self
    }

    #[track_caller]
    pub fn expect_close(&mut self) {
        assert_eq!(self.0.read(&mut [0; 64]).unwrap(), 0);
    }
}

/// As Java's `writeInt` does it.
pub fn ints(values: &[i32]) -> Vec<u8> {
    values.iter().flat_map(|value| value.to_be_bytes()).collect()
}

pub fn tttp_error(text: &str) -> Vec<u8> {
    [ints(&[901]), vec![0, text.len() as u8], text.into()].concat()
}
