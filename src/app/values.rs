//! The values of options. Each error shows the form that is expected.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::time::Duration;

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};

use crate::app::faults::proxy::Direction;
use crate::app::faults::{Chosen, Outage};
use crate::app::protocol::CLIENTS;
use crate::app::protocol::client::ClientRules;
use crate::app::protocol::lab::Role;
use crate::app::session::{MAX_NAME_CHARS, TimeControl};
use crate::app::ui::decode::plain_forms;
use crate::app::ui::trace::KINDS;
use crate::game::{Kind, Level, Side};

const LONGEST_WAIT: Duration = Duration::from_secs(10 * 365 * 24 * 3600);
const LONGEST_FAULT: Duration = Duration::from_secs(3600);
/// A time on the wire has room for 49 days.
const LONGEST_CLOCK: Duration = Duration::from_secs(30 * 24 * 3600);

pub const LEVELS: [(&str, Level); 3] =
    [("random", Level::Random), ("easy", Level::Easy), ("perfect", Level::Perfect)];
/// Other words that people try.
const LEVEL_GUESSES: [(&str, Level); 4] = [
    ("hard", Level::Perfect),
    ("expert", Level::Perfect),
    ("medium", Level::Easy),
    ("normal", Level::Easy),
];

/// Takes one of the names, and gives the value that goes with it.
pub fn one_of<T, const N: usize>(
    choices: [(&'static str, T); N],
) -> impl TypedValueParser<Value = T>
where
    T: Copy + Send + Sync + 'static,
{
    PossibleValuesParser::new(choices.map(|(name, _)| name)).try_map(move |given| {
        let choice = choices.into_iter().find(|&(name, _)| name.eq_ignore_ascii_case(&given));
        choice.map(|(_, value)| value).ok_or("there is no such value")
    })
}

/// An item of `--drop`: `3`, `move` or `move:2`.
pub fn chosen_datagram(text: &str) -> Result<Chosen, String> {
    let text = text.trim();
    let (name, number) = match text.split_once(':') {
        Some((name, number)) => (Some(name), number),
        None if text.starts_with(|c: char| c.is_ascii_digit()) => (None, text),
        None => (Some(text), "1"),
    };
    let kind = name.and_then(|name| KINDS.into_iter().find(|it| it.eq_ignore_ascii_case(name)));
    if name.is_some() && kind.is_none() {
        return Err(format!("expected a number, or one of {}", KINDS.join(", ")));
    }
    match number.parse() {
        Ok(number @ 1..) => Ok(Chosen { kind, number }),
        _ => {
            Err("datagrams count from 1, as in 3 for the third, or move:2 for the second move"
                .into())
        }
    }
}

pub fn level() -> impl TypedValueParser<Value = Level> {
    let name = |(name, level): (&'static str, Level)| {
        PossibleValue::new(name)
            .aliases(LEVEL_GUESSES.iter().filter(|it| it.1 == level).map(|it| it.0))
    };
    PossibleValuesParser::new(LEVELS.map(name))
        .try_map(|given| level_named(&given).ok_or("no such level"))
}

pub fn level_named(word: &str) -> Option<Level> {
    LEVELS.iter().chain(&LEVEL_GUESSES).find(|it| it.0 == word).map(|it| it.1)
}

pub fn side() -> impl TypedValueParser<Value = Side> {
    one_of([
        ("x", Side::First),
        ("o", Side::Second),
        ("white", Side::First),
        ("black", Side::Second),
    ])
}

pub fn kind() -> impl TypedValueParser<Value = Kind> {
    one_of(Kind::ALL.map(|kind| (kind.name(), kind)))
}

pub fn role() -> impl TypedValueParser<Value = Role> {
    one_of([Role::Accept, Role::Invite].map(|role| (role.word(), role)))
}

pub fn dialect() -> impl TypedValueParser<Value = &'static ClientRules> {
    one_of(CLIENTS.map(|rules| (rules.name, rules)))
}

pub fn direction() -> impl TypedValueParser<Value = Direction> {
    one_of(Direction::BOTH.map(|direction| (direction.name(), direction)))
}

pub fn rate(text: &str) -> Result<f64, String> {
    let percent = text.strip_suffix('%');
    match (percent.unwrap_or(text).trim().parse::<f64>(), percent) {
        (Ok(number @ 0.0..=100.0), Some(_)) => Ok(number / 100.0),
        (Ok(number @ 0.0..=1.0), None) => Ok(number),
        (Ok(number @ 1.0..=100.0), None) => Err(format!("write {number}% or {}", number / 100.0)),
        _ => Err("a rate is from 0 to 100%, written as 30% or 0.3".into()),
    }
}

/// A short time, where a bare number could as well mean seconds as milliseconds.
pub fn duration(text: &str) -> Result<Duration, String> {
    match humantime::parse_duration(text) {
        Ok(time) if time <= LONGEST_FAULT => Ok(time),
        Ok(_) => Err("the most is 1h".into()),
        Err(_) => Err("write a time with its unit, such as 25ms or 2s".into()),
    }
}

pub fn seconds(text: &str) -> Result<Duration, String> {
    let bare = text.parse().ok().and_then(|number| Duration::try_from_secs_f64(number).ok());
    match bare.or_else(|| humantime::parse_duration(text).ok()) {
        Some(time) if time <= LONGEST_WAIT => Ok(time),
        Some(_) => Err("the most is ten years".into()),
        None => Err("write a number of seconds, such as 30 or 0.5".into()),
    }
}

#[derive(Debug, Clone, Copy)]
pub struct TypedClock {
    pub control: TimeControl,
    /// The time had no unit. We read seconds, where chess players write minutes.
    pub lacks_unit: bool,
}

pub fn clock(text: &str) -> Result<TypedClock, String> {
    let time = text.split('+').next().unwrap_or_default();
    Ok(TypedClock { control: time_control(text)?, lacks_unit: time.trim().parse::<f64>().is_ok() })
}

fn time_control(text: &str) -> Result<TimeControl, String> {
    let (time, increment) = text.split_once('+').unwrap_or((text, "0"));
    let read = |text: &str| match seconds(text.trim()) {
        Ok(time) if time <= LONGEST_CLOCK => Ok(Duration::from_millis(time.as_millis() as u64)),
        Ok(_) => Err("the most is 30 days"),
        Err(_) => Err("write a time and perhaps an increment, such as 5m+3s, or 300 for seconds"),
    };
    match (TimeControl { time: read(time)?, increment: read(increment)? }) {
        control if control.time.is_zero() => {
            Err("a player needs some time: for no clock, drop --clock".into())
        }
        control => Ok(control),
    }
}

pub fn outage(text: &str) -> Result<Outage, String> {
    let spell = |text| duration(text).ok().filter(|&time| time >= Duration::from_millis(1));
    let spells = text.split_once('/').and_then(|(down, up)| spell(down).zip(spell(up)));
    let form = "write the mean time down and the mean time up, each 1ms to 1h, such as 100ms/400ms";
    spells.map(|(down, up)| Outage { down, up }).ok_or(form.into())
}

pub fn name(text: &str) -> Result<String, String> {
    match text.chars().count() {
        1..=MAX_NAME_CHARS => Ok(text.into()),
        _ => Err(format!("a name has 1 to {MAX_NAME_CHARS} characters")),
    }
}

pub fn local_ip(text: &str) -> Result<IpAddr, String> {
    let bare = text.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).unwrap_or(text);
    if let Some((ip, zone)) = bare.split_once('%')
        && let Ok(ip) = ip.parse::<Ipv6Addr>()
    {
        return crate::app::os::address::check_zone(ip.into(), zone).map(|()| ip.into());
    }
    let ip = if text == "localhost" { Ok(Ipv4Addr::LOCALHOST.into()) } else { bare.parse() };
    let form =
        "write an IP address of this machine, such as 127.0.0.1 or ::1; --port sets the port";
    ip.map(|ip: IpAddr| ip.to_canonical()).map_err(|_| form.into())
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Endpoint {
    pub host: String,
    pub port: Option<u16>,
}

impl Endpoint {
    pub fn is_an_ip(&self) -> bool {
        self.host.contains(':') || self.host.parse::<Ipv4Addr>().is_ok()
    }
}

/// As it can be typed.
impl fmt::Display for Endpoint {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match (&self.host, self.port) {
            (host, Some(port)) if host.contains(':') => write!(formatter, "[{host}]:{port}"),
            (host, Some(port)) => write!(formatter, "{host}:{port}"),
            (host, None) => write!(formatter, "{host}"),
        }
    }
}

