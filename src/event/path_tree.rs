//! Picks the mapped paths out of a JSON object in one pass.

use jiter::{Jiter, JiterError, Peek};

use super::block::Block;
use super::cells::Column;
use super::fields::{Fields, ValueType};
use super::known_keys::{Action, KnownKeys, Step};

/// The keys wanted in one object.
#[derive(Clone, Default)]
pub(super) struct PathTree {
    /// In a list, a key is an index.
    branches: Vec<Branch>,
    picks: Vec<Pick>,
    known_keys: KnownKeys,
}

#[derive(Clone)]
struct Branch {
    key: Box<str>,
    slot: Option<usize>,
    inner: PathTree,
    /// A list here holds records.
    is_envelope: bool,
}

/// `[name=text]`: the elements of a list that have this text, or start with it if it ends in `*`.
#[derive(Clone)]
struct Pick {
    name: Box<str>,
    /// Its key is the text.
    branch: Branch,
}

/// The text of the string that starts at `at`, if it is all ASCII without escapes. Most are, and the parser takes
/// longer to set up than this takes to find their end.
#[inline(always)]
fn plain_string(bytes: &[u8], at: usize) -> Option<&str> {
    if bytes.get(at) != Some(&b'"') {
        return None;
    }
    let mut end = at + 1;
    loop {
        // The zeros past the end stop it too.
        let stops = Block::at(bytes, end).unusual_or(b'"', b'\\');
        if stops != 0 {
            end += stops.trailing_zeros() as usize;
            break;
        }
        end += Block::BYTES;
    }
    // SAFETY: every byte before the first stop is ASCII.
    (bytes.get(end) == Some(&b'"')).then(|| unsafe { str::from_utf8_unchecked(&bytes[at + 1..end]) })
}

/// Python writes a missing number as NaN.
#[inline(always)]
pub(super) fn parser(bytes: &[u8]) -> Jiter<'_> {
    Jiter::new(bytes).with_allow_inf_nan()
}

impl PathTree {
    /// A dot may separate two keys or be part of one, as in flattened exports. Both are looked for.
    pub fn insert(&mut self, path: &str, slot: usize) {
        if let Some((inside, rest)) = split_brackets(path) {
            let branch = match inside.split_once('=') {
                Some((name, text)) => self.pick(name.trim(), text.trim()),
                None => self.branch(inside),
            };
            return branch.lead_on(rest, slot);
        }
        self.branch(path).slot = Some(slot);
        let mut marks = path.match_indices(['.', '[']);
        if let Some((end, _)) = marks.find(|&(at, mark)| mark == "." || split_brackets(&path[at..]).is_some()) {
            self.branch(&path[..end]).lead_on(&path[end..], slot);
        }
    }

    pub fn insert_envelope(&mut self, key: &str) {
        self.branch(key).is_envelope = true;
    }

    fn goes_on(&self) -> bool {
        !self.branches.is_empty() || !self.picks.is_empty()
    }

    /// The keys that some path leads into, each with the number of its branch.
    pub fn parents(&self) -> impl Iterator<Item = (usize, &str)> {
        let numbered = self.branches.iter().enumerate();
        numbered.filter(|(_, branch)| branch.inner.goes_on()).map(|(index, branch)| (index, &*branch.key))
    }

    /// The slots that the paths through a branch fill.
    pub fn slots_inside(&self, branch: usize) -> Vec<usize> {
        let mut slots = Vec::new();
        self.branches[branch].inner.add_slots(&mut slots);
        slots
    }

    fn add_slots(&self, slots: &mut Vec<usize>) {
        for branch in self.branches.iter().chain(self.picks.iter().map(|pick| &pick.branch)) {
            slots.extend(branch.slot);
            branch.inner.add_slots(slots);
        }
    }

    /// Reads on into text that stands at a branch, if that is JSON.
    pub fn read_inside(&mut self, branch: usize, text: &str, fields: &mut Fields) -> Result<(), JiterError> {
        self.branches[branch].read_encoded(text, fields)
    }

