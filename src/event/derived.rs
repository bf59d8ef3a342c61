//! Paths that work a value out of others: `host(PATH)`, `param(PATH, NAME)`, `join(PATH, PATH)` and `when(PATH, TEXT)`.

use super::fields::{Fields, ValueType};

pub(super) struct Derived {
    /// The slots of its arguments, and that of its result.
    pub from: Vec<usize>,
    pub to: usize,
    pub function: Function,
}

pub(super) enum Function {
    /// Of a URL, of which only this part is ever stored. So it is with a parameter.
    Host,
    Parameter(String),
    /// The values with a space between them, as of a date and a time.
    Join,
    /// `text`, if the path has a value and, for `when(PATH=VALUE, TEXT)`, that one.
    When {
        equals: Option<String>,
        text: String,
    },
}

/// The function, and the paths that it reads.
pub(super) fn parse(path: &str) -> Option<(Function, Vec<String>)> {
    let (name, arguments) = path.strip_suffix(')')?.split_once('(')?;
    let pair = || arguments.rsplit_once(',').map(|(first, second)| (first.trim(), second.trim()));
    let (function, paths) = match name {
        "host" => (Function::Host, vec![arguments.trim()]),
        "param" => pair().map(|(url, name)| (Function::Parameter(name.into()), vec![url]))?,
        "join" => (Function::Join, arguments.split(',').map(str::trim).collect()),
        "when" => {
            let (condition, text) = pair()?;
            match condition.rsplit_once('=').filter(|(_, value)| !value.contains(']')) {
                Some((path, value)) => {
                    (Function::When { equals: Some(value.trim().into()), text: text.into() }, vec![path.trim()])
                }
                None => (Function::When { equals: None, text: text.into() }, vec![condition]),
            }
        }
        _ => return None,
    };
    paths.iter().all(|path| !path.is_empty()).then(|| (function, paths.into_iter().map(String::from).collect()))
}

fn host_of(url: &str) -> Option<String> {
    let url = url::Url::parse(url).ok()?;
    let host = url.host_str()?;
    Some(host.strip_prefix("www.").unwrap_or(host).into())
}

fn parameter_of(url: &str, wanted: &str) -> Option<String> {
    // A log has only the path and the query, and may have the protocol after them.
    let (_, query) = url.split('#').next()?.split_once('?')?;
    let query = query.split(" HTTP/").next()?;
    // Some senders join parameters with these, and no other parameter may be stored with this one.
    let mut pairs = query.split([';', '?']).flat_map(|part| form_urlencoded::parse(part.as_bytes()));
    let (_, value) = pairs.find(|(name, _)| name == wanted)?;
    (!value.contains(char::is_control)).then(|| value.into())
}

impl Derived {
    #[inline]
    pub fn fill(&self, fields: &mut Fields) {
        let Some(first) = fields.text_at(self.from[0]) else { return };
        let value = match &self.function {
            Function::Host => host_of(first),
            Function::Parameter(name) => parameter_of(first, name),
            Function::Join => {
                let parts: Option<Vec<&str>> = self.from.iter().map(|&slot| fields.text_at(slot)).collect();
                parts.map(|parts| parts.join(" "))
            }
            Function::When { equals, text } => {
                if equals.as_ref().is_none_or(|wanted| wanted.eq_ignore_ascii_case(first)) {
                    fields.set(self.to, ValueType::Text, text);
                }
                return;
            }
        };
        if let Some(value) = value {
            fields.set(self.to, ValueType::Text, &value);
        }
    }
}
