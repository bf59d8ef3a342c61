//! Which of a web server's requests served a page to somebody.

use super::access_log::request_line;
use super::fields::{Fields, Slots};
use super::url::path_of;

const ASSETS: &str = "7z apk atom avi avif bak bin bmp br bz2 cjs conf css csv dmg doc docx env eot exe flac gif gz \
    ico ini iso jpeg jpg js json log m3u8 m4a m4s map mjs mkv mov mp3 mp4 mpd ogg otf pdf png ppt pptx rar rss sql \
    svg tar tgz tif tiff ts ttf txt wasm wav webm webmanifest webp woff woff2 xls xlsx xml xz yaml yml zip zst";
const PROBES: &str = "_health actuator health-check health_check healthcheck healthz livez readyz server-status";
/// A site may well have pages under these.
const WHOLE_PROBES: &str = "health liveness metrics ping readiness ready up";

static ASSET_ENDINGS: std::sync::LazyLock<foldhash::HashSet<&str>> =
    std::sync::LazyLock::new(|| ASSETS.split_whitespace().collect());

/// Where a log tells of its requests.
pub(super) struct RequestSlots {
    pub status: Slots,
    pub method: Slots,
    pub content_type: Slots,
    pub host: Slots,
}

impl RequestSlots {
    /// What a log does not say counts in the request's favour.
    pub fn served_page(&self, fields: &Fields, page: &str) -> bool {
        let text = |slots| fields.first(slots).map(|value| value.text);
        let method = text(&self.method).or_else(|| Some(request_line(page)?.0));
        let has_succeeded = text(&self.status).is_none_or(|status| status.starts_with('2') || status == "304");
        if !has_succeeded || method.is_some_and(|method| method != "GET") {
            return false;
        }
        let path = path_of(page);
        let is_document = match text(&self.content_type) {
            Some(content_type) => content_type.contains("html"),
            None => !is_asset(&path),
        };
        is_document && !is_probe(&path)
    }
}

fn is_asset(path: &str) -> bool {
    let Some((_, ending)) = path.rsplit_once('.') else { return false };
    !ending.contains('/') && ASSET_ENDINGS.contains(ending.to_ascii_lowercase().as_str())
}

fn is_probe(path: &str) -> bool {
    let path = path.trim_matches('/');
    let first = path.split('/').next().unwrap_or_default();
    let is_hidden = path.starts_with('.') || path.contains("/.");
    is_hidden || PROBES.split(' ').any(|name| name == first) || WHOLE_PROBES.split(' ').any(|name| name == path)
}
