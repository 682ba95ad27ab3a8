//! The keys of records: SHA-256 of all that a packed weight depends on.
//!
//! Hashing a weight takes about as long as packing it. So the hash of each range of a file is kept
//! under the range's stamp, which any change to the file alters.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};
use std::{env, fs};

use crc32c::crc32c;
use sha2::{Digest, Sha256};
use tenrun_graph::{Constant, Result, Role};
use tenrun_kernels::{Isa, SOURCE_HASH};
use tenrun_tensor::pace;

use crate::publish;

/// Raise it when an entry's format changes, or what `tenrun-cpu` or `tenrun-ops` put in a record.
const FORMAT: u32 = 1;
/// About how many elements are read from the file at a time.
const PIECE: usize = 1 << 16;
/// Of 64.
const NAME_DIGITS: usize = 24;

/// Whether a hash may be taken from an earlier load.
#[derive(Clone, Copy, PartialEq)]
pub enum Recall {
    Allowed,
    Forbidden,
}

type HashesByStamp = BTreeMap<String, String>;

pub struct Keys {
    path: PathBuf,
    build: String,
    earlier: HashesByStamp,
    used: Mutex<HashesByStamp>,
}

/// Machines with different CPUs may share a folder, so each kind has entries of its own.
pub fn entry_name(model: &[u8]) -> String {
    hex(Sha256::new().chain_update(hardware()).chain_update(model))[..NAME_DIGITS].into()
}

fn hardware() -> String {
    format!("{} {}", env::consts::ARCH, Isa::with_extensions())
}

impl Keys {
    /// The file is JSON and its CRC-32C. One that is missing or damaged counts as empty.
    pub fn open(path: PathBuf) -> Self {
        let earlier = fs::read(&path).ok().and_then(|bytes| {
            let (text, checksum) = bytes.split_last_chunk()?;
            serde_json::from_slice((crc32c(text) == u32::from_le_bytes(*checksum)).then_some(text)?)
                .ok()
        });
        let build = format!("{FORMAT} {} {SOURCE_HASH} {}", env!("CARGO_PKG_VERSION"), hardware());
        Self { path, build, earlier: earlier.unwrap_or_default(), used: Mutex::default() }
    }

    pub fn save(&self) -> io::Result<()> {
        let used = self.used.lock().unwrap_or_else(PoisonError::into_inner);
        if used.iter().all(|(stamp, hash)| self.earlier.get(stamp) == Some(hash)) {
            return Ok(());
        }
        let mut text = serde_json::to_vec(&*used)?;
        text.extend(crc32c(&text).to_le_bytes());
        publish::replace(&self.path, |file| file.write_all(&text))
    }

    pub fn of(&self, weights: &[&Constant], layout: &str, recall: Recall) -> Result<String> {
        let weights = self.describe_all(weights.iter().copied(), recall)?;
        Ok(hex(Sha256::new_with_prefix(format!("{}\n{layout}\n{weights}", self.build))))
    }

    fn describe_all<'a>(
        &self,
        constants: impl Iterator<Item = &'a Constant>,
        recall: Recall,
    ) -> Result<String> {
        constants.map(|it| Ok(format!("{}({})", it.fact(), self.describe(it, recall)?))).collect()
    }

    fn describe(&self, constant: &Constant, recall: Recall) -> Result<String> {
        // An operator with a role shows all its settings in its `Debug` text.
        if let Some((operator, inputs)) = constant.recipe()
            && operator.role() != Role::Other
            && inputs.iter().all(|input| input.dtype().size().is_some())
        {
            let inputs = self.describe_all(inputs.iter(), recall)?;
            return Ok(format!("{} {operator:?} of {inputs}", operator.name()));
        }
        let Some(stamp) = constant.stamp() else { return hash_of_elements(constant) };
        let hash = match self.earlier.get(stamp) {
            Some(hash) if recall == Recall::Allowed => hash.clone(),
            _ => hash_of_elements(constant)?,
        };
        self.used.lock().unwrap_or_else(PoisonError::into_inner).insert(stamp.into(), hash.clone());
        Ok(hash)
    }
}

fn hash_of_elements(constant: &Constant) -> Result<String> {
    let row_len = constant.shape().iter().skip(1).product::<usize>();
    let mut hasher = Sha256::new();
    constant.load_in_pieces(PIECE.div_ceil(row_len.max(1)), |_, piece| {
        piece.as_bytes()?.chunks(PIECE).try_for_each(|bytes| {
            hasher.update(bytes);
            Ok(pace(bytes.len())?)
        })
    })?;
    Ok(hex(hasher))
}

fn hex(hasher: Sha256) -> String {
    hasher.finalize().iter().map(|byte| format!("{byte:02x}")).collect()
}
