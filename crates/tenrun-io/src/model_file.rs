//! A model's main file, with the way to its other files.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use crate::catalog::choose;
use crate::location::Location;
use crate::name::folder_of;
use crate::{Access, Blob, Error, Folder, Format, Result, Source};

/// Choices for opening a [`ModelFile`].
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct OpenOptions {
    /// The model to take from an archive or folder that holds several.
    pub entry: Option<String>,
    /// Whether files on disk are read or mapped.
    pub access: Access,
    /// Timeouts, limits and progress for a URL.
    #[cfg(feature = "http")]
    pub http: crate::HttpOptions,
    /// Where a model that is named `hf:OWNER/NAME` comes from, and where it is kept.
    #[cfg(feature = "hub")]
    pub hub: crate::HubOptions,
}

/// A model of a recognised format: its main file, and a source for the files that it names.
#[derive(Clone)]
pub struct ModelFile {
    name: String,
    format: Format,
    blob: Blob,
    siblings: Arc<dyn Source>,
}

impl ModelFile {
    /// Opens a model file, a folder or archive that holds one model, a URL, or `hf:OWNER/NAME`.
    pub fn open(location: impl AsRef<Path>) -> Result<Self> {
        Self::open_with(location, &OpenOptions::default())
    }

    /// [`open`](Self::open) with options.
    pub fn open_with(location: impl AsRef<Path>, options: &OpenOptions) -> Result<Self> {
        let entry = options.entry.as_deref();
        match Location::parse(location.as_ref())? {
            Location::Path(path) if path.is_dir() => Self::in_folder(path, entry, options.access),
            Location::Path(path) => Self::on_disk(path, entry, options.access),
            #[cfg(feature = "http")]
            Location::Web(url) => Self::on_web(url, options),
            #[cfg(feature = "hub")]
            Location::Hub(name) => crate::hub::open_model(name, options),
        }
    }

    /// A model that is complete in `bytes`, or an archive that holds one model.
    pub fn from_bytes(bytes: impl Into<Blob>) -> Result<Self> {
        let nowhere =
            "the bytes given; open the model by path, or from a source that has all its files";
        Self::new(
            "the model",
            bytes.into(),
            move |name: &str| Err(Error::not_found(name, nowhere)),
            None,
        )
    }

    /// The model called `name` in `source`. The files that it names are looked for beside it.
    pub fn from_source(source: impl Source + 'static, name: &str) -> Result<Self> {
        Self::unpack(name, source.open(name)?, beside(Arc::new(source), name), None, 0)
    }

    /// A model from its parts. `name` serves messages. If `blob` is an archive, the model is its
    /// `entry` or its only one, and the archive takes the place of `siblings`.
    pub fn new(
        name: &str,
        blob: Blob,
        siblings: impl Source + 'static,
        entry: Option<&str>,
    ) -> Result<Self> {
        Self::unpack(name, blob, Arc::new(siblings), entry, 0)
    }

    /// The main file's path, URL or name, for messages.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The format, as recognised from the content.
    pub fn format(&self) -> Format {
        self.format
    }

    /// The main file's bytes.
    pub fn blob(&self) -> &Blob {
        &self.blob
    }

    /// A file that the model names, such as a weight shard or ONNX external data.
    pub fn sibling(&self, name: &str) -> Result<Blob> {
        self.siblings.open(name)
    }

    #[cfg(feature = "http")]
    pub(crate) fn on_web(url: &str, options: &OpenOptions) -> Result<Self> {
        let source = crate::HttpSource::new(url, options.http.clone())?;
        Self::new(&source.name(), source.download()?, source, options.entry.as_deref())
    }

    pub(crate) fn on_disk(path: &Path, entry: Option<&str>, access: Access) -> Result<Self> {
        let blob = Blob::open_with(path, access)?;
        Self::new(
            &path.display().to_string(),
            blob,
            Folder::beside(path)?.with_access(access),
            entry,
        )
    }

    fn in_folder(folder: &Path, entry: Option<&str>, access: Access) -> Result<Self> {
        let direct = folder.join(entry.unwrap_or("model.json"));
        if direct.is_file() {
            return Self::on_disk(&direct, None, access);
        }
        let choice = choose(&Folder::new(folder)?, &folder.display().to_string(), entry)?;
        Self::on_disk(&folder.join(choice.name), choice.inner_entry.as_deref(), access)
    }

    #[cfg_attr(not(feature = "archives"), expect(unused_variables))]
    fn unpack(
        name: &str,
        blob: Blob,
        siblings: Arc<dyn Source>,
        entry: Option<&str>,
        depth: usize,
    ) -> Result<Self> {
        #[cfg(feature = "archives")]
        if let crate::format::Content::Container(_) = crate::format::Content::of(&blob.head()?) {
            return Self::in_archive(name, blob, entry, depth);
        }
        let format = Format::recognize(name, &blob)?;
        match entry {
            None => Ok(Self { name: name.to_owned(), format, blob, siblings }),
            Some(entry) => {
                let problem = format!(
                    "it is a single {format} model, so it has no entry {entry:?}; leave the entry out"
                );
                Err(Error::malformed(name, problem))
            }
        }
    }

    #[cfg(feature = "archives")]
    fn in_archive(name: &str, blob: Blob, entry: Option<&str>, depth: usize) -> Result<Self> {
        const DEEPEST: usize = 4;
        if depth == DEEPEST {
            return Err(Error::TooLarge {
                place: name.to_owned(),
                maximum: DEEPEST,
                unit: "nested archives",
            });
        }
        let archive = crate::Archive::new(name, blob)?;
        let choice = choose(&archive, name, entry)?;
        let (inner_name, inner) = (format!("{name}/{}", choice.name), archive.open(&choice.name)?);
        let siblings = beside(Arc::new(archive), &choice.name);
        Self::unpack(&inner_name, inner, siblings, choice.inner_entry.as_deref(), depth + 1)
            .map_err(|mut error| {
                if let Error::SeveralModels { place, entries }
                | Error::NoSuchEntry { place, entries, .. } = &mut error
                {
                    // Lists entries as the caller must spell them, from the outermost archive.
                    name.clone_into(place);
                    entries
                        .iter_mut()
                        .for_each(|entry| *entry = format!("{}/{entry}", choice.name));
                }
                error
            })
    }
}

/// The files of `source` that share a folder with `name`.
fn beside(source: Arc<dyn Source>, name: &str) -> Arc<dyn Source> {
    let folder = folder_of(name).to_owned();
    Arc::new(move |sibling: &str| {
        source.open(&format!("{folder}{}", crate::name::normalize(sibling)?))
    })
}

impl fmt::Debug for ModelFile {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "ModelFile({:?}, {}, {} bytes)", self.name, self.format, self.blob.len())
    }
}
