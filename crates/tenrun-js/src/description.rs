//! What a model says of itself, as `Description` in `js/model.ts`.

use serde_json::{Value, json};
use tenrun::custom::Fact;
use tenrun::{Content, Extent, Model, Port, Signature};

pub fn describe(model: &Model) -> Value {
    let metadata = model.metadata();
    json!({
        "format": model.format().to_string(),
        "signatures": Vec::from_iter(model.signatures().map(signature)),
        "defaultKey": model.default_signature().ok().map(|it| &it.key),
        "labels": metadata.labels,
        "properties": metadata.properties,
        "cpuSteps": model.cpu_steps().len(),
    })
}

fn signature(Signature { key, inputs, outputs, .. }: &Signature) -> Value {
    let ports = |ports: &[Port]| Vec::from_iter(ports.iter().map(port));
    json!({ "key": key, "inputs": ports(inputs), "outputs": ports(outputs) })
}

fn port(port: &Port) -> Value {
    let of = |fact: &Fact| Port::new("", fact);
    let (container, element) = match port.content.as_deref() {
        Some(Content::List(element)) => (Some("list"), of(element)),
        Some(Content::Optional(inner)) => (Some("optional"), of(inner)),
        Some(&Content::Map { value, .. }) => (Some("map"), of(&Fact::scalar(value))),
        _ => (None, port.clone()),
    };
    let size = |extent: &Extent| match extent {
        Extent::Named(name) => json!(name),
        other => json!(other.fixed()),
    };
    json!({
        "name": port.name,
        "type": element.dtype.name(),
        "shape": element.shape.as_ref().map(|it| Vec::from_iter(it.iter().map(size))),
        "container": container,
        "hasDefault": port.default.is_some(),
        "quantization": port.quantization.as_ref().map(|it| {
            json!({ "scales": it.scales, "zeroPoints": it.zero_points, "axis": it.axis })
        }),
    })
}
