//! What `tenrun.litert` needs to know of a TFLite file.

use pyo3::prelude::*;

use crate::arrays::Object;
use crate::calls::{OrRaise, detached, invalid};
use crate::model::Source;
use crate::outputs::to_python;
use crate::ports::Port;

#[pyclass(frozen, module = "tenrun._native")]
pub struct TensorTable(tenrun_tflite::TensorTable);

#[pymethods]
impl TensorTable {
    #[new]
    fn new(py: Python<'_>, source: Source) -> PyResult<Self> {
        detached(py, None, |abort| {
            tenrun_tflite::TensorTable::read(&source.open(abort)?).or_raise()
        })
        .map(Self)
    }

    #[getter]
    fn subgraphs(&self) -> Vec<Vec<(Port, Vec<usize>, bool)>> {
        let describe = |it: &tenrun_tflite::DeclaredTensor| {
            (Port(it.port.clone()), it.initial_shape.clone(), it.is_computed)
        };
        self.0.subgraphs.iter().map(|tensors| tensors.iter().map(describe).collect()).collect()
    }

    #[getter]
    fn signatures(&self) -> Vec<(usize, Vec<usize>, Vec<usize>)> {
        let signatures = self.0.signatures.iter();
        signatures.map(|it| (it.subgraph, it.inputs.clone(), it.outputs.clone())).collect()
    }

    fn constant<'py>(
        &self,
        py: Python<'py>,
        subgraph: usize,
        index: usize,
    ) -> PyResult<Option<Object<'py>>> {
        let tensor = self.0.subgraphs.get(subgraph).and_then(|tensors| tensors.get(index));
        let tensor = tensor.ok_or_else(|| invalid(format_args!("no tensor has index {index}")))?;
        tensor.constant.as_ref().map(|it| to_python(py, it.load().or_raise()?)).transpose()
    }
}
