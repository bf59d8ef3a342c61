//! Finding a user's id in a rejected record, however it is spelled there, and nowhere that it is not.

use super::{Fingerprint, Rejected};

const HIDDEN: &str = "(erased)";
/// A shorter id is easily some other value by chance.
const DISTINCTIVE_BYTES: usize = 6;

impl Rejected {
    /// The record without JSON's escapes and percent-encoding, of which there may be one inside another.
    pub fn plain_text(&self) -> String {
        let mut text = String::from_utf8_lossy(&self.record).into_owned();
        for _ in 0..2 {
            text = percent_encoding::percent_decode_str(&unescaped(&text)).decode_utf8_lossy().into();
        }
        text
    }

    pub fn mentions(&self, id: &str, user: Fingerprint) -> bool {
        if self.user == Some(user) {
            return true;
        }
        // An id may hold a backslash or a percent sign of its own.
        let raw = String::from_utf8_lossy(&self.record).into_owned();
        let spellings = [unescaped(&raw), raw, self.plain_text()];
        spellings.iter().any(|text| self.is_mentioned_in(text, id))
    }

    fn is_mentioned_in(&self, text: &str, id: &str) -> bool {
        let is_distinctive = id.len() >= DISTINCTIVE_BYTES;
        places_of(id, text).any(|at| is_distinctive || self.is_an_id(&text[..at], id, &text[at + id.len()..]))
    }

    /// Whether a short word stands where an id would.
    fn is_an_id(&self, before: &str, word: &str, after: &str) -> bool {
        let is_number = word.bytes().all(|byte| byte.is_ascii_digit());
        if self.user.is_some() {
            return !is_number && before.ends_with('"') && after.starts_with('"') && !after.starts_with("\":");
        }
        let key = before.trim_end_matches(['"', ' ']).strip_suffix([':', '=']).unwrap_or_default();
        let key = key.trim_end_matches(['"', ' ']).to_lowercase();
        let is_separator = |c: Option<char>| c.is_none_or(|c| ",;\t|".contains(c));
        let is_cell = is_separator(before.trim_end_matches('"').chars().last())
            && is_separator(after.trim_start_matches('"').chars().next());
        !is_number || key.ends_with("id") || key.ends_with("user") || (is_cell && !before.starts_with(['{', '[']))
    }

    /// Keeps only where the record was from and, without the id, why it was rejected.
    pub fn hide(&mut self, id: Option<&str>) {
        self.record = HIDDEN.into();
        // A reason quotes at most a value, which may be the id in any spelling.
        if let Some(first) = self.reason.find('"')
            && let Some(last) = self.reason.rfind('"')
        {
            self.reason.replace_range(first..=last, HIDDEN);
        }
        if let Some(id) = id.filter(|id| id.len() >= DISTINCTIVE_BYTES) {
            self.reason = self.reason.replace(id, HIDDEN);
        }
    }
}

/// Where `id` stands in `text`, and is not part of a longer word, number or address.
fn places_of(id: &str, text: &str) -> impl Iterator<Item = usize> {
    text.match_indices(id).map(|(at, _)| at).filter(move |&at| {
        let before = text[..at].chars().rev();
        let after = text[at + id.len()..].chars();
        !continues_word(before) && !continues_word(after)
    })
}

/// Whether the characters beside a word, nearest first, make it part of a longer one.
fn continues_word(mut beside: impl Iterator<Item = char>) -> bool {
    match beside.next() {
        Some('.' | '-' | '_' | '@') => beside.next().is_some_and(char::is_alphanumeric),
        nearest => nearest.is_some_and(char::is_alphanumeric),
    }
}

/// Undoes JSON's escapes in text that need not be JSON.
fn unescaped(text: &str) -> String {
    static ESCAPES: std::sync::LazyLock<regex::Regex> = std::sync::LazyLock::new(|| {
        regex::Regex::new(r#"(?:\\u[0-9a-fA-F]{4}|\\["\\/bfnrt])+"#).expect("the pattern is tested")
    });
    let decode = |found: &regex::Captures| {
        serde_json::from_str::<String>(&format!("\"{}\"", &found[0])).unwrap_or_else(|_| found[0].to_owned())
    };
    ESCAPES.replace_all(text, decode).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_id_is_found_in_any_spelling_and_not_inside_other_values() {
        let (own, other) = (Fingerprint([1, 1]), Some(Fingerprint([2, 2])));
        for (id, record, user, expected) in [
            ("jürgen@example.com", r#"{"user_id":"j\u00fcrgen@example.com""#, None, true),
            ("a/b@example.com", r#"{"data":"{\"id\":\"a\\/b@example.com\"}"}"#, None, true),
            ("anna@example.com", r#"{"user_id":"x","page":"/anna%40example.com"}"#, other, true),
            ("anna@example.com", r#"{"user_id":"joanna@example.com"}"#, other, false),
            ("1", r#"{"customer":1.0}"#, Some(own), true),
            ("1", r#"{"user_id": 1, oops"#, None, true),
            ("1", "2026-03-01,1", None, true),
            ("1", r#"{"user_id":"21","count":1,"ts":"1/1"}"#, other, false),
            ("1", r#"{"count":1,"list":[2,1,3],"ts":"2026-1-1"}"#, None, false),
        ] {
            let rejected = Rejected {
                at: 0,
                source: String::new(),
                partition: None,
                position: 0,
                reason: String::new(),
                record: record.into(),
                user,
            };
            assert_eq!(rejected.mentions(id, own), expected, "{record}");
        }
    }
}
