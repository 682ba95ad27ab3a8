use std::ops::Range;

use smallvec::SmallVec;
use tenrun_kernels::Cpu;

use crate::nn::window::{Slide, Slides};
use crate::support::*;
use crate::{Overhang, Window};

/// Takes `[columns, the image's sizes, a block's sizes]`, and adds each element of each block to its
/// place in an image.
///
/// The columns are `[batch, channels × a block's elements, blocks]`. Unlike other images, the
/// result is `[batch, channels, spatial..]`, so that both are read along their lines.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ColumnsToImage {
    /// Where the blocks lie.
    pub window: Window,
}

impl ColumnsToImage {
    fn slides(&self, image: &[i64], block: &[i64]) -> Result<Slides> {
        let spatial = self.window.strides.len();
        let fits = [image.len(), block.len()] == [spatial; 2];
        ensure!(fits, "the image {image:?} and the block {block:?} must have {spatial} sizes");
        let slide = |axis: usize| {
            self.window.slide(axis, to_size(image[axis])?, to_size(block[axis])?, Overhang::Never)
        };
        (0..spatial).map(slide).collect()
    }
}

/// The product of one size of each axis.
fn volume(slides: &[Slide], size: fn(&Slide) -> usize) -> Dim {
    slides.iter().map(|slide| Dim::Known(size(slide))).product()
}

/// The blocks along one axis whose element at some tap falls inside the image.
struct Hits {
    blocks: Range<usize>,
    /// Where that of the first block falls.
    place: usize,
}

impl Hits {
    fn of(&Slide { input, output, stride, dilation, before, .. }: &Slide, tap: usize) -> Self {
        let offset = tap * dilation;
        let block_at = |place: usize| place.saturating_sub(offset).div_ceil(stride).min(output);
        let blocks = block_at(before)..block_at(before + input);
        Self { place: (blocks.start * stride + offset).saturating_sub(before), blocks }
    }
}

/// Adds one element of every block. There are at least two axes, and each has some hits.
fn add_tap<T: Number>(
    cpu: &Cpu,
    (slides, hits): (&[Slide], &[Hits]),
    terms: &[T],
    image: &mut [T],
) -> Result<()> {
    let (each, line) = (terms.len() / slides[0].output, image.len() / slides[0].input);
    let places = (hits[0].place * line..).step_by(slides[0].stride.min(slides[0].input) * line);
    let starts = places.zip(hits[0].blocks.clone().map(|block| block * each));
    let ([slide], [Hits { blocks, place }]) = (&slides[1..], &hits[1..]) else {
        return starts.into_iter().try_for_each(|(to, from)| {
            add_tap(
                cpu,
                (&slides[1..], &hits[1..]),
                &terms[from..][..each],
                &mut image[to..][..line],
            )
        });
    };
    vectorized!(cpu, {
        for (to, from) in starts {
            let pieces = terms[from..][blocks.clone()].chunks(PIECE);
            for (piece, terms) in pieces.enumerate() {
                add_line(
                    &mut image[to + place + piece * PIECE * slide.stride..],
                    slide.stride,
                    terms,
                );
                pace(terms.len())?;
            }
        }
        Ok(())
    })
}

#[inline(always)]
fn add_line<T: Number>(sums: &mut [T], stride: usize, terms: &[T]) {
    match stride {
        1 => combine_rows::<T, 8>(&mut sums[..terms.len()], terms, T::plus),
        _ => sums.iter_mut().step_by(stride).zip(terms).for_each(|(sum, &x)| *sum = sum.plus(x)),
    }
}

