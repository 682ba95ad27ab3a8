//! The files of one commit, in the form that `huggingface_hub` keeps in its cache.

use std::collections::BTreeMap;
use std::io::{self, Read};

use serde::{Deserialize, Serialize};
use sha2::Digest;

use crate::name::normalize;

const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
pub(super) struct Listing {
    format_version: u32,
    pub(super) files: BTreeMap<String, Entry>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Entry {
    pub(super) size: u64,
    /// Git's hash of the file, or of the pointer that stands for a large one.
    pub(super) blob_id: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) lfs_sha256: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) lfs_size: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) xet_hash: Option<String>,
}

impl Listing {
    pub(super) fn new(files: BTreeMap<String, Entry>) -> Self {
        Self { format_version: VERSION, files }
    }

    /// Names and hashes become paths in the cache, so none may lead out of it.
    pub(super) fn is_sound(&self) -> bool {
        let is_sound =
            |(name, entry): (&String, &Entry)| normalize(name).is_ok() && is_hash(entry.hash());
        self.format_version == VERSION && self.files.iter().all(is_sound)
    }
}

impl Entry {
    /// The file's name among the cache's blobs.
    pub(super) fn hash(&self) -> &str {
        self.lfs_sha256.as_deref().unwrap_or(&self.blob_id)
    }

    pub(super) fn matches(&self, content: impl Read) -> io::Result<bool> {
        let header = format!("blob {}\0", self.size);
        let found = match (&self.lfs_sha256, self.blob_id.len()) {
            (Some(_), _) => hash::<sha2::Sha256>(content)?,
            // Git hashes with either function.
            (None, 40) => hash::<sha1::Sha1>(header.as_bytes().chain(content))?,
            (None, _) => hash::<sha2::Sha256>(header.as_bytes().chain(content))?,
        };
        Ok(found == self.hash())
    }
}

pub(super) fn is_hash(text: &str) -> bool {
    matches!(text.len(), 40 | 64) && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

fn hash<Function: Digest>(mut content: impl Read) -> io::Result<String> {
    let (mut function, mut buffer) = (Function::new(), vec![0; 1 << 16]);
    while let count @ 1.. = content.read(&mut buffer)? {
        tenrun_tensor::Interrupt::check().map_err(|it| io::Error::other(crate::Error::from(it)))?;
        function.update(&buffer[..count]);
    }
    Ok(function.finalize().iter().map(|byte| format!("{byte:02x}")).collect())
}
