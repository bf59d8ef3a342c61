//! How many users were active.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::segment::{Narrowing, Segment};
use super::select::{Filter, grouping};
use super::trend::{Trend, TrendPlan};
use super::{Context, Figure, Merge, Name, Question, Range, Reader, Spec, help, is_false};
use crate::calendar::Period;
use crate::cell::Users;
use crate::error::{Result, invalid};
use crate::limits;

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
}

pub struct Active {
    trend: TrendPlan,
    segment: Option<Segment>,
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
    /// Null with `segment`.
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

impl Active {
    fn activity(&self, counts: Option<&ActivityCounts>) -> Activity {
        match counts {
            Some(counts) => {
                Activity { users: Some(counts.users), events: self.segment.is_none().then_some(counts.events) }
            }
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
        let trend = TrendPlan {
            windows: request.range.windows(period, context)?,
            filter: Filter::new(&request.event, &request.conditions, period, context)?,
            by: grouping(&request.by, period, context)?,
            rolling: request.rolling,
            cell_limit: context.cell_limit,
        };
        Ok(Self { trend, segment: Segment::narrowing(&request.segment, context)? })
    }

    fn names(&self) -> Vec<Name> {
        self.segment.iter().flat_map(Segment::names).chain(self.trend.filter.names()).collect()
    }

    fn partial(&self, reader: &Reader) -> Result<Self::Partial> {
        let narrowing = Narrowing::new(self.segment.as_ref(), reader)?;
        let count = |cell: &Users| Ok(ActivityCounts { users: narrowing.count(&cell.members)?, events: cell.events });
        let mut trend = self.trend.read(reader, count)?;
        trend.truncated |= narrowing.truncated;
        Ok(trend)
    }

    fn finish(self, trend: Self::Partial, context: &Context) -> Result<ActiveAnswer> {
        let mut rows = Vec::new();
        for row in self.trend.rows(&trend)? {
            rows.push(ActiveRow {
                window: context.calendar().label(row.window),
                value: row.value.cloned(),
                activity: self.activity(row.figure),
                complete: context.has_ended(row.window),
            });
        }
        Ok(ActiveAnswer { rows, total: self.activity(trend.total.as_ref()), truncated: trend.truncated })
    }
}
