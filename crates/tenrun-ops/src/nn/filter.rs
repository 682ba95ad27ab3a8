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

    /// Applies the weights to the pixels under `window`.
    pub fn convolve(
        &self,
        window: &Window,
        input: &[f32],
        epilogue: &Epilogue,
        output: &mut [f32],
        context: &mut Context,
    ) -> Result<()> {
        let packed = float_slice(&self.packed)?;
        let room = self.layout.scratch_len(&context.cpu(), window, packed.format());
        context.with_scratch(room, |cpu, scratch| {
            self.layout.run(cpu, window, input, packed, epilogue, scratch, output);
        })
    }
}
