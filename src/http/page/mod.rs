//! The page at `/`, rendered from the same questions as the API. It loads nothing and runs no script.

mod chart;
mod sections;

use askama::Template;
use axum::Extension;
use axum::extract::{RawQuery, State};
use axum::http::{StatusCode, header};
use axum::response::{Html, IntoResponse, Response};

use super::guard::Grant;
use super::{Shared, status_of};
use crate::calendar::Period;
use crate::error::{Kind, Result};
use crate::query::catalog::{Catalog, CatalogAnswer};
use crate::query::records::StatusAnswer;
use crate::query::user::{User, UserAnswer};
use crate::query::{Access, Figure, Params, Question, segment::Segment};
use crate::telemetry::{Severity, TELEMETRY};
use sections::{Asker, Report};

const POLICY: &str =
    "default-src 'none'; style-src 'unsafe-inline'; img-src data:; form-action 'self'; frame-ancestors 'none'";
/// A picker with more is of no use; the URL still takes any value.
const MOST_CHOICES: usize = 200;

#[derive(Template)]
#[template(path = "page.html")]
struct Page {
    params: Params,
    url: String,
    catalog: CatalogAnswer,
    status: StatusAnswer,
    /// `None` for a store without events.
    report: Option<Result<Report>>,
    segment: Option<Result<Figure>>,
    user: Option<Result<UserAnswer>>,
    warnings: Vec<String>,
    conditions: Vec<String>,
    lag: u64,
    store_bytes: u64,
}

/// With separators between the thousands.
fn count(figure: impl std::borrow::Borrow<Figure>) -> String {
    figure.borrow().map_or("–".into(), |count| indicatif::HumanCount(count).to_string())
}

impl Page {
    fn value(&self, name: &str) -> &str {
        self.params.get(name).unwrap_or_default()
    }

    /// Each choice of a picker, and whether it is the current one.
    fn choices(&self, name: &str) -> Vec<(String, bool)> {
        let dimensions = self.catalog.dimensions.iter();
        let mut choices: Vec<String> = match name {
            "period" => Period::NAMES.map(String::from).into(),
            "event" => self.catalog.events.iter().take(MOST_CHOICES).cloned().collect(),
            _ => dimensions
                .flat_map(|(name, all)| all.iter().take(MOST_CHOICES).map(move |value| format!("{name}:{value}")))
                .collect(),
        };
        let current = self.params.get(name).or((name == "period").then_some("day"));
        choices.extend(current.filter(|current| !choices.iter().any(|choice| choice == current)).map(String::from));
        choices
            .into_iter()
            .map(|choice| (Some(choice.as_str()) == current, choice))
            .map(|(is, choice)| (choice, is))
            .collect()
    }

    fn store_size(&self) -> String {
        indicatif::HumanBytes(self.store_bytes).to_string()
    }
}

pub(super) async fn render(
    State(app): Shared,
    Extension(grant): Extension<Grant>,
    headers: header::HeaderMap,
    query: RawQuery,
) -> Result<Response> {
    grant.require(Access::Read)?;
    let params = super::questions::params(query);
    let page = app.query(move |app| {
        let service = &app.node.service;
        let asker = Asker { service, context: service.context()?, params: &params, warnings: Default::default() };
        let segment = |q| {
            let params = Params::default().with("q", q);
            grant.require(Segment::SPEC.access_for(&params, &asker.context))?;
            Ok(asker.ask::<Segment>(params)?.users)
        };
        let user = |id| {
            grant.require(User::SPEC.access)?;
            let on = asker.newest_day().to_string();
            asker.ask::<User>(asker.passing(&["event"]).with("id", id).with("on", params.get("to").unwrap_or(&on)))
        };
        Ok(Page {
            url: format!(
                "{}://{}",
                app.node.settings.scheme(),
                headers.get(header::HOST).and_then(|host| host.to_str().ok()).unwrap_or("localhost")
            ),
            catalog: asker.ask::<Catalog>(Params::default())?,
            status: (&asker.context.outline).into(),
            report: asker.context.outline.days.map(|_| asker.report()),
            segment: params.get("q").map(segment),
            user: params.get("user").map(user),
            warnings: asker.warnings.take().into_iter().collect(),
            conditions: TELEMETRY.conditions(&[Severity::Problem, Severity::Warning]),
            lag: TELEMETRY.total_lag(),
            store_bytes: service.store_bytes(),
            params,
        })
    });
    let page = page.await?;
    let status = if let Some(Err(error)) = &page.report { status_of(error.kind) } else { StatusCode::OK };
    let html = page.render().map_err(|why| Kind::Failed.error(why))?;
    Ok((status, [(header::CONTENT_SECURITY_POLICY, POLICY), (header::CACHE_CONTROL, "no-store")], Html(html))
        .into_response())
}
