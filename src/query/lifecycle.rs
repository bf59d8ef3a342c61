//! Who is new, who came back, and who stayed away.

use schemars::JsonSchema;
use serde::Serialize;

use super::segment::{Narrowing, Segment};
use super::select::Filter;
use super::{Context, Figure, Name, Param, Params, Question, Reader, Spec, is_false};
use crate::calendar::Window;
use crate::error::{Result, unless_unknown};
use crate::fold::Space;

pub struct Lifecycle {
    windows: Vec<Window>,
    filter: Filter,
    segment: Option<Segment>,
}

#[derive(Serialize, JsonSchema)]
pub struct LifecycleRow {
    pub window: String,
    pub new: Figure,
    pub returning: Figure,
    pub resurrected: Figure,
    /// Null where the window begins after the newest event.
    pub dormant: Figure,
    pub complete: bool,
}

impl LifecycleRow {
    pub const STATES: [&str; 4] = ["new", "returning", "resurrected", "dormant"];

    pub fn states(&self) -> impl Iterator<Item = (&'static str, Figure)> + use<> {
        Self::STATES.into_iter().zip([self.new, self.returning, self.resurrected, self.dormant])
    }
}

#[derive(Serialize, JsonSchema)]
pub struct LifecycleAnswer {
    pub rows: Vec<LifecycleRow>,
    #[serde(skip_serializing_if = "is_false")]
    pub truncated: bool,
}

impl Question for Lifecycle {
    const SPEC: Spec = Spec::new(
        "lifecycle",
        "New, returning, resurrected and dormant users in each window",
        &[Param::PERIOD, Param::FROM, Param::TO, Param::EVENT, Param::WHERE, Param::SEGMENT],
    );
    /// The four states of each window, and whether the answer is truncated.
    type Partial = (Vec<Vec<Figure>>, bool);
    type Answer = LifecycleAnswer;

    fn plan(params: &Params, context: &Context) -> Result<Self> {
        let period = params.period()?;
        Ok(Self {
            windows: params.windows(period, context)?,
            filter: Filter::from_params(params, "event", period, context)?,
            segment: Segment::from_param(params, "segment", context)?,
        })
    }

    fn names(&self) -> Vec<Name> {
        self.segment.iter().flat_map(Segment::names).chain(self.filter.names()).collect()
    }

    fn partial(&self, reader: &Reader) -> Result<Self::Partial> {
        let narrowing = Narrowing::new(self.segment.as_ref(), reader)?;
        let selection = reader.select(Space::Users, &self.filter);
        let matching =
            |window| unless_unknown(reader.window(&selection, window).and_then(|users| narrowing.apply(users)));
        let before = reader.calendar.previous(self.windows[0]);
        let (mut previous, mut rows) = (matching(before)?, Vec::new());
        for (&window, firsts) in self.windows.iter().zip(reader.firsts(&self.filter, &self.windows)) {
            let (current, mut row) = (matching(window)?, vec![None; 4]);
            if let Some((current, firsts)) = current.as_ref().zip(unless_unknown(firsts)?) {
                let new = current.members.and_cardinality(&firsts);
                row[0] = Some(new);
                if let Some(previous) = &previous {
                    let returning = current.members.and_cardinality(&previous.members);
                    let (now, then) = (current.members.cardinality(), previous.members.cardinality());
                    row[1..].copy_from_slice(&[returning, now - new - returning, then - returning].map(Some));
                }
            }
            rows.push(row);
            previous = current;
        }
        let days = reader.span(&self.windows).spanning(reader.calendar.days(before));
        Ok((rows, narrowing.truncated || reader.are_firsts_truncated(&self.filter, days)?))
    }

    fn finish(self, (rows, truncated): Self::Partial, context: &Context) -> Result<LifecycleAnswer> {
        let row = |(window, states): (Window, Vec<Figure>)| LifecycleRow {
            window: context.calendar().label(window),
            new: states[0],
            returning: states[1],
            resurrected: states[2],
            dormant: states[3].filter(|_| context.has_reached(window)),
            complete: context.has_ended(window),
        };
        Ok(LifecycleAnswer { rows: self.windows.into_iter().zip(rows).map(row).collect(), truncated })
    }
}
