//! The second half of a transposed convolution, for when its products are made elsewhere.

use tenrun_graph::{Context, Fact, Facts, Operator, Result, ensure};
use tenrun_ops::ConvTranspose;
use tenrun_ops::internals::{OnCpu, kernel_window};
use tenrun_tensor::{DType, Shape, Tensor};

/// Takes `[shares, sizes]`, and adds each share to the pixel that its tap falls on. Each input pixel's
/// shares are laid out as tap, channel.
#[derive(Clone, Debug, PartialEq)]
pub struct OverlapAdd {
    /// Has one group, and no activation.
    pub layer: ConvTranspose,
    /// The shape of its weights.
    pub kernel: Shape,
}

impl Operator for OverlapAdd {
    fn infer(&self, inputs: &Facts) -> Result<Vec<Fact>> {
        let [shares, _] = inputs.exactly()?;
        let mut dims = self.layer.window.dims_of(shares, "the shares")?;
        let width: usize = self.kernel[..self.kernel.len() - 1].iter().product();
        let fits = shares.dtype == DType::F32 && dims[dims.len() - 1].may_equal(width);
        ensure!(fits, "takes {width} shares of float32 for each pixel, not {shares}");
        self.layer.resize(&mut dims, inputs.integers(1)?.as_deref(), self.kernel[0].into())?;
        Ok(vec![Fact::new(DType::F32, dims)])
    }

    fn evaluate(
        &self,
        inputs: &[&Tensor],
        outputs: &mut [Tensor],
        context: &mut Context,
    ) -> Result<()> {
        let (shares, image) = (inputs[0], &mut outputs[0]);
        let slides = self.layer.slides(shares.shape(), &self.kernel, image.shape());
        let window = kernel_window(image.shape()[0], &slides);
        let (shares, image) = (shares.as_slice()?, image.as_mut_slice()?);
        tenrun_kernels::overlap_add(&context.cpu(), &window, 1, self.kernel[0], shares, image);
        Ok(())
    }
}
