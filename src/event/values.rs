//! Reads one mapped value as an id, a name or a time, or says what is wrong with it.

use super::fields::{Fields, Slots, Value, ValueType};
use super::reject::{Fault, Remedy, quoted};
use super::role::Role;
use super::time::{LastDate, is_rounded};
use super::{Mapping, Reason, id};
use crate::calendar::DAY;
use crate::clock::Millis;
use crate::limits;

pub(super) const START_OF_1971: Millis = 365 * DAY * 1000;

pub(super) struct EventTime {
    pub at: Millis,
    /// It has a date, and no time of day.
    pub is_date_only: bool,
}

impl Mapping {
    #[cold]
    fn fault(&self, value: Value, reason: Reason, problem: std::fmt::Arguments) -> Fault {
        reason.because(format!("`{}` {problem}", self.paths[value.slot]))
    }

    #[inline(always)]
    pub(super) fn check(&self, value: Value, reason: Reason, limit: usize) -> Result<(), Fault> {
        if value.value_type == ValueType::Nested {
            Err(self.fault(value, reason, format_args!("is an object or an array, not text or a number")))
        } else if value.text.len() > limit {
            Err(self.fault(value, reason, format_args!("is over the limit of {limit} bytes")))
        } else {
            Ok(())
        }
    }

