//! Resizing, one axis after another. The host works out which inputs make up each output, so they
//! are exactly the CPU's, and keeps those tables on the device while the shapes stay.

use std::sync::{Arc, Mutex};

use tenrun_graph::Result;
use tenrun_graph::backend::Session;
use tenrun_ops::internals::{AxisSplit, AxisTaps};
use tenrun_ops::{Coordinates, Interpolation, Resize};
use tenrun_tensor::{DType, Shape, Tensor};

use super::{Call, Candidate, Choice, Kernel, require};
use crate::device::locked;
use crate::session::GpuSession;
use crate::shader::{Launch, source};

struct Resizing {
    resize: Resize,
    last: Mutex<Option<Tables>>,
}

/// For this shape and target, the taps along each axis.
type Tables = (Shape, Tensor, Arc<[AxisTaps]>);

pub(super) fn choose(candidate: &Candidate) -> Option<Choice> {
    let resize = candidate.operator::<Resize>()?;
    let is_nearest = matches!(resize.interpolation, Interpolation::Nearest(_));
    let fits = require(!matches!(resize.coordinates, Coordinates::Crop { .. }), "it crops")
        .and_then(|()| if is_nearest { Ok(()) } else { candidate.takes_floats() });
    Some(fits.map(|()| Box::new(Resizing { resize, last: Mutex::default() }) as _))
}

impl Resizing {
    fn tables(&self, session: &mut GpuSession, inputs: &[&Tensor]) -> Result<Arc<[AxisTaps]>> {
        let (shape, target) = (inputs[0].shape(), inputs[1]);
        if let Some((.., tables)) =
            locked(&self.last).as_ref().filter(|it| (&it.0, &it.1) == (shape, target))
        {
            return Ok(tables.clone());
        }
        let upload = |AxisTaps { axis, indices, weights }| {
            session.traffic().transfers += 2;
            let indices = session.keep(&indices.cast(DType::I32)?)?;
            Ok(AxisTaps { axis, indices, weights: session.keep(&weights.cast(DType::F32)?)? })
        };
        let tables: Arc<[_]> =
            self.resize.passes(inputs)?.into_iter().map(upload).collect::<Result<_>>()?;
        *locked(&self.last) = Some((shape.clone(), target.clone(), tables.clone()));
        Ok(tables)
    }
}

impl Kernel for Resizing {
    fn host_inputs(&self) -> &[usize] {
        &[1, 2]
    }

    fn record(&self, Call { session, inputs, outputs }: Call) -> Result<()> {
        let (tables, mut x) = (self.tables(session, inputs)?, inputs[0].clone());
        for AxisTaps { axis, indices, weights } in tables.iter() {
            let (split, mut shape) =
                (AxisSplit::around(x.shape(), *axis..axis + 1), x.shape().clone());
            let (outputs, taps) = (indices.shape()[0], indices.shape()[1]);
            shape[*axis] = outputs;
            let y = session.allocate(x.dtype(), &shape)?;
            let mut launch = Launch::new("resize");
            launch
                .input("x", &x)
                .input("indices", indices)
                .numbers("sizes", [split.inner, outputs, split.len, taps]);
            match taps {
                1 => launch.source(source!("kernels/resize_nearest.wgsl")),
                _ => launch.input("weights", weights).source(source!("kernels/resize.wgsl")),
            };
            session.launch(launch.for_each_element(&y, taps)?)?;
            x = y;
        }
        outputs[0] = x;
        Ok(())
    }
}
