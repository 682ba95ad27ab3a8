//! The last stage of an SSD detector: decodes boxes, and keeps the best that do not overlap.

use tenrun_tensor::try_with_capacity;

use super::non_max_suppression::{Extent, overlap};
use crate::support::*;

/// Takes `[offsets, scores, anchors]`, and gives `[boxes, classes, scores, count]`, all `float32`.
///
/// The inputs are `[1, anchors, 4 or more]`, `[1, anchors, classes]` and `[anchors, 4]`; the scores
/// may begin with a column for the background. Offsets and anchors are `(y, x, height, width)`, and
/// boxes `(top, left, bottom, right)`. Rows that no detection fills are zeros.
#[derive(Clone, Debug, PartialEq)]
pub struct SelectDetections {
    /// The number of classes, without the background.
    pub classes: usize,
    /// How many boxes to keep.
    pub most_boxes: usize,
    /// The outputs have this many rows for each box.
    pub classes_per_box: usize,
    /// If set, each class keeps up to this many boxes of its own, and a row has one of those. If
    /// not, boxes compete by their best scores, and each fills its rows with its best classes.
    pub boxes_per_class: Option<usize>,
    /// The least score of a detection.
    pub least_score: f32,
    /// The greatest intersection over union of two boxes that are both kept.
    pub most_overlap: f32,
    /// What the four offsets are divided by.
    pub scales: [f32; 4],
}

#[derive(Clone, Copy)]
struct Detection {
    anchor: usize,
    class: usize,
    score: f32,
}

/// The inputs, by anchor.
struct Candidates<'a> {
    boxes: Vec<Extent>,
    scores: &'a [f32],
    columns: usize,
    classes: usize,
}

impl Candidates<'_> {
    fn detection(&self, anchor: usize, class: usize) -> Detection {
        let score = self.scores[(anchor + 1) * self.columns - self.classes + class];
        Detection { anchor, class, score }
    }

    fn classes_of(&self, anchor: usize) -> impl Iterator<Item = Detection> {
        (0..self.classes).map(move |class| self.detection(anchor, class))
    }
}

impl Operator for SelectDetections {
    fn infer(&self, inputs: &Facts) -> Result<Vec<Fact>> {
        let [offsets, scores, anchors] = inputs.exactly()?;
        ensure!(check_same_type([offsets, scores, anchors])? == DType::F32, "takes only float32");
        ensure!(self.classes > 0 && self.classes_per_box > 0, "there must be at least one class");
        let [batch, count, width] = offsets.dims_of_rank("the box offsets")?;
        let [score_batch, score_count, columns] = scores.dims_of_rank("the scores")?;
        let [anchor_count, anchor_width] = anchors.dims_of_rank("the anchors")?;
        let fits = [batch, score_batch].iter().all(|it| it.may_equal(1))
            && [score_count, anchor_count].iter().all(|it| it.may_equal(count))
            && width.known().is_none_or(|width| width >= 4)
            && anchor_width.may_equal(4)
            && columns.known().is_none_or(|it| matches!(it.checked_sub(self.classes), Some(0 | 1)));
        let classes = self.classes;
        ensure!(
            fits,
            "{offsets}, {scores} and {anchors} are not one image's offsets, scores of {classes} classes, and anchors"
        );
        let rows = self.most_boxes.saturating_mul(self.classes_per_box);
        let shapes: [&[usize]; 4] = [&[1, rows, 4], &[1, rows], &[1, rows], &[1]];
        Ok(shapes.map(|shape| Fact::new(DType::F32, shape)).into())
    }

