//! Describes a product to its shaders.

use tenrun_graph::{Result, unsupported};
use tenrun_ops::{Encoding, Unary};
use tenrun_tensor::{DType, Tensor};

use super::geometry::Geometry;
use super::packing::{Layout, Packed, Part};
use super::variants::{Method, Tile, ranked};
use crate::formula::activation;
use crate::kernels::check_turns;
use crate::session::{Class, GpuSession};
use crate::shader::{Launch, source};

pub(super) struct Operands<'a> {
    /// The left operand, and then the right one unless that is packed.
    pub inputs: &'a [&'a Tensor],
    pub packed: Option<&'a Packed>,
    /// That of the left operand, if it has levels.
    pub zero_point: Option<&'a Tensor>,
}

/// What follows a sum. Integer sums without scales are stored as they are.
#[derive(Clone, Copy)]
pub(super) struct Epilogue<'a> {
    /// Of the weights, and of the left operand.
    pub scales: Option<[&'a Tensor; 2]>,
    pub bias: Option<&'a Tensor>,
    pub residual: Option<&'a Tensor>,
    pub activation: Unary,
    pub output: Option<Encoding>,
}

/// A product with one part of its weights.
struct Job<'a> {
    geometry: &'a Geometry,
    operands: &'a Operands<'a>,
    epilogue: &'a Epilogue<'a>,
    part: Option<&'a Part>,
    y: &'a Tensor,
}

pub(super) fn record(
    session: &mut GpuSession,
    geometry: &Geometry,
    operands: &Operands,
    epilogue: &Epilogue,
    y: &Tensor,
) -> Result<()> {
    let job = |part| Job { geometry, operands, epilogue, part, y };
    match operands.packed {
        Some(packed) => packed.parts.iter().try_for_each(|part| job(Some(part)).record(session)),
        None => job(None).record(session),
    }
}

impl<'a> Job<'a> {
    fn record(&self, session: &mut GpuSession) -> Result<()> {
        let Geometry { count, rows, depth, ref slides, .. } = *self.geometry;
        if self.geometry.is_direct() {
            return session.launch(&self.direct()?);
        }
        let kernel = match (self.layout(), slides) {
            (Layout::Floats, None) => "product",
            (Layout::Floats, Some(_)) => "convolution",
            (Layout::Bytes { .. }, None) => "integer product",
            (Layout::Bytes { .. }, Some(_)) => "integer convolution",
            (Layout::Blocked(_), _) => "blocked product",
        };
        let class = Class::new(kernel, [count, rows, depth, self.columns()]);
        let (tiles, tried) =
            ranked(class.sizes(), session.gpu.has_matrices && self.operands.zero_point.is_none());
        session.launch_fastest(class, (&tiles, tried), |tile| self.in_tiles(kernel, tile))
    }

    fn layout(&self) -> Layout {
        self.part.map_or(Layout::Floats, |part| part.layout)
    }

    /// Of each product.
    fn columns(&self) -> usize {
        self.part.map_or(self.geometry.columns, |part| part.columns.len() / self.geometry.groups())
    }

    /// Along the depth and along the columns.
    fn right_strides(&self) -> [usize; 2] {
        self.part
            .map_or(self.geometry.right_strides, |part| [part.columns.len().next_multiple_of(4), 1])
    }

    /// What every shader takes.
    fn operands(&self, kernel: &'static str) -> Result<Launch<'a>> {
        let Self { geometry, operands, epilogue, y, .. } = *self;
        let ([depth_step, column_step], x) = (self.right_strides(), operands.inputs[0]);
        let (activate, [alpha, beta]) =
            activation(epilogue.activation).ok_or_else(|| unsupported!("no such activation"))?;
        let (output, scales) = (epilogue.output, epilogue.scales);
        let zero = output.map_or(0, |it| i32::from(it.zero()) - if it.signed { 128 } else { 0 });
        let mut launch = Launch::new(kernel);
        launch
            .input("x", x)
            .input("w", self.part.map_or_else(|| operands.inputs[1], |part| &part.tensor))
            .optional("x_zero", operands.zero_point, DType::I8)
            .optional("scales", scales.map(|it| it[0]), DType::F32)
            .optional("x_scale", scales.map(|it| it[1]), DType::F32)
            .optional("bias", epilogue.bias, DType::F32)
            .optional("residual", epilogue.residual, DType::F32)
            .flag("HAS_SCALES", scales.is_some())
            .flag("GIVES_SUMS", y.dtype() == DType::I32)
            .flag("GIVES_BYTES", output.is_some())
            .flag("GIVES_SIGNED", y.dtype() == DType::I8)
            .flag("WEIGHTS_IN_QUADS", column_step == 1 && depth_step.is_multiple_of(4))
            .number("depth", geometry.depth)
            .number("columns", self.columns())
            .number("channels", geometry.channels)
            .number("row_len", geometry.row_len)
            .number("group_inputs", geometry.inputs)
            .number("depth_step", depth_step)
            .number("column_step", column_step)
            .number("last_scale", scales.map_or(0, |it| it[0].len() - 1))
            .number("output_zero", zero as usize)
            .float("output_scale", output.map_or(1.0, |it| it.scale))
            .float("alpha", alpha)
            .float("beta", beta)
            .generated(&activate)
            .source(source!("kernels/math.wgsl"))
            .source(source!("kernels/product/epilogue.wgsl"));
        if let Some(slides) = &geometry.slides {
            launch.window(slides, geometry.is_reversed)?;
        }
        Ok(launch)
    }

    fn direct(&self) -> Result<Launch<'a>> {
        let Geometry { inputs, columns, channels, depth, .. } = *self.geometry;
        let mut launch = self.operands("grouped convolution")?;
        launch
            .source(if self.operands.zero_point.is_some() {
                source!("kernels/product/sum_i32.wgsl")
            } else {
                source!("kernels/product/sum_f32.wgsl")
            })
            .flag("IN_QUADS", (inputs, columns) == (1, 1) && channels.is_multiple_of(4))
            .source(source!("kernels/product/direct.wgsl"))
            .for_each_quad(self.y, 2 * depth)?;
        Ok(launch)
    }

