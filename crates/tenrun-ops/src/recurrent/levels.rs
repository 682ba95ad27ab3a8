use tenrun_kernels::integer::{Input, Output};
use tenrun_kernels::{Cpu, Epilogue, Window};

use crate::quantization::weights::{IntegerWeights, Product};
use crate::support::*;
use crate::{MatMul, Unary};

/// Recurrent weights of 8 bits. Each row of the state is rounded to 8 bits to meet them.
#[derive(Clone, Debug)]
pub struct RecurrentLevels {
    /// Packed for [`PRODUCT`](Self::PRODUCT).
    pub weights: IntegerWeights,
    /// One for each gate value.
    pub scales: Tensor,
}

impl RecurrentLevels {
    /// How the weights are applied.
    pub const PRODUCT: Product =
        Product::Dense(MatMul { transpose_b: true, activation: Unary::Identity });

    pub(super) fn scratch_len(&self, cpu: &Cpu, batch: usize) -> usize {
        self.weights.scratch_len(cpu, &Window::of_rows(batch))
    }

    /// `output = rows @ self + bias`, where the bias may be empty.
    pub(super) fn multiply(
        &self,
        cpu: &Cpu,
        [rows, bias]: [&[f32]; 2],
        scratch: &mut [f32],
        output: &mut [f32],
    ) -> Result<()> {
        let left =
            (&Window::of_rows(output.len() / self.weights.channels), Input::RoundedFloats(rows));
        let epilogue =
            Epilogue { bias: Some(bias).filter(|bias| !bias.is_empty()), ..Epilogue::default() };
        self.weights.run(
            cpu,
            left,
            self.scales.as_slice()?,
            epilogue,
            scratch,
            Output::Floats(output),
        )
    }
}
