//! The blocking socket, on loopback.

use std::io::ErrorKind;
use std::net::{SocketAddr, UdpSocket};
use std::thread;
use std::time::Duration;

use t3::link::{Config, Ending, Listener, Reason, Secret, Socket, SocketError};

use crate::pair::{MEBIBYTE, MILLISECOND, message};

fn bind() -> (UdpSocket, SocketAddr) {
    let socket = UdpSocket::bind("127.0.0.1:0").unwrap();
    let address = socket.local_addr().unwrap();
    (socket, address)
}

/// A caller, and the listener that it reached.
fn sockets() -> [Socket; 2] {
    let (socket, address) = bind();
    let caller = thread::spawn(move || Socket::connect("127.0.0.1:0", address).unwrap());
    let listener = Socket::with_config(socket, Config::listening()).unwrap();
    [caller.join().unwrap(), listener]
}

#[test]
fn more_than_the_queue_holds_arrives_and_then_the_end() {
    let [mut sender, mut receiver] = sockets();
    assert_ne!(sender.is_first(), receiver.is_first());
    assert_eq!(sender.send(&vec![0; MEBIBYTE + 1]).unwrap_err().kind(), ErrorKind::InvalidInput);
    let sender = thread::spawn(move || {
        (0..5).try_for_each(|index| sender.send(&message(index, MEBIBYTE)))?;
        sender.close()
    });
    for index in 0..5 {
        assert!(receiver.recv().unwrap() == Some(message(index, MEBIBYTE)));
    }
    assert_eq!(receiver.recv().unwrap(), None);
    assert_eq!(receiver.send(b"late").unwrap_err().kind(), ErrorKind::BrokenPipe);
    sender.join().unwrap().unwrap();
}

#[test]
fn the_link_works_between_calls_and_a_drop_delivers() {
    let [mut sender, mut receiver] = sockets();
    assert_eq!(receiver.recv_timeout(MILLISECOND).unwrap_err().kind(), ErrorKind::WouldBlock);
    sender.send(&message(0, 100_000)).unwrap();
    assert!(receiver.recv().unwrap() == Some(message(0, 100_000)));
    sender.send(b"last").unwrap();
    drop(sender);
    assert_eq!(receiver.recv_timeout(Duration::ZERO).unwrap().unwrap(), b"last");
}

#[test]
fn a_call_that_fails_says_why() {
    let (socket, address) = bind();
    let error = Socket::with_config(socket, Config::calling([address])).unwrap_err();
    assert_eq!(error.to_string(), "the peer's address is our own");
    assert_eq!(
        Socket::connect("127.0.0.1:0", "[::1]:1").unwrap_err().kind(),
        ErrorKind::InvalidInput
    );

    let (_deaf, address) = bind();
    let mut config = Config::calling([address]);
    config.timeout = Some(20 * MILLISECOND);
    config.secret = Some(Secret::new("tea"));
    assert_eq!(Socket::with_config(bind().0, config).unwrap_err().kind(), ErrorKind::TimedOut);
}

fn kind<T: std::fmt::Debug>(outcome: std::io::Result<T>) -> ErrorKind {
    outcome.unwrap_err().kind()
}

#[test]
fn halves_let_both_sides_send_more_than_the_link_holds() {
    let exchange = |socket: Socket| {
        let (mut reader, mut writer) = socket.split();
        let sending = thread::spawn(move || {
            (0..10).for_each(|index| writer.send(&message(index, MEBIBYTE)).unwrap());
            writer.flush().unwrap();
        });
        for index in 0..10 {
            assert!(reader.recv().unwrap() == Some(message(index, MEBIBYTE)));
        }
        assert_eq!(reader.recv().unwrap(), None);
        sending.join().unwrap();
    };
    let [first, second] = sockets();
    let other = thread::spawn(move || exchange(second));
    exchange(first);
    other.join().unwrap();
}

