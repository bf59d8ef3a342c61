//! How two stretches of time overlap.

use std::sync::Arc;

use chrono::DateTime;
use schemars::JsonSchema;
use serde::Serialize;

use super::select::Filter;
use super::uniques::{Distinct, Of};
use super::{Context, Figure, Param, Params, Question, Reader, Spec, ratio};
use crate::calendar::{Days, Period, Window};
use crate::error::{Result, unless_unknown};
use crate::fold::cell::{Traffic, Users};
use crate::store::Cached;

#[derive(Clone, Copy)]
enum Side {
    Hour(Window),
    Days(Days),
}

pub struct Compare {
    sides: [Side; 2],
    of: Of,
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
    /// Each side, and their union.
    fn measure<T: Cached>(
        &self,
        reader: &Reader,
        distinct: impl Fn(&T) -> Result<Distinct>,
    ) -> Result<Vec<Option<Distinct>>> {
        let selection = reader.select(T::SPACE, &Filter::default());
        let [a, b] = self.sides.map(|side| match side {
            Side::Hour(hour) => unless_unknown::<Arc<T>>(reader.window(&selection, hour)),
            Side::Days(days) => unless_unknown(reader.days(&selection, days)),
        });
        let (a, b) = (a?, b?);
        let union = a.as_ref().zip(b.as_ref()).map(|(a, b)| Arc::new(T::sum(&[a, b])));
        [a, b, union].iter().map(|cell| cell.as_deref().map(&distinct).transpose()).collect()
    }
}

impl Question for Compare {
    const SPEC: Spec = Spec::new(
        "compare",
        "The visitors or users of two windows, and how many they share",
        &[
            Param::new("a", "A window, such as 2026-03, or from..to").required(),
            Param::new("b", "The same, for the other side").required(),
            Param::OF,
        ],
    );
    type Partial = Vec<Option<Distinct>>;
    type Answer = Comparison;

    fn plan(params: &Params, context: &Context) -> Result<Self> {
        let side = |name| {
            let (text, calendar) = (params.get(name).unwrap_or_default(), context.calendar());
            // In a URL, an offset's `+` arrives as a space.
            match DateTime::parse_from_str(&text.replace(' ', "+"), "%Y-%m-%dT%H:%M%:z") {
                Ok(time) if Days::ALL.contains(time.timestamp() / crate::calendar::DAY) => {
                    Ok(Side::Hour(calendar.window_at(Period::Hour, time.timestamp())))
                }
                _ => calendar.parse_range(text, context.today()).map(Side::Days).map_err(|error| error.about(name)),
            }
        };
        Ok(Self { sides: [side("a")?, side("b")?], of: Of::from_params(params)? })
    }

    fn partial(&self, reader: &Reader) -> Result<Self::Partial> {
        match self.of {
            Of::User => self.measure(reader, |cell: &Users| Ok(Distinct::exact(cell.members.cardinality()))),
            Of::Sketch(of) => self.measure(reader, |cell: &Traffic| Distinct::sketched(&cell.sketches[of], reader)),
        }
    }

    fn finish(self, merged: Self::Partial, _: &Context) -> Result<Comparison> {
        let [a, b, union] = [0, 1, 2].map(|index| merged[index].as_ref().map(Distinct::count));
        let both = a.zip(b);
        let overlap = both.zip(union).map(|((a, b), union)| (a + b).saturating_sub(union).min(a.min(b)));
        Ok(Comparison {
            a,
            b,
            union,
            overlap,
            overlap_rate: both.zip(overlap).and_then(|((a, b), overlap)| ratio(overlap, a.max(b))),
            growth_rate: both.filter(|&(a, _)| a > 0).map(|(a, b)| (b as f64 - a as f64) / a as f64),
            approximate: self.of != Of::User,
        })
    }
}
