//! The order in which connections are read. In each round, every address gets the same few reads.
//!
//! So a client that floods the server delays the others by very little, however many connections
//! it opens. Rounds follow each other at once, so an address that is alone loses nothing.

use std::collections::{BTreeMap, HashSet, VecDeque};
use std::net::IpAddr;

const READS_IN_A_ROUND: usize = 4;

#[derive(Default)]
struct AddressTurns {
    connections: VecDeque<usize>,
    /// Its reads each hold many commands, so it gets only one in the next round.
    has_backlog: bool,
}

#[derive(Default)]
pub(super) struct ReadTurns {
    queues: BTreeMap<IpAddr, AddressTurns>,
    queued: HashSet<usize>,
}

impl ReadTurns {
    /// This connection may have something to read. `is_backlog` says that its last read was full.
    pub fn add(&mut self, address: IpAddr, id: usize, is_backlog: bool) {
        if self.queued.insert(id) {
            let turns = self.queues.entry(address).or_default();
            turns.connections.push_back(id);
            turns.has_backlog |= is_backlog;
        }
    }

    /// Takes the connections to read in this round. An address that `must_wait` gets no turn.
    pub fn next_round(&mut self, must_wait: impl Fn(IpAddr) -> bool) -> Vec<usize> {
        let mut round = Vec::new();
        self.queues.retain(|&address, AddressTurns { connections, has_backlog }| {
            if !must_wait(address) {
                let reads = if std::mem::take(has_backlog) { 1 } else { READS_IN_A_ROUND };
                round.extend(connections.drain(..connections.len().min(reads)));
            }
            !connections.is_empty()
        });
        round.iter().for_each(|id| _ = self.queued.remove(id));
        round
    }

    pub fn is_empty(&self) -> bool {
        self.queued.is_empty()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_with_many_connections_keeps_no_other_waiting() {
        let [many, one] = [1, 2].map(|host| IpAddr::from([10, 0, 0, host]));
        let mut turns = ReadTurns::default();
        (0..100).for_each(|id| turns.add(many, id, false));
        turns.add(one, 100, false);
        assert_eq!(turns.next_round(|_| false), [0, 1, 2, 3, 100]);
        turns.add(one, 100, false);
        assert_eq!(turns.next_round(|address| address == many), [100]);
        turns.add(many, 0, true);
        assert_eq!(turns.next_round(|_| false), [4]);
    }
}
