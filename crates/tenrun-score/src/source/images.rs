//! Image files and folders of them.

use std::fs::File;
use std::io::Read;
use std::path::{self, Path, PathBuf};
use std::sync::Arc;

use tenrun_graph::{Result, ensure, invalid};
use tenrun_recordio::Shard;
use walkdir::{DirEntry, WalkDir};

use super::Source;
use crate::chunk::Chunk;
use crate::error::cannot_read;
use crate::input_format::InputFormat;
use crate::origin::{Encoding, Origin, Position};

const LARGEST_FILE: u64 = 256 << 20;

pub struct ImageFile {
    pub path: PathBuf,
    /// The path within the folder that holds all the job's images, with forward slashes.
    name: String,
}

/// Each folder's images, at any depth and sorted by name. Hidden files and folders are left out.
pub fn list(paths: &[&Path]) -> Result<Vec<ImageFile>> {
    let is_visible =
        |it: &DirEntry| it.depth() == 0 || !it.file_name().as_encoded_bytes().starts_with(b".");
    let mut images = Vec::new();
    for (&root, prefix) in paths.iter().zip(within_common_folder(paths)?) {
        let (before, mut others) = (images.len(), 0);
        for entry in WalkDir::new(root)
            .follow_links(true)
            .sort_by_file_name()
            .into_iter()
            .filter_entry(is_visible)
        {
            let entry = entry.map_err(|cause| cannot_read(root, cause))?;
            let is_image = InputFormat::by_extension(entry.path()) == InputFormat::Images;
            match entry.file_type().is_file() {
                true if is_image || entry.depth() == 0 => {
                    let below = entry.path().strip_prefix(root).into_iter().flatten();
                    let parts = prefix.iter().chain(below).map(|part| part.to_string_lossy());
                    let name = Vec::from_iter(parts).join("/");
                    images.push(ImageFile { name, path: entry.into_path() });
                }
                is_file => others += usize::from(is_file),
            }
        }
        let root = root.display();
        ensure!(
            images.len() > before,
            "{root} has no image files; name any other data file by file"
        );
        if others > 0 {
            tracing::warn!("{root}: files that are not images are left out: {others}");
        }
    }
    Ok(images)
}

/// Each path as seen from the deepest folder that holds them all, so that `cat` and `dog` keep their
/// names, and one folder alone adds nothing to its files' names.
fn within_common_folder(paths: &[&Path]) -> Result<Vec<PathBuf>> {
    let absolute = |path: &&Path| path::absolute(path).map_err(|cause| cannot_read(path, cause));
    let paths = paths.iter().map(absolute).collect::<Result<Vec<_>>>()?;
    let Some(first) = paths.first() else { return Ok(paths) };
    let holds_all =
        |folder: &&Path| folder.is_dir() && paths.iter().all(|it| it.starts_with(folder));
    let depth = first.ancestors().find(holds_all).map_or(0, |folder| folder.iter().count());
    Ok(paths.iter().map(|path| path.iter().skip(depth).collect()).collect())
}

pub struct Images {
    files: std::vec::IntoIter<ImageFile>,
    total: usize,
}

impl Images {
    pub fn new(mut files: Vec<ImageFile>, shard: Shard) -> Self {
        let own = shard.share_of(files.len() as u64);
        files.truncate(own.end as usize);
        files.drain(..own.start as usize);
        Self { total: files.len(), files: files.into_iter() }
    }
}

impl Source for Images {
    fn read_into(&mut self, chunk: &mut Chunk) -> Result<bool> {
        let Some(ImageFile { path, name }) = self.files.next() else { return Ok(false) };
        let encoding = Encoding::Image { name };
        let stored = read(&path).map(|file| chunk.store(|bytes| bytes.extend_from_slice(&file)));
        let origin = Origin { name: path.display().to_string(), encoding };
        chunk.push(&Arc::new(origin), Position::WholeFile, stored);
        Ok(true)
    }

    fn fraction(&self) -> Option<f64> {
        Some(1.0 - self.files.len() as f64 / self.total.max(1) as f64)
    }
}

fn read(path: &Path) -> Result<Vec<u8>> {
    let unreadable = |cause| invalid!("cannot read it: {cause}");
    let file = File::open(path).map_err(unreadable)?;
    let size = file.metadata().map_err(unreadable)?.len();
    ensure!(size <= LARGEST_FILE, "it has {size} bytes, and the limit is {LARGEST_FILE}");
    let mut bytes = Vec::with_capacity(size as usize);
    file.take(size).read_to_end(&mut bytes).map_err(unreadable)?;
    Ok(bytes)
}
