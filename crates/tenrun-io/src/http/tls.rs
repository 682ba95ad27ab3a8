//! Encryption that needs no C compiler.

use std::sync::Arc;

use rustls::crypto::CryptoProvider;
use ureq::tls::{Certificate, RootCerts, TlsConfig};
use url::Url;

use super::client::shown;
use crate::{Error, Result};

/// Trusts what the system does, which obeys `SSL_CERT_FILE`, or else Mozilla's list.
pub(super) fn config() -> TlsConfig {
    let trusted = rustls_native_certs::load_native_certs().certs;
    let roots = match trusted.is_empty() {
        true => RootCerts::WebPki,
        false => trusted.iter().map(|it| Certificate::from_der(it).to_owned()).into(),
    };
    let config = TlsConfig::builder().root_certs(roots);
    cryptography()
        .into_iter()
        .fold(config, |it, own| it.unversioned_rustls_crypto_provider(own))
        .build()
}

pub(super) fn require_cryptography(url: &Url) -> Result<()> {
    if url.scheme() != "https" || cryptography().is_some() {
        return Ok(());
    }
    let advice = "https needs x86-64 with AVX2 or ARM64 with AES; download the model first, or \
                  have your program install a default provider for rustls";
    Err(Error::NoHandler { location: shown(url), advice })
}

/// The program's own choice comes first.
fn cryptography() -> Option<Arc<CryptoProvider>> {
    let installed = CryptoProvider::get_default().cloned();
    #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
    if installed.is_none() && graviola::util::is_cpu_supported() {
        return Some(rustls_graviola::default_provider().into());
    }
    installed
}
