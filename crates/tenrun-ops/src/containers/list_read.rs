use tenrun_tensor::{TensorList, try_with_capacity};

use super::element::*;
use crate::Concat;
use crate::support::*;

/// Reads the slots of a list under an element shape.
struct Reader<'a> {
    list: &'a TensorList,
    wanted: Fact,
}

impl<'a> Reader<'a> {
    fn new(list: &'a Tensor, dtype: DType, shape: Option<&&Tensor>) -> Result<Self> {
        let list = list.as_variant::<TensorList>()?;
        ensure!(
            list.element_dtype == dtype,
            "a list of {} does not hold {dtype}",
            list.element_dtype
        );
        Ok(Self { list, wanted: declared(dtype, shape.copied())? })
    }

    /// What is known of an unset slot: what was declared, or else what another slot holds.
    fn blank(&self) -> Result<Fact> {
        let dims = self
            .list
            .element_shape
            .as_ref()
            .map(|sizes| sizes.iter().map(|&size| size.into()).collect());
        let blank = both(Fact { dims, ..self.wanted.clone() }, &self.wanted)?;
        let mut set = self.list.tensors.iter().filter(|slot| !TensorList::is_unset(slot));
        match blank.shape().is_none().then(|| set.next()).flatten() {
            Some(other) => both(blank, &Fact::of(other)),
            None => Ok(blank),
        }
    }

    /// The tensor in a slot. `zeros` keeps what unset ones read as.
    fn read(&self, position: usize, zeros: &mut Option<Tensor>) -> Result<Tensor> {
        let slot = &self.list.tensors[position];
        if !TensorList::is_unset(slot) {
            ensure!(
                self.wanted.admits(slot.shape()),
                "slot {position} of the list is {}, not {}",
                Fact::of(slot),
                self.wanted
            );
            return Ok(slot.clone());
        }
        if let Some(zeros) = zeros {
            return Ok(zeros.clone());
        }
        let shape = self.blank()?.shape();
        let shape = shape.ok_or_else(|| {
            invalid!("slot {position} of the list is unset, and its shape is unknown")
        })?;
        Ok(zeros.insert(Tensor::zeros(self.wanted.dtype, shape)?).clone())
    }
}

/// Takes `[list, index, element_shape?]`, and gives the tensor in that slot.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ListGet {
    /// The type of the elements.
    pub dtype: DType,
}

impl Operator for ListGet {
    fn infer(&self, inputs: &Facts) -> Result<Vec<Fact>> {
        let [list, index] = inputs.leading(3)?;
        check_integer(index, "a position in a list")?;
        Ok(vec![both(
            typed_element(list, self.dtype)?,
            &declared_by_input(self.dtype, inputs, 2)?,
        )?])
    }

    fn evaluate(&self, inputs: &[&Tensor], outputs: &mut [Tensor], _: &mut Context) -> Result<()> {
        let reader = Reader::new(inputs[0], self.dtype, inputs.get(2))?;
        outputs[0] =
            reader.read(slot(integer(inputs[1])?, reader.list.tensors.len())?, &mut None)?;
        Ok(())
    }

    assigns_outputs!();
}

/// Takes `[list, element_shape?]`, and joins the tensors. For an empty list, unknown sizes are 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ListJoin {
    /// The type of the elements.
    pub dtype: DType,
    /// The axis of the result that they are joined along.
    pub axis: i64,
    /// Whether that axis is a new one.
    pub stacks: bool,
}

impl ListJoin {
    /// The result for elements like `element`, with `size` along the axis.
    fn joined(&self, mut element: Fact, size: Dim) -> Result<Fact> {
        match &mut element.dims {
            Some(dims) if self.stacks => {
                dims.insert(resolve_axis(self.axis, dims.len() + 1)?, size)
            }
            _ => return replace_axis(&element, self.axis, &[size]),
        }
        Ok(element.with_dtype(self.dtype))
    }
}

impl Operator for ListJoin {
    fn infer(&self, inputs: &Facts) -> Result<Vec<Fact>> {
        let [list] = inputs.leading(2)?;
        let element =
            both(typed_element(list, self.dtype)?, &declared_by_input(self.dtype, inputs, 1)?)?;
        Ok(vec![self.joined(element, Dim::Unknown)?])
    }

    fn evaluate(
        &self,
        inputs: &[&Tensor],
        outputs: &mut [Tensor],
        context: &mut Context,
    ) -> Result<()> {
        let reader = Reader::new(inputs[0], self.dtype, inputs.get(1))?;
        let len = reader.list.tensors.len();
        if len == 0 {
            let dims =
                self.joined(reader.blank()?, Dim::Unknown)?.dims.unwrap_or(vec![Dim::Unknown]);
            outputs[0] = Tensor::zeros(
                self.dtype,
                Shape::from_iter(dims.iter().map(|dim| dim.known().unwrap_or(0))),
            )?;
            return Ok(());
        }
        let (mut parts, mut zeros) = (try_with_capacity(len)?, None);
        for position in 0..len {
            pace(64)?;
            let mut part = reader.read(position, &mut zeros)?;
            if self.stacks {
                let shape = self.joined(Fact::of(&part), 1.into())?.shape();
                part = part.into_shape(shape.unwrap_or_default())?;
            }
            parts.push(part);
        }
        let concat = Concat { axis: self.axis };
        outputs[0] = tenrun_graph::evaluate(&concat, &Vec::from_iter(&parts), context)?.remove(0);
        Ok(())
    }

    assigns_outputs!();
}

/// Takes `[list, indices]`, and gives a list of those slots.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ListPick;

impl Operator for ListPick {
    fn infer(&self, inputs: &Facts) -> Result<Vec<Fact>> {
        let [list, indices] = inputs.exactly()?;
        check_container(list)?;
        check_indices(indices)?;
        Ok(vec![list.clone()])
    }

    fn evaluate(&self, inputs: &[&Tensor], outputs: &mut [Tensor], _: &mut Context) -> Result<()> {
        let list = inputs[0].as_variant::<TensorList>()?;
        let mut tensors = try_with_capacity(inputs[1].len())?;
        for index in integers(inputs[1])? {
            pace(8)?;
            tensors.push(list.tensors[slot(index, list.tensors.len())?].clone());
        }
        let element_shape = list.element_shape.clone();
        outputs[0] = Tensor::from_variant(TensorList {
            element_shape,
            ..TensorList::new(list.element_dtype, tensors)
        });
        Ok(())
    }

    assigns_outputs!();
}

/// The number of slots in a list, as an `int64` scalar.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ListLength;

impl Operator for ListLength {
    fn infer(&self, inputs: &Facts) -> Result<Vec<Fact>> {
        check_container(&inputs.exactly::<1>()?[0])?;
        Ok(vec![Fact::scalar(DType::I64)])
    }

    fn evaluate(&self, inputs: &[&Tensor], outputs: &mut [Tensor], _: &mut Context) -> Result<()> {
        outputs[0].as_mut_slice()?.fill(inputs[0].as_variant::<TensorList>()?.tensors.len() as i64);
        Ok(())
    }
}
