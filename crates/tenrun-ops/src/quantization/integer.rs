//! Products of 8-bit integers less their zero points, as exact `int32` sums.

use tenrun_kernels::integer::{Encoding, Input, Output};

use super::weights::{IntegerWeights, Product};
use crate::support::*;
use crate::{Binary, Conv, MatMul, Unary, Window};

/// Takes `[a, b, zero point of a, zero point of b]`, and multiplies like [`MatMul`].
///
/// A zero point broadcasts to its matrix, but a vector for `a` has an element for each row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct IntegerMatMul;

/// Takes `[x, weights, zero point of x, zero point of the weights]`, and convolves like [`Conv`].
///
/// The weights may have a zero point for each output channel. Padding stands for zero.
#[derive(Clone, Debug, PartialEq)]
pub struct IntegerConv {
    /// How the weights slide.
    pub window: Window,
    /// The number of independent slices of the channels.
    pub groups: usize,
}

impl IntegerConv {
    /// The same convolution of numbers without zero points.
    pub fn plain(&self) -> Conv {
        Conv { window: self.window.clone(), groups: self.groups, activation: Unary::Identity }
    }
}

fn infer_product(product: &dyn Operator, inputs: &Facts) -> Result<Vec<Fact>> {
    let [a, b, a_zero_point, b_zero_point] = inputs.exactly()?;
    for dtype in [check_same_type([a, a_zero_point])?, check_same_type([b, b_zero_point])?] {
        ensure!(matches!(dtype, DType::I8 | DType::U8), "takes int8 or uint8, not {dtype}");
    }
    product.infer(&Facts::new(&[a, b].map(|it| it.with_dtype(DType::I32)), &[]))
}

impl IntegerWeights {
    /// Whether the kernels take `[x, weights, zero point of x, zero points of the weights]`.
    pub fn suit_sums(product: &Product, [x, weights, zero_point, zero_points]: &[Fact; 4]) -> bool {
        let channels =
            weights.dims().and_then(|dims| dims.get(product.output_axis()..=product.output_axis()));
        product.suits(x.dtype, weights)
            && zero_point.element_count() == 1.into()
            && (zero_points.element_count() == 1.into() || zero_points.dims() == channels)
    }

    /// The exact sums for `x`, which has one zero point.
    pub fn sum(
        &self,
        product: &Product,
        [x, zero_point]: [&Tensor; 2],
        output: &mut Tensor,
        context: &mut Context,
    ) -> Result<()> {
        let encoding = Encoding {
            scale: 1.0,
            zero_point: zero_point.as_bytes()?[0],
            signed: x.dtype() == DType::I8,
        };
        let left =
            (&product.course(x.shape(), &self.shape)?.0, Input::Bytes(x.as_bytes()?, encoding));
        self.multiply(
            left,
            &[1.0],
            Default::default(),
            Output::Sums(output.as_mut_slice()?),
            context,
        )
    }
}

/// Computes on the integer kernels if they take these inputs, and says whether they did.
fn try_kernels(
    product: &Product,
    inputs: &[&Tensor],
    output: &mut Tensor,
    context: &mut Context,
) -> Result<bool> {
    let operands @ [x, weights, zero_point, zero_points] = [0, 1, 2, 3].map(|at| inputs[at]);
    let suits = IntegerWeights::suit_sums(product, &operands.map(Fact::of));
    if suits {
        let weights = IntegerWeights::pack(product, x.dtype(), [weights, zero_points], context)?;
        weights.sum(product, [x, zero_point], output, context)?;
    }
    Ok(suits)
}

