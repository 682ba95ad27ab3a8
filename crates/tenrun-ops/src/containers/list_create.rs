use tenrun_tensor::{TensorList, try_vec};

use super::element::*;
use crate::support::*;

/// Takes `[length?, element_shape?]`, and gives a list of that many unset slots, or of none.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ListNew {
    /// The type of the elements.
    pub dtype: DType,
    /// The length that the list may grow to, if it is bounded.
    pub max_len: Option<usize>,
}

impl Operator for ListNew {
    fn infer(&self, inputs: &Facts) -> Result<Vec<Fact>> {
        inputs.leading::<0>(2)?;
        inputs.first().map(|length| check_integer(length, "a list's length")).transpose()?;
        Ok(list_of(declared_by_input(self.dtype, inputs, 1)?))
    }

    fn evaluate(&self, inputs: &[&Tensor], outputs: &mut [Tensor], _: &mut Context) -> Result<()> {
        let len = inputs.first().map_or(Ok(0), |length| to_size(integer(length)?))?;
        let element = declared(self.dtype, inputs.get(1).copied())?;
        let list = new_list(&element, try_vec(TensorList::unset(), len)?);
        outputs[0] = Tensor::from_variant(TensorList { max_len: self.max_len, ..list });
        Ok(())
    }

    assigns_outputs!();
}

/// A list of its inputs, which have one type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ListOf;

fn common(mut facts: impl Iterator<Item = Fact>) -> Result<Fact> {
    let first = facts.next().ok_or_else(|| invalid!("needs an input"))?;
    facts.try_fold(first, |all, next| all.either(&next))
}

impl Operator for ListOf {
    fn infer(&self, inputs: &Facts) -> Result<Vec<Fact>> {
        Ok(list_of(common(inputs.iter().cloned())?))
    }

    fn evaluate(&self, inputs: &[&Tensor], outputs: &mut [Tensor], _: &mut Context) -> Result<()> {
        inputs.iter().try_for_each(|input| check_wrappable(input, false))?;
        let element = common(inputs.iter().copied().map(Fact::of))?;
        outputs[0] =
            Tensor::from_variant(new_list(&element, inputs.iter().copied().cloned().collect()));
        Ok(())
    }

    assigns_outputs!();
}

/// Takes `[x, sizes?]`, and gives a list of the pieces of `x` along an axis.
///
/// The sizes are a vector, or one scalar for all pieces but a shorter last. Without them, the
/// pieces are the single slices, and lose the axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ListSplit {
    /// The axis to cut.
    pub axis: i64,
}

impl ListSplit {
    fn piece(&self, x: &Fact, keeps_axis: bool) -> Result<Fact> {
        replace_axis(x, self.axis, &[Dim::Unknown][..keeps_axis.into()])
    }
}

fn piece_sizes(total: usize, sizes: Option<&Tensor>) -> Result<Vec<usize>> {
    if let Some(vector) = sizes.filter(|sizes| sizes.rank() > 0) {
        let sizes = integers(vector)?.into_iter().map(to_size).collect::<Result<Vec<_>>>()?;
        let sum: Dim = sizes.iter().sum();
        ensure!(
            sum.may_equal(total),
            "cannot split an axis of {total} into pieces that add up to {sum}"
        );
        return Ok(sizes);
    }
    let size = sizes.map_or(Ok(1), |size| to_size(integer(size)?))?;
    ensure!(size > 0, "cannot split into pieces of size 0");
    let mut sizes = try_vec(size, total.div_ceil(size))?;
    if let Some(last) = sizes.last_mut() {
        *last = (total - 1) % size + 1;
    }
    Ok(sizes)
}

/// The pieces of `x` along an axis, as [`ListSplit`] makes them.
pub(super) fn pieces(
    x: &Tensor,
    axis: i64,
    sizes: Option<&Tensor>,
    context: &mut Context,
) -> Result<Vec<Tensor>> {
    check_wrappable(x, false)?;
    let axis = resolve_axis(axis, x.rank())?;
    let lens = piece_sizes(x.shape()[axis], sizes)?;
    let (mut pieces, mut start) = (TensorList::slots(lens.len())?, 0);
    for len in lens {
        pace(64 + x.len() / x.shape()[axis].max(1) * len)?;
        let from = View::whole(x.shape()).narrowed(axis, start, len, 1);
        let kept = (0..x.rank()).filter(|&other| other != axis || sizes.is_some());
        let mut piece =
            context.allocate(x.dtype(), &kept.map(|axis| from.shape[axis]).collect())?;
        copy_view(&context.cpu(), x, &from, &mut piece, &View::whole(&from.shape))?;
        pieces.push(piece);
        start += len;
    }
    Ok(pieces)
}

impl Operator for ListSplit {
    fn infer(&self, inputs: &Facts) -> Result<Vec<Fact>> {
        let [x] = inputs.leading(2)?;
        inputs[1..].iter().try_for_each(check_indices)?;
        Ok(list_of(self.piece(x, inputs.len() == 2)?))
    }

    fn evaluate(
        &self,
        inputs: &[&Tensor],
        outputs: &mut [Tensor],
        context: &mut Context,
    ) -> Result<()> {
        let (x, sizes) = (inputs[0], inputs.get(1).copied());
        let element = self.piece(&Fact::of(x), sizes.is_some())?;
        outputs[0] =
            Tensor::from_variant(new_list(&element, pieces(x, self.axis, sizes, context)?));
        Ok(())
    }

    assigns_outputs!();
}
