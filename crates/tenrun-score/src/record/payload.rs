//! The features of tf.Example, recordio-protobuf and MXNet image records.

use tenrun_graph::{Result, ensure, unsupported};
use tenrun_recordio::payload::{Example, Payload, PayloadKind, ProtobufValue};
use tenrun_tensor::{ByteString, DType, Tensor};

use super::column::Column;
use super::feature::{Feature, Features};
use super::plain::{self, label_name};

const NOTES: [&str; 3] = ["uid", "metadata", "configuration"];

pub fn decode<'a>(
    kind: Option<PayloadKind>,
    bytes: &'a [u8],
    features: &mut Features<'a>,
) -> Result<()> {
    let payload = match kind {
        Some(PayloadKind::Example) if plain::example(bytes, features).is_some() => return Ok(()),
        Some(PayloadKind::Protobuf) if plain::protobuf(bytes, features).is_some() => return Ok(()),
        // A SequenceExample without sequences is an Example, so one file may seem to have both.
        Some(PayloadKind::Example) => Payload::decode(PayloadKind::SequenceExample, bytes),
        Some(kind) => Payload::decode(kind, bytes),
        None => Payload::recognize(bytes),
    };
    features.clear();
    match payload? {
        Payload::Example(example) => add_example(example, features),
        Payload::SequenceExample(example) => {
            add_example(example.context, features);
            for (name, steps) in example.feature_lists {
                let steps =
                    stack(&steps).map_err(|it| it.at(format_args!("feature list {name:?}")))?;
                features.push((name.into(), Feature::Tensor(steps)));
            }
        }
        Payload::Protobuf(record) => {
            features.extend(record.features.into_iter().map(|(name, it)| (name.into(), value(it))));
            features
                .extend(record.label.into_iter().map(|(key, it)| (label_name(&key), value(it))));
            let text = |text: String| Feature::Tensor(Tensor::scalar(ByteString::from(text)));
            let notes = NOTES.into_iter().zip([record.uid, record.metadata, record.configuration]);
            features.extend(notes.filter_map(|(name, note)| Some((name.into(), text(note?)))));
        }
        Payload::Image(record) => features.extend([
            ("image".into(), Feature::Bytes(record.image)),
            ("label".into(), Feature::Tensor(record.label)),
            ("id".into(), Feature::Tensor(Tensor::scalar(record.id))),
            ("id2".into(), Feature::Tensor(Tensor::scalar(record.id2))),
        ]),
        other => return Err(unsupported!("cannot score {:?} records", other.kind())),
    }
    Ok(())
}

/// Whether a feature of a recordio-protobuf record comes from outside its feature map.
pub fn is_annotation(name: &str) -> bool {
    NOTES.contains(&name) || name == "label" || name.starts_with("label.")
}

fn add_example(example: Example, features: &mut Features) {
    let present =
        |(name, values): (String, Option<Tensor>)| Some((name.into(), Feature::Tensor(values?)));
    features.extend(example.features.into_iter().filter_map(present));
}

fn value(value: ProtobufValue) -> Feature<'static> {
    match value {
        ProtobufValue::Dense(values) | ProtobufValue::Bytes { values, .. } => {
            Feature::Tensor(values)
        }
        sparse @ ProtobufValue::Sparse { .. } => Feature::Sparse(sparse),
    }
}

/// A sequence as `[steps, values]`. Steps of unequal length are laid end to end.
fn stack(steps: &[Option<Tensor>]) -> Result<Tensor> {
    let steps = Vec::from_iter(steps.iter().flatten());
    let (dtype, width) = steps.first().map_or((DType::F32, 0), |it| (it.dtype(), it.len()));
    ensure!(steps.iter().all(|step| step.dtype() == dtype), "its steps differ in type");
    let mut column = Column::new(dtype);
    steps.iter().try_for_each(|step| column.extend_tensor(step))?;
    let count = column.pending();
    column.finish_rows(1, [count].into());
    let joined = column.stack(&[0], 1)?;
    Ok(match steps.iter().all(|step| step.len() == width) {
        true => joined.into_shape([steps.len(), width])?,
        false => joined.into_shape([count])?,
    })
}
