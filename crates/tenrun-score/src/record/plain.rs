//! Reads the usual protobuf records in place, several times as fast as the general decoders.
//!
//! Each function gives `None` for anything unusual or wrong, which is then the general decoder's.

use std::borrow::Cow;

use tenrun_tensor::{DType, wire};

use super::feature::{Feature, Features};
use super::varints::Varints;
use crate::names::VALUES;

/// A tf.Example of packed numbers and single strings.
pub fn example<'a>(bytes: &'a [u8], features: &mut Features<'a>) -> Option<()> {
    let (1, mut entries) = only_field(bytes)? else { return None };
    while !entries.is_empty() {
        let (1, entry) = take_field(&mut entries)? else { return None };
        let (name, kind, values) = map_entry(entry)?;
        let feature = match kind {
            1 => Feature::Bytes(values),
            2 => numbers(DType::F32, values)?,
            3 if Varints::are_sound(values) => Feature::Varints(values),
            _ => return None,
        };
        features.push((name.into(), feature));
    }
    Some(())
}

/// A recordio-protobuf record of dense float vectors.
pub fn protobuf<'a>(mut bytes: &'a [u8], features: &mut Features<'a>) -> Option<()> {
    while !bytes.is_empty() {
        let (number @ 1..=3, content) = take_field(&mut bytes)? else { return None };
        if number == 3 {
            features.push(("uid".into(), Feature::Bytes(str::from_utf8(content).ok()?.as_bytes())));
            continue;
        }
        let (name, kind @ (2 | 3), values) = map_entry(content)? else { return None };
        let feature = numbers(if kind == 2 { DType::F32 } else { DType::F64 }, values)?;
        features.push((if number == 1 { name.into() } else { label_name(name) }, feature));
    }
    Some(())
}

/// The feature that an entry of recordio-protobuf's label map becomes.
pub fn label_name(key: &str) -> Cow<'static, str> {
    if key == VALUES { "label".into() } else { format!("label.{key}").into() }
}

/// A name, which field of its value is set, and that field's only list.
fn map_entry(mut entry: &[u8]) -> Option<(&str, u64, &[u8])> {
    let (1, name) = take_field(&mut entry)? else { return None };
    let (2, value) = only_field(entry)? else { return None };
    let (kind, list) = only_field(value)?;
    let (1, values) = only_field(list)? else { return None };
    Some((str::from_utf8(name).ok()?, kind, values))
}

fn numbers(dtype: DType, bytes: &[u8]) -> Option<Feature<'_>> {
    bytes.len().is_multiple_of(dtype.size()?).then_some(Feature::Numbers {
        dtype,
        bytes,
        shape: None,
    })
}

fn only_field(mut bytes: &[u8]) -> Option<(u64, &[u8])> {
    take_field(&mut bytes).filter(|_| bytes.is_empty())
}

/// The number and content of a field that has a length.
#[inline]
fn take_field<'a>(bytes: &mut &'a [u8]) -> Option<(u64, &'a [u8])> {
    let (key, content) = wire::take_field(bytes)?;
    (key.wire_type == wire::DELIMITED).then_some((key.number, content))
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use tenrun_recordio::payload::{Example, ProtobufRecord};
    use tenrun_tensor::Tensor;

    use super::*;

    type Values = BTreeMap<String, Tensor>;

    /// Every change of one byte that `fast` accepts must mean the same to `general`.
    fn compare(
        sound: &[u8],
        fast: for<'a> fn(&'a [u8], &mut Features<'a>) -> Option<()>,
        general: impl Fn(&[u8]) -> Values,
    ) {
        assert!(fast(sound, &mut Vec::new()).is_some());
        for (at, byte) in (0..sound.len()).flat_map(|at| (0..=255).map(move |byte| (at, byte))) {
            let mut bytes = sound.to_vec();
            bytes[at] = byte;
            let mut features = Vec::new();
            if fast(&bytes, &mut features).is_some() {
                let list = |it: Tensor| it.reshape([it.len()]).unwrap();
                let found = features
                    .iter()
                    .map(|(name, it)| (name.to_string(), list(it.to_tensor().unwrap())));
                assert_eq!(Values::from_iter(found), general(&bytes), "{bytes:?}");
            }
        }
    }

    #[test]
    fn examples_read_as_in_the_general_decoder() {
        let sound = Example::new().with("a", [1.5f32, 2.0]).with("b", [-1i64, 300]);
        let sound = sound.with("c", Tensor::from_strings(["text"])).encode().unwrap();
        compare(&sound, example, |bytes| {
            let features = Example::decode(bytes).unwrap().features.into_iter();
            features.map(|(name, values)| (name, values.unwrap())).collect()
        });
    }

    #[test]
    fn protobuf_records_read_as_in_the_general_decoder() {
        let mut sound = ProtobufRecord::row(Tensor::from([1.5f32, 2.0]), Some([3f64].into()));
        sound.uid = Some("id".into());
        compare(&sound.encode().unwrap(), protobuf, |bytes| {
            let ProtobufRecord { features, label, uid, .. } =
                ProtobufRecord::decode(bytes).unwrap();
            let label = label.into_iter().map(|(key, value)| (label_name(&key).into(), value));
            let dense =
                features.into_iter().chain(label).map(|(name, it)| (name, it.to_dense().unwrap()));
            dense.chain(uid.map(|uid| ("uid".into(), Tensor::from_strings([uid])))).collect()
        });
    }
}
