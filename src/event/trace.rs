//! What became of each record of a file, so that an import can take out those that it has seen before.

use xxhash_rust::xxh3::{Xxh3Default, xxh3_64_with_seed};

use super::{Batch, Reason, Skip};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Outcome {
    Event { is_activity: bool, is_guest: bool, is_visit: bool, has_insert_id: bool },
    Flags { count: u8, has_insert_id: bool },
    Skipped(Skip),
    Rejected(Reason),
}

impl Outcome {
    pub fn is_accepted(self) -> bool {
        matches!(self, Self::Event { .. } | Self::Flags { .. })
    }

    /// Whether its time is known, and an import of other days could have counted it.
    pub fn is_dated(self) -> bool {
        self.is_accepted() || self == Self::Skipped(Skip::Range)
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Trace {
    /// Of the record's bytes.
    pub hash: u64,
    /// Where they start in their chunk.
    pub start: u32,
    /// 0 unless the outcome is dated.
    pub second: u32,
    pub outcome: Outcome,
}

/// The same whatever the record's lines end with.
#[inline(always)]
pub(super) fn hash_record(record: &[u8], may_have_returns: bool, seed: u64) -> u64 {
    let record = record.trim_ascii();
    if may_have_returns && memchr::memchr(b'\r', record).is_some() {
        return hash_without_returns(record, seed);
    }
    xxh3_64_with_seed(record, seed)
}

#[cold]
fn hash_without_returns(record: &[u8], seed: u64) -> u64 {
    let plain: Vec<u8> = record.iter().copied().filter(|&byte| byte != b'\r').collect();
    xxh3_64_with_seed(&plain, seed)
}

/// How many of each kind of thing the records so far have put into their batch.
#[derive(Clone, Copy, Default)]
pub struct Place {
    pub activity: usize,
    pub guests: usize,
    pub visits: usize,
    pub insert_ids: usize,
    pub flags: usize,
    pub rejected: usize,
}

impl Place {
    pub fn after(mut self, record: &Trace) -> Self {
        match record.outcome {
            Outcome::Event { is_activity, is_guest, is_visit, has_insert_id } => {
                self.guests += usize::from(is_guest);
                self.insert_ids += usize::from(has_insert_id);
                self.activity += usize::from(is_activity);
                self.visits += usize::from(is_visit);
            }
            Outcome::Flags { count, has_insert_id } => {
                self.flags += usize::from(count);
                self.insert_ids += usize::from(has_insert_id);
            }
            Outcome::Rejected(_) => self.rejected += 1,
            Outcome::Skipped(_) => {}
        }
        self
    }
}

impl Batch {
    /// A hash of the facts of the last of `records`, which are this batch's from its first.
    pub fn hash_facts(&self, records: &[Trace]) -> u64 {
        let (last, earlier) = records.split_last().expect("there is a record");
        let start = earlier.iter().fold(Place::default(), Place::after);
        let end = start.after(last);
        let mut hasher = Xxh3Default::new();
        hasher.update(&last.second.to_le_bytes());
        for fact in &self.activity[start.activity..end.activity] {
            hasher.update(self.read(fact.id).as_bytes());
            hasher.update(self.read(self.combinations[fact.combination as usize]).as_bytes());
        }
        for fact in &self.guests[start.guests..end.guests] {
            hasher.update(fact.guest.0.map(u64::to_le_bytes).as_flattened());
            hasher.update(self.read(self.combinations[fact.combination as usize]).as_bytes());
        }
        for visit in &self.visits[start.visits..end.visits] {
            hasher.update(self.read(visit.page).as_bytes());
            hasher.update(self.read(self.combinations[visit.combination as usize]).as_bytes());
            hasher.update(visit.hashes.map(u64::to_le_bytes).as_flattened());
        }
        for switch in &self.flags[start.flags..end.flags] {
            hasher.update(switch.id.as_bytes());
            hasher.update(switch.flag.as_bytes());
        }
        hasher.digest()
    }

    /// Takes out the records for which `is_seen` holds, by their index. Their flags, links and traits stay, as folding
    /// those again changes nothing, and the store may have had no room for a flag or no such trait before.
    pub fn remove_seen(&mut self, records: &[Trace], is_seen: impl Fn(usize) -> bool) {
        let activity = std::mem::take(&mut self.activity);
        let guests = std::mem::take(&mut self.guests);
        let visits = std::mem::take(&mut self.visits);
        let rejected = std::mem::take(&mut self.rejected);
        let mut start = Place::default();
        for (index, record) in records.iter().enumerate() {
            let end = start.after(record);
            if is_seen(index) {
                for insert_id in &mut self.insert_ids[start.insert_ids..end.insert_ids] {
                    insert_id.key = None;
                }
                match record.outcome {
                    Outcome::Event { .. } | Outcome::Flags { .. } => self.counts.accepted -= 1,
                    Outcome::Skipped(why) => self.counts.skipped[why as usize] -= 1,
                    Outcome::Rejected(why) => self.counts.rejected[why as usize] -= 1,
                }
            } else {
                self.activity.extend_from_slice(&activity[start.activity..end.activity]);
                self.guests.extend_from_slice(&guests[start.guests..end.guests]);
                self.visits.extend_from_slice(&visits[start.visits..end.visits]);
                // Only the first rejected records of a batch are kept.
                self.rejected.extend_from_slice(rejected.get(start.rejected..end.rejected).unwrap_or_default());
            }
            start = end;
        }
        self.drop_unused_combinations();
    }

    /// Each would become a series.
    fn drop_unused_combinations(&mut self) {
        let all = std::mem::take(&mut self.combinations);
        let mut new_numbers = vec![None; all.len()];
        let of_activity = self.activity.iter_mut().map(|fact| &mut fact.combination);
        let of_guests = self.guests.iter_mut().map(|fact| &mut fact.combination);
        for number in of_activity.chain(of_guests).chain(self.visits.iter_mut().map(|visit| &mut visit.combination)) {
            let old = *number as usize;
            if let Some(new) = new_numbers[old] {
                *number = new;
            } else {
                *number = self.combinations.len() as u32;
                new_numbers[old] = Some(*number);
                self.combinations.push(all[old]);
            }
        }
    }
}
