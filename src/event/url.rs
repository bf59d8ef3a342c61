//! URLs, reduced to what is safe to keep, in one spelling.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::bytes::Regex;

use crate::limits;
use crate::text::{is_unprintable, shortened};

/// These mean something else once they are decoded.
const RESERVED: &str = ";/?:@&=+$,#%";

/// A page as it is stored and asked for.
pub fn clean_page(page: &str) -> Cow<'_, str> {
    shortened(path_of(page), limits::PAGE_BYTES)
}

/// The names that a page which is asked for may be stored under: with a hash route, and with or without its host.
pub fn asked_pages(page: &str) -> Vec<String> {
    let path = path_of(page);
    let name = format!("{path}{}", route_of(page).filter(|_| path != page).unwrap_or_default());
    let with_host = host_of(page).map(|host| host + &name);
    with_host.into_iter().chain([name]).map(|name| shortened(name.into(), limits::PAGE_BYTES).into()).collect()
}

/// Of a whole URL.
pub(super) fn host_of(url: &str) -> Option<String> {
    let url = super::access_log::request_line(url).map_or(url.trim_ascii(), |(_, target)| target);
    let (_, rest) = split_scheme(split_query(url).0).filter(|(scheme, _)| *scheme != "//")?;
    Some(plain_host(without_credentials(rest)))
}

/// `text` starts with a host. It loses its capitals, and a port that is the default.
pub(super) fn plain_host(text: &str) -> String {
    let host = text.split(['/', ';', '?', '#', ' ']).next().unwrap_or_default();
    let host = host.strip_suffix(":443").or(host.strip_suffix(":80")).unwrap_or(host);
    host.trim_end_matches('.').to_lowercase()
}

/// `#/about`, of a URL whose fragment is a path. It ends before anything like a parameter, which may be a secret.
pub(super) fn route_of(url: &str) -> Option<String> {
    let (_, fragment) = url.trim_ascii().split_once('#')?;
    let route = fragment.strip_prefix('!').unwrap_or(fragment).split(['?', '#', '&']).next()?;
    let route = plain_path(route);
    let segments = route.strip_prefix('/')?.split('/');
    let kept: Vec<&str> = segments.take_while(|segment| !segment.contains('=') && !segment.contains("%3D")).collect();
    // An app's first screen is the page itself.
    Some(format!("#/{}", kept.join("/"))).filter(|route| route != "#/")
}

/// A dimension's value as it is stored and asked for. A URL keeps its scheme, host and path.
#[inline(always)]
pub fn clean_value(value: &str) -> Cow<'_, str> {
    // Any URL has one of these, and nearly no other value does.
    let may_be_url = value.bytes().any(|byte| matches!(byte, b'/' | b'?' | b'#' | b'%'));
    if may_be_url { cut_if_url(value) } else { shortened(value.into(), limits::NAME_BYTES) }
}

fn cut_if_url(value: &str) -> Cow<'_, str> {
    if value.starts_with("https%3A") || value.starts_with("http%3A") {
        let decoded = percent_encoding::percent_decode_str(value).decode_utf8_lossy();
        return clean_value(&decoded).into_owned().into();
    }
    let (name, query) = split_query(value.trim_ascii());
    let first_word = name.split(' ').next().unwrap_or_default();
    let has_parameters = query.contains('=') && (first_word == name || starts_with_host(first_word));
    let cleaned = if let Some((start, rest)) = split_scheme(name) {
        format!("{start}{}", plain_path(without_credentials(rest))).into()
    } else if name.starts_with('/') || starts_with_host(name) || has_parameters {
        // A query alone leaves only its sign, as an empty value is none.
        if name.is_empty() { "?".into() } else { plain_path(without_password(name)) }
    } else {
        value.into()
    };
    shortened(cleaned, limits::NAME_BYTES)
}

/// The path of a URL, of a request line, or of anything that starts with `/`. Other names, such as a screen's, stay
/// whole.
#[inline(always)]
pub(super) fn path_of(page: &str) -> Cow<'_, str> {
    // Without branches, as nearly every page passes.
    let is_special = |byte: u8| matches!(byte, 0..=b' ' | b'#' | b'%' | b';' | b'?');
    let is_bare = !page.bytes().fold(false, |found, byte| found | is_special(byte));
    if is_bare && page.starts_with('/') && !page.starts_with("//") { page.into() } else { cut_to_path(page) }
}

