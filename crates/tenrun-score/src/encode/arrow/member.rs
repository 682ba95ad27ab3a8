//! A column of the output, as it is built from one field of each row.

use std::sync::Arc;

use arrow_array::{
    ArrayRef, BinaryArray, BooleanArray, ListArray, StringArray, StructArray, make_array,
};
use arrow_buffer::{Buffer, MutableBuffer, NullBuffer, OffsetBuffer};
use arrow_schema::{DataType, Fields};
use tenrun_graph::{Result, ensure, invalid, unsupported};
use tenrun_tensor::{ByteString, DType, Tensor, TensorMap, Variant, json};

use crate::arrow::{number_type, unwritable};
use crate::encode::field::{Field, key_names};

/// What the first row says about a column.
pub struct Member {
    dtype: DType,
    element: DataType,
    /// Each axis is a level of lists, so rows may differ in size.
    rank: usize,
    /// A map becomes a struct with these keys.
    keys: Option<Tensor>,
    /// Whether the first value was null, which leaves the type open. Later ones are written as text.
    is_untyped: bool,
}

#[derive(Default)]
pub struct Values {
    bytes: Vec<u8>,
    /// For each axis where its lists end, and then where the strings do.
    ends: Vec<Vec<i32>>,
    is_valid: Vec<bool>,
}

impl Member {
    pub fn new(first: Field) -> Result<Self> {
        let keys = first.variant().and_then(Variant::get::<TensorMap>).map(|map| map.keys.clone());
        let (is_untyped, first) = (first.variant().is_some_and(Variant::is_empty), first.values());
        let dtype = if is_untyped { DType::String } else { first.dtype() };
        let element = match dtype {
            DType::Bool => DataType::Boolean,
            DType::String if is_untyped => DataType::Utf8,
            DType::String => {
                match first.elements::<ByteString>()?.iter().all(|it| it.to_str().is_ok()) {
                    true => DataType::Utf8,
                    false => DataType::Binary,
                }
            }
            _ => number_type(dtype)
                .ok_or_else(|| unsupported!("only JSON lines can hold a {dtype}"))?,
        };
        ensure!(
            keys.is_none() || first.shape.len() == 1,
            "only JSON lines can hold a map of lists"
        );
        let rank = if keys.is_some() { 0 } else { first.shape.len() };
        Ok(Self { dtype, element, rank, keys, is_untyped })
    }

    /// The field in the column's type if it has another, or why it does not fit.
    pub fn conform(&self, field: Field, values: &Values) -> Result<Option<Tensor>> {
        if let Some(variant) = field.variant() {
            if variant.is_empty() {
                return Ok(None);
            }
            let keys = variant.get::<TensorMap>().map(|map| &map.keys);
            ensure!(keys == self.keys.as_ref(), "its keys differ from the first row's");
        }
        let field = field.values();
        if self.is_untyped && (field.dtype() != DType::String || !field.shape.is_empty()) {
            let mut text = Vec::new();
            json::write(&mut text, &field.to_tensor()?)?;
            return Ok(Some(Tensor::scalar(ByteString::from(text))));
        }
        let rank = self.rank + usize::from(self.keys.is_some());
        ensure!(
            field.shape.len() == rank,
            "it has shape {:?}, unlike the first row's",
            field.shape
        );
        let mut size = field.len();
        if field.dtype() == DType::String {
            for string in field.elements::<ByteString>()? {
                ensure!(
                    self.element != DataType::Utf8 || string.to_str().is_ok(),
                    "it is not UTF-8 text"
                );
                size += string.len();
            }
        }
        ensure!(values.bytes.len() + size < i32::MAX as usize, "it is too large for a column");
        let converted =
            (field.dtype() != self.dtype).then(|| Ok(field.to_tensor()?.convert_to(self.dtype)?));
        converted.transpose()
    }

