//! Shards' checkpoints in an object store.
//!
//! `shard-N/index/OFFSET-OWNER` is written last and names the files under `shard-N/files/OWNER/`. Owners never
//! share a name, so any complete checkpoint is valid, even a deposed owner's.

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
    /// Each file's name in the database, its location, and its size.
    files: Vec<(String, String, u64)>,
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

    fn list(&self, prefix: &str) -> Result<Vec<ObjectMeta>> {
        Ok(RUNTIME.block_on(async { self.0.list(Some(&prefix.into())).try_collect().await })?)
    }

    /// Newest first.
    pub fn indexes(&self, shard: u32) -> Result<Vec<(Location, Index)>> {
        let mut indexes = Vec::new();
        for object in self.list(&format!("shard-{shard}/index"))? {
            let index = self
                .read(object.location.as_ref())?
                .map(|json| serde_json::from_slice::<Index>(&json).map_err(damaged));
            indexes.extend(index.transpose()?.map(|index| (object.location, index)));
        }
        indexes.sort_by(|a, b| b.0.cmp(&a.0));
        Ok(indexes)
    }

    /// Uploads the database in `folder`, less the sorted files that this owner has there already.
    pub fn upload(&self, shard: u32, owner: &str, offset: i64, folder: &Path) -> Result<()> {
        let prefix = format!("shard-{shard}/files/{owner}");
        let present: HashSet<String> = self.list(&prefix)?.into_iter().map(|object| object.location.into()).collect();
        let (mut index, attempt) = (Index { offset, files: Vec::new() }, uuid::Uuid::new_v4().simple());
        for file in std::fs::read_dir(folder)? {
            let file = file?;
            let name = file.file_name().to_string_lossy().into_owned();
            // Only sorted files never change under one name.
            let location =
                if name.ends_with(".sst") { format!("{prefix}/{name}") } else { format!("{prefix}/{attempt}-{name}") };
            if !present.contains(&location) {
                RUNTIME.block_on(self.put_file(&file.path(), &location.as_str().into()))?;
            }
            index.files.push((name, location, file.metadata()?.len()));
        }
        let (location, json) = (
            format!("shard-{shard}/index/{offset:020}-{owner}"),
            serde_json::to_vec(&index).expect("plain data encodes"),
        );
        RUNTIME.block_on(self.0.put(&location.into(), json.into()))?;
        Ok(())
    }

    async fn put_file(&self, path: &Path, location: &Location) -> Result<()> {
        let file = std::fs::File::open(path)?;
        let read_part = || {
            let mut part = Vec::new();
            (&file).take(PART_BYTES as u64).read_to_end(&mut part).map(|_| part)
        };
        let mut part = read_part()?;
        if part.len() < PART_BYTES {
            return Ok(self.0.put(location, part.into()).await.map(drop)?);
        }
        let mut upload = WriteMultipart::new_with_chunk_size(self.0.put_multipart(location).await?, PART_BYTES);
        while !part.is_empty() {
            upload.wait_for_capacity(2).await?;
            upload.put(part.into());
            part = read_part()?;
        }
        Ok(upload.finish().await.map(drop)?)
    }

    pub fn download(&self, index: &Index, folder: &Path) -> Result<()> {
        for (name, location, size) in &index.files {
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
        let indexes = self.indexes(shard)?;
        let (kept, old) = indexes.split_at(indexes.len().min(KEPT));
        let named_by = |indexes: &[(Location, Index)], file: &ObjectMeta| {
            indexes
                .iter()
                .flat_map(|(_, index)| &index.files)
                .any(|(_, location, _)| location == file.location.as_ref())
        };
        let is_abandoned = |file: &ObjectMeta| now - file.last_modified.timestamp() > UPLOAD_GRACE_SECONDS;
        let files = self.list(&format!("shard-{shard}/files"))?;
        let unused = files.iter().filter(|file| !named_by(kept, file) && (named_by(old, file) || is_abandoned(file)));
        for location in old.iter().map(|(location, _)| location).chain(unused.map(|file| &file.location)) {
            match RUNTIME.block_on(self.0.delete(location)) {
                Ok(()) | Err(object_store::Error::NotFound { .. }) => {}
                Err(error) => return Err(error.into()),
            }
        }
        Ok(())
    }
}
