//! Collects a call of each operator for each element type, from the tests' models and from every
//! row of the ONNX table.

use std::any::{Any, TypeId};
use std::collections::HashSet;
use std::fmt;
use std::sync::{Arc, Mutex};

use tenrun::{DType, Tensor};
use tenrun_graph::ir::Action;
use tenrun_graph::{Context, Fact, Facts, Graph, Memory, Operator, Result};
use tenrun_safety::{Sample, onnx_samples, tfjs_samples, tflite_samples};

use crate::import;
use crate::onnx::file;

#[derive(Clone)]
pub struct Call {
    pub operator: Arc<dyn Operator>,
    pub inputs: Vec<Tensor>,
}

impl Call {
    pub fn is_of_type(&self, name: &str) -> bool {
        use tenrun_ops::{Binary, Classify, Compare, Unary};
        // These go by the names of their variants.
        let enums = [
            ("Binary", TypeId::of::<Binary>()),
            ("Classify", TypeId::of::<Classify>()),
            ("Compare", TypeId::of::<Compare>()),
            ("Unary", TypeId::of::<Unary>()),
        ];
        self.operator.name() == name
            || format!("{:?}", self.operator).split([' ', '(']).next() == Some(name)
            || enums.contains(&(name, self.type_id()))
    }

    fn is_valid(&self) -> bool {
        let facts = Vec::from_iter(self.inputs.iter().map(Fact::of));
        let values = Vec::from_iter(self.inputs.iter().map(Some));
        self.operator.infer(&Facts::new(&facts, &values)).is_ok()
    }

    fn type_id(&self) -> TypeId {
        (&*self.operator as &dyn Any).type_id()
    }

    /// Operators have other loops for these types than for `float32`.
    fn with_other_types(self) -> [Self; 3] {
        [DType::F32, DType::F64, DType::I64].map(|dtype| {
            let convert = |input: &Tensor| match input.dtype() {
                DType::F32 => input.cast(dtype).unwrap(),
                _ => input.clone(),
            };
            Self { inputs: self.inputs.iter().map(convert).collect(), ..self.clone() }
        })
    }
}

impl fmt::Display for Call {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let inputs = Vec::from_iter(self.inputs.iter().map(|input| Fact::of(input).to_string()));
        write!(formatter, "{} on {}", self.operator.name(), inputs.join(", "))
    }
}

/// Stands in for an operator, and notes its calls.
struct Recorder(Arc<dyn Operator>, Arc<Mutex<Vec<Call>>>);

impl fmt::Debug for Recorder {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

impl Operator for Recorder {
    fn infer(&self, inputs: &Facts) -> Result<Vec<Fact>> {
        self.0.infer(inputs)
    }

    fn evaluate(
        &self,
        inputs: &[&Tensor],
        outputs: &mut [Tensor],
        context: &mut Context,
    ) -> Result<()> {
        let call =
            Call { operator: self.0.clone(), inputs: inputs.iter().copied().cloned().collect() };
        outputs.clone_from_slice(&tenrun_graph::evaluate(&*self.0, inputs, context)?);
        self.1.lock().unwrap().push(call);
        Ok(())
    }

    fn memory(&self, _: DType) -> Memory {
        Memory::Assigned
    }

    fn is_stateful(&self) -> bool {
        self.0.is_stateful()
    }
}

fn record(mut graph: Graph, inputs: &[Tensor], calls: &Arc<Mutex<Vec<Call>>>) -> Option<()> {
    for block in graph.blocks_mut() {
        block.visit_mut(&mut |node| {
            if let Action::Compute(operator) = &mut node.action {
                *operator = Arc::new(Recorder(operator.clone(), calls.clone()));
            }
        });
    }
    let mut options = tenrun_runner::Options::default();
    options.optimize = false;
    let model = tenrun_runner::Model::new(graph, &options).ok()?;
    let ports = model.default_signature().ok()?.inputs.iter().filter(|it| it.default.is_none());
    model.run(ports.map(|port| &port.name).zip(inputs.iter().cloned())).ok().map(drop)
}

/// Each row of the ONNX table with one and two inputs, of numbers and of strings.
fn onnx_models() -> Vec<Sample> {
    let mut texts = Vec::new();
    for (domain, name, _) in tenrun::onnx::Importer::default().operators() {
        for inputs in ["x", "x x", "s", "s s"] {
            texts.push(format!("s = Cast x to=8; y = {domain}.{name} {inputs}"));
        }
    }
    let x = Tensor::from_fn([1, 2, 3, 3], |at| (at % 5) as f32).unwrap();
    let sample = |text: String| Sample {
        model: file(&[1, 2, 3, 3], &text),
        name: text,
        inputs: vec![x.clone()],
        ..Sample::default()
    };
    texts.into_iter().map(sample).collect()
}

pub fn collect() -> Vec<Call> {
    let calls = Arc::default();
    let chains = crate::random_graphs::samples(0);
    for sample in [onnx_models(), chains, onnx_samples(), tflite_samples(), tfjs_samples()].concat()
    {
        let Some(mut graph) = import(&sample) else { continue };
        record(graph.clone(), &sample.inputs, &calls);
        let backends =
            tenrun_optimize::Backends { host: &tenrun_cpu::CpuBackend::default(), device: None };
        if tenrun_optimize::optimize(&mut graph, backends).is_ok() {
            record(graph, &sample.inputs, &calls);
        }
    }
    let mut calls = [super::rare::calls(), std::mem::take(&mut *calls.lock().unwrap())].concat();
    // A call on scalars cannot be enlarged, so any other goes first.
    calls.sort_by_key(|call| call.inputs.first().is_none_or(|first| first.len() < 2));
    let mut seen = HashSet::new();
    let is_new = |call: &Call| {
        let own_loops = [DType::F32, DType::F64, DType::I64, DType::String];
        let dtype = call.inputs.first().map(Tensor::dtype).filter(|it| own_loops.contains(it));
        seen.insert((call.type_id(), dtype))
    };
    calls
        .into_iter()
        .flat_map(Call::with_other_types)
        .filter(Call::is_valid)
        .filter(is_new)
        .collect()
}
