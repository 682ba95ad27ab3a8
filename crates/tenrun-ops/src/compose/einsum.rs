use std::collections::BTreeMap;

use tenrun_tensor::{LimitExceeded, Limits};

use super::prelude::*;

/// Names an axis. The order is that of an implicit result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Label {
    /// An axis under an ellipsis, counted from its end: the last is -1.
    Broadcast(i64),
    Letter(char),
}

/// A tensor with a label on each axis.
struct Term {
    value: Value,
    labels: Vec<Label>,
}

/// Einstein summation, as NumPy writes it.
pub fn einsum(b: &Builder, equation: &str, operands: &[Value]) -> Result<Value> {
    let compact: String = equation.split_whitespace().collect();
    evaluate(b, &compact, operands).map_err(|error| error.at(format_args!("equation {equation:?}")))
}

fn evaluate(b: &Builder, equation: &str, operands: &[Value]) -> Result<Value> {
    let (left, right) = equation.split_once("->").map_or((equation, None), |(l, r)| (l, Some(r)));
    let (named, given) = (left.split(',').count(), operands.len());
    ensure!(named == given, "it names {named} operands, but there are {given}");
    let pairs = || left.split(',').zip(operands.iter().copied());
    if pairs().any(|(text, value)| text.contains("...") && b.fact(value).rank().is_none()) {
        return super::ellipsis::flattened(b, &Vec::from_iter(pairs()), right, &|flat| {
            evaluate(b, equation, flat)
        });
    }
    let terms = left.split(',').zip(operands).map(|(text, &value)| Term::parse(b, text, value));
    let terms = terms.collect::<Result<Vec<_>>>()?;
    let mut uses = BTreeMap::<Label, usize>::new();
    terms
        .iter()
        .flat_map(|term| &term.labels)
        .for_each(|&label| *uses.entry(label).or_default() += 1);
    let result = result_labels(right, &uses)?;

    let mut total: Option<Term> = None;
    for term in terms {
        term.labels.iter().for_each(|&label| *uses.entry(label).or_default() -= 1);
        let is_needed = |label: &Label| result.contains(label) || uses[label] > 0;
        let term = term.without_repeats(b)?;
        total = Some(match total {
            Some(total) => total.times(b, term, &is_needed)?,
            None => term.summed(b, &|label| !is_needed(label))?,
        });
    }
    total.ok_or_else(|| invalid!("it needs an operand"))?.arranged(b, &result)
}

/// `under_ellipsis` is told the number of letters, and gives the number of other axes.
fn parse_labels(
    text: &str,
    under_ellipsis: impl FnOnce(usize) -> Result<usize>,
) -> Result<Vec<Label>> {
    let (before, after) = text.split_once("...").unwrap_or((text, ""));
    if let Some(other) = before.chars().chain(after.chars()).find(|it| !it.is_ascii_alphabetic()) {
        return Err(invalid!("{other:?} is not a label"));
    }
    let letters = before.len() + after.len();
    LimitExceeded::check("rank", Limits::current().rank, letters)?;
    let hidden = if letters < text.len() { under_ellipsis(letters)? as i64 } else { 0 };
    let before = before.chars().map(Label::Letter).chain((-hidden..0).map(Label::Broadcast));
    Ok(before.chain(after.chars().map(Label::Letter)).collect())
}

fn result_labels(text: Option<&str>, uses: &BTreeMap<Label, usize>) -> Result<Vec<Label>> {
    let is_broadcast = |label: &Label| matches!(label, Label::Broadcast(_));
    let known = uses.keys().copied();
    let Some(text) = text else {
        return Ok(known.filter(|label| is_broadcast(label) || uses[label] == 1).collect());
    };
    let labels = parse_labels(text, |_| Ok(known.filter(is_broadcast).count()))?;
    let is_valid = |(at, label)| uses.contains_key(label) && !labels[..at].contains(label);
    ensure!(
        labels.iter().enumerate().all(is_valid),
        "the result's labels must be distinct ones of the operands"
    );
    Ok(labels)
}

impl Term {
    fn parse(b: &Builder, text: &str, value: Value) -> Result<Self> {
        let labels = parse_labels(text, |letters| Ok(b.rank(value)?.saturating_sub(letters)))?;
        let fact = b.fact(value);
        let value = match fact.rank() {
            Some(rank) if rank == labels.len() => value,
            Some(_) => return Err(invalid!("{text:?} does not fit {fact}")),
            None => b.transpose(value, &Vec::from_iter(0..labels.len()))?,
        };
        Ok(Self { value, labels })
    }