    fn evaluate(&self, inputs: &[&Tensor], outputs: &mut [Tensor], _: &mut Context) -> Result<()> {
        let (scores, columns) = (inputs[1].as_slice()?, inputs[1].shape()[2]);
        let boxes = self.decode(inputs[0], inputs[2])?;
        let candidates = Candidates { boxes, scores, columns, classes: self.classes };
        let groups = match self.boxes_per_class {
            Some(most) => self.by_class(&candidates, most)?,
            None => self.by_box(&candidates)?,
        };
        outputs.iter_mut().try_for_each(|output| output.write_bytes(|bytes| bytes.fill(0)))?;
        let rows_per_group = if self.boxes_per_class.is_some() { 1 } else { self.classes_per_box };
        for (position, group) in groups.iter().enumerate() {
            for (row, found) in (position * rows_per_group..).zip(group) {
                let [[top, bottom], [left, right]] = candidates.boxes[found.anchor];
                outputs[0].as_mut_slice()?.as_chunks_mut().0[row] = [top, left, bottom, right];
                outputs[1].as_mut_slice()?[row] = found.class as f32;
                outputs[2].as_mut_slice()?[row] = found.score;
            }
        }
        outputs[3].as_mut_slice()?[0] = groups.len() as f32;
        Ok(())
    }
}

impl SelectDetections {
    fn decode(&self, offsets: &Tensor, anchors: &Tensor) -> Result<Vec<Extent>> {
        let mut boxes = try_with_capacity(anchors.shape()[0])?;
        let offsets = offsets.as_slice::<f32>()?.chunks(offsets.shape()[2]);
        for (offset, anchor) in offsets.zip(anchors.as_slice::<f32>()?.chunks(4)) {
            pace(16)?;
            let centre = |it: usize| offset[it] / self.scales[it] * anchor[it + 2] + anchor[it];
            let half = |it: usize| 0.5 * (offset[it] / self.scales[it]).exp() * anchor[it];
            let ([y, x], [height, width]) = ([0, 1].map(centre), [2, 3].map(half));
            boxes.push([[y - height, y + height], [x - width, x + width]]);
        }
        Ok(boxes)
    }

    fn by_class(&self, candidates: &Candidates, most: usize) -> Result<Vec<Vec<Detection>>> {
        let mut best = Vec::new();
        for class in 0..self.classes {
            let all = (0..candidates.boxes.len()).map(|anchor| candidates.detection(anchor, class));
            best.extend(self.suppress(&candidates.boxes, all, most.min(self.most_boxes))?);
            keep_best(&mut best, self.most_boxes)?;
        }
        Ok(best.into_iter().map(|found| vec![found]).collect())
    }

    fn by_box(&self, candidates: &Candidates) -> Result<Vec<Vec<Detection>>> {
        let better = |a: Detection, b: Detection| if b.score > a.score { b } else { a };
        let all =
            (0..candidates.boxes.len()).filter_map(|it| candidates.classes_of(it).reduce(better));
        let best_classes = |found: Detection| {
            let mut classes = candidates.classes_of(found.anchor).collect();
            keep_best(&mut classes, self.classes_per_box)?;
            Ok(classes)
        };
        self.suppress(&candidates.boxes, all, self.most_boxes)?
            .into_iter()
            .map(best_classes)
            .collect()
    }

    /// From the best score down, keeps what overlaps no kept box too much.
    fn suppress(
        &self,
        boxes: &[Extent],
        all: impl Iterator<Item = Detection>,
        most: usize,
    ) -> Result<Vec<Detection>> {
        let mut ranked = try_with_capacity(boxes.len())?;
        for found in all {
            pace(self.classes.min(64))?;
            ranked.extend(Some(found).filter(|found| found.score >= self.least_score));
        }
        keep_best(&mut ranked, usize::MAX)?;
        let mut kept: Vec<Detection> = Vec::new();
        for found in ranked {
            if kept.len() == most {
                break;
            }
            pace(1 + 4 * kept.len())?;
            if !kept
                .iter()
                .any(|it| overlap(&boxes[it.anchor], &boxes[found.anchor]) > self.most_overlap)
            {
                kept.push(found);
            }
        }
        Ok(kept)
    }
}

/// The earlier of equals comes first.
fn keep_best(detections: &mut Vec<Detection>, count: usize) -> Result<()> {
    sort_paced(detections, |a, b| Ok(a.score.total_cmp(&b.score).is_gt()))?;
    detections.truncate(count);
    Ok(())
}
