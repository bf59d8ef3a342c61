//! The values that one record holds at the mapped paths. JSON, tables and log lines all fill these slots.

use crate::clock::Millis;

pub(super) const MOST_SLOTS: usize = 256;
/// The slots before this have a bit each. It and all after it share the last bit, and are slower.
pub(super) const FIRST_EXTRA: usize = BITS - 1;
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
    /// A time that its source has already read. See [`Fields::instant`].
    Instant,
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

/// A value that is not in a record, and holds for it: one of its envelope, or of its file's path.
#[derive(Clone)]
pub(super) struct Given {
    pub slot: usize,
    pub value_type: ValueType,
    pub text: String,
}

/// What a slot holds, if its bit is set.
#[derive(Clone, Copy)]
struct Held<'a> {
    text: &'a str,
    value_type: ValueType,
    /// The text is in `copies` instead.
    is_copied: bool,
}

pub(super) struct Fields<'a> {
    source: &'a [u8],
    held: [Held<'a>; BITS],
    /// A bit for each slot that has a value.
    pub present: u64,
    /// By slot, the values that are spelled otherwise in `source`, with escapes or doubled quotes.
    copies: Box<[String; BITS]>,
    /// Left from an earlier record unless their bit is in `present`.
    extras: Vec<Given>,
    instants: [Millis; BITS],
    /// Where the list of records starts in `source`, if this is an envelope.
    pub envelope: Option<usize>,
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
        Self {
            source: &[],
            held: [Held { text: "", value_type: ValueType::Text, is_copied: false }; BITS],
            present: 0,
            copies: Box::new([const { String::new() }; BITS]),
            extras: Vec::new(),
            instants: [0; BITS],
            envelope: None,
        }
    }

    /// Empties the slots, for a record in `source`.
    #[inline]
    pub fn begin(&mut self, source: &'a [u8]) {
        self.source = source;
        self.present = 0;
        self.envelope = None;
    }

    /// `list` is the rest of the source, from the list's bracket on.
    pub fn note_envelope(&mut self, list: &[u8]) {
        self.envelope = Some(self.source.len() - list.len());
    }

    /// Like [`Self::set`], for text that outlives the record wherever it is. The slot must have no value yet.
    #[inline(always)]
    pub fn lend(&mut self, slot: usize, text: &'a str) {
        if slot >= FIRST_EXTRA {
            return self.set(slot, ValueType::Text, text);
        }
        // Without a branch, as which values a row has cannot be predicted.
        self.held[slot] = Held { text, value_type: ValueType::Text, is_copied: false };
        self.present |= u64::from(!text.is_empty()) << slot;
    }

    /// `slot` is before [`FIRST_EXTRA`].
    #[inline]
    pub fn set_instant(&mut self, slot: usize, at: Millis) {
        self.lend(slot, "a timestamp");
        self.held[slot].value_type = ValueType::Instant;
        self.instants[slot] = at;
    }

    pub fn instant(&self, slot: usize) -> Millis {
        self.instants[slot]
    }

    /// The record's own values come first.
    #[inline(always)]
    pub fn fill_gaps(&mut self, given: &[Given]) {
        for value in given {
            if self.get(value.slot).is_none() {
                self.set(value.slot, value.value_type, &value.text);
            }
        }
    }

    /// Of the values in the first `slots`.
    pub fn bytes(&self, slots: usize) -> usize {
        (0..slots).filter_map(|slot| self.text_at(slot)).map(str::len).sum()
    }

    pub fn to_given(&self, slots: usize) -> Vec<Given> {
        let values = (0..slots).filter_map(|slot| self.get(slot));
        values.map(|value| Given { slot: value.slot, value_type: value.value_type, text: value.text.into() }).collect()
    }

    /// Empty text means absent.
    #[inline(always)]
    pub fn set(&mut self, slot: usize, value_type: ValueType, text: &str) {
        if text.is_empty() {
            return;
        }
        match part_of(self.source, text) {
            Some(text) if slot < FIRST_EXTRA => {
                self.held[slot] = Held { text, value_type, is_copied: false };
                self.present |= 1 << slot;
            }
            _ => self.copy(slot, value_type, text),
        }
    }

    #[inline(never)]
    fn copy(&mut self, slot: usize, value_type: ValueType, text: &str) {
        if slot < FIRST_EXTRA {
            text.clone_into(&mut self.copies[slot]);
            self.held[slot] = Held { text: "", value_type, is_copied: true };
        } else {
            if self.present >> FIRST_EXTRA == 0 {
                self.extras.clear();
            }
            self.extras.retain(|known| known.slot != slot);
            self.extras.push(Given { slot, value_type, text: text.into() });
        }
        self.present |= bit_of(slot);
    }

    /// Of a slot that has one. It is put together from scalars, so that it stays in registers.
    #[inline(always)]
    fn value(&self, slot: usize) -> Value<'_> {
        let (value_type, text) = if slot >= FIRST_EXTRA {
            let extra = self.extra(slot).expect("the slot has a value");
            (extra.value_type, extra.text.as_str())
        } else if self.held[slot].is_copied {
            std::hint::cold_path();
            (self.held[slot].value_type, self.copies[slot].as_str())
        } else {
            (self.held[slot].value_type, self.held[slot].text)
        };
        Value { value_type, text, slot }
    }

    #[cold]
    fn extra(&self, slot: usize) -> Option<&Given> {
        self.extras.iter().find(|extra| extra.slot == slot)
    }

    #[inline]
    fn get(&self, slot: usize) -> Option<Value<'_>> {
        let is_filled = self.has_any(bit_of(slot)) && (slot < FIRST_EXTRA || self.extra(slot).is_some());
        is_filled.then(|| self.value(slot))
    }

    #[inline]
    pub fn text_at(&self, slot: usize) -> Option<&str> {
        self.get(slot).map(|value| value.text)
    }

    /// The first of `slots` that has a value which `counts`.
    #[inline(always)]
    pub fn find(&self, slots: &Slots, counts: impl Fn(Value) -> bool) -> Option<Value<'_>> {
        let filled = self.present & slots.mask;
        if filled == 0 {
            return None;
        }
        let is_only_one = filled & (filled - 1) == 0 && filled >> FIRST_EXTRA == 0;
        let slot =
            if is_only_one { filled.trailing_zeros() as usize } else { self.slot_among_several(slots, &counts)? };
        let value = self.value(slot);
        if counts(value) { Some(value) } else { None }
    }

    /// Apart, so that the code for each field stays short.
    #[inline(never)]
    fn slot_among_several(&self, slots: &Slots, counts: &dyn Fn(Value) -> bool) -> Option<usize> {
        slots.list.iter().copied().find(|&slot| self.get(slot).is_some_and(counts))
    }

    /// Whether any of the slots in `mask` has a value.
    #[inline(always)]
    pub fn has_any(&self, mask: u64) -> bool {
        self.present & mask != 0
    }

    #[inline(always)]
    pub fn first(&self, slots: &Slots) -> Option<Value<'_>> {
        self.find(slots, |_| true)
    }
}
