//! The datagram and message decoders. The checksum is also made right, to get past it.
#![no_main]

use t3::app::protocol::peer::message::Message;
use t3::link::wire::{Datagram, describe, with_checksum};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    for bytes in [bytes.to_vec(), with_checksum(bytes.to_vec())] {
        assert!(!describe(&bytes).contains(char::is_control));
        if let Ok(Datagram::Sync(sync)) = Datagram::decode(&bytes) {
            assert_eq!(Datagram::decode(&sync.encode()), Ok(Datagram::Sync(sync)));
        }
    }
    if let Ok(message) = Message::decode(bytes) {
        assert_eq!(message.encode()[0], bytes[0]);
    }
});
