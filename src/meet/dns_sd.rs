//! A player as DNS-SD records (RFC 6763). The instance `4711-00c0ffee00c0ffee._t3._udp.local` is
//! the player with that id in room 4711.

use std::net::IpAddr;

use simple_dns::rdata::{PTR, RData, SRV, TXT};
use simple_dns::{CLASS, Name, Packet, PacketFlag, Question, ResourceRecord, TYPE};

use super::wire::{MAX_LISTED, PlayerId};

const SERVICE: &str = "_t3._udp.local";
/// Browsers ask this name for the kinds of service that a network has.
const ALL_SERVICES: &str = "_services._dns-sd._udp.local";
pub(super) const LIFETIME_SECONDS: u32 = 120;
/// A plain resolver hears no goodbye, so RFC 6762 (section 6.7) gives it a short lifetime.
const ONE_SHOT_LIFETIME_SECONDS: u32 = 10;

/// All that a network is told about a player. The code's words are no part of it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Listing {
    pub room: u32,
    pub id: PlayerId,
    pub port: u16,
    pub addresses: Vec<IpAddr>,
}

fn name(text: &str) -> Name<'static> {
    Name::new_unchecked(text).into_owned()
}

fn asks_for(question: &Question, record: &ResourceRecord) -> bool {
    question.qname == record.name && record.match_qtype(question.qtype)
}

impl Listing {
    /// Asking for the room's subtype keeps all the other players in a lab quiet.
    fn subtype(&self) -> Name<'static> {
        name(&format!("_{}._sub.{SERVICE}", self.room))
    }

    fn records(&self, lifetime: u32) -> Vec<ResourceRecord<'static>> {
        let instance = name(&format!("{}-{:016x}.{SERVICE}", self.room, self.id.0));
        let host = name(&format!("t3-{:016x}.local", self.id.0));
        let record = |name, data| ResourceRecord::new(name, CLASS::IN, lifetime, data);
        let pointer = |from, to: &Name<'static>| record(from, RData::PTR(PTR(to.clone())));
        let own = |name: &Name<'static>, data| record(name.clone(), data).with_cache_flush(true);
        let service = SRV { priority: 0, weight: 0, port: self.port, target: host.clone() };
        let text = TXT::new().with_string("txtvers=1").unwrap_or_default();
        let mut records = vec![
            pointer(name(SERVICE), &instance),
            pointer(self.subtype(), &instance),
            own(&instance, RData::SRV(service)),
            own(&instance, RData::TXT(text)),
        ];
        // Other players offer the service too, so a goodbye does not withdraw it.
        records.extend((lifetime > 0).then(|| pointer(name(ALL_SERVICES), &name(SERVICE))));
        records.extend(self.addresses.iter().take(MAX_LISTED).map(|&ip| match ip {
            IpAddr::V4(ip) => own(&host, RData::A(ip.into())),
            IpAddr::V6(ip) => own(&host, RData::AAAA(ip.into())),
        }));
        records
    }

    /// With a lifetime of 0, this is a goodbye.
    pub(super) fn announcement(&self, lifetime: u32) -> Option<Vec<u8>> {
        let mut packet = Packet::new_reply(0);
        packet.set_flags(PacketFlag::AUTHORITATIVE_ANSWER);
        packet.answers = self.records(lifetime);
        packet.build_bytes_vec_compressed().ok()
    }

    /// Asks for the players in our room, and names us as known, so that we do not answer it.
    pub(super) fn query(&self) -> Option<Vec<u8>> {
        let mut packet = Packet::new_query(0);
        let subtype = self.subtype();
        packet.answers = self.records(LIFETIME_SECONDS);
        packet.answers.retain(|record| record.name == subtype);
        packet.questions.push(Question::new(subtype, TYPE::PTR.into(), CLASS::IN.into(), false));
        packet.build_bytes_vec_compressed().ok()
    }

    /// The answer that a plain DNS resolver expects, if it asks for a record of ours.
    pub(super) fn answer_to(&self, query: &Packet) -> Option<Vec<u8>> {
        let records = self.records(ONE_SHOT_LIFETIME_SECONDS).into_iter();
        let mut packet = Packet::new_reply(query.id());
        packet.set_flags(PacketFlag::AUTHORITATIVE_ANSWER);
        packet.questions = query.questions.clone();
        (packet.answers, packet.additional_records) = records
            .map(|record| record.with_cache_flush(false))
            .partition(|ours| query.questions.iter().any(|question| asks_for(question, ours)));
        packet.build_bytes_vec_compressed().ok().filter(|_| !packet.answers.is_empty())
    }

    /// Returns true if the query asks for a record of ours that its sender does not have.
    pub(super) fn is_asked_for(&self, query: &Packet) -> bool {
        self.records(LIFETIME_SECONDS).iter().any(|ours| {
            let is_known = |known: &ResourceRecord| {
                (&known.name, &known.rdata) == (&ours.name, &ours.rdata)
                    && known.ttl >= ours.ttl / 2
            };
            query.questions.iter().any(|question| asks_for(question, ours))
                && !query.answers.iter().any(is_known)
        })
    }

    /// The players of `room` that a response lists.
    pub(super) fn read_all(response: &Packet, room: u32) -> Vec<Self> {
        let records = response.answers.iter().chain(&response.additional_records);
        let records = records.filter(|record| record.ttl > 0);
        let read = |record: &ResourceRecord| {
            let RData::SRV(service) = &record.rdata else { return None };
            let instance = record.name.without(&name(SERVICE))?.to_string();
            let id = u64::from_str_radix(instance.strip_prefix(&format!("{room}-"))?, 16).ok()?;
            let of_host = records.clone().filter(|other| other.name == service.target);
            let addresses = of_host.filter_map(|other| match &other.rdata {
                RData::A(ip) => Some(IpAddr::from(ip.address.to_be_bytes())),
                RData::AAAA(ip) => Some(IpAddr::from(ip.address.to_be_bytes()).to_canonical()),
                _ => None,
            });
            let addresses = addresses.take(MAX_LISTED).collect();
            Some(Self { room, id: PlayerId(id), port: service.port, addresses })
        };
        records.clone().filter_map(read).take(MAX_LISTED).collect()
    }
}
