//! Loads with GET and saves with POST.

use std::fmt;
use std::hash::{BuildHasher, RandomState};

use super::client::{Client, parse_url};
use crate::location::without_secrets;
use crate::{
    Blob, IoHandler, ModelArtifacts, ModelFile, OpenOptions, Result, SaveInfo, model_json,
};

const WEIGHTS_PART: &str = "model.weights.bin";

/// Loads a model from a URL, and saves one to it as TF.js does: by a multipart POST with the
/// parts `model.json` and `model.weights.bin`.
#[derive(Clone)]
pub struct HttpHandler {
    url: String,
    options: OpenOptions,
}

impl HttpHandler {
    /// A handler for `url`.
    pub fn new(url: &str) -> Self {
        Self { url: url.to_owned(), options: OpenOptions::default() }
    }

    /// Sets the timeouts, limits and headers, and the entry to load from an archive.
    #[must_use]
    pub fn with_options(self, options: OpenOptions) -> Self {
        Self { options, ..self }
    }
}

impl IoHandler for HttpHandler {
    fn load(&self) -> Result<ModelArtifacts> {
        ModelArtifacts::load(&ModelFile::on_web(&self.url, &self.options)?)
    }

    fn save(&self, artifacts: &ModelArtifacts) -> Result<SaveInfo> {
        let (info, url) = (SaveInfo::new(artifacts)?, parse_url(&self.url)?);
        let random = || RandomState::new().hash_one(());
        let boundary = format!("{:016x}{:016x}", random(), random());
        let form = multipart(artifacts, &boundary)?;
        let media_type = format!("multipart/form-data; boundary={boundary}");
        Client::new(self.options.http.clone()).post(&url, media_type, form).map(|()| info)
    }
}

fn multipart(artifacts: &ModelArtifacts, boundary: &str) -> Result<Blob> {
    let heading = |name: &str, media_type: &str| {
        let disposition =
            format!("Content-Disposition: form-data; name=\"{name}\"; filename=\"{name}\"");
        format!("--{boundary}\r\n{disposition}\r\nContent-Type: {media_type}\r\n\r\n")
    };
    let json = model_json::write(artifacts, &[format!("./{WEIGHTS_PART}")]);
    let before = [heading("model.json", "application/json"), json, "\r\n".to_owned()].concat()
        + &heading(WEIGHTS_PART, "application/octet-stream");
    let after = format!("\r\n--{boundary}--\r\n");
    Blob::concat([
        before.into_bytes().into(),
        artifacts.weight_data.clone(),
        after.into_bytes().into(),
    ])
}

impl fmt::Debug for HttpHandler {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("HttpHandler").field(&without_secrets(&self.url)).finish()
    }
}
