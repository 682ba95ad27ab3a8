//! One value of an output row, where it lies in its batch.

use tenrun_graph::{Error, Result, ensure, unsupported};
use tenrun_tensor::{
    ByteString, DType, Element, Tensor, TensorList, TensorMap, Variant, match_types,
};

#[derive(Clone, Copy)]
pub struct Field<'a> {
    tensor: &'a Tensor,
    /// Which of the tensor's blocks of `shape` it is.
    index: usize,
    pub shape: &'a [usize],
}

impl<'a> Field<'a> {
    pub fn whole(tensor: &'a Tensor) -> Self {
        Self { tensor, index: 0, shape: tensor.shape() }
    }

    /// The length of a tensor's first axis, or of a list such as a classifier's maps.
    pub fn row_count(batch: &Tensor) -> Option<usize> {
        match batch.dtype() {
            DType::Variant => Some(batch.as_variant::<TensorList>().ok()?.tensors.len()),
            _ => batch.shape().first().copied(),
        }
    }

    /// One of a batch's [`row_count`](Self::row_count) rows.
    pub fn row(batch: &'a Tensor, index: usize) -> Self {
        match Self::whole(batch).variant().and_then(Variant::get::<TensorList>) {
            Some(list) => Self::whole(&list.tensors[index]),
            None => Self { tensor: batch, index, shape: &batch.shape()[1..] },
        }
    }

    pub fn dtype(self) -> DType {
        self.tensor.dtype()
    }

    pub fn len(self) -> usize {
        self.shape.iter().product()
    }

    pub fn variant(self) -> Option<&'a Variant> {
        (self.dtype() == DType::Variant).then(|| self.tensor.item().ok())?
    }

    /// A map's values, for formats that have no maps. Anything else stays as it is.
    pub fn values(self) -> Self {
        self.variant()
            .and_then(Variant::get::<TensorMap>)
            .map_or(self, |it| Self::whole(&it.values))
    }

    pub fn elements<T: Element>(self) -> Result<&'a [T]> {
        Ok(&self.tensor.as_slice()?[self.index * self.len()..][..self.len()])
    }

    pub fn bytes(self) -> Result<&'a [u8]> {
        let size = self.len() * self.dtype().size().unwrap_or(0);
        Ok(&self.tensor.as_bytes()?[self.index * size..][..size])
    }

    pub fn to_tensor(self) -> Result<Tensor> {
        Ok(match self.dtype() {
            DType::Variant => self.tensor.clone(),
            DType::String => Tensor::new(self.shape, self.elements::<ByteString>()?)?,
            dtype => Tensor::from_bytes(dtype, self.shape, self.bytes()?)?,
        })
    }

    /// Fails unless the field has the shape that the first row's had.
    pub fn require_shape(self, first: &[usize]) -> Result<()> {
        ensure!(
            self.shape == first,
            "it has shape {:?}, but had {first:?} in the first row; write such rows as JSON lines",
            self.shape
        );
        Ok(())
    }

    /// Whether [`write_numbers`](Self::write_numbers) takes it.
    pub fn has_numbers(self) -> bool {
        self.dtype().is_integer() || matches!(self.dtype(), DType::F32 | DType::F64 | DType::Bool)
    }

    /// Writes some elements with `separator` between them, in the fewest digits that read back the
    /// same. If there is a count of `nulls`, what is not finite is written as `null` and added to it.
    pub fn write_numbers(
        self,
        part: std::ops::Range<usize>,
        separator: u8,
        to: &mut Vec<u8>,
        mut nulls: Option<&mut u64>,
    ) -> Result<()> {
        macro_rules! write_all {
            ($type:ty, $text:expr) => {
                for (at, &number) in self.elements::<$type>()?[part].iter().enumerate() {
                    to.extend((at > 0).then_some(separator));
                    $text(number, &mut *to);
                }
            };
        }
        match self.dtype() {
            DType::F32 => write_all!(f32, |it, to| write_float(it, to, &mut nulls)),
            DType::F64 => write_all!(f64, |it, to| write_float(it, to, &mut nulls)),
            DType::Bool => {
                write_all!(bool, |it: bool, to: &mut Vec<u8>| to.extend(it.to_string().bytes()))
            }
            dtype => {
                match_types!(dtype, [i8, i16, i32, i64, u8, u16, u32, u64], T => write_all!(T, write_integer), _ => {
                    return Err(unsupported!("only JSON lines can hold a {dtype}"));
                })
            }
        }
        Ok(())
    }
}

/// A map's keys as the names of columns.
pub fn key_names(keys: &Tensor) -> Result<Vec<String>> {
    Ok(match keys.dtype() {
        DType::String => keys.as_slice::<ByteString>()?.iter().map(ToString::to_string).collect(),
        _ => keys.cast_to_vec::<i64>()?.iter().map(ToString::to_string).collect(),
    })
}

fn write_integer(number: impl itoa::Integer, to: &mut Vec<u8>) {
    to.extend_from_slice(itoa::Buffer::new().format(number).as_bytes());
}

/// Spells what is not finite as Python and JavaScript do.
fn write_float(number: impl zmij::Float, to: &mut Vec<u8>, nulls: &mut Option<&mut u64>) {
    to.extend_from_slice(match (zmij::Buffer::new().format(number).as_bytes(), nulls) {
        (b"NaN" | b"inf" | b"-inf", Some(count)) => {
            **count += 1;
            b"null"
        }
        (b"inf", _) => b"Infinity",
        (b"-inf", _) => b"-Infinity",
        (text, _) => text,
    });
}

pub fn in_field(error: impl Into<Error>, name: &str) -> Error {
    error.into().at(format_args!("cannot write {name:?}"))
}
