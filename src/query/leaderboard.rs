//! The users with the most active days, or the longest streaks.

use std::collections::BinaryHeap;

use croaring::Bitmap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::dates::Dates;
use super::merge::{Collected, Truncatable};
use super::select::Filter;
use super::tally::{self, Tally};
use super::{Context, DEFAULT_LIMIT, Name, Question, Range, Reader, Spec, help, is_false};
use crate::calendar::Days;
use crate::cell::Users;
use crate::error::{Result, unless_unknown};
use crate::limits;

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct LeaderboardRequest {
    #[schemars(description = help::EVENT)]
    pub event: Option<String>,
    /// days (default), or streak: the longest in the range
    #[serde(default)]
    pub by: Ranking,
    #[serde(flatten)]
    pub range: Range,
    #[schemars(description = help::LIMIT, range(min = 1, max = limits::RANKED_ROWS))]
    pub limit: Option<usize>,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Ranking {
    #[default]
    Days,
    Streak,
}

pub struct Leaderboard {
    days: Days,
    filter: Filter,
    by: Ranking,
    limit: usize,
}

/// A user who is among a shard's best.
#[derive(Serialize, Deserialize)]
pub struct Candidate {
    id: String,
    value: u64,
}

#[derive(Serialize, JsonSchema)]
pub struct Leader {
    pub rank: usize,
    pub user_id: String,
    pub value: u64,
}

#[derive(Serialize, JsonSchema)]
pub struct LeaderboardAnswer {
    /// Null when some of the days have expired.
    pub rows: Option<Vec<Leader>>,
    #[serde(skip_serializing_if = "is_false")]
    pub truncated: bool,
}

/// The users with each longest streak, longest first, until there are `wanted`.
fn by_longest_streak(reader: &Reader, dates: &Dates, days: Days, wanted: u64) -> Result<Vec<Tally>> {
    #[derive(Clone, Copy, Default)]
    struct Streak {
        next_day: u16,
        current: u16,
        longest: u16,
    }
    reader.memory.add(reader.metadata.users as usize * size_of::<Streak>())?;
    let mut streaks = vec![Streak::default(); reader.metadata.users as usize];
    let mut numbers = [0; 1024];
    for (index, day) in (1..).zip(days.iter()) {
        let users = dates.users_on(day, reader)?;
        let mut members = users.members.iter();
        while let count @ 1.. = members.next_many(&mut numbers) {
            for &user in &numbers[..count] {
                let streak = &mut streaks[user as usize];
                let current = streak.current * u16::from(streak.next_day == index) + 1;
                *streak = Streak { next_day: index + 1, current, longest: streak.longest.max(current) };
            }
        }
    }
    let mut counts = vec![0; days.count() + 1];
    for streak in &streaks {
        counts[usize::from(streak.longest)] += 1;
    }
    let mut shortest = counts.len();
    let mut enough = 0;
    while shortest > 1 && enough < wanted {
        shortest -= 1;
        enough += counts[shortest];
    }
    let mut tallies: Vec<_> = (0..counts.len() as u64).map(|days| Tally { days, users: Bitmap::new() }).collect();
    for (user, streak) in (0..).zip(&streaks) {
        if usize::from(streak.longest) >= shortest {
            tallies[usize::from(streak.longest)].users.add(user);
        }
    }
    tallies.retain(|tally| !tally.users.is_empty());
    tallies.reverse();
    Ok(tallies)
}

/// The `count` of these users whose ids sort first.
fn first_ids(reader: &Reader, users: &Bitmap, count: usize) -> Result<Vec<String>> {
    let mut first = BinaryHeap::<String>::new();
    reader.snapshot.ids(users.iter(), |_, id| {
        let _ = id.with_text(|id| {
            if first.len() < count || first.peek().is_some_and(|last| id < last.as_str()) {
                first.push(id.into());
            }
        });
        if first.len() > count {
            first.pop();
        }
        Ok(())
    })?;
    Ok(first.into_vec())
}

impl Leaderboard {
    fn candidates(&self, reader: &Reader) -> Result<Collected<Candidate>> {
        let dates = Dates::new(&self.filter.event, reader);
        let tallies = match self.by {
            Ranking::Days => tally::by_days(reader, self.days, |date| dates.users_on(date, reader))?,
            Ranking::Streak => {
                let erased = reader.snapshot.erased_users()?.members.cardinality();
                by_longest_streak(reader, &dates, self.days, self.limit as u64 + erased)?
            }
        };
        let mut candidates = Vec::new();
        for tally in tallies {
            let room = self.limit - candidates.len();
            if room == 0 {
                break;
            }
            for id in first_ids(reader, &reader.without_erased(tally.users)?, room)? {
                candidates.push(Candidate { id, value: tally.days });
            }
        }
        Ok(Collected(candidates))
    }

    /// Users with equal values share a rank.
    fn rank(&self, mut candidates: Vec<Candidate>) -> Vec<Leader> {
        candidates.sort_by(|a, b| b.value.cmp(&a.value).then_with(|| a.id.cmp(&b.id)));
        let mut leaders = Vec::new();
        for candidate in candidates.iter().take(self.limit) {
            let ahead = candidates.partition_point(|other| other.value > candidate.value);
            leaders.push(Leader { rank: ahead + 1, user_id: candidate.id.clone(), value: candidate.value });
        }
        leaders
    }
}

impl Question for Leaderboard {
    const SPEC: Spec = Spec::new("leaderboard", "The users with the most active days, or the longest streaks")
        .about_people("leaderboard");
    type Request = LeaderboardRequest;
    type Partial = Truncatable<Option<Collected<Candidate>>>;
    type Answer = LeaderboardAnswer;

    fn plan(request: &LeaderboardRequest, context: &Context) -> Result<Self> {
        Ok(Self {
            days: request.range.dates(context)?,
            filter: Filter::event(request.event.clone()),
            by: request.by,
            limit: request.limit.unwrap_or(DEFAULT_LIMIT),
        })
    }

    fn names(&self) -> Vec<Name> {
        self.filter.names()
    }

    fn partial(&self, reader: &Reader) -> Result<Self::Partial> {
        Ok(Truncatable {
            value: unless_unknown(self.candidates(reader))?,
            truncated: reader.is_truncated::<Users>(&self.filter, None, self.days)?,
        })
    }

    fn finish(self, merged: Self::Partial, _: &Context) -> Result<LeaderboardAnswer> {
        let rows = merged.value.map(|Collected(candidates)| self.rank(candidates));
        Ok(LeaderboardAnswer { rows, truncated: merged.truncated })
    }
}
