use crate::support::*;

/// Takes `[x, shape]`. One size may be -1, and then makes the element counts agree.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Reshape {
    /// Whether a size of 0 stands for the input's size at that position.
    pub zero_copies: bool,
}

impl Operator for Reshape {
    has_role!(Rearranges);

    fn infer(&self, inputs: &Facts) -> Result<Vec<Fact>> {
        let [x, shape] = inputs.exactly()?;
        let Some(sizes) = inputs.integers(1)? else {
            return Ok(vec![ranked_by_length(x.dtype, shape)?]);
        };
        let mismatch = || invalid!("cannot reshape {x} to {sizes:?}");
        let dim = |(axis, &size): (usize, &i64)| match (size, x.dims()) {
            (-1, _) => Ok(Dim::Known(1)),
            (0, Some(dims)) if self.zero_copies => dims.get(axis).copied().ok_or_else(mismatch),
            (0, None) if self.zero_copies => Ok(Dim::Unknown),
            _ => to_size(size).map(Dim::Known),
        };
        let mut dims = sizes.iter().enumerate().map(dim).collect::<Result<Vec<_>>>()?;
        let mut free_axes = (0..sizes.len()).filter(|&axis| sizes[axis] == -1);
        if let Some(free) = free_axes.next() {
            // The copied axes cancel, so they may be empty or unknown.
            let uncopied = |dims: &[Dim]| -> Dim {
                let is_copied = |axis| self.zero_copies && sizes.get(axis) == Some(&0);
                (0..dims.len()).filter(|&axis| !is_copied(axis)).map(|axis| dims[axis]).product()
            };
            let (all, others) = (x.dims().map_or(Dim::Unknown, uncopied), uncopied(&dims));
            ensure!(free_axes.next().is_none() && others != Dim::Known(0), "{}", mismatch());
            dims[free] = all.known().zip(others.known()).map(|(all, n)| all / n).into();
            ensure!(all.may_equal(dims[free] * others), "{}", mismatch());
        }
        ensure!(x.element_count().may_equal(dims.iter().product::<Dim>()), "{}", mismatch());
        Ok(vec![Fact::new(x.dtype, dims)])
    }

    evaluated_as_view!();
}

/// Makes a matrix of a tensor: the axes before `axis` count the rows, and the rest the columns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Flatten {
    /// May equal the rank.
    pub axis: i64,
}

impl Operator for Flatten {
    has_role!(Rearranges);

    fn infer(&self, inputs: &Facts) -> Result<Vec<Fact>> {
        let [x] = inputs.exactly()?;
        let Some(dims) = x.dims() else { return Ok(vec![Fact::ranked(x.dtype, Some(2))]) };
        let is_end = self.axis == dims.len() as i64;
        let axis = if is_end { dims.len() } else { resolve_axis(self.axis, dims.len())? };
        let sides = [&dims[..axis], &dims[axis..]];
        Ok(vec![Fact::new(x.dtype, sides.map(|side| side.iter().product::<Dim>()))])
    }

    evaluated_as_view!();
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::support::testing::*;

    #[test]
    fn zero_copies_a_size_and_minus_one_takes_the_rest() {
        let inputs = [counting(&[2, 3, 4]), ints([0, -1])];
        assert_eq!(run(Reshape { zero_copies: true }, &inputs), counting(&[2, 12]));
        assert_eq!(
            refusal(Reshape::default(), &inputs),
            "cannot reshape float32[2, 3, 4] to [0, -1]"
        );
    }

    #[test]
    fn a_copied_size_may_be_zero() {
        let inputs = [counting(&[0, 3, 4]), ints([0, -1])];
        assert_eq!(run(Reshape { zero_copies: true }, &inputs), counting(&[0, 12]));
    }

    #[test]
    fn flatten_may_leave_one_side_empty() {
        for (axis, shape) in [(0, [1, 6]), (-1, [2, 3]), (2, [6, 1])] {
            assert_eq!(run(Flatten { axis }, &[counting(&[2, 3])]), counting(&shape));
        }
    }
}
