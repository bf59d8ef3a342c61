//! `import redis://…`.

use std::process::ExitCode;

use indicatif::{ProgressBar, ProgressStyle};
use url::Url;

use super::arguments::ImportOptions;
use super::target::Target;
use super::{SOME_REJECTED, say};
use crate::error::{Kind, Result, invalid};
use crate::query::known_dates::Meaning;
use crate::shard::BitCounts;
use crate::source::redis::{Layout, Oddities, RedisImport};
use crate::text::printable;

impl ImportOptions {
    /// `None` for an import of files.
    pub fn redis_import(&self) -> Result<Option<RedisImport>> {
        let options = &self.redis;
        let is_redis = |path: &&str| path.starts_with("redis://") || path.starts_with("rediss://");
        let Some(url) = self.files.iter().filter_map(|path| path.to_str()).find(is_redis) else {
            return if options.keys.is_some() {
                Err(invalid("--keys: it needs a redis:// or rediss:// URL"))
            } else {
                Ok(None)
            };
        };
        let reads_files = self.files.len() > 1
            || self.preset.is_some()
            || self.time_format.is_some()
            || !self.fields.is_empty()
            || !self.project.is_empty();
        if reads_files || self.from.is_some() || self.to.is_some() {
            return Err(invalid("an import from Redis takes one URL, and none of the options for files"));
        }
        let (Some(keys), Some(meaning)) =
            (&options.keys, options.event.clone().map(Meaning::Event).or(options.flag.clone().map(Meaning::Flag)))
        else {
            return Err(invalid("an import from Redis needs --keys, and --event or --flag"));
        };
        // The URL may hold a password, so no message quotes it.
        let mut url = Url::parse(url).map_err(|why| invalid(format!("the URL of Redis: {why}")))?;
        if let Ok(password) = std::env::var("REDISCLI_AUTH")
            && url.password().is_none()
        {
            let escaped =
                percent_encoding::utf8_percent_encode(&password, percent_encoding::NON_ALPHANUMERIC).to_string();
            url.set_password(Some(&escaped)).map_err(|()| invalid("the URL of Redis has no host"))?;
        }
        let layout = Layout::new(keys, options.first_day, options.flag.is_some())?;
        if options.days_from_1 && !layout.has_user {
            return Err(invalid("--days-from-1: in these keys a bit is a user, and not a day"));
        }
        Ok(Some(RedisImport { url, layout, meaning, counts_from_1: options.days_from_1 }))
    }
}

fn print_oddities(oddities: &Oddities, what: &str) {
    if oddities.count > 0 {
        eprintln!("{what}: {}", oddities.count);
    }
    for example in &oddities.examples {
        eprintln!("  {}", printable(example));
    }
}

pub fn import(target: &Target, import: &RedisImport, is_dry_run: bool) -> Result<ExitCode> {
    let progress = ProgressBar::no_length()
        .with_style(ProgressStyle::with_template("{spinner} {human_pos} bits, {msg}").expect("the template is valid"));
    let mut counts = BitCounts::default();
    // Redis is read while the store takes the part before.
    let (parts, received) = crossbeam_channel::bounded(0);
    let survey = std::thread::scope(|scope| {
        let reader = scope.spawn(move || {
            import.read(&mut |bits, keys| {
                parts.send((bits, keys)).map_err(|_| Kind::Failed.error("the import has ended"))
            })
        });
        for (bits, keys) in received {
            progress.inc(bits.bits.len() as u64);
            progress.set_message(format!("{keys} keys"));
            counts.add(target.add_bits(bits, is_dry_run)?);
        }
        reader.join().expect("the reader does not panic")
    });
    progress.finish_and_clear();
    let survey = survey?;
    if survey.keys == 0 {
        return Err(invalid("--keys: no key in Redis fits it"));
    }
    print_oddities(&survey.other_keys, "keys that fit the pattern but hold something else");
    print_oddities(&survey.impossible_bits, "bits that can be no day or user");
    let mut left_out = survey.impossible_bits.count;
    for (count, what) in [
        (counts.future, "bits of days that have not begun"),
        (counts.expired, "bits of days that have expired"),
        (counts.without_user, "bits whose user's id is a placeholder or too long"),
    ] {
        print_oddities(&Oddities { count, examples: Vec::new() }, what);
        left_out += count;
    }
    say(format!(
        "keys {}, accepted {}, rejected {left_out}, already imported {}",
        survey.keys, counts.added, counts.known
    ))?;
    if is_dry_run {
        say("Nothing was stored.")?;
    } else {
        target.tidy()?;
    }
    Ok(if left_out + survey.other_keys.count > 0 { SOME_REJECTED.into() } else { ExitCode::SUCCESS })
}
