//! The one set of rules by which a record's mapped values become facts, whatever its format.

use std::hash::{BuildHasher, Hasher};

use hashbrown::HashTable;

use super::bots::{Agent, KnownAgents};
use super::fields::{Fields, Value};
use super::people::{Ids, Shown, Subject};
use super::reject::Fault;
use super::role::Role;
use super::time::LastDate;
use super::url::path_of;
use super::values::EventTime;
use super::{
    Activeness, Activity, Batch, Detail, FlagSwitch, GuestActivity, Mapping, NONE, Outcome, Project, Reason, SideRef,
    Skip, Visit, clean_value, hash_text, id,
};
use crate::calendar::{Day, Days, UserZone};
use crate::clock::Millis;
use crate::limits;
use crate::text::shortened;

const FLAG_AHEAD: Millis = 5 * 60 * 1000;
/// Two are enough to stop a source; a few more help to choose.
const MOST_PROJECTS: usize = 8;

pub(super) struct KnownCombination {
    pub hash: u64,
    /// Into the batch's combinations.
    index: u32,
}

/// How an event counts, unless its name is excluded.
struct Standing {
    activeness: Activeness,
    date_shift: i16,
}

pub(super) struct Rules<'a> {
    pub mapping: &'a Mapping,
    pub now: Millis,
    pub only_days: Option<Days>,
    /// Set for a check-in: the date that it marks.
    pub own_date: Option<Day>,
    /// The time of the last record that was accepted.
    pub second: u32,
    pub batch: Batch,
    /// Set during a dry run.
    pub shown: Option<Shown>,
    /// By a hash of their parts, whose seed nobody outside knows.
    pub combinations: HashTable<KnownCombination>,
    hasher: foldhash::fast::RandomState,
    last_date: LastDate,
    agents: KnownAgents,
    address: String,
}

impl<'a> Rules<'a> {
    pub fn new(mapping: &'a Mapping, now: Millis) -> Self {
        Self {
            mapping,
            now,
            only_days: None,
            own_date: None,
            second: 0,
            batch: Batch::default(),
            shown: None,
            combinations: HashTable::new(),
            agents: KnownAgents::default(),
            hasher: Default::default(),
            last_date: LastDate::default(),
            address: String::new(),
        }
    }

