//! How many users were active.

use schemars::JsonSchema;
use serde::Serialize;

use super::merge::Trend;
use super::params::check_cells;
use super::segment::{Narrowing, Segment};
use super::select::{Filter, Selection, grouping};
use super::{Context, Figure, Name, Param, Params, Question, Reader, Spec, is_false};
use crate::calendar::{Days, Period, Window};
use crate::error::{Result, invalid};
use crate::fold::cell::Users;
use crate::limits;

pub struct Active {
    windows: Vec<Window>,
    filter: Filter,
    by: Option<String>,
    rolling: Option<usize>,
    segment: Option<Segment>,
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

impl Question for Active {
    const SPEC: Spec = Spec::new(
        "active",
        "Active users and their events in each window",
        &[
            Param::PERIOD,
            Param::FROM,
            Param::TO,
            Param::EVENT,
            Param::WHERE,
            Param::BY,
            Param::new("rolling", "Makes each daily row cover this many days, ending on it"),
            Param::SEGMENT,
        ],
    );
    /// Users and events.
    type Partial = Trend<(u64, u64)>;
    type Answer = ActiveAnswer;

    fn plan(params: &Params, context: &Context) -> Result<Self> {
        let (period, rolling) = (params.period()?, params.number("rolling", 1..=limits::ROLLING_DAYS)?);
        if rolling.is_some() && period != Period::Day {
            return Err(invalid("rolling: it needs period=day"));
        }
        Ok(Self {
            windows: params.windows(period, context)?,
            filter: Filter::from_params(params, "event", period, context)?,
            by: grouping(params, period, context)?,
            rolling,
            segment: Segment::from_param(params, "segment", context)?,
        })
    }

    fn names(&self) -> Vec<Name> {
        self.segment.iter().flat_map(Segment::names).chain(self.filter.names()).collect()
    }

    fn partial(&self, reader: &Reader) -> Result<Self::Partial> {
        let narrowing = Narrowing::new(self.segment.as_ref(), reader)?;
        let read = |selection: &Selection, window: Window| match self.rolling {
            Some(days) => reader.days(selection, Days::ending(window.start, days)),
            None => reader.window(selection, window),
        };
        let measure = |users: &Users| Ok((narrowing.count(&users.members)?, users.events));
        let mut trend = reader.trend(
            (&self.filter, self.by.as_deref(), &self.windows),
            reader.context.cell_limit,
            read,
            measure,
        )?;
        trend.truncated |= narrowing.truncated;
        if let Some(days) = self.rolling {
            let lead_in = Days::ending(self.windows[0].start, days);
            trend.truncated |= reader.is_truncated::<Users>(&self.filter, self.by.as_deref(), lead_in)?;
        }
        Ok(trend)
    }

    fn finish(self, trend: Self::Partial, context: &Context) -> Result<ActiveAnswer> {
        check_cells(trend.by_value.len() * self.windows.len(), context.cell_limit)?;
        let activity = |counts: Option<&(u64, u64)>| Activity {
            users: counts.map(|counts| counts.0),
            events: counts.map(|counts| counts.1).filter(|_| self.segment.is_none()),
        };
        let row = |(index, value, counts): (usize, Option<&String>, _)| ActiveRow {
            window: context.calendar().label(self.windows[index]),
            value: value.cloned(),
            activity: activity(counts),
            complete: context.has_ended(self.windows[index]),
        };
        let rows = trend.rows(self.by.is_some()).into_iter().map(row).collect();
        Ok(ActiveAnswer { rows, total: activity(trend.total.as_ref()), truncated: trend.truncated })
    }
}
