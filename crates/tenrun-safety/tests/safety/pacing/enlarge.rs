//! Makes a small call large, in the ways that its operator's shape rule allows.

use tenrun::Tensor;
use tenrun_graph::{Context, Dim, Fact, Facts};

use super::calls::Call;

pub const ELEMENTS: usize = 1 << 20;

/// An input, and one of its axes or elements.
type Place = [usize; 2];

enum Growth {
    /// Repeats the inputs along these axes.
    Axes(Vec<Place>),
    /// Multiplies an integer, which may be a size or a count.
    Number(Place),
}

/// The first and the last way to give `call` about [`ELEMENTS`] in its inputs or outputs.
pub fn enlarged(call: &Call) -> Vec<Call> {
    if call.inputs.iter().any(|input| input.len() >= ELEMENTS) {
        return vec![call.clone()];
    }
    let reaches = |growth: Growth| {
        let sizes = (1..=20).map_while(|power| Some((1 << power, growth.size(call, 1 << power)?)));
        let (factor, _) = sizes.into_iter().find(|&(_, size)| size >= ELEMENTS)?;
        Some((growth, factor))
    };
    let mut ways = growths(call).into_iter().filter_map(reaches);
    let chosen = [ways.next(), ways.next_back()];
    chosen.into_iter().flatten().map(|(growth, factor)| growth.apply(call, factor)).collect()
}

fn growths(call: &Call) -> Vec<Growth> {
    let axes_of = |input: usize| (0..call.inputs[input].rank()).map(move |axis| [input, axis]);
    let places = Vec::from_iter((0..call.inputs.len()).flat_map(axes_of));
    let size = |[input, axis]: Place| call.inputs[input].shape()[axis];
    let mut growths = Vec::new();
    for (input, tensor) in call.inputs.iter().enumerate() {
        if tensor.dtype().is_integer() && tensor.len() <= 8 {
            growths.extend((0..tensor.len()).map(|at| Growth::Number([input, at])));
        }
    }
    // Axes that must agree have one size, and often one position.
    for &place in &places {
        let alike = Vec::from_iter(places.iter().copied().filter(|&it| size(it) == size(place)));
        let aligned = alike.iter().copied().filter(|other| other[1] == place[1]).collect();
        growths.extend([vec![place], aligned, alike].map(Growth::Axes));
    }
    growths
}

impl Growth {
    /// The most elements in an input or output, if the shape rule takes the grown inputs.
    fn size(&self, call: &Call, factor: usize) -> Option<usize> {
        let mut facts = Vec::from_iter(call.inputs.iter().map(Fact::of));
        let mut values = Vec::from_iter(call.inputs.iter().cloned().map(Some));
        match self {
            Self::Number(place) => values[place[0]] = Some(multiplied(call, *place, factor)),
            Self::Axes(places) => {
                for &[input, axis] in places {
                    let dims = facts[input].dims.as_mut()?;
                    (dims[axis], values[input]) = (dims[axis] * factor, None);
                }
            }
        }
        let values = Vec::from_iter(values.iter().map(Option::as_ref));
        let inputs = Facts::new(&facts, &values);
        let outputs = call.operator.infer(&inputs).ok()?;
        // An input that the shape rule reads is a list of sizes or axes, and cannot be long.
        let is_understood = inputs.consulted().all(|input| values[input].is_some());
        let counts = facts.iter().chain(&outputs).map(Fact::element_count).filter_map(Dim::known);
        counts.max().filter(|&most| is_understood && most < 8 * ELEMENTS)
    }

    fn apply(&self, call: &Call, factor: usize) -> Call {
        let mut inputs = call.inputs.clone();
        match self {
            Self::Number(place) => inputs[place[0]] = multiplied(call, *place, factor),
            Self::Axes(places) => {
                for &[input, axis] in places {
                    let count = |at| if at == axis { factor as i64 } else { 1 };
                    let counts = Tensor::from_fn([inputs[input].rank()], count).unwrap();
                    let tiling = [&inputs[input], &counts];
                    let tiled =
                        tenrun_graph::evaluate(&tenrun_ops::Tile, &tiling, &mut Context::serial());
                    inputs[input] = tiled.unwrap().remove(0);
                }
            }
        }
        Call { inputs, ..call.clone() }
    }
}

fn multiplied(call: &Call, [input, at]: Place, factor: usize) -> Tensor {
    let original = &call.inputs[input];
    let mut numbers = original.cast_to_vec::<i64>().unwrap();
    numbers[at] = numbers[at].saturating_mul(factor as i64);
    Tensor::new(original.shape(), numbers).unwrap().cast(original.dtype()).unwrap()
}