pub fn endpoint(text: &str) -> Result<Endpoint, String> {
    const FORMS: &str = "write HOST, HOST:PORT or [IPv6]:PORT";
    // An address is often pasted from a chat program, with what that has added.
    let text = plain_forms(text);
    let text = text.trim();
    let is_ipv6 =
        |host: &str| host.split('%').next().is_some_and(|ip| ip.parse::<Ipv6Addr>().is_ok());
    let (host, port) = match text.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
        Some((host, "")) if is_ipv6(host) => (host, None),
        Some((host, rest)) if is_ipv6(host) => (host, Some(rest.strip_prefix(':').ok_or(FORMS)?)),
        _ if is_ipv6(text) => (text, None),
        _ => text.rsplit_once(':').map_or((text, None), |(host, port)| (host, Some(port))),
    };
    let is_stray = |c: char| c.is_whitespace() || c.is_control() || ":/[]@".contains(c);
    if host.is_empty() || (!is_ipv6(host) && host.contains(is_stray)) {
        return Err(FORMS.into());
    }
    // The resolver would take "4098" or "10.1" for some address that nobody meant.
    if host.chars().all(|c| c.is_ascii_digit() || c == '.') && host.parse::<Ipv4Addr>().is_err() {
        return Err(format!("an IPv4 address is four numbers from 0 to 255; {FORMS}"));
    }
    let number = |port: &str| port.parse().ok().filter(|&port| port != 0);
    let port = port.map(|port| number(port).ok_or("a port is a number from 1 to 65535"));
    Ok(Endpoint { host: host.into(), port: port.transpose()? })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rate_has_two_forms_and_a_bare_percentage_is_shown_both() {
        assert_eq!([rate("30%"), rate("0.3"), rate("1")], [Ok(0.3), Ok(0.3), Ok(1.0)]);
        assert_eq!(rate("30"), Err("write 30% or 0.3".into()));
        assert!(["-1", "101%", "NaN", "inf%", ""].iter().all(|text| rate(text).is_err()));
    }

    #[test]
    fn a_pasted_address_loses_its_invisible_characters() {
        for text in ["127.0.0.1:9\u{200b}", "\u{feff}127.0.0.1:9\u{a0}", "１２７.0.0.1：9"] {
            assert_eq!(endpoint(text).unwrap().to_string(), "127.0.0.1:9");
        }
    }

    #[test]
    fn no_time_is_large_enough_to_overflow_a_deadline() {
        assert_eq!([seconds("0.5"), seconds("500ms")], [0, 1].map(|_| duration("500ms")));
        assert!(["-1", "NaN", "1e19", "999999years"].iter().all(|text| seconds(text).is_err()));
        assert!(duration("25").is_err() && duration("2h").is_err() && outage("0s/1s").is_err());
    }

    #[test]
    fn a_time_control_is_shown_as_it_can_be_typed() {
        let shown = |text| time_control(text).map(|control| control.to_string());
        for (typed, same) in [("5m+3s", "5m+3s"), ("300", "5m"), ("90+0.5", "1m30s+500ms")] {
            assert_eq!([shown(typed), shown(same)], [Ok(same.into()), Ok(same.into())]);
        }
        assert!(
            ["", "0", "0+3", "5m+", "+3", "1+2+3", "31days"].map(shown).iter().all(Result::is_err)
        );
    }

    #[test]
    fn an_endpoint_has_a_host_and_perhaps_a_port() {
        let read = |text| endpoint(text).map(|end| format!("{} {:?}", end.host, end.port));
        assert_eq!(read("pi.local:7").unwrap(), "pi.local Some(7)");
        assert_eq!(read("[::1]:7").unwrap(), "::1 Some(7)");
        assert_eq!(read("::1:7").unwrap(), "::1:7 None");
        assert_eq!(read("[fe80::1%eth0]").unwrap(), "fe80::1%eth0 None");
        for bad in ["", ":7", "a:0", "a:65536", "a:", "4098", "10.1", "[::1", "udp://a:7", "a b"] {
            assert!(read(bad).is_err(), "{bad}");
        }
    }
}
