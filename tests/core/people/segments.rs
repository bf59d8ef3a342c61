//! Random segments, each with the users or people that the model gives it.

use chrono::{Days, NaiveDate};

use super::dice::Dice;
use super::record::{EVENTS, FLAG, TRAITS};
use super::view::View;
use super::world::FRUGAL_DAYS;
use crate::naive::{Filter, Set};

pub struct Segment {
    pub text: String,
    pub members: Set,
}

/// It needs no day that has expired.
pub fn some_segment(dice: &mut Dice, view: &View, depth: u8) -> Segment {
    let Segment { text, members } = expression(dice, view, depth);
    Segment { text, members: &members - &view.naive.erased }
}

/// With the erased still in it.
fn expression(dice: &mut Dice, view: &View, depth: u8) -> Segment {
    if depth == 0 || dice.one_in(3) {
        return term(dice, view);
    }
    let Segment { text: a, members: x } = expression(dice, view, depth - 1);
    let Segment { text: b, members: y } = term(dice, view);
    match dice.random.u8(..5) {
        0 => Segment { text: format!("not ({a})"), members: &view.naive.known() - &x },
        1 => Segment { text: format!("{b} and not ({a})"), members: &y - &x },
        2 => Segment { text: format!("({a}) and {b}"), members: &x & &y },
        3 => Segment { text: format!("({a}) xor {b}"), members: &x ^ &y },
        _ => Segment { text: format!("({a}) or {b}"), members: &x | &y },
    }
}

fn term(dice: &mut Dice, view: &View) -> Segment {
    let naive = &view.naive;
    let today = naive.now.date_naive();
    let from = today - Days::new(dice.random.u64(..FRUGAL_DAYS));
    let to = today.min(from + Days::new(dice.random.u64(..FRUGAL_DAYS)));
    let event = dice.pick(&EVENTS);
    let any = Filter::default();
    let mut filter = Filter::of_event(event);
    match dice.random.u8(..10) {
        0 => Segment { text: format!("active({from}..{to})"), members: naive.users(&any, naive.between(from, to)) },
        1 | 2 => Segment { text: format!("did({event})"), members: naive.users(&filter, &naive.events) },
        3 => {
            filter.allow("platform", "ios");
            let members = naive.users(&filter, naive.between(from, to));
            Segment { text: format!("did({event}, {from}..{to}, platform=ios)"), members }
        }
        4 => {
            let earlier = naive.users(&any, naive.between(NaiveDate::MIN, from - Days::new(1)));
            let members = &naive.users(&any, naive.between(from, to)) - &earlier;
            Segment { text: format!("new({from}..{to})"), members }
        }
        5 => {
            let mut members = naive.known();
            members.retain(|member| naive.active_days(&any, member, from, today).len() >= 2);
            Segment { text: format!("at_least(2, *, {from}..{today})"), members }
        }
        6 => Segment { text: format!("flag({FLAG})"), members: naive.flagged(FLAG) },
        7 => {
            let user = dice.id();
            Segment { text: format!("user({user})"), members: &naive.known() & &Set::from([user]) }
        }
        _ => {
            let of = dice.pick(&TRAITS);
            let value = dice.pick(&of.values);
            Segment { text: format!("trait({}={value})", of.name), members: view.with_trait(of.name, value) }
        }
    }
}
