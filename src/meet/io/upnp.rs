//! Finds a router's WAN connections by UPnP (SSDP), and calls their actions (SOAP).
//!
//! Routers keep to the standard loosely, so everything is read leniently. Any device on the
//! network may answer, so every read is bounded, and a device is called only at its own address.

use std::io::{self, Read};
use std::net::{IpAddr, Ipv4Addr, SocketAddr, UdpSocket};
use std::time::{Duration, Instant};

use quick_xml::escape::resolve_xml_entity;
use quick_xml::events::Event;
use socket2::SockRef;

const SSDP_GROUP: (Ipv4Addr, u16) = (Ipv4Addr::new(239, 255, 255, 250), 1900);
/// Some routers answer to only one of these. All devices answer to the last.
pub(super) const SEARCH_TARGETS: [&str; 5] = [
    "urn:schemas-upnp-org:device:InternetGatewayDevice:1",
    "urn:schemas-upnp-org:device:InternetGatewayDevice:2",
    "urn:schemas-upnp-org:service:WANIPConnection:1",
    "urn:schemas-upnp-org:service:WANPPPConnection:1",
    "upnp:rootdevice",
];
const MAX_DEVICES: usize = 50;
const MAX_CONNECTIONS: usize = 16;
const MAX_HEADERS: usize = 8 * 1024;
const MAX_BODY: u64 = 256 * 1024;
const HTTP_TIMEOUT_SECONDS: u64 = 4;

/// One search. It yields the WAN connections of each device that answers.
pub(super) struct Search {
    socket: UdpSocket,
    /// How much longer to listen. The time that a slow device takes does not count.
    time_left: Duration,
    locations: Vec<String>,
}

impl Search {
    pub fn start(own_ip: Ipv4Addr, targets: &[&str], time: Duration) -> io::Result<Self> {
        let socket = UdpSocket::bind((own_ip, 0))?;
        SockRef::from(&socket).set_multicast_if_v4(&own_ip)?;
        for target in targets {
            let request = format!(
                "M-SEARCH * HTTP/1.1\r\nHOST: 239.255.255.250:1900\r\nST: {target}\r\n\
                 MAN: \"ssdp:discover\"\r\nMX: 2\r\n\r\n"
            );
            socket.send_to(request.as_bytes(), SSDP_GROUP)?;
        }
        Ok(Self { socket, time_left: time, locations: Vec::new() })
    }
}

impl Iterator for Search {
    type Item = Vec<Connection>;

    fn next(&mut self) -> Option<Vec<Connection>> {
        let mut buffer = [0; 1500];
        while !self.time_left.is_zero() && self.locations.len() < MAX_DEVICES {
            let started = Instant::now();
            self.socket.set_read_timeout(Some(self.time_left)).ok()?;
            let received = self.socket.recv_from(&mut buffer);
            self.time_left = self.time_left.saturating_sub(started.elapsed());
            let Ok((length, from)) = received else { continue };
            let answer = String::from_utf8_lossy(&buffer[..length]);
            let mut headers = answer.lines().filter_map(|line| line.split_once(':'));
            if let Some((_, url)) = headers.find(|it| it.0.trim().eq_ignore_ascii_case("location"))
                && let Some(location) = on_device(from.ip(), url.trim())
                && !self.locations.contains(&location)
            {
                let description = fetch(minreq::get(&location)).map(|(_, fields)| fields);
                let found = connections(from.ip(), &location, &description.unwrap_or_default());
                self.locations.push(location);
                return Some(found);
            }
        }
        None
    }
}

/// Splits an `http` URL into its host and port, and its path.
fn split_url(url: &str) -> Option<(&str, &str)> {
    let (_, rest) = url.split_once("://").filter(|it| it.0.eq_ignore_ascii_case("http"))?;
    Some(rest.split_at(rest.find('/').unwrap_or(rest.len())))
}

