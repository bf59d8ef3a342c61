//! What sources and readers hold. One machine is the case of one shard.

use std::sync::Arc;
use std::time::Duration;

use super::{Disk, Engine};
use crate::clock::Clock;
use crate::error::{Error, Result, invalid};
use crate::event::{Batch, Command, Rejected, Schema};
use crate::query::segment::ExportCheck;
use crate::query::{Answered, Context, IdStream, Notes, Params, Question, Request, Reservation, Reward, Survey};
use crate::shape::{Budget, Shape};
use crate::store::{Snapshot, check_forgettable};
use crate::{codec, query};

/// One shard's share of an answer: still to be read here, or as another node sent it.
pub enum Part<T> {
    Local(Arc<Snapshot>),
    Remote(T),
}

pub trait Shards: Send + Sync {
    /// Exactly one part for each shard, or an error. A remote part is an encoded partial.
    fn gather(&self, request: &Request) -> Result<Vec<Part<Vec<u8>>>>;
    /// Likewise, for the ids of a segment.
    fn gather_ids(&self, request: &Request) -> Result<Vec<Part<IdStream>>>;
    /// See [`Engine::submit`].
    fn submit(&self, batch: Batch) -> Result<()>;
    /// See [`Engine::commit`].
    fn commit(&self, batch: Batch) -> Result<Vec<Rejected>>;
    /// Waits until all that was submitted is on disk and visible, and fails if any of it was lost.
    fn settle(&self) -> Result<()> {
        self.commit(Batch::default()).map(drop)
    }
    /// The shards on this machine.
    fn local(&self) -> Vec<Arc<Engine>>;
    /// The first shard, which keeps what belongs to no user or page, if this machine serves it.
    fn keeper(&self) -> Option<Arc<Engine>> {
        self.local().into_iter().next()
    }
    /// What a cluster has settled on, as far as this node knows.
    fn agreed_shape(&self) -> Option<Shape> {
        None
    }
}

impl Shards for Arc<Engine> {
    fn gather(&self, _: &Request) -> Result<Vec<Part<Vec<u8>>>> {
        Ok(vec![Part::Local(self.snapshot())])
    }

    fn gather_ids(&self, _: &Request) -> Result<Vec<Part<IdStream>>> {
        Ok(vec![Part::Local(self.snapshot())])
    }

    fn submit(&self, batch: Batch) -> Result<()> {
        Engine::submit(self, batch)
    }

    fn commit(&self, batch: Batch) -> Result<Vec<Rejected>> {
        Engine::commit(self, batch)
    }

    fn local(&self) -> Vec<Arc<Engine>> {
        vec![self.clone()]
    }
}

/// The shards, with what it takes to decode for them and to plan questions.
#[derive(Clone)]
pub struct Service {
    pub shards: Arc<dyn Shards>,
    pub schema: Schema,
    pub rewards: Vec<Reward>,
    pub budget: Budget,
    pub query_time: Duration,
    pub clock: Clock,
    pub disk: Disk,
    pub projects: Arc<parking_lot::Mutex<super::projects::KnownProjects>>,
}

impl Service {
    /// Settles the time, and what the store holds, for one question or for several that have to agree.
    pub fn context(&self) -> Result<Context> {
        let mut context = Context::empty(self.schema.clone(), self.clock.seconds());
        context.rewards = self.rewards.clone();
        context.deadline = self.query_time.into();
        context.outline = self.ask_in::<Survey>(&context, Params::default())?;
        context.series_budget = context.outline.budget_or(self.budget).series;
        if let Some(agreed) = &context.outline.agreement {
            context.schema.adopt(&agreed.shape);
        }
        context.schema.exclude(&context.outline.exclusions);
        Ok(context)
    }

    /// The schema by which to decode now. That of a cluster changes while it runs.
    pub fn current_schema(&self) -> Schema {
        let mut schema = self.schema.clone();
        if let Some(shape) = self.shards.agreed_shape() {
            schema.adopt(&shape);
        }
        schema
    }

    pub fn ask<Q: Question>(&self, params: Params) -> Result<Q::Answer> {
        self.ask_in::<Q>(&self.context()?, params)
    }

    pub fn ask_in<Q: Question>(&self, context: &Context, params: Params) -> Result<Q::Answer> {
        Ok(self.answer_in::<Q>(context, params)?.answer)
    }

    pub fn answer_in<Q: Question>(&self, context: &Context, params: Params) -> Result<Answered<Q::Answer>> {
        let question = query::plan::<Q>(&params, context)?;
        let request = Request { question: Q::SPEC.name.into(), params, context: context.clone() };
        let memory = Reservation::default();
        let mut merged: Option<(Q::Partial, Notes)> = None;
        for part in self.shards.gather(&request)? {
            // Once a shard's part is merged, it takes no more memory than the parts before it.
            let of_later_part = Reservation::default();
            let memory = if merged.is_none() { &memory } else { &of_later_part };
            let partial = match part {
                Part::Local(snapshot) => query::read(&question, &snapshot, context, memory)?,
                Part::Remote(bytes) => {
                    memory.add(2 * bytes.len())?;
                    codec::decode(&bytes)?
                }
            };
            match &mut merged {
                Some(merged) => query::Merge::merge(merged, partial),
                None => merged = Some(partial),
            }
        }
        let (partial, notes) = merged.expect("there is at least one shard");
        Ok(Answered { answer: question.finish(partial, context)?, warnings: notes.warnings() })
    }

    /// How many users a segment has, and their ids.
    pub fn ids(&self, params: Params) -> Result<IdStream> {
        let request = IdStream::request(params, self.context()?)?;
        let warnings = self.answer_in::<ExportCheck>(&request.context, request.params.clone())?.warnings;
        if !warnings.is_empty() {
            return Err(invalid(warnings.join("; ")).about("q"));
        }
        let parts = self.shards.gather_ids(&request)?.into_iter().map(|part| match part {
            Part::Local(snapshot) => IdStream::of(snapshot, &request),
            Part::Remote(ids) => Ok(ids),
        });
        IdStream::join(parts)
    }

    /// Commits events, unless the disk is too full.
    pub fn ingest(&self, batch: Batch) -> Result<Vec<Rejected>> {
        self.disk.check()?;
        self.admit_projects(&batch)?;
        self.shards.commit(batch)
    }

    pub fn run(&self, command: Command) -> Result<()> {
        if let Command::Forget(days) = command {
            check_forgettable(&self.context()?.outline, &self.schema.calendar, days)?;
        }
        self.shards.commit(Batch::of(command)).map(drop)
    }

    /// Expires what is due on this machine, and frees the disk that it took.
    pub fn tidy(&self) -> Result<()> {
        self.shards.local().iter().try_for_each(|engine| {
            engine.commit(Batch::default())?;
            let store = engine.snapshot().store.clone();
            store.tidy()
        })
    }

    pub fn store_bytes(&self) -> u64 {
        self.shards.local().iter().map(|engine| engine.snapshot().store.disk_bytes()).sum()
    }

    pub fn failure(&self) -> Option<Error> {
        self.shards.local().iter().find_map(|engine| engine.failure())
    }
}
