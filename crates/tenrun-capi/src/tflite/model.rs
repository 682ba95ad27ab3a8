//! `TfLiteModel`: a file of any format. It is loaded when an interpreter's options say how.

use std::sync::Mutex;

use tenrun::io::ModelFile;
use tenrun::{Format, Loader};
use tenrun_tflite::TensorTable;

use super::report::{Callback, Reporter};
use crate::array::{Array, Text};
use crate::failure::Result;
use crate::loading::{copy_of, locked, pool};

pub struct Model {
    file: ModelFile,
    /// `None` for another format.
    pub table: Option<TensorTable>,
    pub reporter: Reporter,
    /// For interpreters on the shared pool, and for those on one thread. They share their weights.
    loaded: [Mutex<Option<tenrun::Model>>; 2],
}

impl Model {
    fn open(reporter: Reporter, find: impl FnOnce() -> Result<ModelFile>) -> Option<Box<Self>> {
        reporter.attempt(|| {
            let file = find()?;
            let table =
                (file.format() == Format::Tflite).then(|| TensorTable::read(&file)).transpose()?;
            Ok(Box::new(Self { file, table, reporter, loaded: Default::default() }))
        })
    }

    /// A count below zero leaves the threads to tenrun.
    pub fn load(&self, threads: i32) -> Result<tenrun::Model> {
        let load = |threads| Ok(Loader::new().pool(pool(threads)).load(&self.file)?);
        if threads > 1 {
            return load(threads);
        }
        let is_alone = threads >= 0;
        let mut loaded = locked(&self.loaded[usize::from(is_alone)]);
        let model = loaded.clone().map_or_else(|| load(is_alone.into()), Ok)?;
        Ok(loaded.insert(model).clone())
    }
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteModelCreate(bytes: Array<u8>, len: usize) -> Option<Box<Model>> {
    TfLiteModelCreateWithErrorReporter(bytes, len, None, std::ptr::null_mut())
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteModelCreateWithErrorReporter(
    bytes: Array<u8>,
    len: usize,
    callback: Option<Callback>,
    user_data: *mut (),
) -> Option<Box<Model>> {
    Model::open(Reporter { callback, user_data }, || {
        // SAFETY: the header has `len` bytes.
        Ok(ModelFile::from_bytes(unsafe { copy_of(bytes, len) }?)?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteModelCreateFromFile(path: Text) -> Option<Box<Model>> {
    TfLiteModelCreateFromFileWithErrorReporter(path, None, std::ptr::null_mut())
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteModelCreateFromFileWithErrorReporter(
    path: Text,
    callback: Option<Callback>,
    user_data: *mut (),
) -> Option<Box<Model>> {
    Model::open(Reporter { callback, user_data }, || Ok(ModelFile::open(path.path()?)?))
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteModelDelete(_: Option<Box<Model>>) {}
