//! Adds the nodes that carry tensors between the host and the device.
//!
//! A block takes its inputs on the host and gives its outputs there, but reads the values of outer
//! blocks wherever they are. Constants are uploaded here, once.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use tenrun_graph::backend::{Backend, Download, Session, Upload};
use tenrun_graph::ir::{Action, Block, Node, Place, Values};
use tenrun_graph::{Constant, Facts, Graph, Identity, Operator, Result, Role, Value, unsupported};
use tenrun_tensor::Interrupt;

pub fn insert(graph: &mut Graph, device: &dyn Backend) -> Result<()> {
    let mut router = Router {
        session: device.session().ok_or_else(|| unsupported!("{device:?} is not a device"))?,
        values: std::mem::take(&mut graph.values),
        on_device: HashSet::new(),
        copies: HashMap::new(),
        uploaded: HashMap::new(),
    };
    let outcome = graph.blocks_mut().try_for_each(|block| router.route(block));
    graph.values = router.values;
    outcome
}

struct Router {
    session: Box<dyn Session>,
    values: Values,
    on_device: HashSet<Value>,
    /// For a value, its copy in the other place, if an open block has made one.
    copies: HashMap<Value, Value>,
    uploaded: HashMap<Identity, Value>,
}

/// The part of a block that has been routed.
#[derive(Default)]
struct Routed {
    nodes: Vec<Node>,
    copied: Vec<Value>,
}

impl Router {
    fn route(&mut self, block: &mut Block) -> Result<()> {
        let mut routed = Routed::default();
        for mut node in std::mem::take(&mut block.nodes) {
            Interrupt::check()?;
            // A shape is known on the host, wherever its tensor is.
            if node.role() != Role::Measures {
                let places = self.places_of_inputs(&node);
                for (input, place) in node.inputs.iter_mut().zip(places) {
                    *input = self.bring(*input, place, &node.name, &mut routed)?;
                }
            }
            node.blocks_mut().iter_mut().try_for_each(|nested| self.route(nested))?;
            if node.place == Place::Device {
                self.on_device.extend(&node.outputs);
            }
            routed.nodes.push(node);
        }
        for output in &mut block.outputs {
            *output = self.bring(*output, Place::Host, &"output".into(), &mut routed)?;
        }
        for value in &routed.copied {
            self.copies.remove(value);
        }
        block.nodes = routed.nodes;
        Ok(())
    }

    /// A node on the device still takes on the host what its shape rule reads.
    fn places_of_inputs(&self, node: &Node) -> Vec<Place> {
        let mut places = vec![node.place; node.inputs.len()];
        let (Some(operator), Place::Device) = (node.operator(), node.place) else { return places };
        let facts = Vec::from_iter(node.inputs.iter().map(|&it| self.values[it].fact.clone()));
        let inputs = Facts::new(&facts, &[]);
        // A rule that fails here fails again when the node runs.
        _ = operator.infer(&inputs);
        let consulted = Vec::from_iter(inputs.consulted());
        for (position, place) in places.iter_mut().enumerate() {
            // A rule stops asking at the first list of sizes that is unknown.
            let may_follow = consulted.first().is_some_and(|&first| position > first)
                && facts[position].dtype.is_integer();
            if may_follow || consulted.contains(&position) {
                *place = Place::Host;
            }
        }
        places
    }

    /// `value` or a copy of it, whichever is in `place`.
    fn bring(
        &mut self,
        value: Value,
        place: Place,
        name: &Arc<str>,
        routed: &mut Routed,
    ) -> Result<Value> {
        if self.on_device.contains(&value) == (place == Place::Device) {
            return Ok(value);
        }
        if let Some(constant) = self.values[value].constant.clone() {
            return self.upload(&constant);
        }
        if let Some(&copy) = self.copies.get(&value) {
            return Ok(copy);
        }
        let copy = self.values.add(self.values[value].fact.clone(), None);
        let transfer: Arc<dyn Operator> = match place {
            Place::Device => Arc::new(Upload),
            Place::Host => Arc::new(Download),
        };
        let (name, action) = (name.clone(), Action::Compute(transfer));
        routed.nodes.push(Node { name, action, place, inputs: vec![value], outputs: vec![copy] });
        routed.copied.push(value);
        self.copies.insert(value, copy);
        Ok(copy)
    }

    fn upload(&mut self, constant: &Constant) -> Result<Value> {
        if let Some(&copy) = self.uploaded.get(&constant.identity()) {
            return Ok(copy);
        }
        let tensor = self.session.upload(&constant.load()?)?;
        let copy = self.values.add(constant.fact(), Some(tensor.into()));
        self.uploaded.insert(constant.identity(), copy);
        Ok(copy)
    }
}
