//! The steps of a support vector machine that are not matrix products.

use tenrun_threads::Stop;

use crate::support::*;

/// Takes two `float32` matrices, and gives the squared distance between each two of their rows.
///
/// The shortcut `a² - 2ab + b²` would lose the digits of near points that are far from the origin.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SquaredDistances;

impl Operator for SquaredDistances {
    fn infer(&self, inputs: &Facts) -> Result<Vec<Fact>> {
        let [a, b] = inputs.exactly()?;
        let ([rows, width], [columns, other]) = (a.dims_of_rank("a")?, b.dims_of_rank("b")?);
        let fits = check_same_type([a, b])? == DType::F32 && width.may_equal(other);
        ensure!(fits, "{a} and {b} are not float32 points with the same number of features");
        Ok(vec![Fact::new(DType::F32, [rows, columns])])
    }

    keeps_apart!(the first axis);

    fn evaluate(
        &self,
        inputs: &[&Tensor],
        outputs: &mut [Tensor],
        context: &mut Context,
    ) -> Result<()> {
        let (a, b) = (inputs[0].as_slice()?, inputs[1].as_slice()?);
        let (count, output) = (inputs[1].shape()[0], outputs[0].as_mut_slice()?);
        tenrun_kernels::squared_distances(&context.cpu(), a, b, count, output);
        Ok(())
    }
}

/// Turns a `float32` column for each pair of classes into one for each class.
///
/// The pairs are in the order (0, 1), (0, 2), …, (1, 2), …
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OneVersusOne {
    /// The number of classes.
    pub classes: usize,
    /// Whether the columns are probabilities of each pair's first class, and the result is a
    /// distribution. Otherwise a positive score is a vote for that class, and votes are counted.
    pub probabilities: bool,
}

impl OneVersusOne {
    /// The pairs of classes, in the order of the columns.
    pub fn pairs(classes: usize) -> impl Iterator<Item = (usize, usize)> {
        (0..classes).flat_map(move |first| (first + 1..classes).map(move |second| (first, second)))
    }

    fn count_votes(&self, scores: &[f32], votes: &mut [f32]) {
        votes.fill(0.0);
        for ((first, second), &score) in Self::pairs(self.classes).zip(scores) {
            votes[if score > 0.0 { first } else { second }] += 1.0;
        }
    }

    /// Minimizes `p·Qp` one coordinate at a time: the second method of Wu, Lin and Weng (2004). It
    /// stops where LIBSVM does, which shows in the third digit.
    fn couple(&self, stop: &Stop, chances: &[f32], q: &mut [f32], p: &mut [f32]) {
        let classes = self.classes;
        q.fill(0.0);
        for ((first, second), &chance) in Self::pairs(classes).zip(chances) {
            for (own, other, loss) in [(first, second, 1.0 - chance), (second, first, chance)] {
                q[own * classes + own] += loss * loss;
                q[own * classes + other] = -chance * (1.0 - chance);
            }
        }
        let gradient = |p: &[f32], class: usize| dot(&q[class * classes..], p);
        p.fill(1.0 / classes as f32);
        for _ in (0..100).take_while(|_| classes < 64 || !stop.holds()) {
            let mut level: f32 = (0..classes).map(|class| p[class] * gradient(p, class)).sum();
            if (0..classes).all(|class| (gradient(p, class) - level).abs() < 0.005 / classes as f32)
            {
                break;
            }
            for class in 0..classes {
                let (slope, curvature) = (gradient(p, class), q[class * classes + class]);
                let step = (level - slope) / curvature;
                level = (level + step * (step * curvature + 2.0 * slope)) / (1.0 + step).powi(2);
                p[class] += step;
                p.iter_mut().for_each(|share| *share /= 1.0 + step);
            }
        }
    }
}

fn dot(a: &[f32], b: &[f32]) -> f32 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

impl Operator for OneVersusOne {
    fn infer(&self, inputs: &Facts) -> Result<Vec<Fact>> {
        let ([x], classes) = (inputs.exactly()?, self.classes);
        let [rows, columns] = x.dims_of_rank("the input")?;
        let pairs = classes.saturating_mul(classes.saturating_sub(1)) / 2;
        let fits = x.dtype == DType::F32 && pairs > 0 && columns.may_equal(pairs);
        ensure!(fits, "{x} has no float32 column for each pair of {classes} classes");
        Ok(vec![Fact::new(DType::F32, [rows, classes.into()])])
    }

    keeps_apart!(the first axis);

    fn evaluate(
        &self,
        inputs: &[&Tensor],
        outputs: &mut [Tensor],
        context: &mut Context,
    ) -> Result<()> {
        let rows = inputs[0].as_slice()?.chunks(inputs[0].shape()[1]);
        let results = outputs[0].as_mut_slice()?.chunks_mut(self.classes);
        context.with_scratch(self.classes * self.classes, |cpu, scratch| {
            for (row, result) in rows.zip(results).take_while(|_| !cpu.stop().holds()) {
                match self.probabilities {
                    true => self.couple(cpu.stop(), row, scratch, result),
                    false => self.count_votes(row, result),
                }
            }
        })
    }
}
