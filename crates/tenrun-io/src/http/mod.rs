//! Models on a web server.

mod client;
mod download;
mod exchange;
mod handler;
mod headers;
mod options;
mod redirect;
mod source;

pub use handler::HttpHandler;
pub use options::{HttpOptions, Progress};
pub use source::HttpSource;
