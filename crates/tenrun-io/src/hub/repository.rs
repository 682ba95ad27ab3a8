//! One commit of a repository, whose files are downloaded as they are asked for.

use std::path::PathBuf;
use std::sync::Arc;

use super::api::Api;
use super::cache::Cache;
use super::listing::{Listing, is_hash};
use super::name::Name;
use crate::name::{folder_of, normalize};
use crate::{Access, Blob, Error, ModelFile, OpenOptions, Result};

/// A repository keeps it at its top, even if the model is in `onnx/`.
const PICTURE_CONFIG: &str = "preprocessor_config.json";

pub(crate) struct Repository {
    name: Name,
    commit: String,
    listing: Listing,
    cache: Cache,
    /// `None` when offline.
    api: Option<Api>,
    access: Access,
}

impl Repository {
    /// Opens what follows `hf:`, and gives the path within the repository that it ends with.
    pub(crate) fn open(text: &str, options: &OpenOptions) -> Result<(Self, String)> {
        let (name, path) = Name::parse(text)?;
        let cache = Cache::new(&options.hub.cache()?, &name);
        let kept = is_hash(&name.revision)
            .then(|| name.revision.clone())
            .or_else(|| cache.commit(&name.revision));
        let kept =
            kept.and_then(|it| Some((cache.listing(&it).or_else(|| cache.present(&it))?, it)));
        let mut api = (!options.hub.is_offline()).then(|| Api::new(options)).transpose()?;
        let latest = api.as_ref().map(|api| latest(api, &cache, &name, kept.is_some()));
        let (listing, commit) = match (latest, kept) {
            (Some(Ok(latest)), _) => latest,
            (Some(Err(error @ Error::Tensor(_))), _) | (Some(Err(error)), None) => {
                return Err(explain(error, &name));
            }
            (Some(Err(error)), Some(kept)) => {
                options.hub.notify(&format!("{name}: took the cached copy, since {error}"));
                api = None;
                kept
            }
            (None, Some(kept)) => kept,
            (None, None) => return Err(not_cached(name.to_string())),
        };
        Ok((Self { name, commit, listing, cache, api, access: options.access }, path))
    }

    pub(crate) fn name(&self) -> String {
        self.name.to_string()
    }

    pub(crate) fn files(&self) -> impl Iterator<Item = &str> {
        self.listing.files.keys().map(String::as_str)
    }

    pub(crate) fn has(&self, file: &str) -> bool {
        self.listing.files.contains_key(file)
    }

    /// Where a file is in the cache, once it has been read.
    pub(crate) fn path(&self, file: &str) -> PathBuf {
        self.cache.snapshot(&self.commit).join(file)
    }

    pub(crate) fn read(&self, file: &str) -> Result<Blob> {
        let file = normalize(file)?;
        let entry =
            self.listing.files.get(&file).ok_or_else(|| Error::not_found(&file, &self.name))?;
        if !self.path(&file).is_file() {
            let api =
                self.api.as_ref().ok_or_else(|| not_cached(format!("{}/{file}", self.name)))?;
            let download = |to: &mut dyn crate::http::download::Destination| {
                api.download(&self.name, &self.commit, (&file, entry), to)
            };
            self.cache
                .add(&self.commit, (&file, entry), download)
                .map_err(|it| explain(it, &self.name))?;
        }
        Blob::open_with(self.path(&file), self.access)
    }

    pub(crate) fn model(self: &Arc<Self>, file: &str, entry: Option<&str>) -> Result<ModelFile> {
        let (repository, folder) = (self.clone(), folder_of(file).to_owned());
        let siblings = move |name: &str| {
            let beside = format!("{folder}{}", normalize(name)?);
            repository.read(if name == PICTURE_CONFIG && !repository.has(&beside) {
                name
            } else {
                &beside
            })
        };
        ModelFile::new(&self.path(file).display().to_string(), self.read(file)?, siblings, entry)
    }
}

/// The listing is kept so that, offline, a file that is missing is not taken for one that the
/// repository lacks.
fn latest(api: &Api, cache: &Cache, name: &Name, has_copy: bool) -> Result<(Listing, String)> {
    let is_pinned = is_hash(&name.revision);
    let commit = if is_pinned { name.revision.clone() } else { api.commit(name, has_copy)? };
    let fetch =
        || api.listing(name, &commit).and_then(|it| cache.keep_listing(&commit, &it).map(|()| it));
    let listing = cache.listing(&commit).map_or_else(fetch, Ok)?;
    if !is_pinned && cache.commit(&name.revision).as_ref() != Some(&commit) {
        cache.keep_commit(&name.revision, &commit)?;
    }
    Ok((listing, commit))
}

fn not_cached(name: String) -> Error {
    Error::Unavailable {
        name,
        problem: "it is not in the cache, and the Hub is offline or out of reach".into(),
    }
}

fn explain(error: Error, name: &Name) -> Error {
    let Error::HttpStatus { status: 401 | 403 | 404, .. } = error else { return error };
    let problem =
        format!("{error}; check the name, and set HF_TOKEN if the model is private or gated");
    Error::Unavailable { name: name.to_string(), problem }
}