/// Puts the device's own address in place of a URL's host. Routers give names and old addresses
/// there, and a hostile device could give any host.
fn on_device(device: IpAddr, url: &str) -> Option<String> {
    let (authority, path) = split_url(url).filter(|_| !url.contains(char::is_control))?;
    let port = authority.rsplit_once(':').map_or(Ok(80), |(_, port)| port.parse()).ok()?;
    Some(format!("http://{}{path}", SocketAddr::new(device, port)))
}

/// What a control URL may stand for. Routers differ on whether a relative one starts from the
/// base's folder or from its root, and some give a base that is out of date.
fn resolve(control: &str, bases: &[&str]) -> Vec<String> {
    if split_url(control).is_some() {
        return vec![control.into()];
    }
    let mut urls = Vec::new();
    for (authority, path) in bases.iter().filter_map(|base| split_url(base)) {
        if let Some((folder, _)) = path.rsplit_once('/').filter(|_| !control.starts_with('/')) {
            urls.push(format!("http://{authority}{folder}/{control}"));
        }
        urls.push(format!("http://{authority}/{}", control.trim_start_matches('/')));
    }
    urls
}

fn connections(device: IpAddr, location: &str, description: &Fields) -> Vec<Connection> {
    let bases = [description.get("URLBase").unwrap_or(location), location];
    let mut found = Vec::new();
    for service in description.0.split(|(name, _)| name.eq_ignore_ascii_case("service")) {
        let service = Fields(service.to_vec());
        let Some(kind) = service.get("serviceType").filter(|kind| is_wan(kind)) else { continue };
        let Some(control) = service.get("controlURL") else { continue };
        for url in resolve(control, &bases).iter().filter_map(|url| on_device(device, url)) {
            let connection = Connection { device, service: kind.into(), url };
            if found.len() < MAX_CONNECTIONS && !found.contains(&connection) {
                found.push(connection);
            }
        }
    }
    found
}

/// Returns true for a service that can forward ports, of any version.
fn is_wan(service: &str) -> bool {
    let lower = service.to_ascii_lowercase();
    // The name goes into a header and an attribute.
    let is_plain = lower.chars().all(|c| c.is_ascii_alphanumeric() || ":-.".contains(c));
    is_plain && (lower.contains(":wanipconnection:") || lower.contains(":wanpppconnection:"))
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum CallError {
    NoAnswer,
    /// With UPnP's error code, if the router gave one.
    Refused(Option<i32>),
}

/// A `WANIPConnection` or a `WANPPPConnection` of a router.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Connection {
    pub device: IpAddr,
    service: String,
    url: String,
}

impl Connection {
    /// `arguments` are XML elements, in the standard's order.
    pub fn call(&self, action: &str, arguments: &str) -> Result<Fields, CallError> {
        let service = &self.service;
        let body = format!(
            "<?xml version=\"1.0\"?>\r\n\
             <s:Envelope xmlns:s=\"http://schemas.xmlsoap.org/soap/envelope/\" \
             s:encodingStyle=\"http://schemas.xmlsoap.org/soap/encoding/\"><s:Body>\
             <u:{action} xmlns:u=\"{service}\">{arguments}</u:{action}></s:Body></s:Envelope>\r\n"
        );
        let request = minreq::post(&self.url)
            .with_header("Content-Type", "text/xml; charset=\"utf-8\"")
            .with_header("SOAPAction", format!("\"{service}#{action}\""))
            .with_body(body);
        let (status, fields) = fetch(request).ok_or(CallError::NoAnswer)?;
        // Some routers send an error with the status 200.
        let code = fields.get("errorCode").and_then(|code| code.parse().ok());
        if status != 200 || code.is_some_and(|code| code != 0) {
            log::info!("{} refuses {action}: status {status}, error {code:?}", self.url);
            return Err(CallError::Refused(code));
        }
        Ok(fields)
    }
}

