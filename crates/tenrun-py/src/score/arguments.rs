//! The arguments of `score` that come in several forms.

use std::io::{self, Cursor, Read};
use std::path::PathBuf;

use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::{PyDict, PyIterator};
use tenrun::score::ModelSource;

use crate::calls::Abort;
use crate::model::Model;
use crate::records::Paths;
use crate::text::{Classifier, Embedder};

#[derive(FromPyObject)]
pub enum GivenModel {
    Loaded(Py<Model>),
    Embedder(Py<Embedder>),
    Classifier(Py<Classifier>),
    Path(PathBuf),
}

impl GivenModel {
    pub fn notices(&self) -> Vec<String> {
        match self {
            Self::Embedder(embedder) => embedder.get().inner.notices().to_vec(),
            Self::Classifier(classifier) => classifier.get().inner.notices().to_vec(),
            Self::Loaded(_) | Self::Path(_) => Vec::new(),
        }
    }
}

impl From<GivenModel> for ModelSource {
    fn from(model: GivenModel) -> Self {
        match model {
            GivenModel::Loaded(model) => model.get().model.clone().into(),
            GivenModel::Embedder(embedder) => embedder.get().inner.clone().into(),
            GivenModel::Classifier(classifier) => classifier.get().inner.clone().into(),
            GivenModel::Path(path) => path.into(),
        }
    }
}

#[derive(FromPyObject)]
pub enum GivenData {
    Files(Paths),
    /// The pieces of an Arrow stream.
    Pieces(Py<PyIterator>),
}

#[derive(FromPyObject)]
pub enum Names {
    One(String),
    Several(Vec<String>),
}

impl Names {
    pub fn into_vec(self) -> Vec<String> {
        match self {
            Self::One(name) => vec![name],
            Self::Several(names) => names,
        }
    }
}

#[derive(FromPyObject)]
pub enum Kept<'py> {
    Renamed(Bound<'py, PyDict>),
    Unchanged(Names),
}

impl Kept<'_> {
    /// Each name in the output, with its feature.
    pub fn into_pairs(self) -> PyResult<Vec<(String, String)>> {
        match self {
            Self::Renamed(pairs) => pairs.items().extract(),
            Self::Unchanged(names) => {
                Ok(names.into_vec().into_iter().map(|it| (it.clone(), it)).collect())
            }
        }
    }
}

#[derive(FromPyObject)]
pub enum Labels {
    File(PathBuf),
    Listed(Vec<String>),
}

impl Labels {
    pub fn read(self, output: Option<&PathBuf>) -> PyResult<Vec<String>> {
        use crate::calls::{invalid, raise};

        let labels = match self {
            Self::Listed(labels) => labels,
            Self::File(path) => {
                let name = path.display();
                let text = std::fs::read_to_string(&path).map_err(|cause| {
                    raise(tenrun::ErrorKind::Io, format_args!("cannot read {name}: {cause}"))
                })?;
                if output.is_some_and(|it| it.canonicalize().ok() == path.canonicalize().ok()) {
                    return Err(invalid(format_args!(
                        "the output would replace the labels in {name}"
                    )));
                }
                tenrun::parse_labels(&text)
            }
        };
        if labels.is_empty() { Err(invalid("there are no labels")) } else { Ok(labels) }
    }
}

/// Reads what an iterator of `bytes` gives. An exception in it ends the job.
pub struct Pieces {
    pub iterator: Py<PyIterator>,
    pub abort: Abort,
    pub current: Cursor<Vec<u8>>,
}

impl Read for Pieces {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        while self.current.position() == self.current.get_ref().len() as u64 {
            let mut next = None;
            self.abort.on_error(|py| {
                let piece = self.iterator.bind(py).clone().next().transpose()?;
                next = Some(piece.as_ref().map(|it| it.extract::<PyBackedBytes>()).transpose()?);
                Ok(())
            });
            match next.ok_or_else(|| io::Error::other("the table raised an exception"))? {
                Some(piece) => self.current = Cursor::new(piece.to_vec()),
                None => return Ok(0),
            }
        }
        self.current.read(into)
    }
}
