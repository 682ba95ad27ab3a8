//! Matrix products and convolutions, on floats or with exact integer sums.
//!
//! All are one product of a *left* operand, with a row for each pixel, by a *right* one, with a column
//! for each channel. The shader is put together from one file of each line:
//!
//! | Part | Files |
//! |---|---|
//! | where a row's elements are | `dense.wgsl`, `windowed.wgsl` |
//! | the arithmetic, and the left operand's type | `floats.wgsl`, `integers.wgsl` |
//! | the right operand's form | `plain.wgsl`, `blocked.wgsl`, or that in `integers.wgsl` |
//! | the loops | `tiles.wgsl`, `matrices.wgsl` |
//! | what follows a sum | `epilogue.wgsl` |
//!
//! A *step* is four elements of the depth, or sixteen bytes. Groups with few channels, as in a
//! depthwise convolution, have nothing to share between threads, and go to `direct.wgsl`.

mod geometry;
mod launch;
mod packing;
mod recognition;
mod variants;

use std::ops::Range;
use std::sync::Arc;

pub(super) use recognition::choose;
use tenrun_graph::Result;
use tenrun_graph::backend::{Session, WeightStore};
use tenrun_ops::{Binary, Encoding, Quantize, Unary};
use tenrun_tensor::{DType, Tensor};

use self::geometry::{Geometry, Kind};
use self::launch::{Epilogue, Operands};
use self::packing::{Packed, Source};
use super::{Call, Kernel, elementwise};
use crate::device::Gpu;

struct Layer {
    kind: Kind,
    weights: Weights,
    /// Where the constant weights are among the node's inputs.
    absorbed: Range<usize>,
    /// Where the others are, once those have gone.
    positions: Positions,
    host_inputs: Vec<usize>,
    activation: Unary,
    output: Option<Encoding>,
}

enum Weights {
    /// They are the second input of each call.
    Computed,
    Constant(Source),
    Packed(Packed),
}

/// The first input is the left operand.
#[derive(Clone, Copy, Default)]
struct Positions {
    /// The weights' scales, and after them the left operand's scale.
    scales: Option<usize>,
    /// The left operand's zero point, if it has levels.
    zero_point: Option<usize>,
    /// The bias, and after it the residual. There may be neither.
    addends: usize,
}

impl Kernel for Layer {
    fn host_inputs(&self) -> &[usize] {
        &self.host_inputs
    }

    fn weights(&self) -> Range<usize> {
        self.absorbed.clone()
    }

    fn absorb(&mut self, gpu: &Arc<Gpu>, store: &WeightStore) -> Result<()> {
        if let Weights::Constant(source) = &self.weights {
            self.weights = Weights::Packed(source.pack(gpu, store)?);
            self.host_inputs.iter_mut().for_each(|input| *input -= self.absorbed.len());
        }
        Ok(())
    }

    fn record(&self, Call { session, inputs, outputs }: Call) -> Result<()> {
        let (geometry, y) = (self.geometry(inputs, &outputs[0])?, &outputs[0]);
        let (Positions { scales, zero_point, addends }, packed) = (self.positions, self.packed());
        let operands = Operands { inputs, packed, zero_point: zero_point.map(|at| inputs[at]) };
        let (bias, residual) = (inputs.get(addends).copied(), inputs.get(addends + 1).copied());
        let scales = scales.map(|at| [inputs[at], inputs[at + 1]]);
        let epilogue =
            Epilogue { scales, bias, residual, activation: self.activation, output: self.output };
        // A thread writes whole words, and reads the residual where it writes.
        let fits = geometry.result.element_count()? == y.len()
            && residual.is_none_or(|residual| residual.len() == y.len())
            && (self.output.is_none() || geometry.writes_quads());
        if fits {
            return launch::record(session, &geometry, &operands, &epilogue, y);
        }

        let mut value = session.allocate(DType::F32, &geometry.result)?;
        let bare =
            Epilogue { residual: None, activation: Unary::Identity, output: None, ..epilogue };
        launch::record(session, &geometry, &operands, &bare, &value)?;
        if let Some(residual) = residual {
            let sum = session.allocate(DType::F32, y.shape())?;
            elementwise::apply(session, Binary::Add, &[&value, residual], &sum)?;
            value = sum;
        }
        let Some(Encoding { scale, zero_point, .. }) = self.output else {
            return elementwise::apply(session, self.activation, &[&value], y);
        };
        let activated = session.allocate(DType::F32, y.shape())?;
        elementwise::apply(session, self.activation, &[&value], &activated)?;
        let zero_point = Tensor::scalar(zero_point).cast(y.dtype())?;
        elementwise::apply(
            session,
            Quantize::default(),
            &[&activated, &Tensor::scalar(scale), &zero_point],
            y,
        )
    }

    fn flops(&self, inputs: &[&Tensor], outputs: &[Tensor]) -> Option<u64> {
        Some(2 * outputs[0].len() as u64 * self.geometry(inputs, &outputs[0]).ok()?.depth as u64)
    }
}

impl Layer {
    fn packed(&self) -> Option<&Packed> {
        if let Weights::Packed(packed) = &self.weights { Some(packed) } else { None }
    }

    fn geometry(&self, inputs: &[&Tensor], y: &Tensor) -> Result<Geometry> {
        let weights = self.packed().map_or_else(|| inputs[1].shape(), |packed| &packed.shape);
        self.kind.geometry(inputs[0].shape(), weights, y.shape())
    }
}
