//! How two stretches of time overlap.

use std::sync::Arc;

use chrono::DateTime;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::select::Filter;
use super::uniques::{Distinct, Of};
use super::{Context, Figure, Merge, Name, Question, Reader, Spec, help, ratio};
use crate::calendar::{DAY, Days, Period, Window};
use crate::cell::{Traffic, Users};
use crate::error::{Result, unless_unknown};
use crate::shape::Who;
use crate::store::WindowCell;

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct CompareRequest {
    /// A window, such as 2026-03, or from..to
    pub a: String,
    /// The same, for the other side
    pub b: String,
    #[serde(default)]
    #[schemars(description = help::OF)]
    pub of: Of,
    #[schemars(description = help::WHO)]
    pub who: Option<Who>,
}

#[derive(Clone, Copy)]
enum Side {
    Hour(Window),
    Days(Days),
}

impl Side {
    fn parse(text: &str, context: &Context) -> Result<Self> {
        let calendar = context.calendar();
        // In a URL, an offset's `+` arrives as a space.
        if let Ok(time) = DateTime::parse_from_str(&text.replace(' ', "+"), "%Y-%m-%dT%H:%M%:z")
            && Days::ALL.contains(time.timestamp() / DAY)
        {
            return Ok(Self::Hour(calendar.window_at(Period::Hour, time.timestamp())));
        }
        Ok(Self::Days(calendar.parse_range(text, context.today())?))
    }

    fn read<T: WindowCell>(self, reader: &Reader) -> Result<Option<Arc<T>>> {
        let selection = reader.select(T::KIND, &Filter::default());
        unless_unknown(match self {
            Self::Hour(hour) => reader.window(&selection, hour),
            Self::Days(days) => reader.days(&selection, days),
        })
    }
}

#[derive(Serialize, Deserialize)]
pub struct Sides {
    a: Option<Distinct>,
    b: Option<Distinct>,
    union: Option<Distinct>,
}

impl Merge for Sides {
    fn merge(&mut self, other: Self) {
        self.a.merge(other.a);
        self.b.merge(other.b);
        self.union.merge(other.union);
    }
}

pub struct Compare {
    a: Side,
    b: Side,
    of: Of,
    who: Option<Who>,
}

#[derive(Serialize, JsonSchema)]
pub struct Comparison {
    pub a: Figure,
    pub b: Figure,
    pub union: Figure,
    pub overlap: Figure,
    /// Over the larger side.
    pub overlap_rate: Option<f64>,
    /// (b − a) / a.
    pub growth_rate: Option<f64>,
    pub approximate: bool,
}

impl Compare {
    fn measure<T: WindowCell>(&self, reader: &Reader, distinct: impl Fn(&T) -> Result<Distinct>) -> Result<Sides> {
        let a = self.a.read::<T>(reader)?;
        let b = self.b.read::<T>(reader)?;
        let union = a.as_deref().zip(b.as_deref()).map(|(a, b)| T::sum(&[a, b]));
        let measured = |cell: Option<&T>| cell.map(&distinct).transpose();
        Ok(Sides { a: measured(a.as_deref())?, b: measured(b.as_deref())?, union: measured(union.as_ref())? })
    }
}

impl Question for Compare {
    const SPEC: Spec = Spec::new("compare", "The visitors or users of two windows, and how many they share");
    type Request = CompareRequest;
    type Partial = Sides;
    type Answer = Comparison;

    fn plan(request: &CompareRequest, context: &Context) -> Result<Self> {
        Ok(Self {
            a: Side::parse(&request.a, context).map_err(|error| error.about("a"))?,
            b: Side::parse(&request.b, context).map_err(|error| error.about("b"))?,
            of: request.of,
            who: request.of.who(request.who, context)?,
        })
    }

    fn names(&self) -> Vec<Name> {
        Vec::new()
    }

    fn who(&self) -> Option<Who> {
        self.who
    }

    fn partial(&self, reader: &Reader) -> Result<Sides> {
        match self.of.sketch() {
            Some(index) => self.measure(reader, |cell: &Traffic| Distinct::sketched(&cell.sketches[index], reader)),
            None => self.measure(reader, |cell: &Users| Ok(Distinct::exact(cell.members.cardinality()))),
        }
    }

    fn finish(self, sides: Sides, _: &Context) -> Result<Comparison> {
        let mut comparison = Comparison {
            a: sides.a.as_ref().map(Distinct::count),
            b: sides.b.as_ref().map(Distinct::count),
            union: sides.union.as_ref().map(Distinct::count),
            overlap: None,
            overlap_rate: None,
            growth_rate: None,
            approximate: self.of != Of::User,
        };
        if let Comparison { a: Some(a), b: Some(b), union: Some(union), .. } = comparison {
            // Estimates need not add up, but an overlap is never larger than a side.
            let overlap = (a + b).saturating_sub(union).min(a.min(b));
            comparison.overlap = Some(overlap);
            comparison.overlap_rate = ratio(overlap, a.max(b));
            comparison.growth_rate = (a > 0).then(|| (b as f64 - a as f64) / a as f64);
        }
        Ok(comparison)
    }
}
