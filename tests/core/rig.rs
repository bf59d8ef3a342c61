//! Stores in scratch folders, with a clock that the test sets. Several shards are fed as a cluster feeds them.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use serde_json::Value;
use tallyfold::clock::Clock;
use tallyfold::cluster::wire::{self, Splitter};
use tallyfold::error::Result;
use tallyfold::event::{Batch, Decoder, Mapping, NamedPosition, Origin, Pace};
use tallyfold::query::{IdStream, Params, ShardRequest};
use tallyfold::settings::Settings;
use tallyfold::shard::{
    LeftOut, OpenShard, Options, Part, PublicQuestion, SEGMENT_USERS, Service, Shards, encoded_partial,
};
use tallyfold::source::file::{Import, Summary};
use tallyfold::store::{Expected, Manifest, NewStore, Redistribution, Routing, ShardNumber};

pub fn instant(text: &str) -> i64 {
    chrono::DateTime::parse_from_rfc3339(text).unwrap().timestamp()
}

/// `question` is a name, and may have a query string.
pub fn ask(service: &Service, question: &str) -> Result<Value> {
    let (name, query) = question.split_once('?').unwrap_or((question, ""));
    let json = PublicQuestion::named(name).unwrap().answer(service, &Params::from_query(query), &|_| Ok(()))?;
    Ok(serde_json::from_slice(&json).unwrap())
}

/// Batches travel as shuffle records, and partials as they do between nodes.
struct Split(Vec<Arc<OpenShard>>);

impl Shards for Split {
    fn gather(&self, request: &ShardRequest) -> Result<Vec<Part<Vec<u8>>>> {
        self.0.iter().map(|open_shard| encoded_partial(request, &open_shard.snapshot()).map(Part::Remote)).collect()
    }

    fn gather_ids(&self, _: &ShardRequest) -> Result<Vec<Part<IdStream>>> {
        Ok(self.0.iter().map(|open_shard| Part::Local(open_shard.snapshot())).collect())
    }

    fn submit(&self, batch: Batch) -> Result<()> {
        self.commit(batch).map(drop)
    }

    fn commit(&self, batch: Batch) -> Result<LeftOut> {
        let hash_key = self.0[0].snapshot().store.manifest.hash_key;
        let mut splitter = Splitter::new(hash_key, self.0.len() as u32);
        splitter.add(batch);
        splitter.close_all();
        for (shard, record) in splitter.full {
            // The test waits for each record, so there is nothing for it to share a commit with.
            let batch = Batch { pace: Pace::Now, ..wire::read(&record, &hash_key)? };
            self.0[shard as usize].commit(batch)?;
        }
        Ok(LeftOut::default())
    }

    fn local(&self) -> Vec<Arc<OpenShard>> {
        self.0.clone()
    }
}

pub struct Rig {
    service: Option<Service>,
    pub settings: Settings,
    pub manifest: Manifest,
    now: Arc<AtomicI64>,
    folders: Vec<PathBuf>,
    scratch: tempfile::TempDir,
}

impl Rig {
    pub fn new(config: &str, now: &str) -> Self {
        Self::sharded(config, instant(now), 1)
    }

    pub fn sharded(config: &str, now: i64, shards: u32) -> Self {
        // In memory where the system offers that: a sync to disk would be most of a test's time.
        let scratch = tempfile::tempdir_in("/dev/shm").or_else(|_| tempfile::tempdir()).unwrap();
        let mut settings = Settings { data: scratch.path().into(), ..toml::from_str(config).unwrap() };
        settings.storage.reserve_mib = 0;
        tallyfold::app::check_settings(&settings).unwrap();
        let folders = (0..shards).map(|shard| scratch.path().join(shard.to_string())).collect();
        let manifest = Expected::new(&settings).manifest();
        let mut rig = Self { service: None, settings, manifest, now: Arc::new(now.into()), folders, scratch };
        rig.restart();
        rig
    }

    pub fn restart(&mut self) {
        self.service = None;
        let now = self.now.clone();
        let (clock, of) = (Clock::new(move || now.load(Ordering::Relaxed) * 1000), self.folders.len() as u32);
        let open = |(index, folder): (u32, &PathBuf)| {
            let expected = Expected::exactly(&Manifest { shard: ShardNumber { index, of }, ..self.manifest });
            Arc::new(
                OpenShard::open(folder, &Options { expected, ..Options::new(&self.settings, clock.clone()) }).unwrap(),
            )
        };
        let mut open_shards: Vec<_> = (0..).zip(&self.folders).map(open).collect();
        let shards: Arc<dyn Shards> =
            if of == 1 { Arc::new(open_shards.remove(0)) } else { Arc::new(Split(open_shards)) };
        self.service = Some(Service::new(&self.settings, shards, &self.manifest, clock));
        self.settle_rules().unwrap();
    }

    /// As `serve` and `import` do.
    pub fn settle_rules(&self) -> Result<()> {
        let service = self.service();
        let today = service.context()?.today();
        let first_shard = service.shards.local()[0].snapshot();
        let commit = |batch| service.shards.commit(batch).map(drop);
        tallyfold::source::settle_rules(&first_shard, self.settings.rewards.as_deref(), today, None, &commit)?;
        commit(Batch::default())
    }

