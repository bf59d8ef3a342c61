//! Shards' checkpoints in an object store.
//!
//! A checkpoint is a copy of a shard's database files, under `shard-N/files/OWNER/`, and an *index* that lists them,
//! `shard-N/index/OFFSET-OWNER`. A new owner downloads the newest, and replays the shuffle partition from its offset.
//!
//! # Why it is correct
//!
//! - The index is written last, so an upload that is cut short leaves only files that no index names.
//! - A file that an index names is never overwritten. Owners never share a name, RocksDB never changes a sorted
//!   (`.sst`) file, and every other file gets a new name with each upload.
//! - A shard depends only on its log, so any complete checkpoint is valid, even a deposed owner's.
//! - Offsets are padded with zeros, so the order of the names is that of the offsets.
//! - Cleaning up removes an index before its files, and spares every file that a kept index names. A file that no
//!   index names is spared for an hour, as its upload may still be going on.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::io::{Read, Write};
use std::path::Path;
use std::sync::{Arc, LazyLock};

use futures_util::TryStreamExt;
use object_store::path::Path as Location;
use object_store::{ObjectMeta, ObjectStore, ObjectStoreExt, PutMode, WriteMultipart};
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result, damaged, invalid, unavailable};

const KEPT: usize = 2;
const PART_BYTES: usize = 8 << 20;
/// A file that no checkpoint names may belong to one that is still being uploaded.
const UPLOAD_GRACE_SECONDS: i64 = 3600;

static RUNTIME: LazyLock<tokio::runtime::Runtime> = LazyLock::new(|| {
    tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().expect("a runtime starts")
});

impl From<object_store::Error> for Error {
    fn from(error: object_store::Error) -> Self {
        unavailable(error).about("cluster.checkpoints")
    }
}

#[derive(Serialize, Deserialize)]
pub struct Index {
    /// The next offset of the shuffle partition.
    pub offset: i64,
    files: Vec<IndexedFile>,
}

/// Stored as an array of its three fields.
#[derive(Clone, Serialize, Deserialize)]
#[serde(from = "(String, String, u64)", into = "(String, String, u64)")]
struct IndexedFile {
    /// In the database's folder.
    name: String,
    /// In the object store.
    location: String,
    size: u64,
}

impl From<(String, String, u64)> for IndexedFile {
    fn from((name, location, size): (String, String, u64)) -> Self {
        Self { name, location, size }
    }
}

impl From<IndexedFile> for (String, String, u64) {
    fn from(file: IndexedFile) -> Self {
        (file.name, file.location, file.size)
    }
}

pub struct Checkpoint {
    /// Of its index.
    pub location: Location,
    pub index: Index,
}

pub struct Checkpoints(Arc<dyn ObjectStore>);

impl Checkpoints {
    pub fn open(url: &str) -> Result<Self> {
        if let Some(folder) = url.strip_prefix("file://") {
            std::fs::create_dir_all(folder).map_err(|why| invalid(why).about("cluster.checkpoints"))?;
            let store = object_store::local::LocalFileSystem::new_with_prefix(folder)?;
            return Ok(Self(Arc::new(store.with_automatic_cleanup(true).with_fsync(true))));
        }
        let place = url
            .strip_prefix("s3://")
            .ok_or_else(|| invalid("cluster.checkpoints: use s3://bucket/prefix or file:///folder"))?;
        let (bucket, prefix) = place.split_once('/').unwrap_or((place, ""));
        let store = object_store::aws::AmazonS3Builder::from_env().with_bucket_name(bucket).build()?;
        Ok(Self(Arc::new(object_store::prefix::PrefixStore::new(store, prefix))))
    }

    pub fn read(&self, name: &str) -> Result<Option<bytes::Bytes>> {
        match RUNTIME.block_on(async { self.0.get(&name.into()).await?.bytes().await }) {
            Err(object_store::Error::NotFound { .. }) => Ok(None),
            read => Ok(Some(read?)),
        }
    }

    /// Of several nodes that try at once, one succeeds.
    pub fn write_if_absent(&self, name: &str, bytes: Vec<u8>) -> Result<()> {
        match RUNTIME.block_on(self.0.put_opts(&name.into(), bytes.into(), PutMode::Create.into())) {
            Ok(_) | Err(object_store::Error::AlreadyExists { .. }) => Ok(()),
            Err(error) => Err(error.into()),
        }
    }

    pub fn replace(&self, name: &str, bytes: Vec<u8>) -> Result<()> {
        RUNTIME.block_on(self.0.put(&name.into(), bytes.into()))?;
        Ok(())
    }

    /// Does once all that a node does there, with a small file of its own.
    pub fn try_out(&self) -> Result<()> {
        let folder = format!("check-{}", uuid::Uuid::new_v4());
        let name = format!("{folder}/file");
        self.write_if_absent(&name, Vec::new())?;
        let read = self.read(&name).and_then(|_| self.list(&folder));
        RUNTIME.block_on(self.0.delete(&name.into()))?;
        read.map(drop)
    }

