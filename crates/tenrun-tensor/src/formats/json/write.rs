use std::io::{self, BufWriter, Write};

use crate::scalar::{Float, Scalar};
use crate::{Budget, DType, Error, Optional, Result, Tensor, TensorList, TensorMap, Variant, pace};

/// Writes `tensor` as nested arrays, without white space.
///
/// A list becomes an array, a map an object, and an optional its value or `null`.
pub fn write(mut sink: impl Write, tensor: &Tensor) -> Result<()> {
    let mut writer = Writer::new(&mut sink);
    writer.tensor(tensor)?;
    writer.finish()
}

/// Like [`write`](fn@write), but gives strict JSON: NaN and the infinities become `null`, and each
/// adds 1 to `count`.
pub fn write_with_nulls(mut sink: impl Write, tensor: &Tensor, count: &mut u64) -> Result<()> {
    let mut writer = Writer { nulls: Some(count), ..Writer::new(&mut sink) };
    writer.tensor(tensor)?;
    writer.finish()
}

/// Writes an object of tensors, each as [`write`](fn@write) does.
pub fn write_named<'a>(
    mut sink: impl Write,
    tensors: impl IntoIterator<Item = (impl AsRef<str>, &'a Tensor)>,
) -> Result<()> {
    let mut writer = Writer::new(&mut sink);
    writer.joined("{", "}", tensors, |writer, (name, tensor)| {
        writer.key(name.as_ref())?;
        writer.tensor(tensor).map_err(|error| error.in_entry(name.as_ref()))
    })?;
    writer.finish()
}

struct Writer<'a> {
    sink: BufWriter<&'a mut dyn Write>,
    /// Counts the numbers that are not finite, if those are written as `null`.
    nulls: Option<&'a mut u64>,
}

impl<'a> Writer<'a> {
    fn new(sink: &'a mut dyn Write) -> Self {
        Self { sink: BufWriter::new(sink), nulls: None }
    }

    fn finish(self) -> Result<()> {
        self.sink.into_inner().map(drop).map_err(|error| error.into_error().into())
    }

    fn raw(&mut self, text: &str) -> Result<()> {
        Ok(self.sink.write_all(text.as_bytes())?)
    }

    fn string(&mut self, text: &str) -> Result<()> {
        pace(text.len())?;
        Ok(serde_json::to_writer(&mut self.sink, text).map_err(io::Error::from)?)
    }

    fn key(&mut self, name: &str) -> Result<()> {
        self.string(name)?;
        self.raw(":")
    }

    fn joined<T>(
        &mut self,
        open: &str,
        close: &str,
        items: impl IntoIterator<Item = T>,
        mut write: impl FnMut(&mut Self, T) -> Result<()>,
    ) -> Result<()> {
        self.raw(open)?;
        for (index, item) in items.into_iter().enumerate() {
            pace(8)?;
            self.raw(if index == 0 { "" } else { "," })?;
            write(self, item)?;
        }
        self.raw(close)
    }

    fn tensor(&mut self, tensor: &Tensor) -> Result<()> {
        if tensor.is_on_device() {
            tensor.as_bytes()?;
        }
        if tensor.is_empty() {
            // No memory stands behind the rows of a shape such as [10^12, 0], yet each is written.
            let rows: usize = tensor.shape().iter().take_while(|&&size| size > 0).product();
            Budget::check(rows * "[],".len())?;
        }
        self.block(tensor, tensor.shape(), 0)
    }

    /// Writes the `index`th block of shape `axes` in `tensor`.
    fn block(&mut self, tensor: &Tensor, axes: &[usize], index: usize) -> Result<()> {
        let Some((&size, inner)) = axes.split_first() else {
            let missing =
                || Error::ElementCount { shape: tensor.shape().clone(), provided: index + 1 };
            return self.scalar(tensor.scalar_at(index).ok_or_else(missing)?);
        };
        self.joined("[", "]", 0..size, |writer, row| {
            writer.block(tensor, inner, index * size + row)
        })
    }

    fn scalar(&mut self, scalar: Scalar) -> Result<()> {
        match scalar {
            Scalar::Bool(_) | Scalar::Integer(_) => Ok(write!(self.sink, "{scalar:?}")?),
            Scalar::Float(float) => self.float(float),
            Scalar::Complex(re, im) => self.joined("[", "]", [re, im], Self::float),
            Scalar::String(string) => self.string(string.to_str().map_err(|_| {
                Error::Unsupported("JSON cannot hold a string that is not UTF-8; use npz".into())
            })?),
            Scalar::Variant(variant) => self.variant(variant),
        }
    }

    fn float(&mut self, float: Float) -> Result<()> {
        if let Some(nulls) = self.nulls.as_deref_mut().filter(|_| !float.value().is_finite()) {
            *nulls += 1;
            return self.raw("null");
        }
        match float.value() {
            f64::INFINITY => self.raw("Infinity"),
            f64::NEG_INFINITY => self.raw("-Infinity"),
            _ => Ok(write!(self.sink, "{float:?}")?),
        }
    }

    fn variant(&mut self, variant: &Variant) -> Result<()> {
        if let Some(list) = variant.get::<TensorList>() {
            self.joined("[", "]", &list.tensors, Self::tensor)
        } else if let Some(map) = variant.get::<TensorMap>() {
            self.map(map)
        } else if let Some(optional) = variant.get::<Optional>() {
            match optional.components.as_deref() {
                None => self.raw("null"),
                Some([only]) => self.tensor(only),
                Some(components) => self.joined("[", "]", components, Self::tensor),
            }
        } else if variant.is_empty() {
            self.raw("null")
        } else {
            Err(Error::Unsupported(format!("JSON cannot hold a {}", variant.type_name())))
        }
    }

    fn map(&mut self, map: &TensorMap) -> Result<()> {
        let axes = map.values.shape().get(1..).unwrap_or_default();
        self.joined("{", "}", map.keys.scalars().enumerate(), |writer, (index, key)| {
            let quote = if map.keys.dtype() == DType::String { "" } else { "\"" };
            writer.joined(quote, quote, [key], Self::scalar)?;
            writer.raw(":")?;
            writer.block(&map.values, axes, index)
        })
    }
}
