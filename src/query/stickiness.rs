//! On how many days users were active.

use schemars::JsonSchema;
use serde::Serialize;

use super::segment::{Narrowing, Segment};
use super::select::Filter;
use super::{Context, Figure, Name, Param, Params, Question, Reader, Spec, is_false, tally};
use crate::calendar::{Days, Period};
use crate::error::{Result, unless_unknown};
use crate::fold::Space;
use crate::fold::cell::Users;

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

impl Question for Stickiness {
    const SPEC: Spec = Spec::new(
        "stickiness",
        "How many users were active on exactly one day, two days, and so on",
        &[Param::FROM, Param::TO, Param::EVENT, Param::WHERE, Param::SEGMENT],
    );
    type Partial = (Option<Vec<u64>>, bool);
    type Answer = StickinessAnswer;

    fn plan(params: &Params, context: &Context) -> Result<Self> {
        let filter = Filter::from_params(params, "event", Period::Day, context)?;
        Ok(Self { days: params.days(context)?, filter, segment: Segment::from_param(params, "segment", context)? })
    }

    fn names(&self) -> Vec<Name> {
        self.segment.iter().flat_map(Segment::names).chain(self.filter.names()).collect()
    }

    fn partial(&self, reader: &Reader) -> Result<Self::Partial> {
        let narrowing = Narrowing::new(self.segment.as_ref(), reader)?;
        let histogram = || {
            let mut users = vec![narrowing.count(&Default::default())?; self.days.count()];
            for (days, group) in tally::by_active_days(reader, &reader.select(Space::Users, &self.filter), self.days)? {
                users[days as usize - 1] = narrowing.count(&group)?;
            }
            Ok(users)
        };
        Ok((
            unless_unknown(histogram())?,
            narrowing.truncated || reader.is_truncated::<Users>(&self.filter, None, self.days)?,
        ))
    }

    fn finish(self, (users, truncated): Self::Partial, _: &Context) -> Result<StickinessAnswer> {
        let row = |days| StickinessRow { days, users: users.as_ref().map(|users| users[days - 1]) };
        Ok(StickinessAnswer { rows: (1..=self.days.count()).map(row).collect(), truncated })
    }
}
