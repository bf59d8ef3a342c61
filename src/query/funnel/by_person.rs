//! Puts the hits of one bucket together by person.

use std::ops::Range;

use super::walk::{Hit, PERSON_BITS};

const PEOPLE: usize = 1 << PERSON_BITS;
/// More are sorted where they are, as they are not to be held twice.
const MOST_MOVED: usize = 1 << 21;

/// Somebody with a hit of the first step.
pub struct Entrant<'a> {
    pub number: u32,
    /// Nobody gets past a step of which they have no hit. This is how many steps come before the first such.
    pub steps: usize,
    pub hits: &'a mut [Hit],
}

pub struct ByPerson {
    hits: Vec<Hit>,
    /// By person, where their hits are, and a bit for each step that those match.
    places: Vec<Range<u32>>,
    step_bits: [u16; PEOPLE],
}

impl ByPerson {
    /// Hits are counted first, so each is moved once.
    pub fn new(parts: Vec<Vec<Hit>>) -> Self {
        let mut counts = [0_u32; PEOPLE];
        let mut step_bits = [0; PEOPLE];
        for hit in parts.iter().flatten() {
            counts[hit.person_bits() as usize] += 1;
            step_bits[hit.person_bits() as usize] |= hit.step_bits();
        }
        let mut places = Vec::with_capacity(PEOPLE);
        let mut end = 0;
        for count in counts {
            places.push(end..end + count);
            end += count;
        }
        let hits = if end as usize > MOST_MOVED { sorted(parts) } else { moved(&parts, &places) };
        Self { hits, places, step_bits }
    }

    /// Numbers them within the bucket, and leaves their hits in no order.
    #[inline]
    pub fn for_each<E>(&mut self, mut each: impl FnMut(Entrant) -> Result<(), E>) -> Result<(), E> {
        // Sorted by how far they may get, people take the same branches as those before them.
        let mut entrants: Vec<u32> =
            (0..PEOPLE as u32).filter(|&person| self.step_bits[person as usize] & 1 == 1).collect();
        radsort::sort_by_key(&mut entrants, |&person| {
            let steps = self.step_bits[person as usize].trailing_ones().min(3) as u8;
            steps << 4 | self.places[person as usize].len().min(15) as u8
        });
        for number in entrants {
            let Range { start, end } = self.places[number as usize];
            let steps = self.step_bits[number as usize].trailing_ones() as usize;
            each(Entrant { number, steps, hits: &mut self.hits[start as usize..end as usize] })?;
        }
        Ok(())
    }
}

fn moved(parts: &[Vec<Hit>], places: &[Range<u32>]) -> Vec<Hit> {
    let mut next: [u32; PEOPLE] = std::array::from_fn(|person| places[person].start);
    let mut hits = vec![Hit { key: 0, value: 0 }; places[PEOPLE - 1].end as usize];
    for &hit in parts.iter().flatten() {
        let place = &mut next[hit.person_bits() as usize];
        hits[*place as usize] = hit;
        *place += 1;
    }
    hits
}

fn sorted(parts: Vec<Vec<Hit>>) -> Vec<Hit> {
    let mut parts = parts.into_iter();
    let mut all = parts.next().unwrap_or_default();
    for part in parts {
        all.extend(part);
    }
    all.sort_unstable_by_key(|hit| hit.key);
    all
}