    fn having(&self, wanted: impl Fn(&Label) -> bool) -> Vec<Label> {
        self.labels.iter().copied().filter(wanted).collect()
    }

    fn axis(&self, label: &Label) -> Option<usize> {
        self.labels.iter().position(|own| own == label)
    }

    fn dim(&self, b: &Builder, label: &Label) -> Dim {
        self.axis(label)
            .and_then(|axis| b.fact(self.value).dims()?.get(axis).copied())
            .unwrap_or(Dim::Unknown)
    }

    fn sizes(&self, b: &Builder, labels: &[Label]) -> Result<Vec<Value>> {
        let axes = labels.iter().filter_map(|label| self.axis(label));
        axes.map(|axis| b.size_of_axis(self.value, axis as i64)).collect()
    }

    /// Takes the diagonal of each two axes that share a label.
    fn without_repeats(self, b: &Builder) -> Result<Self> {
        let repeat =
            |(second, label)| Some([self.axis(label).filter(|&first| first < second)?, second]);
        let Some(pair) = self.labels.iter().enumerate().find_map(repeat) else { return Ok(self) };
        let fact = b.fact(self.value);
        let is_square =
            axis_size(&fact, pair[0] as i64)?.may_equal(axis_size(&fact, pair[1] as i64)?);
        ensure!(is_square, "axes {pair:?} of {fact} share a label, but not a size");
        let order: Vec<_> =
            (0..self.labels.len()).filter(|axis| !pair.contains(axis)).chain(pair).collect();
        let value = super::diagonal_part(b, b.transpose(self.value, &order)?)?;
        let labels = order[..order.len() - 1].iter().map(|&axis| self.labels[axis]).collect();
        Self { value, labels }.without_repeats(b)
    }

    fn summed(self, b: &Builder, is_summed: &dyn Fn(&Label) -> bool) -> Result<Self> {
        let axes = (0..).zip(&self.labels).filter(|(_, label)| is_summed(label));
        let axes: Vec<i64> = axes.map(|(axis, _)| axis).collect();
        if axes.is_empty() {
            return Ok(self);
        }
        let value = b.reduce(Reduction::Sum, self.value, &axes, false)?;
        Ok(Self { value, labels: self.having(|label| !is_summed(label)) })
    }

    /// The tensor with its axes in the order of `labels`, and one of size 1 for each that it lacks.
    fn arranged(&self, b: &Builder, labels: &[Label]) -> Result<Value> {
        let order: Vec<_> = labels.iter().filter_map(|label| self.axis(label)).collect();
        let value = if order.is_sorted() { self.value } else { b.transpose(self.value, &order)? };
        let missing = (0..).zip(labels).filter(|(_, label)| self.axis(label).is_none());
        let missing: Vec<i64> = missing.map(|(axis, _)| axis).collect();
        if missing.is_empty() { Ok(value) } else { b.unsqueeze(value, &missing) }
    }

    /// The tensor as matrices, with some labels merged into the rows and some into the columns.
    fn matrices(&self, b: &Builder, batch: &[Label], sides: [&[Label]; 2]) -> Result<Value> {
        let value = self.arranged(b, &[batch, sides[0], sides[1]].concat())?;
        if sides.iter().all(|side| side.len() == 1) {
            return Ok(value);
        }
        let mut sizes = self.sizes(b, batch)?;
        for side in sides {
            sizes.push(product(b, &self.sizes(b, side)?)?);
        }
        reshape_to_sizes(b, value, &sizes)
    }

    /// Repeats each of the `summed` axes that turns out to have size 1, to the size in `other`.
    fn stretched(&self, b: &Builder, other: &Self, summed: &[Label]) -> Result<Self> {
        let may_be_unit = |label| summed.contains(label) && self.dim(b, label) == Dim::Unknown;
        let mut value = self.value;
        if self.labels.iter().any(may_be_unit) {
            let size = |label| match other.axis(label).filter(|_| may_be_unit(label)) {
                Some(axis) => b.size_of_axis(other.value, axis as i64),
                None => Ok(b.ints(&[1])),
            };
            let sizes = self.labels.iter().map(size).collect::<Result<Vec<_>>>()?;
            value = b.expand(value, b.concat(&sizes, 0)?)?;
        }
        Ok(Self { value, labels: self.labels.clone() })
    }