    /// Adds the record's facts to the batch, all or none.
    #[inline(always)]
    pub fn apply(&mut self, fields: &Fields, default_time: Option<Millis>) -> Result<Outcome, Fault> {
        let mapping = self.mapping;
        self.batch.filled_slots |= fields.present;
        if let Some(project) = fields.first(mapping.slots(Role::Project))
            && !self.reads_project(project)
        {
            return Ok(Outcome::Skipped(Skip::Rule));
        }
        let tells_of_people = fields.has_any(mapping.people_slots);
        let ids = if tells_of_people {
            mapping.ids(fields)?
        } else {
            Ids { user: mapping.id(fields, Role::UserId)?, ..Ids::default() }
        };
        let user = ids.user;
        let guest = ids.guest.as_deref();
        let visitor = mapping.id(fields, Role::VisitorId)?;
        let page = mapping.label(fields, Role::Page);
        let event = mapping.name(fields, mapping.slots(Role::Event), limits::NAME_BYTES)?;
        let may_visit = mapping.visit_events.as_ref().is_none_or(|events| {
            let kind = fields.first(mapping.slots(Role::Kind)).map(|kind| kind.text).or(event);
            events.iter().any(|listed| Some(listed.as_str()) == kind)
        });
        let is_other_request =
            mapping.counts_only_pages && page.is_some_and(|page| !mapping.request.served_page(fields, page.text));
        let is_visit =
            may_visit && !is_other_request && (page.is_some() || visitor.is_some() || mapping.visit_events.is_some());
        if user.is_none() && guest.is_none() && !is_visit {
            if is_other_request {
                return Ok(Outcome::Skipped(Skip::Rule));
            }
            return Ok(Outcome::Skipped(self.without_subject(fields, visitor.is_some())?));
        }
        let EventTime { at: time, is_date_only } = mapping.time(fields, default_time, self.now, &mut self.last_date)?;
        let second = (time / 1000) as u32;
        self.second = second;
        let may_be_skipped = mapping.has_reasons_to_skip() || self.only_days.is_some();
        if may_be_skipped && let Some(skip) = self.reason_to_skip(fields, page, time / 1000) {
            return Ok(Outcome::Skipped(skip));
        }
        let has_rare_fields = fields.has_any(mapping.rare_slots);
        if has_rare_fields && let Some(outcome) = self.switch_flags(fields, user, time)? {
            return Ok(outcome);
        }

        let event = event.unwrap_or(if is_visit { "visit" } else { "active" });
        let mut visit = None;
        if is_visit {
            let visitor = visitor.or(guest.map(|guest| mapping.unprefixed(guest))).or(user);
            visit = Some(self.visit(fields, visitor, page)?);
        }
        let Standing { activeness, date_shift } = if has_rare_fields || self.own_date.is_some() {
            self.standing(fields, user.is_some() && !is_date_only, time / 1000)?
        } else {
            Standing { activeness: Activeness::Active, date_shift: 0 }
        };
        let combination = self.combination(fields, event, activeness)?;
        let mut subject = None;
        if let Some(id) = user.or(guest) {
            subject = Some(Subject { id: mapping.schema.hash_key.fingerprint(id), is_guest: user.is_none() });
        }
        let mut insert_id = SideRef::default();
        if tells_of_people {
            insert_id = self.add_insert_id(fields, event, subject, visit.map_or(0, |visit| visit.hashes[0]));
        }
        let detail = Detail {
            milli: (time % 1000) as u16,
            is_visit,
            is_date_only,
            date_shift,
            page: visit.map(|visit| visit.page).unwrap_or_default(),
            amount: if has_rare_fields { self.add_amount(fields, event) } else { SideRef::default() },
        };
        if let Some(visit) = visit {
            let is_anonymous = subject.is_none();
            let amount = if is_anonymous { detail.amount } else { SideRef::default() };
            self.batch.visits.push(Visit { second, combination, insert_id, is_anonymous, amount, ..visit });
        }
        if let Some(subject) = subject {
            if let Some(id) = user {
                let id = self.batch.keep(id);
                self.batch.activity.push(Activity { user: subject.id, id, second, combination, insert_id, detail });
            } else {
                self.batch.guests.push(GuestActivity { guest: subject.id, second, combination, insert_id, detail });
            }
            if tells_of_people {
                if user.is_some() {
                    self.add_links(&ids, time);
                }
                self.add_offers(fields, subject, time, insert_id);
                if let Some(shown) = &mut self.shown {
                    shown.guest = guest.map(String::from);
                }
            }
        }
        Ok(Outcome::Event {
            is_activity: user.is_some(),
            is_guest: user.is_none() && guest.is_some(),
            is_visit,
            has_insert_id: insert_id.index().is_some(),
        })
    }

    #[inline(never)]
    fn standing(&self, fields: &Fields, has_own_date: bool, second: i64) -> Result<Standing, Fault> {
        if fields.first(self.mapping.slots(Role::Active)).is_some_and(|value| value.text.eq_ignore_ascii_case("false"))
        {
            return Ok(Standing { activeness: Activeness::Passive, date_shift: 0 });
        }
        let date_shift = if has_own_date { self.date_shift(fields, second)? } else { 0 };
        Ok(Standing { activeness: if date_shift == 0 { Activeness::Active } else { Activeness::Shifted }, date_shift })
    }

