//! Models on the Hugging Face Hub, by the name `hf:OWNER/NAME[@REVISION][/FILE]`.

mod api;
mod cache;
mod listing;
mod name;
mod options;
mod repository;

use std::sync::Arc;

pub use options::HubOptions;
pub(crate) use repository::Repository;

use crate::{Error, ModelFile, OpenOptions, Result, variants};

/// Opens the file that `name` ends with, or else the plain model of its repository or folder.
pub(crate) fn open_model(name: &str, options: &OpenOptions) -> Result<ModelFile> {
    let (repository, path) = Repository::open(name, options)?;
    let repository = Arc::new(repository);
    if repository.has(&path) {
        return repository.model(&path, options.entry.as_deref());
    }
    let folder = if path.is_empty() { path } else { format!("{path}/") };
    if let Some(entry) = &options.entry {
        return repository.model(&format!("{folder}{entry}"), None);
    }
    let is_model =
        |file: &&str| [".onnx", ".tflite", "model.json"].iter().any(|it| file.ends_with(it));
    let models =
        Vec::from_iter(repository.files().filter(|it| it.starts_with(&folder)).filter(is_model));
    if models.is_empty() {
        let problem = "it is not, and does not hold, an ONNX, TFLite or TF.js model".into();
        return Err(Error::Unavailable { name: format!("hf:{name}"), problem });
    }
    let taken = variants::plain(&repository.name(), &models)?;
    variants::notice(&repository.name(), taken, &models).inspect(|it| options.hub.notify(it));
    repository.model(taken, None)
}
