//! Follows the rows through blocks, along the one path that both calls take.

use std::collections::HashMap;

use tenrun_graph::ir::{Action, Block, Node};
use tenrun_graph::{Result, Value};
use tenrun_tensor::Interrupt;

use super::lists;
use super::step::Step;
use super::traced::{Batch, Item, Side, Traced};

/// Loops are followed turn by turn, but not for ever.
const MOST_LOOP_STEPS: usize = 1 << 18;

pub struct Walk<'a> {
    batch: Batch,
    given: &'a HashMap<Value, Side>,
    items: HashMap<Value, Item<'a>>,
    loop_steps: usize,
}

impl<'a> Walk<'a> {
    pub fn new(batch: Batch, given: &'a HashMap<Value, Side>) -> Self {
        Self { batch, given, items: HashMap::new(), loop_steps: 0 }
    }

    pub fn set(&mut self, value: Value, item: Item<'a>) {
        self.items.insert(value, item);
    }

    /// Goes through a block whose inputs are set, and gives its outputs.
    pub fn block(&mut self, block: &'a Block) -> Result<Vec<Item<'a>>> {
        for node in &block.nodes {
            Interrupt::check()?;
            let inputs = self.read(&node.inputs);
            let outputs = self.node(node, &inputs)?.filter(|it| it.len() == node.outputs.len());
            let outputs = outputs.unwrap_or_else(|| {
                let cause = inputs.iter().find_map(|it| tensor(it)?.cause()).unwrap_or(node);
                vec![Traced::lost(Some(cause)).into(); node.outputs.len()]
            });
            self.items.extend(node.outputs.iter().copied().zip(outputs));
        }
        Ok(self.read(&block.outputs))
    }

    fn read(&self, values: &[Value]) -> Vec<Item<'a>> {
        let given =
            |value| self.given.get(value).cloned().map_or(Traced::lost(None), Traced::shared);
        let read = |value| self.items.get(value).cloned().unwrap_or_else(|| given(value).into());
        values.iter().map(read).collect()
    }

    /// `None` where the rows cannot be followed.
    fn node(&mut self, node: &'a Node, inputs: &[Item<'a>]) -> Result<Option<Vec<Item<'a>>>> {
        match &node.action {
            Action::Compute(operator) => {
                if let Some(item) = lists::follow(self.batch, node, inputs) {
                    return Ok(Some(vec![item]));
                }
                let tensors: Option<Vec<_>> = inputs.iter().map(tensor).collect();
                let outputs = tensors.and_then(|inputs| {
                    Step { batch: self.batch, node, operator: &**operator, inputs: &inputs }
                        .outputs()
                });
                Ok(outputs.map(|outputs| outputs.into_iter().map(Item::from).collect()))
            }
            Action::If(branches) => condition(inputs)
                .map(|holds| self.block(&branches[usize::from(!holds)]))
                .transpose(),
            Action::While(body) => {
                let mut state = inputs.to_vec();
                while condition(&state) == Some(true) && self.loop_steps < MOST_LOOP_STEPS {
                    self.loop_steps += 1 + body.nodes.len();
                    self.items.extend(body.inputs.iter().copied().zip(state.drain(1..)));
                    state = self.block(body)?;
                }
                Ok((condition(&state) == Some(false)).then(|| state.split_off(1)))
            }
        }
    }
}

pub fn tensor<'i, 'a>(item: &'i Item<'a>) -> Option<&'i Traced<'a>> {
    if let Item::Tensor(tensor) = item { Some(tensor) } else { None }
}

/// The first item as a condition, if neither the data nor the number of rows can change it.
fn condition(items: &[Item]) -> Option<bool> {
    tensor(items.first()?)?.shared_value()?.item().ok().copied()
}
