mod passes;
mod sampling;
#[cfg(test)]
mod tests;

pub use passes::AxisTaps;
use sampling::Stretch;
pub use sampling::{Coordinates, Interpolation, Rounding};
use smallvec::SmallVec;

use crate::support::*;

/// What the second input of [`Resize`] holds, for each of its axes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ResizeTarget {
    /// The new sizes.
    #[default]
    Sizes,
    /// Factors. The new sizes are rounded down.
    Scales,
    /// Sizes to fit inside, with one factor for all axes.
    Within,
    /// Sizes to cover, with one factor for all axes.
    Covering,
}

/// Takes `[x, target, region?]`, and resamples some axes. Blended integers round to the nearest.
///
/// The region is for [`Coordinates::Crop`]: a start for each axis, then an end for each.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Resize {
    /// The axes that the target and the region speak of; `None` for all.
    pub axes: Option<Vec<i64>>,
    /// How to read the target.
    pub target: ResizeTarget,
    /// How a value is made of its neighbours.
    pub interpolation: Interpolation,
    /// Where in the input each output lies.
    pub coordinates: Coordinates,
    /// Whether shrinking widens the filter to match.
    pub antialias: bool,
    /// Whether neighbours beyond the edge are left out; otherwise they repeat the edge.
    pub exclude_outside: bool,
    /// Whether an index is multiplied by `input / output`, and not divided by the inverse. In
    /// `f32` the two round differently, which can change the nearest neighbour.
    pub multiplies_by_step: bool,
}

type Stretches = SmallVec<[Stretch; 5]>;

fn floats(tensor: &Tensor) -> Result<SmallVec<[f32; 10]>> {
    Ok(match tensor.dtype() {
        DType::F32 => SmallVec::from_slice(tensor.as_slice()?),
        _ => tensor.cast_to_vec()?.into(),
    })
}

impl Resize {
    /// Takes channels-last images to a new `[height, width]`, linearly or else by the nearest pixel.
    pub fn images(linear: bool, align_corners: bool, half_pixel_centers: bool) -> Result<Self> {
        let (coordinates, rounding) = match (align_corners, half_pixel_centers) {
            (false, false) => (Coordinates::Asymmetric, Rounding::Down),
            (false, true) if linear => (Coordinates::HalfPixel, Rounding::Down),
            (false, true) => (Coordinates::PixelCenter, Rounding::Down),
            (true, false) => (Coordinates::AlignCorners, Rounding::HalfUp),
            (true, true) => {
                return Err(invalid!("corners cannot be aligned with half-pixel centers"));
            }
        };
        let interpolation =
            if linear { Interpolation::Linear } else { Interpolation::Nearest(rounding) };
        Ok(Self {
            axes: Some(vec![1, 2]),
            interpolation,
            coordinates,
            multiplies_by_step: true,
            ..Self::default()
        })
    }

    fn positions(&self, rank: usize) -> Result<Shape> {
        let Some(axes) = &self.axes else { return Ok((0..rank).collect()) };
        let distinct = axis_flags(axes, rank)?.into_iter().filter(|&flag| flag).count();
        ensure!(distinct == axes.len(), "axes {axes:?} repeat");
        axes.iter().map(|&axis| resolve_axis(axis, rank)).collect()
    }

    /// The new size and the scale of each axis, given the old sizes.
    fn scaled(&self, old: &[Dim], target: &Tensor) -> Result<SmallVec<[(Dim, f32); 5]>> {
        if self.target == ResizeTarget::Scales {
            let scales = floats(target)?;
            ensure!(
                scales.iter().all(|&it| it > 0.0 && it.is_finite()),
                "cannot scale by {scales:?}"
            );
            let scaled = |(old, scale): (&Dim, f32)| match scale {
                1.0 => (*old, scale),
                _ => (old.map(|size| (size as f32 * scale) as usize), scale),
            };
            return Ok(old.iter().zip(scales).map(scaled).collect());
        }
        let sizes = integers(target)?.into_iter().map(to_size).collect::<Result<Shape>>()?;
        let ratios =
            old.iter().zip(&*sizes).map(|(old, &new)| new as f32 / old.known().unwrap_or(1) as f32);
        let common = match self.target {
            ResizeTarget::Within => ratios.fold(f32::INFINITY, f32::min),
            ResizeTarget::Covering => ratios.fold(0.0, f32::max),
            _ => return Ok(sizes.iter().map(Dim::from).zip(ratios).collect()),
        };
        let is_known = !old.contains(&Dim::Unknown);
        let rounded = |old: &Dim| {
            old.known().filter(|_| is_known).map(|size| (size as f32 * common).round() as usize)
        };
        Ok(old.iter().map(|old| (rounded(old).into(), common)).collect())
    }

