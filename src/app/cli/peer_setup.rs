//! What every mode that speaks the peer protocol sets up alike.

use super::args::UdpOptions;
use super::player_setup::PlayerSetup;
use super::unless_zero;
use crate::app::failure::Failure;
use crate::app::os::Reactor;
use crate::app::protocol::peer::{Peer, Settings};
use crate::app::run::channel::Channel;
use crate::app::session::{Exit, Special};
use crate::app::ui::parse::Vocabulary;
use crate::link;

const SPECIALS: &[Special] = &[Special::Draw, Special::Decline, Special::Rematch, Special::Adjourn];

pub struct PeerSetup<'a> {
    pub player: PlayerSetup<'a>,
    options: &'a UdpOptions,
}

impl<'a> PeerSetup<'a> {
    pub fn new(options: &'a UdpOptions) -> Result<Self, Failure> {
        let vocabulary =
            Vocabulary { specials: SPECIALS, has_chat: true, ..Vocabulary::of(options.game) };
        let player = PlayerSetup::new(&options.playing, &options.display, vocabulary)?;
        Ok(Self { player, options })
    }

    /// For a link that listens, until it is given a peer.
    pub fn link_config(&self) -> Result<link::Config, Failure> {
        let mut config = link::Config::listening();
        config.timeout = self.options.timeout.map_or(config.timeout, unless_zero);
        config.secret = self.options.secrecy.read()?;
        Ok(config)
    }

    pub fn peer(&self, reactor: &Reactor, link: link::Config) -> Peer {
        let name = self.options.playing.name.clone();
        Peer::new(reactor.now(), link, Settings { name, ..self.settings() }, rand::random())
    }

    /// The opponent in `solo`.
    pub fn computer_peer(&self, reactor: &Reactor, link: link::Config) -> Peer {
        let name = Some("the computer".into());
        Peer::new(reactor.now(), link, Settings { name, ..self.settings() }, rand::random())
    }

    fn settings(&self) -> Settings {
        Settings::new(Some(self.options.game), self.options.playing.games)
    }

    pub fn play(self, reactor: Reactor, channel: impl Channel + 'static) -> Result<Exit, Failure> {
        self.player.play(reactor, channel)
    }
}
