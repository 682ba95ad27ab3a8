use std::cmp::Reverse;
use std::collections::BinaryHeap;

use tenrun_tensor::try_with_capacity;

use crate::support::*;

/// Chooses the best boxes that do not overlap too much, for each image and class alone.
///
/// It takes `boxes` as `[images, count, 4]` and `scores` as `[images, classes, count]`, then the
/// scalars `[most, overlap_threshold, score_threshold, sigma?]`. It gives the `int64` triples of
/// image, class and box, and their scores. Only scores above the threshold count. With a positive
/// `sigma`, each chosen box also lowers the others' scores by `exp(-overlap² / (2 sigma))`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct NonMaxSuppression {
    /// Whether a box is a center and a size, and not two opposite corners.
    pub centered: bool,
    /// Whether an overlap of exactly the threshold suppresses a box.
    pub suppresses_at_threshold: bool,
}

/// The least and greatest coordinate along each axis.
pub(super) type Extent = [[f32; 2]; 2];

/// Intersection over union.
pub(super) fn overlap(a: &Extent, b: &Extent) -> f32 {
    let area = |[rows, columns]: &Extent| (rows[1] - rows[0]) * (columns[1] - columns[0]);
    let shared = |axis: usize| (a[axis][1].min(b[axis][1]) - a[axis][0].max(b[axis][0])).max(0.0);
    let intersection = shared(0) * shared(1);
    if intersection > 0.0 { intersection / (area(a) + area(b) - intersection) } else { 0.0 }
}

/// Ordered by score, and then by the lower index.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Candidate {
    key: u64,
    index: Reverse<usize>,
    score_bits: u32,
    /// How many of the chosen boxes its score already accounts for.
    compared: usize,
}

impl Candidate {
    fn new(index: usize, score: f32, compared: usize) -> Self {
        Self { key: sort_key(score), index: Reverse(index), score_bits: score.to_bits(), compared }
    }
}

struct Criteria {
    most: usize,
    overlap: f32,
    score: f32,
    sigma: f32,
}

impl NonMaxSuppression {
    fn extent(&self, numbers: [f32; 4]) -> Extent {
        [0, 1].map(|axis| match (numbers[axis], numbers[axis + 2]) {
            (center, size) if self.centered => [center - size / 2.0, center + size / 2.0],
            (a, b) => [a.min(b), a.max(b)],
        })
    }

    /// The score that is left of a box beside some chosen ones, if it is still a candidate.
    fn rescore(
        &self,
        extent: &Extent,
        mut score: f32,
        chosen: &[Extent],
        criteria: &Criteria,
    ) -> Option<f32> {
        for overlap in chosen.iter().rev().map(|other| overlap(extent, other)) {
            if overlap > criteria.overlap
                || self.suppresses_at_threshold && overlap == criteria.overlap
            {
                return None;
            }
            if criteria.sigma > 0.0 {
                score *= (-0.5 / criteria.sigma * overlap * overlap).exp();
            }
        }
        (score > criteria.score).then_some(score)
    }

    fn choose(
        &self,
        boxes: &[[f32; 4]],
        scores: &[f32],
        criteria: &Criteria,
        keep: &mut dyn FnMut(usize, f32),
    ) -> Result<()> {
        let (mut queue, mut chosen) =
            (BinaryHeap::from(try_with_capacity(scores.len())?), Vec::new());
        for (index, &score) in scores.iter().enumerate() {
            pace(4)?;
            queue.extend((score > criteria.score).then(|| Candidate::new(index, score, 0)));
        }
        while chosen.len() < criteria.most
            && let Some(best) = queue.pop()
        {
            pace(16 + 4 * (chosen.len() - best.compared))?;
            let (Reverse(index), before) = (best.index, f32::from_bits(best.score_bits));
            let extent = self.extent(boxes[index]);
            match self.rescore(&extent, before, &chosen[best.compared..], criteria) {
                Some(score) if score == before => {
                    chosen.push(extent);
                    keep(index, score);
                }
                Some(score) => queue.push(Candidate::new(index, score, chosen.len())),
                None => {}
            }
        }
        Ok(())
    }
}

