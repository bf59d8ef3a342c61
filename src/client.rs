//! Requests to a Tallyfold server, from a command or from another node.

use reqwest::blocking::{ClientBuilder, RequestBuilder, Response};

use crate::error::{Error, Kind, Result, unavailable};

pub const STATUSES: [(Kind, u16); 11] = [
    (Kind::Pending, 202),
    (Kind::Invalid, 400),
    (Kind::Unauthorized, 401),
    (Kind::Forbidden, 403),
    (Kind::NotFound, 404),
    (Kind::SlowClient, 408),
    (Kind::Unknown, 410),
    (Kind::TooLarge, 413),
    (Kind::Busy, 429),
    (Kind::Unavailable, 503),
    (Kind::DiskFull, 507),
];
/// How many ids follow in a stream of them.
pub const COUNT_HEADER: &str = "x-total-count";
/// How many guests such a stream leaves out.
pub const GUESTS_HEADER: &str = "x-guests-left-out";

pub fn builder() -> ClientBuilder {
    ClientBuilder::new().connect_timeout(std::time::Duration::from_secs(2)).redirect(reqwest::redirect::Policy::none())
}

/// With the causes, which the library's own message leaves out.
pub fn failed(error: reqwest::Error) -> Error {
    let error = error.without_url();
    let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
    unavailable(causes.map(ToString::to_string).collect::<Vec<_>>().join(": "))
}

/// An error that the server answered comes back as that error.
pub fn send(request: RequestBuilder) -> Result<Response> {
    let response = request.send().map_err(failed)?;
    let status = response.status();
    if status == reqwest::StatusCode::OK {
        return Ok(response);
    }
    let known = STATUSES.iter().find(|(_, code)| *code == status.as_u16());
    let kind = known.map_or(Kind::Failed, |(kind, _)| *kind);
    let body: serde_json::Value = response.json().unwrap_or_default();
    let message = body["error"].as_str().map_or_else(|| format!("the server answered {status}"), String::from);
    Err(kind.error(message))
}
