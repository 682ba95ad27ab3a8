//! What a model declares.

use pyo3::prelude::*;
use pyo3::types::PyMapping;
use tenrun::{Content, DType, Extent};

use crate::calls::OrRaise;
use crate::exit::Pass;

#[pyclass(frozen, module = "tenrun")]
pub struct Signature(pub tenrun::Signature);

#[pymethods]
impl Signature {
    #[getter]
    fn key(&self) -> &str {
        &self.0.key
    }

    #[getter]
    fn inputs(&self) -> Vec<Port> {
        self.0.inputs.iter().cloned().map(Port).collect()
    }

    #[getter]
    fn outputs(&self) -> Vec<Port> {
        self.0.outputs.iter().cloned().map(Port).collect()
    }

    fn __repr__(&self) -> String {
        format!("<{}>", self.0.describe_inputs())
    }
}

#[pyclass(frozen, module = "tenrun")]
pub struct Port(pub tenrun::Port);

#[derive(IntoPyObject)]
enum Size<'a> {
    Fixed(usize),
    Named(&'a str),
}

#[pymethods]
impl Port {
    #[getter]
    fn name(&self) -> &str {
        &self.0.name
    }

    #[getter]
    fn tensor_name(&self) -> &str {
        &self.0.tensor_name
    }

    #[getter]
    fn dtype(&self) -> String {
        type_name(self.0.dtype, self.0.content.as_deref())
    }

    #[getter]
    fn shape(&self) -> Option<Vec<Option<Size<'_>>>> {
        let sizes = self.0.shape.as_ref()?.iter().map(|extent| match extent {
            Extent::Named(name) => Some(Size::Named(name)),
            other => other.fixed().map(Size::Fixed),
        });
        Some(sizes.collect())
    }

    #[getter]
    fn quantization(&self) -> Option<(Vec<f32>, Vec<i64>, usize)> {
        self.0.quantization.as_ref().map(|it| (it.scales.clone(), it.zero_points.clone(), it.axis))
    }

    #[getter]
    fn is_optional(&self) -> bool {
        self.0.default.is_some()
    }

    fn __repr__(&self) -> String {
        format!("<{}>", self.0)
    }
}

fn type_name(dtype: DType, content: Option<&Content>) -> String {
    match content {
        Some(Content::List(it)) => format!("seq({})", type_name(it.dtype, it.content.as_deref())),
        Some(Content::Optional(it)) => {
            format!("optional({})", type_name(it.dtype, it.content.as_deref()))
        }
        Some(Content::Map { key, value }) => format!("map({key},{value})"),
        _ => dtype.to_string(),
    }
}

pub fn input<'a>(signature: &'a tenrun::Signature, name: &str) -> PyResult<&'a tenrun::Port> {
    let unknown =
        || tenrun::Error::UnknownInput { name: name.into(), expected: signature.describe_inputs() };
    signature.input(name).ok_or_else(unknown).or_raise()
}

pub fn read_inputs<T>(
    signature: &tenrun::Signature,
    inputs: &Bound<'_, PyMapping>,
    convert: impl Fn(&Bound<'_, PyAny>, &tenrun::Port) -> PyResult<T>,
) -> PyResult<Vec<(String, T)>> {
    let _pass = Pass::take(inputs.py());
    let read = |item: Bound<'_, PyAny>| {
        let (name, value): (String, Bound<'_, PyAny>) = item.extract()?;
        convert(&value, input(signature, &name)?).map(|input| (name, input))
    };
    inputs.items()?.iter().map(read).collect()
}