fn add_blocks<T: Number>(
    cpu: &Cpu,
    slides: &[Slide],
    columns: &Tensor,
    images: &mut [T],
) -> Result<()> {
    in_pieces(images, |_, piece| piece.fill(T::default()))?;
    let area: usize = slides.iter().map(|slide| slide.input).product();
    let (mut taps, mut plane) = (vec![0; slides.len()], 0);
    for terms in columns.as_slice::<T>()?.chunks(columns.shape()[2].max(1)) {
        pace(16)?;
        let hits = slides.iter().zip(&taps).map(|(slide, &tap)| Hits::of(slide, tap));
        let hits = SmallVec::<[_; 3]>::from_iter(hits);
        if hits.iter().all(|it| !it.blocks.is_empty()) {
            add_tap(cpu, (slides, &hits), terms, &mut images[plane * area..][..area])?;
        }
        let has_next = taps.iter_mut().zip(slides).rev().any(|(tap, slide)| {
            *tap = (*tap + 1) % slide.taps;
            *tap > 0
        });
        plane += usize::from(!has_next);
    }
    Ok(())
}

impl Operator for ColumnsToImage {
    fn infer(&self, inputs: &Facts) -> Result<Vec<Fact>> {
        let [x, ..] = inputs.exactly::<3>()?;
        let [batch, elements, blocks] = x.dims_of_rank("the columns")?;
        if x.dtype != DType::Bool {
            check_numbers([x])?;
        }
        let mut dims = self.window.dims_of(&Fact::unranked(x.dtype), "the image")?;
        dims[0] = batch;
        if let (Some(image), Some(block)) = (inputs.integers(1)?, inputs.integers(2)?) {
            let slides = self.slides(&image, &block)?;
            let (taps, count) = (volume(&slides, |it| it.taps), volume(&slides, |it| it.output));
            let fits = taps.known().zip(count.known()).is_some_and(|(taps, count)| {
                dims[1] = elements.map(|elements| elements / taps);
                elements.map(|elements| elements % taps).may_equal(0) && blocks.may_equal(count)
            });
            ensure!(fits, "{x} does not hold the blocks of {block:?} in an image of {image:?}");
            dims[2..].iter_mut().zip(&slides).for_each(|(dim, slide)| *dim = slide.input.into());
        }
        Ok(vec![Fact::new(x.dtype, dims)])
    }

    keeps_apart!(the first axis);

    fn evaluate(
        &self,
        inputs: &[&Tensor],
        outputs: &mut [Tensor],
        context: &mut Context,
    ) -> Result<()> {
        let mut slides = self.slides(&integers(inputs[1])?, &integers(inputs[2])?)?;
        if slides.len() == 1 {
            slides.insert(0, Window::plain(1).slide(0, 1, 1, Overhang::Never)?);
        }
        match_number!(inputs[0].dtype(), T => add_blocks::<T>(&context.cpu(), &slides, inputs[0], outputs[0].as_mut_slice()?),
            _ => widened(self, inputs, outputs, context))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Padding;
    use crate::support::testing::*;

    #[test]
    fn blocks_overlap_and_what_falls_on_padding_is_dropped() {
        let padding = Padding::Explicit(vec![(0, 0), (1, 1)]);
        let window = Window { strides: vec![1, 2], dilations: vec![1, 2], padding };
        // In each line of 4, the two blocks cover -1 and 1, and 1 and 3.
        let image =
            run(ColumnsToImage { window }, &[counting(&[1, 4, 4]), ints([2, 4]), ints([1, 2])]);
        let lines = [
            [0f32, 5.0, 0.0, 5.0],
            [0.0, 9.0, 0.0, 7.0],
            [0.0, 21.0, 0.0, 13.0],
            [0.0, 25.0, 0.0, 15.0],
        ];
        assert_eq!(image, Tensor::from(lines.concat()).into_shape([1, 2, 2, 4]).unwrap());
    }

    #[test]
    fn a_wrong_count_of_blocks_is_refused() {
        let inputs = [counting(&[1, 2, 5]), ints([4]), ints([2])];
        let message = refusal(ColumnsToImage { window: Window::plain(1) }, &inputs);
        assert!(message.contains("does not hold the blocks"), "{message}");
    }
}
