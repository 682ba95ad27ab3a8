//! Finds, decodes and encodes TF.js weights.

use std::fmt::Display;
use std::io::{self, BufReader, Read};

use half::slice::HalfFloatSliceExt;
use tenrun_tensor::{
    Budget, ByteString, DType, Element, Interrupt, Shape, Tensor, f16, try_with_capacity,
};

use crate::{Blob, Error, Result, WeightQuantization, WeightSpec, WeightType};

/// Quantized elements are read this many at a time, so that the stored form stays in cache.
const ELEMENTS_PER_STEP: usize = 32 << 10;
const STRING_PREFIX_LENGTH: usize = size_of::<u32>();

/// One weight and its stored bytes. Cheap to keep: nothing is read before [`decode`](Self::decode).
#[derive(Debug, Clone)]
pub struct Weight {
    spec: WeightSpec,
    stored: Blob,
}

impl Weight {
    /// The name of its graph node, or `layer/weight`.
    pub fn name(&self) -> &str {
        &self.spec.name
    }

    /// The type of the decoded tensor.
    pub fn dtype(&self) -> DType {
        self.spec.dtype.into()
    }

    /// The shape of the decoded tensor.
    pub fn shape(&self) -> &[usize] {
        &self.spec.shape
    }

    /// Whether this is an optimizer's state, and so no part of the model.
    pub fn is_optimizer_state(&self) -> bool {
        self.spec.group.as_deref() == Some("optimizer")
    }

    /// Its entry in the manifest.
    pub fn spec(&self) -> &WeightSpec {
        &self.spec
    }

    /// The bytes as they are stored, and their type, if they are the elements of a tensor: that
    /// of [`decode`](Self::decode), or the same numbers in `float16`.
    #[doc(hidden)]
    pub fn as_stored(&self) -> Option<(DType, &Blob)> {
        match (self.spec.dtype, self.spec.quantization) {
            (WeightType::String, _) => None,
            (_, None) => Some((self.dtype(), &self.stored)),
            (_, Some(WeightQuantization::Float16)) => Some((DType::F16, &self.stored)),
            _ => None,
        }
    }

    /// Reads the weight, and undoes its quantization.
    pub fn decode(&self) -> Result<Tensor> {
        match (self.spec.dtype, self.spec.quantization) {
            (WeightType::String, _) => self.decode_strings(),
            (_, None) => self.stored.read_tensor(self.dtype(), self.shape()),
            (_, Some(WeightQuantization::Float16)) => {
                self.widen(|halves: &[f16], it| halves.convert_to_f32_slice(it))
            }
            (_, Some(WeightQuantization::Uint8 { scale, min })) => {
                self.dequantize::<u8>(scale, min)
            }
            (_, Some(WeightQuantization::Uint16 { scale, min })) => {
                self.dequantize::<u16>(scale, min)
            }
        }
    }

    fn dequantize<Stored: Element + Copy + Into<f64>>(
        &self,
        scale: f64,
        min: f64,
    ) -> Result<Tensor> {
        let real = move |&stored: &Stored| stored.into() * scale + min;
        if self.spec.dtype == WeightType::Int32 {
            self.widen(|stored, out| {
                out.iter_mut().zip(stored).for_each(|(out, it)| *out = round_to_int32(real(it)))
            })
        } else {
            self.widen(|stored, out| {
                out.iter_mut().zip(stored).for_each(|(out, it)| *out = real(it) as f32)
            })
        }
    }

    fn widen<Stored: Element, Wide: Element>(
        &self,
        convert: impl Fn(&[Stored], &mut [Wide]),
    ) -> Result<Tensor> {
        let mut tensor = Tensor::zeros(Wide::DTYPE, self.shape())?;
        for (step, wide) in tensor.as_mut_slice::<Wide>()?.chunks_mut(ELEMENTS_PER_STEP).enumerate()
        {
            Interrupt::check()?;
            let width = size_of::<Stored>();
            let bytes =
                self.stored.slice_at(step * ELEMENTS_PER_STEP * width, wide.len() * width)?;
            convert(bytes.read_tensor(Stored::DTYPE, [wide.len()])?.as_slice()?, wide);
        }
        Ok(tensor)
    }

    fn decode_strings(&self) -> Result<Tensor> {
        let _text = Budget::reserve(self.stored.len())?;
        let mut tensor = Tensor::zeros(DType::String, self.shape())?;
        let mut reader = BufReader::new(self.stored.reader());
        let mut text = Vec::new();
        for element in tensor.as_mut_slice::<ByteString>()? {
            text.clear();
            let read = read_prefix(&mut reader)
                .and_then(|length| (&mut reader).take(length.into()).read_to_end(&mut text));
            read.map_err(|error| Error::reading(place(self.name()), error))?;
            *element = text.as_slice().into();
        }
        Ok(tensor)
    }
}

