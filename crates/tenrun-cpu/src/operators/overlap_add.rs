//! The second half of a transposed convolution, for when its products are made elsewhere.

use tenrun_graph::{Context, Fact, Facts, Operator, Result, ensure};
use tenrun_kernels::{Epilogue, overlap_add};
use tenrun_ops::ConvTranspose;
use tenrun_ops::internals::{OnCpu, epilogue, kernel_window};
use tenrun_tensor::{DType, Shape, Tensor};

/// Takes `[shares, sizes, bias?]`, and adds each share to the pixel that its tap falls on. Each input pixel's
/// shares are laid out as tap, channel.
#[derive(Clone, Debug, PartialEq)]
pub struct OverlapAdd {
    /// Has one group.
    pub layer: ConvTranspose,
    /// The shape of its weights.
    pub kernel: Shape,
}

impl Operator for OverlapAdd {
    fn infer(&self, inputs: &Facts) -> Result<Vec<Fact>> {
        let [shares, _] = inputs.leading(3)?;
        let mut dims = self.layer.window.dims_of(shares, "the shares")?;
        let width: usize = self.kernel[..self.kernel.len() - 1].iter().product();
        let fits = shares.dtype == DType::F32 && dims[dims.len() - 1].may_equal(width);
        ensure!(fits, "takes {width} shares of float32 for each pixel, not {shares}");
        self.layer.resize(&mut dims, inputs.integers(1)?.as_deref(), self.kernel[0].into())?;
        epilogue::infer(Fact::new(DType::F32, dims), &inputs[2..])
    }

    fn evaluate(
        &self,
        inputs: &[&Tensor],
        outputs: &mut [Tensor],
        context: &mut Context,
    ) -> Result<()> {
        let (shares, shape) = (inputs[0].as_slice()?, outputs[0].shape().clone());
        let slides = self.layer.slides(inputs[0].shape(), &self.kernel, &shape);
        let (window, channels) = (kernel_window(shape[0], &slides), self.kernel[0]);
        let add = |epilogue: &Epilogue, image: &mut [f32], context: &mut Context| {
            overlap_add(&context.cpu(), &window, [1, channels], shares, epilogue, image);
            Ok(())
        };
        let (bias, activation) = (&inputs[2..], self.layer.activation);
        epilogue::fuse((&shape, channels), bias, activation, &mut outputs[0], context, &add)
    }
}