    /// The product, summed over every label that is not needed afterwards.
    fn times(self, b: &Builder, other: Self, is_needed: &dyn Fn(&Label) -> bool) -> Result<Self> {
        // An axis of size 1 broadcasts, so such a sum splits into one on each side.
        let is_unit =
            |label: &Label| [&self, &other].iter().any(|term| term.dim(b, label) == Dim::Known(1));
        let depth = self
            .having(|label| !is_needed(label) && other.axis(label).is_some() && !is_unit(label));
        if let Some(label) = depth.iter().find(|it| !self.dim(b, it).may_equal(other.dim(b, it))) {
            return Err(invalid!(
                "cannot sum over sizes {} and {}",
                self.dim(b, label),
                other.dim(b, label)
            ));
        }
        let is_private = |label: &Label| !is_needed(label) && !depth.contains(label);
        let (left, right) = (self.summed(b, &is_private)?, other.summed(b, &is_private)?);
        let (left, right) =
            (left.stretched(b, &right, &depth)?, right.stretched(b, &left, &depth)?);
        let batch = left.having(|label| is_needed(label) && right.axis(label).is_some());
        let rows = left.having(|label| right.axis(label).is_none());
        let columns = right.having(|label| left.axis(label).is_none());
        let labels = [&batch[..], &rows, &columns].concat();
        if depth.is_empty() {
            return Ok(Self {
                value: b.mul(left.arranged(b, &labels)?, right.arranged(b, &labels)?)?,
                labels,
            });
        }
        let transpose_b = right.labels.ends_with(&depth);
        let sides: [&[Label]; 2] =
            if transpose_b { [&columns, &depth] } else { [&depth, &columns] };
        let factors =
            [left.matrices(b, &batch, [&rows, &depth])?, right.matrices(b, &batch, sides)?];
        let mut value = b.apply(MatMul { transpose_b, ..MatMul::default() }, &factors)?;
        if rows.len() != 1 || columns.len() != 1 {
            let mut sizes = sizes_of(b, value, batch.len() + 2)?;
            sizes.truncate(batch.len());
            sizes.extend([left.sizes(b, &rows)?, right.sizes(b, &columns)?].concat());
            value = reshape_to_sizes(b, value, &sizes)?;
        }
        Ok(Self { value, labels })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::support::testing::*;

    fn on_counting(equation: &str, shapes: &[&[usize]]) -> Result<Tensor> {
        let b = Builder::new();
        let operands: Vec<_> = shapes.iter().map(|shape| b.constant(counting(shape))).collect();
        Ok(b.known(einsum(&b, equation, &operands)?).unwrap().cast(DType::I32)?)
    }

    #[test]
    fn equations_follow_numpy() {
        let cases: [(&str, &[&[usize]], Tensor); 9] = [
            ("ij,jk", &[&[2, 2], &[2, 2]], tensor(&[2, 2], [2, 3, 6, 11])),
            ("ij, kj -> ki", &[&[1, 2], &[2, 2]], tensor(&[2, 1], [1, 3])),
            ("ba", &[&[2, 2]], tensor(&[2, 2], [0, 2, 1, 3])),
            ("ii", &[&[3, 3]], Tensor::scalar(12)),
            ("...ii->...i", &[&[2, 2, 2]], tensor(&[2, 2], [0, 3, 4, 7])),
            ("i,j", &[&[2], &[3]], tensor(&[2, 3], [0, 0, 0, 0, 1, 2])),
            ("i,i,i->", &[&[3], &[3], &[3]], Tensor::scalar(9)),
            ("...j,...j", &[&[2, 1, 2], &[2, 2]], tensor(&[2, 2], [1, 3, 3, 13])),
            ("abc,bc->a", &[&[2, 2, 2], &[2, 1]], [5, 13].into()),
        ];
        for (equation, shapes, expected) in cases {
            assert_eq!(on_counting(equation, shapes).unwrap(), expected, "{equation}");
        }
    }

    #[test]
    fn a_wrong_equation_is_quoted() {
        for equation in ["i", "ij->k", "ij->ii", "ii", "i.j", "ij,j"] {
            let message = on_counting(equation, &[&[2, 3]]).unwrap_err().to_string();
            assert!(message.starts_with(&format!("equation {equation:?}")), "{message}");
        }
    }
}
