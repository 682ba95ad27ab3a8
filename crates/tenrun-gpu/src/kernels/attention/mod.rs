//! Attention with an online softmax, so that no matrix of all the scores is ever in memory.
//!
//! `tiled.wgsl` gives a group a tile of queries, and `lone.wgsl` a single one, as decoding needs.

use tenrun_graph::{Result, unsupported};
use tenrun_ops::internals::integer;
use tenrun_ops::{Attention, Blind, Extra, Hidden};
use tenrun_tensor::{DType, Tensor};

use super::{Call, Candidate, Choice, Kernel, check_turns, require};
use crate::device::Gpu;
use crate::session::Class;
use crate::shader::{Launch, source};

/// Each mask's buffer, its kind and its strides.
const MASKS: [[&str; 3]; 2] =
    [["mask0", "MASK0", "mask0_strides"], ["mask1", "MASK1", "mask1_strides"]];
/// Positions and widths of bands stay below this, so that their sums fit an `i32`.
const FARTHEST: usize = 1 << 28;
const FIRST_EXTRA: usize = 4;
/// A group of the tiled kernel has 8 threads down and 8 across, and takes 32 keys at a time.
const TILE_SIDE: usize = 8;

#[derive(Clone, Copy)]
enum Variant {
    /// So many threads share one query.
    Lone(usize),
    /// Each thread has so many queries.
    Tiled(usize),
}

const FOR_FEW_QUERIES: [Variant; 4] =
    [Variant::Lone(64), Variant::Lone(256), Variant::Tiled(4), Variant::Tiled(8)];
const FOR_MANY_QUERIES: [Variant; 4] =
    [Variant::Tiled(4), Variant::Tiled(8), Variant::Lone(64), Variant::Lone(256)];

struct Attending {
    attention: Attention,
    host_inputs: Vec<usize>,
}

pub(super) fn choose(candidate: &Candidate) -> Option<Choice> {
    let attention = candidate.operator::<Attention>()?;
    let is_count = |extra| matches!(extra, Extra::KeyRepeats | Extra::ValueRepeats);
    let counts = (FIRST_EXTRA..).zip(&attention.extras).filter(|&(_, &extra)| is_count(extra));
    let host_inputs = counts.map(|(at, _)| at).collect();
    let masks = attention.extras.iter().filter(|extra| extra.is_mask()).count();
    let fits = (candidate.takes_floats())
        .and(require(masks <= MASKS.len(), "it has more than two masks"))
        .and(require(
            attention.band.before.max(attention.band.after) < Some(FARTHEST),
            "its window is too wide",
        ));
    Some(fits.map(|()| Box::new(Attending { attention, host_inputs }) as _))
}

struct Sizes {
    /// The sequences times the heads.
    heads: usize,
    queries: usize,
    keys: usize,
    depth: usize,
    value_depth: usize,
}

impl Kernel for Attending {
    fn host_inputs(&self) -> &[usize] {
        &self.host_inputs
    }

    fn record(&self, Call { session, inputs, outputs }: Call) -> Result<()> {
        let (y, gpu) = (&outputs[0], session.gpu.clone());
        let short_masks = self.masks(inputs).filter(|_| self.attention.has_short_masks);
        let widths = short_masks.filter_map(|(_, mask)| mask.shape().last().copied());
        let sizes @ Sizes { heads, queries, keys, depth, .. } = &Sizes {
            heads: y.shape()[0] * y.shape()[2],
            queries: y.shape()[1],
            keys: widths.fold(inputs[2].shape()[self.attention.orders[2][2]], usize::min),
            depth: inputs[0].shape()[3],
            value_depth: y.shape()[3],
        };
        if *keys == 0 || *depth == 0 || *keys.max(queries) >= FARTHEST {
            return Err(unsupported!(
                "attention on {keys} keys of depth {depth} has no GPU kernel"
            ));
        }
        let class = Class::new("attention", [*heads, *queries, *keys, *depth]);
        let variants = if class.sizes()[1] <= 4 { &FOR_FEW_QUERIES } else { &FOR_MANY_QUERIES };
        session.launch_fastest(class, (variants, 2), |&variant| {
            let mut launch = self.describe(inputs, y, sizes)?;
            finish(&mut launch, &gpu, variant, sizes).map(|()| launch)
        })
    }
}

