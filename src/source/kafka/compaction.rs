//! Tells offsets that compaction emptied from those that transactions leave empty. Only the topic's settings can.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use super::position::Compaction;
use super::{Position, Topic};
use crate::error::Result;
use crate::kafka::Admin;

const ASK_AGAIN: Duration = Duration::from_secs(60);

pub(super) struct CompactionCheck<'a> {
    topic: &'a Topic,
    last_answer: Option<BrokersAnswer>,
}

struct BrokersAnswer {
    at: Instant,
    is_compacted: bool,
}

impl<'a> CompactionCheck<'a> {
    pub fn new(topic: &'a Topic) -> Self {
        Self { topic, last_answer: None }
    }

    /// Whether records were lost before any of these offsets. If so, that is noted in `position`.
    pub fn finds_loss(&mut self, skipped_to: &BTreeMap<i32, i64>, position: &mut Position) -> Result<bool> {
        for (&partition, &offset) in skipped_to {
            let is_accepted =
                matches!(position.compaction.get(&partition), Some(&Compaction::AcceptedUntil(end)) if offset <= end);
            if !is_accepted && !self.topic.accepts_compaction() && self.is_compacted()? {
                position.compaction.insert(partition, Compaction::Found(offset));
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn is_compacted(&mut self) -> Result<bool> {
        if let Some(answer) = &self.last_answer
            && answer.at.elapsed() < ASK_AGAIN
        {
            return Ok(answer.is_compacted);
        }
        let settings = Admin::new(&self.topic.kafka)?.settings(&self.topic.name)?;
        let doubt = "some offsets hold no record, and without the permission DescribeConfigs it is not known whether \
                     that is from transactions or from compaction, which loses events; grant it, or set accept_compaction";
        self.topic.health.warn(" may be compacted", settings.is_none().then(|| doubt.into()));
        let is_compacted = settings.is_some_and(|settings| settings.is_compacted());
        self.last_answer = Some(BrokersAnswer { at: Instant::now(), is_compacted });
        Ok(is_compacted)
    }
}
