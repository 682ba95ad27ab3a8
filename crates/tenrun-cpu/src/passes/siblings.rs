//! Joins the blocked products that read one value.

use std::collections::HashMap;

use tenrun_graph::ir::{Block, Node, Place, Values};
use tenrun_graph::rewrite::{Folding, rewrite};
use tenrun_graph::{Graph, Result, Value};
use tenrun_ops::BlockedMatMul;

use crate::operators::{BlockedSiblings, Sibling};

/// All of a family's results are alive at once, so a mixture's many experts do not make one.
const MOST_MEMBERS: usize = 3;

struct Member {
    sibling: Sibling,
    constants: Vec<Value>,
    result: Value,
}

pub fn join(graph: &mut Graph) -> Result<()> {
    // Each family is known by its first member's result.
    let mut families = HashMap::new();
    for block in graph.blocks() {
        find_families(block, &graph.values, &mut families);
    }
    let mut joined = HashMap::new();
    rewrite(graph, Folding::All, &mut |graph, node| {
        let &[result] = &node.outputs[..] else { return Ok(None) };
        if let Some(family) = families.get(&result) {
            let constants = family.iter().flat_map(|it| &it.constants);
            let inputs = Vec::from_iter(node.inputs[..1].iter().chain(constants).copied());
            let operator = BlockedSiblings(family.iter().map(|it| it.sibling).collect());
            joined.extend(
                family.iter().map(|it| it.result).zip(graph.apply_many(operator, &inputs)?),
            );
        }
        Ok(joined.remove(&result).map(|value| vec![value]))
    })
}

fn find_families(block: &Block, values: &Values, families: &mut HashMap<Value, Vec<Member>>) {
    let mut readers = HashMap::<Value, Vec<Member>>::new();
    for node in &block.nodes {
        node.blocks().iter().for_each(|nested| find_families(nested, values, families));
        let Some(member) = member(node, values) else { continue };
        let family = readers.entry(node.inputs[0]).or_default();
        let matrix = member.sibling.product.matrix;
        let is_alike = family.iter().all(|it| it.sibling.product.matrix.is_sibling_of(&matrix));
        if is_alike && family.len() < MOST_MEMBERS {
            family.push(member);
        }
    }
    families.extend(readers.into_values().filter(|it| it.len() > 1).map(|it| (it[0].result, it)));
}

fn member(node: &Node, values: &Values) -> Option<Member> {
    let (&product, constants) = (node.downcast::<BlockedMatMul>()?, &node.inputs[1..]);
    let fits =
        node.place == Place::Host && constants.iter().all(|&it| values[it].constant.is_some());
    let sibling = Sibling::new(product, constants.len()).filter(|_| fits)?;
    Some(Member { sibling, constants: constants.to_vec(), result: node.outputs[0] })
}