    fn date_shift(&self, fields: &Fields, second: i64) -> Result<i16, Fault> {
        let mapping = self.mapping;
        let date = match (self.own_date, mapping.label(fields, Role::UserTimezone)) {
            (Some(date), _) => date,
            (None, None) => return Ok(0),
            (None, Some(zone)) => {
                let problem = || format!("{} is not {}", mapping.describe(Role::UserTimezone), UserZone::EXPECTED);
                UserZone::parse(zone.text).ok_or_else(|| Reason::Time.because(problem()))?.day_at(second)
            }
        };
        Ok((date - mapping.schema.calendar.day_at(second)) as i16)
    }

    /// For a record that has no user or guest, and is no visit.
    #[cold]
    fn without_subject(&self, fields: &Fields, has_visitor: bool) -> Result<Skip, Fault> {
        let mapping = self.mapping;
        let has_placeholder =
            [Role::UserId, Role::GuestId].iter().any(|&role| fields.first(mapping.slots(role)).is_some());
        if mapping.skips_anonymous && (has_placeholder || has_visitor || mapping.id(fields, Role::DeviceId)?.is_some())
        {
            return Ok(Skip::Anonymous);
        }
        let [user, guest, visitor, page] =
            [Role::UserId, Role::GuestId, Role::VisitorId, Role::Page].map(|role| mapping.describe(role));
        let lack = format!("it has no user ({user}), guest ({guest}), visitor ({visitor}) or page ({page})");
        Err(Reason::NoSubject.because(lack))
    }

    /// Notes each project that is read. While none is chosen that is every one, and the source stops at the second.
    fn reads_project(&mut self, project: Value) -> bool {
        if let Some(chosen) = &self.mapping.project {
            self.batch.has_chosen_project = true;
            if !chosen.iter().any(|name| name == project.text) {
                return false;
            }
        }
        let path = &self.mapping.paths[project.slot];
        let seen = &mut self.batch.projects;
        let name = shortened(project.text.into(), limits::NAME_BYTES);
        if seen.len() < MOST_PROJECTS && !seen.iter().any(|known| known.name == name && known.path == *path) {
            seen.insert(Project { path: path.clone(), name: name.into() });
        }
        true
    }

    #[inline(never)]
    fn reason_to_skip(&mut self, fields: &Fields, page: Option<Value>, second: i64) -> Option<Skip> {
        let mapping = self.mapping;
        let day = || mapping.schema.calendar.day_at(second);
        if self.only_days.is_some_and(|days| !days.contains(day())) {
            return Some(Skip::Range);
        }
        if page.is_some_and(|page| mapping.is_no_request(page)) {
            return Some(Skip::Rule);
        }
        for rule in &mapping.drop {
            let Some(value) = fields.first(&rule.slots) else { continue };
            let is_page = || mapping.slots(Role::Page).list.contains(&value.slot);
            let fits = rule.pattern.is_match(value.text) || (is_page() && rule.pattern.is_match(&path_of(value.text)));
            if fits && rule.days.contains(day()) {
                return Some(Skip::Rule);
            }
        }
        if self.is_from_bot(fields) { Some(Skip::Bot) } else { None }
    }

    #[inline]
    fn is_from_bot(&mut self, fields: &Fields) -> bool {
        let mapping = self.mapping;
        let Some(agent) = fields.first(mapping.slots(Role::UserAgent)).filter(|_| mapping.skips_bots) else {
            return false;
        };
        let has_id = |role: Role| matches!(mapping.id(fields, role), Ok(Some(_)));
        match self.agents.judge(agent.text) {
            Agent::Browser => false,
            Agent::Program => !(has_id(Role::UserId) || has_id(Role::VisitorId) || has_id(Role::GuestId)),
            Agent::Bot => true,
        }
    }

