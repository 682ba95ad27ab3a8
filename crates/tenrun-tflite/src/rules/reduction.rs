//! Operators that combine the elements along axes.

use super::prelude::*;

pub fn rules() -> Rules {
    vec![
        one("SUM", |it| reduce(it, Reduction::Sum)),
        one("MEAN", |it| reduce(it, Reduction::Mean)),
        one("REDUCE_PROD", |it| reduce(it, Reduction::Product)),
        one("REDUCE_MAX", |it| reduce(it, Reduction::Max)),
        one("REDUCE_MIN", |it| reduce(it, Reduction::Min)),
        one("REDUCE_ANY", |it| reduce(it, Reduction::Max)),
        one("REDUCE_ALL", |it| reduce(it, Reduction::Min)),
        one("ARG_MAX", |it| position_of(it, Extreme::Max)),
        one("ARG_MIN", |it| position_of(it, Extreme::Min)),
        many("TOPK_V2", greatest),
        one("CUMSUM", running_sum),
        one("SEGMENT_SUM", |it| by_segment(it, Reduction::Sum)),
        one("UNSORTED_SEGMENT_SUM", |it| by_segment(it, Reduction::Sum)),
        one("UNSORTED_SEGMENT_PROD", |it| by_segment(it, Reduction::Product)),
        one("UNSORTED_SEGMENT_MAX", |it| by_segment(it, Reduction::Max)),
        one("UNSORTED_SEGMENT_MIN", |it| by_segment(it, Reduction::Min)),
    ]
}

fn reduce(node: &Node, reduction: Reduction) -> Result<Value> {
    let options::Reducer { keep_dims } = node.options()?;
    let mut axes = node.vector(1)?;
    // An axis may be named twice, and a scalar ignores all.
    if let Some(mut known) = node.known_ints(axes) {
        let rank = node.rank_of(0)? as i64;
        known.retain(|_| rank > 0);
        known.iter_mut().filter(|axis| (-rank..0).contains(*axis)).for_each(|axis| *axis += rank);
        known.sort_unstable();
        known.dedup();
        axes = node.ints(&known);
    }
    node.apply(Reduce { reduction, keep_axes: keep_dims }, &[node.real(0)?, axes])
}

fn position_of(node: &Node, extreme: Extreme) -> Result<Value> {
    let operator = ArgReduce { extreme, last_wins: false, keep_axis: false };
    node.as_output(node.apply(operator, &node.raws::<2>()?)?, 0)
}

fn greatest(node: &Node) -> Result<Vec<Value>> {
    let found = node.apply_many(TopK { axis: -1, extreme: Extreme::Max }, &node.raws::<2>()?)?;
    Ok(vec![found[0], node.as_output(found[1], 1)?])
}

fn running_sum(node: &Node) -> Result<Value> {
    let options::Cumsum { exclusive, reverse } = node.options()?;
    let operator = CumulativeReduce { reduction: Reduction::Sum, exclusive, reverse };
    node.apply(operator, &[node.real(0)?, node.raw(1)?])
}

fn by_segment(node: &Node, reduction: Reduction) -> Result<Value> {
    compose::segment_reduce(node, reduction, node.real(0)?, node.raw(1)?, node.optional_real(2)?)
}
