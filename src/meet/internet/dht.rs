//! A read-only client of BitTorrent's DHT (BEP 5 and BEP 43) for one key: lookups and announcements.
//!
//! A lookup asks the nodes closest to the key, learns of closer ones from their answers, and asks
//! those in turn. Any node may lie, so only public addresses are asked, and a bounded number.

use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use rand::{Rng, RngExt};
use serde::Deserialize;
use serde_bytes::ByteBuf;

use super::is_public;
use crate::Time;
use crate::link::Transmit;

/// A node's id, or a key.
pub(in crate::meet) type Id = [u8; 20];

/// How many of the closest nodes are asked. It is twice BEP 5's bucket, as many nodes are dead.
const WIDTH: usize = 16;
/// With fewer answers than BEP 5's bucket holds, a lookup waits longer for the rest.
const ENOUGH_ANSWERS: usize = 8;
/// A node that has not answered after this long gives its place to the next closest.
const OVERDUE_AFTER: Duration = Duration::from_secs(1);
/// How long a lookup with too few answers waits for a node.
const GIVE_UP_AFTER: Duration = Duration::from_secs(2);
/// Among millions of nodes, many of them dead, a first lookup may take 300.
const MAX_QUERIES: usize = 512;
/// An endless chain of nodes with ids of their own choosing must leave some for the honest ones.
const MAX_INSECURE_QUERIES: usize = MAX_QUERIES / 2;
const MAX_NODES_IN_AN_ANSWER: usize = 20;
/// A token is sent back in an announcement, which a long one would turn into a large datagram.
const MAX_TOKEN: usize = 64;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum State {
    Unasked,
    Asked { at: Time, transaction: [u8; 4] },
    Answered,
}

#[derive(Debug, Clone)]
struct Node {
    address: SocketAddr,
    /// Its id XOR the key. `None` for an entry point whose id is not yet known.
    distance: Option<Id>,
    /// Its id fits its address (BEP 42), so it was not free to place itself beside the key.
    is_secure: bool,
    state: State,
    /// From its answer to a lookup. It stores an announcement only with this.
    token: Option<Vec<u8>>,
}

impl Node {
    fn new(address: SocketAddr) -> Self {
        Self { address, distance: None, is_secure: false, state: State::Unasked, token: None }
    }

    fn set_id(&mut self, id: &Id, key: &Id) {
        self.distance = Some(std::array::from_fn(|index| id[index] ^ key[index]));
        self.is_secure = id_fits(id, self.address.ip());
    }

    fn asked_at(&self) -> Option<Time> {
        let State::Asked { at, .. } = self.state else { return None };
        Some(at)
    }
}

#[derive(Deserialize)]
struct Message {
    #[serde(rename = "t")]
    transaction: ByteBuf,
    /// `r` for a response. libtorrent's errors have a field `r` too.
    #[serde(rename = "y")]
    kind: ByteBuf,
    #[serde(rename = "r")]
    answer: Answer,
}

#[derive(Deserialize)]
struct Answer {
    id: ByteBuf,
    token: Option<ByteBuf>,
    #[serde(default)]
    nodes: ByteBuf,
    #[serde(default)]
    values: Vec<ByteBuf>,
}

/// Does one lookup or one announcement at a time.
#[derive(Debug)]
pub(in crate::meet) struct DhtClient {
    key: Id,
    own_id: Id,
    /// The port that is being announced. `None` during a lookup.
    announced_port: Option<u16>,
    /// The closest first.
    nodes: Vec<Node>,
    queries: usize,
    insecure_queries: usize,
}

impl DhtClient {
    pub fn new(key: Id, own_id: Id) -> Self {
        Self {
            key,
            own_id,
            announced_port: None,
            nodes: Vec::new(),
            queries: 0,
            insecure_queries: 0,
        }
    }

    /// Starts from the closest nodes that answered last, and if those are few from `entry_points`.
    pub fn begin_lookup(&mut self, entry_points: &[SocketAddr]) {
        self.begin(None, |_| true);
        if self.nodes.len() >= WIDTH {
            return;
        }
        for &address in entry_points {
            if self.nodes.iter().all(|node| node.address != address) {
                self.nodes.push(Node::new(address));
            }
        }
    }

    /// Asks the closest nodes of the last lookup to list `port` of our public address.
    pub fn begin_announcement(&mut self, port: u16) {
        self.begin(Some(port), |node| node.token.is_some());
    }

