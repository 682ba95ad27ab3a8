//! `tenrun devices`.

use std::io;
use std::thread::available_parallelism;

use anyhow::Result;

use super::table::{self, printable};

pub fn run() -> Result<()> {
    let cores = format!("{} threads", available_parallelism().map_or(1, usize::from));
    let rows = [vec!["cpu".into(), cores, String::new()]].into_iter().chain(gpus());
    Ok(table::print(&mut io::stdout().lock(), &Vec::from_iter(rows), usize::MAX)?)
}

#[cfg(feature = "gpu")]
fn gpus() -> Vec<Vec<String>> {
    let row = |(at, it): (usize, tenrun::Adapter)| {
        let details = format!("{}, {}, {}", it.kind, it.interface, it.driver);
        vec![format!("gpu:{at}"), printable(&it.name), printable(details.trim_end_matches(", "))]
    };
    tenrun::adapters().into_iter().enumerate().map(row).collect()
}

#[cfg(not(feature = "gpu"))]
fn gpus() -> Vec<Vec<String>> {
    vec![vec!["gpu".into(), printable("not in this build")]]
}
