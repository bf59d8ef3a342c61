//! On how many days users were active.

use croaring::Bitmap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::merge::Truncatable;
use super::segment::{Narrowing, Segment};
use super::select::Filter;
use super::{Context, Figure, Name, Question, Range, Reader, Spec, help, is_false, tally};
use crate::calendar::{Days, Period};
use crate::cell::{CellKind, Users};
use crate::error::{Result, unless_unknown};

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
}

pub struct Stickiness {
    days: Days,
    filter: Filter,
    segment: Option<Segment>,
}

#[derive(Serialize, JsonSchema)]
pub struct StickinessRow {
    pub days: usize,
    pub users: Figure,
}

#[derive(Serialize, JsonSchema)]
pub struct StickinessAnswer {
    pub rows: Vec<StickinessRow>,
    #[serde(skip_serializing_if = "is_false")]
    pub truncated: bool,
}

impl Stickiness {
    /// How many users have one day, how many two, and so on.
    fn histogram(&self, reader: &Reader, narrowing: &Narrowing) -> Result<Vec<u64>> {
        // Even a count of nobody is unknown if the segment is.
        let nobody = narrowing.count(&Bitmap::new())?;
        let mut users = vec![nobody; self.days.count()];
        for tally in tally::by_active_days(reader, &reader.select(CellKind::Users, &self.filter), self.days)? {
            users[tally.days as usize - 1] = narrowing.count(&tally.users)?;
        }
        Ok(users)
    }
}

impl Question for Stickiness {
    const SPEC: Spec = Spec::new("stickiness", "How many users were active on exactly one day, two days, and so on");
    type Request = StickinessRequest;
    type Partial = Truncatable<Option<Vec<u64>>>;
    type Answer = StickinessAnswer;

    fn plan(request: &StickinessRequest, context: &Context) -> Result<Self> {
        Ok(Self {
            filter: Filter::new(&request.event, &request.conditions, Period::Day, context)?,
            days: request.range.days(context)?,
            segment: Segment::narrowing(&request.segment, context)?,
        })
    }

    fn names(&self) -> Vec<Name> {
        self.segment.iter().flat_map(Segment::names).chain(self.filter.names()).collect()
    }

    fn partial(&self, reader: &Reader) -> Result<Self::Partial> {
        let narrowing = Narrowing::new(self.segment.as_ref(), reader)?;
        Ok(Truncatable {
            value: unless_unknown(self.histogram(reader, &narrowing))?,
            truncated: narrowing.truncated || reader.is_truncated::<Users>(&self.filter, None, self.days)?,
        })
    }

    fn finish(self, merged: Self::Partial, _: &Context) -> Result<StickinessAnswer> {
        let mut rows = Vec::new();
        for days in 1..=self.days.count() {
            rows.push(StickinessRow { days, users: merged.value.as_ref().map(|users| users[days - 1]) });
        }
        Ok(StickinessAnswer { rows, truncated: merged.truncated })
    }
}
