//! The files of an unfinished output.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use tempfile::TempPath;

use crate::checkpoint::Checkpoint;

#[derive(Clone)]
pub struct Paths {
    pub complete: PathBuf,
    pub partial: PathBuf,
    /// Where Parquet or Arrow is made from the partial file's rows.
    pub converted: PathBuf,
    pub checkpoint: PathBuf,
    draft: PathBuf,
}

impl Paths {
    pub fn new(path: &Path) -> Self {
        // Renaming onto a symbolic link would replace the link, and not its file.
        let complete = fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
        let [partial, converted, checkpoint, draft] =
            [".partial", ".partial.new", ".checkpoint", ".checkpoint.new"].map(|end| {
                let mut name = complete.clone().into_os_string();
                name.push(end);
                name.into()
            });
        Self { complete, partial, converted, checkpoint, draft }
    }

    pub fn all(&self) -> [&Path; 5] {
        [&self.complete, &self.partial, &self.converted, &self.checkpoint, &self.draft]
    }

    /// Whether an earlier attempt has left rows to go on from.
    pub fn has_progress(&self) -> bool {
        self.checkpoint.exists() && fs::metadata(&self.partial).is_ok_and(|it| it.len() > 0)
    }

    /// Opens or creates one of the files, for no more people than may read the output.
    pub fn open(&self, path: &Path, options: &mut OpenOptions) -> io::Result<File> {
        options.write(true).create(true);
        #[cfg(unix)]
        if let Ok(model) = fs::metadata(&self.complete).or_else(|_| fs::metadata(&self.partial)) {
            use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt, fchown};

            const OWNER: u32 = 0o600;
            let file = options.mode(OWNER).open(path)?;
            let shares_group = file.metadata()?.gid() == model.gid()
                || fchown(&file, None, Some(model.gid())).is_ok();
            let mode = model.mode() & if shares_group { 0o666 } else { 0o606 };
            // Some file systems have no modes to set.
            _ = file.set_permissions(fs::Permissions::from_mode(mode | OWNER));
            return Ok(file);
        }
        options.open(path)
    }

    /// Replaces the checkpoint in one step.
    pub fn save(&self, checkpoint: &Checkpoint) -> io::Result<()> {
        let mut file = self.open(&self.draft, File::options().truncate(true))?;
        // The name is fixed, so that the next attempt finds what a crash has left.
        let draft = TempPath::try_from_path(&self.draft)?;
        file.write_all(&checkpoint.to_json()?)?;
        file.sync_data()?;
        Ok(draft.persist(&self.checkpoint)?)
    }

    pub fn remove_checkpoint(&self) -> io::Result<()> {
        [&self.checkpoint, &self.draft].into_iter().try_for_each(|path| remove(path))
    }

    pub fn remove_unfinished(&self) -> io::Result<()> {
        self.remove_checkpoint()?;
        [&self.converted, &self.partial].into_iter().try_for_each(|path| remove(path))
    }
}

fn remove(path: &Path) -> io::Result<()> {
    match fs::remove_file(path) {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(()),
        outcome => outcome,
    }
}
