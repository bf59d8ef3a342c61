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
use crate::calendar::{Period, Window};
use crate::error::{Kind, Result};
use crate::query::catalog::{Catalog, CatalogAnswer};
use crate::query::records::StatusAnswer;
use crate::query::segment::{SegmentRequest, SegmentSize};
use crate::query::user::{User, UserAnswer, UserRequest};
use crate::query::{Access, Bound, Figure, NoParameters, Params};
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

struct Choice {
    value: String,
    is_current: bool,
}

/// With separators between the thousands.
fn count(figure: impl std::borrow::Borrow<Figure>) -> String {
    figure.borrow().map_or("–".into(), |count| indicatif::HumanCount(count).to_string())
}

impl Page {
    fn value(&self, name: &str) -> &str {
        self.params.get(name).unwrap_or_default()
    }

    /// The choices of the picker for the parameter `name`.
    fn choices(&self, name: &str) -> Vec<Choice> {
        let mut values: Vec<String> = Vec::new();
        let mut current = self.params.get(name);
        match name {
            "period" => {
                values.extend(Period::NAMES.map(String::from));
                current = current.or(Some(Period::default().name()));
            }
            "event" => values.extend(self.catalog.events.iter().take(MOST_CHOICES).cloned()),
            _ => {
                for (dimension, all) in &self.catalog.dimensions {
                    values.extend(all.iter().take(MOST_CHOICES).map(|value| format!("{dimension}:{value}")));
                }
            }
        }
        if let Some(current) = current
            && !values.iter().any(|value| value == current)
        {
            values.push(current.into());
        }
        values.into_iter().map(|value| Choice { is_current: current == Some(&value), value }).collect()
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
        let asker = Asker { service, grant, context: service.context()?, warnings: Default::default() };
        let segment = |q: &str| Ok(asker.ask::<SegmentSize>(&SegmentRequest { q: q.into(), who: None })?.users);
        let user = |id: &str| {
            let on = match params.get("to") {
                Some(to) => Bound::Written(to.into()),
                None => Bound::Window(Window::day(asker.newest_day())),
            };
            asker.ask::<User>(&UserRequest {
                id: id.into(),
                event: params.get("event").map(String::from),
                on: Some(on),
                ..Default::default()
            })
        };
        Ok(Page {
            url: format!(
                "{}://{}",
                app.node.settings.scheme(),
                headers.get(header::HOST).and_then(|host| host.to_str().ok()).unwrap_or("localhost")
            ),
            catalog: asker.ask::<Catalog>(&NoParameters {})?,
            status: (&asker.context.metadata).into(),
            report: asker.context.metadata.days.map(|_| asker.report(&params)),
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
