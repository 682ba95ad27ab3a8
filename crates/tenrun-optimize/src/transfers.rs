//! Adds the nodes that carry tensors between the host and the device.
//!
//! A block takes its inputs and gives its outputs wherever they are, so state stays on the device from
//! one turn of a loop, or one call, to the next. Where a value's place is not known until a run, its
//! transfer does nothing if it is there already. Constants are uploaded here, once.

use std::collections::HashMap;
use std::sync::Arc;

use tenrun_graph::backend::{Backend, Download, Session, Upload};
use tenrun_graph::ir::{Action, Block, Node, Place, Values};
use tenrun_graph::{Constant, Graph, Identity, Operator, Result, Value, unsupported};
use tenrun_tensor::Interrupt;

use crate::placement::host_reads;

pub fn insert(graph: &mut Graph, device: &dyn Backend) -> Result<()> {
    let mut router = Router {
        device,
        session: device.session().ok_or_else(|| unsupported!("{device:?} is not a device"))?,
        values: std::mem::take(&mut graph.values),
        places: HashMap::new(),
        copies: HashMap::new(),
        uploaded: HashMap::new(),
    };
    let outcome = graph.blocks_mut().try_for_each(|block| router.route(block, false));
    graph.values = router.values;
    outcome
}

struct Router<'a> {
    device: &'a dyn Backend,
    session: Box<dyn Session>,
    values: Values,
    /// Where the results of operators are.
    places: HashMap<Value, Place>,
    /// A value's copy in a place, if an open block has made one.
    copies: HashMap<(Value, Place), Value>,
    uploaded: HashMap<Identity, Value>,
}

/// The part of a block that has been routed.
#[derive(Default)]
struct Routed {
    nodes: Vec<Node>,
    copied: Vec<(Value, Place)>,
}

impl Router<'_> {
    fn route(&mut self, block: &mut Block, is_loop_body: bool) -> Result<()> {
        let mut routed = Routed::default();
        for mut node in std::mem::take(&mut block.nodes) {
            Interrupt::check()?;
            for at in 0..node.inputs.len() {
                let place = match node.place {
                    Place::Device => self.device.place_of_input(&node, at, &self.values),
                    Place::Host => host_reads(&node, at).then_some(Place::Host),
                };
                if let Some(place) = place {
                    node.inputs[at] =
                        self.bring(node.inputs[at], place, &node.name, &mut routed)?;
                }
            }
            let is_loop = matches!(node.action, Action::While(_));
            node.blocks_mut().iter_mut().try_for_each(|nested| self.route(nested, is_loop))?;
            if node.operator().is_some() {
                self.places.extend(node.outputs.iter().map(|&output| (output, node.place)));
            }
            routed.nodes.push(node);
        }
        if let Some(condition) = block.outputs.first_mut().filter(|_| is_loop_body) {
            *condition = self.bring(*condition, Place::Host, &"condition".into(), &mut routed)?;
        }
        for key in &routed.copied {
            self.copies.remove(key);
        }
        block.nodes = routed.nodes;
        Ok(())
    }

    /// `value` or a copy of it, whichever is in `place`.
    fn bring(
        &mut self,
        value: Value,
        place: Place,
        name: &Arc<str>,
        routed: &mut Routed,
    ) -> Result<Value> {
        if let Some(constant) = self.values[value].constant.clone() {
            return if place == Place::Host { Ok(value) } else { self.upload(&constant) };
        }
        if self.places.get(&value) == Some(&place) {
            return Ok(value);
        }
        if let Some(&copy) = self.copies.get(&(value, place)) {
            return Ok(copy);
        }
        let copy = self.values.add(self.values[value].fact.clone(), None);
        let transfer: Arc<dyn Operator> = match place {
            Place::Device => Arc::new(Upload),
            Place::Host => Arc::new(Download),
        };
        let (name, action) = (name.clone(), Action::Compute(transfer));
        routed.nodes.push(Node { name, action, place, inputs: vec![value], outputs: vec![copy] });
        routed.copied.push((value, place));
        self.copies.insert((value, place), copy);
        Ok(copy)
    }

    fn upload(&mut self, constant: &Constant) -> Result<Value> {
        if let Some(&copy) = self.uploaded.get(&constant.identity()) {
            return Ok(copy);
        }
        let tensor = self.session.keep(&constant.load()?)?;
        let copy = self.values.add(constant.fact(), Some(tensor.into()));
        self.uploaded.insert(constant.identity(), copy);
        Ok(copy)
    }
}
