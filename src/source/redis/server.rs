//! The few commands by which Redis is read. None of them writes.

use std::collections::HashMap;
use std::time::Duration;

use redis::{Client, Connection, ConnectionLike, RedisError, Value};
use url::Url;

use crate::error::{Error, Result, invalid, unavailable};

const WAIT: Duration = Duration::from_secs(30);
const PER_SCAN: usize = 2000;

pub enum Content {
    Text(Vec<u8>),
    OtherType,
    /// It was deleted after it was found.
    Gone,
}

pub struct Server(Connection);

fn failed(error: RedisError) -> Error {
    unavailable(format!("Redis: {error}"))
}

impl Server {
    fn connect(url: &Url) -> Result<Self> {
        let client = Client::open(url.as_str()).map_err(|why| invalid(format!("Redis: {why}")))?;
        let connection = client.get_connection_with_timeout(WAIT).map_err(failed)?;
        connection.set_read_timeout(Some(WAIT)).map_err(failed)?;
        Ok(Self(connection))
    }

    /// The one server, or each master of its cluster.
    pub fn all(url: &Url) -> Result<Vec<Self>> {
        let mut first = Self::connect(url)?;
        let hello: HashMap<String, Value> = redis::cmd("HELLO").arg(2).query(&mut first.0).map_err(failed)?;
        if hello.get("mode") != Some(&Value::BulkString(b"cluster".into())) {
            return Ok(vec![first]);
        }
        let nodes: String = redis::cmd("CLUSTER").arg("NODES").query(&mut first.0).map_err(failed)?;
        let mut masters = Vec::new();
        for line in nodes.lines() {
            // Only a master that has slots has more than eight fields.
            let [_, address, flags, _, _, _, _, _, _, ..] = line.split(' ').collect::<Vec<_>>()[..] else { continue };
            let mut url = url.clone();
            if !flags.contains("myself") {
                let unreadable = || unavailable(format!("Redis: a node has the address {address:?}"));
                let (host, port) =
                    address.split('@').next().and_then(|address| address.rsplit_once(':')).ok_or_else(unreadable)?;
                // Where it announces a name, that is the one on its certificate.
                let host =
                    address.split(',').nth(1).filter(|name| !name.is_empty() && !name.contains('=')).unwrap_or(host);
                let host = if host.contains(':') { format!("[{host}]") } else { host.into() };
                url.set_host(Some(&host)).map_err(|_| unreadable())?;
                url.set_port(port.parse().ok()).map_err(|()| unreadable())?;
            }
            masters.push(Self::connect(&url)?);
        }
        Ok(masters)
    }

    /// Shows `each` the keys that fit `glob`, some at a time. A key may come twice.
    pub fn scan(&mut self, glob: &str, mut each: impl FnMut(&mut Self, Vec<Vec<u8>>) -> Result<()>) -> Result<()> {
        let mut cursor = 0_u64;
        loop {
            let keys;
            (cursor, keys) = redis::cmd("SCAN")
                .arg(cursor)
                .arg("MATCH")
                .arg(glob)
                .arg("COUNT")
                .arg(PER_SCAN)
                .query(&mut self.0)
                .map_err(failed)?;
            each(self, keys)?;
            if cursor == 0 {
                return Ok(());
            }
        }
    }

    /// The first `most_bytes` of each, in one round trip.
    pub fn contents(&mut self, keys: &[Vec<u8>], most_bytes: usize) -> Result<Vec<Content>> {
        let mut pipeline = redis::pipe();
        for key in keys {
            pipeline.cmd("GETRANGE").arg(key).arg(0).arg(most_bytes - 1);
        }
        let mut contents = Vec::new();
        for reply in self.0.req_packed_commands(&pipeline.get_packed_pipeline(), 0, keys.len()).map_err(failed)? {
            contents.push(match reply {
                Value::BulkString(bytes) if bytes.is_empty() => Content::Gone,
                Value::BulkString(bytes) => Content::Text(bytes),
                Value::ServerError(error) if error.code() == "WRONGTYPE" => Content::OtherType,
                Value::ServerError(error) => return Err(failed(error.into())),
                _ => return Err(unavailable("Redis: it answered GETRANGE with something else")),
            });
        }
        Ok(contents)
    }

    pub fn type_of(&mut self, key: &[u8]) -> Result<String> {
        redis::cmd("TYPE").arg(key).query(&mut self.0).map_err(failed)
    }

    /// Shows `each` the members of a set. One may come twice.
    pub fn scan_set(&mut self, key: &[u8], mut each: impl FnMut(Vec<u8>) -> Result<()>) -> Result<()> {
        let mut cursor = 0_u64;
        loop {
            let members: Vec<Vec<u8>>;
            (cursor, members) = redis::cmd("SSCAN")
                .arg(key)
                .arg(cursor)
                .arg("COUNT")
                .arg(PER_SCAN)
                .query(&mut self.0)
                .map_err(failed)?;
            for member in members {
                each(member)?;
            }
            if cursor == 0 {
                return Ok(());
            }
        }
    }
}
