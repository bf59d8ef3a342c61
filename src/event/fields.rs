//! The values that one record holds at the mapped paths. JSON, tables and log lines all fill these slots.

pub(super) const MOST_SLOTS: usize = 256;
/// The slots before this have a bit each. It and all after it share the last bit, and are slower.
const FIRST_EXTRA: usize = BITS - 1;
const BITS: usize = 64;

pub(super) fn bit_of(slot: usize) -> u64 {
    1 << slot.min(FIRST_EXTRA)
}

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
        Self { mask: list.iter().fold(0, |mask, slot| mask | bit_of(*slot)), list }
    }
}

pub(super) struct Fields<'a> {
    source: &'a [u8],
    texts: [&'a str; BITS],
    value_types: [ValueType; BITS],
    /// A bit for each slot that has a value.
    pub present: u64,
    /// By slot, the values that are spelled otherwise in `source`, with escapes or doubled quotes.
    copies: Vec<String>,
    /// A bit for each slot whose value is in `copies`.
    copied: u64,
    /// Left from an earlier record unless their bit is in `present`.
    extras: Vec<Extra>,
}

struct Extra {
    slot: usize,
    value_type: ValueType,
    text: String,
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
        let texts = [""; BITS];
        let value_types = [ValueType::Text; BITS];
        Self { source: &[], texts, value_types, present: 0, copies: Vec::new(), copied: 0, extras: Vec::new() }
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
        if slot >= FIRST_EXTRA {
            return self.set_extra(Extra { slot, value_type, text: text.into() });
        }
        self.value_types[slot] = value_type;
        self.present |= 1 << slot;
        self.copied &= !(1 << slot);
        match part_of(self.source, text) {
            Some(text) => self.texts[slot] = text,
            None => self.copy(slot, text),
        }
    }

    #[cold]
    fn set_extra(&mut self, extra: Extra) {
        if self.present >> FIRST_EXTRA == 0 {
            self.extras.clear();
        }
        self.present |= 1 << FIRST_EXTRA;
        self.extras.retain(|known| known.slot != extra.slot);
        self.extras.push(extra);
    }

    fn copy(&mut self, slot: usize, text: &str) {
        self.copies.resize(self.copies.len().max(slot + 1), String::new());
        text.clone_into(&mut self.copies[slot]);
        self.copied |= 1 << slot;
    }

    #[inline(always)]
    fn value(&self, slot: usize) -> Value<'_> {
        let slot = slot % BITS;
        let text = if self.copied >> slot & 1 == 0 { self.texts[slot] } else { &self.copies[slot] };
        Value { value_type: self.value_types[slot], text, slot }
    }

    fn get(&self, slot: usize) -> Option<Value<'_>> {
        if self.present >> slot.min(FIRST_EXTRA) & 1 == 0 {
            return None;
        }
        if slot < FIRST_EXTRA {
            return Some(self.value(slot));
        }
        let extra = self.extras.iter().find(|extra| extra.slot == slot)?;
        Some(Value { value_type: extra.value_type, text: &extra.text, slot })
    }

    pub fn text_at(&self, slot: usize) -> Option<&str> {
        self.get(slot).map(|value| value.text)
    }

    /// The first of `slots` that has a value which `counts`.
    #[inline(always)]
    pub fn find(&self, slots: &Slots, counts: impl Fn(&Value) -> bool) -> Option<Value<'_>> {
        match self.present & slots.mask {
            0 => None,
            only if only.is_power_of_two() && only >> FIRST_EXTRA == 0 => {
                Some(self.value(only.trailing_zeros() as usize)).filter(counts)
            }
            _ => slots.list.iter().filter_map(|&slot| self.get(slot)).find(counts),
        }
    }

    #[inline(always)]
    pub fn first(&self, slots: &Slots) -> Option<Value<'_>> {
        self.find(slots, |_| true)
    }
}
