//! The scripts that end before the first move.

use std::cell::RefCell;
use std::rc::Rc;

use super::moves::{
    LabScript, MOMENT, NO_INVITATION, NOT_LISTENING, TIME_FOR_A_COPY, in_both_roles, in_role,
    invited, ports, prepared,
};
use super::opponent::LabStep::{
    AllowAnything, AllowInvitation, ForbidCopies, Send, Sends, WasExactly,
};
use crate::app::protocol::lab::Role;
use crate::app::protocol::lab::wire::INVITE;
use crate::grader::judge::Step::{
    Exits, ForgetConsole, Listens, Open, Prints, Reads, Runs, Settle, Start, Starts, Wait,
};
use crate::grader::judge::console::{announces, has_no_stack_trace};
use crate::grader::judge::games::OPENING;
use crate::grader::judge::{Scripts, SocketId, StepOutcome};

/// Bounds the work of comparing the output of two runs.
const MAX_GREETING_LINES: usize = 100;

/// The program starts with both ports free, and has had the time to open one.
pub fn alone(role: Role) -> LabScript {
    in_role(role).start(role).then([Starts])
}

/// The program must have printed `news`, of which any of `stems` is a sign.
fn says(script: LabScript, news: &'static str, stems: &'static str) -> LabScript {
    script.then([Prints(Box::new(move |printed| announces(&printed.recent, news, stems)))])
}

pub fn arguments() -> Scripts {
    const COUNT: &str = "it must test that argc is exactly 3, before it reads argv";
    let cases = [
        ("", COUNT),
        ("127.0.0.1", COUNT),
        ("127.0.0.1 accept extra", COUNT),
        ("127.0.0.1 play", "it takes any word that is not one role for the other role"),
    ];
    let script = |(arguments, cause): (&str, _)| {
        // With no port held, a program that goes on cannot be stopped by a failed bind.
        LabScript::new("with wrong arguments", ports(Role::Accept)).test(cause).then([
            Start(arguments.into()),
            Exits,
            Prints(Box::new(|printed| has_no_stack_trace(&printed.recent))),
        ])
    };
    // A program that ends whatever its arguments are has refused nothing.
    let starts = [Role::Accept, Role::Invite].map(alone);
    cases.map(script).into_iter().chain(starts).map(LabScript::build).collect()
}

pub fn port_in_use() -> Scripts {
    let stems = "err,fail,unable,not,n't,in use,busy,taken,bind,port,socket";
    let excuses = &["accepts", "invites", "first-move"];
    in_both_roles(|role| {
        let tries_that_port = match role {
            Role::Accept => prepared(role).start(role).given(excuses, NOT_LISTENING),
            Role::Invite => invited(role).given(excuses, NOT_LISTENING),
        };
        let finds_it_taken = prepared(role)
            .then([Open(SocketId::Obstacle)])
            .wire([AllowInvitation])
            .start(role)
            .note("started it while another socket had its port")
            .test("it ignores the result of opening its port")
            .then([Exits])
            .test_detail("it exits without printing the error");
        // What it prints when the port is free, such as "Opening port 4097", reports no error.
        let usual = Rc::new(RefCell::new(String::new()));
        let noted = Rc::clone(&usual);
        let notes_its_words = Prints(Box::new(move |printed| {
            noted.replace(printed.recent.clone());
            StepOutcome::Done
        }));
        let complains = Prints(Box::new(move |printed| {
            let is_new = |line: &&str| {
                usual.borrow().lines().take(MAX_GREETING_LINES).all(|known| known != *line)
            };
            let news = Vec::from_iter(printed.recent.lines().filter(is_new)).join("\n");
            announces(&news, "its port is in use", stems)
        }));
        [tries_that_port.then([Listens, notes_its_words]), finds_it_taken.then([complains])]
    })
}

pub fn invites() -> Scripts {
    let stems = "invit,sent,send,challeng,request,asked,offer";
    let script = prepared(Role::Invite)
        .start(Role::Invite)
        .test(NO_INVITATION)
        .wire([Sends(INVITE)])
        .test_detail("the invitation is sent in a loop, and a second one ends a strict program")
        .wire([WasExactly(INVITE), ForbidCopies])
        .then([Settle, Wait(TIME_FOR_A_COPY)])
        // A message with no newline stays in the program's buffer until it prints more.
        .wire([Send(OPENING[0])])
        .test_detail("it prints nothing after sending the invitation")
        .note("received its invitation");
    let other_host = in_role(Role::Invite)
        .then([Open(SocketId::OtherHost), Start(format!("{} invite", SocketId::OTHER_HOST))])
        .test_detail("it sends to a fixed address, and not to the one in its arguments")
        .wire([Sends(INVITE)]);
    let scripts = [says(script, "it sent the invitation", stems)];
    let other_host = cfg!(target_os = "linux").then_some(other_host);
    scripts.into_iter().chain(other_host).map(LabScript::build).collect()
}

pub fn accepts() -> Scripts {
    let stems = "invit,receiv,reciev,accept,connect,challeng,request,arrived,joined,got ";
    let listening =
        || prepared(Role::Accept).start(Role::Accept).test(NOT_LISTENING).then([Listens]);
    let waits = listening()
        .test("it starts the game before any invitation has come")
        .enter(OPENING[0])
        .then([Settle, Wait(MOMENT)]);
    let invited = || {
        listening()
            .then([Settle, ForgetConsole])
            .test("it answers the invitation, or does not know it: with its NUL it has 7 bytes")
            .deliver(INVITE)
            .then([Settle, Wait(MOMENT), Runs])
    };
    // It gets a move from each side, as `first-move` judges which of them it wants first.
    let begins = invited()
        .test("it goes on waiting after the invitation, and never begins the game")
        .wire([AllowAnything])
        .enter(OPENING[0])
        .then([Settle])
        .wire([Send(OPENING[1])])
        .note(format!("sent the invitation, typed {}", OPENING[0]))
        .then([Reads]);
    let says_so = invited().test_detail("it prints nothing after receiving the invitation");
    let scripts = [waits, begins, says(says_so, "the invitation came", stems)];
    scripts.map(LabScript::build).into()
}

pub fn wrong_invitation() -> Scripts {
    let script = |text| {
        prepared(Role::Accept)
            .start(Role::Accept)
            .assuming(&["accepts"])
            .test(NOT_LISTENING)
            .then([Listens])
            .deliver(text)
            .test("it does not compare the first datagram with \"invite\", or does not exit then")
            .then([Exits])
    };
    // A program that exits on the invitation too has not told them apart.
    let goes_on = invited(Role::Accept).given(&["accepts"], "").then([Runs]);
    [goes_on, script("hello"), script("invent"), script("B2")].map(LabScript::build).into()
}
