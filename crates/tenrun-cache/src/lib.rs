//! Keeps a model's packed weights in a folder, from which later processes map them. This crate is
//! internal to tenrun.
//!
//! A model has one *entry*, a file of *records*. A record holds what was packed from some weights,
//! under a key that is a hash of their contents, the layout and this build's kernels. So a record is
//! right for whoever finds it, and the entry's name decides only where to look.
//!
//! | File | Job |
//! |---|---|
//! | `keys` | hashes weights, and remembers the hashes of files that have not changed |
//! | `entry` | reads and writes an entry |
//! | `publish` | replaces a file in one step |

mod entry;
mod keys;
mod publish;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, PoisonError};
use std::{fmt, fs};

use tenrun_graph::backend::WeightCache;
use tenrun_graph::{Constant, Error, ErrorKind, Result};
use tenrun_tensor::{Interrupt, Tensor};

use crate::entry::Entry;
use crate::keys::{Keys, Recall};

/// One load's use of the folder.
pub struct ModelCache {
    path: PathBuf,
    entry: Option<Entry>,
    keys: Keys,
    /// The records that this load has used, which are all that a new entry will hold.
    used: Mutex<BTreeMap<String, Vec<Tensor>>>,
    has_missed: AtomicBool,
}

impl ModelCache {
    /// Makes the folder if it is missing. `model` tells this model from others that share the
    /// folder: two that give the same bytes replace each other's entry.
    pub fn open(folder: &Path, model: &[u8]) -> Result<Self> {
        fs::create_dir_all(folder).map_err(|cause| {
            let message = format_args!("cannot use {} as a cache: {cause}", folder.display());
            Error::new(ErrorKind::Io, message).caused_by(cause)
        })?;
        let path = folder.join(keys::entry_name(model)).with_extension("weights");
        Ok(Self {
            entry: Entry::open(&path),
            keys: Keys::open(path.with_extension("hashes")),
            path,
            used: Mutex::default(),
            has_missed: AtomicBool::new(false),
        })
    }

    /// Writes what this load had to work out. A folder that cannot be written costs only a warning.
    pub fn save(&self) -> Result<()> {
        let used = self.used.lock().unwrap_or_else(PoisonError::into_inner);
        let write = || publish::replace(&self.path, |file| Entry::write(file, &used));
        let saved = if self.has_missed.load(Relaxed) { write() } else { Ok(()) };
        Interrupt::check()?;
        if let Err(error) = saved.and_then(|()| self.keys.save()) {
            tracing::warn!("cannot write the cache's {}: {error}", self.path.display());
        }
        Ok(())
    }
}

impl WeightCache for ModelCache {
    fn get_or_make(
        &self,
        weights: &[&Constant],
        layout: &str,
        make: Box<dyn FnOnce() -> Result<Vec<Tensor>> + '_>,
    ) -> Result<Vec<Tensor>> {
        let key = self.keys.of(weights, layout, Recall::Allowed)?;
        let found = self.entry.as_ref().map_or(Ok(None), |entry| entry.record(&key))?;
        let tensors = match found {
            Some(tensors) => tensors,
            None => {
                let tensors = make()?;
                // A file that was written meanwhile must not leave new weights under an old key.
                if self.keys.of(weights, layout, Recall::Forbidden)? != key {
                    return Err(Error::new(ErrorKind::Io, "the file changed while it was in use"));
                }
                self.has_missed.store(true, Relaxed);
                tensors
            }
        };
        self.used.lock().unwrap_or_else(PoisonError::into_inner).insert(key, tensors.clone());
        Ok(tensors)
    }
}

impl fmt::Debug for ModelCache {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("ModelCache").field(&self.path).finish()
    }
}