impl Attending {
    fn extra<'a>(&self, inputs: &[&'a Tensor], extra: Extra) -> Option<&'a Tensor> {
        Some(inputs[FIRST_EXTRA + self.attention.extras.iter().position(|&it| it == extra)?])
    }

    fn masks<'a>(&self, inputs: &[&'a Tensor]) -> impl Iterator<Item = (Extra, &'a Tensor)> {
        let extras =
            self.attention.extras.iter().copied().zip(inputs[FIRST_EXTRA..].iter().copied());
        extras.filter(|(extra, _)| extra.is_mask())
    }

    /// What both shaders take, as `operands.wgsl` reads it.
    fn describe<'a>(
        &self,
        inputs: &[&'a Tensor],
        y: &'a Tensor,
        sizes: &Sizes,
    ) -> Result<Launch<'a>> {
        let Attention { orders, softcap, band, hidden, blind, .. } = self.attention;
        let [queries, keys, values] = [0, 1, 2].map(|at| strides(inputs[at], orders[at]));
        let repeats =
            |extra| self.extra(inputs, extra).map_or(Ok(1), integer).map(|it| it as usize);
        let in_quads = |[first, second, third, step]: [usize; 4], len: usize| {
            step == 1 && (first | second | third | len).is_multiple_of(4)
        };
        let vectors =
            [Extra::Starts, Extra::Lengths, Extra::Sinks].map(|extra| self.extra(inputs, extra));
        let step = |at: usize| vectors[at].map_or(0, |vector| usize::from(vector.len() > 1));
        let (hiding, number) = match hidden {
            Hidden::Dropped => (0, 0.0),
            Hidden::Replaced(by) => (1, by),
            Hidden::Lowered(by) => (2, by),
        };
        let mut launch = Launch::new("attention");
        launch
            .input("queries", inputs[0])
            .input("keys", inputs[1])
            .input("values", inputs[2])
            .input("scale", inputs[3])
            .optional("starts", vectors[0], DType::I64)
            .optional("lengths", vectors[1], DType::I64)
            .optional("sinks", vectors[2], DType::F32)
            .flag("HAS_LENGTHS", vectors[1].is_some())
            .flag("HAS_SINKS", vectors[2].is_some())
            .flag("HAS_SOFTCAP", softcap.is_some())
            .flag("HAS_BAND", band.before.or(band.after).is_some())
            .flag("BLIND_GIVES_ZERO", blind != Blind::Nan)
            .flag("NAN_GIVES_ZERO", blind == Blind::ZeroIfNan)
            .flag("QUERIES_IN_QUADS", in_quads(queries, sizes.depth))
            .flag("KEYS_IN_QUADS", in_quads([keys[0], keys[1], keys[3], keys[2]], sizes.depth))
            .flag("VALUES_IN_QUADS", in_quads(values, sizes.value_depth))
            .choice("HIDING", hiding)
            .float("hidden", number)
            .float("softcap", softcap.unwrap_or(1.0))
            .number("before", band.before.unwrap_or(4 * FARTHEST))
            .number("after", band.after.unwrap_or(4 * FARTHEST))
            .number("heads", y.shape()[2])
            .number("query_count", sizes.queries)
            .number("key_count", sizes.keys)
            .number("depth", sizes.depth)
            .number("value_depth", sizes.value_depth)
            .numbers("query_strides", queries)
            .numbers("key_strides", keys)
            .numbers("value_strides", values)
            .numbers("repeats", [repeats(Extra::KeyRepeats)?, repeats(Extra::ValueRepeats)?, 0, 0])
            .numbers("vector_steps", [step(0), step(1), step(2), 0]);
        let mut masks = self.masks(inputs);
        for [name, kind, own_strides] in MASKS {
            let mask = masks.next();
            let kinds = [Extra::Visible, Extra::Invisible, Extra::Bias, Extra::HidingBias];
            launch
                .optional(name, mask.map(|(_, mask)| mask), DType::F32)
                .choice(
                    kind,
                    kinds
                        .iter()
                        .position(|&it| Some(it) == mask.map(|it| it.0))
                        .unwrap_or(kinds.len()),
                )
                .numbers(own_strides, mask.map_or([0; 4], |(_, mask)| strides(mask, [0, 1, 2, 3])));
        }
        launch
            .output("y", "f32", y)
            .source(source!("kernels/math.wgsl"))
            .source(source!("kernels/attention/operands.wgsl"));
        Ok(launch)
    }
}

/// A group mixes one *slab* of the values' columns. Only very long values have several.
fn finish(launch: &mut Launch, gpu: &Gpu, variant: Variant, sizes: &Sizes) -> Result<()> {
    let &Sizes { heads, queries, keys, depth, value_depth } = sizes;
    let (tile_queries, slab, turns) = match variant {
        Variant::Lone(threads) => {
            let slab = if value_depth <= 64 { 64 } else { 128 };
            launch
                .choice("SLAB_QUADS", slab / 4)
                .lanes(gpu, threads, threads, true)
                .source(source!("kernels/attention/lone.wgsl"));
            (1, slab, keys.div_ceil(threads) * (depth + slab + 64) / 4)
        }
        Variant::Tiled(rows) => {
            let quads = value_depth.div_ceil(4 * TILE_SIDE).min(16 / rows);
            launch
                .choice("ROWS", rows)
                .choice("QUADS", quads)
                .source(source!("kernels/attention/tiled.wgsl"));
            (rows * TILE_SIDE, quads * 4 * TILE_SIDE, keys.div_ceil(32) * (depth + 64) / 4)
        }
    };
    check_turns(turns)?;
    let (tiles, slabs) = (queries.div_ceil(tile_queries), value_depth.div_ceil(slab));
    launch
        .number("tiles", tiles)
        .number("slabs", slabs)
        .groups(heads * tiles * slabs, tile_queries * keys * (depth + slab + 32));
    Ok(())
}

/// The strides of four axes in an order. An axis of size 1 has none, so that it broadcasts.
fn strides(tensor: &Tensor, order: [usize; 4]) -> [usize; 4] {
    let mut shape = [1; 4];
    shape[4 - tensor.rank()..].copy_from_slice(tensor.shape());
    order.map(|axis| if shape[axis] == 1 { 0 } else { shape[axis + 1..].iter().product() })
}
