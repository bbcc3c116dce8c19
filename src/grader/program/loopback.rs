//! Brings up a new network's loopback, as `ip` would, in the messages of rtnetlink(7).

use std::io::{self, Read, Write};

use socket2::{Socket, Type};

const AF_NETLINK: i32 = 16;
const RTM_NEWLINK: u16 = 16;
const RTM_NEWADDR: u16 = 20;
const REQUEST_AND_ACK: u16 = 0x1 | 0x4;
const HEADER_BYTES: usize = 16;
const LOOPBACK_INDEX: u32 = 1;
const IFF_UP: u32 = 1;
const AF_INET: u8 = 2;
const RT_SCOPE_HOST: u8 = 254;
const IFA_LOCAL: u16 = 2;

pub fn bring_up() -> io::Result<()> {
    let mut kernel = Socket::new(AF_NETLINK.into(), Type::RAW, None)?;
    let link = [0, LOOPBACK_INDEX, IFF_UP, IFF_UP].map(u32::to_ne_bytes).concat();
    request(&mut kernel, RTM_NEWLINK, &link)?;

    // With only 127.0.0.1, `getaddrinfo` and AI_ADDRCONFIG decide that there is no IPv4.
    let mut address = vec![AF_INET, 8, 0, RT_SCOPE_HOST];
    address.extend(LOOPBACK_INDEX.to_ne_bytes());
    address.extend([8, IFA_LOCAL].map(u16::to_ne_bytes).concat());
    address.extend([127, 0, 0, 2]);
    request(&mut kernel, RTM_NEWADDR, &address)
}

fn request(kernel: &mut Socket, kind: u16, body: &[u8]) -> io::Result<()> {
    let mut message = ((HEADER_BYTES + body.len()) as u32).to_ne_bytes().to_vec();
    message.extend([kind, REQUEST_AND_ACK].map(u16::to_ne_bytes).concat());
    message.resize(HEADER_BYTES, 0);
    message.extend(body);
    kernel.write_all(&message)?;

    // The reply is a header and then an error number, negated.
    let mut reply = [0; HEADER_BYTES + 4];
    kernel.read_exact(&mut reply)?;
    let [.., a, b, c, d] = reply;
    match i32::from_ne_bytes([a, b, c, d]) {
        0 => Ok(()),
        error => Err(io::Error::from_raw_os_error(-error)),
    }
}
