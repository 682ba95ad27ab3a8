//! Replaces a file in one step, so that a reader finds the old one or the new, and a process that
//! has mapped the old one keeps it.

use std::fs::{self, File};
use std::io;
use std::path::Path;
use std::time::Duration;

const PREFIX: &str = "tenrun-";
const SUFFIX: &str = ".partial";
/// A file that has not grown for this long has lost its writer.
const ABANDONED_AFTER: Duration = Duration::from_secs(600);

pub fn replace(path: &Path, write: impl FnOnce(&mut File) -> io::Result<()>) -> io::Result<()> {
    let folder = path.parent().unwrap_or(Path::new("."));
    remove_abandoned(folder);
    // A temporary file is private to its user, and so are the weights that it will hold.
    let mut file = tempfile::Builder::new().prefix(PREFIX).suffix(SUFFIX).tempfile_in(folder)?;
    write(file.as_file_mut())?;
    file.persist(path)?;
    Ok(())
}

fn remove_abandoned(folder: &Path) {
    for file in fs::read_dir(folder).into_iter().flatten().flatten() {
        let name = file.file_name();
        let is_partial =
            name.to_str().is_some_and(|it| it.starts_with(PREFIX) && it.ends_with(SUFFIX));
        let age = || file.metadata().ok()?.modified().ok()?.elapsed().ok();
        if is_partial && age().is_some_and(|age| age > ABANDONED_AFTER) {
            _ = fs::remove_file(file.path());
        }
    }
}
