//! Where one user's check-in stands today. Two readings around a commit tell who was first.

use serde::{Deserialize, Serialize};

use super::select::Filter;
use super::{Context, Merge, Param, Params, Question, Reader, Spec};
use crate::calendar::{Day, Window};
use crate::codec;
use crate::error::{Kind, Result, invalid};
use crate::fold::cell::{Claimed, Users};
use crate::fold::{Key, Space};

pub struct CheckinState {
    id: String,
    event: String,
    today: Day,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Standing {
    pub is_active: bool,
    /// The nonce of today's first claim.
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
    const SPEC: Spec = Spec::new("checkin-state", "", &[Param::ID, Param::EVENT.required()]);
    type Partial = Standing;
    type Answer = Standing;

    fn plan(params: &Params, context: &Context) -> Result<Self> {
        let [id, event] = ["id", "event"].map(|name| params.text(name).unwrap_or_default());
        Ok(Self { id, event, today: context.today() })
    }

    fn partial(&self, reader: &Reader) -> Result<Standing> {
        let store = &reader.snapshot.store;
        let lacks_room = !store.series.read().has_room_for(&self.event, reader.context.series_budget);
        let Some(user) = reader.user(&self.id)? else {
            let is_erased = reader.snapshot.user_number(store.manifest.hash_key.fingerprint(&self.id))?.is_some();
            return Ok(Standing { is_erased, lacks_room, ..Standing::default() });
        };
        let selection = reader.select(Space::Users, &Filter::event(Some(self.event.clone())));
        let is_active = reader.window::<Users>(&selection, Window::day(self.today))?.members.contains(user);
        let mut claim = None;
        if let Some(stored) = reader.snapshot.get(Key::claim(&self.event, user))? {
            let (day, nonce): Claimed = codec::decode(&stored)?;
            claim = (day == self.today).then_some(nonce);
        }
        Ok(Standing { is_active, claim, is_erased: false, lacks_room })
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