    fn in_tiles(&self, kernel: &'static str, tile: &Tile) -> Result<Launch<'a>> {
        let (geometry, mut launch) = (self.geometry, self.operands(kernel)?);
        let rows = if geometry.slides.is_some() {
            source!("kernels/product/windowed.wgsl")
        } else {
            source!("kernels/product/dense.wgsl")
        };
        let steps = self.arithmetic(launch.source(rows));
        check_turns(steps.div_ceil(tile.slices))?;

        let mut batches = geometry.batches.clone();
        batches
            .iter_mut()
            .for_each(|axis| axis.strides[1] += axis.strides[2] * self.right_strides()[1]);
        let ([tile_rows, tile_columns], in_quads) = (tile.size(), geometry.writes_quads());
        let (row_tiles, column_tiles) =
            (geometry.rows.div_ceil(tile_rows), self.columns().div_ceil(tile_columns));
        match in_quads {
            true => launch.quad_output(self.y).source(source!("kernels/product/put_quads.wgsl")),
            false => {
                launch.output("y", "u32", self.y).source(source!("kernels/product/put_each.wgsl"))
            }
        };
        let loops = if tile.method == Method::Matrices {
            source!("kernels/product/matrices.wgsl")
        } else {
            source!("kernels/product/tiles.wgsl")
        };
        launch
            .flag("IS_STAGED", tile.method != Method::Streamed)
            .choice("DOWN", tile.down)
            .choice("ACROSS", tile.across)
            .choice("SLICES", tile.slices)
            .choice("ROWS", tile.rows)
            .choice("QUADS", tile.quads)
            .choice("LEFT_LOADS", (4 * tile_rows).div_ceil(tile.down * tile.across))
            .number("steps", steps)
            .number("rows", geometry.rows)
            .number("row_tiles", row_tiles)
            .number("column_tiles", column_tiles)
            .number("first_channel", self.part.map_or(0, |part| part.columns.start))
            .number(
                "output_step",
                if geometry.groups() > 1 { 0 } else { geometry.rows * geometry.channels },
            )
            .axes(&batches)
            .source(source!("kernels/product/corner.wgsl"))
            .source(loops)
            .groups(
                geometry.count * row_tiles * column_tiles,
                tile_rows * tile_columns * (geometry.depth + 8),
            );
        Ok(launch)
    }

    /// Declares the functions that read and multiply the operands, and gives the steps in the depth.
    fn arithmetic(&self, launch: &mut Launch) -> usize {
        let (geometry, depth) = (self.geometry, self.geometry.depth);
        match self.layout() {
            Layout::Bytes { has_zero_points } => {
                let is_signed = self.operands.inputs[0].dtype() == DType::I8;
                launch
                    .flag("IS_SIGNED", is_signed)
                    .flag("HAS_ZERO_POINTS", has_zero_points)
                    .choice("RUN", geometry.run_len(&[16, 4]));
                launch
                    .source(source!("kernels/product/sum_i32.wgsl"))
                    .source(source!("kernels/product/integers.wgsl"));
                return depth.div_ceil(16);
            }
            Layout::Floats => launch
                .flag("IS_RAGGED", !depth.is_multiple_of(4))
                .source(source!("kernels/product/plain.wgsl")),
            Layout::Blocked(matrix) => launch
                .choice("BITS", matrix.bits)
                .flag("ARE_SIGNED", matrix.is_signed)
                .flag("HAS_ZERO_POINTS", matrix.has_zero_points)
                .number("block_shift", (matrix.block_len / 4).ilog2() as usize)
                .number("blocks", matrix.blocks())
                .source(source!("kernels/product/blocked.wgsl")),
        };
        launch.choice("RUN", geometry.run_len(&[4]));
        launch
            .source(source!("kernels/product/sum_f32.wgsl"))
            .source(source!("kernels/product/floats.wgsl"));
        depth.div_ceil(4)
    }
}
