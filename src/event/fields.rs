//! The values that one record holds at the mapped paths. JSON, tables and log lines all fill these slots.

/// One bit stands for each.
pub(super) const MOST_SLOTS: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum ValueType {
    Text,
    Number,
    Boolean,
    /// An object or an array.
    Nested,
}

#[derive(Clone, Copy)]
pub(super) struct Value<'a> {
    pub value_type: ValueType,
    pub text: &'a str,
    pub slot: usize,
}

/// The slots in which to look for one field, in order.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Slots {
    pub list: Vec<usize>,
    pub mask: u64,
}

impl FromIterator<usize> for Slots {
    fn from_iter<I: IntoIterator<Item = usize>>(slots: I) -> Self {
        let list = Vec::from_iter(slots);
        Self { mask: list.iter().fold(0, |mask, slot| mask | 1 << (slot % MOST_SLOTS)), list }
    }
}

pub(super) struct Fields<'a> {
    source: &'a [u8],
    texts: [&'a str; MOST_SLOTS],
    value_types: [ValueType; MOST_SLOTS],
    /// A bit for each slot that has a value.
    pub present: u64,
    /// By slot, the values that are spelled otherwise in `source`, with escapes or doubled quotes.
    copies: Vec<String>,
    /// A bit for each slot whose value is in `copies`.
    copied: u64,
}

/// `text` with the lifetime of `source`, if it is a part of it.
#[inline(always)]
fn part_of<'a>(source: &'a [u8], text: &str) -> Option<&'a str> {
    let start = text.as_ptr().addr().wrapping_sub(source.as_ptr().addr());
    // SAFETY: these are the very bytes of `text`, which is UTF-8, and nothing changes them while `source` lives.
    source.get(start..)?.get(..text.len()).map(|bytes| unsafe { str::from_utf8_unchecked(bytes) })
}

impl<'a> Fields<'a> {
    pub fn new() -> Self {
        let texts = [""; MOST_SLOTS];
        let value_types = [ValueType::Text; MOST_SLOTS];
        Self { source: &[], texts, value_types, present: 0, copies: Vec::new(), copied: 0 }
    }

    /// Empties the slots, for a record in `source`.
    #[inline]
    pub fn begin(&mut self, source: &'a [u8]) {
        self.source = source;
        self.present = 0;
    }

    /// Empty text means absent.
    #[inline(always)]
    pub fn set(&mut self, slot: usize, value_type: ValueType, text: &str) {
        if text.is_empty() {
            return;
        }
        let slot = slot % MOST_SLOTS;
        self.value_types[slot] = value_type;
        self.present |= 1 << slot;
        self.copied &= !(1 << slot);
        match part_of(self.source, text) {
            Some(text) => self.texts[slot] = text,
            None => self.copy(slot, text),
        }
    }

    fn copy(&mut self, slot: usize, text: &str) {
        self.copies.resize(self.copies.len().max(slot + 1), String::new());
        text.clone_into(&mut self.copies[slot]);
        self.copied |= 1 << slot;
    }

    #[inline(always)]
    fn value(&self, slot: usize) -> Value<'_> {
        let slot = slot % MOST_SLOTS;
        let text = if self.copied >> slot & 1 == 0 { self.texts[slot] } else { &self.copies[slot] };
        Value { value_type: self.value_types[slot], text, slot }
    }

    /// The first of `slots` that has a value which `counts`.
    #[inline(always)]
    pub fn find(&self, slots: &Slots, counts: impl Fn(&Value) -> bool) -> Option<Value<'_>> {
        match self.present & slots.mask {
            0 => None,
            only if only.is_power_of_two() => Some(self.value(only.trailing_zeros() as usize)).filter(counts),
            some => slots.list.iter().filter(|&slot| some >> slot & 1 == 1).map(|&slot| self.value(slot)).find(counts),
        }
    }

    #[inline(always)]
    pub fn first(&self, slots: &Slots) -> Option<Value<'_>> {
        self.find(slots, |_| true)
    }
}
