//! Describes attention's tensors to the kernel, where they lie.

use bytemuck::Pod;
use smallvec::SmallVec;
use tenrun_kernels::attention::{Attention as Call, Cache, Grid, Mask, Sizes};

use super::{Attention, Extra, Order};
use crate::support::*;

impl Attention {
    /// Has `compute` fill the output from a description of the inputs.
    pub(super) fn attend<T: Real + Pod>(
        &self,
        inputs: &[&Tensor],
        output: &mut Tensor,
        compute: impl FnOnce(&Call<'_, T>, &mut [T]) -> Result<()>,
    ) -> Result<()> {
        let (sizes, output) = (self.sizes(inputs, output.shape()), output.as_mut_slice()?);
        if sizes.keys == 0 {
            output.fill(T::default());
            return Ok(());
        }
        let masks = self.extras_in(inputs).filter(|(extra, _)| extra.is_mask());
        let masks = masks.map(mask).collect::<Result<SmallVec<[_; 4]>>>()?;
        let repeats =
            |extra| self.position(extra).map_or(Ok(1), |at| to_size(integer(inputs[at])?));
        let repeats = [repeats(Extra::KeyRepeats)?, repeats(Extra::ValueRepeats)?];
        let with_cache = |cache: Cache<'_, T>| {
            let call = Call {
                sizes,
                queries: contiguous(inputs[0], self.orders[0])?,
                cache,
                scale: *inputs[3].item()?,
                softcap: self.softcap,
                masks: &masks,
                band: self.band,
                starts: self.entries(inputs, Extra::Starts)?,
                lengths: self.entries(inputs, Extra::Lengths)?,
                sinks: self.entries(inputs, Extra::Sinks)?,
                hidden: self.hidden,
                blind: self.blind,
            };
            compute(&call, output)
        };
        match inputs[1].dtype() {
            DType::F16 => self.read_cache(inputs, repeats, |it| with_cache(Cache::Halves(it))),
            _ => self.read_cache(inputs, repeats, |it| with_cache(Cache::Plain(it))),
        }
    }

    fn read_cache<T: Pod>(
        &self,
        inputs: &[&Tensor],
        repeats: [usize; 2],
        read: impl FnOnce([Grid<'_, T>; 2]) -> Result<()>,
    ) -> Result<()> {
        read_spaced(inputs[1], self.orders[1], |keys| {
            read_spaced(inputs[2], self.orders[2], |values| {
                read([Grid { repeats: repeats[0], ..keys }, Grid { repeats: repeats[1], ..values }])
            })
        })
    }

    fn sizes(&self, inputs: &[&Tensor], output: &[usize]) -> Sizes {
        let [batch, queries, heads, value_depth] = [0, 1, 2, 3].map(|axis| output[axis]);
        let short_masks =
            self.extras_in(inputs).filter(|it| self.has_short_masks && it.0.is_mask());
        let widths = short_masks.filter_map(|(_, mask)| mask.shape().last().copied());
        let keys = widths.fold(inputs[2].shape()[self.orders[2][2]], usize::min);
        Sizes { batch, heads, queries, keys, depth: inputs[0].shape()[3], value_depth }
    }

    /// The elements of an extra, or none if it is not there.
    fn entries<'a, T: Element>(&self, inputs: &[&'a Tensor], extra: Extra) -> Result<&'a [T]> {
        Ok(self.position(extra).map_or(Ok(&[][..]), |at| inputs[at].as_slice())?)
    }
}

fn mask<'a, T: Element>((extra, tensor): (Extra, &&'a Tensor)) -> Result<Mask<'a, T>> {
    const UPRIGHT: Order = [0, 1, 2, 3];
    Ok(match extra {
        Extra::Bias => Mask::Added(contiguous(tensor, UPRIGHT)?),
        Extra::HidingBias => Mask::AddedOrHiding(contiguous(tensor, UPRIGHT)?),
        _ => Mask::Flags(contiguous(tensor, UPRIGHT)?, extra == Extra::Visible),
    })
}

fn contiguous<T: Element>(tensor: &Tensor, order: Order) -> Result<Grid<'_, T>> {
    let mut shape = [1; 4];
    shape[4 - tensor.rank()..].copy_from_slice(tensor.shape());
    Ok(grid(tensor.as_slice()?, shape, None, order))
}

/// Lends keys or values without a copy, though a cache has room to grow between its rows.
fn read_spaced<T: Pod>(
    tensor: &Tensor,
    order: Order,
    read: impl FnOnce(Grid<'_, T>) -> Result<()>,
) -> Result<()> {
    let (shape, axis) = ([0, 1, 2, 3].map(|axis| tensor.shape()[axis]), tensor.growing_axis());
    tensor.read_rows(axis.unwrap_or(0), |bytes, row_bytes| {
        let values = if bytes.is_empty() { &[] } else { bytemuck::cast_slice(bytes) };
        read(grid(values, shape, axis.map(|axis| (axis, row_bytes / size_of::<T>())), order))
    })?
}

/// `spacing` is an axis, and the distance between the rows that the axes before it count.
fn grid<T>(
    values: &[T],
    shape: [usize; 4],
    spacing: Option<(usize, usize)>,
    order: Order,
) -> Grid<'_, T> {
    let mut steps = [1usize; 4];
    for axis in (1..4).rev() {
        let spaced = spacing.filter(|it| it.0 == axis).map(|it| it.1);
        steps[axis - 1] = spaced.unwrap_or(steps[axis].saturating_mul(shape[axis]));
    }
    let strides = order.map(|axis| if shape[axis] == 1 { 0 } else { steps[axis] });
    Grid { values, strides, repeats: 1 }
}
