//! What the timeline and the payments share: single events, which `event_rows.rs` encodes.
//!
//! Key: a [`Column`], which is a day and an event, and a block of subjects. So a funnel reads only its steps, and a
//! lookup only its person's blocks.

use std::collections::BTreeMap;
use std::ops::Range;

use croaring::Bitmap;
use hashbrown::HashMap;

use super::guests::forgotten_since;
use super::{payments, timeline};
use crate::calendar::{Day, Days};
use crate::error::{Result, damaged};
use crate::event::Micros;
use crate::numbering::handover::EventList;
use crate::numbering::{ActivityFact, Facts, NOBODY, SeriesId};
use crate::store::Snapshot;
use crate::store::commit::Change;
use crate::store::event_rows::{self, Chunk, Row, origin_of};
use crate::store::key::{Bounds, Key, Space};
use crate::store::redistribute::Move;

const BLOCK_BITS: u32 = 16;

/// The events of one name on one day, either those that are visits or the others.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Column {
    pub day: Day,
    pub is_visit: bool,
    /// The event's total.
    pub event: SeriesId,
}

impl std::hash::Hash for Column {
    #[inline]
    fn hash<H: std::hash::Hasher>(&self, hasher: &mut H) {
        hasher.write_i64(self.start());
    }
}

impl Column {
    #[inline]
    fn start(self) -> i64 {
        self.day << 33 | i64::from(self.is_visit) << 32 | i64::from(self.event)
    }

    pub(super) fn of(key: Key) -> Self {
        Self { day: key.start >> 33, is_visit: key.start >> 32 & 1 == 1, event: key.start as SeriesId }
    }

    pub(super) fn key(self, space: Space, subject: u32) -> Key {
        space.key(self.start(), subject >> BLOCK_BITS)
    }
}

/// Which columns of a day to read.
#[derive(Clone, Default)]
pub struct Columns {
    pub all_visits: bool,
    pub all_others: bool,
    /// Besides those, by their totals.
    pub events: Vec<SeriesId>,
}

impl Columns {
    pub const ALL: Self = Self { all_visits: true, all_others: true, events: Vec::new() };

    pub(super) fn starts(&self, day: Day) -> Vec<Range<i64>> {
        let mut starts = Vec::new();
        for (is_visit, takes_all) in [(false, self.all_others), (true, self.all_visits)] {
            let start_of = |event| Column { day, is_visit, event }.start();
            if takes_all {
                starts.push(start_of(0)..start_of(SeriesId::MAX) + 1);
            } else {
                starts.extend(self.events.iter().map(|&event| start_of(event)..start_of(event) + 1));
            }
        }
        starts
    }
}

fn space_of(list: EventList) -> Space {
    match list {
        EventList::Timeline => timeline::SPACE,
        EventList::Payments => payments::SPACE,
    }
}

/// `None` for a key of another space.
pub(in crate::store) fn day_of(key: Key) -> Option<Day> {
    [timeline::SPACE, payments::SPACE].contains(&key.space).then(|| Column::of(key).day)
}

pub(super) fn bounds_of(space: Space, days: Days) -> Bounds {
    space.starting(days.first << 33..(days.last + 1) << 33)
}

/// An event until its commit.
#[derive(Clone, Copy)]
struct PendingRow {
    subject: u32,
    time: u32,
    leaf: SeriesId,
    /// Where its page is in `text`.
    page_start: u32,
    page_length: u16,
    is_date_only: bool,
    /// An index into `amounts`, plus one; 0 for none.
    amount: u32,
}

struct PendingAmount {
    micros: Micros,
    currency: Range<usize>,
}

struct ArrivedRow {
    row: PendingRow,
    equals: u32,
    forgets: usize,
}

#[derive(Default)]
pub(super) struct PendingEvents {
    own: HashMap<Column, Vec<PendingRow>>,
    arrived: BTreeMap<Column, Vec<ArrivedRow>>,
    details: Details,
}

/// What pending rows point into.
#[derive(Default)]
struct Details {
    text: String,
    amounts: Vec<PendingAmount>,
    rows: usize,
}

/// The row of a user's or a guest's event.
#[inline(always)]
pub(super) fn row_of<'a>(fact: &ActivityFact, facts: &Facts<'a>) -> (Column, Row<'a>) {
    let detail = &fact.detail;
    let column = Column { day: fact.day.into(), is_visit: detail.is_visit, event: fact.series.event };
    let row = Row {
        subject: fact.user,
        time: (i64::from(fact.second) * 1000 + i64::from(detail.milli) - origin_of(column.day)) as u32,
        leaf: fact.series.leaf,
        is_date_only: detail.is_date_only,
        page: facts.batch.read(detail.page),
        amount: facts.batch.readable_amount(detail.amount),
    };
    (column, row)
}

