use tenrun_kernels::Pairing;

use crate::support::*;

/// Takes `[x, cos, sin]`, and turns pairs of elements along the last axis of `x`: a pair `(a, b)`
/// becomes `(a·cos − b·sin, b·cos + a·sin)`. The other axes broadcast.
///
/// The tables' last axis has an entry for each pair, and the elements after the last pair stay as
/// they are. All three are `float32` or `float64`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rotary {
    /// Pair `i` of `n` is elements `i` and `n + i`.
    Halves,
    /// Pair `i` is elements `2i` and `2i + 1`.
    Neighbours,
    /// Also takes an integer `cut`, and gives `x·cos + concat(−x[cut:], x[:cut])·sin`, with all
    /// axes broadcast. This is [`Halves`](Self::Halves) as plain exports spell it, with tables that
    /// have an entry for each element.
    Swapped,
}

impl Rotary {
    /// Which elements make pairs, in rows of `width`.
    #[doc(hidden)]
    pub fn pairing(self, inputs: &[&Tensor], width: usize) -> Result<Pairing> {
        Ok(match self {
            Self::Halves => Pairing::Halves,
            Self::Neighbours => Pairing::Neighbours,
            Self::Swapped => {
                let (cut, width) = (integer(inputs[3])?, width as i64);
                let cut = if cut < 0 { cut + width } else { cut };
                Pairing::Swapped { cut: cut.clamp(0, width) as usize }
            }
        })
    }
}

impl Operator for Rotary {
    has_role!(Combines);

    fn may_pass_on(&self) -> bool {
        true
    }

    fn infer(&self, inputs: &Facts) -> Result<Vec<Fact>> {
        let operands @ [x, cos, sin] =
            inputs.leading(if *self == Self::Swapped { 4 } else { 3 })?;
        let dtype = check_same_type(operands)?;
        ensure!(matches!(dtype, DType::F32 | DType::F64), "takes float32 or float64, not {dtype}");
        if *self == Self::Swapped {
            check_integer(&inputs.exactly::<4>()?[3], "the cut")?;
            return Ok(vec![broadcast_facts(dtype, operands)?]);
        }
        let (width, pairs) = (axis_size(x, -1)?, axis_size(cos, -1)?.unify(axis_size(sin, -1)?));
        let pairs = pairs.ok_or_else(|| invalid!("the tables {cos} and {sin} differ in width"))?;
        let fits = width.known().zip(pairs.known()).is_none_or(|(width, pairs)| pairs <= width / 2);
        ensure!(fits, "cannot turn {pairs} pairs in {x}");
        let [cos, sin] = [cos, sin].map(|table| replace_axis(table, -1, &[width]));
        Ok(vec![broadcast_facts(dtype, [x, &cos?, &sin?])?])
    }

    keeps_apart!(|inputs, axis| axis.elementwise(&inputs[..3]).filter(|_| !axis.is(-1)));

    fn evaluate(
        &self,
        inputs: &[&Tensor],
        outputs: &mut [Tensor],
        context: &mut Context,
    ) -> Result<()> {
        let output = &mut outputs[0];
        let (shapes, (leading, width)) =
            ([0, 1, 2].map(|at| split_last(inputs[at])), split_last(output));
        let (runs, widths) = (Runs::new(leading, shapes.map(|it| it.0)), shapes.map(|it| it.1));
        let rows = Rows { runs, widths, width, pairing: self.pairing(inputs, widths[0])? };
        match output.dtype() {
            DType::F32 if *self != Self::Swapped || widths == [width; 3] => {
                let operands = slices::<f32>(inputs)?;
                let row = |index| rows.of(operands, index);
                tenrun_kernels::rotate(
                    &context.cpu(),
                    rows.pairing,
                    width,
                    &row,
                    output.as_mut_slice()?,
                );
                Ok(())
            }
            DType::F32 => rows.turn_each::<f32>(slices(inputs)?, output.as_mut_slice()?),
            _ => rows.turn_each::<f64>(slices(inputs)?, output.as_mut_slice()?),
        }
    }
}

/// The sizes before the last, and the last.
fn split_last(tensor: &Tensor) -> (&[usize], usize) {
    tensor.shape().split_last().map_or((&[], 1), |(&last, leading)| (leading, last))
}

fn slices<'a, T: Element>(inputs: &[&'a Tensor]) -> Result<[&'a [T]; 3]> {
    Ok([inputs[0].as_slice()?, inputs[1].as_slice()?, inputs[2].as_slice()?])
}

/// How the rows of the operands make those of the output.
struct Rows {
    runs: Runs<3>,
    widths: [usize; 3],
    width: usize,
    pairing: Pairing,
}

impl Rows {
    fn of<'a, T>(&self, operands: [&'a [T]; 3], index: usize) -> [&'a [T]; 3] {
        let rows = self.runs.positions(index);
        [0, 1, 2].map(|at| &operands[at][rows[at] * self.widths[at]..][..self.widths[at]])
    }

    /// One element at a time. A row of one element broadcasts.
    fn turn_each<T: Number>(&self, operands: [&[T]; 3], output: &mut [T]) -> Result<()> {
        for (index, row) in output.chunks_exact_mut(self.width).enumerate() {
            let [x, cos, sin] = self.of(operands, index);
            for (at, y) in row.iter_mut().enumerate() {
                pace(8)?;
                *y = x[at % x.len()];
                if let Some((partner, sign, angle)) = self.partner(at) {
                    let across = T::from_f64(sign).times(x[partner]).times(sin[angle % sin.len()]);
                    *y = y.times(cos[angle % cos.len()]).plus(across);
                }
            }
        }
        Ok(())
    }

    /// If an element turns: its partner, the sign that this takes, and their place in the tables.
    fn partner(&self, at: usize) -> Option<(usize, f64, usize)> {
        let [len, pairs, _] = self.widths;
        Some(match self.pairing {
            Pairing::Swapped { cut } if at % len + cut < len => (at % len + cut, -1.0, at),
            Pairing::Swapped { cut } => (at % len + cut - len, 1.0, at),
            _ if at >= 2 * pairs => return None,
            Pairing::Halves if at < pairs => (at + pairs, -1.0, at),
            Pairing::Halves => (at - pairs, 1.0, at - pairs),
            Pairing::Neighbours => (at ^ 1, if at.is_multiple_of(2) { -1.0 } else { 1.0 }, at / 2),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::support::testing::*;

    #[test]
    fn pairs_turn_and_the_rest_stays() {
        // A quarter turn for the first pair, and a half turn for the second.
        let inputs = [tensor(&[1, 5], [1, 2, 3, 4, 5]), [0, -1].into(), [1, 0].into()];
        let cases =
            [(Rotary::Halves, [-3, -2, 1, -4, 5]), (Rotary::Neighbours, [-2, 1, -3, -4, 5])];
        for (rotary, expected) in cases {
            for dtype in [DType::F32, DType::F64] {
                let result = run(rotary, &inputs.each_ref().map(|it| it.cast(dtype).unwrap()));
                assert_eq!(result, tensor(&[1, 5], expected).cast(dtype).unwrap());
            }
        }
    }

    #[test]
    fn tables_that_are_too_wide_are_refused() {
        let inputs = [counting(&[2, 5]), counting(&[3]), counting(&[3])];
        assert_eq!(refusal(Rotary::Halves, &inputs), "cannot turn 3 pairs in float32[2, 5]");
    }
}
