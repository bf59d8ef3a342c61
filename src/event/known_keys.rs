//! The keys that have been met in one object of the records, so that they need not be parsed again.
//!
//! Records repeat their keys. The parser keeps no state between two values, so the bytes that it has once read there
//! mean the same wherever they stand again in that object.

use super::block::Block;

/// Bounds the search in an object whose keys never repeat.
const MOST_KEYS: usize = 32;
/// In place of a key's index.
const NO_KEY: u8 = u8::MAX;

/// What to do after a key.
#[derive(Clone, Copy)]
pub(super) enum Action {
    /// Read the value for a branch. With a `slot`, text needs nothing but to be put there.
    Take {
        branch: u16,
        slot: Option<u8>,
    },
    Skip,
    End,
}

/// A key that was just read, or the start of the object.
#[derive(Clone, Copy)]
pub(super) struct Step {
    pub length: u32,
    pub action: Action,
    index: u8,
    /// The last two keys that have come after it, which are tried first.
    followers: [u8; 2],
}

impl Step {
    const NONE: Self = Self { length: 0, action: Action::Skip, index: NO_KEY, followers: [NO_KEY; 2] };
}

#[derive(Clone)]
struct KnownKey {
    /// The bytes that lead to a value or end the object: `{"ts":`, `, "page":` or `}`.
    text: Box<[u8]>,
    head: Block,
    /// The places of `head` that are past the end of `text`.
    unused: u32,
    step: Step,
}

impl KnownKey {
    /// `block` starts at `at`.
    #[inline(always)]
    fn is_at(&self, bytes: &[u8], at: usize, block: Block) -> bool {
        block.same_as(self.head) | self.unused == 0xffff && (self.unused != 0 || bytes[at..].starts_with(&self.text))
    }
}

#[derive(Clone)]
pub(super) struct KnownKeys {
    keys: Vec<KnownKey>,
    pub start: Step,
}

impl Default for KnownKeys {
    fn default() -> Self {
        Self { keys: Vec::new(), start: Step::NONE }
    }
}

impl KnownKeys {
    /// The key at `at`, if it is one of those that have lately come after `last`.
    #[inline(always)]
    pub fn expected(&self, last: Step, bytes: &[u8], at: usize) -> Option<Step> {
        let block = Block::at(bytes, at);
        for index in last.followers {
            if let Some(key) = self.keys.get(usize::from(index))
                && key.is_at(bytes, at, block)
            {
                return Some(key.step);
            }
        }
        None
    }

    pub fn search(&self, bytes: &[u8], at: usize) -> Option<Step> {
        // After a value, a brace opens nothing.
        if at > 0 && bytes.get(at) == Some(&b'{') {
            return None;
        }
        let block = Block::at(bytes, at);
        self.keys.iter().find(|key| key.is_at(bytes, at, block)).map(|key| key.step)
    }

    pub fn learn(&mut self, text: &[u8], action: Action) -> Step {
        let mut step = Step { length: text.len() as u32, action, ..Step::NONE };
        if self.keys.len() < MOST_KEYS {
            step.index = self.keys.len() as u8;
            let unused = 0xffff << text.len().min(Block::BYTES) & 0xffff;
            self.keys.push(KnownKey { text: text.into(), head: Block::at(text, 0), unused, step });
        }
        step
    }

    /// Has `next` expected after `last` from now on.
    pub fn note_order(&mut self, last: Step, next: Step) {
        let stored = match self.keys.get_mut(usize::from(last.index)) {
            Some(key) => &mut key.step,
            None if last.length == 0 => &mut self.start,
            None => return,
        };
        stored.followers = [next.index, stored.followers[0]];
    }
}
