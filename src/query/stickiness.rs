//! On how many days users were active.

use croaring::Bitmap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::breakdown::{Breakdown, Slice, Sliced};
use super::merge::Truncatable;
use super::segment::{Narrowing, Segment};
use super::select::Filter;
use super::{Context, Figure, Name, Question, Range, Reader, Spec, help, is_false, tally};
use crate::calendar::{Days, Period};
use crate::cell::{CellKind, Users};
use crate::error::{Result, unless_unknown};
use crate::shape::Who;

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct StickinessRequest {
    #[serde(flatten)]
    pub range: Range,
    #[schemars(description = help::EVENT)]
    pub event: Option<String>,
    #[serde(default, rename = "where")]
    #[schemars(description = help::WHERE)]
    pub conditions: Vec<String>,
    #[schemars(description = help::SEGMENT)]
    pub segment: Option<String>,
    #[schemars(description = help::BY)]
    pub by: Option<String>,
    #[schemars(description = help::WHO)]
    pub who: Option<Who>,
}

pub struct Stickiness {
    days: Days,
    filter: Filter,
    segment: Option<Segment>,
    by: Option<Breakdown>,
    who: Who,
}

#[derive(Serialize, JsonSchema)]
pub struct StickinessRow {
    pub days: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub value: Option<String>,
    pub users: Figure,
}

#[derive(Serialize, JsonSchema)]
pub struct StickinessAnswer {
    pub rows: Vec<StickinessRow>,
    #[serde(skip_serializing_if = "is_false")]
    pub truncated: bool,
}

/// How many users have one day, how many two, and so on.
type Histogram = Truncatable<Vec<Figure>>;

impl Slice for Histogram {
    fn cells(&self) -> usize {
        self.value.len()
    }

    fn has_anybody(&self) -> bool {
        self.value.iter().any(|&users| users > Some(0))
    }

    fn knows_less_than(&self, overall: &Self) -> bool {
        self.value[0].is_none() && overall.value[0].is_some()
    }
}

impl Stickiness {
    fn count(&self, reader: &Reader, filter: &Filter, narrowing: &Narrowing) -> Result<Vec<u64>> {
        // Even a count of nobody is unknown if the segment is.
        let nobody = narrowing.count(&Bitmap::new())?;
        let mut users = vec![nobody; self.days.count()];
        for tally in tally::by_active_days(reader, &reader.select(CellKind::Users, filter), self.days)? {
            users[tally.days as usize - 1] = narrowing.count(&tally.users)?;
        }
        Ok(users)
    }

    fn histogram(&self, reader: &Reader, filter: &Filter, narrowing: &Narrowing) -> Result<Histogram> {
        let value = match unless_unknown(self.count(reader, filter, narrowing))? {
            Some(users) => users.into_iter().map(Some).collect(),
            None => vec![None; self.days.count()],
        };
        Ok(Truncatable {
            value,
            truncated: narrowing.truncated || reader.is_truncated::<Users>(filter, None, self.days)?,
        })
    }
}

impl Question for Stickiness {
    const SPEC: Spec = Spec::new("stickiness", "How many users were active on exactly one day, two days, and so on");
    type Request = StickinessRequest;
    type Partial = Sliced<Histogram>;
    type Answer = StickinessAnswer;

    fn plan(request: &StickinessRequest, context: &Context) -> Result<Self> {
        Ok(Self {
            filter: Filter::new(&request.event, &request.conditions, Period::Day, context)?,
            days: request.range.days(context)?,
            segment: Segment::narrowing(&request.segment, context)?,
            by: Breakdown::new(&request.by, Period::Day, context)?,
            who: context.who(request.who)?,
        })
    }

    fn names(&self) -> Vec<Name> {
        self.segment
            .iter()
            .flat_map(Segment::names)
            .chain(Breakdown::name(&self.by))
            .chain(self.filter.names())
            .collect()
    }

    fn who(&self) -> Option<Who> {
        Some(self.who)
    }

    fn partial(&self, reader: &Reader) -> Result<Self::Partial> {
        let narrowing = Narrowing::new(self.segment.as_ref(), reader)?;
        Breakdown::read(&self.by, reader, &self.filter, &narrowing, |filter, narrowing| {
            self.histogram(reader, filter, narrowing)
        })
    }

    fn finish(self, merged: Self::Partial, context: &Context) -> Result<StickinessAnswer> {
        let slices = merged.slices(&self.by, context)?;
        let mut rows = Vec::new();
        for (index, overall) in merged.overall.value.iter().enumerate() {
            for &(value, slice) in &slices {
                rows.push(StickinessRow {
                    days: index + 1,
                    value: value.cloned(),
                    users: overall.and(slice.value[index]),
                });
            }
        }
        Ok(StickinessAnswer {
            rows,
            truncated: merged.overall.truncated || slices.iter().any(|(_, slice)| slice.truncated),
        })
    }
}
