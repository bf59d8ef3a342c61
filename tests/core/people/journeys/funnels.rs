//! Funnels, by trying every choice of a person's events.

use chrono::TimeDelta;
use serde_json::{Value, json};

use super::events::Event;
use super::exam::{Case, Exam, Scope};
use super::trips::NAMES;
use super::windows::{Window, span_of};
use crate::naive::Set;
use crate::people::dice::Dice;
use crate::people::persons::GUEST;
use crate::people::record::PLATFORMS;
use crate::people::segments::Segment;
use crate::people::world::FRUGAL_DAYS;

const PAGES: [&str; 6] = ["/0", "/1", "/docs", "/docs*", "/docs/*", "/*"];
/// As each is written, and in seconds. Some are just as long as a pause in a trip.
const WITHINS: [(&str, i64); 6] =
    [("40s", 40), ("30m", 1800), ("1h", 3600), ("1d", 86_400), ("3d", 3 * 86_400), DEFAULT_WITHIN];
const DEFAULT_WITHIN: (&str, i64) = ("14d", 14 * 86_400);

enum Alternative {
    /// An event, and perhaps its platform.
    Did(&'static str, Option<&'static str>),
    Viewed(&'static str),
}

impl Alternative {
    fn some(dice: &mut Dice) -> Self {
        match dice.random.u8(..6) {
            0 | 1 => Self::Viewed(dice.pick(&PAGES)),
            2 => Self::Did(dice.pick(&NAMES), Some(dice.pick(&PLATFORMS))),
            _ => Self::Did(dice.pick(&NAMES), None),
        }
    }

    fn text(&self) -> String {
        match self {
            Self::Did(name, None) => format!("did({name})"),
            Self::Did(name, Some(platform)) => format!("did({name}, platform=\"{platform}\")"),
            Self::Viewed(page) => format!("viewed(\"{page}\")"),
        }
    }

    fn matches(&self, event: &Event) -> bool {
        match *self {
            Self::Did(name, platform) => event.name == name && platform.is_none_or(|own| own == event.platform),
            Self::Viewed(pattern) => event.page.as_deref().is_some_and(|page| match pattern.strip_suffix('*') {
                Some(start) => page.starts_with(start),
                None => page == pattern,
            }),
        }
    }
}

struct Step(Vec<Alternative>);

impl Step {
    fn text(&self) -> String {
        Vec::from_iter(self.0.iter().map(Alternative::text)).join(" or ")
    }

    fn matches(&self, event: &Event) -> bool {
        self.0.iter().any(|alternative| alternative.matches(event))
    }
}

struct Funnel {
    steps: Vec<Step>,
    within_text: &'static str,
    within: TimeDelta,
}

impl Funnel {
    /// There are so few names that one event often fits several steps.
    fn some(dice: &mut Dice) -> Self {
        let mut steps = Vec::new();
        for _ in 0..dice.random.u8(2..=4) {
            let mut alternatives = vec![Alternative::some(dice)];
            if dice.one_in(3) {
                alternatives.push(Alternative::some(dice));
            }
            steps.push(Step(alternatives));
        }
        let (within_text, seconds) = dice.pick(&WITHINS);
        Self { steps, within_text, within: TimeDelta::seconds(seconds) }
    }

    fn text(&self) -> String {
        Vec::from_iter(self.steps.iter().map(Step::text)).join(" then ")
    }

