//! Gathering and scattering of windows. Each vector of the indices is the start of one window.

use super::*;

pub fn gather(node: &Node) -> Result<Value> {
    let it: options::StableHloGather = node.options()?;
    let (x, rank) = (node.raw(0)?, node.rank_of(0)?);
    let starts = Starts::new(node, it.index_vector_dim, &it.start_index_map)?;
    let collapsed = distinct_axes(&it.collapsed_slice_dims, rank, "collapsed_slice_dims")?;
    let sizes = &it.slice_sizes;
    let fit = sizes.len() == rank && sizes.iter().all(|&size| size >= 0);
    ensure!(fit, "option slice_sizes is {sizes:?}, but the input has rank {rank}");

    // A window that would reach outside is moved in.
    let room = node.sub(node.shape_of(x)?, node.ints(sizes))?;
    let last = node.gather(room, node.ints(&it.start_index_map), 0)?;
    let starts = Starts { values: node.min(node.max(starts.values, 0)?, last)?, ..starts };
    let depth = starts.depth();
    let coordinates = starts.coordinates(node, node.ints(&sizes[..depth]), depth)?;
    let trim = |x, axis: usize| node.slice(x, axis as i64, 0, sizes[axis]);
    let trimmed = (depth..rank).try_fold(x, trim)?;
    let mut picked = node.apply(GatherNd { batch_axes: 0 }, &[trimmed, coordinates])?;
    if !collapsed.is_empty() {
        picked = node.squeeze(picked, &starts.after_batch(&collapsed))?;
    }
    let order = starts.windows_last(&it.offset_dims, rank - collapsed.len(), "offset_dims")?;
    let mut inverse = vec![0; order.len()];
    order.iter().enumerate().for_each(|(position, &axis)| inverse[axis] = position);
    node.transpose(picked, &inverse)
}

pub fn scatter(node: &Node) -> Result<Value> {
    let it: options::StableHloScatter = node.options()?;
    let reduction = reduction_of(node, it.update_computation_subgraph)?;
    let read = |input| if reduction.is_some() { node.real(input) } else { node.raw(input) };
    let (x, rank) = (read(0)?, node.rank_of(0)?);
    let starts = Starts::new(node, it.index_vector_dim, &it.scatter_dims_to_operand_dims)?;
    let inserted = distinct_axes(&it.inserted_window_dims, rank, "inserted_window_dims")?;
    let windows = &it.update_window_dims;
    let order = starts.windows_last(windows, rank - inserted.len(), "update_window_dims")?;
    let updates = node.transpose(read(2)?, &order)?;
    let updates = node.unsqueeze(updates, &starts.after_batch(&inserted))?;

    // The last axes need no coordinates if each window spans them.
    let (mut depth, mut windows) = (rank, windows.iter());
    while depth > starts.depth()
        && !inserted.contains(&(depth - 1))
        && let (Some(size), Some(&window)) = (node.size(0, depth - 1)?, windows.next_back())
        && node.size(2, window as usize)? == Some(size)
    {
        depth -= 1;
    }
    let batch = starts.batch_rank as i64;
    let sizes = node.slice(node.shape_of(updates)?, 0, batch, batch + depth as i64)?;
    let coordinates = starts.coordinates(node, sizes, depth)?;

    // Elements that would land outside are dropped.
    let bounds = node.slice(node.shape_of(x)?, 0, 0, depth as i64)?;
    let is_inside = node.binary(
        Binary::And,
        node.binary(Compare::GreaterOrEqual, coordinates, 0)?,
        node.binary(Compare::Less, coordinates, bounds)?,
    )?;
    let kept = node.apply(NonZero, &[node.reduce(Reduction::Min, is_inside, &[-1], false)?])?;
    let keep = |all| node.apply(GatherNd { batch_axes: 0 }, &[all, kept]);
    let reduction = reduction.map(|it| on_type(it, node.dtype(x)));
    node.apply(ScatterNd { reduction }, &[x, keep(coordinates)?, keep(updates)?])
}

