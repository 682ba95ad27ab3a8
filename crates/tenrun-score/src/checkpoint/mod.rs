//! The file that says how far a job has come.

mod progress;
mod settings;
mod version_1;

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

pub use progress::{Mark, Progress};
use serde::{Deserialize, Serialize};
pub use settings::Settings;
use tenrun_graph::{Error, Result, ensure, invalid};

use crate::error::io_error;

/// Raise it when a field changes its meaning. A new field with a default needs no new version.
const VERSION: u64 = 2;
const LARGEST: u64 = 16 << 20;

#[derive(Clone, Serialize, Deserialize)]
pub struct Checkpoint {
    version: u64,
    job: Identity,
    pub progress: Progress,
    /// Of the output's first `progress.bytes` bytes. Version 1 has none.
    pub output_crc32c: Option<u32>,
}

/// What must be the same for a job to go on. The data is checked as it is read again.
#[derive(Clone, Serialize, Deserialize)]
pub struct Identity {
    /// `None` for a model that came loaded, and without a version.
    pub model: Option<String>,
    pub options: Settings,
}

impl Checkpoint {
    pub fn new(job: Identity) -> Self {
        Self { version: VERSION, job, progress: Progress::default(), output_crc32c: Some(0) }
    }

    /// Takes the progress in the file at `path`, which must be of the same job.
    pub fn restore(&mut self, path: &Path) -> Result<()> {
        let Self { job, progress, output_crc32c, .. } = Self::read(path)?;
        ensure!(
            job.model.is_some() && self.job.model.is_some(),
            "a loaded model cannot be recognized, unless both attempts set `model_version`"
        );
        ensure!(job.model == self.job.model, "the model has changed");
        let changes = self.job.options.changes_from(&job.options);
        ensure!(changes.is_empty(), "the options have changed: {}", changes.join(", "));
        let adds_up = progress.rows.checked_add(progress.skipped) == Some(progress.read.records);
        ensure!(adds_up, "the checkpoint is damaged (its counts do not add up)");
        (self.progress, self.output_crc32c) = (progress, output_crc32c);
        Ok(())
    }

    pub fn read(path: &Path) -> Result<Self> {
        #[derive(Deserialize)]
        struct AnyVersion {
            version: u64,
        }

        let mut text = Vec::new();
        let read = File::open(path).and_then(|file| file.take(LARGEST).read_to_end(&mut text));
        read.map_err(|cause| io_error("cannot read the checkpoint", cause))?;
        match serde_json::from_slice::<AnyVersion>(&text).map_err(damaged)?.version {
            1 => {
                let (model, options, progress) = version_1::read(&text).map_err(damaged)?;
                let checkpoint = Self::new(Identity { model: Some(model), options });
                Ok(Self { progress, output_crc32c: None, ..checkpoint })
            }
            VERSION => serde_json::from_slice(&text).map_err(damaged),
            other => Err(invalid!(
                "the checkpoint has version {other}, but this tenrun reads versions 1 to {VERSION}"
            )),
        }
    }

    pub fn to_json(&self) -> io::Result<Vec<u8>> {
        Ok(serde_json::to_vec_pretty(self)?)
    }
}

fn damaged(cause: impl std::fmt::Display) -> Error {
    invalid!("the checkpoint is damaged ({cause})")
}
