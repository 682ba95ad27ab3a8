//! The last step before a graph runs: each node gets the operator of its back end.

use std::sync::OnceLock;

use tenrun_graph::backend::{Bound, WeightStore};
use tenrun_graph::ir::{Action, Node, Place, Values};
use tenrun_graph::{Graph, Result, ThreadPool, catching_panics};
use tenrun_tensor::{Budget, Interrupt};
use tenrun_threads::Threads;

use crate::{Backends, CpuStep, placement, transfers};

/// Starting the pool's threads costs more than packing smaller weights does.
const LARGE_WEIGHT: usize = 1 << 16;

/// Lets the back ends absorb constant inputs, in parallel, and adds the transfers between them.
///
/// If there is a device, it gives what stays on the CPU.
pub fn bind(
    graph: &mut Graph,
    backends: Backends,
    weights: &WeightStore,
    pool: &ThreadPool,
) -> Result<Vec<CpuStep>> {
    let _span = tracing::debug_span!("pass", name = "pack weights").entered();
    let on_cpu = backends.device.map(|device| placement::return_unsupported(graph, device));
    let mut nodes = Vec::new();
    graph.blocks().for_each(|block| block.visit(&mut |node| nodes.push(node)));
    let mut results = bind_all(&nodes, &graph.values, backends, weights, pool)?.into_iter();
    for block in graph.blocks_mut() {
        block.visit_mut(&mut |node| {
            if let Some(Bound { operator, inputs }) = results.next().flatten() {
                node.inputs = inputs.iter().map(|&input| node.inputs[input]).collect();
                node.action = Action::Compute(operator);
            }
        });
    }
    backends.device.map_or(Ok(()), |device| transfers::insert(graph, device))?;
    Ok(on_cpu.unwrap_or_default())
}

fn bind_all(
    nodes: &[&Node],
    values: &Values,
    backends: Backends,
    weights: &WeightStore,
    pool: &ThreadPool,
) -> Result<Vec<Option<Bound>>> {
    let (budget, interrupt) = (Budget::current(), Interrupt::current().unwrap_or_default());
    let bind = |node: &Node| {
        Interrupt::check()?;
        let backend = backends.device.filter(|_| node.place == Place::Device);
        catching_panics(|| backend.unwrap_or(backends.host).bind(node, values, weights))
            .map_err(|error| error.in_node(&node.name, node.operator_name()))
    };
    let inputs = nodes.iter().flat_map(|node| &node.inputs);
    let mut constants = inputs.filter_map(|&input| values[input].constant.as_ref());
    let is_large = constants.any(|it| it.shape().iter().product::<usize>() > LARGE_WEIGHT);
    let threads = if is_large { Threads::of(pool) } else { Threads::SERIAL };

    let results = Vec::from_iter(nodes.iter().map(|_| OnceLock::new()));
    threads.run(nodes.len(), &|at, _| {
        results[at].get_or_init(|| budget.scope(|| interrupt.scope(|| bind(nodes[at]))));
    });
    // A kernel that was stopped has left garbage.
    Interrupt::check()?;
    results.into_iter().map(|result| result.into_inner().unwrap_or(Ok(None))).collect()
}
