//! The fake's transaction coordinator, which also keeps what has been committed.

use std::collections::BTreeMap;
use std::time::Instant;

use super::Incident;
use crate::kafka::GroupOffset;

pub struct Request {
    /// The transactional id.
    pub id: String,
    pub epoch: u64,
    pub step: Step,
}

pub enum Step {
    Init,
    Begin,
    Produce(Vec<u8>),
    AddOffsets { offsets: BTreeMap<i32, GroupOffset>, generation: u64 },
    Commit,
}

struct OpenTransaction {
    begun_at: Instant,
    records: Vec<Vec<u8>>,
    offsets: BTreeMap<i32, GroupOffset>,
}

#[derive(Default)]
struct ProducerState {
    epoch: u64,
    open: Option<OpenTransaction>,
}

impl ProducerState {
    fn abort_and_fence(&mut self) {
        self.open = None;
        self.epoch += 1;
    }
}

#[derive(Default)]
pub struct Coordinator {
    /// By transactional id.
    producers: BTreeMap<String, ProducerState>,
    pub committed: Vec<Vec<u8>>,
    /// The group's, by partition.
    pub offsets: BTreeMap<i32, GroupOffset>,
}

impl Coordinator {
    pub fn epoch(&self, id: &str) -> u64 {
        self.producers[id].epoch
    }

    pub fn is_committing(&self, partition: i32) -> bool {
        let mut open = self.producers.values().filter_map(|producer| producer.open.as_ref());
        open.any(|transaction| transaction.offsets.contains_key(&partition))
    }

    /// Says whether there were any.
    pub fn abort_begun_by(&mut self, time: Instant) -> bool {
        let mut has_aborted = false;
        for producer in self.producers.values_mut() {
            if producer.open.as_ref().is_some_and(|open| open.begun_at <= time) {
                producer.abort_and_fence();
                has_aborted = true;
            }
        }
        has_aborted
    }

    pub fn apply(&mut self, request: Request, group_generation: u64, now: Instant) -> Result<(), Incident> {
        let producer = self.producers.entry(request.id).or_default();
        match request.step {
            Step::Init => producer.abort_and_fence(),
            _ if request.epoch != producer.epoch => return Err(Incident::Fenced),
            // A transaction that is still open goes on, with all that it holds.
            Step::Begin if producer.open.is_some() => {}
            Step::Begin => {
                producer.open = Some(OpenTransaction { begun_at: now, records: Vec::new(), offsets: BTreeMap::new() });
            }
            Step::Produce(record) => {
                let open = producer.open.as_mut().ok_or(Incident::Refused)?;
                open.records.push(record);
            }
            Step::AddOffsets { offsets, generation } => {
                if generation != group_generation {
                    return Err(Incident::StaleProof);
                }
                let open = producer.open.as_mut().ok_or(Incident::Refused)?;
                open.offsets.extend(offsets);
            }
            Step::Commit => {
                let open = producer.open.take().ok_or(Incident::Refused)?;
                self.committed.extend(open.records);
                self.offsets.extend(open.offsets);
            }
        }
        Ok(())
    }
}
