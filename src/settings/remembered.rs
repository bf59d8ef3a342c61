//! What a data folder remembers of its settings, so that a command that leaves them out neither deletes hours that
//! were to be kept, nor folds events without their dimensions.

use std::io::Write;
use std::path::Path;

use super::load::read_toml;
use super::{Limits, Settings};
use crate::error::Result;
use crate::shape::{Keep, Lifetime};

const FILE: &str = "remembered.toml";

impl Settings {
    /// The settings for the store in `data` or in the configured folder, over those that it, or the `backup` to
    /// restore, remembers. Also returns the remembered ones that made a difference.
    pub fn load(file: Option<&Path>, data: Option<&Path>, backup: Option<&Path>) -> Result<(Self, toml::Table)> {
        let text = file.map(read_toml).transpose()?;
        let given = Self::read(&text)?;
        let data = data.unwrap_or(&given.data).to_owned();
        let path = backup.unwrap_or(&data).join(FILE);
        if !path.exists() {
            return Ok((Self { data, ..given }, toml::Table::new()));
        }
        let mut settings =
            Self::read([&read_toml(&path)?].into_iter().chain(&text)).map_err(|error| error.about(path.display()))?;
        // Tables would merge, and then no trait could ever be given up.
        if !given.traits.is_empty() {
            settings.traits = given.traits.clone();
        }
        let given = given.lasting();
        let mut adopted = settings.lasting();
        adopted.retain(|key, value| given.get(key) != Some(value));
        Ok((Self { data, ..settings }, adopted))
    }

    /// Nothing below a default: whoever stops setting a shorter lifetime means to stop the deleting.
    fn lasting(&self) -> toml::Table {
        let hour = String::from(self.keep.hour.max(Keep::default().hour));
        let dimensions = self.dimensions.clone();
        let exclude = self.activity.exclude.clone();
        let include = self.activity.include.clone();
        let series = self.limits.series.max(Limits::default().series);
        let flags = self.limits.flags.max(Limits::default().flags);
        let mut lasting = toml::toml! {
            dimensions = dimensions
            activity.exclude = exclude
            keep.hour = hour
            limits.series = series
            limits.flags = flags
        };
        // 0.1.0 would stumble over these keys before it could say that the store is too new.
        if !include.is_empty()
            && let Some(activity) = lasting["activity"].as_table_mut()
        {
            activity.insert("include".into(), include.into());
        }
        if self.keep.insert_ids > Keep::default().insert_ids
            && let Some(keep) = lasting["keep"].as_table_mut()
        {
            keep.insert("insert_ids".into(), String::from(self.keep.insert_ids).into());
        }
        if let Some(timeline) = self.keep.timeline
            && let Some(keep) = lasting["keep"].as_table_mut()
        {
            // `off` has nothing left to delete, and a command without it must not start recording people.
            let lasting = if timeline == Lifetime::OFF { timeline } else { timeline.max(Lifetime::DEFAULT_TIMELINE) };
            keep.insert("timeline".into(), String::from(lasting).into());
        }
        if !self.traits.is_empty() {
            lasting.insert("traits".into(), toml::Value::try_from(&self.traits).expect("plain data encodes"));
        }
        if let Some(who) = self.who {
            lasting.insert("who".into(), toml::Value::try_from(who).expect("plain data encodes"));
        }
        lasting
    }

    pub fn remember(&self, folder: &Path) -> Result<()> {
        let text = self.lasting().to_string();
        // An unchanged file is left alone, as a server has to start on a full disk too.
        if std::fs::read(folder.join(FILE)).is_ok_and(|stored| stored == text.as_bytes()) {
            return Ok(());
        }
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(text.as_bytes())?;
        file.as_file().sync_all()?;
        file.persist(folder.join(FILE)).map_err(|failure| failure.error)?;
        Ok(())
    }
}
