#![doc = include_str!("../README.md")]
#![cfg_attr(not(feature = "mmap"), forbid(unsafe_code))]

#[cfg(feature = "archives")]
mod archive;
mod artifacts;
mod blob;
mod catalog;
mod disk;
mod error;
mod folder;
mod format;
mod handler;
#[cfg(feature = "http")]
mod http;
#[cfg(feature = "hub")]
mod hub;
mod key_order;
mod location;
#[cfg(feature = "mmap")]
mod mapped;
mod model_file;
mod model_folder;
mod model_json;
mod name;
mod reader;
mod source;
mod stamp;
mod variants;
mod weight_spec;
mod weights;

#[cfg(feature = "archives")]
pub use archive::Archive;
pub use artifacts::ModelArtifacts;
pub use blob::Blob;
pub use disk::Access;
pub use error::{Error, Result};
pub use folder::Folder;
pub use format::Format;
pub use handler::{BundleHandler, FileHandler, IoHandler, MemoryHandler, Router, SaveInfo};
#[cfg(feature = "http")]
pub use http::{HttpHandler, HttpOptions, HttpSource, Progress};
#[cfg(feature = "hub")]
pub use hub::HubOptions;
// For the TF.js importer.
#[doc(hidden)]
pub use key_order::KeyOrder;
pub use model_file::{ModelFile, OpenOptions};
// For tenrun-text.
#[doc(hidden)]
pub use model_folder::ModelFolder;
pub use reader::BlobReader;
pub use source::{MemorySource, Source};
pub use weight_spec::{WeightQuantization, WeightSpec, WeightType};
pub use weights::Weight;
