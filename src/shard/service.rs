//! What sources and readers hold: the shards, with what it takes to decode for them and to plan questions.

use std::sync::Arc;
use std::time::Duration;

use super::questions::AccessCheck;
use super::{Disk, LeftOut, Part, Shards};
use crate::clock::Clock;
use crate::error::{Error, Result, invalid};
use crate::event::{Batch, Mapping, Schema, StoreCommand};
use crate::query::export::{Export, ExportRequest};
use crate::query::segment::{ExportCheck, SegmentRequest, SegmentSize};
use crate::query::{
    AllMetadata, Answered, Context, IdStream, Merge, NoParameters, Question, Reservation, ShardAnswer, ShardRequest,
};
use crate::settings::{Reward, Sessions, Settings};
use crate::shape::Budget;
use crate::store::{Manifest, check_forgettable};
use crate::{codec, query};

#[derive(Clone)]
pub struct Service {
    pub shards: Arc<dyn Shards>,
    pub schema: Schema,
    pub rewards: Vec<Reward>,
    pub sessions: Sessions,
    pub(super) make_up_days: u16,
    /// The last one made for check-ins, with the schema that it was made for.
    pub(super) plain_mapping: Arc<parking_lot::Mutex<Option<Arc<Mapping>>>>,
    pub budget: Budget,
    pub query_time: Duration,
    pub clock: Clock,
    pub disk: Disk,
    pub(super) projects: Arc<parking_lot::Mutex<super::projects::KnownProjects>>,
}

impl Service {
    pub fn new(settings: &Settings, shards: Arc<dyn Shards>, manifest: &Manifest, clock: Clock) -> Self {
        Self {
            shards,
            schema: manifest.schema(settings),
            rewards: settings.rewards.clone().unwrap_or_default(),
            make_up_days: settings.checkin.make_up_days,
            plain_mapping: Arc::default(),
            sessions: settings.sessions.clone(),
            budget: settings.shape().budget,
            query_time: settings.limits.query_time,
            clock,
            disk: Disk::new(settings),
            projects: Arc::default(),
        }
    }

    /// Settles the time, and what the store holds, for one question or for several that have to agree.
    pub fn context(&self) -> Result<Context> {
        let mut context = Context::empty(self.schema.clone(), self.clock.seconds());
        context.rewards = self.rewards.clone();
        context.sessions = self.sessions.clone();
        context.deadline = self.query_time.into();
        context.metadata = self.ask_in::<AllMetadata>(&context, &NoParameters {})?;
        context.series_budget = context.metadata.budget_or(self.budget).series;
        if let Some(agreed) = &context.metadata.agreement {
            context.schema.adopt(&agreed.shape);
        }
        context.schema.presets_count.extend(&context.metadata.people.presets_count);
        context.schema.exclude(&context.metadata.exclusions);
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

    pub fn ask<Q: Question>(&self, request: &Q::Request) -> Result<Q::Answer> {
        self.ask_in::<Q>(&self.context()?, request)
    }

    pub fn ask_in<Q: Question>(&self, context: &Context, request: &Q::Request) -> Result<Q::Answer> {
        Ok(self.answer_in::<Q>(context, request)?.answer)
    }

    /// With its warnings.
    pub fn answer_in<Q: Question>(&self, context: &Context, request: &Q::Request) -> Result<Answered<Q::Answer>> {
        self.answer_if_allowed::<Q>(context, request, &|_| Ok(()))
    }

    pub fn answer_if_allowed<Q: Question>(
        &self,
        context: &Context,
        request: &Q::Request,
        check_access: AccessCheck,
    ) -> Result<Answered<Q::Answer>> {
        let question = Q::plan(request, context)?;
        check_access(question.access())?;
        let request = ShardRequest::new::<Q>(request, context);
        let memory = Reservation::default();
        let mut merged: Option<ShardAnswer<Q::Partial>> = None;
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
                Some(merged) => merged.merge(partial),
                None => merged = Some(partial),
            }
        }
        let ShardAnswer { partial, notes } = merged.expect("there is at least one shard");
        let mut warnings = notes.warnings();
        warnings.extend(context.late_handovers(&question));
        Ok(Answered { answer: question.finish(partial, context)?, warnings })
    }

    /// How many users a segment has, and their ids.
    pub fn ids(&self, request: &SegmentRequest) -> Result<IdStream> {
        let context = self.context()?;
        let warnings = self.answer_in::<ExportCheck>(&context, request)?.warnings;
        if !warnings.is_empty() {
            return Err(invalid(warnings.join("; ")).about("q"));
        }
        self.stream(ShardRequest::new::<SegmentSize>(request, &context))
    }

    /// Its `lines` are the blocks of `query/export.rs`.
    pub fn export(&self, request: &ExportRequest) -> Result<IdStream> {
        let context = self.context()?;
        let warnings = self.answer_in::<Export>(&context, request)?.warnings;
        if !warnings.is_empty() {
            return Err(invalid(warnings.join("; ")).about("segment"));
        }
        self.stream(ShardRequest::new::<Export>(request, &context))
    }

    fn stream(&self, request: ShardRequest) -> Result<IdStream> {
        let mut streams = Vec::new();
        for part in self.shards.gather_ids(&request)? {
            streams.push(match part {
                Part::Local(snapshot) => IdStream::of(snapshot, &request)?,
                Part::Remote(ids) => ids,
            });
        }
        Ok(IdStream::join(streams))
    }

    /// Commits events, unless the disk is too full.
    pub fn ingest(&self, batch: Batch) -> Result<LeftOut> {
        self.disk.check()?;
        self.admit_projects(&batch)?;
        self.shards.commit(batch)
    }

    pub fn run(&self, command: StoreCommand) -> Result<()> {
        if let StoreCommand::Forget(days) = command {
            check_forgettable(&self.context()?.metadata, &self.schema.calendar, days)?;
        }
        self.shards.commit(Batch::of(command)).map(drop)
    }

    /// Expires what is due on this machine, and frees the disk that it took.
    pub fn tidy(&self) -> Result<()> {
        for open_shard in self.shards.local() {
            open_shard.commit(Batch::default())?;
            // The snapshot is let go first, as it would keep the old values.
            let store = open_shard.snapshot().store.clone();
            store.tidy()?;
        }
        Ok(())
    }

    pub fn store_bytes(&self) -> u64 {
        self.shards.local().iter().map(|open_shard| open_shard.snapshot().store.disk_bytes()).sum()
    }

    pub fn failure(&self) -> Option<Error> {
        self.shards.local().iter().find_map(|open_shard| open_shard.failure())
    }
}
