//! The users with the most active days, or the longest streaks.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use croaring::Bitmap;
use schemars::JsonSchema;
use serde::Serialize;

use super::merge::Collected;
use super::select::{Filter, Selection};
use super::{Context, Name, Param, Params, Question, Reader, Spec, is_false, tally};
use crate::calendar::{Days, Window};
use crate::error::{Result, unless_unknown};
use crate::fold::Space;
use crate::fold::cell::Users;

pub struct Leaderboard {
    days: Days,
    filter: Filter,
    by_streak: bool,
    limit: usize,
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

/// The users with each longest streak, longest first.
fn by_longest_streak(reader: &Reader, selection: &Selection, days: Days) -> Result<Vec<(u64, Bitmap)>> {
    #[derive(Clone, Copy, Default)]
    struct Streak {
        next_day: u16,
        current: u16,
        longest: u16,
    }
    reader.memory.add(reader.outline.users as usize * size_of::<Streak>())?;
    let mut streaks = vec![Streak::default(); reader.outline.users as usize];
    let mut numbers = [0; 1024];
    for (index, day) in (1..).zip(days.iter()) {
        let users = reader.window::<Users>(selection, Window::day(day))?;
        let mut members = users.members.iter();
        while let count @ 1.. = members.next_many(&mut numbers) {
            for &user in &numbers[..count] {
                let streak = &mut streaks[user as usize];
                let current = streak.current * u16::from(streak.next_day == index) + 1;
                *streak = Streak { next_day: index + 1, current, longest: streak.longest.max(current) };
            }
        }
    }
    let (mut groups, mut lists) = (vec![Bitmap::new(); days.count()], vec![Vec::new(); days.count() + 1]);
    for (first, block) in (0..).step_by(1 << 16).zip(streaks.chunks(1 << 16)) {
        (first..).zip(block).for_each(|(user, streak)| lists[usize::from(streak.longest)].push(user));
        groups.iter_mut().zip(&lists[1..]).for_each(|(group, users)| group.add_many(users));
        lists.iter_mut().for_each(Vec::clear);
    }
    let groups = groups.into_iter().enumerate().rev().filter(|(_, users)| !users.is_empty());
    Ok(groups.map(|(index, users)| (index as u64 + 1, users)).collect())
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
    fn leaders(&self, reader: &Reader) -> Result<Collected<(u64, String)>> {
        let rank = if self.by_streak { by_longest_streak } else { tally::by_active_days };
        let mut leaders = Vec::new();
        for (value, users) in rank(reader, &reader.select(Space::Users, &self.filter), self.days)? {
            let room @ 1.. = self.limit - leaders.len() else { break };
            leaders.extend(first_ids(reader, &reader.without_erased(users)?, room)?.into_iter().map(|id| (value, id)));
        }
        Ok(Collected(leaders))
    }
}

impl Question for Leaderboard {
    const SPEC: Spec = Spec::new(
        "leaderboard",
        "The users with the most active days, or the longest streaks",
        &[
            Param::EVENT,
            Param::new("by", "days (default), or streak: the longest in the range"),
            Param::FROM,
            Param::TO,
            Param::LIMIT,
        ],
    )
    .about_people("leaderboard");
    type Partial = (Option<Collected<(u64, String)>>, bool);
    type Answer = LeaderboardAnswer;

    fn plan(params: &Params, context: &Context) -> Result<Self> {
        let by_streak = params.choice("by", &["days", "streak"])? == Some(1);
        Ok(Self {
            days: params.days(context)?,
            filter: Filter::event(params.text("event")),
            by_streak,
            limit: params.limit()?,
        })
    }

    fn names(&self) -> Vec<Name> {
        self.filter.names()
    }

    fn partial(&self, reader: &Reader) -> Result<Self::Partial> {
        Ok((unless_unknown(self.leaders(reader))?, reader.is_truncated::<Users>(&self.filter, None, self.days)?))
    }

    fn finish(self, (merged, truncated): Self::Partial, _: &Context) -> Result<LeaderboardAnswer> {
        let rank = |Collected(mut leaders): Collected<(u64, String)>| {
            leaders.sort_by(|a, b| (Reverse(a.0), &a.1).cmp(&(Reverse(b.0), &b.1)));
            let leader = |(value, id): &(u64, String)| Leader {
                rank: leaders.partition_point(|ahead| ahead.0 > *value) + 1,
                user_id: id.clone(),
                value: *value,
            };
            leaders.iter().take(self.limit).map(leader).collect()
        };
        Ok(LeaderboardAnswer { rows: merged.map(rank), truncated })
    }
}
