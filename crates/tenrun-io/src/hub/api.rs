//! The three requests that the Hub is asked.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use url::Url;

use super::listing::{Entry, Listing, is_hash};
use super::name::Name;
use super::options::seconds;
use crate::http::client::{Client, parse_url, shown};
use crate::http::download::{Destination, download_to};
use crate::{Blob, Error, HttpOptions, OpenOptions, Result};

const LARGEST_ANSWER: usize = 64 << 20;
const MOST_PAGES: usize = 200;

pub(super) struct Api {
    endpoint: Url,
    options: HttpOptions,
    client: Client,
}

impl Api {
    pub(super) fn new(opening: &OpenOptions) -> Result<Self> {
        let mut options = opening.http.clone();
        options
            .headers
            .extend(opening.hub.token().map(|it| ("Authorization".into(), format!("Bearer {it}"))));
        options.response_timeout =
            seconds("HF_HUB_DOWNLOAD_TIMEOUT").unwrap_or(options.response_timeout);
        let client = Client::new(options.clone());
        Ok(Self { endpoint: parse_url(&opening.hub.endpoint())?, options, client })
    }

    /// The commit that the name stands for now. With a copy to fall back on, it gives up sooner.
    pub(super) fn commit(&self, name: &Name, has_copy: bool) -> Result<String> {
        #[derive(Deserialize)]
        struct Revision {
            sha: String,
        }

        let response_timeout = seconds("HF_HUB_ETAG_TIMEOUT").unwrap_or(Duration::from_secs(10));
        let hasty =
            Client::new(HttpOptions { retries: 0, response_timeout, ..self.options.clone() });
        let url =
            self.url(["api", "models", &name.owner, &name.repository, "revision", &name.revision]);
        let (Revision { sha }, _) = ask(if has_copy { &hasty } else { &self.client }, &url)?;
        if is_hash(&sha) {
            Ok(sha)
        } else {
            Err(Error::malformed(shown(&url), "it names no commit"))
        }
    }

    pub(super) fn listing(&self, name: &Name, commit: &str) -> Result<Listing> {
        let mut url = self.url(["api", "models", &name.owner, &name.repository, "tree", commit]);
        url.set_query(Some("recursive=true"));
        let (place, mut files) = (shown(&url), BTreeMap::new());
        for _ in 0..MOST_PAGES {
            let (page, next): (Vec<Item>, _) = ask(&self.client, &url)?;
            files.extend(page.into_iter().filter(|it| it.r#type == "file").map(Item::into_entry));
            let Some(next) = next else {
                let listing = Some(Listing::new(files)).filter(Listing::is_sound);
                return listing
                    .ok_or_else(|| Error::malformed(place, "it lists an invalid name or hash"));
            };
            // The link is followed on the endpoint itself, so that the token stays there.
            url.set_query(next.query());
        }
        Err(Error::TooLarge { place, maximum: MOST_PAGES, unit: "pages" })
    }

    pub(super) fn download(
        &self,
        name: &Name,
        commit: &str,
        (file, entry): (&str, &Entry),
        destination: &mut dyn Destination,
    ) -> Result<()> {
        let url = self.url(
            [&*name.owner, &name.repository, "resolve", commit].into_iter().chain(file.split('/')),
        );
        let size = usize::try_from(entry.size).unwrap_or(usize::MAX);
        download_to(&self.client, &url, size, destination).map(drop)
    }

    fn url<'a>(&self, path: impl IntoIterator<Item = &'a str>) -> Url {
        let mut url = self.endpoint.clone();
        if let Ok(mut segments) = url.path_segments_mut() {
            segments.pop_if_empty().extend(path);
        }
        url
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Item {
    r#type: String,
    path: String,
    oid: String,
    #[serde(default)]
    size: u64,
    lfs: Option<LargeFile>,
    xet_hash: Option<String>,
}

#[derive(Deserialize)]
struct LargeFile {
    oid: String,
    size: u64,
}

impl Item {
    fn into_entry(self) -> (String, Entry) {
        let (lfs_sha256, lfs_size) = self.lfs.map(|it| (it.oid, it.size)).unzip();
        let size = lfs_size.unwrap_or(self.size);
        (
            self.path,
            Entry { size, blob_id: self.oid, lfs_sha256, lfs_size, xet_hash: self.xet_hash },
        )
    }
}

/// An answer, and the link to its next page.
fn ask<Answer: DeserializeOwned>(client: &Client, url: &Url) -> Result<(Answer, Option<Url>)> {
    let mut parts = Vec::new();
    let head = download_to(client, url, LARGEST_ANSWER, &mut parts)?;
    let answer = serde_json::from_slice(&Blob::concat(parts)?.to_vec()?);
    let links = head.headers().get("link").and_then(|it| it.to_str().ok()).unwrap_or_default();
    let next = links
        .split('<')
        .filter_map(|it| it.split_once('>'))
        .find(|(_, it)| it.contains("rel=\"next\""));
    let next = next.map(|(link, _)| url.join(link)).transpose();
    Ok((
        answer.map_err(|cause| Error::malformed(shown(url), cause))?,
        next.map_err(|cause| Error::malformed(shown(url), cause))?,
    ))
}
