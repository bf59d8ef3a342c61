//! `export`: who did which event on which day. Each shard streams it from one snapshot, a day at a time.

use std::collections::VecDeque;
use std::io::{self, Cursor, Read};
use std::sync::Arc;
use std::time::Duration;

use croaring::Bitmap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::segment::Segment;
use super::select::Filter;
use super::{BY_EVENT, Context, IdStream, Name, Question, Range, Reader, Reservation, ShardRequest, Spec};
use crate::calendar::{Day, Days, Window};
use crate::cell::{CellKind, Users};
use crate::codec;
use crate::error::{Kind, Result, damaged, unavailable};
use crate::numbering::FIRST_GUEST;
use crate::shape::Who;
use crate::store::Snapshot;

const USERS_PER_BLOCK: usize = 8192;
/// To read one day's sets. The whole stream takes as long as its reader does.
const DAY_TIME: Duration = Duration::from_secs(60);

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct ExportRequest {
    #[serde(flatten)]
    pub range: Range,
    pub segment: Option<String>,
    pub who: Option<Who>,
}

/// Some users of one day. A stream is blocks end to end, each after its length as a little-endian `u32`.
#[derive(Serialize, Deserialize)]
pub struct Block {
    pub day: Day,
    /// End to end.
    ids: String,
    id_ends: Vec<u32>,
    pub events: Vec<Doers>,
}

#[derive(Serialize, Deserialize)]
pub struct Doers {
    pub event: String,
    /// Indexes of the block's ids.
    pub users: Vec<u16>,
}

impl Block {
    /// `None` at the end of the stream.
    pub fn read(stream: &mut impl Read) -> Result<Option<Self>> {
        let cut = |why| unavailable(format!("the export is not complete: {why}"));
        let mut length = Vec::new();
        stream.by_ref().take(4).read_to_end(&mut length).map_err(cut)?;
        if length.is_empty() {
            return Ok(None);
        }
        let length = length.try_into().map_err(|_| cut(io::ErrorKind::UnexpectedEof.into()))?;
        let mut bytes = vec![0; u32::from_le_bytes(length) as usize];
        stream.read_exact(&mut bytes).map_err(cut)?;
        codec::decode(&bytes).map(Some)
    }

    pub fn ids(&self) -> Vec<&str> {
        let starts = [0].into_iter().chain(self.id_ends.iter().copied());
        starts.zip(&self.id_ends).map(|(start, &end)| &self.ids[start as usize..end as usize]).collect()
    }
}

/// As a question, it only refuses what a stream could not flag.
pub struct Export {
    days: Days,
    segment: Option<Segment>,
    who: Who,
}

impl Question for Export {
    const SPEC: Spec = Spec::internal("export");
    type Request = ExportRequest;
    type Partial = ();
    type Answer = ();

    fn plan(request: &ExportRequest, context: &Context) -> Result<Self> {
        let mut days = context.metadata.clip(request.range.bounding_days(context)?);
        if request.range.from.is_none() {
            // If all have expired, the last is left, to be refused.
            days.first = days.first.max(context.metadata.horizons.of(crate::calendar::Period::Day).min(days.last));
        }
        let segment = Segment::narrowing(&request.segment, context)?;
        Ok(Self { days, segment, who: request.who.unwrap_or(Who::Users) })
    }

    fn names(&self) -> Vec<Name> {
        self.segment.iter().flat_map(Segment::names).collect()
    }

    fn who(&self) -> Option<Who> {
        Some(self.who)
    }

    fn partial(&self, reader: &Reader) -> Result<()> {
        let first = Window::day(self.days.first);
        if self.days.count() > 0 && !reader.keeps(first) {
            return Err(reader.expired(first));
        }
        if let Some(segment) = &self.segment {
            segment.users(reader)?;
            if segment.is_truncated(reader)? {
                return Err(Kind::Unknown.error("some of the segment's events were past limits.series"));
            }
        }
        Ok(())
    }

