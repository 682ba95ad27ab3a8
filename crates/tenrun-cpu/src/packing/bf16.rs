//! Large products and convolutions under [`Precision::Bf16`](crate::Precision::Bf16).

use std::ops::Range;
use std::sync::Arc;

use tenrun_graph::backend::{Bound, WeightStore};
use tenrun_graph::ir::{Node, Values};
use tenrun_graph::{Constant, Context, Fact, Facts, Operator, Result};
use tenrun_kernels::{Bf16Convolution, Bf16Unit, ConvMethod, Filter};
use tenrun_ops::internals::{OnCpu, Product, epilogue, multiply_adds};
use tenrun_ops::{Cast, Conv, MatMul, Transpose};
use tenrun_tensor::{DType, Shape, Tensor};

use super::width::narrow_form;
use super::{Weighted, bind_operator, conv, gathered};

/// A smaller product would spend its time on rounding, and on the zeros that fill its tiles.
const LEAST_DEPTH: usize = 64;
const LEAST_COLUMNS: usize = 32;

/// `None` leaves the node exact. Without a `unit`, only memory can be saved, which pays where a few
/// rows meet a large matrix.
pub fn bind(
    unit: Option<Bf16Unit>,
    node: &Node,
    values: &Values,
    store: &WeightStore,
) -> Result<Option<Bound>> {
    let dense = node.downcast::<MatMul>();
    let Some(unit) = unit else {
        return dense.map_or(Ok(None), |it| bind_operator(it, node, values, store, rounded));
    };
    let conv = || node.downcast::<Conv>().cloned().map(Product::Conv);
    let Some(product) = dense.copied().map(Product::Dense).or_else(conv) else { return Ok(None) };
    bind_operator(&OnUnit { product, unit }, node, values, store, |weights| Ok(weights.clone()))
}

/// The weights in 16 bits, if they have more and would be kept so.
fn rounded(weights: &Constant) -> Result<Constant> {
    if weights.dtype() != DType::F32 || narrow_form(weights).is_some() {
        return Ok(weights.clone());
    }
    let cast = |dtype, from| {
        Constant::folded(dtype, weights.shape().clone(), Arc::new(Cast(dtype)), vec![from])
    };
    let rounded = cast(DType::F32, cast(DType::BF16, weights.clone())?)?;
    Ok(if narrow_form(&rounded).is_some() { rounded } else { weights.clone() })
}

#[derive(Clone, Debug)]
struct OnUnit {
    product: Product,
    unit: Bf16Unit,
}

#[derive(Debug)]
struct PairedWeights {
    /// Before packing.
    shape: Shape,
    layout: Bf16Convolution,
    packed: Tensor,
}

impl OnUnit {
    fn suits(&self, filter: &Filter, x: &Fact, weights: &Shape) -> bool {
        let depth = weights.iter().product::<usize>() / filter.outputs.max(1);
        let is_winograd = |it| conv::layout(it, x, weights).method != ConvMethod::Direct;
        let is_faster = match &self.product {
            Product::Conv(conv) => self.unit.beats_winograd(filter) || !is_winograd(conv),
            Product::Dense(_) => true,
        };
        filter.groups == 1 && depth >= LEAST_DEPTH && filter.outputs >= LEAST_COLUMNS && is_faster
    }
}

impl Operator for OnUnit {
    fn name(&self) -> &str {
        if matches!(self.product, Product::Conv(_)) { "Bf16Conv" } else { "Bf16MatMul" }
    }

    fn infer(&self, inputs: &Facts) -> Result<Vec<Fact>> {
        self.product.operator().infer(inputs)
    }

    fn evaluate(
        &self,
        inputs: &[&Tensor],
        outputs: &mut [Tensor],
        context: &mut Context,
    ) -> Result<()> {
        self.product.operator().evaluate(inputs, outputs, context)
    }
}

impl Weighted for OnUnit {
    type Packed = PairedWeights;

    fn weights(&self, _: usize) -> Range<usize> {
        1..2
    }

    fn pack_weights(
        &self,
        weights: &[&Constant],
        inputs: &[Fact],
        store: &WeightStore,
    ) -> Result<Option<PairedWeights>> {
        let (shape, axis) = (weights[0].shape().clone(), self.product.output_axis());
        let filter = self.product.filter(&shape).filter(|_| weights[0].dtype() == DType::F32);
        let Some(filter) = filter.filter(|it| self.suits(it, &inputs[0], &shape)) else {
            return Ok(None);
        };
        let layout = Bf16Convolution { filter, unit: self.unit };
        let [packed] = store.tensors(weights, ("pairs", axis), || {
            let mut weights = weights[0].load()?;
            if axis == 1 {
                let swap = Transpose { permutation: vec![1, 0] };
                weights =
                    tenrun_graph::evaluate(&swap, &[&weights], &mut Context::serial())?.remove(0);
            }
            let mut packed = Tensor::zeros(DType::U16, [layout.packed_len()])?;
            layout.pack(weights.as_slice()?, packed.as_mut_slice()?);
            Ok([gathered(packed, store)?])
        })?;
        Ok(Some(PairedWeights { shape, layout, packed }))
    }