/// Returns the status and the body. Built without its `proxy` feature, `minreq` ignores
/// `http_proxy`, and it sends header names as they are written, which some routers need.
fn fetch(request: minreq::Request) -> Option<(u16, Fields)> {
    let request = request
        .with_header("Connection", "close")
        .with_follow_redirects(false)
        .with_timeout(HTTP_TIMEOUT_SECONDS)
        .with_max_status_line_length(MAX_HEADERS)
        .with_max_headers_size(MAX_HEADERS);
    let response = request.send_lazy().ok()?;
    let status = response.status_code;
    let mut body = Vec::new();
    // A router may give a wrong length, or never close. What has come by then is used.
    response.take(MAX_BODY).read_to_end(&mut body).ok();
    Some((status, Fields::parse(&String::from_utf8_lossy(&body))))
}

/// The name and the text of each element of an XML document, in the order in which they end.
#[derive(Debug, Default)]
pub(super) struct Fields(Vec<(String, String)>);

impl Fields {
    /// Reads up to the first error that cannot be passed over.
    fn parse(xml: &str) -> Self {
        let mut reader = quick_xml::Reader::from_str(xml);
        reader.config_mut().check_end_names = false;
        reader.config_mut().allow_unmatched_ends = true;
        reader.config_mut().allow_dangling_amp = true;
        let mut fields = Vec::new();
        let mut text = String::new();
        loop {
            match reader.read_event() {
                Ok(Event::Start(_)) => text.clear(),
                Ok(Event::Text(part)) => text += &String::from_utf8_lossy(&part),
                Ok(Event::CData(part)) => text += &String::from_utf8_lossy(&part),
                Ok(Event::GeneralRef(name)) => {
                    text += resolve_xml_entity(&String::from_utf8_lossy(&name)).unwrap_or_default();
                }
                Ok(Event::End(tag)) => {
                    let name = String::from_utf8_lossy(tag.local_name().into_inner());
                    fields.push((name.into(), text.trim().into()));
                    text.clear();
                }
                Ok(Event::Eof) | Err(_) => return Self(fields),
                Ok(_) => {}
            }
        }
    }

    /// The text of the first element with this name, in any case, that has any.
    pub fn get(&self, wanted: &str) -> Option<&str> {
        let named = self.0.iter().filter(|(name, _)| name.eq_ignore_ascii_case(wanted));
        named.map(|(_, text)| text.as_str()).find(|text| !text.is_empty())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn urls(base: &str, control: &str) -> Vec<String> {
        let description = Fields::parse(&format!(
            "<root><URLBase>{base}</URLBase><friendlyName>AT&T</friendlyname>
             <service><serviceType>urn:x:service:Layer3Forwarding:1</serviceType>
             <controlURL>/other</controlURL></service>
             <d:service><controlurl>\n {control} </controlurl>
             <serviceType>urn:schemas-upnp-org:service:WANPPPConnection:1</serviceType></d:service>"
        ));
        let found = connections([10, 0, 0, 1].into(), "http://10.0.0.1:5/a/b.xml", &description);
        found.into_iter().map(|connection| connection.url).collect()
    }

    #[test]
    fn a_control_url_is_read_in_each_way_that_routers_mean_it() {
        assert_eq!(urls("", "/c?x=1&amp;y"), ["http://10.0.0.1:5/c?x=1&y"]);
        assert_eq!(urls("", "c"), ["http://10.0.0.1:5/a/c", "http://10.0.0.1:5/c"]);
        assert_eq!(
            urls("http://10.0.0.1:6/", "/c"),
            ["http://10.0.0.1:6/c", "http://10.0.0.1:5/c"]
        );
    }

    #[test]
    fn a_device_cannot_send_us_to_another_host() {
        assert_eq!(urls("", "HTTP://example.org/c"), ["http://10.0.0.1:80/c"]);
        assert_eq!(urls("http://192.0.2.1:5", "/c"), ["http://10.0.0.1:5/c"]);
        assert_eq!(urls("", "/c\r\nHost: example.org"), [""; 0]);
    }
}
