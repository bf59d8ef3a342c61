//! Everything that one commit changes.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use foldhash::HashMap;

use super::cell::{Claimed, VisitMarks};
use super::coverage::DayBits;
use super::page_table::PageTable;
use super::{Coverage, SeriesId};
use crate::calendar::Days;
use crate::codec;
use crate::error::{Result, damaged};
use crate::event::imported::ImportedBlock;
use crate::event::{Command, Counts, PackedId, Project, Rejected};

/// The ids of users with consecutive numbers, end to end.
pub struct IdPage {
    pub first: u32,
    pub bytes: Vec<u8>,
}

impl IdPage {
    const FULL_BYTES: usize = 16 << 10;

    /// Adds the id of the user after the last one in `pages`.
    pub fn push(pages: &mut Vec<Self>, number: u32, id: PackedId) {
        if pages.last().is_none_or(|page| page.bytes.len() >= Self::FULL_BYTES) {
            pages.push(Self { first: number, bytes: Vec::new() });
        }
        codec::append(&id, &mut pages.last_mut().expect("a page was just added").bytes);
    }

    pub fn ids(mut bytes: &[u8]) -> Result<Vec<PackedId<'_>>> {
        let mut ids = Vec::with_capacity(bytes.len() / 16);
        while !bytes.is_empty() {
            let id;
            (id, bytes) = postcard::take_from_bytes(bytes).map_err(damaged)?;
            ids.push(id);
        }
        Ok(ids)
    }
}

/// By the start of the window, and the series.
pub(super) type Cells<T> = HashMap<(u32, SeriesId), T>;

#[derive(Default)]
pub struct Delta {
    /// Days hold leaves and hours hold events. Each list has one user number for each event.
    pub(super) user_days: Cells<Vec<u32>>,
    pub(super) user_hours: Cells<Vec<u32>>,
    pub(super) traffic_days: Cells<VisitMarks>,
    pub(super) traffic_hours: Cells<VisitMarks>,
    /// By minute.
    pub(super) online: HashMap<u32, Vec<u32>>,
    pub(super) pages: PageTable,
    /// Flag, user and stamp.
    pub(super) flags: Vec<(SeriesId, u32, u64)>,
    pub(super) claims: Vec<(super::Key, Claimed)>,
    /// The days of its events, by the dimensions with which they were read.
    pub(super) days: BTreeMap<BTreeSet<String>, DayBits>,
    pub(super) fact_bytes: usize,

    pub new_ids: Vec<IdPage>,
    /// How many users and series the store knows with this delta.
    pub users: u32,
    pub series: u32,
    /// The second of the newest event.
    pub newest: Option<i64>,
    pub counts: Counts,
    pub rejected: VecDeque<Rejected>,
    pub positions: BTreeMap<Vec<u8>, Vec<u8>>,
    pub has_renamed_pages: bool,
    pub imported: Vec<ImportedBlock>,
    pub exclusions: BTreeSet<String>,
    pub projects: BTreeSet<Project>,
    pub command: Option<Command>,
}

impl Delta {
    /// Roughly the memory that this takes until it is committed.
    pub fn bytes(&self) -> usize {
        self.fact_bytes
            + (self.user_days.len() + self.user_hours.len()) * 300
            + (self.traffic_days.len() + self.traffic_hours.len()) * 1000
            + self.pages.bytes
            + self.new_ids.len() * IdPage::FULL_BYTES
    }

    pub fn activity_days(&self) -> Option<Days> {
        span(&self.user_days)
    }

    pub fn visit_days(&self) -> Option<Days> {
        span(&self.traffic_days)
    }

    pub fn coverage(&self) -> Coverage {
        let mut coverage = Coverage::default();
        for (dimensions, bits) in &self.days {
            coverage.add(dimensions, &bits.days());
        }
        coverage
    }

    pub fn has_flags(&self) -> bool {
        !self.flags.is_empty()
    }

    pub fn has_online(&self) -> bool {
        !self.online.is_empty()
    }
}

fn span<T>(cells: &Cells<T>) -> Option<Days> {
    cells.keys().map(|&(day, _)| Days::one(day.into())).reduce(Days::spanning)
}
