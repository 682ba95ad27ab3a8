//! `tenrun inspect`.

use std::collections::BTreeMap;
use std::io::{self, Write};

use anyhow::Result;
use indicatif::HumanBytes;
use tenrun::{Device, Metadata, Model, Port, Summary};

use super::setup::Source;
use super::table::{self, printable};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    source: Source,
}

pub fn run(Arguments { source }: &Arguments) -> Result<()> {
    source.limited(|loader| {
        let (out, summary) = (&mut io::stdout().lock(), loader.describe(&source.model)?);
        print(out, &summary)?;
        if source.device != Device::Cpu && summary.unsupported.is_empty() {
            print_placement(out, &loader.open(&source.model)?)?;
        }
        Ok(())
    })
}

fn print_placement(out: &mut dyn Write, model: &Model) -> io::Result<()> {
    let mut alike = BTreeMap::<_, Vec<_>>::new();
    for step in model.cpu_steps() {
        alike.entry((&step.operator, &step.reason)).or_default().push(&step.name);
    }
    let row = |((operator, reason), names): ((&String, &String), Vec<&String>)| {
        let first = format!("first at {:.60}", printable(names[0]));
        vec![printable(operator), names.len().to_string(), printable(reason), first]
    };
    let which = if alike.is_empty() { ", with every step on it" } else { "" };
    writeln!(out, "\nGPU: {}{which}", printable(model.adapter().unwrap_or_default()))?;
    section(out, "steps that stay on the CPU", alike.into_iter().map(row).collect())
}

fn print(out: &mut dyn Write, summary: &Summary) -> io::Result<()> {
    writeln!(out, "format: {}", printable(&summary.format))?;
    writeln!(out, "weights: {}", HumanBytes(summary.weight_bytes))?;
    for signature in &summary.signatures {
        let inputs = signature.inputs.iter().map(|port| port_row("input", port));
        let outputs = signature.outputs.iter().map(|port| port_row("output", port));
        section(out, &format!("signature {:?}", signature.key), inputs.chain(outputs).collect())?;
    }
    let mut operators: Vec<_> = summary.operators.iter().collect();
    operators.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
    let rows = operators.iter().map(|(name, count)| vec![printable(name), count.to_string()]);
    section(
        out,
        &format!("operators ({})", summary.operators.values().sum::<usize>()),
        rows.collect(),
    )?;
    section(out, "metadata", metadata_rows(&summary.metadata))?;
    let unsupported = summary.unsupported.iter().map(|name| vec![printable(name)]);
    section(out, "unsupported operators, which keep the model from running", unsupported.collect())
}

fn section(out: &mut dyn Write, title: &str, rows: Vec<Vec<String>>) -> io::Result<()> {
    if !rows.is_empty() {
        writeln!(out, "\n{title}")?;
    }
    table::print(out, &rows, usize::MAX)
}

fn port_row(direction: &str, port: &Port) -> Vec<String> {
    let quantization =
        port.quantization.as_ref().map(|it| match (&it.scales[..], &it.zero_points[..]) {
            ([scale], [zero_point]) => format!("scale {scale}, zero point {zero_point}"),
            _ => format!("quantized along axis {}", it.axis),
        });
    let optional = port.default.as_ref().map(|_| "optional".to_owned());
    vec![
        direction.into(),
        port.to_string(),
        Vec::from_iter(quantization.into_iter().chain(optional)).join(", "),
    ]
}

fn metadata_rows(metadata: &Metadata) -> Vec<Vec<String>> {
    const LONGEST: usize = 200;
    let mut entries = Vec::from_iter(metadata.properties.clone());
    for (name, numbers) in
        [("pixel mean", &metadata.pixel_mean), ("pixel deviation", &metadata.pixel_deviation)]
    {
        entries.extend((!numbers.is_empty()).then(|| (name.into(), format!("{numbers:?}"))));
    }
    if !metadata.labels.is_empty() {
        entries.push((format!("{} labels", metadata.labels.len()), metadata.labels.join(", ")));
    }
    let shorten = |text: &str| match text.char_indices().nth(LONGEST) {
        Some((end, _)) => format!("{}...", printable(&text[..end])),
        None => printable(text),
    };
    entries.iter().map(|(name, value)| vec![shorten(name), shorten(value)]).collect()
}
