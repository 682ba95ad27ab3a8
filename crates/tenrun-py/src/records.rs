//! Record files and their payloads.

use std::collections::VecDeque;
use std::error::Error as _;
use std::path::PathBuf;
use std::sync::Mutex;

use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyList};
use tenrun::records::payload::{Example, Payload, PayloadError, ProtobufValue};
use tenrun::records::{self, Dataset, Framing, Multipart, ReadOptions, Shard};
use tenrun::tensor::{ByteString, Classified};
use tenrun::{DType, Tensor};

use crate::calls::{OrRaise, detached, invalid, raise};
use crate::outputs::to_python;

/// The bytes that are read each time that the GIL is given up.
const READ_AHEAD: usize = 1 << 18;

#[derive(FromPyObject)]
pub enum Paths {
    One(PathBuf),
    Many(Vec<PathBuf>),
}

impl Paths {
    pub fn into_vec(self) -> Vec<PathBuf> {
        match self {
            Self::One(path) => vec![path],
            Self::Many(paths) => paths,
        }
    }
}

/// The value that `name` stands for among `choices`.
pub fn choose<T: Copy>(name: &str, choices: &[(&str, T)]) -> PyResult<T> {
    let found = choices.iter().find(|(own, _)| own.eq_ignore_ascii_case(name));
    let names = Vec::from_iter(choices.iter().map(|(own, _)| own));
    found
        .map(|&(_, value)| value)
        .ok_or_else(|| invalid(format_args!("{name:?} is none of {names:?}")))
}

pub fn read_options(framing: Option<&str>, multipart: Option<&str>) -> PyResult<ReadOptions> {
    let framings = [
        ("recordio", Framing::RecordIo),
        ("tfrecord", Framing::TfRecord),
        ("lines", Framing::Lines),
    ];
    let dialects = [("dmlc", Multipart::Dmlc), ("concat", Multipart::Concat)];
    let options = ReadOptions::new().framing(framing.map(|it| choose(it, &framings)).transpose()?);
    Ok(options.multipart(multipart.map(|it| choose(it, &dialects)).transpose()?))
}

pub fn to_shard((index, count): (u64, u64)) -> PyResult<Shard> {
    Shard::new(index, count).map_err(to_exception)
}

pub fn to_exception(error: records::Error) -> PyErr {
    let cause = error.source().map(|cause| format!(": {cause}")).unwrap_or_default();
    raise(Classified::kind(&error), format_args!("{error}{cause}"))
}

#[pyclass(module = "tenrun")]
pub struct Records {
    dataset: Mutex<Dataset>,
    /// An error waits behind the good records before it.
    ready: VecDeque<PyResult<Vec<u8>>>,
}

#[pymethods]
impl Records {
    #[new]
    #[pyo3(signature = (paths, *, shard=(0, 1), framing=None, multipart=None))]
    fn new(
        py: Python<'_>,
        paths: Paths,
        shard: (u64, u64),
        framing: Option<&str>,
        multipart: Option<&str>,
    ) -> PyResult<Self> {
        let (shard, options) = (to_shard(shard)?, read_options(framing, multipart)?);
        let open =
            |_: &_| Dataset::open_shard(paths.into_vec(), shard, &options).map_err(to_exception);
        Ok(Self { dataset: detached(py, None, open)?.into(), ready: VecDeque::new() })
    }

    fn __iter__(this: PyRef<'_, Self>) -> PyRef<'_, Self> {
        this
    }

    fn __next__<'py>(&mut self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyBytes>>> {
        if self.ready.is_empty() {
            let (dataset, ready) = (self.dataset.get_mut().map_err(invalid)?, &mut self.ready);
            py.detach(|| read_ahead(dataset, ready));
        }
        self.ready.pop_front().map(|record| Ok(PyBytes::new(py, &record?))).transpose()
    }
}

fn read_ahead(dataset: &mut Dataset, ready: &mut VecDeque<PyResult<Vec<u8>>>) {
    // A stream's next record may be long in coming.
    let mut room = dataset.size().map_or(1, |_| READ_AHEAD);
    while room > 0 {
        let Some(record) = dataset.next_record().transpose() else { break };
        room = record.as_ref().map_or(0, |it| room.saturating_sub(it.len() + size_of::<Vec<u8>>()));
        ready.push_back(record.map(<[u8]>::to_vec).map_err(to_exception));
    }
}

#[pyfunction]
pub fn decode_record<'py>(py: Python<'py>, record: &[u8]) -> PyResult<Bound<'py, PyDict>> {
    let features = PyDict::new(py);
    let add_example = |Example { features: named }| {
        named
            .into_iter()
            .try_for_each(|(name, values)| features.set_item(name, feature(py, values)?))
    };
    match Payload::recognize(record).map_err(payload_error)? {
        Payload::Example(example) => add_example(example)?,
        Payload::SequenceExample(example) => {
            add_example(example.context)?;
            for (name, steps) in example.feature_lists {
                let steps = steps.into_iter().map(|step| feature(py, step));
                features.set_item(name, steps.collect::<PyResult<Vec<_>>>()?)?;
            }
        }
        Payload::Protobuf(record) => {
            let label = |(key, value): (String, ProtobufValue)| match key.as_str() {
                "values" => ("label".into(), value),
                _ => (format!("label.{key}"), value),
            };
            for (name, value) in
                record.features.into_iter().chain(record.label.into_iter().map(label))
            {
                features
                    .set_item(name, feature(py, Some(value.to_dense().map_err(payload_error)?))?)?;
            }
            record.uid.into_iter().try_for_each(|uid| features.set_item("uid", uid))?;
        }
        Payload::Image(record) => {
            features.set_item("image", to_python(py, record.pixels().map_err(payload_error)?)?)?;
            features.set_item("label", to_python(py, record.label)?)?;
            features.set_item("id", record.id)?;
        }
        other => return Err(invalid(format_args!("cannot decode {:?} records", other.kind()))),
    }
    Ok(features)
}

/// Strings stay `bytes`, since they are often encoded images.
fn feature(py: Python<'_>, values: Option<Tensor>) -> PyResult<Option<Bound<'_, PyAny>>> {
    let convert = |values: Tensor| {
        if values.dtype() != DType::String {
            return to_python(py, values);
        }
        let strings = values.as_slice::<ByteString>().or_raise()?.iter();
        Ok(PyList::new(py, strings.map(|it| PyBytes::new(py, it)))?.into_any())
    };
    values.map(convert).transpose()
}

fn payload_error(error: PayloadError) -> PyErr {
    raise(error.kind(), error)
}
