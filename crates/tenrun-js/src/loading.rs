//! Loads a model from files in memory, and tells which are still to be downloaded.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, OnceLock};

use js_sys::Array;
use tenrun::io::{Blob, MemorySource, ModelFile, Source};
use tenrun::{Loader, ThreadPool};
use wasm_bindgen::prelude::*;

use crate::error::{Result, throw_panics};
use crate::model::Model;
use crate::task::Task;

/// The workers share this instance's memory, and find the pool here.
static POOL: OnceLock<Arc<ThreadPool>> = OnceLock::new();

/// Makes a worker the pool's thread `index`, for good.
#[wasm_bindgen]
pub fn serve(index: usize) {
    POOL.get().into_iter().for_each(|pool| pool.serve(index));
}

/// For a worker that a bug has thrown out of [`serve`].
#[wasm_bindgen]
pub fn desert(index: usize) {
    POOL.get().into_iter().for_each(|pool| pool.desert(index));
}

#[wasm_bindgen]
pub struct Loading {
    loader: Loader,
    files: MemorySource,
}

#[wasm_bindgen]
impl Loading {
    #[wasm_bindgen(constructor)]
    pub fn new(threads: usize, optimize: bool) -> Self {
        throw_panics();
        let pool = POOL.get_or_init(|| ThreadPool::oversubscribed(threads));
        let loader = Loader::new().pool(pool.clone()).optimize(optimize);
        Self { loader, files: MemorySource::new() }
    }

    /// The model will then run on the GPU.
    #[cfg(feature = "gpu")]
    pub fn use_gpu(&mut self, gpu: &crate::gpu::Gpu) {
        self.loader = self.loader.clone().backend(Arc::new(gpu.backend()));
    }

    pub fn add(&mut self, name: &str, bytes: Vec<u8>) {
        self.files = std::mem::take(&mut self.files).with(name, bytes);
    }

    /// Gives the `Model` in the file `name`. If the caller `can_fetch`, it may give the names of
    /// files to add first.
    pub fn load(&self, name: String, can_fetch: bool) -> Task {
        let (loader, files) = (self.loader.clone(), self.files.clone());
        Task::new(async move { loader.within_limits(|| load(&loader, files, &name, can_fetch)) })
    }
}

fn load(loader: &Loader, files: MemorySource, name: &str, can_fetch: bool) -> Result<JsValue> {
    let wanted = Arc::new(Mutex::new(can_fetch.then(BTreeSet::new)));
    let noted = wanted.clone();
    // An empty file in place of a missing one lets the importer go on to ask for the others.
    let source = move |name: &str| match (files.open(name), &mut *noted.lock().unwrap()) {
        (Err(_), Some(names)) => {
            names.insert(name.to_owned());
            Ok(Blob::default())
        }
        (outcome, _) => outcome,
    };
    let file = ModelFile::from_source(source, name).map_err(tenrun::custom::Error::from)?;
    let graph = loader.graph(&file);
    let names = wanted.lock().unwrap().take().unwrap_or_default();
    if !names.is_empty() {
        return Ok(names.into_iter().map(JsValue::from).collect::<Array>().into());
    }
    Ok(Model::new(loader.prepare(graph?, Some(&file))?).into())
}
