//! Tells paths from URLs and names.

use std::path::Path;

use crate::{Error, Result};

pub(crate) enum Location<'a> {
    Path(&'a Path),
    #[cfg(feature = "http")]
    Web(&'a str),
    /// What follows `hf:`.
    #[cfg(feature = "hub")]
    Hub(&'a str),
}

impl<'a> Location<'a> {
    /// As in TF.js, `file://` is only a prefix: what follows is a path, which may be relative.
    pub(crate) fn parse(location: &'a Path) -> Result<Self> {
        let text = location.to_str().unwrap_or_default();
        #[cfg(feature = "hub")]
        if let Some(name) = text.strip_prefix("hf:") {
            return Ok(Self::Hub(name.trim_start_matches('/')));
        }
        #[cfg(not(feature = "hub"))]
        if text.starts_with("hf:") {
            let advice = "download the model first, or build with the \"hub\" feature";
            return Err(Error::NoHandler { location: text.into(), advice });
        }
        let is_scheme =
            |word: &str| word.len() > 1 && word.bytes().all(|byte| byte.is_ascii_alphanumeric());
        let Some((scheme, rest)) = text.split_once("://").filter(|(scheme, _)| is_scheme(scheme))
        else {
            return Ok(Self::Path(location));
        };
        let advice = match scheme.to_ascii_lowercase().as_str() {
            "file" => return Ok(Self::Path(Path::new(rest))),
            #[cfg(feature = "http")]
            "http" => return Ok(Self::Web(text)),
            #[cfg(not(feature = "http"))]
            "http" => "download the model first, or build with the \"http\" feature",
            #[cfg(feature = "https")]
            "https" => return Ok(Self::Web(text)),
            #[cfg(not(feature = "https"))]
            "https" => "download the model first, or build with the \"https\" feature",
            _ => "give a path, or a file://, http:// or https:// URL",
        };
        Err(Error::NoHandler { location: without_secrets(text), advice })
    }
}

/// A URL as messages show it: without its password or query, where signed URLs keep their keys.
pub(crate) fn without_secrets(url: &str) -> String {
    let url = url.split(['?', '#']).next().unwrap_or_default();
    let Some((scheme, rest)) = url.split_once("://") else { return url.to_owned() };
    let authority = rest.split('/').next().unwrap_or_default();
    format!("{scheme}://{}", &rest[authority.rfind('@').map_or(0, |at| at + 1)..])
}
