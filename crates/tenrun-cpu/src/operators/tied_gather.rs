use std::ops::Range;

use tenrun_graph::backend::WeightStore;
use tenrun_graph::{Constant, Context, Fact, Facts, Operator, Result, unsupported};
use tenrun_ops::Gather;
use tenrun_ops::internals::{Indices, OnCpu};
use tenrun_tensor::{Tensor, bf16, f16, match_types, pace};

use crate::packing::Weighted;
use crate::packing::matrix::{PackedMatrix, Source};

const ROWS: Gather = Gather { axis: 0, batch_axes: 0 };

/// Takes `[table, indices]`, and picks rows like [`Gather`], from a table that a product multiplies
/// by too. It reads the product's packed matrix, so that the table is in memory once.
#[derive(Clone, Copy, Debug)]
pub struct TiedGather;

impl TiedGather {
    /// The matrix whose columns are the rows of `table`, if it can be packed in the table's type.
    pub(crate) fn source(table: &Constant) -> Option<Source> {
        let source = Source::of(table, true).filter(|_| table.shape().len() == 2);
        source.filter(|source| source.dtype() == table.dtype())
    }
}

impl Operator for TiedGather {
    fn infer(&self, inputs: &Facts) -> Result<Vec<Fact>> {
        ROWS.infer(inputs)
    }

    fn evaluate(
        &self,
        inputs: &[&Tensor],
        outputs: &mut [Tensor],
        context: &mut Context,
    ) -> Result<()> {
        ROWS.evaluate(inputs, outputs, context)
    }
}

impl Weighted for TiedGather {
    type Packed = PackedMatrix;

    fn weights(&self, _: usize) -> Range<usize> {
        0..1
    }

    fn pack_weights(
        &self,
        weights: &[&Constant],
        _: &[Fact],
        store: &WeightStore,
    ) -> Result<Option<PackedMatrix>> {
        Self::source(weights[0]).map(|source| source.pack(store)).transpose()
    }

    fn evaluate_with(
        &self,
        weights: &PackedMatrix,
        inputs: &[&Tensor],
        outputs: &mut [Tensor],
        context: &mut Context,
    ) -> Result<()> {
        let (PackedMatrix { depth, columns, values }, cpu) = (weights, context.cpu());
        let indices = Indices::of(inputs[0])?;
        match_types!(values.dtype(), [f32, f16, bf16, f64, i32, i64], T => {
            for (at, row) in outputs[0].as_mut_slice::<T>()?.chunks_mut(*depth).enumerate() {
                pace(*depth)?;
                let column = indices.within(at, *columns)?;
                tenrun_kernels::unpack_column(&cpu, values.as_slice()?, *columns, column, row);
            }
            Ok(())
        }, _ => Err(unsupported!("cannot unpack {}", values.dtype())))
    }
}
