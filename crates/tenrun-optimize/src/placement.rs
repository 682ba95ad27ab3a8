//! Chooses the nodes that run on the device.
//!
//! A node goes there if the device supports it, unless it only works out sizes or positions that
//! the host needs, or it belongs to an island too small to pay for its transfers.

use std::collections::{HashMap, HashSet};

use tenrun_graph::backend::Backend;
use tenrun_graph::ir::{Action, Block, MOST_SIZES, Node, Place, Values};
use tenrun_graph::{Graph, Memory, Operator, Role, Value};

use crate::Backends;

/// The cost of the smallest island that is worth its transfers. One product is enough.
const LEAST_COST: usize = 8;

/// A step that computes on the CPU although the model has a GPU.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct CpuStep {
    /// The name of the model's node.
    pub name: String,
    /// The operator, after fusion.
    pub operator: String,
    /// Why it is not on the GPU.
    pub reason: String,
}

/// Gives each node its place.
pub fn place(graph: &mut Graph, backends: Backends) {
    let Some(device) = backends.device else { return };
    let values = std::mem::take(&mut graph.values);
    let mut placer =
        Placer { device, values: &values, sizes: HashSet::new(), weights: HashSet::new() };
    graph.blocks_mut().for_each(|block| placer.place(block, false));
    graph.values = values;
}

/// Gives the host the nodes that passes have turned into something that the device cannot run, and
/// lists all that the host computes.
pub fn return_unsupported(graph: &mut Graph, device: &dyn Backend) -> Vec<CpuStep> {
    let (values, mut steps) = (std::mem::take(&mut graph.values), Vec::new());
    for block in graph.blocks_mut() {
        block.visit_mut(&mut |node| {
            let refusal = node.operator().and_then(|_| device.refusal(node, &values));
            if refusal.is_some() {
                node.place = Place::Host;
            }
            if is_host_work(node, &values) {
                let reason = refusal.unwrap_or_else(|| "it is not worth its transfers".into());
                let (name, operator) = (node.name.to_string(), node.operator_name().into());
                steps.push(CpuStep { name, operator, reason });
            }
        });
    }
    graph.values = values;
    steps
}

/// Whether the host computes more than sizes for this node.
pub fn is_host_work(node: &Node, values: &Values) -> bool {
    let first = node.inputs.first().map(|&input| values[input].fact.dtype);
    let is_view = |it: &dyn Operator| first.is_some_and(|dtype| it.memory(dtype) == Memory::View);
    node.place == Place::Host
        && node.operator().is_some_and(|operator| !is_view(&**operator))
        && !node.works_out_sizes(values)
}

struct Placer<'a> {
    device: &'a dyn Backend,
    values: &'a Values,
    /// The few numbers that follow from shapes and constants alone.
    sizes: HashSet<Value>,
    /// What follows from constants alone.
    weights: HashSet<Value>,
}

