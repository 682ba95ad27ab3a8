//! Describes attention's tensors to the kernel, where they lie.

use bytemuck::Pod;
use smallvec::SmallVec;
use tenrun_kernels::attention::{Attention as Call, Grid, Mask, Sizes};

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
        read_cache(inputs[1], self.orders[1], |keys| {
            read_cache(inputs[2], self.orders[2], |values| {
                let call = Call {
                    sizes,
                    queries: contiguous(inputs[0], self.orders[0])?,
                    keys: Grid { repeats: repeats(Extra::KeyRepeats)?, ..keys },
                    values: Grid { repeats: repeats(Extra::ValueRepeats)?, ..values },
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
    Ok(grid(tensor.as_slice()?, shape, shape[2].saturating_mul(shape[3]), order))
}

/// Lends keys or values without a copy, though a cache has room between its heads.
fn read_cache<T: Pod>(
    tensor: &Tensor,
    order: Order,
    read: impl FnOnce(Grid<'_, T>) -> Result<()>,
) -> Result<()> {
    let shape = [0, 1, 2, 3].map(|axis| tensor.shape()[axis]);
    tensor.read_rows(2, |bytes, matrix_bytes| {
        let values = if bytes.is_empty() { &[] } else { bytemuck::cast_slice(bytes) };
        read(grid(values, shape, matrix_bytes / size_of::<T>(), order))
    })?
}

/// The matrices in the last two axes lie `step` elements apart.
fn grid<T>(values: &[T], shape: [usize; 4], step: usize, order: Order) -> Grid<'_, T> {
    let steps = [shape[1].saturating_mul(step), step, shape[3], 1];
    let strides = order.map(|axis| if shape[axis] == 1 { 0 } else { steps[axis] });
    Grid { values, strides, repeats: 1 }
}
