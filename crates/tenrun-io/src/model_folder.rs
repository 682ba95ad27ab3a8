//! A model that comes with other files, laid out as on Hugging Face.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use crate::catalog::Catalog;
use crate::disk::folder_containing;
use crate::location::Location;
use crate::name::{folder_of, normalize};
use crate::{Access, Blob, Error, Folder, ModelFile, OpenOptions, Result, Source, variants};

/// The file that shows which folder is a model's own.
const LANDMARK: &str = "tokenizer.json";
/// Where in that folder the models are.
const MODEL_FOLDERS: [&str; 2] = ["", "onnx/"];

/// A folder with a tokenizer, on disk or on the Hub. It notes each file that is read from it.
pub struct ModelFolder {
    /// For messages.
    pub name: String,
    /// The model that the user has named in it, if any.
    pub chosen: Option<String>,
    place: Place,
    read: Arc<Mutex<BTreeMap<PathBuf, Blob>>>,
}

enum Place {
    Disk(PathBuf, Folder, Access),
    /// With the folder's path in the repository, which is empty or ends with a slash.
    #[cfg(feature = "hub")]
    Hub(Arc<crate::hub::Repository>, String),
}

impl ModelFolder {
    /// Opens a folder, or the one that a model's file belongs to.
    pub fn open(location: &Path, options: &OpenOptions) -> Result<Self> {
        let (name, place, chosen) = match Location::parse(location)? {
            Location::Path(path) => on_disk(path, options.access)?,
            #[cfg(feature = "hub")]
            Location::Hub(name) => on_hub(name, options)?,
            #[cfg(feature = "http")]
            Location::Web(url) => {
                let advice = "a text model has several files; give its folder, or hf:OWNER/NAME";
                return Err(Error::NoHandler {
                    location: crate::location::without_secrets(url),
                    advice,
                });
            }
        };
        let entry = options.entry.as_deref().map(normalize).transpose()?;
        Ok(Self { name, chosen: chosen.or(entry), place, read: Arc::default() })
    }

    /// The ONNX files in it and in `onnx/`, or beside the chosen one.
    pub fn models(&self) -> Result<Vec<String>> {
        let folders =
            self.chosen.as_deref().map_or(MODEL_FOLDERS.to_vec(), |it| vec![folder_of(it)]);
        let mut names = Vec::new();
        for folder in folders {
            match &self.place {
                Place::Disk(root, ..) if !root.join(folder).is_dir() => {}
                Place::Disk(root, ..) => {
                    names.extend(
                        Folder::new(root.join(folder))?
                            .list()?
                            .iter()
                            .map(|it| format!("{folder}{it}")),
                    );
                }
                #[cfg(feature = "hub")]
                Place::Hub(repository, root) => {
                    let own = repository.files().filter_map(|it| it.strip_prefix(root.as_str()));
                    names.extend(own.filter(|it| folder_of(it) == folder).map(String::from));
                }
            }
        }
        names.retain(|name| name.ends_with(".onnx"));
        Ok(names)
    }

    /// The chosen model, or else the plain one among `models`, with a notice that lists the rest.
    pub fn choose(&self, models: &[&str]) -> Result<(String, Option<String>)> {
        if let Some(chosen) = &self.chosen {
            return Ok((chosen.clone(), None));
        }
        if models.is_empty() {
            let problem =
                "it has no ONNX model; export one with optimum-cli, or take a copy that has one";
            return Err(Error::Unavailable { name: self.name.clone(), problem: problem.into() });
        }
        let taken = variants::plain(&self.name, models)?;
        Ok((taken.into(), variants::notice(&self.name, taken, models)))
    }

    /// A file, unless the folder has none of that name.
    pub fn read(&self, name: &str) -> Result<Option<Blob>> {
        let outcome = match &self.place {
            Place::Disk(_, folder, _) => folder.open(name),
            #[cfg(feature = "hub")]
            Place::Hub(repository, root) => repository.read(&format!("{root}{}", normalize(name)?)),
        };
        match outcome {
            Err(Error::NotFound { .. }) => Ok(None),
            outcome => Ok(Some(note(&self.read, self.path(name), outcome?))),
        }
    }

    /// A model in the folder.
    pub fn model(&self, name: &str) -> Result<ModelFile> {
        let (path, read) = (self.path(&normalize(name)?), self.read.clone());
        let file = match &self.place {
            Place::Disk(.., access) => ModelFile::on_disk(&path, None, *access)?,
            #[cfg(feature = "hub")]
            Place::Hub(repository, root) => repository.model(&format!("{root}{name}"), None)?,
        };
        let (name, main) = (file.name().to_owned(), note(&read, path.clone(), file.blob().clone()));
        let siblings =
            move |name: &str| Ok(note(&read, path.with_file_name(name), file.sibling(name)?));
        ModelFile::new(&name, main, siblings, None)
    }

    /// All that has been read so far, in the order of the paths.
    pub fn files_read(&self) -> Vec<(PathBuf, Blob)> {
        self.read.lock().unwrap_or_else(PoisonError::into_inner).clone().into_iter().collect()
    }

    fn path(&self, name: &str) -> PathBuf {
        match &self.place {
            Place::Disk(root, ..) => root.join(name),
            #[cfg(feature = "hub")]
            Place::Hub(repository, root) => repository.path(root).join(name),
        }
    }
}

fn note(read: &Mutex<BTreeMap<PathBuf, Blob>>, path: PathBuf, blob: Blob) -> Blob {
    read.lock().unwrap_or_else(PoisonError::into_inner).insert(path, blob.clone());
    blob
}

fn on_disk(path: &Path, access: Access) -> Result<(String, Place, Option<String>)> {
    let is_folder =
        path.metadata().map_err(|cause| Error::reading(path.display(), cause))?.is_dir();
    let own = if is_folder { path } else { folder_containing(path) };
    let own = std::path::absolute(own).map_err(|cause| Error::reading(path.display(), cause))?;
    let mut chosen =
        path.file_name().filter(|_| !is_folder).map(|it| it.to_string_lossy().into_owned());
    let root = match own.parent().filter(|_| own.ends_with("onnx") && !own.join(LANDMARK).exists())
    {
        Some(parent) => {
            chosen = chosen.map(|file| format!("onnx/{file}"));
            parent.to_owned()
        }
        None => own,
    };
    if !root.join(LANDMARK).exists() {
        return Err(Error::not_found(LANDMARK, root.display()));
    }
    let folder = Folder::beside(root.join(LANDMARK))?;
    Ok((path.display().to_string(), Place::Disk(root, folder, access), chosen))
}

#[cfg(feature = "hub")]
fn on_hub(name: &str, options: &OpenOptions) -> Result<(String, Place, Option<String>)> {
    let (repository, path) = crate::hub::Repository::open(name, options)?;
    let is_file = repository.has(&path);
    let own =
        if is_file || path.is_empty() { folder_of(&path).to_owned() } else { format!("{path}/") };
    if !repository.files().any(|file| file.starts_with(&own)) {
        return Err(Error::not_found(&path, repository.name()));
    }
    let has_landmark = |folder: &&str| repository.has(&format!("{folder}{LANDMARK}"));
    let root = [&*own, own.strip_suffix("onnx/").unwrap_or(&own)].into_iter().find(has_landmark);
    let root = root.ok_or_else(|| Error::not_found(LANDMARK, format_args!("hf:{name}")))?;
    let chosen = is_file.then(|| path[root.len()..].to_owned());
    let shown = format!("{}/{root}", repository.name()).trim_end_matches('/').to_owned();
    Ok((shown, Place::Hub(repository.into(), root.into()), chosen))
}
