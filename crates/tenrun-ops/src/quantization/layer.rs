use tenrun_kernels::Epilogue;
use tenrun_kernels::integer::{Combination, Encoding, Input, Output};

use super::encoding::level_type;
use super::weights::{IntegerWeights, Product};
use crate::nn::epilogue;
use crate::support::*;
use crate::{Unary, encoding_of, is_byte};

/// A convolution or dense layer with exact integer sums. It takes `[weights, their zero points, x,
/// the weights' scales, x's scale, x's zero point, bias?, residual?]`, and gives
/// `activation(product + bias + residual)`.
///
/// The weights have one scale and zero point, or one for each output channel. `x` has 8-bit levels,
/// or 16-bit levels whose zero point is 0. An `x` of floats passes [`RoundRows`](crate::RoundRows)
/// first, and needs neither scale nor zero point.
#[derive(Clone, Debug, PartialEq)]
pub struct QuantizedLayer {
    /// How the weights are applied.
    pub product: Product,
    /// Applied last.
    pub activation: Unary,
    /// The bytes to give instead of floats, if the layer [can](Self::can_give_bytes).
    pub output: Option<Encoding>,
}

impl QuantizedLayer {
    /// The position of `x` among the inputs.
    pub const X: usize = 2;
    /// The position of the weights' scales.
    pub const SCALES: usize = 3;
    /// The position of the bias.
    pub const BIAS: usize = 6;
    /// The position of the residual.
    pub const RESIDUAL: usize = 7;

    /// Whether the kernels can round the results for an `x` of this type to bytes.
    pub fn can_give_bytes(&self, x: DType, input_count: usize) -> bool {
        is_byte(x) && input_count <= Self::RESIDUAL && self.activation.bounds().is_some()
    }

    fn pack(
        &self,
        x: DType,
        weights: [&Tensor; 2],
        context: &mut Context,
    ) -> Result<IntegerWeights> {
        IntegerWeights::pack(&self.product, levels_of(x), weights, context)
    }

    /// The evaluation, given the inputs from `x` on. A layer that gives bytes may go on to combine
    /// them with a `residual` of the same shape.
    #[doc(hidden)]
    pub fn evaluate_packed(
        &self,
        weights: &IntegerWeights,
        inputs: &[&Tensor],
        residual: Option<(&Combination, &[u8])>,
        outputs: &mut [Tensor],
        context: &mut Context,
    ) -> Result<()> {
        let ([x, scales, scale, zero_point], addends) =
            ([0, 1, 2, 3].map(|at| inputs[at]), &inputs[4..]);
        let input = match (x.dtype(), encoding_of(scale, zero_point)) {
            (DType::F32, _) => Input::RoundedFloats(x.as_slice()?),
            (DType::I16, _) => Input::Words(x.as_slice()?, *scale.item()?),
            (dtype, Some(encoding)) if dtype == zero_point.dtype() => {
                Input::Bytes(x.as_bytes()?, encoding)
            }
            _ => {
                return Err(invalid!(
                    "the zero point {} does not suit {}",
                    Fact::of(zero_point),
                    Fact::of(x)
                ));
            }
        };
        let scales = scales.as_slice()?;
        let (course, shape) = self.product.course(x.shape(), &weights.shape)?;
        let multiply = |epilogue: &Epilogue, output: Output, context: &mut Context| {
            weights.multiply((&course, input), scales, *epilogue, output, context)
        };
        if let (Some(encoding), Some(activation)) = (self.output, self.activation.kernel()) {
            let bias = addends.first().map(|bias| bias.as_slice()).transpose()?;
            let epilogue = Epilogue { bias, activation, ..Epilogue::default() };
            return outputs[0].write_bytes(|bytes| {
                let output = match residual {
                    Some((how, residual)) => Output::Combined(bytes, how, residual),
                    None => Output::Bytes(bytes, encoding),
                };
                multiply(&epilogue, output, context)
            })?;
        }
        epilogue::fuse(
            (&shape, weights.channels),
            addends,
            self.activation,
            &mut outputs[0],
            context,
            &|epilogue, floats, context| multiply(epilogue, Output::Floats(floats), context),
        )
    }
}

/// The type that the kernels multiply, for an `x` of this one.
fn levels_of(x: DType) -> DType {
    if x == DType::F32 { DType::U8 } else { x }
}

fn check_per_channel(product: &Product, weights: &Fact, parameter: &Fact) -> Result<()> {
    let (count, channels) =
        (parameter.element_count(), axis_size(weights, product.output_axis() as i64)?);
    ensure!(
        count.may_equal(1) || count.may_equal(channels),
        "{parameter} does not match the channels of {weights}"
    );
    Ok(())
}

impl Operator for QuantizedLayer {
    fn name(&self) -> &str {
        match &self.product {
            Product::Conv(conv) if conv.groups > 1 => "QuantizedGroupedConv",
            Product::Conv(_) => "QuantizedConv",
            Product::Dense(_) => "QuantizedMatMul",
        }
    }

    fn infer(&self, inputs: &Facts) -> Result<Vec<Fact>> {
        let [weights, zero_points] = inputs.leading(Self::RESIDUAL + 1)?;
        check_same_type([weights, zero_points])?;
        check_per_channel(&self.product, weights, zero_points)?;
        let [x, scales, scale, zero_point, addends @ ..] = &inputs[Self::X..] else {
            return Err(invalid!("needs {} inputs", Self::BIAS));
        };
        let gives_output = self.output.is_none() || self.can_give_bytes(x.dtype, inputs.len());
        ensure!(
            self.product.suits(x.dtype, weights) && gives_output,
            "has no kernel for {x} and {weights}"
        );
        check_per_channel(&self.product, weights, scales)?;
        let are_single = [scale, zero_point].iter().all(|it| it.element_count().may_equal(1));
        ensure!(are_single, "{x} needs one scale and zero point, but has {scale} and {zero_point}");
        let operands = [x, weights].into_iter().chain(addends).map(|it| it.with_dtype(DType::F32));
        let result = self.product.operator().infer(&Facts::new(&Vec::from_iter(operands), &[]))?;
        Ok(vec![result[0].with_dtype(self.output.map_or(DType::F32, level_type))])
    }

    fn evaluate(
        &self,
        inputs: &[&Tensor],
        outputs: &mut [Tensor],
        context: &mut Context,
    ) -> Result<()> {
        let packed = self.pack(inputs[Self::X].dtype(), [inputs[0], inputs[1]], context)?;
        self.evaluate_packed(&packed, &inputs[Self::X..], None, outputs, context)
    }
}
