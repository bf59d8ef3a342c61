//! The sessions of whole days, for questions that neither filter nor break down. The store keeps each day's.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::Sessions;
use super::runs::{DayContent, Found, RunFinder, Tally};
use crate::calendar::{DaySet, Days, Period, Window};
use crate::error::Result;
use crate::query::journeys::{Groups, Windows};
use crate::query::{Merge, Reader};

struct Summary {
    tally: Tally,
    content: DayContent,
}

impl Sessions {
    pub(super) fn is_sum_of_days(&self) -> bool {
        self.windows[0].period != Period::Hour
            && self.filter.values.is_empty()
            && !self.has_values()
            && self.segment.is_none()
    }

    pub(super) fn sum_of_days(&self, days: Days, groups: &Groups, reader: &Reader) -> Result<Found> {
        let context = reader.context;
        let passive = [&context.sessions.passive, &context.metadata.journeys.passive];
        let name = format!("sessions {} {passive:?} {:?}", self.gap, context.schema.excluded);
        let mut summaries = BTreeMap::new();
        let mut missing = DaySet::default();
        for day in days.iter() {
            match reader.snapshot.day_summary::<Summary>(&name, day)? {
                Some(summary) => drop(summaries.insert(day, summary)),
                None => missing.add(Days::one(day)),
            }
        }
        for run in missing.runs() {
            let windows = Windows::new(&Vec::from_iter(run.iter().map(Window::day)), reader.calendar);
            for mut part in RunFinder::new(self, &windows, groups, reader)?.find(run)? {
                for (day, content) in part.days {
                    let tally = part.tallies.remove(&(0, (day - run.first) as usize)).unwrap_or_default();
                    let last = reader.calendar.day_at((tally.last + self.gap) / 1000).max(day + 1);
                    let bytes = tally.people.get_serialized_size_in_bytes::<croaring::Native>();
                    let summary = Arc::new(Summary { tally, content });
                    // A day may have 23 hours, and the gap 24.
                    let first =
                        reader.calendar.day_at(reader.calendar.first_second(Window::day(day)) - self.gap / 1000 - 1);
                    reader.snapshot.keep_day_summary(&name, day, Days { first, last }, summary.clone(), bytes);
                    summaries.insert(day, summary);
                }
            }
        }

        let mut found = Found { values: groups.values.clone(), ..Found::default() };
        for (day, summary) in summaries {
            found.days.insert(day, summary.content);
            if let Some(window) = self.spans.index_at(reader.calendar.first_second(Window::day(day)) * 1000) {
                let tally = found.tallies.entry((0, window)).or_default();
                tally.sums.merge(summary.tally.sums);
                tally.people |= &summary.tally.people;
            }
        }
        Ok(found)
    }
}
