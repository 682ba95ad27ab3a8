//! The module `tenrun._native`. Its manual is in `_native.pyi`.

#![cfg(feature = "python")]

mod arrays;
mod borrowing;
mod bounds;
mod calls;
mod cancel;
mod device;
mod downloads;
mod exit;
#[cfg(unix)]
mod fork;
mod model;
mod outputs;
mod pictures;
mod ports;
mod records;
mod runner;
mod score;
mod text;
mod tflite;

#[pyo3::pymodule]
mod _native {
    #[pymodule_export]
    use crate::cancel::CancelToken;
    #[pymodule_export]
    use crate::device::{DeviceTensor, devices};
    #[pymodule_export]
    use crate::model::Model;
    #[pymodule_export]
    use crate::ports::{Port, Signature};
    #[pymodule_export]
    use crate::records::{Records, decode_record};
    #[pymodule_export]
    use crate::runner::Runner;
    #[pymodule_export]
    use crate::score::{Summary, score};
    #[pymodule_export]
    use crate::text::{Classifier, Embedder, Generator, Reply};
    #[pymodule_export]
    use crate::tflite::TensorTable;

    #[pymodule_init]
    fn init(module: &pyo3::Bound<'_, pyo3::types::PyModule>) -> pyo3::PyResult<()> {
        #[cfg(unix)]
        crate::fork::prepare(module.py())?;
        crate::exit::prepare(module.py())
    }

    #[pymodule_export]
    #[allow(non_upper_case_globals, reason = "it is Python's name")]
    const __version__: &str = env!("CARGO_PKG_VERSION");
}