    /// Adds a field that [conforms](Self::conform).
    pub fn push(&self, field: Field, to: &mut Values) -> Result<()> {
        to.ends.resize_with(self.rank + 1, || vec![0]);
        let (field, is_valid) = (field.values(), !field.variant().is_some_and(Variant::is_empty));
        to.is_valid.push(is_valid);
        let mut count = 1;
        for (axis, ends) in to.ends[..self.rank].iter_mut().enumerate() {
            let (size, last) = (if is_valid { field.shape[axis] } else { 0 }, ends[ends.len() - 1]);
            ends.extend((1..=count).map(|list| last + (list * size) as i32));
            count *= size;
        }
        let (strings, count) =
            (&mut to.ends[self.rank], self.keys.as_ref().map_or(count, Tensor::len));
        match (self.dtype.size(), is_valid) {
            (Some(_), true) => to.bytes.extend_from_slice(field.bytes()?),
            (Some(size), false) => to.bytes.resize(to.bytes.len() + count * size, 0),
            (None, true) => field.elements::<ByteString>()?.iter().for_each(|string| {
                to.bytes.extend_from_slice(string);
                strings.push(to.bytes.len() as i32);
            }),
            (None, false) => strings.resize(strings.len() + count, to.bytes.len() as i32),
        }
        Ok(())
    }

    pub fn finish(&self, values: Values) -> Result<ArrayRef> {
        let Values { bytes, mut ends, is_valid } = values;
        ends.resize_with(self.rank + 1, || vec![0]);
        let (rows, mut ends) =
            (is_valid.len(), ends.into_iter().map(|it| OffsetBuffer::new(it.into())));
        let nulls = Some(NullBuffer::from(is_valid)).filter(|nulls| nulls.null_count() > 0);
        let is_flat = self.rank == 0 && self.keys.is_none();
        let strings = ends.next_back().ok_or_else(|| invalid!("a column has no offsets"))?;
        let mut array = self.elements(bytes, strings, nulls.clone().filter(|_| is_flat))?;
        if let Some(keys) = &self.keys {
            return split_by_key(&array, keys, rows, nulls);
        }
        for (axis, ends) in ends.enumerate().rev() {
            let item =
                Arc::new(arrow_schema::Field::new_list_field(array.data_type().clone(), true));
            let nulls = nulls.clone().filter(|_| axis == 0);
            array = Arc::new(ListArray::try_new(item, ends, array, nulls).map_err(unwritable)?);
        }
        Ok(array)
    }

    fn elements(
        &self,
        bytes: Vec<u8>,
        ends: OffsetBuffer<i32>,
        nulls: Option<NullBuffer>,
    ) -> Result<ArrayRef> {
        Ok(match &self.element {
            DataType::Boolean => {
                Arc::new(BooleanArray::new(bytes.iter().map(|&it| it != 0).collect(), nulls))
            }
            DataType::Utf8 => Arc::new(
                StringArray::try_new(ends, Buffer::from_vec(bytes), nulls).map_err(unwritable)?,
            ),
            DataType::Binary => Arc::new(
                BinaryArray::try_new(ends, Buffer::from_vec(bytes), nulls).map_err(unwritable)?,
            ),
            number => {
                let mut aligned = MutableBuffer::new(bytes.len());
                aligned.extend_from_slice(&bytes);
                let empty = arrow_array::new_empty_array(number).to_data().into_builder();
                let count = bytes.len() / self.dtype.size().unwrap_or(1);
                make_array(
                    empty
                        .len(count)
                        .buffers(vec![aligned.into()])
                        .nulls(nulls)
                        .build()
                        .map_err(unwritable)?,
                )
            }
        })
    }
}

/// A struct with a member for each key, from the values of all rows.
fn split_by_key(
    values: &ArrayRef,
    keys: &Tensor,
    rows: usize,
    nulls: Option<NullBuffer>,
) -> Result<ArrayRef> {
    let names = key_names(keys)?;
    let member = |key: usize| {
        let places = (0..rows).map(|row| (row * names.len() + key) as u64);
        arrow_select::take::take(values, &arrow_array::UInt64Array::from_iter_values(places), None)
    };
    let members = (0..names.len()).map(member).collect::<Result<_, _>>().map_err(unwritable)?;
    let field = |name| arrow_schema::Field::new(name, values.data_type().clone(), true);
    let fields = Fields::from_iter(names.iter().map(field));
    Ok(Arc::new(
        StructArray::try_new_with_length(fields, members, nulls, rows).map_err(unwritable)?,
    ))
}
