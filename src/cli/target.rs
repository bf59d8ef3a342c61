//! Where a command goes: to the store itself or, when a server holds it, through that server.

use std::io::Read;
use std::net::TcpStream;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::Method;
use reqwest::blocking::{Body, Client, RequestBuilder};
use serde::de::DeserializeOwned;

use super::arguments::Arguments;
use crate::app::{self, Contact};
use crate::client::{self, COUNT_HEADER, GUESTS_HEADER, send};
use crate::error::{Kind, Result, unavailable};
use crate::event::input::Input;
use crate::http::IMPORT_HEADER;
use crate::node::{Node, Operation};
use crate::query::export::ExportRequest;
use crate::query::known_dates::Bits;
use crate::query::{IdStream, Params, Spec};
use crate::settings::{Secret, Settings};
use crate::shard::{BitCounts, PublicQuestion, SEGMENT_USERS};
use crate::source::file::{Import, Preview, Summary, head};
use crate::store::{FolderLock, database_path};

#[derive(Clone, Copy, PartialEq)]
pub enum Need {
    Read,
    Change,
    /// Changes the store, and makes one where there is none.
    Create,
}

pub struct Remote {
    client: Client,
    url: String,
    token: Option<Secret>,
    /// The command's own `[input]`, which applies over the server's.
    input: Box<Input>,
}

pub enum Target {
    Store(Box<Node>),
    Server(Remote),
}

impl Remote {
    fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let request = self.client.request(method, format!("{}/v1/{path}", self.url.trim_end_matches('/')));
        match &self.token {
            Some(token) => request.bearer_auth(token.expose()),
            None => request,
        }
    }

    fn send_text<T: DeserializeOwned>(&self, path: &str, import: &Import, text: Body) -> Result<T> {
        let import = Import { input: import.input.clone().over(&self.input), ..import.clone() };
        let options = BASE64_STANDARD.encode(serde_json::to_vec(&import).expect("plain data encodes"));
        send(self.request(Method::POST, path).header(IMPORT_HEADER, options).body(text))?.json().map_err(client::failed)
    }

    fn get(&self, spec: &Spec, params: &Params) -> Result<reqwest::blocking::Response> {
        let id = utf8_percent_encode(params.get("id").unwrap_or_default(), NON_ALPHANUMERIC);
        let path = spec.path.replace("{id}", &id.to_string());
        let query = params.only(|name| name != "id").to_query();
        send(self.request(Method::GET, &format!("{path}?{query}")))
    }
}

impl Target {
    pub fn find(arguments: &Arguments, settings: &Settings, need: Need) -> Result<Self> {
        let remote = |url: String, token: Option<Secret>, is_this_machine: bool| {
            // A certificate names the server as others reach it, and this connection never leaves the machine.
            let client = client::builder().danger_accept_invalid_certs(is_this_machine).timeout(None);
            let client = if is_this_machine { client.no_proxy() } else { client };
            Ok(Self::Server(Remote {
                client: client.build().map_err(unavailable)?,
                url,
                token,
                input: settings.input.clone().into(),
            }))
        };
        let token = settings.auth.admin_token.clone().or(settings.auth.read_token.clone());
        if let Some(url) = &arguments.server {
            return remote(url.clone(), token, false);
        }
        let data = &settings.data;
        if FolderLock::is_held(data) {
            let in_use =
                || Kind::Locked.error(format!("{} is in use by a process that is not serving yet", data.display()));
            let contact = Contact::read(data).ok_or_else(in_use)?;
            return remote(contact.url, Some(contact.token.into()), true);
        }
        if need != Need::Create && !database_path(data).exists() {
            // This is how a question finds the demo, whose store is elsewhere.
            let url = Contact::url(settings, settings.listen);
            if need == Need::Read
                && arguments.data.is_none()
                && settings.listen.ip().is_loopback()
                && TcpStream::connect(settings.listen).is_ok()
            {
                return remote(url, token, true);
            }
            return Err(
                Kind::NotFound.error(format!("there is no store in {}; `import` or `serve` makes one", data.display()))
            );
        }
        let node = app::offline_node(settings.clone())?;
        Contact::remove(data);
        Ok(Self::Store(node.into()))
    }

    /// The answer in JSON.
    pub fn ask(&self, question: &PublicQuestion, params: &Params) -> Result<Vec<u8>> {
        match self {
            Self::Store(node) => question.answer(&node.service, params, &|_| Ok(())),
            Self::Server(remote) => {
                Ok(remote.get(&question.endpoint.spec, params)?.bytes().map_err(client::failed)?.into())
            }
        }
    }

    pub fn ids(&self, params: &Params) -> Result<IdStream> {
        match self {
            Self::Store(node) => node.service.ids(&SEGMENT_USERS.read(params)?),
            Self::Server(remote) => {
                let response = remote.get(&SEGMENT_USERS.spec, params)?;
                let number = |name| {
                    response.headers().get(name).and_then(|value| value.to_str().ok()?.parse().ok()).unwrap_or(0)
                };
                Ok(IdStream { count: number(COUNT_HEADER), guests: number(GUESTS_HEADER), lines: Box::new(response) })
            }
        }
    }

    pub fn export(&self, request: &ExportRequest) -> Result<Box<dyn Read + Send>> {
        match self {
            Self::Store(node) => Ok(node.service.export(request)?.lines),
            Self::Server(remote) => Ok(Box::new(send(remote.request(Method::POST, "admin/export").json(request))?)),
        }
    }

    pub fn perform(&self, operation: &Operation) -> Result<serde_json::Value> {
        match self {
            Self::Store(node) => node.perform(operation),
            Self::Server(remote) => {
                send(remote.request(Method::POST, "admin").json(operation))?.json().map_err(client::failed)
            }
        }
    }

    pub fn import(&self, import: &Import, text: Box<dyn Read + Send>) -> Result<Summary> {
        match self {
            Self::Store(node) => {
                node.settings.remember(&node.settings.data)?;
                // An import without the configuration must not tell an upgraded store that it had no rules.
                if node.settings.rewards.is_some() || !node.service.context()?.metadata.rewards.awaits_first_rules {
                    node.settle_rules()?;
                }
                import.run(&node.service, &node.settings.input, text)
            }
            Self::Server(remote) => remote.send_text("admin/import", import, Body::new(text)),
        }
    }

    pub fn add_bits(&self, bits: Bits, is_dry_run: bool) -> Result<BitCounts> {
        match self {
            Self::Store(node) => {
                if !is_dry_run {
                    node.settings.remember(&node.settings.data)?;
                }
                node.add_bits(bits, is_dry_run)
            }
            Self::Server(remote) => {
                let request =
                    remote.request(Method::POST, "admin/bits").body(crate::codec::encode(&(bits, is_dry_run)));
                send(request)?.json().map_err(client::failed)
            }
        }
    }

    pub fn preview(&self, import: &Import, text: Box<dyn Read + Send>) -> Result<Preview> {
        match self {
            Self::Store(node) => {
                let now = node.service.clock.millis();
                import.preview(&node.service.schema, &node.settings.input, text, now, &node.settings.data)
            }
            Self::Server(remote) => remote.send_text("admin/preview", import, Body::new(head(text, Preview::BYTES)?)),
        }
    }

    pub fn tidy(&self) -> Result<()> {
        if let Self::Store(node) = self { node.service.tidy() } else { Ok(()) }
    }
}
