use crate::support::*;

/// The logarithms of the running totals of exponentials along an axis, without overflow.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CumulativeLogSumExp {
    /// The axis that the totals run along.
    pub axis: i64,
}

impl Operator for CumulativeLogSumExp {
    fn infer(&self, inputs: &Facts) -> Result<Vec<Fact>> {
        let [x] = inputs.exactly()?;
        ensure!(x.dtype.is_float(), "expected floats, but found {x}");
        axis_size(x, self.axis)?;
        Ok(vec![x.clone()])
    }

    fn reach(&self, _: &Facts, axis: OutputAxis) -> Option<Vec<Reach>> {
        axis.kept_if(!axis.is(self.axis))
    }

    fn evaluate(&self, inputs: &[&Tensor], outputs: &mut [Tensor], _: &mut Context) -> Result<()> {
        let mut totals = inputs[0].cast(DType::F64)?;
        let values = totals.as_mut_slice::<f64>()?;
        for line in AxisSplit::new(inputs[0].shape(), self.axis)?.lines() {
            let mut total = f64::NEG_INFINITY;
            for at in line {
                // Equal infinities have no difference.
                let gap = if total == values[at] { 0.0 } else { (total - values[at]).abs() };
                total = total.max(values[at]) + (-gap).exp().ln_1p();
                values[at] = total;
            }
        }
        Ok(totals.cast_into(&mut outputs[0])?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::support::testing::*;

    #[test]
    fn extremes_neither_overflow_nor_become_nan() {
        let (least, ln_2) = (f32::NEG_INFINITY, std::f32::consts::LN_2);
        let totals = run(CumulativeLogSumExp { axis: 0 }, &[[least, -1e3, 1e3, 1e3].into()]);
        assert_close(&totals, &[least, -1e3, 1e3, 1e3 + ln_2].into());
    }
}