impl Placer<'_> {
    fn place(&mut self, block: &mut Block, is_loop_body: bool) {
        let mut may_move = Vec::new();
        for node in &mut block.nodes {
            let is_loop = matches!(node.action, Action::While(_));
            node.blocks_mut().iter_mut().for_each(|nested| self.place(nested, is_loop));
            may_move.push(self.is_candidate(node));
        }
        let condition = block.outputs.first().copied().filter(|_| is_loop_body);
        self.hold_back_positions(&block.nodes, condition, &mut may_move);

        let (mut islands, mut island_of) = (Islands::default(), HashMap::new());
        let mut candidates = Vec::new();
        for (node, _) in block.nodes.iter_mut().zip(may_move).filter(|(_, may_move)| *may_move) {
            let neighbours = node.inputs.iter().filter_map(|input| island_of.get(input));
            let island = islands.add(cost(node), neighbours.copied());
            island_of.extend(node.outputs.iter().map(|&output| (output, island)));
            candidates.push((node, island));
        }
        for (node, island) in candidates {
            if islands.cost(island) >= LEAST_COST {
                node.place = Place::Device;
            }
        }
    }

    fn is_candidate(&mut self, node: &Node) -> bool {
        // A weight that is still to be folded goes with its layer, whose passes must see it.
        let is_weight = !node.inputs.is_empty()
            && node
                .inputs
                .iter()
                .all(|&it| self.values[it].constant.is_some() || self.weights.contains(&it));
        if is_weight {
            self.weights.extend(&node.outputs);
        }
        let makes_sizes = self.makes_sizes(node);
        if makes_sizes {
            self.sizes.extend(&node.outputs);
        }
        let has_kernel = || !makes_sizes && self.device.refusal(node, self.values).is_none();
        node.operator().is_some() && (is_weight && !node.is_stateful() || has_kernel())
    }

    /// Keeps the integer arithmetic on the host whose results are needed there, if it needs nothing
    /// from the device. Otherwise the host would wait for the device at each such step.
    fn hold_back_positions(&self, nodes: &[Node], condition: Option<Value>, may_move: &mut [bool]) {
        let is_float = |&value: &Value| self.values[value].fact.dtype.is_float();
        let (mut from_device, mut is_plain) = (HashSet::<Value>::new(), Vec::new());
        for (node, &may_move) in nodes.iter().zip(&*may_move) {
            let needs_device = node.role() == Role::Multiplies
                || node.outputs.iter().any(is_float)
                || node.inputs.iter().any(|input| from_device.contains(input));
            if may_move && needs_device {
                from_device.extend(&node.outputs);
            }
            is_plain.push(!needs_device);
        }
        let mut wanted: HashSet<Value> = condition.into_iter().collect();
        for ((node, may_move), is_plain) in nodes.iter().zip(may_move).zip(is_plain).rev() {
            *may_move &= !(is_plain && node.outputs.iter().any(|output| wanted.contains(output)));
            let on_host = |&(at, _): &(usize, &Value)| match may_move {
                true => self.device.place_of_input(node, at, self.values) == Some(Place::Host),
                false => host_reads(node, at),
            };
            wanted.extend(node.inputs.iter().enumerate().filter(on_host).map(|(_, &input)| input));
        }
    }

    fn makes_sizes(&self, node: &Node) -> bool {
        let is_size = |&it: &Value| self.sizes.contains(&it) || self.values[it].constant.is_some();
        let is_short = |&output: &Value| {
            self.values[output].fact.element_count().known().is_some_and(|it| it <= MOST_SIZES)
        };
        node.role() == Role::Measures
            || node.inputs.iter().all(is_size) && node.outputs.iter().all(is_short)
    }
}

/// Whether a node on the host reads the elements of an input. Control flow reads only its condition.
pub fn host_reads(node: &Node, input: usize) -> bool {
    node.operator().map_or(input == 0, |operator| !operator.only_measures(input))
}

fn cost(node: &Node) -> usize {
    match node.role() {
        Role::Multiplies => LEAST_COST,
        Role::Rearranges => 0,
        _ => 1,
    }
}

/// Groups of connected nodes, as a forest in which each root holds its group's cost.
#[derive(Default)]
struct Islands {
    parents: Vec<usize>,
    costs: Vec<usize>,
}

impl Islands {
    /// Adds a node, which joins the islands of its `neighbours` into one.
    fn add(&mut self, cost: usize, neighbours: impl Iterator<Item = usize>) -> usize {
        let new = self.parents.len();
        self.parents.push(new);
        self.costs.push(cost);
        for neighbour in neighbours {
            let root = self.root(neighbour);
            if root != new {
                self.parents[root] = new;
                self.costs[new] += self.costs[root];
            }
        }
        new
    }

    fn cost(&mut self, member: usize) -> usize {
        let root = self.root(member);
        self.costs[root]
    }

    fn root(&mut self, mut member: usize) -> usize {
        while self.parents[member] != member {
            // Halving each path keeps all of them short.
            self.parents[member] = self.parents[self.parents[member]];
            member = self.parents[member];
        }
        member
    }
}
