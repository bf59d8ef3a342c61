//! Finds the best pages by going through all of them.

use foldhash::HashMap;

use super::views::Taken;
use super::{Candidate, could_have, keep_best, visitors_to_beat};
use crate::calendar::Days;
use crate::error::Result;
use crate::query::Reservation;
use crate::query::journeys::in_parallel;
use crate::store::page_parts::PartSum;
use crate::store::spaces::pages::{BUCKETS, Buckets};

/// Each thread works through one bucket at a time, so memory holds a small part of the pages.
pub(super) fn best(days: Days, limit: usize, with_visitors: bool, taken: &Taken) -> Result<Vec<Candidate>> {
    let parts = in_parallel(BUCKETS as usize, Vec::<Candidate>::new, |best, bucket| {
        taken.deadline.check()?;
        let stored = taken.snapshot.page_buckets(bucket as u32, days)?;
        // The entries of small pages take about twice their stored size.
        let _memory = Reservation::of(2 * stored.stored_bytes())?;
        for (page, sum) in rivals(&stored, taken, visitors_to_beat(best, limit))? {
            best.push(Candidate::new(page, sum.into(), with_visitors));
        }
        keep_best(best, limit);
        Ok(())
    })?;
    Ok(parts.into_iter().flatten().collect())
}

/// The pages of one bucket that may have `to_beat` visitors. Only their visitors are read.
fn rivals<'a>(stored: &'a Buckets, taken: &Taken, to_beat: u64) -> Result<HashMap<&'a [u8], PartSum>> {
    let mut views: HashMap<&[u8], u64> = HashMap::default();
    stored.for_each(|entry| {
        *views.entry(entry.page).or_default() += taken.views(entry)?;
        Ok(())
    })?;
    let pages = views.into_iter().filter(|&(_, views)| could_have(to_beat, views));
    let mut sums: HashMap<&[u8], PartSum> = pages.map(|(page, _)| (page, PartSum::default())).collect();
    if !sums.is_empty() {
        stored.for_each(|entry| match sums.get_mut(entry.page) {
            Some(sum) => taken.for_each_part(entry, |part| sum.add(part)),
            None => Ok(()),
        })?;
    }
    Ok(sums)
}
