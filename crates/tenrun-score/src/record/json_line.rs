//! Splits a line of JSON into its members, and leaves their values unparsed.

use tenrun_graph::{Result, ensure, invalid};
use tenrun_tensor::json;

use super::feature::{Feature, Features};
use crate::names::VALUES;

pub fn decode<'a>(line: &'a [u8], features: &mut Features<'a>) -> Result<()> {
    let line = line.trim_ascii();
    let text = str::from_utf8(line).ok().filter(|text| !text.contains('\0')).ok_or_else(|| {
        invalid!(
            "the line is not UTF-8; name the file's encoding with `encoding`, or save it as UTF-8"
        )
    })?;
    if !text.starts_with('{') {
        require_bare_value(line)?;
        features.push((VALUES.into(), Feature::Json(line)));
        return Ok(());
    }
    json::members(text, |name, value| features.push((name, Feature::Json(value.as_bytes()))))
        .map_err(|_| invalid!("this is not a whole JSON object; each needs a line of its own"))
}

/// Other lines would be taken for a record that lacks its features, which hides the cause.
fn require_bare_value(line: &[u8]) -> Result<()> {
    match line {
        [b'[', inside @ ..] => {
            ensure!(
                inside.ends_with(b"]") && !inside.trim_ascii_start().starts_with(b"{"),
                "this array holds objects or goes past its line; give each record its own line"
            );
        }
        [b'"' | b'-' | b'0'..=b'9', ..] | b"true" | b"false" | b"null" | b"NaN" | b"Infinity" => {}
        _ => return Err(invalid!("this line is not a JSON object, array, string or number")),
    }
    Ok(())
}
