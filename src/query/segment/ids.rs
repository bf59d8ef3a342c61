//! A segment's ids, one JSON string a line, read from the store only as fast as they are taken.

use std::io::{self, Cursor, Read};
use std::sync::Arc;

use croaring::Bitmap;

use super::{SegmentRequest, SegmentSize};
use crate::error::{Kind, Result, damaged};
use crate::event::PackedId;
use crate::numbering::FIRST_GUEST;
use crate::query::export::Export;
use crate::query::{Context, Name, Question, Reader, Reservation, ShardRequest, Spec};
use crate::shape::Who;
use crate::store::Snapshot;

const IDS_PER_REFILL: usize = 8192;

pub struct IdStream {
    pub count: u64,
    /// Those of the segment who have no id to list.
    pub guests: u64,
    pub lines: Box<dyn Read + Send>,
}

impl IdStream {
    pub const SPEC: Spec = Spec::new("segment-users", "The ids of a segment's users, one JSON string a line")
        .about_people("segment/users");

    /// One shard's part, for a request of [`SegmentSize`] or of [`Export`].
    pub fn of(snapshot: Arc<Snapshot>, request: &ShardRequest) -> Result<Self> {
        if request.question == Export::SPEC.name {
            return Export::stream(snapshot, request);
        }
        let memory = Reservation::default();
        let plan = request.plan::<SegmentSize>()?;
        let mut users = plan.segment.users(&Reader::new(&snapshot, &request.context, &memory, plan.who()))?;
        let guests = users.range_cardinality(FIRST_GUEST..);
        users.remove_range(FIRST_GUEST..);
        Ok(Self {
            guests,
            count: users.cardinality(),
            lines: Box::new(Lines { snapshot, users, text: Cursor::default() }),
        })
    }

    pub fn join(parts: Vec<Self>) -> Self {
        let mut all = Self { count: 0, guests: 0, lines: Box::new(io::empty()) };
        for part in parts {
            all = Self {
                count: all.count + part.count,
                guests: all.guests + part.guests,
                lines: Box::new(all.lines.chain(part.lines)),
            };
        }
        all
    }
}

/// A list of ids has no place for a caveat, so this is asked first, and refuses what a count would only flag.
pub struct ExportCheck(SegmentSize);

impl Question for ExportCheck {
    const SPEC: Spec = Spec::internal("export-check");
    type Request = SegmentRequest;
    /// Whether it is truncated.
    type Partial = bool;
    type Answer = ();

    fn plan(request: &SegmentRequest, context: &Context) -> Result<Self> {
        SegmentSize::plan(request, context).map(Self)
    }

    fn names(&self) -> Vec<Name> {
        self.0.names()
    }

    fn who(&self) -> Option<Who> {
        self.0.who()
    }

    fn partial(&self, reader: &Reader) -> Result<bool> {
        if self.names().iter().any(Name::is_trait) {
            // Which notes the users whose traits are not known.
            self.0.segment.users(reader)?;
        }
        self.0.segment.is_truncated(reader)
    }

    fn finish(self, truncated: bool, _: &Context) -> Result<()> {
        if truncated {
            return Err(
                Kind::Unknown.error("some of the segment's events were past limits.series, so its users are not known")
            );
        }
        Ok(())
    }
}

struct Lines {
    snapshot: Arc<Snapshot>,
    /// Those not yet in `text`.
    users: Bitmap,
    text: Cursor<Vec<u8>>,
}

impl Lines {
    fn refill(&mut self) -> Result<()> {
        let mut numbers = [0; IDS_PER_REFILL];
        let count = self.users.iter().next_many(&mut numbers);
        self.users.remove_range(..=numbers[count - 1]);
        self.text.set_position(0);
        let text = self.text.get_mut();
        text.clear();
        self.snapshot.ids(numbers[..count].iter().copied(), |_, id| {
            let needs_no_escapes = matches!(id, PackedId::Uuid(_));
            let written = id.with_text(|id| {
                if needs_no_escapes {
                    text.push(b'"');
                    text.extend_from_slice(id.as_bytes());
                    text.push(b'"');
                } else {
                    serde_json::to_writer(&mut *text, id).expect("a vector takes any text");
                }
            });
            text.push(b'\n');
            written.map_err(|_| damaged("an erased id is not marked as erased"))
        })
    }
}

impl Read for Lines {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.text.position() == self.text.get_ref().len() as u64 && !self.users.is_empty() {
            self.refill().map_err(io::Error::other)?;
        }
        self.text.read(buffer)
    }
}