    /// Reads a JSON value that stands in `column`.
    pub fn read_value(&mut self, column: Column, json: &[u8], fields: &mut Fields) -> Result<(), JiterError> {
        let mut alone = Branch::new("");
        let branch = column.branch.map_or(&mut alone, |branch| &mut self.branches[branch]);
        branch.slot = column.slot;
        branch.take(json, fields).map(drop)
    }

    fn pick(&mut self, name: &str, text: &str) -> &mut Branch {
        let known = self.picks.iter().position(|pick| *pick.name == *name && *pick.branch.key == *text);
        if known.is_none() {
            self.picks.push(Pick { name: name.into(), branch: Branch::new(text) });
        }
        let index = known.unwrap_or(self.picks.len() - 1);
        &mut self.picks[index].branch
    }

    /// Gives one element of a list to the branches that want it.
    fn take_element(&mut self, index: usize, element: &[u8], fields: &mut Fields) -> Result<(), JiterError> {
        if let Some(branch) = self.find(itoa::Buffer::new().format(index)) {
            self.branches[branch].take(element, fields)?;
        }
        for same_name in self.picks.chunk_by_mut(|a, b| a.name == b.name) {
            let mut parser = parser(element);
            let Some(text) = member_text(&mut parser, &same_name[0].name)? else { continue };
            for Pick { branch, .. } in same_name {
                let fits = match branch.key.strip_suffix('*') {
                    Some(start) => text.starts_with(start),
                    None => *text == *branch.key,
                };
                if fits {
                    branch.take(element, fields)?;
                }
            }
        }
        Ok(())
    }

    fn find(&self, key: &str) -> Option<usize> {
        self.branches.iter().position(|branch| *branch.key == *key)
    }

    fn branch(&mut self, key: &str) -> &mut Branch {
        if let Some(index) = self.find(key) {
            return &mut self.branches[index];
        }
        let index = self.branches.len();
        self.branches.push(Branch::new(key));
        &mut self.branches[index]
    }

    /// Reads the object whose brace starts `bytes`, and returns its length.
    pub fn read(&mut self, bytes: &[u8], fields: &mut Fields) -> Result<usize, JiterError> {
        let mut at = 0;
        let mut step = self.known_keys.start;
        loop {
            step = match self.known_keys.expected(step, bytes, at) {
                Some(next) => next,
                None => self.unexpected_key(step, bytes, at)?,
            };
            at += step.length as usize;
            at += match step.action {
                Action::Take { slot: Some(slot), .. } if let Some(text) = plain_string(bytes, at) => {
                    fields.set(slot.into(), ValueType::Text, text);
                    text.len() + 2
                }
                Action::Take { branch, .. } => self.branches[usize::from(branch)].take(&bytes[at..], fields)?,
                Action::Skip if let Some(text) = plain_string(bytes, at) => text.len() + 2,
                Action::Skip => skip(&bytes[at..])?,
                Action::End => return Ok(at),
            };
        }
    }

    #[cold]
    #[inline(never)]
    fn unexpected_key(&mut self, last: Step, bytes: &[u8], at: usize) -> Result<Step, JiterError> {
        let step = match self.known_keys.search(bytes, at) {
            Some(step) => step,
            None => self.parse_key(&bytes[at..], at == 0)?,
        };
        self.known_keys.note_order(last, step);
        Ok(step)
    }

    fn parse_key(&mut self, rest: &[u8], is_first: bool) -> Result<Step, JiterError> {
        let mut parser = parser(rest);
        let key = if is_first { parser.next_object()? } else { parser.next_key()? };
        let action = match key.map(|key| self.find(key)) {
            Some(Some(index)) => {
                let branch = &self.branches[index];
                let slot = branch.slot.filter(|_| !branch.inner.goes_on());
                Action::Take { branch: index as u16, slot: slot.map(|slot| slot as u8) }
            }
            Some(None) => Action::Skip,
            None => Action::End,
        };
        // Python writes a space after each colon.
        let has_space = !matches!(action, Action::End) && rest.get(parser.current_index()) == Some(&b' ');
        Ok(self.known_keys.learn(&rest[..parser.current_index() + usize::from(has_space)], action))
    }
}

