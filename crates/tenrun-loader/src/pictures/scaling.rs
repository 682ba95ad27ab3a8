//! Recognizes a graph that begins by scaling its input down, and so wants pixels from 0 to 255.
//!
//! Each input is followed through the nodes that only move its values, shift them or multiply them
//! by constants. Wherever it meets any other node, it must have been scaled down by then.

use std::collections::{HashMap, HashSet};
use std::ops::RangeInclusive;

use tenrun_graph::ir::{Node, Value, Values};
use tenrun_graph::{Context, Graph, Role, evaluate};
use tenrun_ops as ops;
use tenrun_ops::Binary;
use tenrun_tensor::{DType, Tensor};

/// What pixels are divided by: 255 or 256, half of that, or a deviation of about 58. A model for
/// pixels from 0 to 1 may halve its input, and one for 16 bits divides by far more.
const PIXEL_DIVISORS: RangeInclusive<f32> = 50.0..=260.0;
/// Normalizing may undo some of the division, but not most of it.
const LEAST_FINAL_DIVISOR: f32 = 8.0;

/// A value that is still an input's pixels, in other units.
#[derive(Clone, Copy)]
struct Pixels {
    input: usize,
    /// The least and the greatest that any channel has been divided by.
    divisors: [f32; 2],
    has_met_pixel_divisor: bool,
}

impl Pixels {
    fn is_scaled_down(self) -> bool {
        self.has_met_pixel_divisor && self.divisors[0] >= LEAST_FINAL_DIVISOR
    }

    fn divided(self, by: impl Iterator<Item = f32>) -> Self {
        let [least, greatest] = by
            .fold([f32::INFINITY, 0.0], |[least, greatest], it| [it.min(least), it.max(greatest)]);
        let divisors = [self.divisors[0] * least, self.divisors[1] * greatest];
        let meets = divisors.iter().all(|it| PIXEL_DIVISORS.contains(it));
        Self { divisors, has_met_pixel_divisor: self.has_met_pixel_divisor || meets, ..self }
    }
}

/// The names of the inputs that every signature scales down before any other use.
pub fn scaled_inputs(graph: &Graph) -> HashSet<String> {
    let (mut scaled, mut unscaled) = (HashSet::new(), HashSet::new());
    for entry in &graph.entries {
        let fresh = |input| Pixels { input, divisors: [1.0; 2], has_met_pixel_divisor: false };
        let followed = entry.block.inputs.iter().enumerate().map(|(at, &it)| (it, fresh(at)));
        let mut walk = Walk {
            values: &graph.values,
            followed: followed.collect(),
            dequantized: HashMap::new(),
        };
        let uses = entry.block.nodes.iter().flat_map(|node| walk.step(node));
        let mut uses = Vec::from_iter(uses);
        uses.extend(entry.block.outputs.iter().filter_map(|value| walk.followed.get(value)));
        for pixels in uses {
            let names = if pixels.is_scaled_down() { &mut scaled } else { &mut unscaled };
            names.extend(entry.signature.inputs.get(pixels.input).map(|port| &port.name));
        }
    }
    scaled.difference(&unscaled).map(|&name| name.clone()).collect()
}

struct Walk<'a> {
    values: &'a Values,
    followed: HashMap<Value, Pixels>,
    /// A quantized graph's constants are not folded yet.
    dequantized: HashMap<Value, &'a Node>,
}

impl<'a> Walk<'a> {
    /// Follows pixels through `node`, or else gives those that it uses.
    fn step(&mut self, node: &'a Node) -> Vec<Pixels> {
        if node.is::<ops::Dequantize>() {
            self.dequantized.extend(node.outputs.iter().map(|&output| (output, node)));
        }
        let read = Vec::from_iter(node.reads().filter_map(|it| self.followed.get(&it).copied()));
        if read.is_empty() || node.role() == Role::Measures {
            return Vec::new();
        }
        let Some(result) = self.through(node, &read) else { return read };
        self.followed.extend(node.outputs.iter().map(|&output| (output, result)));
        Vec::new()
    }

    fn through(&self, node: &Node, read: &[Pixels]) -> Option<Pixels> {
        let pixels = read[0];
        if node.is::<ops::Concat>() {
            let is_alike = |it: &Pixels| (it.input, it.divisors) == (pixels.input, pixels.divisors);
            return (read.len() == node.inputs.len() && read.iter().all(is_alike))
                .then_some(pixels);
        }
        if read.len() > 1 {
            return None;
        }
        let comes_first = self.followed.contains_key(node.inputs.first()?);
        let Some(binary) = node.downcast::<Binary>() else {
            return (comes_first && keeps_units(node)).then_some(pixels);
        };
        let other = self.constant(*node.inputs.get(usize::from(comes_first))?)?;
        let other = other.cast(DType::F32).ok()?;
        let numbers = other.as_slice::<f32>().ok()?.iter().map(|it| it.abs());
        match binary {
            Binary::Add | Binary::Sub => Some(pixels),
            Binary::Mul => Some(pixels.divided(numbers.map(f32::recip))),
            Binary::Div if comes_first => Some(pixels.divided(numbers)),
            _ => None,
        }
    }

    /// Only a small one, since a large one would have to be read for every model that is loaded.
    fn constant(&self, value: Value) -> Option<Tensor> {
        let stored = |value: &Value| self.values[*value].constant.as_ref()?.ready().cloned();
        let Some(node) = self.dequantized.get(&value) else { return stored(&value) };
        let inputs = node.inputs.iter().map(stored).collect::<Option<Vec<_>>>()?;
        evaluate(&**node.operator()?, &Vec::from_iter(&inputs), &mut Context::serial()).ok()?.pop()
    }
}

/// Whether the node's outputs are in the units of its first input. Quantizing changes only how the
/// same numbers are stored.
fn keeps_units(node: &Node) -> bool {
    node.role().only_moves() || matches!(node.role(), Role::Resamples | Role::Converts)
}
