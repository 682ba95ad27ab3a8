//! Counts on the device, so that positions and the masks made of them need no upload.

use tenrun_graph::Result;
use tenrun_ops::Range;
use tenrun_tensor::DType;

use crate::kernels::{Call, Candidate, Choice, Kernel, require};
use crate::shader::{Launch, source};

pub(super) fn choose(candidate: &Candidate) -> Option<Choice> {
    let (range, dtype) = (candidate.operator::<Range>()?, candidate.fact(0).dtype);
    let fits = matches!(dtype, DType::I32 | DType::I64 | DType::F32);
    Some(require(fits, format_args!("it counts in {dtype}")).map(|()| Box::new(range) as _))
}

impl Kernel for Range {
    fn host_inputs(&self) -> &[usize] {
        &[0, 1, 2]
    }

    fn record(&self, Call { session, inputs, outputs }: Call) -> Result<()> {
        let mut launch = Launch::new("range");
        launch
            .input("start", inputs[0])
            .input("stride", inputs[2])
            .flag("IS_FLOAT", inputs[0].dtype().is_float())
            .source(source!("kernels/math.wgsl"))
            .source(source!("kernels/movement/range.wgsl"))
            .for_each_element(&outputs[0], 1)?;
        session.launch(&launch)
    }
}