/// What is in the brackets that start `path`, if that is an index or has `=`, and what follows them. Other brackets
/// are part of a key, as in `[Amplitude] Page Path`.
fn split_brackets(path: &str) -> Option<(&str, &str)> {
    let (inside, rest) = path.strip_prefix('[')?.split_once(']')?;
    (inside.contains('=') || inside.parse::<usize>().is_ok()).then_some((inside, rest))
}

/// The text under `name` in the object that `parser` stands before.
fn member_text<'p>(parser: &'p mut Jiter, name: &str) -> Result<Option<&'p str>, JiterError> {
    if parser.peek()? != Peek::Object {
        return Ok(None);
    }
    let mut is_wanted = parser.known_object()?.map(|key| key == name);
    while is_wanted == Some(false) {
        parser.next_skip()?;
        is_wanted = parser.next_key()?.map(|key| key == name);
    }
    if is_wanted.is_none() || parser.peek()? != Peek::String {
        return Ok(None);
    }
    parser.known_str().map(Some)
}

/// Returns the length of the value that starts `value`.
#[inline(never)]
pub(super) fn skip(value: &[u8]) -> Result<usize, JiterError> {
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
    fn new(key: &str) -> Self {
        Self { key: key.into(), slot: None, inner: PathTree::default(), is_envelope: false }
    }

    /// `rest` is what a path has after this branch.
    fn lead_on(&mut self, rest: &str, slot: usize) {
        if rest.is_empty() {
            self.slot = Some(slot);
        } else {
            self.inner.insert(rest.strip_prefix('.').unwrap_or(rest), slot);
        }
    }

    /// An object or a list may come encoded as a string.
    fn read_encoded(&mut self, text: &str, fields: &mut Fields) -> Result<(), JiterError> {
        let bytes = text.as_bytes();
        if text.starts_with('{') {
            self.inner.read(bytes, fields)?;
        } else if text.starts_with('[') && !self.is_envelope && skip(bytes).is_ok() {
            self.take_list(bytes, fields)?;
        }
        Ok(())
    }

    /// `value` starts with a list. A list of one value is that value, and an empty one is none.
    #[inline(never)]
    fn take_list(&mut self, value: &[u8], fields: &mut Fields) -> Result<usize, JiterError> {
        if self.is_envelope {
            fields.note_envelope(value);
            return skip(value);
        }
        let mut parser = parser(value);
        let mut count = 0;
        let mut only = None;
        let mut next = parser.next_array()?;
        while let Some(peek) = next {
            let element = &value[parser.current_index()..];
            parser.known_skip(peek)?;
            self.inner.take_element(count, element, fields)?;
            only = (count == 0 && peek != Peek::Array).then_some(element);
            count += 1;
            next = parser.array_step()?;
        }
        if let Some(element) = only {
            self.take(element, fields)?;
        } else if let Some(slot) = self.slot.filter(|_| count > 0) {
            fields.set(slot, ValueType::Nested, "{…}");
        }
        Ok(parser.current_index())
    }

    /// Returns the length of the value that starts `value`.
    #[inline(never)]
    fn take(&mut self, value: &[u8], fields: &mut Fields) -> Result<usize, JiterError> {
        let mut parser = parser(value);
        let goes_deeper = self.inner.goes_on();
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
            Peek::Array => return self.take_list(value, fields),
            Peek::Object => {
                parser.known_skip(Peek::Object)?;
                (ValueType::Nested, "{…}")
            }
            peek => (ValueType::Number, str::from_utf8(parser.known_number_bytes(peek)?).unwrap_or_default()),
        };
        if goes_deeper && value_type == ValueType::Text {
            self.read_encoded(text, fields)?;
        }
        if let Some(slot) = self.slot {
            fields.set(slot, value_type, text);
        }
        Ok(parser.current_index() + inner_length)
    }
}

#[cfg(test)]
mod tests;