/// Where the windows begin.
struct Starts {
    /// The batch axes, and then one with an index for each of `axes`.
    values: Value,
    batch_rank: usize,
    axes: Vec<usize>,
}

impl Starts {
    fn new(node: &Node, vector_axis: i64, axes: &[i64]) -> Result<Self> {
        ensure!(node.rank_of(0)? > 0, "a scalar cannot be indexed");
        let axes = distinct_axes(axes, node.rank_of(0)?, "the map from indices to axes")?;
        let (indices, rank) = (node.cast(node.raw(1)?, DType::I64)?, node.rank_of(1)?);
        let (values, batch_rank) = match usize::try_from(vector_axis) {
            Ok(axis) if axis == rank => (node.unsqueeze(indices, &[-1])?, rank),
            Ok(axis) if axis < rank => {
                let order = Vec::from_iter((0..rank).filter(|&it| it != axis).chain([axis]));
                (node.transpose(indices, &order)?, rank - 1)
            }
            _ => return Err(invalid!("index_vector_dim is {vector_axis}, in rank {rank}")),
        };
        // This refuses vectors of another length.
        let sizes = [vec![0; batch_rank], vec![axes.len() as i64]].concat();
        Ok(Self { values: node.reshape(values, &sizes)?, batch_rank, axes })
    }

    /// How many leading axes of the input hold all that are indexed.
    fn depth(&self) -> usize {
        self.axes.iter().max().map_or(1, |last| last + 1)
    }

    fn after_batch(&self, axes: &[usize]) -> Vec<i64> {
        axes.iter().map(|axis| (self.batch_rank + axis) as i64).collect()
    }

    /// The permutation that puts the batch axes before the `count` axes of `windows`.
    fn windows_last(&self, windows: &[i64], count: usize, role: &str) -> Result<Vec<usize>> {
        ensure!(windows.len() == count, "{role} is {windows:?}, but a window has {count} axes");
        let rank = self.batch_rank + count;
        let windows = distinct_axes(windows, rank, role)?;
        Ok((0..rank).filter(|axis| !windows.contains(axis)).chain(windows.clone()).collect())
    }

    /// Each element's place along the input's first `depth` axes, for windows of these `sizes`.
    /// The result has the batch axes, the window's, and one of size `depth`.
    fn coordinates(&self, node: &Node, sizes: Value, depth: usize) -> Result<Value> {
        let batch_shape = node.slice(node.shape_of(self.values)?, 0, 0, -1)?;
        let shape = node.concat(&[batch_shape, sizes], 0)?;
        let along = |axis: usize| {
            let size = node.slice(sizes, 0, axis as i64, axis as i64 + 1)?;
            let later_axes = Vec::from_iter(1..(depth - axis) as i64);
            let mut places = node.unsqueeze(steps_below(node, size, 1)?, &later_axes)?;
            if let Some(index) = self.axes.iter().position(|&it| it == axis) {
                let start = node.slice(self.values, -1, index as i64, index as i64 + 1)?;
                let window_axes = self.after_batch(&Vec::from_iter(1..depth));
                places = node.add(node.unsqueeze(start, &window_axes)?, places)?;
            }
            node.expand(places, shape)
        };
        compose::stack(node, &(0..depth).map(along).collect::<Result<Vec<_>>>()?, -1)
    }
}

fn distinct_axes(axes: &[i64], rank: usize, role: &str) -> Result<Vec<usize>> {
    let mut checked = Vec::new();
    for &axis in axes {
        match usize::try_from(axis) {
            Ok(axis) if axis < rank && !checked.contains(&axis) => checked.push(axis),
            _ => return Err(invalid!("{role} repeats axis {axis}, or rank {rank} lacks it")),
        }
    }
    Ok(checked)
}
