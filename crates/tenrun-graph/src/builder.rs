use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::sync::Arc;

use tenrun_tensor::{DType, Interrupt, LimitExceeded, Limits, Reservation, Tensor};

use crate::folding::{Folding, fold};
use crate::graph::Entry;
use crate::ir::{Action, Node, Place, Value, Values};
use crate::misfit::Misfit;
use crate::{
    Constant, ErrorKind, Fact, Facts, Graph, Metadata, Operator, Port, Result, Signature, StateId,
    catching_panics, ensure, invalid, unsupported,
};

/// About what a node and a value take, with their copies in the passes and the executor.
const NODE_BYTES: usize = 256;
const VALUE_BYTES: usize = 512;
const LONGEST_ORIGIN: usize = 500;

/// Builds a [`Graph`], one signature after another.
///
/// Each node is checked as it is added, and one whose inputs are small constants becomes a
/// constant. The methods take `&self` so that calls can nest. A [`Value`] belongs to the builder
/// that made it; any other may panic on it.
#[derive(Default)]
pub struct Builder {
    pub(crate) values: RefCell<Values>,
    /// The nodes of the innermost open block.
    pub(crate) nodes: RefCell<Vec<Node>>,
    pub(crate) origin: RefCell<Arc<str>>,
    pub(crate) place: Cell<Place>,
    pub(crate) depth: Cell<usize>,
    /// How many of the open loops are being built for a second or later time.
    pub(crate) nested_retries: Cell<usize>,
    pub(crate) folding: Folding,
    added: Cell<usize>,
    /// Stands for the graph itself, which inlining can make far larger than its file.
    memory: RefCell<Reservation>,
    states: Cell<usize>,
    names: RefCell<HashMap<String, Value>>,
    finished: RefCell<Graph>,
}

impl Builder {
    /// An empty builder.
    pub fn new() -> Self {
        Self::default()
    }

    /// An input of the signature that is being built. Callers' tensors must agree with `fact`.
    pub fn input(&self, fact: Fact) -> Value {
        self.values.borrow_mut().add(fact, None)
    }

    /// A constant, which every block and signature may use.
    pub fn constant(&self, constant: impl Into<Constant>) -> Value {
        let constant = constant.into();
        self.values.borrow_mut().add(constant.fact(), Some(constant))
    }

    /// A new piece of state, which all signatures share.
    pub fn new_state(&self) -> StateId {
        StateId(self.states.replace(self.states.get() + 1))
    }

    /// Adds a node with one output.
    pub fn apply(&self, operator: impl Operator, inputs: &[Value]) -> Result<Value> {
        self.apply_for_one(Arc::new(operator), inputs)
    }

    /// Not generic, so that it is compiled once.
    fn apply_for_one(&self, operator: Arc<dyn Operator>, inputs: &[Value]) -> Result<Value> {
        match self.apply_shared(operator, inputs)?[..] {
            [only] => Ok(only),
            ref outputs => Err(invalid!("expected one output, but there are {}", outputs.len())),
        }
    }

    /// Adds a node with any number of outputs.
    pub fn apply_many(&self, operator: impl Operator, inputs: &[Value]) -> Result<Vec<Value>> {
        self.apply_shared(Arc::new(operator), inputs)
    }

    /// [`apply_many`](Self::apply_many) for an operator that is already shared.
    pub fn apply_shared(
        &self,
        mut operator: Arc<dyn Operator>,
        inputs: &[Value],
    ) -> Result<Vec<Value>> {
        self.count_node()?;
        let facts: Vec<_> = inputs.iter().map(|&input| self.fact(input)).collect();
        let constants: Vec<_> = inputs.iter().map(|&input| self.constant_of(input)).collect();
        let outputs = catching_panics(|| self.infer(&mut operator, &facts, &constants))?;
        outputs.iter().try_for_each(Fact::check_limits)?;
        self.count_bytes(size_of_val(inputs) + outputs.len() * VALUE_BYTES)?;
        if let Some(value) = operator.value_from_shapes(&facts) {
            return Ok(vec![self.constant(value)]);
        }
        Ok(match fold(&operator, constants, &outputs, self.folding)? {
            Some(folded) => folded.into_iter().map(|constant| self.constant(constant)).collect(),
            None => self.push(Action::Compute(operator), inputs.to_vec(), outputs),
        })
    }

    /// What is known of a value.
    pub fn fact(&self, value: Value) -> Fact {
        self.values.borrow()[value].fact.clone()
    }

