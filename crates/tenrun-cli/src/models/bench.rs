//! `tenrun bench`.

use std::collections::BTreeMap;
use std::hint::black_box;
use std::io::{self, Write};
use std::time::{Duration, Instant};

use anyhow::Result;
use serde::Serialize;
use tenrun::{Port, Runner, StepProfile, Tensor, Traffic};

use super::inputs::InputOptions;
use super::setup::{Setup, seconds};
use super::table::{self, printable};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    setup: Setup,
    /// How long to measure, after a warm-up
    #[arg(long, value_name = "S", value_parser = seconds, default_value = "3")]
    seconds: Duration,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    /// Print the time by operator, and the slowest steps
    #[arg(long, conflicts_with = "json")]
    profile: bool,
    #[command(flatten)]
    inputs: InputOptions,
}

#[derive(Serialize)]
struct Timings {
    load_ms: f64,
    first_run_ms: f64,
    median_ms: f64,
    p90_ms: f64,
    runs: usize,
    #[serde(flatten)]
    gpu: Option<WarmRun>,
}

/// What one warm run asks of the GPU.
#[derive(Serialize)]
struct WarmRun {
    adapter: String,
    dispatches: u64,
    transfers: u64,
    cpu_steps: u64,
    new_buffers: u64,
    new_pipelines: u64,
}

impl WarmRun {
    fn count(adapter: &str, runner: &mut Runner, inputs: &[(String, Tensor)]) -> Result<Self> {
        let Traffic { dispatches, transfers, cpu_steps, new_buffers, new_pipelines, .. } =
            runner.traffic(|runner| measure(runner, inputs, Duration::ZERO).map(drop))?;
        Ok(Self {
            adapter: adapter.into(),
            dispatches,
            transfers,
            cpu_steps,
            new_buffers,
            new_pipelines,
        })
    }
}

pub fn run(arguments: &Arguments) -> Result<()> {
    arguments.setup.source.limited(|loader| {
        let start = Instant::now();
        let model = arguments.setup.open(loader)?;
        let signature = arguments.setup.signature(&model)?;
        let mut runner = model.runner(&signature.key)?;
        let load_ms = milliseconds(start.elapsed());

        let mut inputs = arguments.inputs.read(&model, signature)?;
        for port in signature.inputs.iter().filter(|port| port.default.is_none()) {
            if inputs.iter().all(|(name, _)| *name != port.name) {
                inputs.push((port.name.clone(), made_up(port)?));
            }
        }
        let first_run_ms = measure(&mut runner, &inputs, Duration::ZERO)?[0];
        measure(&mut runner, &inputs, (arguments.seconds / 5).min(Duration::from_secs(1)))?;
        let times = measure(&mut runner, &inputs, arguments.seconds)?;
        let (runs, median_ms, p90_ms) =
            (times.len(), times[times.len() / 2], times[times.len() * 9 / 10]);

        let gpu = model.adapter().map(|it| WarmRun::count(it, &mut runner, &inputs)).transpose()?;

        let out = &mut io::stdout().lock();
        if arguments.json {
            let timings = Timings { load_ms, first_run_ms, median_ms, p90_ms, runs, gpu };
            return Ok(writeln!(out, "{}", serde_json::to_string(&timings)?)?);
        }
        writeln!(out, "load {load_ms:.3} ms, first run {first_run_ms:.3} ms")?;
        writeln!(
            out,
            "median {median_ms:.4} ms, 90th percentile {p90_ms:.4} ms, over {runs} runs"
        )?;
        if let Some(WarmRun { adapter, dispatches, transfers, cpu_steps, .. }) = gpu {
            let counts = format!("{dispatches} dispatches, {transfers} transfers");
            writeln!(out, "on {}: {counts}, {cpu_steps} steps on the CPU", printable(&adapter))?;
        }
        if arguments.profile {
            let mut runs = 0;
            let steps = runner.profile(|runner| {
                measure(runner, &inputs, arguments.seconds / 2).map(|times| runs = times.len())
            })?;
            print_profile(out, steps, runs)?;
        }
        Ok(())
    })
}

/// The sorted times of at least one run.
fn measure(
    runner: &mut Runner,
    inputs: &[(String, Tensor)],
    span: Duration,
) -> tenrun::Result<Vec<f64>> {
    let (begin, mut times) = (Instant::now(), Vec::new());
    while times.is_empty() || begin.elapsed() < span {
        let start = Instant::now();
        inputs.iter().try_for_each(|(name, tensor)| runner.set_input(name, tensor.clone()))?;
        runner.invoke()?;
        runner.outputs().for_each(|output| _ = black_box(output.as_bytes()));
        times.push(milliseconds(start.elapsed()));
    }
    times.sort_by(f64::total_cmp);
    Ok(times)
}

/// Floats between 0 and 1; ones for the rest, which suit masks, lengths and token numbers.
fn made_up(port: &Port) -> Result<Tensor> {
    if port.dtype.size().is_none() {
        return Ok(Tensor::zeros(port.dtype, port.initial_shape())?);
    }
    let element =
        |at: usize| if port.dtype.is_float() { (at as f64 * 0.618_034).fract() } else { 1.0 };
    Ok(Tensor::from_fn(port.initial_shape(), element)?.cast(port.dtype)?)
}

fn print_profile(out: &mut dyn Write, steps: Vec<StepProfile>, runs: usize) -> io::Result<()> {
    const SLOWEST_STEPS: usize = 30;
    let total: Duration = steps.iter().map(|step| step.time).sum();
    let mut operators = BTreeMap::<&str, StepProfile>::new();
    for step in &steps {
        let sum = operators.entry(&step.operator).or_default();
        (sum.calls, sum.time) = (sum.calls + step.calls, sum.time + step.time);
        (sum.flops, sum.bytes) = (sum.flops + step.flops, sum.bytes + step.bytes);
    }
    let by_operator = operators.iter().map(|(name, sum)| ([name.to_string(), String::new()], sum));
    let by_step = steps.iter().map(|step| {
        let shape = step.output_shapes.first().map(ToString::to_string).unwrap_or_default();
        ([format!("{} {shape}", step.operator), format!("{:.60}", printable(&step.name))], step)
    });
    for (titles, mut entries) in [
        (["operator", ""], Vec::from_iter(by_operator)),
        (["step", "node"], Vec::from_iter(by_step)),
    ] {
        entries.sort_by_key(|(_, entry)| std::cmp::Reverse(entry.time));
        let header =
            titles.into_iter().chain(["calls", "ms", "share", "GFLOP/s", "GB/s"]).map(String::from);
        let rows = entries.into_iter().take(SLOWEST_STEPS).map(|(names, entry)| {
            let rate =
                |count: u64| format!("{:.1}", count as f64 / entry.time.as_nanos().max(1) as f64);
            let figures = [
                (entry.calls / runs as u64).to_string(),
                format!("{:.3}", milliseconds(entry.time) / runs as f64),
                format!("{:.1}%", 100.0 * entry.time.div_duration_f64(total)),
                if entry.flops > 0 { rate(entry.flops) } else { String::new() },
                rate(entry.bytes),
            ];
            names.into_iter().chain(figures).collect()
        });
        writeln!(out)?;
        table::print(out, &Vec::from_iter([header.collect()].into_iter().chain(rows)), 2)?;
    }
    Ok(())
}

fn milliseconds(time: Duration) -> f64 {
    time.as_secs_f64() * 1e3
}
