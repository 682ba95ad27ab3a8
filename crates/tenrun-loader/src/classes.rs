//! A classifier's answer in words.

use tenrun_tensor::{Tensor, pace};

use crate::Result;

/// One of a classifier's candidates.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Class {
    /// Its position among the scores, and so among the labels.
    pub index: usize,
    /// Its score, dequantized if need be.
    pub score: f32,
}

/// The number of classes, which run along the last axis of `scores`.
///
/// Trailing axes of size 1, as a convolutional head leaves in `[batch, classes, 1, 1]`, do not count.
pub fn class_count(scores: &Tensor) -> usize {
    let after_batch = &scores.shape()[usize::from(scores.rank() > 1)..];
    after_batch.iter().rfind(|&&size| size > 1).copied().unwrap_or(1)
}

/// The `count` best classes of each row of `scores`, best first; NaN comes last.
pub fn top_classes(scores: &Tensor, count: usize) -> Result<Vec<Vec<Class>>> {
    let rank = |class: &Class| if class.score.is_nan() { f32::NEG_INFINITY } else { class.score };
    let keep_best = |classes: &mut Vec<Class>| {
        classes.sort_by(|a, b| rank(b).total_cmp(&rank(a)));
        classes.truncate(count);
    };
    let best = |row: &[f32]| {
        // Sorting a few at a time keeps memory flat, and lets a deadline in.
        let (mut classes, step) = (Vec::new(), count.max(1024));
        for (piece, scores) in row.chunks(step).enumerate() {
            pace(16 * scores.len())?;
            classes
                .extend((piece * step..).zip(scores).map(|(index, &score)| Class { index, score }));
            keep_best(&mut classes);
        }
        classes.shrink_to_fit();
        Ok(classes)
    };
    scores.dequantize()?.as_slice()?.chunks(class_count(scores)).map(best).collect()
}

/// The labels in a file that has one on each line. A byte-order mark and empty lines are skipped.
pub fn parse_labels(text: &str) -> Vec<String> {
    let lines = text.trim_start_matches('\u{feff}').split(['\n', '\r']).map(str::trim);
    lines.filter(|line| !line.is_empty()).map(String::from).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn indices(scores: Tensor) -> Vec<Vec<usize>> {
        let rows = top_classes(&scores, 2).unwrap().into_iter();
        rows.map(|row| row.iter().map(|class| class.index).collect()).collect()
    }

    #[test]
    fn each_row_is_ranked_whatever_unit_axes_follow() {
        let scores = [0.1, f32::NAN, 0.7, 0.5, 0.5, 0.0];
        assert_eq!(indices(Tensor::new([2, 3], scores).unwrap()), [[2, 0], [0, 1]]);
        assert_eq!(indices(Tensor::new([2, 3, 1, 1], scores).unwrap()), [[2, 0], [0, 1]]);
        assert_eq!(indices(Tensor::new([2, 1], [0.2f32, 0.9]).unwrap()), [[0], [0]]);
    }

    #[test]
    fn labels_read_the_same_from_any_editor() {
        for text in ["cat\nsea lion", "\u{feff}cat\r\n\r\nsea lion \r\n", "cat\rsea lion\r"] {
            assert_eq!(parse_labels(text), ["cat", "sea lion"]);
        }
    }
}
