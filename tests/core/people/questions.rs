//! What is asked between batches and after each step, and how an answer is judged.

use std::collections::BTreeMap;

use chrono::Days;
use serde_json::{Value, json};
use tallyfold::error::Kind;
use tallyfold::query::Params;
use tallyfold::shard::SEGMENT_USERS;

use super::breakdowns::Subject;
use super::cases::{Case, cases_of_links, cases_of_records};
use super::persons::GUEST;
use super::record::{Id, TRAITS};
use super::segments::{Segment, some_segment};
use super::view::{View, WHO};
use super::world::World;
use crate::naive::{Filter, days};
use crate::properties::{Leeway, agrees};

impl World {
    /// `None` if it warns that some users lack their traits, as they are aliases of users on other shards.
    pub fn ask(&mut self, question: &str) -> Option<Value> {
        let answer = self.rig.try_ask(question).unwrap_or_else(|error| panic!("{}: {question}: {error}", self.place()));
        let may_lack_traits = self.shards() > 1 && question.contains("who=users") && question.contains("trait");
        if answer["warnings"].to_string().contains("other shards") {
            assert!(may_lack_traits && self.setup.has_aliases, "{}: {question}: {answer}", self.place());
            return None;
        }
        if may_lack_traits {
            self.reached.insert(Case::TraitsOfUsersOnSeveralShards);
        }
        Some(answer)
    }

    /// Every field of `expected` must be in `actual`.
    pub fn compare(&self, what: &str, expected: &Value, actual: &Value) {
        assert!(
            agrees(expected, actual, Leeway::Exact),
            "{} on {} shards: {what}\nexpected {expected}\nactual   {actual}",
            self.place(),
            self.shards()
        );
    }

    pub fn check(&mut self, question: &str, expected: &Value) {
        if let Some(answer) = self.ask(question) {
            self.compare(question, expected, &answer);
        }
    }

    /// Reads the same cells again and again, so that sets that were resolved and cached meet later links.
    pub fn check_recent_people(&mut self) {
        self.hand_over();
        let follows = self.model.persons().follows;
        if self.follows.iter().any(|(id, user)| follows.get(id).is_some_and(|now| now != user)) {
            self.reached.insert(Case::IdMoved);
        }
        self.follows = follows;

        let view = View::new(&self.model, "people");
        let Some(to) = view.naive.newest_ever else { return };
        let from = to - Days::new(10);
        let expected = view.naive.active("day", (from, to), &Filter::default(), None);
        self.check(&format!("active?from={from}&to={to}&who=people"), &expected);
        let of = self.dice.pick(&TRAITS);
        let value = self.dice.pick(&of.values);
        let expected = json!({ "users": view.with_trait(of.name, value).len() });
        self.check(&format!("segment?q=trait({}={value})&who=people", of.name), &expected);
    }

    pub fn check_answers(&mut self) {
        self.hand_over();
        self.check_status();
        self.check_recent_people();
        for who in WHO {
            let view = View::new(&self.model, who);
            self.check_breakdowns(&view);
            self.check_uniques(&view);
            self.check_spans(&view);
            self.check_online(&view);
            for depth in 0..3 {
                let segment = some_segment(&mut self.dice, &view, depth);
                self.check_segment(&view, &segment);
            }
        }
        self.check_users();
        self.reached.extend(cases_of_links(&self.model));
        self.reached.extend(cases_of_records(&self.model));
    }

    fn check_status(&self) {
        let model = &self.model;
        let persons = model.persons();
        let expected = json!({
            "events": model.counted.len() + model.flagged.len(),
            "skipped": { "duplicate": model.duplicates, "rule": model.dropped },
            "users": model.users().len(),
            "guests": model.guests().len(),
            // Whatever is linked as a user is linked as a guest too.
            "links": persons.follows.keys().filter(|id| matches!(id, Id::Guest(_))).count(),
        });
        let mut status = self.rig.ask("status");
        for field in ["guests", "links"] {
            status[field] = json!(status[field].as_u64().unwrap_or(0));
        }
        self.compare("status", &expected, &status);
        let set_aside = self.rig.service().context().unwrap().metadata.people.counts.aliases_set_aside;
        self.compare("the aliases that are set aside", &json!(persons.aliases_set_aside), &json!(set_aside));
    }