    #[inline(always)]
    fn visit(&mut self, fields: &Fields, visitor: Option<&str>, page: Option<Value>) -> Result<Visit, Fault> {
        let mapping = self.mapping;
        let ip = mapping.id(fields, Role::Ip)?.map(|ip| id::canonical_ip(ip, &mut self.address));
        let device = mapping.id(fields, Role::DeviceId)?;
        let hash = |id: Option<&str>| id.map_or(0, hash_text);
        let hashes = [hash(visitor.or(ip)), hash(ip), hash(device)];
        let mut visit = Visit { hashes, ..Visit::default() };
        if let Some(page) = page {
            mapping.check(page, Reason::Name, usize::MAX)?;
            visit.page = self.batch.keep(&mapping.page_name(fields, page));
        }
        Ok(visit)
    }

    /// `standing` is its activeness unless its name is excluded.
    #[inline(always)]
    fn combination(&mut self, fields: &Fields, event: &str, standing: Activeness) -> Result<u32, Fault> {
        let mapping = self.mapping;
        let mut hasher = self.hasher.build_hasher();
        hasher.write(event.as_bytes());
        for (_, slots) in &mapping.dimensions {
            let value = mapping.name(fields, slots, usize::MAX)?.unwrap_or_default();
            hasher.write(value.as_bytes());
        }
        let hash = hasher.finish() ^ standing as u64;
        match self.combinations.find(hash, |known| known.hash == hash) {
            Some(known) => Ok(known.index),
            None => self.new_combination(fields, event, standing, hash),
        }
    }

    #[inline(never)]
    fn new_combination(&mut self, fields: &Fields, event: &str, standing: Activeness, hash: u64) -> Result<u32, Fault> {
        let mapping = self.mapping;
        let index = self.batch.combinations.len() as u32;
        refuse_nul("event", event)?;
        for (name, slots) in &mapping.dimensions {
            refuse_nul(name, fields.first(slots).map_or("", |value| value.text))?;
        }
        let activeness = match (standing, mapping.schema.excluded.contains(event)) {
            (Activeness::Active, true) => Activeness::Excluded,
            (Activeness::Shifted, true) => Activeness::ShiftedExcluded,
            _ => standing,
        };
        self.batch.begin_combination(event, activeness);
        for (name, slots) in &mapping.dimensions {
            let Some(value) = fields.first(slots) else { continue };
            let value = clean_value(value.text);
            if value != NONE {
                self.batch.add_to_combination(name, &value);
            }
        }
        self.combinations.insert_unique(hash, KnownCombination { hash, index }, |known| known.hash);
        Ok(index)
    }

    /// `None` if the record switches none.
    #[inline(never)]
    fn switch_flags(&mut self, fields: &Fields, user: Option<&str>, at: Millis) -> Result<Option<Outcome>, Fault> {
        let set = self.mapping.flag(fields, Role::SetFlag)?;
        let clear = self.mapping.flag(fields, Role::ClearFlag)?;
        if set.is_none() && clear.is_none() {
            return Ok(None);
        }
        let needs_user = || format!("a flag needs {}", self.mapping.describe(Role::UserId));
        let id = user.ok_or_else(|| Reason::NoSubject.because(needs_user()))?;
        if at > self.now + FLAG_AHEAD {
            let ts = self.mapping.describe(Role::Ts);
            return Err(Reason::Time.because(format!("{ts} of a flag is over five minutes ahead")));
        }
        let subject = Subject { id: self.mapping.schema.hash_key.fingerprint(id), is_guest: false };
        let insert_id = self.add_insert_id(fields, "", Some(subject), 0);
        let mut count = 0;
        for (flag, on) in [(set, true), (clear, false)] {
            if let Some(flag) = flag {
                self.batch.flags.push(FlagSwitch { id: id.into(), flag: flag.into(), at, on, position: 0, insert_id });
                count += 1;
            }
        }
        Ok(Some(Outcome::Flags { count, has_insert_id: insert_id.index().is_some() }))
    }
}

/// A NUL would reach labels and the page as it is.
fn refuse_nul(field: &str, text: &str) -> Result<(), Fault> {
    if text.bytes().any(|byte| byte == 0) {
        return Err(Reason::Name.because(format!("`{field}` holds a NUL character")));
    }
    Ok(())
}