fn cut_to_path(page: &str) -> Cow<'_, str> {
    let mut page = page.trim_ascii();
    if let Some((_, target)) = super::access_log::request_line(page) {
        page = target;
    }
    let (name, query) = split_query(page);
    if name.starts_with('/') && !name.starts_with("//") {
        return plain_path(name);
    }
    match split_scheme(name) {
        // In a server's log, two slashes are mostly a slip in a path, and no host follows.
        Some(("//", rest)) if without_credentials(rest) == rest => plain_path(name),
        Some((_, rest)) => plain_path(rest.find('/').map_or("/", |slash| &rest[slash..])),
        None if starts_with_host(name) || query.contains('=') => plain_path(without_password(name)),
        None => page.into(),
    }
}

/// The second part starts at `?` or `#`.
#[inline]
fn split_query(url: &str) -> (&str, &str) {
    url.split_at(memchr::memchr2(b'?', b'#', url.as_bytes()).unwrap_or(url.len()))
}

/// `https://` or `//`, and what follows it.
fn split_scheme(url: &str) -> Option<(&str, &str)> {
    let slashes = url.find("//")?;
    let is_scheme = |text: &str| text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+-.:".contains(&byte));
    let has_scheme = url[..slashes].strip_suffix(':').is_some_and(is_scheme);
    (slashes == 0 || has_scheme).then(|| url.split_at(slashes + 2))
}

/// Like `example.com/a`, and unlike `text/html` or `2.1/beta`.
fn starts_with_host(text: &str) -> bool {
    let Some((host, _)) = text.split_once('/') else { return false };
    let Some((_, last_label)) = host.rsplit_once('.') else { return false };
    !text.contains(' ') && last_label.starts_with(|c: char| c.is_ascii_alphabetic())
}

/// `url` starts where its host or its `user:password@` does.
fn without_credentials(url: &str) -> &str {
    let authority = &url[..url.find('/').unwrap_or(url.len())];
    authority.rfind('@').map_or(url, |at| &url[at + 1..])
}

/// Without a scheme, `ann@example.com/a` is no URL with credentials, and `name:secret@example.com/a` is one.
fn without_password(url: &str) -> &str {
    let rest = without_credentials(url);
    if url[..url.len() - rest.len()].contains(':') { rest } else { url }
}

#[inline]
fn plain_path(path: &str) -> Cow<'_, str> {
    if memchr::memchr2(b'%', b';', path.as_bytes()).is_none() { path.into() } else { rewritten(path).into() }
}

/// Drops parameters such as `;jsessionid=…`, and decodes what means the same decoded.
fn rewritten(path: &str) -> String {
    let mut plain = String::with_capacity(path.len());
    for (index, segment) in path.split('/').enumerate() {
        if index > 0 {
            plain.push('/');
        }
        match segment.split_once(';') {
            Some((name, parameters)) if parameters.contains('=') => push_decoded(&mut plain, name),
            _ => push_decoded(&mut plain, segment),
        }
    }
    plain.truncate(plain.trim_ascii_end().len());
    plain
}

fn push_encoded(plain: &mut String, bytes: &[u8]) {
    for &byte in bytes {
        plain.push_str(percent_encoding::percent_encode_byte(byte));
    }
}

fn push_decoded(plain: &mut String, mut text: &str) {
    while let Some(first) = text.chars().next() {
        let is_escape = |three: &&[u8; 3]| three[0] == b'%' && three[1..].iter().all(u8::is_ascii_hexdigit);
        let escapes = text.as_bytes().as_chunks().0.iter().take_while(is_escape).count();
        if escapes == 0 {
            plain.push(first);
            text = &text[first.len_utf8()..];
            continue;
        }
        let bytes: Vec<u8> = percent_encoding::percent_decode_str(&text[..3 * escapes]).collect();
        for chunk in bytes.utf8_chunks() {
            for c in chunk.valid().chars() {
                if RESERVED.contains(c) || is_unprintable(c) {
                    push_encoded(plain, c.encode_utf8(&mut [0; 4]).as_bytes());
                } else {
                    plain.push(c);
                }
            }
            push_encoded(plain, chunk.invalid());
        }
        text = &text[3 * escapes..];
    }
}

