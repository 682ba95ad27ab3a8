//! A graph as flat lists of steps over numbered slots, with every tensor's last use marked.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use tenrun_graph::backend::{Download, WeightStore};
use tenrun_graph::ir::{Action, Block, Node, Place, Values};
use tenrun_graph::{Fact, Identity, Memory, Operator, Result, Value};
use tenrun_optimize::is_host_work;
use tenrun_tensor::{Interrupt, Tensor};

/// What all routines of a model share.
#[derive(Default)]
pub struct Program {
    pub constants: Vec<Tensor>,
    /// What is known of each slot on every run.
    pub slots: Vec<Fact>,
    pub step_count: usize,
}

/// A compiled block.
pub struct Routine {
    pub inputs: Vec<usize>,
    /// The inputs that nothing reads.
    pub unread: Vec<usize>,
    pub steps: Vec<Step>,
    pub outputs: Vec<Read>,
}

pub struct Step {
    /// Numbers the steps of all routines.
    pub id: usize,
    pub name: Arc<str>,
    pub work: Work,
    /// Whether it computes more than sizes on the host.
    pub is_host_work: bool,
    pub inputs: Vec<Read>,
    pub outputs: Vec<usize>,
    /// The slots that no later step reads.
    pub dead: Vec<usize>,
}

pub enum Work {
    Compute(Arc<dyn Operator>, Memory),
    /// Queues an operator on the device.
    Dispatch(Arc<dyn Operator>, Memory),
    /// Waits for a tensor from the device. Only here can a run pause.
    Download,
    If(Box<[Routine; 2]>),
    While(Box<Routine>),
}

/// Where a tensor comes from.
#[derive(Clone, Copy)]
pub enum Read {
    Constant(usize),
    Shared(usize),
    /// The slot's last read, which may take the tensor.
    Last(usize),
}

impl Read {
    #[inline]
    pub fn get<'a>(self, program: &'a Program, slots: &'a [Tensor]) -> &'a Tensor {
        match self {
            Self::Constant(constant) => &program.constants[constant],
            Self::Shared(slot) | Self::Last(slot) => &slots[slot],
        }
    }

    #[inline]
    pub fn take(self, program: &Program, slots: &mut [Tensor]) -> Tensor {
        match self {
            Self::Last(slot) => std::mem::take(&mut slots[slot]),
            _ => self.get(program, slots).clone(),
        }
    }
}

impl Step {
    pub fn operator_name(&self) -> &str {
        match &self.work {
            Work::Compute(operator, _) | Work::Dispatch(operator, _) => operator.name(),
            Work::Download => "Download",
            Work::If(_) => "If",
            Work::While(_) => "While",
        }
    }
}

/// Compiles blocks into one [`Program`], and loads the constants that they still read.
pub struct Compiler<'a> {
    values: &'a Values,
    weights: WeightStore,
    slots: HashMap<Value, usize>,
    /// Values that are the same weight share one of the program's constants.
    constants: HashMap<Identity, usize>,
    pub program: Program,
}

impl<'a> Compiler<'a> {
    pub fn new(values: &'a Values, weights: WeightStore) -> Self {
        Self {
            values,
            weights,
            slots: HashMap::new(),
            constants: HashMap::new(),
            program: Program::default(),
        }
    }

    /// Goes backwards, so that the first read that it meets of each value is the last.
    pub fn compile(&mut self, block: &Block) -> Result<Routine> {
        let results = block.nodes.iter().flat_map(|node| &node.outputs);
        let mut unread: HashSet<Value> = block.inputs.iter().chain(results).copied().collect();
        let outputs =
            block.outputs.iter().rev().map(|value| self.read(*value, unread.remove(value)));
        let mut outputs = outputs.collect::<Result<Vec<_>>>()?;
        let steps = block.nodes.iter().rev().map(|node| self.step(node, &mut unread));
        let mut steps = steps.collect::<Result<Vec<_>>>()?;
        outputs.reverse();
        steps.reverse();
        let unread = self.slots(block.inputs.iter().filter(|input| unread.contains(input)));
        Ok(Routine { inputs: self.slots(&block.inputs), unread, steps, outputs })
    }

    fn step(&mut self, node: &Node, unread: &mut HashSet<Value>) -> Result<Step> {
        let mut read_counts = HashMap::<Value, usize>::new();
        node.reads().for_each(|value| *read_counts.entry(value).or_default() += 1);
        let inputs = node.inputs.iter().map(|input| {
            let is_last = unread.contains(input) && read_counts[input] == 1;
            self.read(*input, is_last)
                .map_err(|error| error.in_node(&node.name, node.operator_name()))
        });
        let inputs = inputs.collect::<Result<_>>()?;
        let touched = node.reads().chain(node.outputs.iter().copied());
        let dead: Vec<_> = touched.filter(|value| unread.remove(value)).collect();
        let work = match &node.action {
            _ if node.is::<Download>() => Work::Download,
            Action::Compute(operator) => {
                let first = node.inputs.first().map(|&input| self.values[input].fact.dtype);
                let memory = operator.memory(first.unwrap_or(tenrun_tensor::DType::F32));
                match node.place {
                    Place::Host => Work::Compute(operator.clone(), memory),
                    Place::Device => Work::Dispatch(operator.clone(), memory),
                }
            }
            Action::If(both) => {
                Work::If(Box::new([self.compile(&both[0])?, self.compile(&both[1])?]))
            }
            Action::While(body) => Work::While(Box::new(self.compile(body)?)),
        };
        self.program.step_count += 1;
        let (id, name) = (self.program.step_count - 1, node.name.clone());
        Ok(Step {
            id,
            name,
            is_host_work: matches!(work, Work::Compute(..)) && is_host_work(node, self.values),
            work,
            inputs,
            outputs: self.slots(&node.outputs),
            dead: self.slots(&dead),
        })
    }

    fn read(&mut self, value: Value, is_last: bool) -> Result<Read> {
        let Some(constant) = &self.values[value].constant else {
            return Ok(if is_last { Read::Last } else { Read::Shared }(self.slot(value)));
        };
        let (constants, count) = (&mut self.program.constants, self.constants.len());
        let position = *self.constants.entry(constant.identity()).or_insert(count);
        if position == count {
            Interrupt::check()?;
            constants.push(self.weights.unpacked(constant)?);
        }
        Ok(Read::Constant(position))
    }

    fn slot(&mut self, value: Value) -> usize {
        *self.slots.entry(value).or_insert_with(|| {
            self.program.slots.push(self.values[value].fact.clone());
            self.program.slots.len() - 1
        })
    }

    fn slots<'v>(&mut self, values: impl IntoIterator<Item = &'v Value>) -> Vec<usize> {
        values.into_iter().map(|&value| self.slot(value)).collect()
    }
}
