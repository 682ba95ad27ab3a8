//! A folder that holds one dataset in several files, as Spark, Dask and Ray write it.

use std::path::{Path, PathBuf};

use tenrun_graph::{Result, ensure, invalid};
use walkdir::{DirEntry, WalkDir};

use crate::error::cannot_read;
use crate::input_format::InputFormat;
use crate::summary::Notices;

/// The files below `folder`, without markers such as `_SUCCESS`, checksums and unfinished outputs.
fn files(folder: &Path) -> impl Iterator<Item = Result<PathBuf>> {
    let is_data = |entry: &DirEntry| {
        let name = entry.file_name().to_string_lossy();
        let is_unfinished = [".partial", ".checkpoint", ".partial.new", ".checkpoint.new"]
            .iter()
            .any(|end| name.ends_with(end));
        // Hive's folders are called `column=value`, and a column's name may start with `_`.
        let is_marker = name.starts_with('_') && !name.contains('=');
        entry.depth() == 0 || !(name.starts_with('.') || is_marker || is_unfinished)
    };
    let entries = WalkDir::new(folder).follow_links(true).into_iter().filter_entry(is_data);
    entries.filter_map(move |entry| match entry {
        Ok(entry) => entry.file_type().is_file().then(|| Ok(entry.into_path())),
        Err(cause) => Some(Err(cannot_read(folder, cause))),
    })
}

/// Pictures often come with a table of labels, and Parquet and Arrow with notes in JSON.
pub fn format_of(folder: &Path) -> Result<InputFormat> {
    let mut found = Vec::new();
    for path in files(folder) {
        match InputFormat::named_by(&path?) {
            Some(InputFormat::Images) => return Ok(InputFormat::Images),
            format => found.extend(format.filter(|format| !found.contains(format))),
        }
    }
    if found.contains(&InputFormat::Parquet) || found.contains(&InputFormat::Arrow) {
        found.retain(|&format| format != InputFormat::JsonLines);
    }
    let folder = folder.display();
    match found[..] {
        [only] => Ok(only),
        [] => Err(invalid!("{folder} has no files of a known format; give `input_format`")),
        _ => Err(invalid!("{folder} has files of several formats; choose with `input_format`")),
    }
}

/// The files of `format`, or else those whose name shows no format. `part-2` precedes `part-10`.
pub fn list(folder: &Path, format: InputFormat, notices: &Notices) -> Result<Vec<PathBuf>> {
    let name = folder.display();
    ensure!(
        !folder.join("_delta_log").exists(),
        "{name} is a Delta table, whose files may hold deleted rows; export it as Parquet"
    );
    let all = files(folder).collect::<Result<Vec<_>>>()?;
    let named = |format| all.iter().filter(move |path| InputFormat::named_by(path) == format);
    let mut parts = Vec::from_iter(named(Some(format)).cloned());
    if parts.is_empty() {
        parts.extend(named(None).cloned());
    }
    ensure!(!parts.is_empty(), "{name} has no files of that format");
    if parts.len() < all.len() {
        let count = all.len() - parts.len();
        notices.add(format_args!("{name}: files of other formats are left out: {count}"));
    }
    parts.sort_by_cached_key(|path| (natural_order(path), path.clone()));
    Ok(parts)
}

/// The path with each number padded to one width.
fn natural_order(path: &Path) -> Vec<u8> {
    const DIGITS: usize = 20;
    let (mut padded, name) = (Vec::new(), path.as_os_str().as_encoded_bytes());
    for run in name.chunk_by(|first, second| first.is_ascii_digit() == second.is_ascii_digit()) {
        if run[0].is_ascii_digit() {
            padded.resize(padded.len() + DIGITS.saturating_sub(run.len()), b'0');
        }
        padded.extend_from_slice(run);
    }
    padded
}