    /// For each step that one person reaches, how long their earliest attempt took to get there.
    fn times_to_steps(&self, events: &[Event], may_enter: impl Fn(&Event) -> bool) -> Vec<TimeDelta> {
        // An attempt has the index of an event for each step so far.
        let mut attempts: Vec<Vec<usize>> = vec![Vec::new()];
        let mut times = Vec::new();
        for step in &self.steps {
            let mut longer: Vec<Vec<usize>> = Vec::new();
            for attempt in &attempts {
                for (index, event) in events.iter().enumerate() {
                    let goes_on = match attempt.last() {
                        None => may_enter(event),
                        Some(&last) => {
                            events[last].time <= event.time && event.time - events[attempt[0]].time <= self.within
                        }
                    };
                    if goes_on && step.matches(event) && !attempt.contains(&index) {
                        let mut next = attempt.clone();
                        next.push(index);
                        longer.push(next);
                    }
                }
            }
            attempts = longer;
            let spans =
                attempts.iter().map(|attempt| (events[attempt[0]].time, events[attempt[attempt.len() - 1]].time));
            let Some((start, end)) = spans.min() else { break };
            times.push(end - start);
        }
        times
    }
}

fn median_seconds(mut times: Vec<TimeDelta>) -> Option<f64> {
    if times.is_empty() {
        return None;
    }
    times.sort();
    let two_in_the_middle = times[(times.len() - 1) / 2] + times[times.len() / 2];
    Some(two_in_the_middle.num_milliseconds() as f64 / 2000.0)
}

impl Exam<'_> {
    fn funnel_rows(&self, funnel: &Funnel, window: &Window, scope: &Scope, value: Option<&str>) -> Vec<Value> {
        let may_enter =
            |event: &Event| window.contains(event.time) && scope.has_event(event) && scope.has_value(event, value);
        let of_people: Vec<Vec<TimeDelta>> =
            self.timelines.values().map(|events| funnel.times_to_steps(events, may_enter)).collect();
        let entered = of_people.iter().filter(|times| !times.is_empty()).count();
        let is_known = self.knows(window.start, window.end + funnel.within);
        let mut rows = Vec::new();
        for (index, step) in funnel.steps.iter().enumerate() {
            let times: Vec<TimeDelta> = of_people.iter().filter_map(|times| times.get(index).copied()).collect();
            let people = times.len();
            let mut row = json!({
                "step": index + 1,
                "name": step.text(),
                "people": is_known.then_some(people),
                "rate": (is_known && entered > 0).then(|| people as f64 / entered as f64),
                "median_seconds": median_seconds(times).filter(|_| is_known),
            });
            if !window.label.is_empty() {
                row["window"] = json!(window.label);
            }
            rows.push(row);
        }
        rows
    }

    pub fn check_funnel(&mut self) {
        let funnel = Funnel::some(&mut self.world.dice);
        let period = self.world.dice.pick(&[None, None, None, Some("hour"), Some("day"), Some("week")]);
        let range = self.some_range(period.unwrap_or("day"), 16);
        let mut scope = self.some_scope(&["platform", "platform", "event", "trait:channel", "trait:plan"]);
        // A funnel has its conditions in its steps.
        scope.platforms.clear();

        let mut question = format!("funnel?q={}&{}{}", funnel.text(), range.query(), scope.query());
        if funnel.within_text != DEFAULT_WITHIN.0 {
            question += &format!("&within={}", funnel.within_text);
        }
        let mut windows = vec![range.whole()];
        if let Some(period) = period {
            question += &format!("&period={period}");
            windows = range.windows(period);
        }
        let answer = self.ask(&question);
        self.compare_rows(&question, &answer, scope.by, "people", |value| {
            windows.iter().flat_map(|window| self.funnel_rows(&funnel, window, &scope, value)).collect()
        });
        let is_complete = span_of(&windows).end + funnel.within <= self.world.model.now;
        self.world.compare(&question, &json!({ "complete": is_complete }), &answer);
    }

    /// It needs no day that has expired.
    pub fn some_funnel_term(&mut self) -> Segment {
        let funnel = Funnel::some(&mut self.world.dice);
        // The newest days may have been forgotten, and expiry still counts from them.
        let forgotten_days = (self.view.naive.newest_ever.unwrap() - self.newest().date_naive()).num_days();
        let range = self.some_range("day", FRUGAL_DAYS.saturating_sub(forgotten_days as u64));
        let window = range.whole();
        let mut members = Set::new();
        for (person, events) in &self.timelines {
            if funnel.times_to_steps(events, |event| window.contains(event.time)).len() == funnel.steps.len() {
                members.insert(person.clone());
            }
        }
        if funnel.steps.len() >= 3 && !members.is_empty() {
            self.reached.insert(Case::ThreeStepsFinished);
        }
        let text = format!("funnel({}, {}, {}..{})", funnel.text(), funnel.within_text, range.from, range.to);
        Segment { text, members }
    }

    pub fn check_funnel_term(&mut self) {
        let Segment { text, members } = self.some_funnel_term();
        let query = format!("q={text}&who=people");
        self.world.check(&format!("segment?{query}"), &json!({ "users": members.len() }));
        let users: Vec<&String> = members.iter().filter(|member| !member.starts_with(GUEST)).collect();
        let exported = self.world.rig.export(&query).unwrap();
        self.world.compare(&format!("the export of {query}"), &json!(users), &json!(exported));
    }
}
