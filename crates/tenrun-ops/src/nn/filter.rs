use tenrun_kernels::{Convolution, Epilogue, Window};

use crate::support::*;

/// The weights of a convolution, laid out for a kernel.
#[derive(Clone, Debug)]
pub struct PackedFilter {
    /// The shape before packing.
    pub shape: Shape,
    /// The method that they suit.
    pub layout: Convolution,
    /// The numbers, which for the direct method may have 16 bits.
    pub packed: Tensor,
}

impl PackedFilter {
    /// Packs `weights`, which are `[output channels, spatial.., input channels / groups]`.
    pub fn new(layout: Convolution, weights: &Tensor, context: &mut Context) -> Result<Self> {
        let mut packed =
            context.allocate(DType::F32, &[layout.packed_len(&context.cpu())].into())?;
        layout.pack(&context.cpu(), weights.as_slice()?, packed.as_mut_slice()?);
        Ok(Self { shape: weights.shape().clone(), layout, packed })
    }

    pub(super) fn convolve(
        &self,
        window: &Window,
        x: &Tensor,
        epilogue: &Epilogue,
        output: &mut [f32],
        context: &mut Context,
    ) -> Result<()> {
        let (input, packed) = (x.as_slice()?, float_slice(&self.packed)?);
        let room = self.layout.scratch_len(&context.cpu(), window, packed.format());
        context.with_scratch(room, |cpu, scratch| {
            self.layout.run(cpu, window, input, packed, epilogue, scratch, output);
        })
    }
}
