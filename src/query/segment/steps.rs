//! The steps of a funnel, in the words of the segment language.

use super::parse::Parser;
use crate::error::Result;
use crate::event::clean_page;
use crate::limits;
use crate::query::Context;
use crate::query::funnel::{Alternative, Attempts, Step, parse_within};
use crate::query::journeys::Windows;
use crate::query::select::Filter;

pub fn parse_steps(text: &str, context: &Context) -> Result<Vec<Step>> {
    let mut parser = Parser::new(text, context)?;
    let steps = parser.steps()?;
    if parser.rest().is_empty() { Ok(steps) } else { Err(parser.expected("`then`, `or` or the end")) }
}

impl Parser<'_> {
    /// The arguments of the term `funnel`.
    pub(super) fn funnel(&mut self) -> Result<Attempts> {
        let steps = self.steps()?;
        if !self.sign(',') {
            return Err(self.expected("`then`, `or`, or `,` and a time such as 7d"));
        }
        let start = self.next_start();
        let within = parse_within(&self.name("a time, such as 7d")?).map_err(|error| self.error_at(start, error))?;
        self.require(',')?;
        let start = self.next_start();
        let entries = Windows::of_days(self.range()?, self.context);
        Attempts::new(steps, within, entries, self.context).map_err(|error| self.error_at(start, error))
    }

    fn steps(&mut self) -> Result<Vec<Step>> {
        let mut steps = vec![self.step()?];
        while self.keyword("then") {
            if steps.len() == limits::FUNNEL_STEPS {
                let start = self.next_start();
                return Err(self.error_at(start, format!("a funnel has at most {} steps", limits::FUNNEL_STEPS)));
            }
            steps.push(self.step()?);
        }
        if steps.len() == 1 { Err(self.expected("`then` and a second step")) } else { Ok(steps) }
    }

    fn step(&mut self) -> Result<Step> {
        let start = self.next_start();
        let is_grouped = self.sign('(');
        let mut alternatives = vec![self.alternative()?];
        while self.keyword("or") {
            alternatives.push(self.alternative()?);
        }
        if is_grouped {
            self.require(')')?;
        }
        Ok(Step { text: self.text[start..self.at].trim_end().into(), alternatives })
    }

    fn alternative(&mut self) -> Result<Alternative> {
        let mut alternative = if self.keyword("did") {
            self.require('(')?;
            Alternative { filter: self.event()?, page: None }
        } else if self.keyword("viewed") {
            self.require('(')?;
            Alternative { filter: Filter::default(), page: Some(clean_page(&self.name("a page")?).into()) }
        } else {
            return Err(self.expected("did(…) or viewed(…)"));
        };
        while self.sign(',') {
            let start = self.next_start();
            let dimension = self.name("dimension=value")?;
            if !self.sign('=') {
                return Err(self.error_at(start, "expected dimension=value; a step has no range of its own"));
            }
            self.value_of(&dimension, start, &mut alternative.filter)?;
        }
        self.require(')')?;
        Ok(alternative)
    }
}
