//! How many different visitors, addresses or devices there were.

use std::collections::BTreeSet;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::merge::Trend;
use super::params::check_cells;
use super::select::{Filter, Selection, grouping};
use super::{Context, Figure, Merge, Name, Param, Params, Question, Reader, Spec, is_false, pages};
use crate::calendar::{Period, Window};
use crate::error::{Result, invalid, unless_unknown};
use crate::event::clean_page;
use crate::fold::cell::{Traffic, Users};
use crate::limits;
use crate::sketch::Sketch;

/// What is counted: one of a traffic cell's sketches, or users.
#[derive(Clone, Copy, PartialEq)]
pub enum Of {
    Sketch(usize),
    User,
}

impl Of {
    pub const NAMES: [&str; 4] = ["visitor", "ip", "device", "user"];
    const VISITOR: Self = Self::Sketch(0);

    pub fn from_params(params: &Params) -> Result<Self> {
        let choice = params.choice("of", &Self::NAMES)?.unwrap_or(0);
        Ok(if Self::NAMES[choice] == "user" { Self::User } else { Self::Sketch(choice) })
    }
}

/// An exact count or a sketch; the other stays empty.
#[derive(Default, Serialize, Deserialize)]
pub struct Distinct(u64, Sketch);

impl Distinct {
    pub fn exact(count: u64) -> Self {
        Self(count, Sketch::default())
    }

    /// The sketch itself is kept only where another shard's has to be merged into it.
    pub fn sketched(sketch: &Sketch, reader: &Reader) -> Result<Self> {
        if reader.is_only_shard() {
            return Ok(Self::exact(sketch.estimate()));
        }
        reader.memory.add(sketch.heap_bytes())?;
        Ok(Self(0, sketch.clone()))
    }

    pub fn count(&self) -> u64 {
        self.0 + self.1.estimate()
    }
}

impl Merge for Distinct {
    fn merge(&mut self, other: Self) {
        self.0 += other.0;
        self.1.merge(&other.1);
    }
}

pub struct Uniques {
    windows: Vec<Window>,
    of: Of,
    filter: Filter,
    by: Option<String>,
    pages: BTreeSet<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Visits {
    pub uniques: Figure,
    pub views: Figure,
}

#[derive(Serialize, JsonSchema)]
pub struct UniquesRow {
    pub window: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub value: Option<String>,
    #[serde(flatten)]
    pub visits: Visits,
    pub complete: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct UniquesAnswer {
    pub rows: Vec<UniquesRow>,
    /// Distinct over all the windows.
    pub total: Visits,
    pub approximate: bool,
    #[serde(skip_serializing_if = "is_false")]
    pub truncated: bool,
}

impl Uniques {
    fn trend<T: crate::store::Cached>(
        &self,
        reader: &Reader,
        measure: impl Fn(&T) -> Result<(Distinct, u64)>,
    ) -> Result<Trend<(Distinct, u64)>> {
        let read = |selection: &Selection, window| -> Result<Arc<T>> { reader.window(selection, window) };
        reader.trend((&self.filter, self.by.as_deref(), &self.windows), limits::SKETCH_CELLS, read, measure)
    }

    fn of_pages(&self, reader: &Reader) -> Result<Trend<(Distinct, u64)>> {
        let distinct = |row: &Option<(Sketch, u64)>| -> Result<_> {
            let Some((visitors, views)) = row else { return Ok(None) };
            Ok(Some((Distinct::sketched(visitors, reader)?, *views)))
        };
        let (mut overall, mut total) = (Vec::new(), Some((Sketch::default(), 0)));
        for &window in &self.windows {
            let row = unless_unknown(pages::visitors_of(reader, &self.pages, reader.calendar.days(window)))?;
            overall.push(distinct(&row)?);
            total.merge(row);
        }
        Ok(Trend { overall, by_value: Default::default(), total: distinct(&total)?, truncated: false })
    }
}

impl Question for Uniques {
    const SPEC: Spec = Spec::new(
        "uniques",
        "Unique visitors and their views in each window",
        &[
            Param::PERIOD,
            Param::FROM,
            Param::TO,
            Param::OF,
            Param::EVENT,
            Param::new("page", "Only the visitors of any of these pages").repeating(),
            Param::WHERE,
            Param::BY,
        ],
    );
    type Partial = Trend<(Distinct, u64)>;
    type Answer = UniquesAnswer;

    fn plan(params: &Params, context: &Context) -> Result<Self> {
        let (period, of) = (params.period()?, Of::from_params(params)?);
        let pages: BTreeSet<String> = params.all("page").map(|page| clean_page(page).into()).collect();
        let is_filtered = ["event", "where", "by"].iter().any(|name| params.get(name).is_some());
        if !pages.is_empty() && (is_filtered || of != Of::VISITOR || period == Period::Hour) {
            return Err(invalid("page: it goes with of=visitor, a period of a day or longer, and no other filter"));
        }
        let (filter, by) = (Filter::from_params(params, "event", period, context)?, grouping(params, period, context)?);
        Ok(Self { windows: params.windows(period, context)?, of, filter, by, pages })
    }

    fn names(&self) -> Vec<Name> {
        self.filter.names()
    }

    fn partial(&self, reader: &Reader) -> Result<Self::Partial> {
        match self.of {
            _ if !self.pages.is_empty() => self.of_pages(reader),
            Of::Sketch(of) => {
                self.trend(reader, |cell: &Traffic| Ok((Distinct::sketched(&cell.sketches[of], reader)?, cell.views)))
            }
            Of::User => {
                let mut trend =
                    self.trend(reader, |cell: &Users| Ok((Distinct::exact(cell.members.cardinality()), 0)))?;
                trend.merge(self.trend(reader, |cell: &Traffic| Ok((Distinct::default(), cell.views)))?);
                Ok(trend)
            }
        }
    }

    fn finish(self, trend: Self::Partial, context: &Context) -> Result<UniquesAnswer> {
        check_cells(trend.by_value.len() * self.windows.len(), limits::SKETCH_CELLS)?;
        let visits = |cell: Option<&(Distinct, u64)>| Visits {
            uniques: cell.map(|cell| cell.0.count()),
            views: cell.map(|cell| cell.1),
        };
        let row = |(index, value, cell): (usize, Option<&String>, _)| UniquesRow {
            window: context.calendar().label(self.windows[index]),
            value: value.cloned(),
            visits: visits(cell),
            complete: context.has_ended(self.windows[index]),
        };
        let rows = trend.rows(self.by.is_some()).into_iter().map(row).collect();
        Ok(UniquesAnswer {
            rows,
            total: visits(trend.total.as_ref()),
            approximate: self.of != Of::User,
            truncated: trend.truncated,
        })
    }
}
