use std::fmt;
use std::sync::Arc;

use tenrun_tensor::{DType, Quantization, Shape};

use crate::{Constant, Content, Dim, Fact};

/// One way to call a model.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Signature {
    /// The name that selects it.
    pub key: String,
    /// What it takes, in the model's order.
    pub inputs: Vec<Port>,
    /// What it gives, in the model's order.
    pub outputs: Vec<Port>,
}

impl Signature {
    /// The key of a model that declares no signatures, and the default among several.
    pub const DEFAULT_KEY: &str = "serving_default";

    /// A signature of these parts.
    pub fn new(key: impl Into<String>, inputs: Vec<Port>, outputs: Vec<Port>) -> Self {
        Self { key: key.into(), inputs, outputs }
    }

    /// The input called `name`.
    pub fn input(&self, name: &str) -> Option<&Port> {
        self.inputs.iter().find(|port| port.name == name)
    }

    /// Such as `signature "add" takes: x (float32[?])`, for messages.
    pub fn describe_inputs(&self) -> String {
        self.describe("takes", &self.inputs)
    }

    /// Such as `signature "add" gives: y (float32[?])`, for messages.
    pub fn describe_outputs(&self) -> String {
        self.describe("gives", &self.outputs)
    }

    fn describe(&self, verb: &str, ports: &[Port]) -> String {
        let ports: Vec<_> = ports.iter().map(Port::to_string).collect();
        format!("signature {:?} {verb}: {}", self.key, ports.join(", "))
    }
}

/// An input or output, as the model declares it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Port {
    /// The name that callers use.
    pub name: String,
    /// The tensor's own name in the file, of which `name` may be an alias.
    pub tensor_name: String,
    /// The element type; [`DType::Variant`] for a sequence, an optional or a map.
    pub dtype: DType,
    /// The axes, if the rank is declared.
    pub shape: Option<Vec<Extent>>,
    /// What a variant holds.
    pub content: Option<Arc<Content>>,
    /// How the integers stand for real numbers, if they do.
    pub quantization: Option<Arc<Quantization>>,
    /// The value of an input that callers may leave out.
    pub default: Option<Constant>,
}

/// The declared size of an axis.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Extent {
    /// This size.
    Fixed(usize),
    /// Any size, under a name such as `batch`.
    Named(String),
    /// Any size.
    Any,
}

impl Extent {
    /// The size, if it is fixed.
    pub fn fixed(&self) -> Option<usize> {
        match self {
            Self::Fixed(size) => Some(*size),
            Self::Named(_) | Self::Any => None,
        }
    }
}

impl Port {
    /// A port that declares what `fact` says.
    pub fn new(name: impl Into<String>, fact: &Fact) -> Self {
        let name = name.into();
        let extent = |dim: &Dim| dim.known().map_or(Extent::Any, Extent::Fixed);
        Self {
            tensor_name: name.clone(),
            name,
            dtype: fact.dtype,
            shape: fact.dims().map(|dims| dims.iter().map(extent).collect()),
            content: fact.content.clone(),
            quantization: None,
            default: None,
        }
    }

    /// The declaration, taken as true.
    pub fn fact(&self) -> Fact {
        let dims =
            self.shape.as_ref().map(|shape| shape.iter().map(|e| e.fixed().into()).collect());
        Fact { dtype: self.dtype, dims, content: self.content.clone() }
    }

    /// The declared shape with 1 for each free size: the shape of an input until it is set.
    pub fn initial_shape(&self) -> Shape {
        self.shape.iter().flatten().map(|extent| extent.fixed().unwrap_or(1)).collect()
    }
}

impl fmt::Display for Extent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Fixed(size) => size.fmt(f),
            Self::Named(name) => name.escape_debug().fmt(f),
            Self::Any => f.write_str("?"),
        }
    }
}

/// Such as `pixels (float32[batch, 224, 224, 3])`.
impl fmt::Display for Port {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = self.name.escape_debug();
        match self.shape.as_ref().filter(|_| self.content.is_none()) {
            Some(shape) => {
                let extents: Vec<_> = shape.iter().map(Extent::to_string).collect();
                write!(f, "{name} ({}[{}])", self.dtype, extents.join(", "))
            }
            None => write!(f, "{name} ({})", self.fact()),
        }
    }
}
