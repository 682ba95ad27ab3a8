use std::collections::HashMap;
use std::sync::OnceLock;

use tenrun_graph::ir::{Action, Node, Values};
use tenrun_graph::{Bound, Graph, Result, Value, catching_panics};
use tenrun_kernels::Cpu;
use tenrun_tensor::{Budget, Interrupt};

/// Lets each operator absorb its constant inputs, in parallel.
///
/// Nodes that do the same with the same constants, in any branch or signature, share the result.
pub fn pack_weights(graph: &mut Graph, cpu: &Cpu) -> Result<()> {
    let _span = tracing::debug_span!("pass", name = "pack weights").entered();
    let mut jobs = Jobs::default();
    let mut job_of_node = Vec::new();
    for block in graph.blocks() {
        block.visit(&mut |node| job_of_node.push(jobs.add(node, &graph.values)));
    }
    let results = jobs.run(&graph.values, cpu)?;
    let mut job_of_node = job_of_node.into_iter();
    for block in graph.blocks_mut() {
        block.visit_mut(&mut |node| {
            if let Some(bound) = job_of_node.next().flatten().and_then(|job| results[job].as_ref())
            {
                node.inputs = bound.inputs.iter().map(|&input| node.inputs[input]).collect();
                node.action = Action::Compute(bound.operator.clone());
            }
        });
    }
    Ok(())
}

#[derive(Default)]
struct Jobs<'a> {
    nodes: Vec<&'a Node>,
    /// The latest job for each operator name and list of constant inputs.
    latest: HashMap<(&'a str, Vec<Option<Value>>), usize>,
}

impl<'a> Jobs<'a> {
    fn add(&mut self, node: &'a Node, values: &Values) -> Option<usize> {
        let constant = |&input: &Value| values[input].constant.as_ref().map(|_| input);
        let key = (node.operator()?.name(), node.inputs.iter().map(constant).collect());
        // Operators cannot be compared, but their `Debug` text shows all their fields.
        let describe = |node: &Node| format!("{:?}", node.action);
        let has_weights = node.inputs.iter().filter_map(constant).any(|input| {
            values[input].fact.element_count().known().is_some_and(|count| count > 1024)
        });
        let twin = self.latest.get(&key).copied().filter(|_| has_weights);
        twin.filter(|&job| describe(self.nodes[job]) == describe(node)).or_else(|| {
            self.latest.insert(key, self.nodes.len());
            self.nodes.push(node);
            Some(self.nodes.len() - 1)
        })
    }

    fn run(&self, values: &Values, cpu: &Cpu) -> Result<Vec<Option<Bound>>> {
        let (budget, interrupt) = (Budget::current(), Interrupt::current().unwrap_or_default());
        let one_thread = Cpu::serial().with_isa(cpu.isa());
        let bind = |node: &Node| {
            Interrupt::check()?;
            let constants: Vec<_> =
                node.inputs.iter().map(|&it| values[it].constant.as_ref()).collect();
            let facts: Vec<_> = node.inputs.iter().map(|&it| values[it].fact.clone()).collect();
            let bound = node.operator().map_or(Ok(None), |it| {
                catching_panics(|| it.bind(&facts, &constants, &one_thread))
            });
            bound.map_err(|error| error.in_node(&node.name, node.operator_name()))
        };
        let results: Vec<_> = self.nodes.iter().map(|_| OnceLock::new()).collect();
        let run_job = |job: usize| {
            results[job].get_or_init(|| budget.scope(|| interrupt.scope(|| bind(self.nodes[job]))));
        };
        // Starting the pool's threads costs more than packing a small model does.
        let inputs = self.nodes.iter().flat_map(|node| &node.inputs);
        let has_large_weight = inputs
            .filter_map(|&it| values[it].constant.as_ref())
            .any(|weight| weight.shape().iter().product::<usize>() > 1 << 16);
        if has_large_weight { cpu } else { &one_thread }.for_each_index(results.len(), &run_job);
        results.into_iter().map(|result| result.into_inner().unwrap_or(Ok(None))).collect()
    }
}
