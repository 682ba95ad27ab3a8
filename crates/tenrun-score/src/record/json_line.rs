//! Splits a line of JSON into its members, and leaves their values unparsed.
//!
//! A JSON library would refuse the `NaN` and `Infinity` that Python writes.

use std::borrow::Cow;

use tenrun_graph::{Result, ensure, invalid};

use super::feature::{Feature, Features};
use crate::names::VALUES;

pub fn decode<'a>(line: &'a [u8], features: &mut Features<'a>) -> Result<()> {
    let line = line.trim_ascii();
    let is_utf_8 = str::from_utf8(line).is_ok_and(|text| !text.contains('\0'));
    ensure!(
        is_utf_8,
        "the line is not UTF-8; name the file's encoding with `encoding`, or save it as UTF-8"
    );
    let Some(members) = line.strip_prefix(b"{") else {
        require_bare_value(line)?;
        features.push((VALUES.into(), Feature::Json(line)));
        return Ok(());
    };
    let malformed = || invalid!("this is not a whole JSON object; each needs a line of its own");
    let members = members.strip_suffix(b"}").ok_or_else(malformed)?;
    split_members(members.trim_ascii(), features).ok_or_else(malformed)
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

fn split_members<'a>(mut text: &'a [u8], features: &mut Features<'a>) -> Option<()> {
    while !text.is_empty() {
        let (name, rest) = split_outside_values(text, b':')?;
        let (value, rest) = split_outside_values(rest, b',')?;
        let borrowed = serde_json::from_slice(name).map(Cow::Borrowed);
        let name = borrowed.or_else(|_| serde_json::from_slice(name).map(Cow::Owned)).ok()?;
        features.push((name, Feature::Json(Some(value.trim_ascii()).filter(|it| !it.is_empty())?)));
        text = rest;
    }
    Some(())
}

/// The text before and after the first `separator` that no string or bracket encloses.
fn split_outside_values(text: &[u8], separator: u8) -> Option<(&[u8], &[u8])> {
    let (mut depth, mut in_string, mut is_escaped) = (0usize, false, false);
    for (at, &byte) in text.iter().enumerate() {
        match byte {
            _ if is_escaped => is_escaped = false,
            b'"' => in_string = !in_string,
            _ if in_string => is_escaped = byte == b'\\',
            b'[' | b'{' => depth += 1,
            b']' | b'}' => depth = depth.checked_sub(1)?,
            _ if byte == separator && depth == 0 => return Some((&text[..at], &text[at + 1..])),
            _ => {}
        }
    }
    (depth == 0 && !in_string).then_some((text, &[]))
}
