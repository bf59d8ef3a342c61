//! How many users were active.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::breakdown::{Breakdown, Slice};
use super::segment::{Narrowing, Segment};
use super::select::Filter;
use super::trend::{Trend, TrendPlan};
use super::{Context, Figure, Merge, Name, Question, Range, Reader, Spec, help, is_false};
use crate::calendar::Period;
use crate::cell::Users;
use crate::error::{Result, invalid};
use crate::limits;
use crate::shape::Who;

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct ActiveRequest {
    #[serde(default)]
    #[schemars(description = help::PERIOD)]
    pub period: Period,
    #[serde(flatten)]
    pub range: Range,
    #[schemars(description = help::EVENT)]
    pub event: Option<String>,
    #[serde(default, rename = "where")]
    #[schemars(description = help::WHERE)]
    pub conditions: Vec<String>,
    #[schemars(description = help::BY)]
    pub by: Option<String>,
    /// Makes each daily row cover this many days, ending on it
    #[schemars(range(min = 1, max = limits::ROLLING_DAYS))]
    pub rolling: Option<usize>,
    #[schemars(description = help::SEGMENT)]
    pub segment: Option<String>,
    #[schemars(description = help::WHO)]
    pub who: Option<Who>,
}

pub struct Active {
    trend: TrendPlan,
    segment: Option<Segment>,
    /// A dimension is the trend's own to break down by.
    by_trait: Option<Breakdown>,
    who: Who,
}

#[derive(Serialize, Deserialize)]
pub struct ActivityCounts {
    users: u64,
    events: u64,
}

impl Merge for ActivityCounts {
    fn merge(&mut self, other: Self) {
        self.users += other.users;
        self.events += other.events;
    }
}

#[derive(Serialize, JsonSchema)]
pub struct Activity {
    pub users: Figure,
    /// Null with `segment`, and in rows by a trait.
    pub events: Figure,
}

#[derive(Serialize, JsonSchema)]
pub struct ActiveRow {
    pub window: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub value: Option<String>,
    #[serde(flatten)]
    pub activity: Activity,
    pub complete: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct ActiveAnswer {
    pub rows: Vec<ActiveRow>,
    /// Distinct users over all the windows.
    pub total: Activity,
    #[serde(skip_serializing_if = "is_false")]
    pub truncated: bool,
}

impl Slice for Trend<ActivityCounts> {
    fn cells(&self) -> usize {
        self.overall.len()
    }

    fn has_anybody(&self) -> bool {
        self.overall.iter().flatten().any(|counts| counts.users > 0)
    }

    fn knows_less_than(&self, _: &Self) -> bool {
        false
    }
}

impl Active {
    /// Events are not kept by user, so a part of the users has no count of them.
    fn activity(counts: Option<&ActivityCounts>, is_of_everybody: bool) -> Activity {
        match counts {
            Some(counts) => Activity { users: Some(counts.users), events: is_of_everybody.then_some(counts.events) },
            None => Activity { users: None, events: None },
        }
    }
}

impl Question for Active {
    const SPEC: Spec = Spec::new("active", "Active users and their events in each window");
    type Request = ActiveRequest;
    type Partial = Trend<ActivityCounts>;
    type Answer = ActiveAnswer;

    fn plan(request: &ActiveRequest, context: &Context) -> Result<Self> {
        let period = request.period;
        if request.rolling.is_some() && period != Period::Day {
            return Err(invalid("rolling: it needs period=day"));
        }
        let mut by_trait = Breakdown::new(&request.by, period, context)?;
        let by_dimension = by_trait.take_if(|by| matches!(by, Breakdown::Dimension(_)));
        let trend = TrendPlan {
            windows: request.range.windows(period, context)?,
            filter: Filter::new(&request.event, &request.conditions, period, context)?,
            by: by_dimension.and(request.by.clone()),
            rolling: request.rolling,
            cell_limit: context.cell_limit,
        };
        Ok(Self {
            trend,
            by_trait,
            who: context.who(request.who)?,
            segment: Segment::narrowing(&request.segment, context)?,
        })
    }

    fn names(&self) -> Vec<Name> {
        self.segment
            .iter()
            .flat_map(Segment::names)
            .chain(self.trend.filter.names())
            .chain(Breakdown::name(&self.by_trait))
            .collect()
    }

    fn who(&self) -> Option<Who> {
        Some(self.who)
    }

    fn partial(&self, reader: &Reader) -> Result<Self::Partial> {
        let narrowing = Narrowing::new(self.segment.as_ref(), reader)?;
        let read = |_: &Filter, narrowing: &Narrowing| {
            self.trend.read(reader, |cell: &Users| {
                Ok(ActivityCounts { users: narrowing.count(&cell.members)?, events: cell.events })
            })
        };
        let sliced = Breakdown::read(&self.by_trait, reader, &self.trend.filter, &narrowing, read)?;
        let mut trend = sliced.overall;
        for (value, of_value) in sliced.by_value {
            trend.by_value.insert(value, of_value.overall);
        }
        trend.truncated |= narrowing.truncated;
        Ok(trend)
    }

    fn finish(self, trend: Self::Partial, context: &Context) -> Result<ActiveAnswer> {
        let mut rows = Vec::new();
        for row in self.trend.rows(&trend, self.trend.by.is_some() || self.by_trait.is_some())? {
            rows.push(ActiveRow {
                window: context.calendar().label(row.window),
                value: row.value.cloned(),
                activity: Self::activity(row.figure, self.segment.is_none() && self.by_trait.is_none()),
                complete: context.has_ended(row.window),
            });
        }
        Ok(ActiveAnswer {
            rows,
            total: Self::activity(trend.total.as_ref(), self.segment.is_none()),
            truncated: trend.truncated,
        })
    }
}
