//! All users' rewards, in the order in which they became due, a page at a time.

use std::collections::VecDeque;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::merge::Collected;
use super::user::Earned;
use super::{Context, Name, Question, Reader, Spec};
use crate::codec;
use crate::error::{Error, Result, invalid};
use crate::event::hash_text;
use crate::store::spaces::due_rewards::PlacedReward;

const DEFAULT_LIMIT: usize = 1000;
const ROW_BYTES: usize = 1000;

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct RewardsRequest {
    /// That of the last answer; default: start with the first reward
    pub cursor: Option<String>,
    /// How many rows at most; default 1000, at most 100000
    #[schemars(range(min = 1, max = 100_000))]
    pub limit: Option<usize>,
}

/// The last reward of one shard that a reader has had.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
struct Mark {
    place: i64,
    /// A hash of what stood there, by which a restored, rebuilt or resharded store is noticed.
    check: u64,
}

pub struct Rewards {
    /// By shard. Empty at the start.
    marks: Vec<Option<Mark>>,
    limit: usize,
}

#[derive(Serialize, Deserialize)]
struct Entry {
    mark: Mark,
    second: u32,
    user_id: String,
    event: String,
    /// `None` if the user was erased.
    earned: Option<Earned>,
}

#[derive(Serialize, Deserialize)]
pub struct ShardEntries {
    shard: u32,
    entries: VecDeque<Entry>,
}

#[derive(Serialize, JsonSchema)]
pub struct RewardRow {
    pub user_id: String,
    pub event: String,
    #[serde(flatten)]
    pub earned: Earned,
}

#[derive(Serialize, JsonSchema)]
pub struct RewardsAnswer {
    /// Empty once there is nothing new.
    pub rows: Vec<RewardRow>,
    /// For the next question.
    pub cursor: String,
}

fn foreign_cursor() -> Error {
    invalid(
        "cursor: it is not one of this store, which may have been restored, rebuilt or resharded. Start again without \
         one, and skip the ids that are paid",
    )
}

fn mark_of(placed: &PlacedReward, reader: &Reader) -> Mark {
    let manifest = &reader.snapshot.store.manifest;
    Mark { place: placed.place, check: hash_text(codec::encode(&(manifest.id, manifest.shard, placed.reward))) }
}

fn entry_of(placed: &PlacedReward, reader: &Reader) -> Result<Entry> {
    let due = placed.reward;
    let mut entry = Entry {
        mark: mark_of(placed, reader),
        second: placed.second,
        user_id: String::new(),
        event: String::new(),
        earned: None,
    };
    if let Some(rule) = reader.metadata.rewards.book.find(due.rule)
        && let Some(user_id) = crate::numbering::Committed::user_id(reader.snapshot, due.user)?
        && let Some(&listed) =
            reader.snapshot.counted(due.rule, due.user)?.rewards(rule.reward.every).get(due.number as usize - 1)
    {
        entry.earned = Some(Earned::new(&user_id, &rule.reward, listed));
        entry.user_id = user_id;
        entry.event.clone_from(&rule.reward.event);
    }
    Ok(entry)
}

impl Question for Rewards {
    const SPEC: Spec =
        Spec::new("rewards", "All users' rewards, in the order in which they became due").about_people("rewards");
    type Request = RewardsRequest;
    type Partial = Collected<ShardEntries>;
    type Answer = RewardsAnswer;

    fn plan(request: &RewardsRequest, _: &Context) -> Result<Self> {
        let mut marks = Vec::new();
        for part in request.cursor.iter().flat_map(|cursor| cursor.split('.')) {
            let read = || {
                let (place, check) = part.split_once('-')?;
                Some(Mark {
                    place: place.parse().ok().filter(|&place| place < i64::MAX)?,
                    check: u64::from_str_radix(check, 16).ok()?,
                })
            };
            marks.push(if part == "0" { None } else { Some(read().ok_or_else(foreign_cursor)?) });
        }
        Ok(Self { marks, limit: request.limit.unwrap_or(DEFAULT_LIMIT) })
    }

    fn names(&self) -> Vec<Name> {
        Vec::new()
    }

    fn partial(&self, reader: &Reader) -> Result<Self::Partial> {
        let shard = reader.snapshot.store.manifest.shard;
        if !self.marks.is_empty() && self.marks.len() != shard.of as usize {
            return Err(foreign_cursor());
        }
        let mut next = 0;
        if let Some(&Some(mark)) = self.marks.get(shard.index as usize) {
            if reader.snapshot.due_rewards(mark.place, 1)?.first().map(|placed| mark_of(placed, reader)) != Some(mark) {
                return Err(foreign_cursor());
            }
            next = mark.place + 1;
        }
        // Those of erased users take no room, so only the end gives an empty page.
        let mut entries = VecDeque::new();
        while entries.len() < self.limit {
            let found = reader.snapshot.due_rewards(next, self.limit - entries.len())?;
            let Some(last) = found.last() else { break };
            next = last.place + 1;
            reader.memory.add(found.len() * ROW_BYTES)?;
            for placed in &found {
                reader.check_time()?;
                entries.extend(Some(entry_of(placed, reader)?).filter(|entry| entry.earned.is_some()));
            }
        }
        Ok(Collected(vec![ShardEntries { shard: shard.index, entries }]))
    }

    fn finish(mut self, Collected(mut shards): Self::Partial, _: &Context) -> Result<RewardsAnswer> {
        self.marks.resize(shards.len(), None);
        let mut rows = Vec::new();
        while rows.len() < self.limit {
            let waiting = shards.iter_mut().filter(|shard| !shard.entries.is_empty());
            let Some(earliest) = waiting.min_by_key(|shard| (shard.entries[0].second, shard.shard)) else { break };
            let Entry { mark, user_id, event, earned, .. } = earliest.entries.pop_front().expect("it is not empty");
            self.marks[earliest.shard as usize] = Some(mark);
            rows.extend(earned.map(|earned| RewardRow { user_id, event, earned }));
        }
        let spell = |mark: &Option<Mark>| mark.map_or("0".into(), |mark| format!("{}-{:x}", mark.place, mark.check));
        Ok(RewardsAnswer { rows, cursor: self.marks.iter().map(spell).collect::<Vec<_>>().join(".") })
    }
}
