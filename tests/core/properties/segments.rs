//! Random segments, each with the users that the model gives it.

use chrono::{Days, NaiveDate};

use super::world::{EVENTS, FRUGAL_DAYS, World};
use crate::naive::{Filter, Set};

pub struct Segment {
    pub text: String,
    pub users: Set,
}

impl World {
    /// It needs no day that has expired.
    pub fn some_segment(&mut self, depth: u8) -> Segment {
        let Segment { text, users } = self.expression(depth);
        Segment { text, users: &users - &self.naive.erased }
    }

    /// With the erased still in it.
    fn expression(&mut self, depth: u8) -> Segment {
        if depth == 0 || self.random.u8(..12) < 7 {
            return self.term();
        }
        let Segment { text: a, users: x } = self.expression(depth - 1);
        let Segment { text: b, users: y } = self.expression(depth - 1);
        let Segment { text: c, users: z } = self.term();
        match self.random.u8(..5) {
            0 => Segment { text: format!("not ({a})"), users: &self.naive.known() - &x },
            1 => Segment { text: format!("({a}) and not ({b})"), users: &x - &y },
            2 => Segment { text: format!("({a}) or ({b}) and {c}"), users: &x | &(&y & &z) },
            3 => Segment { text: format!("({a}) xor ({b}) or {c}"), users: &(&x ^ &y) | &z },
            _ => Segment { text: format!("not ({a}) and ({b}) xor {c}"), users: &(&y - &x) ^ &z },
        }
    }

    fn term(&mut self) -> Segment {
        let today = self.naive.now.date_naive();
        let from = today - Days::new(self.random.u64(..FRUGAL_DAYS));
        let to = today.min(from + Days::new(self.random.u64(..9)));
        let event = self.pick(&EVENTS);
        let user = self.some_user();
        let choice = self.random.u8(..8);

        let naive = &self.naive;
        let any = Filter::default();
        let mut filter = Filter::of_event(event);
        match choice {
            0 => Segment { text: format!("active({from}..{to})"), users: naive.users(&any, naive.between(from, to)) },
            1 => Segment { text: format!("did({event})"), users: naive.users(&filter, &naive.events) },
            2 => {
                filter.allow("platform", "ios");
                let users = naive.users(&filter, naive.between(from, to));
                Segment { text: format!("did(\"{event}\", {from}..{to}, platform=ios)"), users }
            }
            3 => {
                let mut filter = Filter::default();
                filter.allow("platform", "web");
                filter.allow("plan", "pro");
                let users = naive.users(&filter, naive.between(from, to));
                Segment { text: format!("did(*, {from}..{to}, platform=web, plan=pro)"), users }
            }
            4 => {
                let earlier = naive.users(&any, naive.between(NaiveDate::MIN, from - Days::new(1)));
                let users = &naive.users(&any, naive.between(from, to)) - &earlier;
                Segment { text: format!("new({from}..{to})"), users }
            }
            5 => {
                let mut users = naive.known();
                users.retain(|user| naive.active_days(&filter, user, from, to).len() >= 2);
                Segment { text: format!("at_least(2, {event}, {from}..{to})"), users }
            }
            6 => Segment { text: "flag(vip)".into(), users: naive.flagged("vip") },
            _ => Segment { text: format!("user({user})"), users: &naive.known() & &Set::from([user]) },
        }
    }
}
