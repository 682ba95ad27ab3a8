use tenrun_tensor::Interrupt;

use crate::Window;
use crate::nn::for_each_tap;
use crate::support::*;

/// How [`ArgMaxPool`] says where a maximum lies. Both count in row-major order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PoolIndex {
    /// Among the pixels of its image.
    Pixel,
    /// Among the taps of its window.
    Tap,
}

/// Max pooling that also gives the `int64` place of each first maximum, or -1 if there is none.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ArgMaxPool {
    /// The window's size along each spatial axis.
    pub taps: Vec<usize>,
    /// How it slides.
    pub window: Window,
    /// Whether a last window may overhang the padding, as long as it starts before it.
    pub round_up: bool,
    /// How places are counted.
    pub index: PoolIndex,
}

impl ArgMaxPool {
    fn pool<T: Number>(&self, x: &Tensor, maxima: &mut [T], places: &mut [i64]) -> Result<()> {
        let slides = self.window.slides(x.shape(), &self.taps, self.round_up)?;
        let AxisSplit { len: pixels, inner: channels, .. } =
            AxisSplit::around(x.shape(), 1..x.rank() - 1);
        let image = x.as_slice::<T>()?;
        maxima.fill(T::from_f64(f64::NEG_INFINITY));
        places.fill(-1);
        for (at, (maxima, places)) in
            maxima.chunks_mut(channels).zip(places.chunks_mut(channels)).enumerate()
        {
            Interrupt::check()?;
            for_each_tap(&slides, at, &mut |tap, pixel| {
                let here = if self.index == PoolIndex::Tap { tap } else { pixel % pixels };
                for ((maximum, place), &value) in
                    maxima.iter_mut().zip(&mut *places).zip(&image[pixel * channels..])
                {
                    if *place < 0
                        || value > *maximum
                        || value.is_unordered() && !maximum.is_unordered()
                    {
                        (*maximum, *place) = (value, here as i64);
                    }
                }
            });
        }
        Ok(())
    }
}

impl Operator for ArgMaxPool {
    fn infer(&self, inputs: &Facts) -> Result<Vec<Fact>> {
        let [x] = inputs.exactly()?;
        let (dtype, image) = (check_numbers([x])?, self.window.dims_of(x, "the image")?);
        ensure!(self.taps.len() + 2 == image.len(), "a window of {:?} does not fit {x}", self.taps);
        Shape::from(&self.taps[..]).element_count()?;
        let taps: Vec<_> = self.taps.iter().map(Dim::from).collect();
        let dims = self.window.result_dims(&image, &taps, self.round_up, image[image.len() - 1])?;
        Ok(vec![Fact::new(dtype, &dims), Fact::new(DType::I64, &dims)])
    }

    fn reach(&self, _: &Facts, axis: OutputAxis) -> Option<Vec<Reach>> {
        // The places may count through the whole batch.
        axis.kept_if(axis.is(0) && axis.output == 0)
    }

    fn evaluate(
        &self,
        inputs: &[&Tensor],
        outputs: &mut [Tensor],
        context: &mut Context,
    ) -> Result<()> {
        match_number!(inputs[0].dtype(), T => {
            let (maxima, places) = outputs.split_at_mut(1);
            self.pool::<T>(inputs[0], maxima[0].as_mut_slice()?, places[0].as_mut_slice()?)
        }, _ => widened(self, inputs, outputs, context))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::support::testing::*;

    #[test]
    fn the_first_maximum_is_placed_within_its_image_or_window() {
        for (index, places) in [(PoolIndex::Pixel, [1i64, 1, 0, 2]), (PoolIndex::Tap, [1, 0, 0, 1])]
        {
            let pool =
                ArgMaxPool { taps: vec![2], window: Window::plain(1), round_up: false, index };
            let found = run_all(pool, &[tensor(&[2, 3, 1], [1u8, 5, 5, 7, 0, 2])]).unwrap();
            assert_eq!(found, [tensor(&[2, 2, 1], [5u8, 5, 7, 2]), tensor(&[2, 2, 1], places)]);
        }
    }
}
