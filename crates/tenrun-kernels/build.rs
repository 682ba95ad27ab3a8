//! Tells the crate whether it is being optimized, which no built-in `cfg` does, and what its
//! source hashes to.

use std::hash::{DefaultHasher, Hasher};
use std::path::Path;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=src");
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
    let mut hasher = DefaultHasher::new();
    hash_files(Path::new("src"), &mut hasher)?;
    println!("cargo::rustc-env=TENRUN_KERNELS_HASH={:016x}", hasher.finish());
    Ok(())
}

fn hash_files(path: &Path, hasher: &mut DefaultHasher) -> io::Result<()> {
    if !path.is_dir() {
        return fs::read(path).map(|bytes| hasher.write(&bytes));
    }
    let inside = fs::read_dir(path)?.map(|entry| Ok(entry?.path()));
    let mut inside = inside.collect::<io::Result<Vec<_>>>()?;
    inside.sort();
    inside.iter().try_for_each(|path| hash_files(path, hasher))
}
