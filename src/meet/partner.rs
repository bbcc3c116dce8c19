//! Another player in our room: the routes to it, and the choice among them.

use std::net::SocketAddr;

use rand::Rng;

use super::internet::is_public;
use super::route::{Route, Via};
use super::waiting::REFUSAL_LINGER;
use super::wire::{PlayerId, RouteProbe};
use crate::link::{Link, Reason};
use crate::{Time, earliest};

const MAX_ROUTES: usize = 16;

#[derive(Debug, Clone)]
pub(super) struct Partner {
    pub id: PlayerId,
    /// The first address that it was proven at. The link knows it by this one for good.
    pub link_address: Option<SocketAddr>,
    /// Where the server sees it.
    pub public_address: Option<SocketAddr>,
    pub mentioned_at: Time,
    /// Why its link and ours will not connect, and when we learnt that.
    pub refusal: Option<(Reason, Time)>,
    /// It has tagged a probe, so it is the very player that our link is connected to.
    pub has_shown_the_key: bool,
    /// What all our probes to it have in common.
    template: RouteProbe,
    /// The `waited_ms` of its probes, once one has come.
    its_wait_ms: Option<u32>,
    /// Shared with it while our link is connected to it.
    key: Option<[u8; 32]>,
    routes: Vec<Route>,
    /// The direct route in use, or the last one that was.
    chosen: Option<Via>,
}

impl Partner {
    pub fn new(now: Time, template: RouteProbe) -> Self {
        Self {
            id: template.to,
            link_address: None,
            public_address: None,
            mentioned_at: now,
            refusal: None,
            has_shown_the_key: false,
            template,
            its_wait_ms: None,
            key: None,
            routes: Vec::new(),
            chosen: None,
        }
    }

    /// Its address for the link, once that is proven and a probe has come from it.
    pub fn found_at(&self) -> Option<SocketAddr> {
        self.its_wait_ms.and(self.link_address)
    }

    /// Returns true if this player began to wait before we did. Both sides compare the same two
    /// numbers, so exactly one of them came first.
    pub fn came_first(&self) -> bool {
        let ours = (self.template.waited_ms, self.template.from);
        self.its_wait_ms.is_some_and(|wait| (wait, self.id) > ours)
    }

    /// A player that will not connect is still answered, but is no longer called or probed.
    pub fn is_dismissed(&self, now: Time) -> bool {
        self.refusal.is_some_and(|(_, at)| now >= at + REFUSAL_LINGER)
    }

    /// Our link has connected to it, by a datagram that came `via` this route.
    pub fn connect(&mut self, now: Time, key: Option<[u8; 32]>, via: Via) {
        self.key = key;
        self.refusal = None;
        let is_proven = via == Via::Server || self.route(via).is_some_and(|it| it.is_sound(now));
        for route in &mut self.routes {
            route.hurry(now);
            if is_proven && route.via != via {
                route.forget_answers();
            }
        }
        self.choose(now);
    }

    pub fn disconnect(&mut self) {
        self.key = None;
        self.has_shown_the_key = false;
    }

    pub fn hurry(&mut self, now: Time, via: Via) {
        if let Some(route) = self.routes.iter_mut().find(|route| route.via == via) {
            route.hurry(now);
        }
    }

    /// Sends our own addresses again, in a probe through the server.
    pub fn offer_addresses(&mut self, now: Time) {
        self.hurry(now, Via::Server);
    }

    /// Drops the routes over the internet, once our public address has changed. A probe that
    /// reached the player's router before it was opened for the new address could block the path.
    pub fn forget_public_routes(&mut self) {
        self.routes.retain(|route| !matches!(route.via, Via::Direct(to) if is_public(to)));
        self.chosen = self.chosen_route().map(|route| route.via);
    }

    pub fn route(&self, via: Via) -> Option<&Route> {
        self.routes.iter().find(|route| route.via == via)
    }

    /// Adds a route that DNS-SD, the server or the connected player itself has named.
    pub fn add_route(&mut self, now: Time, via: Via) {
        self.route_or_new(now, via).is_vouched_for = true;
    }

    fn route_or_new(&mut self, now: Time, via: Via) -> &mut Route {
        if self.route(via).is_none() && self.routes.len() == MAX_ROUTES {
            let worth = |route: &Route| {
                let is_needed = route.via == Via::Server || Some(route.via) == self.chosen;
                (is_needed, route.is_vouched_for, route.heard_at)
            };
            let least = self.routes.iter().min_by_key(|route| worth(route)).map(|route| route.via);
            self.routes.retain(|route| Some(route.via) != least);
        }
        let known = self.routes.iter().position(|route| route.via == via);
        let index = known.unwrap_or(self.routes.len());
        if known.is_none() {
            self.routes.push(Route::new(now, via));
        }
        &mut self.routes[index]
    }

    /// Returns true if the probe has the tag that only the connected player can make.
    pub fn has_tagged(&self, probe: &RouteProbe) -> bool {
        self.key.is_some_and(|key| probe.tag == Some(probe.tag_with(&key)))
    }

