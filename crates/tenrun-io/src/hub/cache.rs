//! One repository's folder in the cache, laid out as `huggingface_hub` does it.
//!
//! ```text
//! models--OWNER--NAME/refs/REVISION           holds the commit
//!                     trees/COMMIT.json       lists its files
//!                     blobs/HASH              a file that is whole
//!                     snapshots/COMMIT/FILE   links to its blob
//! ```

use std::collections::BTreeMap;
use std::fs::{self, File, TryLockError};
use std::io::{self, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use tenrun_tensor::Interrupt;

use super::listing::{Entry, Listing, is_hash};
use super::name::Name;
use crate::disk::folder_containing;
use crate::http::download::Destination;
use crate::{Error, Result};

pub(super) struct Cache {
    folder: PathBuf,
    locks: PathBuf,
}

impl Cache {
    pub(super) fn new(root: &Path, name: &Name) -> Self {
        let own = format!("models--{}--{}", name.owner, name.repository);
        Self { folder: root.join(&own), locks: root.join(".locks").join(own) }
    }

    pub(super) fn snapshot(&self, commit: &str) -> PathBuf {
        self.folder.join("snapshots").join(commit)
    }

    pub(super) fn commit(&self, revision: &str) -> Option<String> {
        let text = fs::read_to_string(self.folder.join("refs").join(revision)).ok()?;
        Some(text.trim().to_owned()).filter(|it| is_hash(it))
    }

    pub(super) fn keep_commit(&self, revision: &str, commit: &str) -> Result<()> {
        write_whole(&self.folder.join("refs").join(revision), commit.as_bytes())
    }

    pub(super) fn listing(&self, commit: &str) -> Option<Listing> {
        serde_json::from_slice(&fs::read(self.tree(commit)).ok()?).ok().filter(Listing::is_sound)
    }

    pub(super) fn keep_listing(&self, commit: &str, listing: &Listing) -> Result<()> {
        let path = self.tree(commit);
        let text =
            serde_json::to_vec(listing).map_err(|it| Error::writing(path.display(), it.into()))?;
        write_whole(&path, &text)
    }

    /// The files that are there, for a snapshot of a client that keeps no listings.
    pub(super) fn present(&self, commit: &str) -> Option<Listing> {
        let (snapshot, mut folders, mut files) =
            (self.snapshot(commit), vec![String::new()], BTreeMap::new());
        while let Some(folder) = folders.pop() {
            for entry in snapshot.join(&folder).read_dir().ok()?.flatten() {
                let name = format!("{folder}{}", entry.file_name().to_string_lossy());
                match entry.file_type().ok()?.is_dir() {
                    true => folders.push(name + "/"),
                    false => _ = files.insert(name, Entry::default()),
                }
            }
        }
        Some(Listing::new(files))
    }

    /// Puts a file in its snapshot, and calls `download` unless another commit has the same one.
    pub(super) fn add(
        &self,
        commit: &str,
        (name, entry): (&str, &Entry),
        download: impl FnOnce(&mut dyn Destination) -> Result<()>,
    ) -> Result<()> {
        let (path, blob) =
            (self.snapshot(commit).join(name), self.folder.join("blobs").join(entry.hash()));
        let _lock = lock(&self.locks.join(entry.hash()).with_extension("lock"))?;
        if path.is_file() {
            return Ok(());
        }
        if !blob.is_file() {
            let mut incomplete = Incomplete::create(blob.with_extension("incomplete"))?;
            download(&mut incomplete)?;
            incomplete.finish(name, entry, &blob)?;
        }
        writing(&path, || {
            // A link whose blob was deleted may be in the way.
            _ = fs::remove_file(&path);
            #[cfg(unix)]
            {
                let up = "../".repeat(2 + name.matches('/').count());
                if std::os::unix::fs::symlink(format!("{up}blobs/{}", entry.hash()), &path).is_ok()
                {
                    return Ok(());
                }
            }
            // The same as huggingface_hub does where there are no links.
            fs::rename(&blob, &path)
        })
    }

    fn tree(&self, commit: &str) -> PathBuf {
        self.folder.join("trees").join(commit).with_extension("json")
    }
}

/// A download on its way. It is deleted unless it turns out right.
struct Incomplete {
    path: PathBuf,
    file: File,
}

impl Incomplete {
    fn create(path: PathBuf) -> Result<Self> {
        Ok(Self { file: writing(&path, || File::create(&path))?, path })
    }

    fn finish(self, name: &str, entry: &Entry, blob: &Path) -> Result<()> {
        let is_right = File::open(&self.path).and_then(|content| entry.matches(content));
        if !is_right.map_err(|cause| Error::reading(self.path.display(), cause))? {
            let problem = "what arrived does not have the listed checksum; try again".into();
            return Err(Error::Unavailable { name: name.into(), problem });
        }
        writing(blob, || self.file.sync_all().and_then(|()| fs::rename(&self.path, blob)))
    }
}

impl Destination for Incomplete {
    fn clear(&mut self) -> Result<()> {
        writing(&self.path, || self.file.set_len(0).and_then(|()| self.file.rewind()))
    }

    fn append(&mut self, _: &str, body: &mut dyn Read, _: Option<usize>) -> Result<()> {
        writing(&self.path, || io::copy(body, &mut self.file).map(drop))
    }
}

impl Drop for Incomplete {
    fn drop(&mut self) {
        _ = fs::remove_file(&self.path);
    }
}

/// Waits until no other process, of tenrun or of `huggingface_hub`, is getting the same file.
fn lock(path: &Path) -> Result<File> {
    let file = writing(path, || File::create(path))?;
    // Where there are no locks, the checksum still keeps a garbled file out.
    while let Err(TryLockError::WouldBlock) = file.try_lock() {
        Interrupt::check()?;
        std::thread::sleep(Duration::from_millis(50));
    }
    Ok(file)
}

fn write_whole(path: &Path, bytes: &[u8]) -> Result<()> {
    writing(path, || {
        let create = |path: &Path| File::create_new(path);
        // Unlike a plain temporary file, it is as open to other users as the rest of the cache.
        let mut file = tempfile::Builder::new().make_in(folder_containing(path), create)?;
        file.write_all(bytes)?;
        Ok(file.persist(path).map(drop)?)
    })
}

/// Runs `write` once the folder of `path` exists.
fn writing<T>(path: &Path, write: impl FnOnce() -> io::Result<T>) -> Result<T> {
    let written = fs::create_dir_all(folder_containing(path)).and_then(|()| write());
    written.map_err(|cause| Error::writing(path.display(), cause))
}
