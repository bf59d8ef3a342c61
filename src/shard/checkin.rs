//! The atomic check-in. It needs no lock, on one machine or many: callers who find the user inactive each commit
//! a claim, the shard keeps the first that it folds, and each reads back whether that was its own.

use super::Service;
use crate::error::{Result, invalid};
use crate::event::input::Input;
use crate::event::{Claim, Decoder, Mapping, Origin};
use crate::query::Context;
use crate::query::checkin::{CheckinRequest, CheckinState};
use crate::query::user::{User, UserAnswer, UserRequest};

impl Service {
    pub fn check_in(&self, id: &str, event: &str) -> Result<UserAnswer> {
        let mut context = self.context()?;
        let record = serde_json::json!({ "user_id": id, "event": event, "ts": context.now }).to_string();
        let mapping = Mapping::new(&Input::default(), &self.current_schema())?;
        let mut decoder = Decoder::new(&mapping, "checkin", context.now * 1000);
        decoder.text(record.as_bytes(), Origin::line(1));
        let mut batch = decoder.finish();
        let Some(id) = batch.activity.first().map(|fact| batch.read(fact.id).to_owned()) else {
            return Err(invalid(&batch.rejected[0].reason));
        };

        let request = CheckinRequest { id: id.clone(), event: event.into() };
        let mut first_today = false;
        if !self.ask_in::<CheckinState>(&context, &request)?.is_active {
            let nonce = uuid::Uuid::new_v4().as_u64_pair().1;
            batch.claims.push(Claim { id, event: event.into(), day: context.today(), nonce });
            self.ingest(batch)?;
            context.deadline = self.query_time.into();
            first_today = self.ask_in::<CheckinState>(&context, &request)?.claim == Some(nonce);
        }
        let context = Context { now: context.now, ..self.context()? };
        let user = UserRequest { id: request.id, event: Some(request.event), on: None };
        Ok(UserAnswer { first_today: Some(first_today), ..self.ask_in::<User>(&context, &user)? })
    }
}