    /// Takes a probe from this player. Returns the answer, which goes back by the same route.
    pub fn on_probe(
        &mut self,
        now: Time,
        via: Via,
        probe: &RouteProbe,
        rng: &mut impl Rng,
    ) -> Option<RouteProbe> {
        let mut answer = RouteProbe { echo: probe.challenge, ..self.template.clone() };
        if self.key.is_some() && !self.has_tagged(probe) {
            // The other side may not have the key yet. But it may be a stranger, so nothing
            // changes.
            return (probe.challenge != 0).then_some(answer);
        }
        self.has_shown_the_key = self.key.is_some();
        self.its_wait_ms.get_or_insert(probe.waited_ms);
        let route = self.route_or_new(now, via);
        route.heard_at = now;
        route.on_echo(now, probe.echo);
        if probe.echo == 0 && probe.challenge != 0 && !route.is_sound(now) {
            answer.challenge = route.challenge(now, rng);
        }
        self.choose(now);
        (probe.challenge != 0).then(|| self.tagged(answer))
    }

    /// The link has taken a new packet that came by this route.
    pub fn on_packet(&mut self, now: Time, via: Via, link: &Link) {
        let is_only_route = self.key.is_some() && self.routes_in_use(now) == [via];
        if let Some(at) = link.last_answer().filter(|_| is_only_route)
            && let Some(route) = self.routes.iter_mut().find(|route| route.via == via)
        {
            route.on_link_answer(at, link.stats().round_trip);
        }
    }

    fn tagged(&self, probe: RouteProbe) -> RouteProbe {
        RouteProbe { tag: self.key.map(|key| probe.tag_with(&key)), ..probe }
    }

    /// Picks the direct route to use. The first to answer is likely the fastest, and is kept
    /// while it is sound.
    fn choose(&mut self, now: Time) {
        let is_better = |route: &&Route| route.via != Via::Server && route.is_sound(now);
        if !self.is_chosen_route_sound(now) {
            self.chosen = self.routes.iter().find(is_better).map(|r| r.via).or(self.chosen);
        }
    }

    fn chosen_route(&self) -> Option<&Route> {
        self.route(self.chosen?)
    }

    fn is_chosen_route_sound(&self, now: Time) -> bool {
        self.chosen_route().is_some_and(|route| route.is_sound(now))
    }

    pub fn has_any_sound_route(&self, now: Time) -> bool {
        self.routes.iter().any(|route| route.is_sound(now))
    }

    pub fn has_any_live_route(&self, now: Time) -> bool {
        self.routes.iter().any(|route| route.is_alive(now))
    }

    pub fn direct_address(&self, now: Time) -> Option<SocketAddr> {
        match self.chosen_route().filter(|route| route.is_alive(now))?.via {
            Via::Direct(address) => Some(address),
            Via::Server => None,
        }
    }

    /// Where the link's datagrams go. While the direct route is in doubt, they also go by
    /// the server.
    pub fn routes_in_use(&self, now: Time) -> Vec<Via> {
        if self.key.is_none() {
            // A stranger may have answered in its name, so no one route can be trusted yet.
            let works = |route: &&Route| route.via == Via::Server || route.is_alive(now);
            return self.routes.iter().filter(works).map(|route| route.via).collect();
        }
        let has_relay = self.route(Via::Server).is_some();
        let direct = self.chosen.filter(|_| !has_relay || self.direct_address(now).is_some());
        let relay = (has_relay && !self.is_chosen_route_sound(now)).then_some(Via::Server);
        direct.into_iter().chain(relay).collect()
    }

    fn is_probed(&self, now: Time, route: &Route) -> bool {
        let is_settled = self.key.is_some() && self.is_chosen_route_sound(now);
        route.is_vouched_for && (Some(route.via) == self.chosen || !is_settled)
    }

    pub fn poll_probe(
        &mut self,
        now: Time,
        own_addresses: &[SocketAddr],
        rng: &mut impl Rng,
    ) -> Option<(Via, RouteProbe)> {
        let is_due = |route: &&Route| self.is_probed(now, route) && route.probe_at() <= now;
        let via = self.routes.iter().find(is_due)?.via;
        let mut probe = self.probe(now, via, rng);
        if via == Via::Server && self.key.is_some() {
            probe.addresses = own_addresses.to_vec();
        }
        Some((via, self.tagged(probe)))
    }

    /// A datagram of the link has come by a route that never answered: it earns one more probe.
    pub fn probe_back(&mut self, now: Time, via: Via, rng: &mut impl Rng) -> Option<RouteProbe> {
        self.route(via).filter(|route| !route.is_vouched_for && route.probe_at() <= now)?;
        let probe = self.probe(now, via, rng);
        Some(self.tagged(probe))
    }

    fn probe(&mut self, now: Time, via: Via, rng: &mut impl Rng) -> RouteProbe {
        RouteProbe {
            challenge: self.route_or_new(now, via).challenge(now, rng),
            ..self.template.clone()
        }
    }

    pub fn poll_timeout(&self, now: Time) -> Option<Time> {
        let probes = self.routes.iter().filter(|route| self.is_probed(now, route));
        let changes = self.routes.iter().flat_map(|r| [r.doubted_at(), r.dead_at()]);
        let changes = changes.filter(|&at| at > Some(now));
        earliest(probes.map(|route| Some(route.probe_at())).chain(changes))
    }
}
