//! Models on a web server.

pub(crate) mod client;
pub(crate) mod download;
mod exchange;
mod handler;
mod headers;
mod options;
mod redirect;
mod source;
#[cfg(feature = "https")]
mod tls;

pub use handler::HttpHandler;
pub use options::{HttpOptions, Progress};
pub use source::HttpSource;