/// Text that could not be read as a record, without whatever looks like a URL's credentials, parameters or query.
pub(super) fn without_secrets(text: &[u8]) -> Vec<u8> {
    static CREDENTIALS: LazyLock<Regex> = LazyLock::new(|| compile(r#"(//|\\/\\/)[^/\s"]+@"#));
    // A comma may end a cell, so what follows one goes only if it looks like more of the query.
    static QUERY: LazyLock<Regex> =
        LazyLock::new(|| compile(r#"(?:(/[^\s",;?#]*)[?#]|[?#;][\w.%\[\]-]+=)[^\s",]*(?:,[^\s",]*[&=][^\s",]*)*"#));
    // A log may have a query, or cookies, in a cell of their own.
    static PAIR: LazyLock<Regex> = LazyLock::new(|| compile(r#"(^|[\s"|])([\w.%\[\]-]+)=[^\s"]+"#));
    fn compile(pattern: &str) -> Regex {
        Regex::new(&format!("(?-u){pattern}")).expect("the pattern is tested")
    }
    let text = QUERY.replace_all(&CREDENTIALS.replace_all(text, b"$1"), "$1?…".as_bytes()).into_owned();
    PAIR.replace_all(&text, "$1$2=…".as_bytes()).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_page_loses_its_secrets_and_has_one_spelling() {
        for (page, path) in [
            ("/a?token=1#b", "/a"),
            ("https://name:secret@example.com/a/b?token=1", "/a/b"),
            ("//name:secret@example.com/a", "/a"),
            ("name:secret@example.com/a", "example.com/a"),
            ("//a/b", "//a/b"),
            ("/cart;jsessionid=1/a;b", "/cart/a;b"),
            ("https://example.com?next=/a", "/"),
            ("example.com/reset?token=1", "example.com/reset"),
            ("GET /a?token=1 HTTP/1.1", "/a"),
            ("POST /reset?token", "/reset"),
            ("/caf%c3%A9%20%7e", "/café ~"),
            ("/a%2fb%3F%25%0a%e9%e2%80%ae/100%", "/a%2Fb%3F%25%0A%E9%E2%80%AE/100%"),
            ("A guide to HTTP/2", "A guide to HTTP/2"),
            ("FAQ / Billing", "FAQ / Billing"),
            ("Are you sure?", "Are you sure?"),
        ] {
            assert_eq!([clean_page(page), clean_page(path)], [path, path]);
        }
    }

    #[test]
    fn a_value_is_cut_only_if_it_is_a_url() {
        for (value, kept) in [
            ("https://name:secret@example.com/a;id=1?token=1#b", "https://example.com/a"),
            ("example.com/reset?secret", "example.com/reset"),
            ("example.com?token=1", "example.com"),
            ("/caf%C3%A9#secret", "/café"),
            ("text/html;charset=utf-8", "text/html;charset=utf-8"),
            ("ann@example.com", "ann@example.com"),
            ("ann@example.com/ios", "ann@example.com/ios"),
            ("example.com/red shoes?token=1", "example.com/red shoes"),
            ("blob:https://name:secret@example.com/a", "blob:https://example.com/a"),
            ("https%3A%2F%2Fexample.com%2Fa%3Ftoken%3D1", "https://example.com/a"),
            ("?token=1", "?"),
            ("C# or F#?", "C# or F#?"),
        ] {
            assert_eq!([clean_value(value), clean_value(kept)], [kept, kept]);
        }
        assert_eq!(clean_value(&"é".repeat(200)), "é".repeat(126) + "…");
    }

    #[test]
    fn unread_text_loses_the_secrets_of_its_urls() {
        let text = r#"{"a":"https:\/\/n:s@h\/p?t=1,2&u=3","b":"/c;sid=4"},/d?5,kept"#;
        assert_eq!(without_secrets(text.as_bytes()), r#"{"a":"https:\/\/h\/p?…","b":"/c?…"},/d?…,kept"#.as_bytes());
    }
}