    fn begin(&mut self, announced_port: Option<u16>, is_of_use: fn(&Node) -> bool) {
        self.nodes.retain(|node| node.state == State::Answered && is_of_use(node));
        let unasked = |node: &Node| Node { state: State::Unasked, ..node.clone() };
        self.nodes = self.closest(Time::ZERO).into_iter().map(unasked).collect();
        self.announced_port = announced_port;
        self.queries = 0;
        self.insecure_queries = 0;
    }

    /// The nodes that have answered this lookup, or stored this announcement. The closest first.
    pub fn responders(&self) -> impl Iterator<Item = SocketAddr> {
        self.nodes.iter().filter(|node| node.state == State::Answered).map(|node| node.address)
    }

    /// The `WIDTH` closest secure nodes that are not overdue, and as many others among them. So
    /// nodes that choose ids beside the key cannot push the honest ones out.
    fn closest(&self, now: Time) -> Vec<&Node> {
        let mut secure = 0;
        let mut closest = Vec::new();
        for node in self.nodes.iter().filter(|node| node.distance.is_some()) {
            let is_overdue = node.asked_at().is_some_and(|at| now >= at + OVERDUE_AFTER);
            if is_overdue || (!node.is_secure && closest.len() - secure == WIDTH) {
                continue;
            }
            closest.push(node);
            secure += usize::from(node.is_secure);
            if secure == WIDTH {
                break;
            }
        }
        closest
    }

    pub fn poll_transmit(&mut self, now: Time, rng: &mut impl Rng) -> Option<Transmit> {
        if self.queries == MAX_QUERIES {
            return None;
        }
        let entry_points = self.nodes.iter().filter(|node| node.distance.is_none());
        let mut unasked =
            entry_points.chain(self.closest(now)).filter(|it| it.state == State::Unasked);
        let is_allowed =
            |node: &&Node| node.is_secure || self.insecure_queries < MAX_INSECURE_QUERIES;
        let next = unasked.find(is_allowed)?;
        let to = next.address;
        let is_secure = next.is_secure;
        let transaction = rng.random();
        let bytes = self.query(next, transaction);
        self.nodes.iter_mut().find(|node| node.address == to)?.state =
            State::Asked { at: now, transaction };
        self.queries += 1;
        self.insecure_queries += usize::from(!is_secure);
        Some(Transmit { to, bytes })
    }

    fn query(&self, node: &Node, transaction: [u8; 4]) -> Vec<u8> {
        let mut bytes = [&b"d1:ad2:id20:"[..], &self.own_id, b"9:info_hash20:", &self.key].concat();
        if let (Some(port), Some(token)) = (self.announced_port, &node.token) {
            bytes.extend(format!("4:porti{port}e5:token{}:", token.len()).bytes());
            bytes.extend(token);
            bytes.extend(b"e1:q13:announce_peer");
        } else {
            bytes.extend(b"e1:q9:get_peers");
        }
        bytes.extend([&b"2:roi1e1:t4:"[..], &transaction, b"1:y1:qe"].concat());
        bytes
    }

    /// Returns the addresses that a node lists for the key, if this is its answer to a lookup.
    pub fn handle_datagram(&mut self, from: SocketAddr, bytes: &[u8]) -> Option<Vec<SocketAddr>> {
        let node = self.nodes.iter_mut().find(|node| node.address == from)?;
        let State::Asked { transaction: expected, .. } = node.state else { return None };
        let Message { transaction, kind, answer } = serde_bencode::from_bytes(bytes).ok()?;
        if transaction[..] != expected || kind[..] != *b"r" {
            return None;
        }
        node.set_id(answer.id.first_chunk()?, &self.key);
        node.state = State::Answered;
        if self.announced_port.is_some() {
            return None;
        }
        node.token = answer.token.map(ByteBuf::into_vec).filter(|token| token.len() <= MAX_TOKEN);
        for named in answer.nodes.chunks(26).take(MAX_NODES_IN_AN_ANSWER) {
            if let Some((id, address)) = named.split_first_chunk()
                && let Some(address) = read_address(address).filter(|&it| is_public(it))
            {
                self.add_node(id, address);
            }
        }
        self.nodes.sort_by_key(|node| node.distance);
        Some(answer.values.iter().filter_map(|peer| read_address(peer)).collect())
    }

