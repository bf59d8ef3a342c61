//! Tells crawlers, monitors and scripts from people, by their user agent.

use foldhash::HashMap;

use super::hash_text;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Agent {
    Browser,
    /// An HTTP library or the like, which an app may use on behalf of a person.
    Program,
    Bot,
}

/// Matching a user agent takes a while, and few are distinct.
#[derive(Default)]
pub(super) struct KnownAgents(HashMap<u64, Agent>);

impl KnownAgents {
    #[inline]
    pub fn judge(&mut self, agent: &str) -> Agent {
        *self.0.entry(hash_text(agent)).or_insert_with(|| judge(agent))
    }
}

fn judge(agent: &str) -> Agent {
    // The library's own test looks for words, such as the "bot" in this make of phone.
    let looks_like_bot = iscrawl::is_crawler(&agent.to_ascii_lowercase().replace("cubot", ""));
    if !looks_like_bot && iscrawl::crawler_info(agent).is_none() {
        return Agent::Browser;
    }
    let names_a_site = agent.contains("http://") || agent.contains("https://");
    // An app may start as a browser does, and name no engine.
    let poses_as_browser = agent.starts_with("Mozilla")
        && (iscrawl::crawler_info(agent).is_some()
            || iscrawl::is_crawler(&format!("{agent} Gecko"))
            || agent.contains("compatible"));
    if names_a_site || poses_as_browser { Agent::Bot } else { Agent::Program }
}
