//! Tells the crate whether it is being optimized, which no built-in `cfg` does.

use std::env;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-check-cfg=cfg(unoptimized)");
    // The user's flags come after the profile's, and the last level counts.
    let flags = env::var("CARGO_ENCODED_RUSTFLAGS").unwrap_or_default();
    let from_flags = flags.rsplit('\x1f').find_map(|flag| match flag {
        "-O" => Some("3"),
        _ => flag.split_once("opt-level=").map(|(_, level)| level),
    });
    if from_flags.or(env::var("OPT_LEVEL").ok().as_deref()) == Some("0") {
        println!("cargo::rustc-cfg=unoptimized");
    }
}
