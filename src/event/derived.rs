//! Paths that take a part of a URL: `host(PATH)` and `param(PATH, NAME)`. Only that part is ever stored.

use super::fields::{Fields, ValueType};

pub(super) struct Derived {
    /// The slot of the URL, and that of its part.
    pub from: usize,
    pub to: usize,
    /// `None` for the host.
    pub parameter: Option<String>,
}

/// The path of the URL, and the name of the parameter if it is not the host that is wanted.
pub(super) fn parse(path: &str) -> Option<(&str, Option<&str>)> {
    let (function, arguments) = path.strip_suffix(')')?.split_once('(')?;
    match function {
        "host" => Some((arguments.trim(), None)),
        "param" => arguments.rsplit_once(',').map(|(url, name)| (url.trim(), Some(name.trim()))),
        _ => None,
    }
}

impl Derived {
    fn part_of(&self, url: &str) -> Option<String> {
        let Some(wanted) = &self.parameter else {
            let url = url::Url::parse(url).ok()?;
            let host = url.host_str()?;
            return Some(host.strip_prefix("www.").unwrap_or(host).into());
        };
        // A log has only the path and the query, and may have the protocol after them.
        let (_, query) = url.split('#').next()?.split_once('?')?;
        let query = query.split(" HTTP/").next()?;
        // Some senders join parameters with these, and no other parameter may be stored with this one.
        let mut pairs = query.split([';', '?']).flat_map(|part| form_urlencoded::parse(part.as_bytes()));
        let (_, value) = pairs.find(|(name, _)| name == wanted)?;
        (!value.contains(char::is_control)).then(|| value.into())
    }

    pub fn fill(&self, fields: &mut Fields) {
        if let Some(part) = fields.text_at(self.from).and_then(|url| self.part_of(url)) {
            fields.set(self.to, ValueType::Text, &part);
        }
    }
}