impl Operator for NonMaxSuppression {
    fn infer(&self, inputs: &Facts) -> Result<Vec<Fact>> {
        let [boxes, scores, most, _, _] = inputs.leading(6)?;
        let [images, count, numbers] = boxes.dims_of_rank("the boxes")?;
        let [scored_images, _, scored] = scores.dims_of_rank("the scores")?;
        let agree =
            images.may_equal(scored_images) && count.may_equal(scored) && numbers.may_equal(4);
        ensure!(
            agree && check_numbers([boxes, scores])?.is_float(),
            "boxes {boxes} do not go with scores {scores}"
        );
        check_integer(most, "the number of boxes")?;
        for number in &inputs[3..] {
            ensure!(
                number.dtype.is_float() && number.element_count().may_equal(1),
                "a threshold cannot be {number}"
            );
        }
        Ok(vec![Fact::new(DType::I64, [None, Some(3)]), Fact::ranked(scores.dtype, Some(1))])
    }

    fn evaluate(&self, inputs: &[&Tensor], outputs: &mut [Tensor], _: &mut Context) -> Result<()> {
        let number =
            |at: usize| inputs.get(at).map_or(Ok(0.0), |it| it.cast(DType::F32)?.item().copied());
        let most = usize::try_from(integer(inputs[2])?).unwrap_or(0);
        let criteria = Criteria { most, overlap: number(3)?, score: number(4)?, sigma: number(5)? };
        let (boxes, scores) = (inputs[0].cast(DType::F32)?, inputs[1].cast(DType::F32)?);
        let (classes, count) = (scores.shape()[1], scores.shape()[2]);
        let mut kept = Vec::new();
        for (row, scores) in scores.as_slice::<f32>()?.chunks(count.max(1)).enumerate() {
            let (image, class) = (row / classes, row % classes);
            let boxes = &boxes.as_slice()?.as_chunks().0[image * count..];
            self.choose(boxes, scores, &criteria, &mut |index, score| {
                kept.push(([image, class, index], score))
            })?;
        }
        outputs[0] = Tensor::from_fn([kept.len(), 3], |at| kept[at / 3].0[at % 3] as i64)?;
        outputs[1] = Tensor::from_fn([kept.len()], |at| kept[at].1)?.cast(inputs[1].dtype())?;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::support::testing::*;

    /// The first two boxes overlap by a half, and the third is far off.
    fn chosen(suppression: NonMaxSuppression, overlap: f32, sigma: f32) -> Vec<Tensor> {
        let boxes =
            tensor(&[1, 3, 4], [0f32, 0.0, 1.0, 2.0, 1.0, 1.0, 0.0, 0.0, 5.0, 5.0, 6.0, 6.0]);
        let inputs = [boxes, tensor(&[1, 1, 3], [0.9f32, 0.8, 0.7]), ints([9])];
        run_all(suppression, &[inputs, [overlap, 0.1, sigma].map(Tensor::scalar)].concat()).unwrap()
    }

    #[test]
    fn the_threshold_itself_suppresses_on_request() {
        let lenient = NonMaxSuppression::default();
        assert_eq!(chosen(lenient, 0.5, 0.0)[1], [0.9f32, 0.8, 0.7].into());
        let strict = NonMaxSuppression { suppresses_at_threshold: true, ..lenient };
        assert_eq!(chosen(strict, 0.5, 0.0)[0], tensor(&[2, 3], [0i64, 0, 0, 0, 0, 2]));
    }

    #[test]
    fn soft_suppression_lowers_scores() {
        let scores = &chosen(NonMaxSuppression::default(), 1.0, 0.125)[1];
        assert_close(scores, &[0.9, 0.7, 0.8 / std::f32::consts::E].into());
    }
}