    fn list(&self, prefix: &str) -> Result<Vec<ObjectMeta>> {
        Ok(RUNTIME.block_on(async { self.0.list(Some(&prefix.into())).try_collect().await })?)
    }

    /// Newest first.
    pub fn of_shard(&self, shard: u32) -> Result<Vec<Checkpoint>> {
        let mut checkpoints = Vec::new();
        for object in self.list(&format!("shard-{shard}/index"))? {
            // Another node may have cleaned it up since the listing.
            let Some(json) = self.read(object.location.as_ref())? else { continue };
            let index: Index = serde_json::from_slice(&json).map_err(damaged)?;
            checkpoints.push(Checkpoint { location: object.location, index });
        }
        checkpoints.sort_by_key(|checkpoint| Reverse(checkpoint.location.clone()));
        Ok(checkpoints)
    }

    pub fn newest_offset(&self, shard: u32) -> Result<Option<i64>> {
        Ok(self.of_shard(shard)?.first().map(|newest| newest.index.offset))
    }

    /// Uploads the database in `folder`, less the sorted files that this owner has there already.
    pub fn upload(&self, shard: u32, owner: &str, offset: i64, folder: &Path) -> Result<()> {
        let prefix = format!("shard-{shard}/files/{owner}");
        let present: HashSet<String> = self.list(&prefix)?.into_iter().map(|object| object.location.into()).collect();
        let mut index = Index { offset, files: Vec::new() };
        let attempt = uuid::Uuid::new_v4().simple();
        for file in std::fs::read_dir(folder)? {
            let file = file?;
            let name = file.file_name().to_string_lossy().into_owned();
            // Only sorted files never change under one name.
            let location =
                if name.ends_with(".sst") { format!("{prefix}/{name}") } else { format!("{prefix}/{attempt}-{name}") };
            if !present.contains(&location) {
                RUNTIME.block_on(self.put_file(&file.path(), &location.as_str().into()))?;
            }
            index.files.push(IndexedFile { name, location, size: file.metadata()?.len() });
        }
        let location = format!("shard-{shard}/index/{offset:020}-{owner}");
        let json = serde_json::to_vec(&index).expect("plain data encodes");
        RUNTIME.block_on(self.0.put(&location.into(), json.into()))?;
        Ok(())
    }

    async fn put_file(&self, path: &Path, location: &Location) -> Result<()> {
        let file = std::fs::File::open(path)?;
        let mut part = read_part(&file)?;
        if part.len() < PART_BYTES {
            self.0.put(location, part.into()).await?;
            return Ok(());
        }
        let mut upload = WriteMultipart::new_with_chunk_size(self.0.put_multipart(location).await?, PART_BYTES);
        while !part.is_empty() {
            upload.wait_for_capacity(2).await?;
            upload.put(part.into());
            part = read_part(&file)?;
        }
        upload.finish().await?;
        Ok(())
    }

    pub fn download(&self, index: &Index, folder: &Path) -> Result<()> {
        for IndexedFile { name, location, size } in &index.files {
            let name = Path::new(name).file_name().ok_or_else(|| damaged("a checkpoint names no file"))?;
            let mut file = std::fs::File::create(folder.join(name))?;
            RUNTIME.block_on(async {
                let mut pieces = self.0.get(&location.as_str().into()).await?.into_stream();
                while let Some(piece) = pieces.try_next().await? {
                    file.write_all(&piece)?;
                }
                Ok::<_, Error>(())
            })?;
            if file.metadata()?.len() != *size {
                return Err(damaged(format!("{location} has the wrong size")));
            }
        }
        Ok(())
    }

    /// Removes all but the newest checkpoints, and the files that only those others, or none, name.
    pub fn clean_up(&self, shard: u32, now: i64) -> Result<()> {
        let checkpoints = self.of_shard(shard)?;
        let (kept, old) = checkpoints.split_at(checkpoints.len().min(KEPT));
        let files = self.list(&format!("shard-{shard}/files"))?;
        for checkpoint in old {
            self.delete(&checkpoint.location)?;
        }
        for file in &files {
            let is_abandoned = now - file.last_modified.timestamp() > UPLOAD_GRACE_SECONDS;
            if !is_named_by(kept, file) && (is_named_by(old, file) || is_abandoned) {
                self.delete(&file.location)?;
            }
        }
        Ok(())
    }

    /// Another node may have been quicker.
    fn delete(&self, location: &Location) -> Result<()> {
        match RUNTIME.block_on(self.0.delete(location)) {
            Ok(()) | Err(object_store::Error::NotFound { .. }) => Ok(()),
            Err(error) => Err(error.into()),
        }
    }
}

fn is_named_by(checkpoints: &[Checkpoint], file: &ObjectMeta) -> bool {
    let location: &str = file.location.as_ref();
    checkpoints.iter().flat_map(|checkpoint| &checkpoint.index.files).any(|named| named.location == location)
}

/// Empty at the end of the file.
fn read_part(file: &std::fs::File) -> std::io::Result<Vec<u8>> {
    let mut part = Vec::new();
    file.take(PART_BYTES as u64).read_to_end(&mut part)?;
    Ok(part)
}