    /// A value's element type.
    pub fn dtype(&self, value: Value) -> DType {
        self.values.borrow()[value].fact.dtype
    }

    /// A value's rank, for lowerings that cannot do without it.
    pub fn rank(&self, value: Value) -> Result<usize> {
        let rank = self.values.borrow()[value].fact.rank();
        rank.ok_or_else(|| unsupported!("the rank of an input is not known until run time"))
    }

    /// The constant behind a value, if there is one.
    pub fn constant_of(&self, value: Value) -> Option<Constant> {
        self.values.borrow()[value].constant.clone()
    }

    /// A value's tensor, if it is a constant that is in memory, as every small one is.
    pub fn known(&self, value: Value) -> Option<Tensor> {
        self.values.borrow()[value].constant.as_ref()?.ready().cloned()
    }

    /// Gives the following nodes the name of the model's node that they come from.
    pub fn set_origin(&self, name: &str) {
        // Each inlined node has a copy.
        let end = name.char_indices().nth(LONGEST_ORIGIN).map_or(name.len(), |(end, _)| end);
        self.origin.replace(name[..end].into());
    }

    /// Lets callers [fetch](Graph::fetch) a value. Names inside loops and branches are ignored.
    pub fn name(&self, value: Value, name: &str) {
        if self.depth.get() == 0 {
            self.names.borrow_mut().insert(name.into(), value);
        }
    }

    /// Makes a signature of the nodes that were added since the last one, or the initializer.
    pub fn finish_signature(
        &self,
        key: &str,
        inputs: Vec<(Port, Value)>,
        outputs: Vec<(Port, Value)>,
    ) -> Result<()> {
        let mut graph = self.finished.borrow_mut();
        ensure!(
            graph.signatures().all(|other| other.key != key),
            "two signatures are named {key:?}"
        );
        let (input_ports, inputs) = inputs.into_iter().unzip();
        let (output_ports, outputs) = outputs.into_iter().unzip();
        graph.entries.push(Entry {
            signature: Signature::new(key, input_ports, output_ports),
            block: crate::ir::Block { inputs, nodes: self.nodes.take(), outputs },
            names: self.names.take(),
        });
        Ok(())
    }

    /// Makes the nodes that were added since the last signature run once, to set up state.
    pub fn finish_initializer(&self) {
        self.names.take();
        self.finished.borrow_mut().initializer.nodes.extend(self.nodes.take());
    }

    /// The graph of all finished signatures.
    pub fn finish(self, metadata: Metadata) -> Graph {
        Graph { values: self.values.into_inner(), metadata, ..self.finished.into_inner() }
    }

    /// Counts one node towards the limit, and polls for an interrupt.
    ///
    /// An importer also calls it for each function call that it inlines, which may add no node.
    pub fn count_node(&self) -> Result<()> {
        self.added.set(self.added.get() + 1);
        LimitExceeded::check("nodes", Limits::current().nodes, self.added.get())?;
        self.count_bytes(NODE_BYTES + self.origin.borrow().len())?;
        Ok(Interrupt::check()?)
    }

    /// Counts `bytes` against the budget until the graph is finished.
    pub fn count_bytes(&self, bytes: usize) -> Result<()> {
        Ok(self.memory.borrow_mut().grow(bytes)?)
    }

    pub(crate) fn push(&self, action: Action, inputs: Vec<Value>, facts: Vec<Fact>) -> Vec<Value> {
        let outputs: Vec<_> = facts.into_iter().map(|fact| self.input(fact)).collect();
        let (name, place) = (self.origin.borrow().clone(), self.place.get());
        let node = Node { name, action, place, inputs, outputs: outputs.clone() };
        self.nodes.borrow_mut().push(node);
        outputs
    }

    /// Inside a branch or a loop, an operator that does not fit becomes a [`Misfit`].
    fn infer(
        &self,
        operator: &mut Arc<dyn Operator>,
        facts: &[Fact],
        constants: &[Option<Constant>],
    ) -> Result<Vec<Fact>> {
        let known: Vec<_> = constants.iter().map(|it| it.as_ref()?.ready()).collect();
        operator.infer(&Facts::new(facts, &known)).or_else(|error| {
            if self.depth.get() == 0 || error.kind() != ErrorKind::Invalid {
                return Err(error);
            }
            *operator = Arc::new(Misfit(operator.clone()));
            let erase = |fact: &Fact| Fact { dims: None, ..fact.clone() };
            let types: Vec<_> = facts.iter().map(erase).collect();
            operator.infer(&Facts::new(&types, &[])).map_err(|_| error)
        })
    }
}
