//! Shows from the graph that each row of a batch gets the result that it would get alone.
//!
//! No trial on some rows can show that, so this follows two calls side by side without their data:
//! one on a batch of given shapes, and one on a single row. Every shape is then a plain number, and
//! what the graph computes from shapes is really computed. Of every other value it is enough to
//! know where the rows lie in it, which follows from each operator's
//! [`reach`](tenrun_graph::Operator::reach). Whatever is not shown counts as mixing.

mod lists;
mod picking;
mod step;
mod traced;
mod walk;

use std::collections::HashMap;

use tenrun_graph::ir::{Block, Entry, Node, Values};
use tenrun_graph::{Constant, Fact, Result, Value};
use tenrun_tensor::{Shape, Tensor};

use traced::{Batch, Item, Side};
use walk::Walk;

/// Larger constants are weights, whose elements are neither needed nor kept.
const LARGEST_CONSTANT: usize = 1024;

/// A signature as its importer built it, without its weights.
pub struct Outline {
    block: Block,
    /// What each input declares.
    inputs: Vec<Fact>,
    /// The constants, and the inputs that have a default.
    given: HashMap<Value, Side>,
}

impl Outline {
    /// Outlines a signature before the passes fuse its operators.
    pub fn new(entry: &Entry, values: &Values) -> Self {
        let side = |constant: &Constant| {
            let is_small = |it: &&Tensor| it.len() <= LARGEST_CONSTANT;
            Side { fact: constant.fact(), value: constant.ready().filter(is_small).cloned() }
        };
        let (block, ports) = (entry.block.clone(), &entry.signature.inputs);
        let mut read = block.outputs.clone();
        block.visit(&mut |node| {
            read.extend(node.inputs.iter().chain(node.blocks().iter().flat_map(|it| &it.outputs)));
        });
        let constants = read.into_iter().map(|value| (value, &values[value].constant));
        let defaults = block.inputs.iter().copied().zip(ports.iter().map(|port| &port.default));
        let given = constants.chain(defaults);
        let given = given.filter_map(|(value, it)| Some((value, side(it.as_ref()?)))).collect();
        Self { inputs: ports.iter().map(|port| port.fact()).collect(), given, block }
    }

    /// Why a row's result might depend on its batch, unless it cannot.
    ///
    /// `shapes` has an entry for each input, whose first axis runs over the rows. An input without
    /// one takes its default.
    pub fn why_rows_mix(&self, shapes: &[Option<Shape>]) -> Result<Option<String>> {
        if let Some(node) = self.first_change_of_state() {
            return Ok(Some(format!("{} keeps state or draws random numbers", describe(node))));
        }
        let Some(batch) = self.batch(shapes) else {
            return Ok(Some("the inputs do not share a first axis".into()));
        };
        let mut walk = Walk::new(batch, &self.given);
        for ((&value, fact), shape) in self.block.inputs.iter().zip(&self.inputs).zip(shapes) {
            if let Some(shape) = shape {
                walk.set(value, batch.input(fact.dtype, shape).into());
            }
        }
        for (position, output) in walk.block(&self.block)?.iter().enumerate() {
            let cause = match output {
                Item::MapForEachRow => continue,
                Item::Tensor(output) if batch.leads(output) => continue,
                Item::Tensor(output) => output.mixed_by(),
                Item::List(_) => None,
            };
            return Ok(Some(match cause {
                Some(node) => format!("{} may mix rows", describe(node)),
                None => format!("output {position} has no first axis of rows"),
            }));
        }
        Ok(None)
    }

    fn first_change_of_state(&self) -> Option<&Node> {
        let mut first = None;
        self.block.visit(&mut |node| {
            if node.operator().is_some_and(|it| it.is_stateful() && !it.only_reads_state()) {
                first.get_or_insert(node);
            }
        });
        first
    }

    fn batch(&self, shapes: &[Option<Shape>]) -> Option<Batch> {
        let given =
            || shapes.iter().zip(&self.inputs).filter_map(|(it, fact)| Some((it.as_ref()?, fact)));
        let rows = *given().next()?.0.first().filter(|&&rows| rows > 0)?;
        let declares_rows = |fact: &Fact| fact.dims().and_then(<[_]>::first) == Some(&rows.into());
        let rows_alone = if given().any(|(_, fact)| declares_rows(fact)) { rows } else { 1 };
        given().all(|(shape, _)| shape.first() == Some(&rows)).then_some(Batch { rows, rows_alone })
    }
}

fn describe(node: &Node) -> String {
    format!("node {:?} ({})", node.name, node.operator_name())
}
