//! `OrtModelMetadata`. Each text is a copy, which the caller frees.

use tenrun::Metadata;

use super::calls::{New, Out};
use super::memory::AllocatorHandle;
use super::session::Session;
use crate::array::Text;
use crate::failure::Result;

pub fn SessionGetModelMetadata(session: &Session, out: New<Metadata>) -> Result {
    out.set(session.model.metadata().clone().into())
}

/// An entry of the author's hides the file's own field of the same name.
fn field<'a>(metadata: &'a Metadata, key: &str) -> &'a str {
    metadata.properties.get(key).filter(|_| !metadata.custom.contains_key(key)).map_or("", |it| it)
}

macro_rules! fields {
    ($($function:ident => $key:literal,)*) => {$(
        pub fn $function(metadata: &Metadata, allocator: AllocatorHandle, out: Out<*mut u8>) -> Result {
            out.set(allocator.give_text(field(metadata, $key))?)
        }
    )*};
}

fields! {
    ModelMetadataGetProducerName => "producer",
    ModelMetadataGetGraphName => "graph",
    ModelMetadataGetDomain => "domain",
    ModelMetadataGetDescription => "description",
    ModelMetadataGetGraphDescription => "graph_description",
}

pub fn ModelMetadataGetVersion(metadata: &Metadata, out: Out<i64>) -> Result {
    out.set(field(metadata, "version").parse().unwrap_or(i64::MAX))
}

pub fn ModelMetadataLookupCustomMetadataMap(
    metadata: &Metadata,
    allocator: AllocatorHandle,
    key: Text,
    out: Out<*mut u8>,
) -> Result {
    let text = metadata.custom.get(key.str()?);
    out.set(text.map_or(Ok(std::ptr::null_mut()), |text| allocator.give_text(text))?)
}

pub fn ModelMetadataGetCustomMetadataMapKeys(
    metadata: &Metadata,
    allocator: AllocatorHandle,
    keys: Out<*mut *mut u8>,
    count: Out<i64>,
) -> Result {
    let texts = metadata.custom.keys().map(|key| allocator.give_text(key));
    keys.set(allocator.give(texts.collect::<Result<_>>()?)?)?;
    count.set(metadata.custom.len() as i64)
}
