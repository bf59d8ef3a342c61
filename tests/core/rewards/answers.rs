//! Holds the store's answers, and what the job has paid, against the model.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use chrono::Days;
use serde_json::{Value, json};
use tallyfold::error::Kind;

use super::Case;
use super::model::{Earned, Name, USERS, streak_to};
use super::world::{EVENTS, World};
use crate::naive::days;

impl World {
    /// `None` if the store does not know the user.
    fn ask_about_user(&self, question: &str) -> Option<Value> {
        match self.rig.try_ask(question) {
            Ok(answer) => Some(answer),
            Err(error) if error.kind == Kind::NotFound => None,
            Err(error) => panic!("{question}: {error}"),
        }
    }

    fn remaining_users(&self) -> Vec<Name> {
        USERS.into_iter().filter(|&user| self.model.erased != Some(user)).collect()
    }

    pub fn check_rewards(&mut self) {
        if let Some(user) = self.model.erased {
            assert_eq!(self.ask_about_user(&format!("user?id={user}")), None);
        }
        for user in self.remaining_users() {
            let mut expected = Vec::new();
            for earned in self.model.rewards(user) {
                let amount = self.model.amounts[&earned.rule];
                expected.push(json!([earned.date, earned.rule.kind, earned.streak, amount]).to_string());
                self.note_cases(user, earned);
            }
            let mut actual = Vec::new();
            let mut ids = BTreeSet::new();
            if let Some(answer) = self.ask_about_user(&format!("user?id={user}")) {
                for reward in answer["rewards"].as_array().unwrap() {
                    actual.push(json!([reward["day"], reward["kind"], reward["streak"], reward["amount"]]).to_string());
                    assert!(
                        ids.insert(reward["id"].as_str().unwrap().to_owned()),
                        "{user} has the id of {reward} twice"
                    );
                }
            }
            expected.sort();
            actual.sort();
            assert_eq!(actual, expected, "the rewards of {user}");
            assert!(self.job.paid_to(user).is_subset(&ids), "{user} was paid for an id that is not listed");
            let before = self.listed.entry(user).or_default();
            assert!(before.is_subset(&ids), "an id of {user} has vanished");
            *before = ids;
        }
    }

    fn note_cases(&mut self, user: Name, earned: Earned) {
        if !self.is_running(earned.rule) {
            self.reached.insert(Case::RewardOfEndedRule);
        }
        if earned.date < self.model.first_kept {
            self.reached.insert(Case::RewardOnExpiredDay);
        } else if !self.model.calendar(user, Some(earned.rule.event)).contains(&earned.date) {
            self.reached.insert(Case::RewardOnForgottenDay);
        }
    }

    /// Says whether the page had any rows.
    pub fn pay_a_page(&mut self) -> bool {
        let limit: usize = self.pick(&[1, 3, 50]);
        let users = self.job.pay_a_page(&self.rig, limit);
        for user in &users {
            assert!(self.remaining_users().contains(&user.as_str()), "{user} is erased, or has earned nothing");
        }
        !users.is_empty()
    }

    /// After `check_rewards`, which has shown that the listed ids are as many as the model owes.
    pub fn pay_everything(&mut self) {
        while self.pay_a_page() {}
        for user in self.remaining_users() {
            assert_eq!(self.job.paid_to(user), self.listed[user], "what {user} was paid");
        }
    }

    /// For one event, or for any. An empty parameter is no parameter.
    pub fn check_dates(&mut self) {
        let event = self.pick(&[Some(EVENTS[0]), Some(EVENTS[1]), None]);
        let users = self.remaining_users();
        let user = self.pick(&users);
        self.check_calendar(user, event);
        self.check_own_today(user, event);
        self.check_leaderboard(event);
        self.check_active(event);
    }

    /// Reaches every date that is kept, in any zone.
    fn event_and_range(&self, event: Option<Name>) -> String {
        let (from, to) = (self.model.first_kept, self.today() + Days::new(2));
        format!("event={}&from={from}&to={to}", event.unwrap_or_default())
    }

    fn check_calendar(&self, user: Name, event: Option<Name>) {
        let question = format!("user-days?id={user}&{}", self.event_and_range(event));
        let actual = self.ask_about_user(&question).map_or(json!([]), |answer| answer["days"].clone());
        assert_eq!(actual, json!(self.model.calendar(user, event)), "{question}");
    }

    fn check_own_today(&mut self, user: Name, event: Option<Name>) {
        let zone = self.some_zone();
        let today = self.now.with_timezone(&zone.tz).date_naive();
        let dates = self.model.calendar(user, event);
        let question =
            format!("user?id={user}&event={}&timezone={}", event.unwrap_or_default(), zone.name.unwrap_or_default());
        let Some(answer) = self.ask_about_user(&question) else {
            assert!(dates.iter().all(|&date| date > today), "{question} finds nobody");
            return;
        };
        assert_eq!(answer["on"], json!(today), "{question}");
        assert_eq!(answer["active"], json!(dates.contains(&today)), "{question}");
        // Only a day that has ended can break a streak.
        let end = if dates.contains(&today) { today } else { today - Days::new(1) };
        let streak = streak_to(&dates, end);
        if end - Days::new(streak) >= self.model.first_kept {
            assert_eq!(answer["current_streak"], json!(streak), "{question}");
        }
    }

    fn check_leaderboard(&mut self, event: Option<Name>) {
        let by = self.pick(&["days", "streak"]);
        let mut leaders: Vec<(Name, u64)> = Vec::new();
        for user in self.remaining_users() {
            let dates = self.model.calendar(user, event);
            if let Some(longest) = dates.iter().map(|&date| streak_to(&dates, date)).max() {
                leaders.push((user, if by == "days" { dates.len() as u64 } else { longest }));
            }
        }
        leaders.sort_by_key(|&(user, value)| (Reverse(value), user));

        let question = format!("leaderboard?by={by}&{}", self.event_and_range(event));
        let answer = self.rig.ask(&question);
        let rows = answer["rows"].as_array().unwrap();
        let actual: Value = rows.iter().map(|row| json!([row["user_id"], row["value"]])).collect();
        assert_eq!(actual, json!(leaders), "{question}");
    }

    /// It goes by when events happened, whichever dates they mark.
    fn check_active(&self, event: Option<Name>) {
        let (from, to) = (self.model.first_kept, self.today());
        let question = format!("active?event={}&from={from}&to={to}", event.unwrap_or_default());
        let expected: Vec<usize> = days(from, to).map(|day| self.model.active_users(event, day)).collect();
        assert_eq!(self.rig.column(&question, "users"), json!(expected), "{question}");
    }
}
