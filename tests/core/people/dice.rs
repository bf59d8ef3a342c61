//! Seeded choices.

use fastrand::Rng;

/// Users and guests draw from the same ids.
const IDS: usize = 36;
/// So few users make most links that many others stay free to be aliases.
const LINKING_USERS: usize = 10;

pub struct Dice {
    pub random: Rng,
}

/// Ids sort as text, so 10 comes before 9. Some are UUIDs, which are stored packed.
fn id_of(number: usize) -> String {
    if number < 2 { format!("00000000-0000-4000-8000-00000000000{number}") } else { (number + 4).to_string() }
}

impl Dice {
    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())]
    }

    pub fn one_in(&mut self, chances: u8) -> bool {
        self.random.u8(..chances) == 0
    }

    pub fn id(&mut self) -> String {
        id_of(self.random.usize(..IDS))
    }

    pub fn linking_user(&mut self) -> String {
        if self.one_in(5) { self.id() } else { id_of(self.random.usize(..LINKING_USERS)) }
    }
}
