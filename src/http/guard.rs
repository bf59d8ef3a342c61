//! Who may ask what: tokens, the off-loopback rule, and requests that a browser sends for another site.

use std::net::IpAddr;

use axum::http::{HeaderMap, Method, header, uri::Authority};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use crate::error::{Kind, Result};
use crate::query::Access;
use crate::settings::{Auth, Secret};

const PUBLIC: [&str; 3] = ["/", "/healthz", "/readyz"];

/// What a request may do.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Grant(Option<Access>);

impl Grant {
    pub fn allows(self, needed: Access) -> bool {
        self.0.is_some_and(|held| held == needed || held == Access::Admin)
    }

    pub fn require(self, needed: Access) -> Result<()> {
        if self.allows(needed) { Ok(()) } else { Err(Kind::Forbidden.error(format!("this needs {}", needed.token()))) }
    }
}

struct Credential {
    secret: Secret,
    access: Access,
}

pub struct Guard {
    tokens: Vec<Credential>,
    cluster_token: Option<Secret>,
    hosts: Vec<String>,
    is_loopback: bool,
    /// On loopback, with no token set.
    is_open: bool,
}

impl Guard {
    /// Goes by the address listened on: behind a sidecar or a proxy, every peer looks local.
    /// `local_secret` is that of this machine's commands.
    pub fn new(auth: &Auth, listen: IpAddr, local_secret: Secret, cluster_token: Option<Secret>) -> Self {
        // Where one token is set for two purposes, the stronger comes first.
        let configured =
            [(&auth.admin_token, Access::Admin), (&auth.write_token, Access::Write), (&auth.read_token, Access::Read)];
        let mut tokens = Vec::new();
        for (token, access) in configured {
            if let Some(secret) = token {
                tokens.push(Credential { secret: secret.clone(), access });
            }
        }
        let is_loopback = listen.is_loopback();
        let is_open = is_loopback && tokens.is_empty();
        tokens.push(Credential { secret: local_secret, access: Access::Admin });
        if let Some(secret) = &cluster_token {
            tokens.push(Credential { secret: secret.clone(), access: Access::Admin });
        }
        Self { tokens, cluster_token, hosts: auth.hosts.clone(), is_loopback, is_open }
    }

    pub fn is_cluster_token(&self, token: &[u8]) -> bool {
        self.cluster_token.as_ref().is_some_and(|own| own.matches(token))
    }

    pub fn is_open(&self) -> bool {
        self.is_open
    }

    /// `None` for a token that is not known.
    pub fn grant_of(&self, token: &[u8]) -> Option<Grant> {
        self.tokens.iter().find(|known| known.secret.matches(token)).map(|known| Grant(Some(known.access)))
    }

    pub fn admit(&self, method: &Method, path: &str, headers: &HeaderMap) -> Result<Grant> {
        let text = |name: &str| headers.get(name).map(|value| value.to_str().unwrap_or("?"));
        // A link to the page is the one thing that another site may ask for: it cannot read what comes back.
        let is_link = method == Method::GET && path == "/" && text("sec-fetch-dest") == Some("document");
        let is_cross_site = match (text("sec-fetch-site"), text("origin")) {
            (Some(site), _) => !matches!(site, "same-origin" | "none"),
            (None, Some(origin)) => origin.split_once("://").map(|(_, host)| host) != text("host"),
            (None, None) => false,
        };
        if is_cross_site && !is_link {
            return Err(Kind::Forbidden.error("requests from another site's page are refused"));
        }

        if let Some(grant) = presented_token(headers).and_then(|token| self.grant_of(&token)) {
            return Ok(grant);
        }
        // Segment's write key may be in the body, and the page's files are the same for all.
        let is_page = path == "/" || path.starts_with(super::page::PREFIX);
        if !self.is_open && (is_page || super::segment_api::call_at(path).is_some()) {
            return Ok(Grant(None));
        }
        if !self.is_open && !PUBLIC.contains(&path) {
            return Err(unauthorized());
        }
        // A hostile name that resolves to loopback makes that site's page same-origin.
        if self.is_loopback && text("host").is_some_and(|host| !self.is_own_host(host)) {
            return Err(
                Kind::Forbidden.error("this host name is not this server's; add it to auth.hosts, or send a token")
            );
        }
        Ok(Grant(self.is_open.then_some(Access::Admin)))
    }

    fn is_own_host(&self, host: &str) -> bool {
        let Ok(authority) = host.parse::<Authority>() else { return false };
        let name = authority.host();
        let is_address = name.trim_matches(['[', ']']).parse::<IpAddr>().is_ok();
        is_address
            || name.eq_ignore_ascii_case("localhost")
            || self.hosts.iter().any(|own| own.eq_ignore_ascii_case(name))
    }
}

pub fn unauthorized() -> crate::error::Error {
    Kind::Unauthorized.error("this needs a valid token: send `Authorization: Bearer TOKEN`")
}

/// A bearer token, or the password of basic authentication or, as Segment's clients send it, a name without one.
pub fn presented_token(headers: &HeaderMap) -> Option<Vec<u8>> {
    let (scheme, value) = headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    if scheme.eq_ignore_ascii_case("basic") {
        let pair = BASE64_STANDARD.decode(value.trim()).ok()?;
        let colon = memchr::memchr(b':', &pair)?;
        let (name, password) = (&pair[..colon], &pair[colon + 1..]);
        return Some(if password.is_empty() { name } else { password }.into());
    }
    scheme.eq_ignore_ascii_case("bearer").then(|| value.trim().into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn off_loopback_only_the_public_paths_answer_without_a_token() {
        let auth = Auth { read_token: Some("read".to_owned().into()), ..Auth::default() };
        for auth in [Auth::default(), auth] {
            let guard = Guard::new(&auth, [0, 0, 0, 0].into(), Secret::random(), None);
            let admit = |path| guard.admit(&Method::GET, path, &HeaderMap::new()).map_err(|error| error.kind);
            assert_eq!(PUBLIC.map(admit), [Ok(Grant(None)); 3]);
            assert_eq!(["/v1/access", "/v1/active", "/v1/events", "/metrics"].map(admit), [Err(Kind::Unauthorized); 4]);
        }
    }
}
