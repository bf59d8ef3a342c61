//! Where one user's check-in for a date stands. Two readings around a commit tell who was first.

use serde::{Deserialize, Serialize};

use super::dates::Dates;
use super::{Context, Merge, Name, Question, Reader, Spec};
use crate::calendar::Day;
use crate::error::{Kind, Result, invalid};

#[derive(Serialize, Deserialize)]
pub struct CheckinRequest {
    pub id: String,
    pub event: String,
    pub date: Day,
}

pub struct CheckinState {
    id: String,
    event: String,
    date: Day,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Standing {
    pub is_active: bool,
    /// The nonce of the date's first claim.
    pub claim: Option<u64>,
    is_erased: bool,
    /// The event would be counted without its name.
    lacks_room: bool,
}

impl Merge for Standing {
    fn merge(&mut self, other: Self) {
        self.is_active |= other.is_active;
        self.claim = self.claim.or(other.claim);
        self.is_erased |= other.is_erased;
        self.lacks_room |= other.lacks_room;
    }
}

impl Question for CheckinState {
    const SPEC: Spec = Spec::internal("checkin-state");
    type Request = CheckinRequest;
    type Partial = Standing;
    type Answer = Standing;

    fn plan(request: &CheckinRequest, _: &Context) -> Result<Self> {
        Ok(Self { id: request.id.clone(), event: request.event.clone(), date: request.date })
    }

    fn names(&self) -> Vec<Name> {
        Vec::new()
    }

    fn partial(&self, reader: &Reader) -> Result<Standing> {
        let store = &reader.snapshot.store;
        let lacks_room = !store.series.read().has_room_for(&self.event, reader.context.series_budget);
        let Some(user) = reader.user(&self.id)? else {
            let is_erased = reader.snapshot.user_number(store.manifest.hash_key.fingerprint(&self.id))?.is_some();
            return Ok(Standing { is_erased, lacks_room, ..Standing::default() });
        };
        let is_active = Dates::new(&Some(self.event.clone()), reader).has(self.date, user, reader)?;
        Ok(Standing {
            is_active,
            claim: reader.snapshot.claim(&self.event, user, self.date)?,
            is_erased: false,
            lacks_room,
        })
    }

    fn finish(self, standing: Standing, _: &Context) -> Result<Standing> {
        if standing.is_erased {
            return Err(Kind::NotFound.error("that user was erased"));
        }
        if standing.lacks_room && !standing.is_active {
            return Err(invalid(format!(
                "event: the store has limits.series event names, and no room for {:?}",
                self.event
            )));
        }
        Ok(standing)
    }
}
