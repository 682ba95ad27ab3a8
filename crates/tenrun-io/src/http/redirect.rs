//! Where a redirect may lead, and whether the caller's credentials go there.

use url::Url;

use super::client::{parse_url, shown};
use crate::{Error, Result};

/// A place that a download has reached.
#[derive(Debug)]
pub(super) struct Hop {
    pub(super) url: Url,
    /// Whether every hop so far was on the server that the caller named. Once that is lost it stays
    /// lost, or another server could choose what is asked for with the caller's credentials.
    pub(super) is_trusted: bool,
}

impl Hop {
    pub(super) fn first(url: &Url) -> Self {
        Self { url: url.clone(), is_trusted: true }
    }

    /// The hop that a `Location` header leads to.
    pub(super) fn follow(&self, location: &str) -> Result<Self> {
        let refuse = |problem: &str| Error::malformed(shown(&self.url), problem);
        let joined =
            self.url.join(location).map_err(|_| refuse("it redirects to an invalid URL"))?;
        let mut url = parse_url(joined.as_str())?;
        if (self.url.scheme(), url.scheme()) == ("https", "http") {
            return Err(refuse(&format!(
                "it redirects to {}, which is not encrypted",
                shown(&url)
            )));
        }
        let is_upgrade =
            self.url.host() == url.host() && self.url.port().is_none() && url.port().is_none();
        let is_same_server = self.url.origin() == url.origin() || is_upgrade;
        if is_same_server && url.username().is_empty() && url.password().is_none() {
            // These fail only for a URL without a host.
            _ = (url.set_username(self.url.username()), url.set_password(self.url.password()));
        }
        Ok(Self { url, is_trusted: self.is_trusted && is_same_server })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn follow(from: &str, to: &str) -> Result<Hop> {
        Hop::first(&parse_url(from).unwrap()).follow(to)
    }

    #[test]
    fn https_never_leads_to_http() {
        for to in ["http://a.test/m", "HTTP://a.test:443/m", "http://b.test/m"] {
            let message = follow("https://a.test/m", to).unwrap_err().to_string();
            assert!(message.contains("not encrypted"), "{message}");
        }
    }

    #[test]
    fn trust_survives_only_the_same_origin_or_its_upgrade_to_https() {
        for (from, to, is_trusted) in [
            ("https://a.test/m", "https://A.test:443/n", true),
            ("http://a.test/m", "https://a.test/m", true),
            ("http://a.test:81/m", "https://a.test/m", false),
            ("https://a.test/m", "https://a.test:444/m", false),
            ("https://a.test/m", "//cdn.a.test/m", false),
            ("https://a.test/m", "https://a.test@b.test/m", false),
        ] {
            assert_eq!(follow(from, to).unwrap().is_trusted, is_trusted, "{from} to {to}");
        }
    }
}
