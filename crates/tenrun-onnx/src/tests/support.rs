//! Builds models from lines such as `y = Conv(x, w) strides=[2,2] auto_pad=SAME_UPPER`.

use std::collections::HashMap;

use prost::Message;
pub use tenrun_graph::{Fact, Graph};
use tenrun_io::ModelFile;
use tenrun_runner::{Model, Options};
pub use tenrun_tensor::{DType, Element, Tensor};

pub use crate::Importer;
use crate::file::proto::*;
use crate::file::tensor::store;
use crate::file::types::code_of;

pub fn tensor<T: Element, const N: usize>(shape: &[usize], values: [T; N]) -> Tensor {
    Tensor::new(shape, values).unwrap()
}

/// Whole numbers as `float32`.
pub fn floats<const N: usize>(shape: &[usize], values: [i16; N]) -> Tensor {
    tensor(shape, values.map(f32::from))
}

/// 0, 1, 2, … as `float32`.
pub fn counting(shape: &[usize]) -> Tensor {
    Tensor::from_fn(shape, |at| at as f32).unwrap()
}

pub fn ints<const N: usize>(values: [i64; N]) -> Tensor {
    values.into()
}

fn names(list: &str) -> Vec<String> {
    list.split(',').filter(|_| !list.is_empty()).map(|name| name.trim().into()).collect()
}

fn untyped(list: &str) -> Vec<ValueInfo> {
    names(list).into_iter().map(|name| ValueInfo { name, ..Default::default() }).collect()
}

pub fn declaration(name: &str, tensor: &Tensor, is_fixed: bool) -> ValueInfo {
    let dimension = |&size: &usize| Dimension {
        dim_value: is_fixed.then_some(size as i64),
        dim_param: "n".into(),
    };
    let shape = Some(TensorShape { dim: tensor.shape().iter().map(dimension).collect() });
    let tensor = Some(TensorType { elem_type: code_of(tensor.dtype()).unwrap(), shape });
    ValueInfo { name: name.into(), declared: TypeProto { tensor, ..Default::default() } }
}

#[derive(Clone, Default)]
pub struct TestModel {
    pub proto: ModelProto,
    pub graph: GraphProto,
    inputs: Vec<(String, Tensor)>,
    subgraphs: HashMap<String, GraphProto>,
}

/// An empty model that imports the standard domain.
pub fn opset(version: i64) -> TestModel {
    let proto = ModelProto { ir_version: 9, ..Default::default() };
    TestModel { proto, ..Default::default() }.importing("", version)
}

impl TestModel {
    pub fn importing(mut self, domain: &str, version: i64) -> Self {
        self.proto.opset_import.push(OperatorSetId { domain: domain.into(), version });
        self
    }

    pub fn input(mut self, name: &str, value: impl Into<Tensor>) -> Self {
        self.inputs.push((name.into(), value.into()));
        self
    }

    pub fn constant(mut self, name: &str, value: impl Into<Tensor>) -> Self {
        self.graph.initializer.push(store(&value.into(), name).unwrap());
        self
    }

    /// Adds nodes, which `;` separates. An attribute's value is a number, a list in brackets, a
    /// subgraph's name, a function's attribute after `@`, or else a string.
    pub fn nodes(mut self, text: &str) -> Self {
        self.graph.node.extend(self.parse(text));
        self
    }

    pub fn subgraph(mut self, name: &str, inputs: &str, nodes: &str, outputs: &str) -> Self {
        let (input, node, output) = (untyped(inputs), self.parse(nodes), untyped(outputs));
        self.subgraphs
            .insert(name.into(), GraphProto { input, node, output, ..Default::default() });
        self
    }

    /// Declares a subgraph's first output to be like `tensor`.
    pub fn declaring(mut self, subgraph: &str, tensor: &Tensor) -> Self {
        let output = &mut self.subgraphs.get_mut(subgraph).unwrap().output[0];
        *output = declaration(&output.name, tensor, true);
        self
    }

    /// Defines a function by what a call looks like, with the attributes' defaults.
    pub fn function(mut self, call: &str, nodes: &str) -> Self {
        let NodeProto { input, output, op_type: name, domain, attribute, .. } = self.node(call);
        let node = self.parse(nodes);
        let function = FunctionProto {
            name,
            domain,
            input,
            output,
            node,
            attribute_proto: attribute,
            ..Default::default()
        };
        self.proto.functions.push(function);
        self
    }

