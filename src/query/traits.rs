//! Who has which value of a trait, as a question counts them.

use std::sync::Arc;

use croaring::Bitmap;

use super::Reader;
use crate::error::Result;
use crate::event::NONE;
use crate::numbering::FIRST_GUEST;
use crate::shape::Who;
use crate::store::PeopleByValue;

impl Reader<'_> {
    /// Worked out once for a question.
    pub(super) fn people_by_trait(&self, name: &str) -> Result<Arc<PeopleByValue>> {
        if let Some(known) = self.traits.borrow().get(name) {
            return Ok(known.clone());
        }
        let reserve = |bytes| {
            self.check_time()?;
            self.memory.add(bytes)
        };
        let people = self.snapshot.people_by_trait(name, self.context.rule_of_trait(name)?, &reserve)?;
        self.traits.borrow_mut().insert(name.into(), people.clone());
        Ok(people)
    }

    /// Those who have the value or, for `(none)`, who have none. The erased are left out.
    pub(super) fn with_trait(&self, name: &str, value: &str) -> Result<Bitmap> {
        let by_value = self.people_by_trait(name)?;
        if value != NONE {
            return self.as_counted(by_value.get(value).cloned().unwrap_or_default());
        }
        let with_any = crate::cell::union(&by_value.values().collect::<Vec<_>>());
        Ok(self.known_users()?.andnot(&self.as_counted(with_any)?))
    }

    /// A user has the traits and the funnels of its person.
    pub(super) fn as_counted(&self, mut people: Bitmap) -> Result<Bitmap> {
        if self.who != Who::Users {
            return Ok(people);
        }
        people.remove_range(FIRST_GUEST..);
        let follows = &self.snapshot.follows;
        let foreign = self.snapshot.foreign_users()?;
        let mut aliases = Bitmap::new();
        let mut elsewhere = 0;
        for alias in follows.linked().iter().take_while(|&number| number < FIRST_GUEST) {
            match follows.user_of(alias) {
                Some(user) if people.contains(user) => aliases.add(alias),
                Some(user) if foreign.members.contains(user) => elsewhere += 1,
                _ => {}
            }
        }
        self.notes.borrow_mut().aliases_elsewhere = elsewhere;
        self.without_erased(people | aliases)
    }
}