    #[inline(always)]
    pub(super) fn id<'a>(&self, fields: &'a Fields, role: Role) -> Result<Option<&'a str>, Fault> {
        let Some(value) = fields.find(
            self.slots(role),
            #[inline(always)]
            |value| !self.is_placeholder(value.text),
        ) else {
            return Ok(None);
        };
        let is_plain = value.value_type == ValueType::Text
            && value.text.len() <= limits::NAME_BYTES
            && (role == Role::Ip || !id::may_have_float_marks(value.text));
        if is_plain { Ok(Some(value.text)) } else { self.unusual_id(value, role) }
    }

    #[inline(never)]
    fn unusual_id<'a>(&self, value: Value<'a>, role: Role) -> Result<Option<&'a str>, Fault> {
        self.check(value, Reason::Id, limits::NAME_BYTES)?;
        if value.value_type == ValueType::Boolean {
            return Err(self.fault(value, Reason::Id, format_args!("is true or false, not text or a number")));
        }
        if role == Role::Ip {
            return Ok(Some(value.text));
        }
        match id::without_float_marks(value.text, value.value_type == ValueType::Number) {
            Some(id) => Ok(Some(id)),
            None => {
                let problem = format!("is {}, which has lost digits; export ids as text", quoted(value.text));
                Err(self.fault(value, Reason::Id, format_args!("{problem}")))
            }
        }
    }

    /// One that is no text or number tells no copy from another.
    pub(super) fn insert_id<'a>(&self, fields: &'a Fields) -> Option<&'a str> {
        let is_usable = |value: Value| {
            matches!(value.value_type, ValueType::Text | ValueType::Number) && !self.is_placeholder(value.text)
        };
        fields.find(self.slots(Role::InsertId), is_usable).map(|value| value.text)
    }

    #[inline(always)]
    fn is_placeholder(&self, id: &str) -> bool {
        let first = id.bytes().next().unwrap_or_default();
        let may_be_listed = self.placeholder_lengths[usize::from(first)] >> (id.len() % 64) & 1 == 1;
        (may_be_listed || self.placeholder_pattern.is_some()) && self.matches_placeholder(id)
    }

    #[inline(never)]
    fn matches_placeholder(&self, id: &str) -> bool {
        self.placeholders.iter().any(|known| known == id)
            || self.placeholder_pattern.as_ref().is_some_and(|pattern| pattern.is_match(id))
    }

    /// A page or a flag. `false` there means none.
    #[inline(always)]
    pub(super) fn label<'a>(&self, fields: &'a Fields, role: Role) -> Option<Value<'a>> {
        fields.find(self.slots(role), |value| value.value_type != ValueType::Boolean)
    }

    /// A server logs whatever a client sent, also when that asked for no path.
    #[inline(always)]
    pub(super) fn is_no_request(&self, page: Value) -> bool {
        self.reads_access_log()
            && matches!(&*self.paths[page.slot], "request" | "request_uri")
            && page.value_type == ValueType::Text
            && !super::url::path_of(page.text).starts_with('/')
    }

    #[inline(always)]
    pub(super) fn flag<'a>(&self, fields: &'a Fields, role: Role) -> Result<Option<&'a str>, Fault> {
        let Some(flag) = self.label(fields, role) else { return Ok(None) };
        self.check(flag, Reason::Name, limits::NAME_BYTES)?;
        Ok(Some(flag.text))
    }

    /// An event's name, or a dimension's value.
    #[inline(always)]
    pub(super) fn name<'a>(&self, fields: &'a Fields, slots: &Slots, limit: usize) -> Result<Option<&'a str>, Fault> {
        let Some(value) = fields.first(slots) else { return Ok(None) };
        self.check(value, Reason::Name, limit)?;
        Ok(Some(value.text))
    }

    #[inline(always)]
    pub(super) fn instant_of(&self, fields: &Fields, value: Value, last: &mut LastDate) -> Option<Millis> {
        match value.value_type {
            ValueType::Instant => Some(fields.instant(value.slot)),
            _ => self.time.read_after(value.text, last),
        }
    }

    #[inline(always)]
    pub(super) fn time(
        &self,
        fields: &Fields,
        default: Option<Millis>,
        now: Millis,
        last: &mut LastDate,
    ) -> Result<EventTime, Fault> {
        let value = fields.first(self.slots(Role::Ts));
        let mut is_date_only = false;
        let mut time = default;
        if let Some(value) = value {
            time = self.instant_of(fields, value, last);
            if let Some(at) = time {
                is_date_only = self.time.is_date_only(value.text, at) && value.value_type != ValueType::Instant;
                if fields.has_any(self.clock.received.mask) && !is_date_only {
                    time = self.corrected_time(fields, value, at).or(time);
                }
            }
        }
        match time {
            Some(at) if (START_OF_1971..=now + DAY * 1000).contains(&at) => Ok(EventTime { at, is_date_only }),
            Some(at) => Err(self.time_out_of_range(value, at)),
            None => Err(self.unreadable_time(value)),
        }
    }

    #[cold]
    fn time_out_of_range(&self, value: Option<Value>, at: Millis) -> Fault {
        let problem = if at < START_OF_1971 { "is before 1971" } else { "is over 24 hours ahead" };
        let Some(value) = value else { return Reason::Time.because(format!("the record's own time {problem}")) };
        if !value.text.parse::<f64>().is_ok_and(|days| (365.0..100_000.0).contains(&days)) {
            return self.time_fault(value, problem);
        }
        let advice = "if it counts days, set input.time_format (--time-format) to `days`, for days since 1970, or to \
                      `spreadsheet`";
        let mut fault = self.time_fault(value, &format!("{problem}; {advice}"));
        fault.remedy = Remedy::SetTimeFormat;
        fault
    }

    #[cold]
    fn unreadable_time(&self, value: Option<Value>) -> Fault {
        let Some(value) = value else {
            return Reason::Time.because(format!("{} is missing", self.describe(Role::Ts)));
        };
        if is_rounded(value.text) {
            return self.time_fault(value, "has lost digits; export times as text");
        }
        if chrono::NaiveTime::parse_from_str(value.text, "%H:%M:%S%.f").is_ok() {
            return self.time_fault(value, "has no date; map ts to join(DATE, TIME), with the names of both");
        }
        let problem = if self.time.has_unknown_zone(value.text) {
            "names a zone that could be several; set input.timezone to the one that is meant"
        } else {
            "is not a time that can be read in only one way; set input.time_format (--time-format)"
        };
        let mut fault = self.time_fault(value, problem);
        fault.remedy = Remedy::SetTimeFormat;
        fault
    }

    #[cold]
    fn time_fault(&self, value: Value, problem: &str) -> Fault {
        self.fault(value, Reason::Time, format_args!("{} {problem}", quoted(value.text)))
    }
}