    /// One IP counts as one node, so that one machine cannot pose as many.
    fn add_node(&mut self, id: &Id, address: SocketAddr) {
        if self.nodes.iter().all(|node| node.address.ip() != address.ip()) {
            self.nodes.push(Node::new(address));
        }
        let is_it = |node: &&mut Node| node.address == address && node.distance.is_none();
        if let Some(node) = self.nodes.iter_mut().find(is_it) {
            node.set_id(id, &self.key);
        }
    }

    /// When to stop waiting for a node. Once `poll_transmit` is drained, `None` means the end.
    pub fn poll_timeout(&self, now: Time) -> Option<Time> {
        let in_flight = self.closest(now).into_iter().filter_map(Node::asked_at);
        let mut deadlines = Vec::from_iter(in_flight.map(|at| at + OVERDUE_AFTER));
        if self.responders().count() < ENOUGH_ANSWERS {
            let in_flight = self.nodes.iter().filter_map(Node::asked_at);
            deadlines.extend(in_flight.map(|at| at + GIVE_UP_AFTER));
        }
        deadlines.into_iter().filter(|&at| at > now).min()
    }
}

/// `ro` keeps us out of the node's routing table (BEP 43), so any node id will do.
pub(in crate::meet) fn ping(transaction: [u8; 4]) -> Vec<u8> {
    let id = transaction.repeat(5);
    [b"d1:ad2:id20:", &id[..], b"e1:q4:ping2:roi1e1:t4:", &transaction, b"1:y1:qe"].concat()
}

/// Reads BEP 5's compact form of an IPv4 address and a port.
pub(super) fn read_address(bytes: &[u8]) -> Option<SocketAddr> {
    let &[a, b, c, d, high, low] = bytes else { return None };
    Some(([a, b, c, d], u16::from_be_bytes([high, low])).into())
}

/// BEP 42: an id's first 21 bits are a checksum of the node's IP and the id's last three bits.
fn id_fits(id: &Id, ip: IpAddr) -> bool {
    const CRC32C: crc::Crc<u32> = crc::Crc::<u32>::new(&crc::CRC_32_ISCSI);
    let IpAddr::V4(ip) = ip else { return false };
    let input = (ip.to_bits() & 0x030f_3fff) | (u32::from(id[19]) << 29);
    let start = u32::from_be_bytes([id[0], id[1], id[2], id[3]]);
    CRC32C.checksum(&input.to_be_bytes()) >> 11 == start >> 11
}

#[cfg(test)]
mod tests {
    use std::net::Ipv4Addr;

    use rand::SeedableRng;
    use rand_chacha::ChaCha8Rng;

    use super::*;

    const KEY: Id = [0; 20];

    fn address(number: u32) -> SocketAddr {
        (Ipv4Addr::from_bits(0x2d00_0000 + number), 6881).into()
    }

    /// The higher the number, the closer to `KEY`.
    fn chosen_id(number: u32) -> Id {
        let mut id = KEY;
        id[16..].copy_from_slice(&(u32::MAX - number).to_be_bytes());
        id
    }

    fn secure_id(number: u32) -> Id {
        let input = (0x2d00_0000 + number) & 0x030f_3fff;
        let start = crc::Crc::<u32>::new(&crc::CRC_32_ISCSI).checksum(&input.to_be_bytes());
        let mut id = KEY;
        id[..4].copy_from_slice(&start.to_be_bytes());
        id
    }

    fn answer(query: &[u8], id: Id, named: &[(Id, SocketAddr)]) -> Vec<u8> {
        let mut bytes = [&b"d1:rd2:id20:"[..], &id].concat();
        bytes.extend(format!("5:nodes{}:", 26 * named.len()).bytes());
        for (id, address) in named {
            let SocketAddr::V4(address) = address else { unreachable!() };
            bytes.extend([&id[..], &address.ip().octets(), &address.port().to_be_bytes()].concat());
        }
        [&bytes, &b"5:token1:xe"[..], &query[query.len() - 16..query.len() - 2], b"re"].concat()
    }

