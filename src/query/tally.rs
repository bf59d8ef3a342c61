//! On how many days each user was active, counted for all users at once with one bitmap for each binary digit.

use croaring::Bitmap;

use super::select::Selection;
use super::{Reader, Reservation};
use crate::calendar::{Days, Window};
use crate::error::Result;
use crate::fold::cell::{Users, union};

/// The users with each number of active days, most days first. No group is empty.
pub(super) fn by_active_days(reader: &Reader, selection: &Selection, days: Days) -> Result<Vec<(u64, Bitmap)>> {
    // At most two bits a user for each digit.
    let _memory = Reservation::of(reader.outline.users as usize / 4 * days.count().max(2).ilog2() as usize)?;
    // Each digit holds back one addend, so that two are added with one carry: half the work of one by one.
    let mut digits: Vec<(Bitmap, Option<Bitmap>)> = Vec::new();
    for day in days.iter() {
        let users = reader.window::<Users>(selection, Window::day(day))?;
        if !users.members.is_empty() {
            add(&mut digits, 0, users.members.clone());
        }
    }
    let mut place = 0;
    while place < digits.len() {
        if digits[place].1.is_some() {
            add(&mut digits, place, Bitmap::new());
        }
        place += 1;
    }

    let mut groups = vec![(0, union(&digits.iter().map(|digit| &digit.0).collect::<Vec<_>>()))];
    for (digit, _) in digits.iter().rev() {
        let split =
            |(count, users): (u64, Bitmap)| [(count * 2 + 1, users.and(digit)), (count * 2, users.andnot(digit))];
        groups = groups.into_iter().flat_map(split).filter(|(_, users)| !users.is_empty()).collect();
    }
    Ok(groups.into_iter().filter(|group| group.0 > 0).collect())
}

fn add(digits: &mut Vec<(Bitmap, Option<Bitmap>)>, place: usize, mut addend: Bitmap) {
    let Some((digit, held)) = digits.get_mut(place) else { return digits.push((addend, None)) };
    let Some(other) = held.take() else { return *held = Some(addend) };
    let mut carry = addend.and(&other);
    addend ^= other;
    carry |= digit.and(&addend);
    *digit ^= addend;
    add(digits, place + 1, carry);
}