    /// The axes that change, in the order that takes the least work.
    fn stretches(&self, inputs: &[&Tensor]) -> Result<Stretches> {
        let (shape, axes) = (inputs[0].shape(), self.positions(inputs[0].rank())?);
        let old: SmallVec<[Dim; 5]> = axes.iter().map(|&axis| shape[axis].into()).collect();
        let is_crop = matches!(self.coordinates, Coordinates::Crop { .. });
        let region = inputs.get(2).filter(|_| is_crop).map(|region| floats(region)).transpose()?;
        let mut stretches = Stretches::new();
        for (at, (new, scale)) in self.scaled(&old, inputs[1])?.into_iter().enumerate() {
            let (axis, output) = (axes[at], new.known().unwrap_or(0));
            let region =
                region.as_ref().map_or([0.0, 1.0], |ends| [ends[at], ends[at + axes.len()]]);
            if output != shape[axis] || scale != 1.0 || region != [0.0, 1.0] {
                stretches.push(Stretch { axis, input: shape[axis], output, scale, region });
            }
        }
        // Inner axes move short runs, so they go while the tensor is at its smallest.
        stretches.sort_unstable_by_key(|it| {
            if it.output < it.input { it.axis } else { usize::MAX - it.axis }
        });
        Ok(stretches)
    }

    fn fill_outside(
        &self,
        stretch: &Stretch,
        output: &mut Tensor,
        context: &Context,
    ) -> Result<()> {
        let Coordinates::Crop { fill } = self.coordinates else { return Ok(()) };
        let is_inside = |at| (0.0..=(stretch.input - 1) as f32).contains(&self.source(stretch, at));
        let fill = Tensor::scalar(fill).cast(output.dtype())?;
        (0..stretch.output).filter(|&at| !is_inside(at)).try_for_each(|at| {
            let to = View::whole(output.shape()).narrowed(stretch.axis, at, 1, 1);
            copy_view(&context.cpu(), &fill, &View::broadcast(fill.shape(), &to.shape), output, &to)
        })
    }
}

impl Operator for Resize {
    has_role!(Resamples);

    fn infer(&self, inputs: &Facts) -> Result<Vec<Fact>> {
        let [x, target] = inputs.leading(3)?;
        if !matches!(self.interpolation, Interpolation::Nearest(_)) {
            check_numbers([x])?;
        }
        let is_typed = match self.target {
            ResizeTarget::Scales => target.dtype.is_float(),
            _ => target.dtype.is_integer(),
        };
        ensure!(is_typed, "{target} cannot be a target of the kind {:?}", self.target);
        let rank = x.rank().or(axis_count(target)?.filter(|_| self.axes.is_none()));
        let Some(rank) = rank else { return Ok(vec![Fact::unranked(x.dtype)]) };
        let mut dims = x.dims.clone().unwrap_or_else(|| vec![Dim::Unknown; rank]);
        let axes = self.positions(rank)?;
        ensure!(
            target.element_count().may_equal(axes.len()),
            "{target} is not one number for each of the axes {axes} of {x}"
        );
        if let (Coordinates::Crop { .. }, Some(region)) = (self.coordinates, inputs.get(2)) {
            let fits = region.dtype.is_float() && region.element_count().may_equal(2 * axes.len());
            ensure!(fits, "{region} is not a start and an end for each of the axes {axes}");
        }
        let old: Vec<_> = axes.iter().map(|&axis| dims[axis]).collect();
        let scaled = inputs.value(1).map(|target| self.scaled(&old, target)).transpose()?;
        for (at, &axis) in axes.iter().enumerate() {
            dims[axis] = scaled.as_ref().map_or(Dim::Unknown, |scaled| scaled[at].0);
            ensure!(
                old[at] != Dim::Known(0) || dims[axis].may_equal(0),
                "cannot enlarge the empty axis {axis} of {x}"
            );
        }
        Ok(vec![Fact::new(x.dtype, dims)])
    }

    fn reach(&self, inputs: &Facts, axis: OutputAxis) -> Option<Vec<Reach>> {
        let Some(at) = self.positions(axis.rank).ok()?.iter().position(|&it| it == axis.position)
        else {
            return axis.kept_if(true);
        };
        let target = match self.target {
            ResizeTarget::Sizes => Reach::Sizes,
            ResizeTarget::Scales if floats(inputs.value(1)?).ok()?.get(at) == Some(&1.0) => {
                Reach::Whole
            }
            _ => return None,
        };
        let is_crop = matches!(self.coordinates, Coordinates::Crop { .. });
        (!is_crop).then(|| vec![Reach::Along(axis.position), target])
    }

    fn evaluate(
        &self,
        inputs: &[&Tensor],
        outputs: &mut [Tensor],
        context: &mut Context,
    ) -> Result<()> {
        let (stretches, output) = (self.stretches(inputs)?, &mut outputs[0]);
        self.resample(inputs[0], &stretches, output, context)?;
        stretches.iter().try_for_each(|stretch| self.fill_outside(stretch, output, context))
    }
}