/// `levels - zero_point`, where a vector of zero points is followed by `inner_axes` axes.
fn centred(
    levels: &Tensor,
    zero_point: &Tensor,
    inner_axes: usize,
    context: &mut Context,
) -> Result<Tensor> {
    let shape: Shape = match zero_point.shape()[..] {
        _ if zero_point.len() == 1 => Shape::default(),
        [len] => std::iter::once(len).chain(std::iter::repeat_n(1, inner_axes)).collect(),
        _ => zero_point.shape().clone(),
    };
    let wide = [&levels.cast(DType::I32)?, &zero_point.cast(DType::I32)?.into_shape(shape)?];
    let (expected, given) = (Fact::of(levels), Fact::of(zero_point));
    let fits = broadcast_facts(levels.dtype(), &wide.map(Fact::of)).is_ok_and(|it| it == expected);
    ensure!(fits, "the zero point {given} does not match {expected}");
    Ok(tenrun_graph::evaluate(&Binary::Sub, &wide, context)?.remove(0))
}

impl Operator for IntegerMatMul {
    has_role!(Multiplies);

    fn infer(&self, inputs: &Facts) -> Result<Vec<Fact>> {
        infer_product(&MatMul::default(), inputs)
    }

    fn reach(&self, inputs: &Facts, axis: OutputAxis) -> Option<Vec<Reach>> {
        let has_one_zero_point = inputs[2..].iter().all(|it| it.element_count() == 1.into());
        // A zero point for each column of a matrix serves every row alike.
        let is_dense = inputs[2].element_count() == 1.into()
            && inputs[1].rank() == Some(2)
            && inputs[3].rank() == Some(1)
            && !axis.is(-1);
        let factors = Facts::new(&inputs[..2], &[]);
        MatMul::default().reach(&factors, axis).filter(|_| has_one_zero_point || is_dense)
    }

    fn evaluate(
        &self,
        inputs: &[&Tensor],
        outputs: &mut [Tensor],
        context: &mut Context,
    ) -> Result<()> {
        if try_kernels(&Product::Dense(MatMul::default()), inputs, &mut outputs[0], context)? {
            return Ok(());
        }
        let a = centred(inputs[0], inputs[2], 1, context)?;
        let b = centred(inputs[1], inputs[3], 0, context)?;
        MatMul::default().evaluate(&[&a, &b], outputs, context)
    }
}

impl Operator for IntegerConv {
    has_role!(Multiplies);

    fn infer(&self, inputs: &Facts) -> Result<Vec<Fact>> {
        let [_, _, zero_point] = inputs.leading(4)?;
        let is_single = zero_point.element_count().may_equal(1);
        ensure!(is_single, "the input must have one zero point, but has {zero_point}");
        infer_product(&self.plain(), inputs)
    }

    keeps_apart!(the first axis);

    fn evaluate(
        &self,
        inputs: &[&Tensor],
        outputs: &mut [Tensor],
        context: &mut Context,
    ) -> Result<()> {
        if try_kernels(&Product::Conv(self.plain()), inputs, &mut outputs[0], context)? {
            return Ok(());
        }
        let x = centred(inputs[0], inputs[2], 0, context)?;
        let weights = centred(inputs[1], inputs[3], inputs[1].rank() - 1, context)?;
        self.plain().evaluate(&[&x, &weights], outputs, context)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Padding;
    use crate::support::testing::*;

    #[test]
    fn zero_points_run_along_the_rows_of_a_and_the_columns_of_b() {
        let (a, b) = (tensor(&[2, 2], [255u8, 255, 3, 4]), tensor(&[2, 2], [-128i8, 1, -128, 2]));
        let product = run(IntegerMatMul, &[a, b, [0u8, 1].into(), [127i8, 0].into()]);
        assert_eq!(product, tensor(&[2, 2], [-130_050i32, 765, -1275, 8]));
    }

    #[test]
    fn padding_stands_for_zero() {
        let window = Window { padding: Padding::Explicit(vec![(1, 0)]), ..Window::plain(1) };
        let (x, weights) = (tensor(&[1, 2, 1], [11u8, 12]), tensor(&[2, 2, 1], [1u8, 2, 3, 5]));
        let inputs = [x, weights, Tensor::scalar(10u8), [0u8, 1].into()];
        let expected = tensor(&[1, 2, 2], [2i32, 4, 5, 10]);
        assert_eq!(run(IntegerConv { window, groups: 1 }, &inputs), expected);
    }
}
