//! The files that `import` reads: those named, those under a folder, and those inside a zip archive.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Cursor, Read, Seek};
use std::path::{Path, PathBuf};

use indicatif::ProgressBar;
use percent_encoding::percent_decode_str;

use crate::error::{Error, Kind, Result, invalid};
use crate::event::FILE_NAME;
use crate::limits;
use crate::source::file::{Allowance, decompressed, is_compressed};

/// What Hive names the partition of rows without a value, and what DuckDB does.
const NO_VALUE: [&str; 2] = ["__HIVE_DEFAULT_PARTITION__", "NULL"];
/// A spreadsheet of today is a zip archive with one of these.
const SPREADSHEET_PARTS: [&str; 2] = ["[Content_Types].xml", "mimetype"];

pub type EachFile<'a> = &'a mut dyn FnMut(Result<OpenFile>) -> Result<()>;

pub struct OpenFile {
    /// As messages give it.
    pub name: String,
    pub bytes: Box<dyn Read + Send>,
    /// Set for a regular file that is read as it is.
    pub path: Option<PathBuf>,
    pub given: BTreeMap<String, String>,
}

/// Writers leave such files beside their data: `_SUCCESS`, `.part-0.crc`, `__MACOSX`.
fn is_bookkeeping(name: &str) -> bool {
    name.starts_with('.') || (name.starts_with('_') && !name.contains('='))
}

fn is_left_out(entry: &walkdir::DirEntry) -> bool {
    let is_store = || entry.file_type().is_dir() && crate::store::database_path(entry.path()).join("CURRENT").exists();
    is_bookkeeping(&entry.file_name().to_string_lossy()) || is_store()
}

/// With each folder replaced by the files under it, in the order of their names.
pub fn without_folders(paths: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for path in paths {
        if !path.is_dir() {
            files.push(path.clone());
            continue;
        }
        let before = files.len();
        let walk = walkdir::WalkDir::new(path).follow_links(true).sort_by_file_name().into_iter();
        for entry in walk.filter_entry(|entry| entry.depth() == 0 || !is_left_out(entry)) {
            let entry = entry.map_err(invalid)?;
            if entry.file_type().is_file() {
                files.push(entry.into_path());
            }
        }
        if files.len() == before {
            return Err(invalid(format!("{}: the folder holds no files", path.display())));
        }
    }
    Ok(files)
}

/// The file's name, and the value of each folder above it that is named like `event=login`.
fn given_by(path: &Path) -> BTreeMap<String, String> {
    let mut given = BTreeMap::new();
    for folder in path.parent().into_iter().flatten() {
        if let Some((name, value)) = folder.to_string_lossy().split_once('=')
            && !NO_VALUE.contains(&value)
        {
            let [name, value] = [name, value].map(|text| percent_decode_str(text).decode_utf8_lossy().into_owned());
            given.insert(name, value);
        }
    }
    given.extend(table_name(path).map(|name| (FILE_NAME.into(), name)));
    given
}

/// `pages`, of `pages_0_1.csv` and of `pages/day=1/part-0.parquet`.
fn table_name(path: &Path) -> Option<String> {
    for name in path.iter().rev().map(|name| name.to_string_lossy()).filter(|name| !name.contains('=')) {
        let letters: String = name.chars().take_while(char::is_ascii_alphabetic).collect();
        if !["", "part", "data"].contains(&letters.as_str()) {
            return Some(letters);
        }
    }
    None
}

/// Gives `each` the file at `path` or, if that is a zip archive, each file in it. `-` is standard input.
pub fn read(path: &Path, progress: &ProgressBar, each: EachFile) -> Result<()> {
    let name = if path == "-" { "standard input".into() } else { path.display().to_string() };
    let about = |error: io::Error| Error::from(error).about(&name);
    let mut bytes: Box<dyn Read + Send> =
        if path == "-" { Box::new(io::stdin()) } else { Box::new(File::open(path).map_err(about)?) };
    let mut magic = Vec::new();
    bytes.by_ref().take(4).read_to_end(&mut magic).map_err(about)?;
    let is_archive = magic == b"PK\x03\x04";
    let mut bytes = Cursor::new(magic).chain(bytes);
    let whole_path = std::path::absolute(path)?;
    if !is_archive {
        let regular = path.is_file().then(|| path.into());
        return each(Ok(OpenFile {
            name,
            bytes: Box::new(progress.wrap_read(bytes)),
            path: regular,
            given: given_by(&whole_path),
        }));
    }
    // An archive is read from its end, which a pipe does not allow.
    let mut file = if path.is_file() { File::open(path)? } else { tempfile::tempfile()? };
    if !path.is_file() {
        io::copy(&mut bytes, &mut file).map_err(about)?;
    }
    read_archive(file, &name, &whole_path, progress, each)
}

fn read_archive(file: File, name: &str, path: &Path, progress: &ProgressBar, each: EachFile) -> Result<()> {
    // One for the whole archive, as its files may be compressed again, or share their bytes.
    let allowance = Allowance::default();
    allowance.earn(file.metadata()?.len());
    let mut archive = zip::ZipArchive::new(io::BufReader::new(file)).map_err(|why| invalid(why).about(name))?;
    if SPREADSHEET_PARTS.iter().any(|part| archive.index_for_name(part).is_some()) {
        return Err(invalid("this is a spreadsheet; save it as CSV").about(name));
    }
    if archive.len() > limits::ARCHIVE_FILES {
        return Err(invalid(format!("it is over the limit of {} files", limits::ARCHIVE_FILES)).about(name));
    }
    let mut files = 0;
    for index in 0..archive.len() {
        let mut entry = archive.by_index(index).map_err(|why| invalid(why).about(name))?;
        let inner_path = entry.mangled_name().map_err(|why| invalid(why).about(name))?;
        if !entry.is_file() || inner_path.iter().any(|part| is_bookkeeping(&part.to_string_lossy())) {
            continue;
        }
        files += 1;
        let name = format!("{name}/{}", inner_path.display());
        match unpack(&mut entry, &allowance).map_err(|error| error.about(&name)) {
            Err(error) if error.kind == Kind::TooLarge => return Err(error),
            Err(error) => each(Err(error))?,
            Ok(file) => {
                each(Ok(OpenFile { name, bytes: Box::new(file), path: None, given: given_by(&path.join(inner_path)) }))?
            }
        }
        progress.inc(entry.compressed_size());
    }
    if files == 0 { Err(invalid("the archive holds no files").about(name)) } else { Ok(()) }
}

/// Whole and checked before any of it is counted.
fn unpack(entry: impl Read + Send, allowance: &Allowance) -> Result<File> {
    let mut plain = tempfile::tempfile()?;
    io::copy(&mut allowance.spending(decompressed(entry)?), &mut plain)?;
    plain.rewind()?;
    let mut magic = Vec::new();
    (&plain).take(4).read_to_end(&mut magic)?;
    if is_compressed(&magic) {
        return Err(invalid("it is compressed once more; unpack it first"));
    }
    plain.rewind()?;
    Ok(plain)
}