impl Details {
    #[inline(always)]
    fn keep(&mut self, row: Row) -> PendingRow {
        self.rows += 1;
        let page_start = self.text.len() as u32;
        if !row.page.is_empty() {
            self.text.push_str(row.page);
        }
        let mut amount = 0;
        if let Some((micros, currency)) = row.amount {
            self.amounts.push(PendingAmount { micros, currency: self.text.len()..self.text.len() + currency.len() });
            self.text.push_str(currency);
            amount = self.amounts.len() as u32;
        }
        let Row { subject, time, leaf, is_date_only, .. } = row;
        PendingRow { subject, time, leaf, page_start, page_length: row.page.len() as u16, is_date_only, amount }
    }

    #[inline(always)]
    fn spelled(&self, row: &PendingRow) -> Row<'_> {
        let amount = row.amount.checked_sub(1).map(|index| &self.amounts[index as usize]);
        Row {
            subject: row.subject,
            time: row.time,
            leaf: row.leaf,
            is_date_only: row.is_date_only,
            page: match row.page_length {
                0 => "",
                length => &self.text[row.page_start as usize..][..length.into()],
            },
            amount: amount.map(|amount| (amount.micros, &self.text[amount.currency.clone()])),
        }
    }
}

impl PendingEvents {
    #[inline(always)]
    pub fn add<'a>(&mut self, column: Column, rows: impl Iterator<Item = Row<'a>>) {
        self.own.entry(column).or_default().extend(rows.map(|row| self.details.keep(row)));
    }

    pub fn add_arrived(&mut self, list: EventList, facts: &Facts) {
        for arrived in facts.arrived_events.iter().filter(|arrived| arrived.event.list == list) {
            let event = &arrived.event;
            let column = Column { day: event.day.into(), is_visit: event.is_visit, event: arrived.series.event };
            let row = self.details.keep(Row {
                subject: arrived.number,
                time: (event.at - origin_of(column.day)) as u32,
                leaf: arrived.series.leaf,
                is_date_only: event.is_date_only,
                page: event.page,
                amount: event.amount,
            });
            self.arrived.entry(column).or_default().push(ArrivedRow {
                row,
                equals: event.equals,
                forgets: arrived.forgets,
            });
        }
    }

    pub fn subjects(&self) -> impl Iterator<Item = u32> {
        let arrived = self.arrived.values().flatten().map(|arrived| &arrived.row);
        self.own.values().flatten().chain(arrived).map(|row| row.subject)
    }

    pub fn bytes(&self) -> usize {
        let Details { text, amounts, rows } = &self.details;
        rows * 32 + text.len() + amounts.len() * 24 + self.own.len() * 300
    }

    /// Writes the rows from `first_day` on, of the subjects that are not `left_out`.
    pub fn commit(mut self, change: &mut Change, space: Space, first_day: Day, left_out: &Bitmap) -> Result<()> {
        let mut columns = std::mem::take(&mut self.own);
        for (&column, arrived) in &self.arrived {
            columns.entry(column).or_default().extend(self.not_yet_stored(change, space, column, arrived)?);
        }
        for (column, mut rows) in columns {
            if column.day < first_day {
                continue;
            }
            if !left_out.is_empty() {
                rows.retain(|row| !left_out.contains(row.subject));
            }
            radsort::sort_by_key(&mut rows, |row| row.subject);
            for block in rows.chunk_by(|a, b| a.subject >> BLOCK_BITS == b.subject >> BLOCK_BITS) {
                change.merge(
                    column.key(space, block[0].subject),
                    event_rows::encode(block.iter().map(|row| self.details.spelled(row))),
                );
            }
        }
        Ok(())
    }

    /// A handover may come twice, or overlap with another.
    fn not_yet_stored(
        &self,
        change: &Change,
        space: Space,
        column: Column,
        arrived: &[ArrivedRow],
    ) -> Result<Vec<PendingRow>> {
        let subjects: Bitmap = arrived.iter().map(|arrived| arrived.row.subject).collect();
        let mut values = Vec::new();
        for block in blocks_of(&subjects).iter() {
            values.extend(change.base.get(space.key(column.start(), block))?);
        }
        let mut copies: HashMap<Row, u32> = HashMap::default();
        for value in &values {
            for row in event_rows::rows(value, |subject| subjects.contains(subject))? {
                *copies.entry(row).or_default() += 1;
            }
        }
        let mut new = Vec::new();
        for ArrivedRow { row, equals, forgets } in arrived {
            if *forgets < change.metadata.forgotten.len() && forgotten_since(change, *forgets).contains(column.day) {
                continue;
            }
            let copies = copies.entry(self.details.spelled(row)).or_default();
            while *copies <= *equals {
                *copies += 1;
                new.push(*row);
            }
        }
        Ok(new)
    }
}

fn blocks_of(subjects: &Bitmap) -> Bitmap {
    subjects.iter().map(|subject| subject >> BLOCK_BITS).collect()
}

pub(super) fn check(snapshot: &Snapshot, value: &[u8]) -> Result<()> {
    for row in event_rows::rows(value, |_| true)? {
        if row.leaf >= snapshot.metadata.series || (row.subject != NOBODY && !snapshot.has_number(row.subject)) {
            return Err(damaged("an event has an unknown subject or series"));
        }
    }
    Ok(())
}

