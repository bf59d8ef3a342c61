//! Picks the mapped paths out of a JSON object in one pass.
//!
//! Records repeat their keys. The parser keeps no state between two values, so the bytes that it has once read
//! there mean the same wherever they stand again in that object, and are stepped over. Every value is parsed.

use jiter::{Jiter, JiterError, Peek};

use super::fields::{Fields, ValueType};

/// Bounds the search in an object whose keys never repeat.
const MOST_KNOWN_KEYS: usize = 32;

/// The keys wanted in one object.
#[derive(Clone, Default)]
pub(super) struct PathTree {
    branches: Vec<Branch>,
    /// In order of first sight, which is mostly the order in which they come again.
    known_keys: Vec<KnownKey>,
}

#[derive(Clone)]
struct Branch {
    key: Box<str>,
    slot: Option<usize>,
    inner: PathTree,
}

/// The bytes that lead to a value or end the object: `{"ts":`, `, "page":` or `}`.
#[derive(Clone)]
struct KnownKey {
    text: Box<[u8]>,
    /// Its first 16 bytes, which one instruction compares.
    head: u128,
    /// Ones over the bytes of `head` that it has.
    head_mask: u128,
    action: Action,
}

/// What to do after a key.
#[derive(Clone, Copy)]
enum Action {
    /// Read the value for the branch with this index.
    Take(usize),
    Skip,
    End,
}

/// A key that was just read.
struct Step {
    length: usize,
    action: Action,
}

impl KnownKey {
    fn new(text: &[u8], action: Action) -> Self {
        let mut head = 0_u128;
        let mut head_mask = 0_u128;
        for &byte in text.iter().take(16).rev() {
            head = head << 8 | u128::from(byte);
            head_mask = head_mask << 8 | 0xff;
        }
        Self { text: text.into(), head, head_mask, action }
    }

    #[inline(always)]
    fn starts(&self, rest: &[u8]) -> bool {
        match rest.first_chunk() {
            Some(&head) if u128::from_le_bytes(head) & self.head_mask != self.head => false,
            Some(_) if self.text.len() <= 16 => true,
            _ => rest.starts_with(&self.text),
        }
    }
}

/// Python writes a missing number as NaN.
#[inline(always)]
pub(super) fn parser(bytes: &[u8]) -> Jiter<'_> {
    Jiter::new(bytes).with_allow_inf_nan()
}

impl PathTree {
    /// A dot may separate two keys or be part of one, as in flattened exports. Both are looked for.
    pub fn insert(&mut self, path: &str, slot: usize) {
        self.branch(path).slot = Some(slot);
        if let Some((key, rest)) = path.split_once('.') {
            self.branch(key).inner.insert(rest, slot);
        }
    }

    fn find(&self, key: &str) -> Option<usize> {
        self.branches.iter().position(|branch| *branch.key == *key)
    }

    fn branch(&mut self, key: &str) -> &mut Branch {
        if let Some(index) = self.find(key) {
            return &mut self.branches[index];
        }
        let index = self.branches.len();
        self.branches.push(Branch { key: key.into(), slot: None, inner: Self::default() });
        &mut self.branches[index]
    }

    /// Reads the object whose brace starts `bytes`, and returns its length.
    pub fn read(&mut self, bytes: &[u8], fields: &mut Fields) -> Result<usize, JiterError> {
        let mut at = 0;
        let mut likeliest = 0;
        loop {
            let rest = &bytes[at..];
            let count = self.known_keys.len();
            // After a value, a brace opens nothing.
            let is_in_place = at == 0 || rest.first() != Some(&b'{');
            let found = (likeliest..count).chain(0..likeliest).find(|&index| self.known_keys[index].starts(rest));
            let step = match found {
                Some(index) if is_in_place => {
                    likeliest = index + 1;
                    let known = &self.known_keys[index];
                    Step { length: known.text.len(), action: known.action }
                }
                _ => self.learn(rest, at == 0)?,
            };
            at += step.length;
            at += match step.action {
                Action::Take(branch) => self.branches[branch].take(&bytes[at..], fields)?,
                Action::Skip => skip(&bytes[at..])?,
                Action::End => return Ok(at),
            };
        }
    }

    #[cold]
    fn learn(&mut self, rest: &[u8], is_first: bool) -> Result<Step, JiterError> {
        let mut parser = parser(rest);
        let key = if is_first { parser.next_object()? } else { parser.next_key()? };
        let action = match key {
            Some(key) => self.find(key).map_or(Action::Skip, Action::Take),
            None => Action::End,
        };
        if self.known_keys.len() < MOST_KNOWN_KEYS {
            self.known_keys.push(KnownKey::new(parser.slice_to_current(0), action));
        }
        Ok(Step { length: parser.current_index(), action })
    }
}

#[inline(always)]
fn skip(value: &[u8]) -> Result<usize, JiterError> {
    let mut parser = parser(value);
    match parser.peek()? {
        Peek::String => {
            parser.known_bytes()?;
        }
        peek => parser.known_skip(peek)?,
    }
    Ok(parser.current_index())
}

impl Branch {
    /// Returns the length of the value that starts `value`.
    #[inline(always)]
    fn take(&mut self, value: &[u8], fields: &mut Fields) -> Result<usize, JiterError> {
        let mut parser = parser(value);
        let goes_deeper = !self.inner.branches.is_empty();
        // What the inner tree reads, which `parser` does not move past.
        let mut inner_length = 0;
        let (value_type, text) = match parser.peek()? {
            Peek::String => (ValueType::Text, parser.known_str()?),
            Peek::Null | Peek::NaN => return skip(value),
            peek @ (Peek::True | Peek::False) => {
                (ValueType::Boolean, if parser.known_bool(peek)? { "true" } else { "false" })
            }
            Peek::Object if goes_deeper => {
                inner_length = self.inner.read(&value[parser.current_index()..], fields)?;
                (ValueType::Nested, "{…}")
            }
            peek @ (Peek::Object | Peek::Array) => {
                parser.known_skip(peek)?;
                (ValueType::Nested, "{…}")
            }
            peek => (ValueType::Number, str::from_utf8(parser.known_number_bytes(peek)?).unwrap_or_default()),
        };
        // An object may come encoded as a string.
        if goes_deeper && value_type == ValueType::Text && text.starts_with('{') {
            self.inner.read(text.as_bytes(), fields)?;
        }
        if let Some(slot) = self.slot {
            fields.set(slot, value_type, text);
        }
        Ok(parser.current_index() + inner_length)
    }
}

#[cfg(test)]
mod tests;
