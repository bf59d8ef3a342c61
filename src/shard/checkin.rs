//! The atomic check-in. It needs no lock, on one machine or many: callers who find the date unmarked each commit
//! a claim, the shard keeps the first that it folds, and each reads back whether that was its own.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Service;
use crate::calendar::{Day, Window, date_of};
use crate::error::{Result, invalid};
use crate::event::input::Input;
use crate::event::{Batch, Claim, Decoder, Mapping, Origin};
use crate::query::checkin::{CheckinRequest, CheckinState};
use crate::query::user::{User, UserAnswer, UserRequest};
use crate::query::{Bound, Context, help};

#[derive(Default, Deserialize, JsonSchema)]
pub struct CheckInRequest {
    #[schemars(description = help::ID)]
    pub id: String,
    /// Default: checkin
    pub event: Option<String>,
    /// The user's zone, like Asia/Tokyo or +09:00, which says which date is marked; default: the store's
    pub timezone: Option<String>,
    /// A past date to make up, at most checkin.make_up_days back; default: today
    pub on: Option<String>,
}

/// All that it takes to record a check-in again.
#[derive(Clone, Serialize, Deserialize)]
pub struct CheckIn {
    pub id: String,
    pub event: String,
    pub second: i64,
    pub date: Day,
    pub nonce: u64,
}

type WriteJournal<'a> = &'a dyn Fn(&CheckIn) -> Result<()>;

impl Service {
    /// For records that Tallyfold writes itself.
    pub(super) fn plain_mapping(&self) -> Result<Arc<Mapping>> {
        let schema = self.current_schema();
        let mut known = self.plain_mapping.lock();
        match &*known {
            Some(mapping) if mapping.schema == schema => Ok(mapping.clone()),
            _ => Ok(known.insert(Mapping::new(&Input::default(), &schema)?.into()).clone()),
        }
    }

    /// With `may_repeat`, a check-in that is in two such batches counts once, and is not reported as a repeat.
    pub fn batch_of_check_ins(&self, check_ins: &[CheckIn], may_repeat: bool) -> Result<Batch> {
        let mapping = self.plain_mapping()?;
        let mut decoder = Decoder::new(&mapping, "checkin", self.clock.millis());
        for CheckIn { id, event, second, date, nonce } in check_ins {
            let insert_id = may_repeat.then(|| format!("checkin-{nonce}"));
            let record = serde_json::json!({ "user_id": id, "event": event, "ts": second, "insert_id": insert_id });
            decoder.mark_date(*date);
            decoder.text(record.to_string().as_bytes(), Origin::line(1));
        }
        let mut batch = decoder.finish();
        if let Some(rejected) = batch.rejected.first() {
            return Err(invalid(&rejected.reason));
        }
        for insert_id in &mut batch.insert_ids {
            insert_id.is_counted_here = false;
        }
        for (fact, check_in) in batch.activity.iter().zip(check_ins) {
            let CheckIn { event, date: day, nonce, .. } = check_in.clone();
            batch.claims.push(Claim { id: batch.read(fact.id).into(), event, day, nonce });
        }
        Ok(batch)
    }

    fn date_to_mark(&self, request: &CheckInRequest, context: &Context) -> Result<Day> {
        let context = context.in_zone(&request.timezone)?;
        let today = context.today();
        let Some(on) = &request.on else { return Ok(today) };
        let days = context.calendar().parse_days(on, today).map_err(|error| error.about("on"))?;
        let earliest = today - Day::from(self.make_up_days);
        if days.count() != 1 {
            Err(invalid("on: it is one day, like 2026-03-01"))
        } else if days.first > today {
            Err(invalid(format!("on: {} is in the future; today is {}", date_of(days.first), date_of(today))))
        } else if days.first < earliest {
            Err(invalid(format!("on: checkin.make_up_days allows no date before {}", date_of(earliest))))
        } else if !context.metadata.horizons.keeps(&context.calendar(), Window::day(days.first)) {
            Err(invalid(format!("on: {} has expired", date_of(days.first))))
        } else {
            Ok(days.first)
        }
    }

    /// `journal` has to have the check-in safe before it is committed, and then counts it among the accepted records.
    pub fn check_in(&self, request: &CheckInRequest, journal: Option<WriteJournal>) -> Result<UserAnswer> {
        let mut context = self.context()?;
        let check_in = CheckIn {
            id: request.id.clone(),
            event: request.event.clone().unwrap_or_else(|| "checkin".into()),
            second: context.now,
            date: self.date_to_mark(request, &context)?,
            nonce: uuid::Uuid::new_v4().as_u64_pair().1,
        };
        let mut batch = self.batch_of_check_ins(std::slice::from_ref(&check_in), journal.is_some())?;
        let state =
            CheckinRequest { id: batch.claims[0].id.clone(), event: check_in.event.clone(), date: check_in.date };
        let mut first_today = false;
        if !self.ask_in::<CheckinState>(&context, &state)?.is_active {
            if let Some(journal) = journal {
                self.disk.check()?;
                journal(&check_in)?;
                batch.counts = Default::default();
            }
            self.ingest(batch)?;
            let now = context.now;
            context = self.context()?;
            context.now = now;
            first_today = self.ask_in::<CheckinState>(&context, &state)?.claim == Some(check_in.nonce);
        }
        let user = UserRequest {
            id: state.id,
            event: Some(state.event),
            on: Some(Bound::Window(Window::day(check_in.date))),
            timezone: request.timezone.clone(),
            lists_all_rewards: true,
        };
        Ok(UserAnswer { first_today: Some(first_today), ..self.ask_in::<User>(&context, &user)? })
    }
}
