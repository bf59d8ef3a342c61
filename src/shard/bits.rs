//! Adds the bits of another system's bitmaps as events or flags, unless the store has them already.

use serde::{Deserialize, Serialize};

use super::Service;
use crate::calendar::{Day, Period, Window, date_of, day_number};
use crate::error::{Result, invalid};
use crate::event::{Activity, Batch, Decoder, FlagSwitch, Origin};
use crate::query::known_dates::{Bits, KnownBits, Meaning};
use crate::rewards::{Rule, RuleBook};

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct BitCounts {
    pub added: u64,
    pub known: u64,
    /// Their days have expired, so nobody can say whether they are new.
    pub expired: u64,
    /// Their days have not begun anywhere.
    pub future: u64,
    /// Their user's id is a placeholder, or too long.
    pub without_user: u64,
}

impl BitCounts {
    pub fn add(&mut self, other: Self) {
        self.added += other.added;
        self.known += other.known;
        self.expired += other.expired;
        self.future += other.future;
        self.without_user += other.without_user;
    }
}

/// Whoever kept the bits has paid for them.
fn refuse_if_paying(book: &RuleBook, event: &str, date: Day) -> Result<()> {
    let is_unasked = |rule: &&Rule| rule.reward.from.is_none_or(|from| date < day_number(from));
    match book.rules.iter().filter(is_unasked).find(|rule| rule.reward.event == event && rule.days.contains(date)) {
        None => Ok(()),
        Some(rule) => Err(invalid(format!(
            "{} would pay for these days again. Give it a `from`: the first day that has not been paid for",
            rule.reward.describe()
        ))),
    }
}

impl Service {
    /// `book` has the rules that hold, or are about to.
    pub fn add_bits(&self, mut bits: Bits, book: &RuleBook, is_dry_run: bool) -> Result<BitCounts> {
        let context = self.context()?;
        let mapping = self.plain_mapping()?;
        let mut counts = BitCounts::default();
        let mut is_user = Vec::with_capacity(bits.ids.len());
        for id in &mut bits.ids {
            let stored = mapping.stored_id(id).map(String::from);
            is_user.push(stored.is_some());
            *id = stored.unwrap_or_default();
        }
        if bits.bits.iter().any(|&(id, _)| id as usize >= bits.ids.len()) {
            return Err(invalid("a bit has no user"));
        }
        let is_event = matches!(bits.meaning, Meaning::Event(_));
        let (first_kept, tomorrow) = (context.metadata.horizons.of(Period::Day), context.today() + 1);
        bits.bits.retain(|&(id, date)| {
            let left_out = match Day::from(date) {
                _ if !is_user[id as usize] => &mut counts.without_user,
                date if is_event && date > tomorrow => &mut counts.future,
                date if is_event && date < first_kept => &mut counts.expired,
                _ => return true,
            };
            *left_out += 1;
            false
        });
        let mut is_new = vec![true; bits.bits.len()];
        for index in self.ask_in::<KnownBits>(&context, &bits)? {
            is_new[index as usize] = false;
        }
        let new: Vec<_> = bits.bits.iter().zip(is_new).filter_map(|(&bit, is_new)| is_new.then_some(bit)).collect();
        counts.added = new.len() as u64;
        counts.known = (bits.bits.len() - new.len()) as u64;

        let batch = match &bits.meaning {
            Meaning::Event(event) => {
                for date in new.iter().map(|&(_, date)| date).collect::<croaring::Bitmap>().iter() {
                    refuse_if_paying(book, event, date.into())?;
                }
                self.batch_of_events(event, &bits.ids, &new, context.today())?
            }
            Meaning::Flag(flag) => self.batch_of_flags(flag, &bits.ids, &new)?,
        };
        if !is_dry_run
            && counts.added > 0
            && let Some(refused) = self.ingest(batch)?.refused.first()
        {
            return Err(invalid(&refused.reason));
        }
        Ok(counts)
    }

    /// One record as any source would read it, which also checks its names.
    fn sample(&self, record: &serde_json::Value) -> Result<Batch> {
        let mapping = self.plain_mapping()?;
        let mut decoder = Decoder::new(&mapping, "redis", self.clock.millis());
        decoder.text(record.to_string().as_bytes(), Origin::line(1));
        let batch = decoder.finish();
        match batch.rejected.first() {
            Some(rejected) => Err(invalid(&rejected.reason)),
            None => Ok(batch),
        }
    }

    fn batch_of_events(&self, event: &str, ids: &[String], bits: &[(u32, u32)], today: Day) -> Result<Batch> {
        let mut batch =
            self.sample(&serde_json::json!({ "user_id": "u", "event": event, "ts": date_of(today).to_string() }))?;
        let sample = batch.activity.remove(0);
        let users: Vec<_> = ids.iter().map(|id| (self.schema.hash_key.fingerprint(id), batch.keep(id))).collect();
        let mut seconds = foldhash::HashMap::default();
        for &(index, date) in bits {
            let (user, id) = users[index as usize];
            let second = *seconds
                .entry(date)
                .or_insert_with(|| self.schema.calendar.first_second(Window::day(date.into())).max(0) as u32);
            batch.activity.push(Activity { user, id, second, ..sample });
        }
        batch.counts.accepted = bits.len() as u64;
        Ok(batch)
    }

    fn batch_of_flags(&self, flag: &str, ids: &[String], bits: &[(u32, u32)]) -> Result<Batch> {
        // As early as can be, so that any switch made in Tallyfold stands.
        let mut batch = self.sample(&serde_json::json!({ "user_id": "u", "set_flag": flag, "ts": "1971-01-02" }))?;
        let sample = batch.flags.pop().ok_or_else(|| invalid("--flag: it is no flag's name"))?;
        batch
            .flags
            .extend(bits.iter().map(|&(index, _)| FlagSwitch { id: ids[index as usize].clone(), ..sample.clone() }));
        batch.counts.accepted = bits.len() as u64;
        Ok(batch)
    }
}
