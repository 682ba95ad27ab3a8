//! Keeps a job from writing to what it reads.

use std::path::Path;

use same_file::Handle;
use tenrun_graph::{Result, ensure};

use super::paths::Paths;
use crate::loading::LoadedModel;
use crate::source::Listing;

/// Files are compared by identity, so that no link or redirection hides one.
pub fn require_apart(output: &Path, data: &Listing, model: &LoadedModel) -> Result<()> {
    // Opening a FIFO would wait for its other end.
    let open = |path: &Path| path.is_file().then(|| Handle::from_path(path).ok()).flatten();
    let written = Vec::from_iter(Paths::new(output).all().into_iter().filter_map(open));
    if written.is_empty() {
        return Ok(());
    }
    let is_written = |file: Option<Handle>| file.is_some_and(|file| written.contains(&file));
    let model_files = model.paths.iter().map(|path| (&**path, "model"));
    for (path, role) in model_files.chain(data.files().map(|path| (path, "data"))) {
        ensure!(
            !is_written(open(path)),
            "the output would replace the {role} in {}",
            path.display()
        );
    }
    ensure!(
        !data.has_standard_input() || !is_written(Handle::stdin().ok()),
        "the output would replace the data on standard input"
    );
    Ok(())
}