    /// Visitors and views do not depend on `who`.
    fn check_uniques(&mut self, view: &View) {
        let question = self.some_question(view, Subject::Active);
        let text = format!("uniques?{}&who={}", question.query("event"), view.who);
        let mut expected = view.naive.uniques(question.period, question.range, &question.filter, &[]);
        self.check(&text, &expected);

        let active = view.naive.active(question.period, question.range, &question.filter, None);
        for (index, row) in active["rows"].as_array().unwrap().iter().enumerate() {
            expected["rows"][index]["uniques"] = row["users"].clone();
        }
        expected["total"]["uniques"] = active["total"]["users"].clone();
        self.check(&format!("{text}&of=user"), &expected);
    }

    /// The questions that unite days before they count.
    fn check_spans(&mut self, view: &View) {
        let (naive, who) = (&view.naive, view.who);
        let Some(newest) = naive.newest_ever else { return };
        let from = newest - Days::new(self.dice.random.u64(..10));
        let to = from + Days::new(self.dice.random.u64(..6));
        let later = to + Days::new(3);
        let any = Filter::default();

        let mut rows = Vec::new();
        for day in days(from, to) {
            rows.push(json!({ "users": naive.users(&any, naive.between(day - Days::new(2), day)).len() }));
        }
        self.check(&format!("active?from={from}&to={to}&rolling=3&who={who}"), &json!({ "rows": rows }));

        let a = naive.users(&any, naive.between(from, to));
        let b = naive.users(&any, naive.between(to, later));
        let expected =
            json!({ "a": a.len(), "b": b.len(), "union": a.union(&b).count(), "overlap": a.intersection(&b).count() });
        self.check(&format!("compare?a={from}..{to}&b={to}..{later}&of=user&who={who}"), &expected);
    }

    fn check_online(&mut self, view: &View) {
        let naive = &view.naive;
        let minutes: i64 = self.dice.pick(&[2, 60]);
        let first_minute = naive.now.timestamp() / 60 - minutes;
        let lately = naive.events.iter().filter(|event| event.time.timestamp() / 60 >= first_minute);
        let expected = json!({ "users": naive.users(&Filter::default(), lately).len() });
        self.check(&format!("online?minutes={minutes}&who={}", view.who), &expected);
    }

    fn check_segment(&mut self, view: &View, segment: &Segment) {
        let query = format!("q={}&who={}", segment.text, view.who);
        let question = format!("segment?{query}");
        let Some(count) = self.ask(&question) else { return };
        self.compare(&question, &json!({ "users": segment.members.len() }), &count);

        let what = format!("the export of {query}");
        let request = SEGMENT_USERS.read(&Params::from_query(&query)).unwrap();
        let guests = match self.rig.service().ids(&request) {
            Ok(stream) => stream.guests,
            Err(refusal) => {
                let has_caveat = refusal.kind == Kind::Invalid && count.get("warnings").is_some();
                assert!(has_caveat, "{}: {what}: {refusal}", self.place());
                return;
            }
        };
        let users: Vec<&String> = segment.members.iter().filter(|member| !member.starts_with(GUEST)).collect();
        let expected = json!({ "users": users, "guests": segment.members.len() - users.len() });
        self.compare(&what, &expected, &json!({ "users": self.rig.export(&query).unwrap(), "guests": guests }));
        if guests > 0 {
            self.reached.insert(Case::ExportLeftOutGuests);
        }
    }

    /// A user's page has the traits of its person, and only the days of its own.
    fn check_users(&mut self) {
        let view = View::new(&self.model, "users");
        let naive = &view.naive;
        let known = naive.known();
        for _ in 0..8 {
            let user = self.dice.id();
            let question = format!("user?id={user}");
            let outcome = self.rig.try_ask(&question);
            if !known.contains(&user) {
                let kind = outcome.err().map(|error| error.kind);
                assert_eq!(kind, Some(Kind::NotFound), "{}: {question}", self.place());
                continue;
            }
            let answer = outcome.unwrap_or_else(|error| panic!("{}: {question}: {error}", self.place()));
            let mut traits = BTreeMap::new();
            for (&name, values) in &view.traits {
                if let Some(&value) = values.get(&user) {
                    traits.insert(name, value);
                }
            }
            assert_eq!(answer["traits"], json!(traits), "{}: {question}", self.place());
            let any = Filter::default();
            if !naive.has_expired_days(&user, &any) {
                self.compare(&question, &naive.user(&user, &any, naive.now.date_naive()), &answer);
            }
        }
    }
}
