//! Chooses the nodes that run on the device.
//!
//! A node goes there if the device supports it, unless it only works out sizes, which shape rules
//! and conditions read on the host, or it belongs to an island too small to pay for its transfers.

use std::collections::{HashMap, HashSet};

use tenrun_graph::backend::Backend;
use tenrun_graph::ir::{Block, Node, Place, Values};
use tenrun_graph::{Graph, Role, Value};

use crate::Backends;

/// The cost of the smallest island that is worth its transfers. One product is enough.
const LEAST_COST: usize = 8;
/// No list of sizes or of paddings is longer.
const MOST_SIZES: usize = 16;

/// Gives each node its place.
pub fn place(graph: &mut Graph, backends: Backends) {
    let Some(device) = backends.device else { return };
    let values = std::mem::take(&mut graph.values);
    let mut placer = Placer { device, values: &values, sizes: HashSet::new() };
    graph.blocks_mut().for_each(|block| placer.place(block));
    graph.values = values;
}

/// Gives the host the nodes that passes have turned into something that the device cannot run.
pub fn return_unsupported(graph: &mut Graph, device: &dyn Backend) {
    let values = std::mem::take(&mut graph.values);
    for block in graph.blocks_mut() {
        block.visit_mut(&mut |node| {
            if node.place == Place::Device && !device.supports(node, &values) {
                node.place = Place::Host;
            }
        });
    }
    graph.values = values;
}

struct Placer<'a> {
    device: &'a dyn Backend,
    values: &'a Values,
    /// The few numbers that follow from shapes and constants alone.
    sizes: HashSet<Value>,
}

impl Placer<'_> {
    fn place(&mut self, block: &mut Block) {
        let (mut islands, mut island_of) = (Islands::default(), HashMap::new());
        let mut candidates = Vec::new();
        for node in &mut block.nodes {
            node.blocks_mut().iter_mut().for_each(|nested| self.place(nested));
            if self.makes_sizes(node) {
                self.sizes.extend(&node.outputs);
            } else if node.operator().is_some() && self.device.supports(node, self.values) {
                let neighbours = node.inputs.iter().filter_map(|input| island_of.get(input));
                let island = islands.add(cost(node), neighbours.copied());
                island_of.extend(node.outputs.iter().map(|&output| (output, island)));
                candidates.push((node, island));
            }
        }
        for (node, island) in candidates {
            if islands.cost(island) >= LEAST_COST {
                node.place = Place::Device;
            }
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
