//! A line in the combined (or common) log format of Apache and nginx.

use std::net::IpAddr;

use super::NONE;

/// The parts of a line, under the names that nginx gives them.
pub(super) const PARTS: [&str; 10] = [
    "remote_addr",
    "remote_user",
    "time_local",
    "request_method",
    "request_uri",
    "status",
    "http_referer",
    "http_user_agent",
    // At the end of nginx's usual `main` format.
    "http_x_forwarded_for",
    "host",
];

pub(super) fn split(line: &str) -> Option<[&str; PARTS.len()]> {
    let (client, rest) = line.split_once(" [")?;
    let Client { host, address, user } = client_of(client)?;
    let (time, rest) = rest.split_once(']')?;
    let (request, rest) = quoted(rest)?;
    // A client that timed out, or spoke another protocol, made no request.
    let (method, uri) = request_line(request).unwrap_or((NONE, NONE));
    let status = rest.split_ascii_whitespace().next()?;
    let (referer, rest) = quoted(rest).unwrap_or_default();
    let (agent, rest) = quoted(rest).unwrap_or_default();
    let (forwarded, _) = quoted(rest).unwrap_or_default();
    let parts = [address, user, time, method, uri, status, referer, agent, forwarded, host];
    Some(parts.map(|part| if part == "-" { "" } else { part }))
}

struct Client<'a> {
    /// Empty where absent.
    host: &'a str,
    address: &'a str,
    user: &'a str,
}

/// A virtual host may stand before the client's address, and proxies' addresses after it, with commas.
fn client_of(text: &str) -> Option<Client<'_>> {
    let (first, after_first) = text.split_once(' ')?;
    let (host, addresses, mut rest) = match after_first.split_once(' ') {
        Some((second, after_second)) if is_virtual_host(first, second) => (first, second, after_second),
        _ => ("", first, after_first),
    };
    let mut last = addresses;
    while last.ends_with(',') {
        (last, rest) = rest.split_once(' ')?;
    }
    let (_identity, user) = rest.split_once(' ')?;
    Some(Client { host, address: first_of_list(addresses), user })
}

/// Whether a line's first word is a virtual host: it is `name:port`, or an address follows it without a comma.
fn is_virtual_host(first: &str, second: &str) -> bool {
    let is_address = |text: &str| text.parse::<IpAddr>().is_ok();
    let is_named_host =
        first.split_once(':').is_some_and(|(name, port)| !is_address(name) && port.parse::<u16>().is_ok());
    is_named_host || (!first.ends_with(',') && is_address(first_of_list(second)))
}

fn first_of_list(list: &str) -> &str {
    list.split_once(',').map_or(list, |(first, _)| first)
}

/// The method and the target of `GET /a HTTP/1.1`. Without a version, a title such as `FAQ / Billing` is none.
pub(super) fn request_line(text: &str) -> Option<(&str, &str)> {
    let (method, rest) = text.split_at(text.bytes().take_while(u8::is_ascii_uppercase).count());
    if method.is_empty() {
        return None;
    }
    let rest = rest.strip_prefix(' ')?;
    let target = match rest.rsplit_once(" HTTP/") {
        Some((target, _version)) => target,
        None if rest.contains(' ') => return None,
        None => rest,
    };
    (target.starts_with('/') || target.contains("://")).then_some((method, target))
}

/// The next text in double quotes, and what follows it. Apache escapes a quote with a backslash.
fn quoted(text: &str) -> Option<(&str, &str)> {
    let (_, text) = text.split_once('"')?;
    let end = closing_quote(text)?;
    Some((&text[..end], &text[end + 1..]))
}

pub(super) fn closing_quote(text: &str) -> Option<usize> {
    let mut at = 0;
    loop {
        at += memchr::memchr2(b'"', b'\\', text.as_bytes().get(at..)?)?;
        if text.as_bytes()[at] == b'"' {
            return Some(at);
        }
        at += 2;
    }
}