#[test]
fn a_finish_ends_one_direction() {
    let [mut client, mut server] = sockets();
    assert_eq!(client.peer(), Some(server.local_addr()));
    client.send(b"question").unwrap();
    client.finish().unwrap();
    assert_eq!(kind(client.send(b"more")), ErrorKind::BrokenPipe);
    assert_eq!(server.recv().unwrap().unwrap(), b"question");
    assert_eq!([(); 2].map(|()| server.recv().unwrap()), [None, None]);
    server.send(b"answer").unwrap();
    server.close().unwrap();
    assert_eq!(client.recv().unwrap().unwrap(), b"answer");
    client.close().unwrap();
}

#[test]
fn a_full_queue_and_the_timeouts_give_would_block() {
    let [mut sender, mut receiver] = sockets();
    receiver.set_read_timeout(Some(MILLISECOND));
    assert_eq!(SocketError::of(&receiver.recv().unwrap_err()), Some(&SocketError::NoMessage));
    let long = message(0, MEBIBYTE);
    let error = std::iter::repeat_with(|| sender.try_send(&long)).find_map(Result::err).unwrap();
    assert_eq!(SocketError::of(&error), Some(&SocketError::Full));
    // The receiver reads nothing, so these cannot all succeed.
    sender.set_write_timeout(Some(10 * MILLISECOND));
    assert_eq!(kind((0..40).try_for_each(|_| sender.send(&long))), ErrorKind::WouldBlock);
    assert_eq!(kind(sender.flush()), ErrorKind::WouldBlock);
    sender.abort();
}

#[test]
fn a_receiver_that_panics_resets_its_sender() {
    let [mut sender, mut receiver] = sockets();
    (0..30).for_each(|index| sender.send(&message(index, 10)).unwrap());
    let failing = thread::spawn(move || {
        receiver.recv().unwrap();
        std::panic::resume_unwind(Box::new("a bug"));
    });
    assert_eq!(kind(sender.recv()), ErrorKind::ConnectionReset);
    assert_eq!(kind(sender.close()), ErrorKind::ConnectionReset);
    failing.join().unwrap_err();
}

#[test]
fn an_abort_from_another_thread_ends_the_waits_of_both_sides() {
    let pair = sockets();
    let control = pair[0].control();
    assert_eq!((control.peer(), control.silence()), (pair[0].peer(), None));
    let waits = pair.map(|mut socket| thread::spawn(move || kind(socket.recv())));
    control.abort();
    let kinds = waits.map(|wait| wait.join().unwrap());
    assert_eq!(kinds, [ErrorKind::ConnectionAborted, ErrorKind::ConnectionReset]);
    assert_eq!(control.stats(), None);
}

#[test]
fn a_slow_reader_gets_only_the_newest_state() {
    let [mut sender, mut receiver] = sockets();
    for state in 0..5 {
        sender.send_latest(&[state]).unwrap();
        sender.flush().unwrap();
    }
    assert_eq!(receiver.recv().unwrap().unwrap(), [4]);
}

#[test]
fn the_port_is_free_once_the_socket_is_dropped() {
    let [first, _second] = sockets();
    let (address, _control) = (first.local_addr(), first.control());
    drop(first);
    UdpSocket::bind(address).unwrap();
}

/// All of 127.0.0.0/8 is this machine's on Linux, and the system would answer from 127.0.0.1.
#[cfg(target_os = "linux")]
#[test]
fn a_socket_on_every_address_answers_from_the_one_that_was_called() {
    let listener = Listener::bind("0.0.0.0:0").unwrap();
    let single = UdpSocket::bind("0.0.0.0:0").unwrap();
    let ports = [listener.local_addr().port(), single.local_addr().unwrap().port()];
    let single = thread::spawn(|| Socket::with_config(single, Config::listening()).unwrap());
    let callers = ports.map(|port| {
        // Like a NAT, a connected socket takes nothing from any other address.
        let (called, (socket, _)) = (SocketAddr::from(([127, 0, 0, 2], port)), bind());
        socket.connect(called).unwrap();
        Socket::with_config(socket, Config::calling([called])).unwrap()
    });
    let served = [listener.accept().unwrap(), single.join().unwrap()];
    for (mut caller, mut served) in callers.into_iter().zip(served) {
        served.send(&message(0, 100_000)).unwrap();
        assert!(caller.recv().unwrap() == Some(message(0, 100_000)));
    }
}

