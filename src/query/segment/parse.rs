//! The segment language, by recursive descent.

use super::{Operator, Segment};
use crate::calendar::{Days, Period};
use crate::error::{Error, Result, invalid};
use crate::event::clean_value;
use crate::limits;
use crate::query::Context;
use crate::query::select::Filter;

/// Loosest first.
const OPERATORS: [(&str, Operator); 3] = [("or", Operator::Or), ("xor", Operator::Xor), ("and", Operator::And)];

pub(super) struct Parser<'a> {
    pub text: &'a str,
    pub at: usize,
    depth: usize,
    pub context: &'a Context,
}

impl Segment {
    pub fn parse(text: &str, context: &Context) -> Result<Self> {
        let mut parser = Parser::new(text, context)?;
        let segment = parser.joined(0)?;
        if parser.rest().is_empty() { Ok(segment) } else { Err(parser.expected("`and`, `or`, `xor` or the end")) }
    }
}

impl<'a> Parser<'a> {
    pub fn new(text: &'a str, context: &'a Context) -> Result<Self> {
        if text.len() > limits::SEGMENT_BYTES {
            return Err(invalid(format!("the segment is over the limit of {} bytes", limits::SEGMENT_BYTES)));
        }
        Ok(Self { text, at: 0, depth: 0, context })
    }

    /// Also skips spaces.
    pub fn rest(&mut self) -> &'a str {
        let rest = self.text[self.at..].trim_start();
        self.at = self.text.len() - rest.len();
        rest
    }

    pub fn error_at(&self, at: usize, problem: impl std::fmt::Display) -> Error {
        invalid(format!("column {}: {problem}", self.text[..at].chars().count() + 1))
    }

    pub fn expected(&mut self, what: &str) -> Error {
        self.rest();
        self.error_at(self.at, format!("expected {what}"))
    }

    fn next_word(&mut self) -> &'a str {
        self.rest().split(|c: char| c.is_whitespace() || "(),=\"".contains(c)).next().unwrap_or_default()
    }

    pub fn keyword(&mut self, keyword: &str) -> bool {
        let is_next = self.next_word().eq_ignore_ascii_case(keyword);
        if is_next {
            self.at += keyword.len();
        }
        is_next
    }

    pub fn sign(&mut self, sign: char) -> bool {
        let is_next = self.rest().starts_with(sign);
        if is_next {
            self.at += 1;
        }
        is_next
    }

    pub fn require(&mut self, sign: char) -> Result<()> {
        if self.sign(sign) { Ok(()) } else { Err(self.expected(&format!("`{sign}`"))) }
    }

    /// A bare word, or a JSON string.
    pub fn name(&mut self, what: &str) -> Result<String> {
        let word = self.next_word();
        let rest = self.rest();
        if !word.is_empty() {
            self.at += word.len();
            return Ok(word.into());
        }
        let mut strings = serde_json::Deserializer::from_str(rest).into_iter::<String>();
        match strings.next() {
            Some(Ok(name)) => {
                self.at += strings.byte_offset();
                Ok(name)
            }
            _ => Err(self.expected(if rest.starts_with('"') { "a closing quote" } else { what })),
        }
    }

    /// Where the next word starts, for an error about it.
    pub fn next_start(&mut self) -> usize {
        self.rest();
        self.at
    }

    /// `text` was read from `start`.
    fn days(&self, text: &str, start: usize) -> Result<Days> {
        self.context.calendar().parse_range(text, self.context.today()).map_err(|error| self.error_at(start, error))
    }

    pub fn range(&mut self) -> Result<Days> {
        let start = self.next_start();
        let text = self.name("a range, such as -6d..today")?;
        self.days(&text, start)
    }

    fn number_of_days(&mut self) -> Result<u64> {
        let start = self.next_start();
        match self.name("a number of days")?.parse() {
            Ok(count @ 1..) => Ok(count),
            _ => Err(self.error_at(start, "expected a number of days from 1")),
        }
    }

    fn joined(&mut self, level: usize) -> Result<Segment> {
        let Some(&(keyword, operator)) = OPERATORS.get(level) else { return self.operand() };
        let mut parts = vec![self.joined(level + 1)?];
        while self.keyword(keyword) {
            parts.push(self.joined(level + 1)?);
        }
        Ok(if parts.len() == 1 { parts.remove(0) } else { Segment::Joined(operator, parts) })
    }

    fn nested(&mut self, parse: impl FnOnce(&mut Self) -> Result<Segment>) -> Result<Segment> {
        if self.depth == limits::SEGMENT_NESTING {
            return Err(self.error_at(self.at, format!("nesting is over the limit of {}", limits::SEGMENT_NESTING)));
        }
        self.depth += 1;
        let segment = parse(self)?;
        self.depth -= 1;
        Ok(segment)
    }

    fn operand(&mut self) -> Result<Segment> {
        if self.keyword("not") {
            return self.nested(Self::operand).map(|inner| Segment::Not(inner.into()));
        }
        let segment = if self.sign('(') { self.nested(|parser| parser.joined(0))? } else { self.call()? };
        self.require(')')?;
        Ok(segment)
    }

    /// Up to the closing parenthesis.
    fn call(&mut self) -> Result<Segment> {
        let functions = ["active", "new", "did", "at_least", "flag", "trait", "user", "funnel"];
        let Some(function) = functions.into_iter().find(|function| self.keyword(function)) else {
            return Err(self.expected(
                "active(…), new(…), did(…), at_least(…), flag(…), trait(…), user(…), funnel(…), `not` or `(`",
            ));
        };
        self.require('(')?;
        match function {
            "active" => Ok(Segment::Did(Filter::default(), Some(self.range()?))),
            "new" => self.range().map(Segment::New),
            "flag" => self.name("a flag").map(Segment::Flag),
            "trait" => self.trait_and_value(),
            "user" => self.name("a user's id").map(Segment::User),
            "funnel" => self.funnel().map(Segment::Funnel),
            "did" => self.event_and_conditions().map(|(filter, days)| Segment::Did(filter, days)),
            _ => {
                let count = self.number_of_days()?;
                self.require(',')?;
                let (filter, days) = self.event_and_conditions()?;
                Ok(Segment::AtLeast(count, filter, days.ok_or_else(|| self.expected("`,` and a range"))?))
            }
        }
    }

    fn trait_and_value(&mut self) -> Result<Segment> {
        let start = self.next_start();
        let name = self.name("a trait")?;
        self.context.rule_of_trait(&name).map_err(|error| self.error_at(start, error))?;
        self.require('=')?;
        Ok(Segment::Trait { name, value: clean_value(&self.name("a value")?).into() })
    }

    pub fn event(&mut self) -> Result<Filter> {
        Ok(Filter::event(if self.keyword("*") { None } else { Some(self.name("an event, or * for any")?) }))
    }

    /// `dimension` was read from `start`.
    pub fn value_of(&mut self, dimension: &str, start: usize, filter: &mut Filter) -> Result<()> {
        let value = self.name("a value")?;
        filter.require(dimension, &value, Period::Day, self.context).map_err(|error| self.error_at(start, error))
    }

    fn event_and_conditions(&mut self) -> Result<(Filter, Option<Days>)> {
        let mut filter = self.event()?;
        let mut days = None;
        while self.sign(',') {
            let start = self.next_start();
            let name = self.name("a range or dimension=value")?;
            if self.sign('=') {
                self.value_of(&name, start, &mut filter)?;
                continue;
            }
            let range = self.days(&name, start)?;
            if days.is_some() {
                return Err(self.error_at(start, "there is already a range"));
            }
            days = Some(range);
        }
        Ok((filter, days))
    }
}
