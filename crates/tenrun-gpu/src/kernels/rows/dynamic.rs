//! Dynamic quantization: the range of a tensor, the scale and zero point for it, and then its levels.

use tenrun_graph::Result;
use tenrun_graph::backend::Session;
use tenrun_ops::internals::AxisSplit;
use tenrun_ops::{DynamicQuantize, Quantize};
use tenrun_tensor::DType;

use super::How;
use super::reduce::sweep;
use crate::kernels::{Call, Kernel, elementwise};
use crate::shader::{Launch, source};

impl Kernel for DynamicQuantize {
    fn record(&self, Call { session, inputs, outputs }: Call) -> Result<()> {
        let (x, range) = (inputs[0], session.allocate(DType::F32, &[2].into())?);
        sweep(session, How::Range, x, AxisSplit { outer: 1, len: x.len(), inner: 1 }, 1, &range)?;
        let mut launch = Launch::new("dynamic scale");
        launch
            .input("range", &range)
            .output("scale", "f32", &outputs[1])
            .output("zero_point", "i32", &outputs[2])
            .source(source!("kernels/math.wgsl"))
            .source(source!("kernels/rows/dynamic.wgsl"))
            .groups(1, 1);
        session.launch(&launch)?;
        elementwise::apply(
            session,
            Quantize::default(),
            &[x, &outputs[1], &outputs[2]],
            &outputs[0],
        )
    }
}