#[test]
fn a_listener_serves_many_peers_and_they_outlive_it() {
    let mut config = Config::listening();
    config.secret = Some(Secret::new("tea"));
    let listener = Listener::with_config(bind().0, config).unwrap();
    listener.set_max_peers(4);
    let address = listener.local_addr();
    let call = |phrase| {
        let mut config = Config::calling([address]);
        config.secret = Some(Secret::new(phrase));
        Socket::with_config(bind().0, config)
    };
    let refusal = |phrase| SocketError::of(&call(phrase).unwrap_err()).cloned();
    assert_eq!(refusal("coffee"), Some(SocketError::Ended(Ending::Refused(Reason::Secret))));
    assert_eq!(kind(listener.accept_timeout(MILLISECOND)), ErrorKind::WouldBlock);

    let pairs = [(); 3].map(|()| (call("tea").unwrap(), listener.accept().unwrap()));
    let mut unaccepted = call("tea").unwrap();
    unaccepted.send(b"anybody?").unwrap();
    unaccepted.flush().unwrap();
    assert_eq!(refusal("tea"), Some(SocketError::Ended(Ending::Refused(Reason::Busy))));
    drop(listener);
    assert_eq!(kind(unaccepted.recv()), ErrorKind::ConnectionReset);
    for (index, (mut client, mut served)) in pairs.into_iter().enumerate() {
        assert_eq!(served.peer(), Some(client.local_addr()));
        served.send(&message(index, 50_000)).unwrap();
        drop(served);
        assert!(client.recv().unwrap() == Some(message(index, 50_000)));
        assert_eq!(client.recv().unwrap(), None);
    }
}

#[test]
fn channels_and_bytes_cross_a_socket() {
    use std::io::{Read, Write};
    let [mut sender, mut receiver] = sockets();
    sender.send_on(3, b"three").unwrap();
    assert_eq!(receiver.recv_any().unwrap(), Some((3, b"three".into())));
    sender.send_latest_on(4, b"four").unwrap();
    assert_eq!(receiver.recv().unwrap(), Some(b"four".into()));

    let file = message(0, 3 * MEBIBYTE + 5);
    sender.send(b"").unwrap();
    sender.write_all(&file).and_then(|()| sender.finish()).unwrap();
    let mut received = vec![0; 10];
    receiver.read_exact(&mut received).unwrap();
    receiver.read_to_end(&mut received).unwrap();
    assert!(received == file);
}

#[cfg(target_os = "linux")]
#[test]
fn without_a_secret_a_silent_peer_is_not_replaced_from_another_ip() {
    let (socket, address) = bind();
    let listener = thread::spawn(move || Socket::with_config(socket, Config::listening()).unwrap());
    // This caller does its handshake by hand, and then falls silent.
    let (udp, _) = bind();
    let mut link = t3::link::Link::new(Duration::ZERO, Config::calling([address]), [1; 32]);
    let mut buffer = [0; 2048];
    udp.send_to(&link.poll_transmit(Duration::ZERO).unwrap().bytes, address).unwrap();
    let length = udp.recv(&mut buffer).unwrap();
    link.handle_datagram(Duration::ZERO, address, &buffer[..length]);
    udp.send_to(&link.poll_transmit(Duration::ZERO).unwrap().bytes, address).unwrap();
    let listener = listener.join().unwrap();
    while listener.silence().is_none() {
        thread::sleep(50 * MILLISECOND);
    }
    let error = Socket::connect("127.0.0.2:0", address).unwrap_err();
    assert_eq!(SocketError::of(&error), Some(&SocketError::Ended(Ending::Refused(Reason::Busy))));
    assert!(Socket::connect("127.0.0.1:0", address).is_ok());
}