/// JavaScript's `Math.round`, whose halves go up, then its wrap into an `Int32Array`.
fn round_to_int32(value: f64) -> i32 {
    let floor = value.floor();
    let rounded = if value - floor >= 0.5 { floor + 1.0 } else { floor };
    rounded as i128 as i32
}

/// Cuts `data` into weights. The manifest has no offsets, so each begins where the last one ends.
pub(crate) fn locate(specs: &[WeightSpec], data: &Blob) -> Result<Vec<Weight>> {
    let mut weights = try_with_capacity(specs.len())?;
    let mut rest = data.clone();
    for spec in specs {
        let length = stored_length(spec, &rest)?;
        if length > rest.len() {
            let problem = format!(
                "it needs at least {length} bytes at offset {}, but the weight data has {} bytes in all; \
                 a shard is missing or cut short",
                data.len() - rest.len(),
                data.len()
            );
            return Err(faulty(&spec.name, problem));
        }
        weights.push(Weight { spec: spec.clone(), stored: rest.slice(..length)? });
        rest = rest.slice(length..)?;
    }
    Ok(weights)
}

fn stored_length(spec: &WeightSpec, rest: &Blob) -> Result<usize> {
    use WeightQuantization::{Float16, Uint8, Uint16};
    use WeightType::{Bool, Complex64, Float32, Int32, String};

    let count =
        Shape::from(spec.shape.as_slice()).element_count().map_err(|error| match error {
            tenrun_tensor::Error::Limit(_) => error.into(),
            _ => faulty(&spec.name, error),
        })?;
    let width = match (spec.dtype, spec.quantization) {
        (String, None) => return strings_length(&spec.name, count, rest),
        (Bool, None) | (Float32 | Int32, Some(Uint8 { .. })) => 1,
        (Float32, Some(Float16)) | (Float32 | Int32, Some(Uint16 { .. })) => 2,
        (Float32 | Int32, None) => 4,
        (Complex64, None) => 8,
        (dtype, Some(quantization)) => {
            return Err(faulty(
                &spec.name,
                format!("{} cannot be stored as {quantization:?}", DType::from(dtype)),
            ));
        }
    };
    Ok(count.saturating_mul(width))
}

/// The bytes that `count` strings take, or a length past the end of `rest` if they do not fit.
fn strings_length(name: &str, count: usize, rest: &Blob) -> Result<usize> {
    let mut reader = BufReader::new(rest.reader());
    let mut total = count.saturating_mul(STRING_PREFIX_LENGTH);
    for _ in 0..count {
        if total > rest.len() {
            break;
        }
        let skipped = read_prefix(&mut reader)
            .and_then(|length| reader.seek_relative(length.into()).map(|()| length));
        total = total
            .saturating_add(skipped.map_err(|error| Error::reading(place(name), error))? as usize);
    }
    Ok(total)
}

fn read_prefix(reader: &mut impl Read) -> io::Result<u32> {
    let mut prefix = [0; STRING_PREFIX_LENGTH];
    reader.read_exact(&mut prefix).map(|()| u32::from_le_bytes(prefix))
}

pub(crate) fn encode(name: &str, tensor: &Tensor) -> Result<(WeightSpec, Blob)> {
    let dtype = WeightType::ALL.into_iter().find(|&dtype| tensor.dtype() == dtype.into());
    let dtype = dtype.ok_or_else(|| {
        faulty(name, format!("TF.js has no {}; cast it to float32 or int32", tensor.dtype()))
    })?;
    let mut bytes;
    if dtype == WeightType::String {
        let strings = tensor.as_slice::<ByteString>()?;
        let total = strings
            .iter()
            .map(|text| STRING_PREFIX_LENGTH + text.len())
            .fold(0, usize::saturating_add);
        bytes = try_with_capacity(total)?;
        for text in strings {
            let length = u32::try_from(text.len())
                .map_err(|_| faulty(name, "a string must be under 4 GiB"))?;
            bytes.extend_from_slice(&length.to_le_bytes());
            bytes.extend_from_slice(text);
        }
    } else {
        bytes = try_with_capacity(tensor.as_bytes()?.len())?;
        bytes.extend_from_slice(tensor.as_bytes()?);
    }
    Ok((WeightSpec::new(name, dtype, tensor.shape().to_vec()), bytes.into()))
}

fn place(name: &str) -> String {
    format!("weight {name:?}")
}

fn faulty(name: &str, problem: impl Display) -> Error {
    Error::malformed(place(name), problem)
}
