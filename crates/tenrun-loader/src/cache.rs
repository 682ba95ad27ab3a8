//! Finds a model's entry in a cache of packed weights.

use std::path::Path;
use std::sync::Arc;

use tenrun_cache::ModelCache;
use tenrun_graph::Result;
use tenrun_io::ModelFile;

/// How many places of a model without a path are looked at, and the bytes at each.
const SAMPLES: usize = 64;
const SAMPLE_LEN: usize = 256;

/// A file on disk keeps its entry when it changes, so old weights do not pile up. `settings` are
/// those that decide which weights are packed, so that loads with others leave the entry alone.
pub fn open(folder: &Path, file: Option<&ModelFile>, settings: &str) -> Result<Arc<ModelCache>> {
    let name = file.map_or(Ok(Vec::new()), name_of)?;
    Ok(ModelCache::open(folder, &[settings.as_bytes(), &name].concat())?.into())
}

fn name_of(file: &ModelFile) -> Result<Vec<u8>> {
    if let Ok(path) = Path::new(file.name()).canonicalize() {
        return Ok(path.into_os_string().into_encoded_bytes());
    }
    let (mut name, len) = (Vec::from(file.name()), file.blob().len());
    for start in (0..len).step_by(len.div_ceil(SAMPLES).max(1)) {
        name.extend(file.blob().slice(start..len.min(start + SAMPLE_LEN))?.to_vec()?);
    }
    Ok(name)
}
