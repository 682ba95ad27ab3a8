use std::sync::Arc;

use tenrun_graph::{Bound, Constant};
use tenrun_kernels::integer::{Encoding, Input, Output};
use tenrun_kernels::{Cpu, Epilogue};

use super::encoding::level_type;
use super::weights::Weights;
use crate::nn::epilogue;
use crate::support::*;
use crate::{Product, Unary, encoding_of};

/// A convolution or dense layer on the integer kernels. It takes `[weights, their zero points, x,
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
        crate::is_byte(x) && input_count <= Self::RESIDUAL && self.activation.bounds().is_some()
    }

    /// The shape rule, given the inputs from `x` on.
    fn infer_with(&self, weights: &Fact, inputs: &[Fact]) -> Result<Vec<Fact>> {
        let [x, scales, scale, zero_point, addends @ ..] = inputs else {
            return Err(invalid!("needs {} inputs", Self::BIAS));
        };
        let gives_output =
            self.output.is_none() || self.can_give_bytes(x.dtype, Self::X + inputs.len());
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

    fn pack(&self, x: DType, weights: [&Tensor; 2], context: &mut Context) -> Result<Packed> {
        Ok(Packed {
            layer: self.clone(),
            weights: Weights::pack(
                &self.product,
                if x == DType::F32 { DType::U8 } else { x },
                weights,
                context,
            )?,
        })
    }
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
        self.infer_with(weights, &inputs[Self::X..])
    }

    fn evaluate(
        &self,
        inputs: &[&Tensor],
        outputs: &mut [Tensor],
        context: &mut Context,
    ) -> Result<()> {
        let packed = self.pack(inputs[Self::X].dtype(), [inputs[0], inputs[1]], context)?;
        packed.evaluate(&inputs[Self::X..], outputs, context)
    }

    fn bind(
        &self,
        inputs: &[Fact],
        constants: &[Option<&Constant>],
        cpu: &Cpu,
    ) -> Result<Option<Bound>> {
        let [Some(weights), Some(zero_points), ..] = constants else { return Ok(None) };
        let weights = [&weights.load()?, &zero_points.load()?];
        let packed = self.pack(inputs[Self::X].dtype, weights, &mut Context::new(cpu.clone()))?;
        Ok(Some(Bound { operator: Arc::new(packed), inputs: (Self::X..inputs.len()).collect() }))
    }
}

#[derive(Debug)]
struct Packed {
    layer: QuantizedLayer,
    weights: Weights,
}

impl Operator for Packed {
    fn name(&self) -> &str {
        self.layer.name()
    }

    fn infer(&self, inputs: &Facts) -> Result<Vec<Fact>> {
        self.layer.infer_with(&self.weights.fact, inputs)
    }

    fn evaluate(
        &self,
        inputs: &[&Tensor],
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
        let (Self { layer, weights }, scales) = (self, scales.as_slice()?);
        let (course, shape) = weights.course(x.shape())?;
        let multiply = |epilogue: &Epilogue, output: Output, context: &mut Context| {
            weights.multiply((&course, input), scales, *epilogue, output, context)
        };
        if let (Some(encoding), Some(activation)) = (layer.output, layer.activation.kernel()) {
            let bias = addends.first().map(|bias| bias.as_slice()).transpose()?;
            let epilogue = Epilogue { bias, activation, ..Epilogue::default() };
            return outputs[0].write_bytes(|bytes| {
                multiply(&epilogue, Output::Bytes(bytes, encoding), context)
            })?;
        }
        epilogue::fuse(
            (&shape, weights.channels()),
            addends,
            layer.activation,
            &mut outputs[0],
            context,
            &|epilogue, floats, context| multiply(epilogue, Output::Floats(floats), context),
        )
    }

    fn flops(&self, _: &[&Tensor], outputs: &[Tensor]) -> u64 {
        let depth = self.weights.shape.iter().product::<usize>() / self.weights.channels();
        2 * outputs[0].len() as u64 * depth as u64
    }
}
