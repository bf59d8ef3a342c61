//! Revenue and lifetime value, by adding up whole millionths.

use serde_json::{Value, json};

use super::events::Event;
use super::exam::{Case, Exam, Scope};
use super::trips::NAMES;
use super::windows::{Window, span_of};
use crate::naive::{EXCLUDED, Set};

/// How many windows after its own a cohort is followed through.
const PERIODS: usize = 3;

/// What both questions take.
struct Question {
    period: &'static str,
    windows: Vec<Window>,
    scope: Scope,
    /// The event that pays or, for lifetime value, the one that puts a person in a cohort.
    event: Option<&'static str>,
    currency: &'static str,
    text: String,
}

impl Question {
    /// What `event` paid in the currency.
    fn micros(&self, event: &Event) -> Option<i64> {
        event.payment.filter(|payment| payment.currency == self.currency).map(|payment| payment.micros)
    }
}

/// The sums are small enough that the judge's comparison of floats tells one millionth.
fn decimal(micros: i64) -> f64 {
    micros as f64 / 1e6
}

/// One row of `ltv`.
struct Cohort {
    label: String,
    size: Option<usize>,
    /// By age: all that it has paid by the end of that window, and whether the window has ended.
    paid: Vec<(Option<i64>, bool)>,
}

impl Cohort {
    fn row(&self) -> Value {
        let revenue: Vec<Option<f64>> = self.paid.iter().map(|&(micros, _)| micros.map(decimal)).collect();
        json!({ "window": self.label, "size": self.size, "revenue": revenue })
    }
}

fn average(cohorts: &[Cohort], age: usize) -> Option<f64> {
    let mut micros: i64 = 0;
    let mut people: usize = 0;
    for cohort in cohorts {
        if let (Some(paid), true) = cohort.paid[age] {
            micros += paid;
            people += cohort.size.unwrap();
        }
    }
    (people > 0).then(|| decimal(micros) / people as f64)
}

fn averages(cohorts: &[Cohort]) -> Value {
    json!(Vec::from_iter((0..=PERIODS).map(|age| average(cohorts, age))))
}

