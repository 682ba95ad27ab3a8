//! A model in a folder.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, BufReader, Write};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use tempfile::TempPath;

use crate::disk::folder_containing;
use crate::model_json::{self, ModelJson};
use crate::name::normalize;
use crate::{Blob, Error, IoHandler, ModelArtifacts, ModelFile, OpenOptions, Result, SaveInfo};

/// The converter's shard size, which browsers cache well.
const DEFAULT_SHARD_SIZE: usize = 4 << 20;
const COPY_BUFFER_SIZE: usize = 256 << 10;

/// Loads from and saves to the file system.
///
/// A save writes shards under names that are not in use, and then replaces the JSON in one step.
/// If it fails or the process dies, the earlier model is still whole. Once it succeeds, it removes
/// the earlier model's shards, except those that another JSON file in the folder names.
#[derive(Debug, Clone)]
pub struct FileHandler {
    path: PathBuf,
    options: OpenOptions,
    shard_size: usize,
}

impl FileHandler {
    /// A handler for a `.json` file, or for `model.json` in a folder. It also loads archives.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self { path: path.into(), options: OpenOptions::default(), shard_size: DEFAULT_SHARD_SIZE }
    }

    /// Sets the options for loading, such as mapping the shards.
    #[must_use]
    pub fn with_options(self, options: OpenOptions) -> Self {
        Self { options, ..self }
    }

    /// Sets the most bytes that a saved shard holds. The default is 4 MiB.
    #[must_use]
    pub fn with_shard_size(self, bytes: NonZeroUsize) -> Self {
        Self { shard_size: bytes.get(), ..self }
    }

    fn json_path(&self) -> PathBuf {
        if is_json(&self.path) && !self.path.is_dir() {
            self.path.clone()
        } else {
            self.path.join("model.json")
        }
    }

    fn replace(&self, json_path: &Path, artifacts: &ModelArtifacts) -> io::Result<()> {
        let folder = folder_containing(json_path);
        fs::create_dir_all(folder)?;
        let data = &artifacts.weight_data;
        let names = unused_shard_names(folder, data.len().div_ceil(self.shard_size));
        let mut shards = Vec::new();
        for (name, offset) in names.iter().zip((0..data.len()).step_by(self.shard_size)) {
            let bytes = data
                .slice_at(offset, self.shard_size.min(data.len() - offset))
                .map_err(io::Error::other)?;
            shards.push(write_shard(&folder.join(name), &bytes)?);
        }
        // `File::create_new` gives the usual permissions, where a temporary file's are private.
        let mut json = tempfile::Builder::new().make_in(folder, |path| File::create_new(path))?;
        json.write_all(model_json::write(artifacts, &names).as_bytes())?;
        json.as_file().sync_all()?;
        json.persist(json_path)?;
        shards.iter_mut().for_each(|shard| shard.disable_cleanup(true));
        // The new name must be on disk before the old shards go.
        #[cfg(unix)]
        File::open(folder)?.sync_all()?;
        Ok(())
    }
}

impl IoHandler for FileHandler {
    fn load(&self) -> Result<ModelArtifacts> {
        ModelArtifacts::load(&ModelFile::open_with(&self.path, &self.options)?)
    }

    fn save(&self, artifacts: &ModelArtifacts) -> Result<SaveInfo> {
        let info = SaveInfo::new(artifacts)?;
        let json_path = self.json_path();
        let earlier_shards = shards_named_by(&json_path).unwrap_or_default();
        self.replace(&json_path, artifacts)
            .map_err(|cause| Error::writing(json_path.display(), cause))?;
        if let Err(error) = remove_unused(folder_containing(&json_path), earlier_shards) {
            tracing::warn!(%error, "shards of the earlier model were left in place");
        }
        Ok(info)
    }
}

fn is_json(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("json"))
}

/// The converter's names, with the first group number that no file in `folder` has taken.
fn unused_shard_names(folder: &Path, count: usize) -> Vec<String> {
    let names = |group: u64| {
        (1..=count).map(move |shard| format!("group{group}-shard{shard}of{count}.bin"))
    };
    let is_free =
        |&group: &u64| names(group).all(|name| folder.join(name).symlink_metadata().is_err());
    (1..).find(is_free).into_iter().flat_map(names).collect()
}

/// The shard is removed again when the result is dropped.
fn write_shard(path: &Path, bytes: &Blob) -> io::Result<TempPath> {
    let mut file = File::create_new(path)?;
    let removal = TempPath::try_from_path(path)?;
    io::copy(&mut BufReader::with_capacity(COPY_BUFFER_SIZE, bytes.reader()), &mut file)?;
    file.sync_all()?;
    Ok(removal)
}

/// A file that is not a model's JSON names none.
fn shards_named_by(json_path: &Path) -> Result<HashSet<String>> {
    let name = json_path.display().to_string();
    match ModelJson::parse(&name, &Blob::open(json_path)?) {
        Ok(json) => Ok(json.shard_paths.iter().filter_map(|path| normalize(path).ok()).collect()),
        Err(Error::NotAModel { .. } | Error::Malformed { .. } | Error::UnparsedJson) => {
            Ok(HashSet::new())
        }
        Err(error) => Err(error),
    }
}

fn remove_unused(folder: &Path, mut shards: HashSet<String>) -> Result<()> {
    // A manifest may name any file, so only those that are plainly shards are ever removed.
    let is_shard =
        |name: &str| name == "weights.bin" || name.starts_with("group") && name.contains("-shard");
    shards.retain(|name| is_shard(name) && !name.contains('/'));
    if shards.is_empty() {
        return Ok(());
    }
    let failed = |cause| Error::writing(folder.display(), cause);
    for entry in folder.read_dir().map_err(failed)? {
        let path = entry.map_err(failed)?.path();
        if is_json(&path) && path.is_file() {
            shards = &shards - &shards_named_by(&path)?;
        }
    }
    shards.iter().try_for_each(|name| fs::remove_file(folder.join(name))).map_err(failed)
}