    /// The file's bytes. Its inputs have fixed or free sizes.
    pub fn bytes(&self, outputs: &str, is_fixed: bool) -> Vec<u8> {
        let mut graph = self.graph.clone();
        graph.input.extend(self.inputs.iter().map(|(name, it)| declaration(name, it, is_fixed)));
        graph.output.extend(untyped(outputs));
        ModelProto { graph: Some(graph), ..self.proto.clone() }.encode_to_vec()
    }

    pub fn file(&self, outputs: &str) -> ModelFile {
        ModelFile::from_bytes(self.bytes(outputs, true)).unwrap()
    }

    pub fn run(&self, graph: Graph, output: &str, optimize: bool) -> Tensor {
        let mut options = Options::default();
        options.optimize = optimize;
        Model::new(graph, &options)
            .unwrap()
            .run(self.inputs.clone())
            .unwrap()
            .get(output)
            .unwrap()
            .clone()
    }

    /// Checks an output with fixed and with free input sizes, optimized and not.
    #[track_caller]
    pub fn gives(&self, output: &str, expected: impl Into<Tensor>) -> &Self {
        let expected = expected.into();
        for (is_fixed, optimize) in [(true, true), (true, false), (false, true), (false, false)] {
            let file = ModelFile::from_bytes(self.bytes(output, is_fixed)).unwrap();
            let actual = self.run(Importer::default().import(&file).unwrap(), output, optimize);
            assert!(
                actual == expected || is_close(&actual, &expected),
                "{output} is {actual:?}, not {expected:?} (fixed: {is_fixed}, optimized: {optimize})"
            );
        }
        self
    }

    /// The message with which the model is refused.
    #[track_caller]
    pub fn refusal(&self) -> String {
        Importer::default().import(&self.file("y")).unwrap_err().to_string()
    }

    /// The message with which a run fails.
    #[track_caller]
    pub fn failure(&self) -> String {
        let graph = Importer::default().import(&self.file("y")).unwrap();
        let model = Model::new(graph, &Options::default()).unwrap();
        model.run(self.inputs.clone()).unwrap_err().to_string()
    }

    fn parse(&self, text: &str) -> Vec<NodeProto> {
        text.split(';').filter(|line| !line.is_empty()).map(|line| self.node(line)).collect()
    }

    fn node(&self, line: &str) -> NodeProto {
        let (outputs, rest) = line.split_once(" = ").unwrap();
        let (operator, rest) = rest.split_once('(').unwrap();
        let (inputs, attributes) = rest.split_once(')').unwrap();
        let (domain, name) = operator.rsplit_once('.').unwrap_or(("", operator));
        NodeProto {
            input: names(inputs),
            output: names(outputs),
            op_type: name.into(),
            domain: domain.into(),
            attribute: attributes.split_whitespace().map(|it| self.attribute(it)).collect(),
            ..Default::default()
        }
    }

    fn attribute(&self, text: &str) -> AttributeProto {
        let (name, value) = text.split_once('=').unwrap();
        let mut attribute = AttributeProto { name: name.into(), ..Default::default() };
        if let Some(list) = value.strip_prefix('[') {
            let items = names(list.trim_end_matches(']'));
            if let Ok(ints) = items.iter().map(|item| item.parse()).collect() {
                attribute.ints = ints;
            } else if let Ok(floats) = items.iter().map(|item| item.parse()).collect() {
                attribute.floats = floats;
            } else {
                attribute.strings = items.into_iter().map(String::into_bytes).collect();
            }
        } else if let Some(reference) = value.strip_prefix('@') {
            attribute.ref_attr_name = reference.into();
        } else if let Some(graph) = self.subgraphs.get(value) {
            attribute.g = Some(graph.clone().into());
        } else if let Ok(integer) = value.parse() {
            attribute.i = Some(integer);
        } else if let Ok(float) = value.parse() {
            attribute.f = Some(float);
        } else {
            attribute.s = Some(value.into());
        }
        attribute
    }
}

fn is_close(actual: &Tensor, expected: &Tensor) -> bool {
    let values = |tensor: &Tensor| tensor.cast_to_vec::<f64>().unwrap();
    let is_near = |(a, e): (f64, f64)| (a - e).abs() <= 1e-5 * e.abs().max(1.0);
    Fact::of(actual) == Fact::of(expected)
        && expected.dtype().is_float()
        && values(actual).into_iter().zip(values(expected)).all(is_near)
}
