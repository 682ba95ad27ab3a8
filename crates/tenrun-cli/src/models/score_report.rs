//! What `tenrun score` shows on standard error: a progress bar, bad records and a summary.

use std::io::{self, Write};
use std::time::{Duration, Instant};

use indicatif::{
    HumanCount, HumanDuration, ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle,
};
use tenrun::score::{Event, Summary};

use crate::flags;
use crate::records::counted;

const DELAY: Duration = Duration::from_secs(1);
const REDRAW_INTERVAL: Duration = Duration::from_millis(100);
const STEPS: u64 = 1000;

pub struct Report {
    start: Instant,
    may_draw: bool,
    bar: Option<ProgressBar>,
    next_drawing: Instant,
    /// The first news, from which the rate is taken: loading and catching up come before it.
    first: Option<Reading>,
}

#[derive(Clone, Copy)]
struct Reading {
    time: Instant,
    rows: u64,
    fraction: Option<f64>,
}

impl Report {
    pub fn new(may_draw: bool) -> Self {
        let start = Instant::now();
        Self { start, may_draw, bar: None, next_drawing: start + DELAY, first: None }
    }

    pub fn show(&mut self, event: Event) {
        match event {
            Event::Skipped(fault) => self.print(&format!("skipped: {}", flags::name_in(fault))),
            Event::Notice(notice) => self.print(&format!("note: {}", flags::name_in(notice))),
            Event::Progress { summary, fraction } => {
                let now = Reading { time: Instant::now(), rows: summary.rows, fraction };
                let first = *self.first.get_or_insert(now);
                if self.may_draw && now.time >= self.next_drawing && now.time > first.time {
                    self.draw(first, now);
                }
            }
            _ => {}
        }
    }

    pub fn finish(mut self, summary: Summary) {
        self.bar = None;
        let Summary { rows, resumed, .. } = summary;
        let seconds = self.start.elapsed().as_secs_f64();
        let rate = (rows - resumed) as f64 / seconds;
        let mut line =
            format!("scored {} in {seconds:.1} s ({rate:.0} a second)", counted(rows, "row"));
        if resumed > 0 {
            line += &format!(", {resumed} of them before resuming");
        }
        for remark in summary.remarks() {
            line += &format!("; {remark}");
        }
        self.print(&line);
    }

    fn draw(&mut self, first: Reading, now: Reading) {
        self.next_drawing = now.time + REDRAW_INTERVAL;
        let seconds = (now.time - first.time).as_secs_f64();
        let rate = HumanCount(((now.rows - first.rows) as f64 / seconds) as u64);
        let mut message = format!("{} rows, {rate} a second", HumanCount(now.rows));
        let left = first
            .fraction
            .zip(now.fraction)
            .map(|(then, now)| seconds * (1.0 - now) / (now - then));
        if let Some(left) = left.and_then(|it| Duration::try_from_secs_f64(it).ok()) {
            message += &format!(", {:#} left", HumanDuration(left));
        }
        let bar = self.bar.get_or_insert_with(|| {
            let template = now.fraction.map_or("{spinner} {msg}", |_| "{wide_bar} {msg}");
            ProgressBar::with_draw_target(Some(STEPS), ProgressDrawTarget::stderr())
                .with_style(
                    ProgressStyle::with_template(template).expect("both templates are valid"),
                )
                .with_finish(ProgressFinish::AndClear)
        });
        bar.set_message(message);
        bar.set_position((now.fraction.unwrap_or(0.0) * STEPS as f64) as u64);
    }

    fn print(&self, line: &str) {
        let print = || _ = writeln!(io::stderr(), "{line}");
        match &self.bar {
            Some(bar) => bar.suspend(print),
            None => print(),
        }
    }
}
