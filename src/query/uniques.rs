//! How many different visitors, addresses or devices there were.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::pages::{PageTraffic, Views};
use super::select::{Filter, grouping};
use super::trend::{Trend, TrendPlan};
use super::{Context, Figure, Merge, Name, Question, Range, Reader, Spec, help, is_false};
use crate::calendar::Period;
use crate::cell::{Traffic, Users};
use crate::error::{Result, invalid, unless_unknown};
use crate::event::asked_pages;
use crate::limits;
use crate::shape::Who;
use crate::sketch::Sketch;

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct UniquesRequest {
    #[serde(default)]
    #[schemars(description = help::PERIOD)]
    pub period: Period,
    #[serde(flatten)]
    pub range: Range,
    #[serde(default)]
    #[schemars(description = help::OF)]
    pub of: Of,
    #[schemars(description = help::EVENT)]
    pub event: Option<String>,
    /// Only the visitors of any of these pages
    #[serde(default, rename = "page")]
    pub pages: Vec<String>,
    #[serde(default, rename = "where")]
    #[schemars(description = help::WHERE)]
    pub conditions: Vec<String>,
    #[schemars(description = help::BY_DIMENSION)]
    pub by: Option<String>,
    #[schemars(description = help::WHO)]
    pub who: Option<Who>,
}

/// What is counted.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Of {
    #[default]
    Visitor,
    Ip,
    Device,
    User,
}

impl Of {
    /// In the order of a traffic cell's sketches.
    pub const SKETCHED: [Self; 3] = [Self::Visitor, Self::Ip, Self::Device];

    /// Which of a traffic cell's sketches counts it.
    pub(super) fn sketch(self) -> Option<usize> {
        Self::SKETCHED.iter().position(|&of| of == self)
    }

    /// Sketches count ids as they were sent, whatever `who` says.
    pub(super) fn who(self, asked: Option<Who>, context: &Context) -> Result<Option<Who>> {
        if self == Self::User { context.who(asked).map(Some) } else { Ok(None) }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Visitor => "visitor",
            Self::Ip => "ip",
            Self::Device => "device",
            Self::User => "user",
        }
    }
}

/// An exact count or a sketch; the other stays empty.
#[derive(Default, Serialize, Deserialize)]
pub struct Distinct {
    exact: u64,
    sketch: Sketch,
}

impl Distinct {
    pub fn exact(exact: u64) -> Self {
        Self { exact, sketch: Sketch::default() }
    }

    /// The sketch itself is kept only where another shard's has to be merged into it.
    pub fn sketched(sketch: &Sketch, reader: &Reader) -> Result<Self> {
        if reader.is_only_shard() {
            return Ok(Self::exact(sketch.estimate()));
        }
        reader.memory.add(sketch.heap_bytes())?;
        Ok(Self { exact: 0, sketch: sketch.clone() })
    }

    pub fn count(&self) -> u64 {
        self.exact + self.sketch.estimate()
    }
}

impl Merge for Distinct {
    fn merge(&mut self, other: Self) {
        self.exact += other.exact;
        self.sketch.merge(&other.sketch);
    }
}

#[derive(Serialize, Deserialize)]
pub struct VisitCounts {
    uniques: Distinct,
    views: u64,
}

impl Merge for VisitCounts {
    fn merge(&mut self, other: Self) {
        self.uniques.merge(other.uniques);
        self.views += other.views;
    }
}

pub struct Uniques {
    trend: TrendPlan,
    of: Of,
    pages: BTreeSet<String>,
    who: Option<Who>,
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

fn visits(counts: Option<&VisitCounts>) -> Visits {
    Visits { uniques: counts.map(|counts| counts.uniques.count()), views: counts.map(|counts| counts.views) }
}

impl Uniques {
    fn of_pages(&self, reader: &Reader) -> Result<Trend<VisitCounts>> {
        let count = |traffic: &PageTraffic| -> Result<_> {
            Ok(VisitCounts { uniques: Distinct::sketched(&traffic.visitors, reader)?, views: traffic.views })
        };
        let views = Views::new(reader, &self.trend.filter);
        let mut overall = Vec::new();
        let mut total = Some(PageTraffic::default());
        for &window in &self.trend.windows {
            let traffic = unless_unknown(views.traffic_of(&self.pages, reader.calendar.days(window)))?;
            overall.push(traffic.as_ref().map(count).transpose()?);
            total.merge(traffic);
        }
        let total = total.as_ref().map(count).transpose()?;
        let truncated = views.is_truncated(reader.calendar.span(&self.trend.windows))?;
        Ok(Trend { overall, by_value: BTreeMap::new(), total, truncated })
    }

    /// The users come from one kind of cell, and the views from the other.
    fn of_users(&self, reader: &Reader) -> Result<Trend<VisitCounts>> {
        let users = |cell: &Users| Ok(VisitCounts { uniques: Distinct::exact(cell.members.cardinality()), views: 0 });
        let views = |cell: &Traffic| Ok(VisitCounts { uniques: Distinct::default(), views: cell.views });
        let mut trend = self.trend.read(reader, users)?;
        trend.merge(self.trend.read(reader, views)?);
        Ok(trend)
    }
}

impl Question for Uniques {
    const SPEC: Spec = Spec::new("uniques", "Unique visitors and their views in each window");
    type Request = UniquesRequest;
    type Partial = Trend<VisitCounts>;
    type Answer = UniquesAnswer;

    fn plan(request: &UniquesRequest, context: &Context) -> Result<Self> {
        let period = request.period;
        let pages: BTreeSet<String> = request.pages.iter().flat_map(|page| asked_pages(page)).collect();
        let is_filtered = request.event.is_some() || request.by.is_some();
        if !pages.is_empty() && (is_filtered || request.of != Of::Visitor || period == Period::Hour) {
            return Err(invalid(
                "page: it goes with of=visitor, a period of a day or longer, and no other filter than `where`",
            ));
        }
        let trend = TrendPlan {
            filter: Filter::new(&request.event, &request.conditions, period, context)?,
            by: grouping(&request.by, period, context)?,
            windows: request.range.windows(period, context)?,
            rolling: None,
            cell_limit: limits::SKETCH_CELLS,
        };
        Ok(Self { trend, of: request.of, who: request.of.who(request.who, context)?, pages })
    }

    fn names(&self) -> Vec<Name> {
        self.trend.filter.names()
    }

    fn who(&self) -> Option<Who> {
        self.who
    }

    fn partial(&self, reader: &Reader) -> Result<Self::Partial> {
        if !self.pages.is_empty() {
            return self.of_pages(reader);
        }
        let Some(index) = self.of.sketch() else { return self.of_users(reader) };
        self.trend.read(reader, |cell: &Traffic| {
            Ok(VisitCounts { uniques: Distinct::sketched(&cell.sketches[index], reader)?, views: cell.views })
        })
    }

    fn finish(self, trend: Self::Partial, context: &Context) -> Result<UniquesAnswer> {
        let mut rows = Vec::new();
        for row in self.trend.rows(&trend, self.trend.by.is_some())? {
            rows.push(UniquesRow {
                window: context.calendar().label(row.window),
                value: row.value.cloned(),
                visits: visits(row.figure),
                complete: context.has_ended(row.window),
            });
        }
        Ok(UniquesAnswer {
            rows,
            total: visits(trend.total.as_ref()),
            approximate: self.of != Of::User,
            truncated: trend.truncated,
        })
    }
}