impl Exam<'_> {
    /// `parameter` is the one that takes the event.
    fn some_money_question(&mut self, periods: &[&'static str], choices: &[&'static str], parameter: &str) -> Question {
        let period = self.world.dice.pick(periods);
        let range = self.some_range(period, 16);
        let scope = self.some_scope(choices);
        let dice = &mut self.world.dice;
        let event = (scope.by != Some("event") && dice.one_in(3)).then(|| dice.pick(&NAMES));
        let currency = dice.pick(self.currencies);
        let mut text = format!("period={period}&{}{}", range.query(), scope.query());
        if let Some(event) = event {
            text += &format!("&{parameter}={event}");
        }
        if self.currencies.len() > 1 {
            text += &format!("&currency={currency}");
        }
        Question { period, windows: range.windows(period), scope, event, currency, text }
    }

    /// A breakdown by trait leaves out the erased.
    fn is_in_scope(&self, event: &Event, scope: &Scope, value: Option<&str>) -> bool {
        let is_left_out = scope.is_by_trait() && self.world.model.erased.contains(&event.person);
        scope.has_event(event) && scope.has_value(event, value) && !is_left_out
    }

    fn revenue_figures(&self, question: &Question, window: &Window, value: Option<&str>) -> Value {
        if !self.knows(window.start, window.end) {
            return json!({ "revenue": null, "payments": null, "payers": null });
        }
        let mut amounts: Vec<i64> = Vec::new();
        let mut payers = Set::new();
        for event in &self.events {
            if let Some(micros) = question.micros(event)
                && window.contains(event.time)
                && question.event.is_none_or(|name| name == event.name)
                && self.is_in_scope(event, &question.scope, value)
            {
                amounts.push(micros);
                payers.insert(event.person.clone());
            }
        }
        let revenue = decimal(amounts.iter().sum());
        json!({ "revenue": revenue, "payments": amounts.len(), "payers": payers.len() })
    }

    pub fn check_revenue(&mut self) {
        let choices = ["platform", "event", "trait:channel"];
        let question = self.some_money_question(&["hour", "day", "day", "week"], &choices, "event");
        let text = format!("revenue?{}", question.text);
        let answer = self.ask(&text);
        self.compare_rows(&text, &answer, question.scope.by, "payments", |value| {
            let mut rows = Vec::new();
            for window in &question.windows {
                let mut row = self.revenue_figures(&question, window, value);
                row["window"] = json!(window.label);
                rows.push(row);
            }
            rows
        });
        let total = self.revenue_figures(&question, &span_of(&question.windows), None);
        self.world.compare(&format!("{text}, its total"), &total, &answer["total"]);
    }

    /// As for retention: somebody is new if they never did the event before, on whatever platform.
    fn members(&self, question: &Question, of_firsts: bool, window: &Window, value: Option<&str>) -> Set {
        let mut inside = Set::new();
        let mut before = Set::new();
        for event in &self.events {
            if !question.event.map_or(event.name != EXCLUDED, |name| name == event.name) {
                continue;
            }
            let is_in_scope = match value {
                Some(_) => self.is_in_scope(event, &question.scope, value),
                None => question.scope.has_event(event),
            };
            if window.contains(event.time) && is_in_scope {
                inside.insert(event.person.clone());
            } else if of_firsts && event.time < window.start {
                before.insert(event.person.clone());
            }
        }
        &inside - &before
    }

    fn cohort(&self, question: &Question, of_firsts: bool, own: &Window, value: Option<&str>) -> Cohort {
        let members = self.members(question, of_firsts, own, value);
        let is_kept = self.view.naive.keeps(question.period, own.start.date_naive());
        let newest = self.newest();
        let mut paid = Vec::new();
        let mut window = Window::starting(question.period, own.start);
        for _ in 0..=PERIODS {
            let so_far = self.events.iter().filter(|event| own.start <= event.time && event.time < window.end);
            let of_members = so_far.filter(|event| members.contains(&event.person));
            let micros: i64 = of_members.filter_map(|event| question.micros(event)).sum();
            let is_known = is_kept && self.knows(own.start, window.end) && window.start <= newest;
            // As for retention, the data has to go on to its last day.
            let has_ended = window.end <= self.world.model.now && window.last_day() <= newest.date_naive();
            paid.push((is_known.then_some(micros), has_ended));
            window = Window::starting(question.period, window.end);
        }
        Cohort { label: own.label.clone(), size: is_kept.then_some(members.len()), paid }
    }

    fn cohorts(&self, question: &Question, of_firsts: bool, value: Option<&str>) -> Vec<Cohort> {
        question.windows.iter().map(|window| self.cohort(question, of_firsts, window, value)).collect()
    }

    pub fn check_ltv(&mut self) {
        let question = self.some_money_question(&["day", "day", "week"], &["platform", "trait:plan"], "start_event");
        let of_firsts = self.world.dice.one_in(2);
        let kind = if of_firsts { "first" } else { "active" };
        let text = format!("ltv?{}&periods={PERIODS}&cohort={kind}", question.text);
        let answer = self.ask(&text);
        self.compare_rows(&text, &answer, question.scope.by, "size", |value| {
            self.cohorts(&question, of_firsts, value).iter().map(Cohort::row).collect()
        });
        if let Some(by_value) = answer["averages"].as_object() {
            for (value, actual) in by_value {
                let expected = averages(&self.cohorts(&question, of_firsts, Some(value.as_str())));
                self.world.compare(&format!("{text}, its averages for {value}"), &expected, actual);
            }
        }
        let cohorts = self.cohorts(&question, of_firsts, None);
        self.world.compare(&format!("{text}, its average"), &averages(&cohorts), &answer["average"]);
        if cohorts.iter().any(|cohort| cohort.paid[1].0 > cohort.paid[0].0) {
            self.reached.insert(Case::CohortPaidLater);
        }
    }
}
