//! The parts that the lab's scripts share: starting the program, and ordinary moves.

use std::time::Duration;

use super::opponent::LabOpponent;
use super::opponent::LabStep::{Send, Sends};
use crate::app::protocol::lab::Role;
use crate::app::protocol::lab::wire::INVITE;
use crate::game::Side;
use crate::grader::judge::Step::{Listens, Open, Reads, Settle, Start, Type, Wire};
use crate::grader::judge::games::mover;
use crate::grader::judge::{PortPlan, Script, Scripts, SocketId};

pub type LabScript = Script<LabOpponent>;

/// A program that repeats its datagrams is likely to do so every second.
pub const TIME_FOR_A_COPY: Duration = Duration::from_millis(1200);
/// For a datagram that must not come, where no later one can show that it did not.
pub const MOMENT: Duration = Duration::from_millis(100);
pub const NOT_LISTENING: &str = "it listens on another port, or on none";
pub const NO_INVITATION: &str = "it sends no invitation, or sends it to another port";
pub const WRONG_TURN: &str = "the server must move first, and the client must receive first";
pub const NOT_SENT: &str = "it refuses a legal move, or sends it to the wrong port or address";
const GAME_BROKE_OFF: &str = "it ends the game too early, or refuses a legal move";

pub fn in_both_roles<S>(scripts: impl Fn(Role) -> S) -> Scripts
where
    S: IntoIterator<Item = LabScript>,
{
    [Role::Accept, Role::Invite].into_iter().flat_map(scripts).map(LabScript::build).collect()
}

pub fn side(role: Role) -> Side {
    if role == Role::Accept { Side::First } else { Side::Second }
}

pub fn ports(role: Role) -> PortPlan {
    PortPlan::Fixed { program_accepts: role == Role::Accept }
}

/// The handout calls the acceptor the server, and the inviter the client.
pub fn title(role: Role) -> &'static str {
    if role == Role::Accept { "as the server" } else { "as the client" }
}

pub fn in_role(role: Role) -> LabScript {
    Script::in_role(title(role), ports(role))
}

/// Opens the opponent's port. The program has not started yet.
pub fn prepared(role: Role) -> LabScript {
    in_role(role).then([Open(SocketId::Opponent)])
}

impl LabScript {
    pub fn start(self, role: Role) -> Self {
        self.then([Start(format!("127.0.0.1 {}", role.word()))])
    }

    /// The opponent sends this, once the program is ready for it.
    pub fn deliver(self, text: &'static str) -> Self {
        self.then([Settle, Listens, Wire(Send(text))])
    }

    /// The user types this, once the program has had its say.
    pub fn enter(self, text: &str) -> Self {
        self.then([Settle, Type(text.into())])
    }

    /// Plays the move with this index, for whichever side has the turn.
    pub fn play(self, role: Role, index: usize, square: &'static str) -> Self {
        if mover(index) == side(role) {
            self.enter(square).wire([Sends(square)])
        } else {
            self.deliver(square)
        }
    }
}

/// The program has started, and the invitation has passed.
pub fn invited(role: Role) -> LabScript {
    let script = prepared(role).start(role);
    match role {
        Role::Accept => {
            script.given(&["accepts"], NOT_LISTENING).then([Listens]).deliver(INVITE).then([Settle])
        }
        Role::Invite => script.given(&["invites"], NO_INVITATION).wire([Sends(INVITE)]),
    }
}

/// The program is about to be typed its first move. As the inviter, it has x's move from `opening`.
fn first_turn(role: Role, opening: &[&'static str]) -> LabScript {
    let script = invited(role).given(&["accepts", "invites", "first-move"], WRONG_TURN);
    if role == Role::Invite { script.deliver(opening[0]) } else { script }
}

/// The program has read its first move of `opening`.
pub fn first_move_typed(role: Role, opening: &[&'static str]) -> LabScript {
    first_turn(role, opening).enter(opening[side(role) as usize]).then([Reads])
}

/// These legal moves have been played.
pub fn after(role: Role, moves: &[&'static str]) -> LabScript {
    let first = side(role) as usize;
    let script = match moves.get(first) {
        Some(square) => first_move_typed(role, moves)
            .given(&["format"], NOT_SENT)
            .wire([Sends(square)])
            .given(&["format", "win"], GAME_BROKE_OFF),
        None if moves.is_empty() => invited(role),
        None => first_turn(role, moves),
    };
    let rest = moves.iter().enumerate().skip(first + 1);
    rest.fold(script, |script, (index, square)| script.play(role, index, square)).assuming(
        match role {
            Role::Accept => &["accepts", "first-move"],
            Role::Invite => &["invites", "first-move"],
        },
    )
}