    /// Runs what was begun to its end. Returns the nodes that were asked, and the time it took.
    fn run(
        client: &mut DhtClient,
        network: impl Fn(u32, &[u8]) -> Option<Vec<u8>>,
    ) -> (Vec<SocketAddr>, Time) {
        let mut rng = ChaCha8Rng::seed_from_u64(1);
        let mut now = Time::ZERO;
        let mut asked = Vec::new();
        loop {
            while let Some(Transmit { to, bytes }) = client.poll_transmit(now, &mut rng) {
                asked.push(to);
                let IpAddr::V4(ip) = to.ip() else { unreachable!() };
                if let Some(answer) = network(ip.to_bits() & 0xffff, &bytes) {
                    client.handle_datagram(to, &answer);
                }
            }
            let Some(deadline) = client.poll_timeout(now) else { return (asked, now) };
            now = deadline;
        }
    }

    fn entering_at(numbers: &[u32]) -> DhtClient {
        let mut client = DhtClient::new(KEY, [1; 20]);
        client.begin_lookup(&Vec::from_iter(numbers.iter().copied().map(address)));
        client
    }

    #[test]
    fn a_lookup_gets_past_dead_nodes_and_the_closest_store_our_port() {
        let network = |number: u32, query: &[u8]| {
            let closer = (number + 1..=200).take(8).map(|it| (chosen_id(it), address(it)));
            number
                .is_multiple_of(2)
                .then(|| answer(query, chosen_id(number), &Vec::from_iter(closer)))
        };
        let mut client = entering_at(&[1, 2]);
        run(&mut client, network);
        client.begin_announcement(5000);
        let (asked, took) = run(&mut client, network);
        assert_eq!(asked, Vec::from_iter((0..16).map(|it| address(200 - 2 * it))));
        assert_eq!((client.responders().count(), took), (16, Time::ZERO));
    }

    #[test]
    fn a_private_address_is_not_asked_on_a_nodes_word() {
        let private = ["192.168.1.1:80", "10.0.0.1:53", "127.0.0.1:22", "224.0.0.1:9"];
        let named = private.map(|text| (chosen_id(9), text.parse().unwrap()));
        let (asked, _) = run(&mut entering_at(&[1]), |_, query| Some(answer(query, KEY, &named)));
        assert_eq!(asked, [address(1)]);
    }

    #[test]
    fn endless_nodes_beside_the_key_do_not_keep_us_from_the_honest_ones() {
        let network = |number: u32, query: &[u8]| {
            let honest = (1..=8).map(|it| (secure_id(it), address(it)));
            let crowd = (number.max(100) + 1..).take(8).map(|it| (chosen_id(it), address(it)));
            let id = if number <= 8 { secure_id(number) } else { chosen_id(number) };
            Some(answer(query, id, &Vec::from_iter(honest.chain(crowd))))
        };
        let mut client = entering_at(&[1]);
        // The entry point counts as insecure, since its id is not known when it is asked.
        assert_eq!(run(&mut client, network).0.len(), MAX_INSECURE_QUERIES + 7);
        client.begin_announcement(5000);
        let (asked, _) = run(&mut client, network);
        assert!((1..=8).all(|number| asked.contains(&address(number))), "{asked:?}");
    }

    #[test]
    fn an_error_that_has_an_id_has_stored_nothing() {
        let mut client = entering_at(&[1]);
        run(&mut client, |_, query| Some(answer(query, KEY, &[])));
        assert_eq!(client.responders().count(), 1);
        client.begin_announcement(5000);
        run(&mut client, |_, query| {
            let response = answer(query, KEY, &[]);
            Some([&response[..response.len() - 2], b"ee"].concat())
        });
        assert_eq!(client.responders().count(), 0);
    }

    #[test]
    fn an_id_is_checked_as_in_the_example_of_bep_42() {
        let mut id = KEY;
        id[..3].copy_from_slice(&[0x5f, 0xbf, 0xbf]);
        id[19] = 1;
        assert!(id_fits(&id, [124, 31, 75, 21].into()));
        assert!(!id_fits(&id, [124, 31, 75, 22].into()));
    }

    #[test]
    fn a_malformed_or_forged_answer_is_ignored() {
        let deep = [&b"d1:a"[..], &[b'l'; 1500]].concat();
        let forged = answer(b"1:t4:abcd1:y1:re", KEY, &[]);
        let deep_dictionaries = [&b"d1:a"[..], &[b'd'; 1500]].concat();
        for bytes in [&deep[..], &deep_dictionaries, b"d1:t99999999999999:", b"", &forged] {
            let mut client = entering_at(&[1]);
            assert_eq!(run(&mut client, |_, _| Some(bytes.into())).1, GIVE_UP_AFTER);
            assert_eq!(client.responders().count(), 0);
        }
    }
}