    fn finish(self, (): (), _: &Context) -> Result<()> {
        Ok(())
    }
}

impl Export {
    /// One shard's part.
    pub(super) fn stream(snapshot: Arc<Snapshot>, request: &ShardRequest) -> Result<IdStream> {
        let plan = request.plan::<Self>()?;
        let memory = Reservation::default();
        let reader = Reader::new(&snapshot, &request.context, &memory, plan.who());
        let wanted = match &plan.segment {
            Some(segment) => segment.users(&reader)?,
            None => Bitmap::from_range(..FIRST_GUEST.min(snapshot.metadata.users as u32)),
        };
        let mut wanted = reader.without_erased(wanted)?;
        wanted.remove_range(FIRST_GUEST..);
        drop(reader);
        let context = request.context.clone();
        let blocks =
            Blocks { snapshot, context, who: plan.who, wanted, days: plan.days, open: None, bytes: Cursor::default() };
        Ok(IdStream { count: 0, guests: 0, lines: Box::new(blocks) })
    }
}

/// What is left of the day that is being sent.
struct OpenDay {
    day: Day,
    users: VecDeque<u32>,
    events: Vec<(String, Bitmap)>,
}

struct Blocks {
    snapshot: Arc<Snapshot>,
    context: Context,
    who: Who,
    wanted: Bitmap,
    /// Those that are not opened yet.
    days: Days,
    open: Option<OpenDay>,
    bytes: Cursor<Vec<u8>>,
}

impl Blocks {
    fn open_day(&mut self, day: Day) -> Result<OpenDay> {
        self.context.deadline = DAY_TIME.into();
        let memory = Reservation::default();
        let reader = Reader::new(&self.snapshot, &self.context, &memory, Some(self.who));
        let mut users = Bitmap::new();
        let mut events = Vec::new();
        for (event, selection) in reader.groups(CellKind::Users, &Filter::default(), Some(BY_EVENT)) {
            let doers = reader.window::<Users>(&selection, Window::day(day))?.members.and(&self.wanted);
            if !doers.is_empty() {
                users |= &doers;
                events.push((event, doers));
            }
        }
        Ok(OpenDay { day, users: users.to_vec().into(), events })
    }

    fn next_block(&mut self) -> Result<Option<Block>> {
        while self.open.as_ref().is_none_or(|open| open.users.is_empty()) {
            if self.days.count() == 0 {
                return Ok(None);
            }
            self.open = Some(self.open_day(self.days.first)?);
            self.days.first += 1;
        }
        let open = self.open.as_mut().expect("a day was just opened");
        let users: Vec<u32> = open.users.drain(..open.users.len().min(USERS_PER_BLOCK)).collect();
        let mut block = Block { day: open.day, ids: String::new(), id_ends: Vec::new(), events: Vec::new() };
        self.snapshot.ids(users.iter().copied(), |_, id| {
            id.with_text(|id| block.ids.push_str(id)).map_err(|_| damaged("an erased id is not marked as erased"))?;
            block.id_ends.push(block.ids.len() as u32);
            Ok(())
        })?;
        let range = Bitmap::from_range(users[0]..=users[users.len() - 1]);
        for (event, doers) in &open.events {
            let mut indexes = Vec::new();
            let mut index = 0;
            for user in doers.and(&range).to_vec() {
                index += users[index..].iter().take_while(|&&earlier| earlier < user).count();
                indexes.push(index as u16);
            }
            block.events.push(Doers { event: event.clone(), users: indexes });
        }
        Ok(Some(block))
    }
}

impl Read for Blocks {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.bytes.position() == self.bytes.get_ref().len() as u64
            && let Some(block) = self.next_block().map_err(io::Error::other)?
        {
            let encoded = codec::encode(&block);
            self.bytes = Cursor::new([&(encoded.len() as u32).to_le_bytes()[..], &encoded].concat());
        }
        self.bytes.read(buffer)
    }
}