/// Unless there are none, as a removal keeps a large commit from being written as a file.
pub(super) fn remove_days(change: &mut Change, space: Space, days: Days) -> Result<()> {
    let bounds = bounds_of(space, Days { first: days.first.max(0), ..days });
    if days.last < 0 {
        return Ok(());
    }
    let base = change.base.clone();
    let mut cursor = base.cursor(&bounds);
    cursor.seek_to_first();
    cursor.status()?;
    if cursor.valid() {
        change.delete_range_keeping_cache(bounds.clone());
        change.mark_stale(bounds);
        change.removes_events = true;
    }
    Ok(())
}

pub(super) fn remove_subjects(change: &mut Change, space: Space, subjects: &Bitmap) -> Result<()> {
    let base = change.base.clone();
    let mut has_removed = false;
    base.scan_blocks(space.bounds(), subjects, |key, value| {
        let all = event_rows::rows(value, |_| true)?;
        let others: Vec<_> = all.iter().copied().filter(|row| !subjects.contains(row.subject)).collect();
        if others.len() < all.len() {
            has_removed = true;
            change.delete_key_keeping_cache(&key.encode());
            if !others.is_empty() {
                change.merge(key, event_rows::encode_unsorted(others));
            }
        }
        Ok(())
    })?;
    if has_removed {
        change.mark_stale(space.bounds());
        change.removes_events = true;
    }
    Ok(())
}

pub(super) fn reshard(to: &Move, key: &[u8], value: &[u8]) -> Result<()> {
    let key = Key::decode(key)?;
    let column = Column::of(key);
    let column = Column { event: to.series(column.event), ..column };
    let mut blocks: BTreeMap<(u32, Key), Vec<Row>> = BTreeMap::new();
    for row in event_rows::rows(value, |_| true)? {
        let (shard, subject) = match row.subject {
            NOBODY => (0, NOBODY),
            old => match to.user_or_guest(old) {
                Some(new) => (new.shard, new.number),
                None => continue,
            },
        };
        blocks.entry((shard, column.key(key.space, subject))).or_default().push(Row {
            subject,
            leaf: to.series(row.leaf),
            ..row
        });
    }
    for ((shard, key), rows) in blocks {
        to.merge(shard, key, &event_rows::encode_unsorted(rows))?;
    }
    Ok(())
}

impl Snapshot {
    /// Shows `each` the chunks of these columns on one day.
    pub fn scan_events(
        &self,
        list: EventList,
        day: Day,
        columns: &Columns,
        mut each: impl FnMut(Column, &Chunk) -> Result<()>,
    ) -> Result<()> {
        for starts in columns.starts(day) {
            self.scan_past_cache(space_of(list).starting(starts), |key, value| {
                let column = Column::of(Key::decode(key)?);
                for chunk in event_rows::chunks(value)? {
                    each(column, &chunk)?;
                }
                Ok(())
            })?;
        }
        Ok(())
    }

    /// Shows `each` the events of these subjects on `days`, a block of one column at a time.
    pub fn scan_events_of(
        &self,
        list: EventList,
        days: Days,
        subjects: &Bitmap,
        mut each: impl FnMut(Column, Vec<Row>) -> Result<()>,
    ) -> Result<()> {
        self.scan_blocks(bounds_of(space_of(list), days), subjects, |key, value| {
            each(Column::of(key), event_rows::rows(value, |subject| subjects.contains(subject))?)
        })
    }

    /// Shows `each` the chunks of one day that may have events of these subjects.
    pub fn scan_chunks_of(
        &self,
        day: Day,
        subjects: &Bitmap,
        mut each: impl FnMut(&Chunk) -> Result<()>,
    ) -> Result<()> {
        self.scan_blocks(bounds_of(timeline::SPACE, Days::one(day)), subjects, |_, value| {
            for chunk in event_rows::chunks(value)? {
                each(&chunk)?;
            }
            Ok(())
        })
    }

    /// Leaps over the blocks that have none of `subjects`.
    fn scan_blocks(
        &self,
        bounds: Bounds,
        subjects: &Bitmap,
        mut each: impl FnMut(Key, &[u8]) -> Result<()>,
    ) -> Result<()> {
        let blocks = blocks_of(subjects).to_vec();
        let Some(&first_block) = blocks.first() else { return Ok(()) };
        let mut cursor = self.cursor(&bounds);
        cursor.seek_to_first();
        while let Some((key, value)) = cursor.item() {
            let key = Key::decode(key)?;
            let mut later = blocks.partition_point(|&block| block < key.slot);
            if blocks.get(later) == Some(&key.slot) {
                each(key, value)?;
                later += 1;
            }
            let next = match blocks.get(later) {
                Some(&slot) => Key { slot, ..key },
                None => Key { start: key.start + 1, slot: first_block, ..key },
            };
            cursor.seek(next.encode());
        }
        Ok(cursor.status()?)
    }
}
