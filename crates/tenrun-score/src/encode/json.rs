//! JSON lines.

use tenrun_graph::{Result, unsupported};
use tenrun_tensor::{ByteString, DType, json};

use super::field::{Field, in_field};

pub struct Objects {
    /// Each name, also in quotes and with its colon.
    names: Vec<(String, String)>,
}

impl Objects {
    pub fn new(names: Vec<String>) -> Self {
        let with_key = |name: String| (name.clone(), format!("{}:", serde_json::Value::from(name)));
        Self { names: names.into_iter().map(with_key).collect() }
    }

    pub fn write_row(
        &self,
        fields: &[Field],
        to: &mut Vec<u8>,
        not_finite: &mut u64,
    ) -> Result<()> {
        to.push(b'{');
        for (at, ((name, key), &field)) in self.names.iter().zip(fields).enumerate() {
            to.extend((at > 0).then_some(b','));
            to.extend_from_slice(key.as_bytes());
            write_value(field, to, not_finite).map_err(|error| in_field(error, name))?;
        }
        to.extend_from_slice(b"}\n");
        Ok(())
    }
}

/// JSON has no NaN or infinity, so those are written as `null`, and counted.
fn write_value(field: Field, to: &mut Vec<u8>, not_finite: &mut u64) -> Result<()> {
    if field.has_numbers() && field.len() > 0 {
        return write_block(field, field.shape, 0, to, not_finite);
    }
    if field.dtype() == DType::String
        && field.elements::<ByteString>()?.iter().any(|it| it.to_str().is_err())
    {
        return Err(unsupported!(
            "it is not UTF-8 text, which only Parquet, Arrow and recordio-protobuf can hold"
        ));
    }
    Ok(json::write_with_nulls(to, &field.to_tensor()?, not_finite)?)
}

/// Writes the `index`th block of shape `axes`.
fn write_block(
    field: Field,
    axes: &[usize],
    index: usize,
    to: &mut Vec<u8>,
    not_finite: &mut u64,
) -> Result<()> {
    let Some((&size, inner)) = axes.split_first() else {
        return field.write_numbers(0..1, b',', to, Some(not_finite));
    };
    to.push(b'[');
    if inner.is_empty() {
        field.write_numbers(index * size..(index + 1) * size, b',', to, Some(not_finite))?;
    } else {
        for row in 0..size {
            to.extend((row > 0).then_some(b','));
            write_block(field, inner, index * size + row, to, not_finite)?;
        }
    }
    to.push(b']');
    Ok(())
}