    fn evaluate_with(
        &self,
        PairedWeights { shape, layout, packed }: &PairedWeights,
        inputs: &[&Tensor],
        outputs: &mut [Tensor],
        context: &mut Context,
    ) -> Result<()> {
        let (window, shape) = self.product.course(inputs[0].shape(), shape)?;
        let (x, packed) = (inputs[0].as_slice()?, packed.as_slice()?);
        let (Product::Conv(Conv { activation, .. }) | Product::Dense(MatMul { activation, .. })) =
            self.product;
        epilogue::fuse(
            (&shape, layout.filter.outputs),
            &inputs[1..],
            activation,
            &mut outputs[0],
            context,
            &|epilogue, product, context| {
                context.with_scratch(layout.scratch_len(&context.cpu(), &window), |cpu, scratch| {
                    layout.run(cpu, &window, x, packed, epilogue, scratch, product);
                })
            },
        )
    }

    fn flops_with(&self, weights: &PairedWeights, _: &[&Tensor], outputs: &[Tensor]) -> u64 {
        let Filter { inputs, kernel: [depth, height, width], .. } = weights.layout.filter;
        multiply_adds(&outputs[0], &[inputs, depth, height, width])
    }
}

#[cfg(test)]
mod tests {
    use tenrun_graph::ir::{Action, Place};
    use tenrun_ops::{Padding, Unary, Window};

    use super::*;

    fn run(operator: &dyn Operator, inputs: &[&Tensor]) -> Tensor {
        tenrun_graph::evaluate(operator, inputs, &mut Context::serial()).unwrap().remove(0)
    }

    /// Whether a unit takes the operator. It must then give the exact result of rounded factors.
    fn is_rounded(operator: impl Operator + Clone, shapes: [&[usize]; 3]) -> bool {
        let inputs = shapes.map(|shape| Tensor::from_fn(shape, |at| (at as f32).sin()).unwrap());
        let mut values = Values::default();
        let node = Node {
            name: "layer".into(),
            action: Action::Compute(Arc::new(operator.clone())),
            place: Place::Host,
            inputs: inputs
                .iter()
                .map(|it| values.add(Fact::of(it), Some(it.clone().into())))
                .collect(),
            outputs: Vec::new(),
        };
        let bound = bind(Some(Bf16Unit::EMULATED), &node, &values, &WeightStore::default());
        let Some(bound) = bound.unwrap() else { return false };
        let actual =
            run(&*bound.operator, &Vec::from_iter(bound.inputs.iter().map(|&at| &inputs[at])));

        let rounded =
            |at: usize| inputs[at].cast(if at < 2 { DType::BF16 } else { DType::F32 }).unwrap();
        let expected =
            run(&operator, &[0, 1, 2].map(|at| rounded(at).cast(DType::F64).unwrap()).each_ref());
        assert_eq!(actual.shape(), expected.shape());
        let [actual, expected] = [actual, expected].map(|it| it.cast_to_vec::<f64>().unwrap());
        assert!(
            actual.iter().zip(expected).all(|(actual, expected)| (actual - expected).abs() < 1e-4)
        );
        true
    }

    #[test]
    fn only_large_products_go_to_the_unit() {
        let dense = |transpose_b| MatMul { transpose_b, activation: Unary::Relu };
        assert!(is_rounded(dense(false), [&[2, 7, 70], &[70, 40], &[40]]));
        assert!(is_rounded(dense(true), [&[70], &[40, 70], &[40]]));
        assert!(!is_rounded(dense(false), [&[7, 9], &[9, 40], &[40]]));

        let window = Window { padding: Padding::SameUpper, ..Window::plain(2) };
        let conv = |groups| Conv { window: window.clone(), groups, activation: Unary::Silu };
        assert!(is_rounded(conv(1), [&[2, 5, 6, 9], &[33, 3, 3, 9], &[33]]));
        assert!(!is_rounded(conv(2), [&[2, 5, 6, 18], &[66, 3, 3, 9], &[66]]));
    }
}