    /// On a copy that awaits its first rules, as a store does that has just been migrated from format 1.
    pub fn restart_as_upgraded(&mut self) {
        const METADATA_KEY: &[u8] = b"B";
        let place = tempfile::tempdir_in(&self.scratch).unwrap().keep();
        self.folders = (0..self.folders.len()).map(|shard| place.join(shard.to_string())).collect();
        for (open_shard, folder) in self.service().shards.local().into_iter().zip(&self.folders) {
            let snapshot = open_shard.snapshot();
            let copy = NewStore::create(folder, &snapshot.store.manifest).unwrap();
            snapshot.scan_all(|key, value| copy.put(key, value)).unwrap();
            let mut metadata = snapshot.metadata.clone();
            metadata.rewards.awaits_first_rules = true;
            copy.put(METADATA_KEY, &tallyfold::codec::encode(&metadata)).unwrap();
            copy.finish().unwrap();
        }
        self.restart();
    }

    pub fn reshard(&mut self, shards: u32) {
        let place = tempfile::tempdir_in(&self.scratch).unwrap().keep();
        self.folders = (0..shards).map(|shard| place.join(shard.to_string())).collect();
        let old: Vec<_> = self.service().shards.local().iter().map(|open_shard| open_shard.snapshot()).collect();
        let routing = Routing { now: self.service().clock.seconds(), page: wire::shard_of_page, left_behind: b"" };
        Redistribution::run(&old, &self.manifest, &self.folders, routing).unwrap();
        self.restart();
        self.hand_over();
    }

    /// Empties the shards' outboxes, as a cluster's nodes do.
    pub fn hand_over(&self) {
        let shards = &self.service().shards;
        for open_shard in shards.local() {
            while open_shard.hand_over(|batch| shards.submit(batch)).unwrap() {}
        }
    }

    pub fn service(&self) -> &Service {
        self.service.as_ref().unwrap()
    }

    pub fn set_time(&self, now: &str) {
        self.now.store(instant(now), Ordering::Relaxed);
    }

    /// None of the records may be rejected.
    pub fn decode(&self, records: impl IntoIterator<Item = Value>) -> Batch {
        let mapping = Mapping::new(&self.settings.input, &self.service().schema).unwrap();
        let mut decoder = Decoder::new(&mapping, "test", self.service().clock.millis());
        records.into_iter().for_each(|record| decoder.text(record.to_string().as_bytes(), Origin::line(1)));
        let batch = decoder.finish();
        assert_eq!(batch.rejected, []);
        batch
    }

    pub fn post(&self, records: impl IntoIterator<Item = Value>) {
        self.service().ingest(self.decode(records)).unwrap();
        self.hand_over();
    }

    pub fn import(&self, import: &Import, bytes: impl Into<Vec<u8>>) -> Result<Summary> {
        import.run(self.service(), &self.settings.input, &bytes.into()[..])
    }

    pub fn try_ask(&self, question: &str) -> Result<Value> {
        ask(self.service(), question)
    }

    pub fn ask(&self, question: &str) -> Value {
        self.try_ask(question).unwrap_or_else(|error| panic!("{question}: {error}"))
    }

    /// One field of every row.
    pub fn column(&self, question: &str, field: &str) -> Value {
        self.ask(question)["rows"].as_array().unwrap().iter().map(|row| row[field].clone()).collect()
    }

    /// Starts again, empty, with a hash key that is not random, so that each user is on the same shard in every run.
    pub fn with_hash_key(mut self, seed: u64) -> Self {
        self.manifest.hash_key = serde_json::from_value(Value::String(format!("{seed:032x}"))).unwrap();
        self.folders = self.folders.iter().map(|folder| folder.with_extension("seeded")).collect();
        self.restart();
        self
    }

    /// In a commit so large that it is written as a file, and not through the log. Only for one shard.
    pub fn post_as_file(&self, records: impl IntoIterator<Item = Value>) {
        let mut batch = self.decode(records);
        batch
            .positions
            .push(NamedPosition { name: b"ballast".into(), value: vec![0; tallyfold::store::FILE_COMMIT_BYTES] });
        self.service().ingest(batch).unwrap();
    }

    pub fn erase(&self, user: &str) {
        self.service().run(tallyfold::event::StoreCommand::Erase(user.into())).unwrap();
    }

    /// `days` is a date, or two around `..`.
    pub fn forget(&self, days: &str) -> Result<()> {
        self.service().run(tallyfold::event::StoreCommand::Forget(self.manifest.calendar.parse_range(days, 0)?))
    }

    pub fn tidy(&self) {
        self.service().tidy().unwrap();
    }

    /// The ids of `segment/users` with this query string, sorted.
    pub fn export(&self, query: &str) -> Result<Vec<String>> {
        let stream = self.service().ids(&SEGMENT_USERS.read(&Params::from_query(query))?)?;
        let lines = std::io::read_to_string(stream.lines).unwrap();
        let mut ids: Vec<String> = lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
        assert_eq!(ids.len() as u64, stream.count, "{query}");
        ids.sort();
        Ok(ids)
    }

    /// Whether some shards have expired more than others, which no answer shows.
    pub fn has_uneven_horizons(&self) -> bool {
        let open_shards = self.service().shards.local();
        let first = open_shards[0].snapshot().metadata.horizons;
        open_shards.iter().any(|open_shard| open_shard.snapshot().metadata.horizons != first)
    }

    /// Decodes every stored value.
    pub fn check_stores(&self) {
        for open_shard in self.service().shards.local() {
            open_shard.snapshot().check().unwrap();
        }
    }
}
