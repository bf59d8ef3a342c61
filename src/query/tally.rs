//! On how many days each user was active, counted for all users at once.
//!
//! Each user's count is a binary number, and each of its digits is a bitmap over all users. A day is added to all the
//! counts as by hand: digit by digit, with a carry.

use std::sync::Arc;

use croaring::Bitmap;

use super::select::Selection;
use super::{Reader, Reservation};
use crate::calendar::{Day, Days, Window};
use crate::cell::{Users, union};
use crate::error::Result;

/// The users who have one number of days.
pub(super) struct Tally {
    pub days: u64,
    pub users: Bitmap,
}

struct Digit {
    ones: Bitmap,
    /// An addend that waits for a second, so that two are added with one carry: half the work of one by one.
    waiting: Option<Bitmap>,
}

/// Most days first. No tally is empty.
pub(super) fn by_active_days(reader: &Reader, selection: &Selection, days: Days) -> Result<Vec<Tally>> {
    by_days(reader, days, |day| reader.window(selection, Window::day(day)))
}

/// The same, for any sets by day.
pub(super) fn by_days(reader: &Reader, days: Days, users_on: impl Fn(Day) -> Result<Arc<Users>>) -> Result<Vec<Tally>> {
    // At most two bits a user for each digit.
    let _memory = Reservation::of(reader.metadata.users as usize / 4 * days.count().max(2).ilog2() as usize)?;
    let mut digits: Vec<Digit> = Vec::new();
    for day in days.iter() {
        let users = users_on(day)?;
        if !users.members.is_empty() {
            add(&mut digits, 0, users.members.clone());
        }
    }
    // A carry may add a digit while they are gone through.
    let mut place = 0;
    while place < digits.len() {
        if digits[place].waiting.is_some() {
            add(&mut digits, place, Bitmap::new());
        }
        place += 1;
    }

    // Each digit, from the highest, splits the users who agree on those above it.
    let everybody = union(&digits.iter().map(|digit| &digit.ones).collect::<Vec<_>>());
    let mut tallies = vec![Tally { days: 0, users: everybody }];
    for digit in digits.iter().rev() {
        for Tally { days, users } in std::mem::take(&mut tallies) {
            tallies.push(Tally { days: days * 2 + 1, users: users.and(&digit.ones) });
            tallies.push(Tally { days: days * 2, users: users.andnot(&digit.ones) });
        }
        tallies.retain(|tally| !tally.users.is_empty());
    }
    tallies.retain(|tally| tally.days > 0);
    Ok(tallies)
}

fn add(digits: &mut Vec<Digit>, place: usize, mut addend: Bitmap) {
    let Some(digit) = digits.get_mut(place) else {
        digits.push(Digit { ones: addend, waiting: None });
        return;
    };
    let Some(other) = digit.waiting.take() else {
        digit.waiting = Some(addend);
        return;
    };
    let mut carry = addend.and(&other);
    addend ^= other;
    carry |= digit.ones.and(&addend);
    digit.ones ^= addend;
    add(digits, place + 1, carry);
}
