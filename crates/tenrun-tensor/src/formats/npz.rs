//! NumPy's `.npz` files: a zip archive of named [`npy`] arrays.

use std::io::{self, Cursor, Read, Write};

use zip::result::ZipError;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

use super::spread::spread;
use crate::{Error, Interrupt, Result, Tensor, npy};

/// Reads every array, compressed or not, in the archive's order.
pub fn read(file: &[u8]) -> Result<Vec<(String, Tensor)>> {
    let mut archive = ZipArchive::new(Cursor::new(file)).map_err(damaged)?;
    let mut tensors = Vec::new();
    for index in 0..archive.len() {
        Interrupt::check()?;
        let mut entry = archive.by_index(index).map_err(damaged)?;
        let path = entry.name().map_err(damaged)?;
        let name = path.strip_suffix(".npy").unwrap_or(&path).to_owned();
        let size = entry.size();
        let tensor = read_entry(&mut entry, size).map_err(|error| error.in_entry(&name))?;
        tensors.push((name, tensor));
    }
    Ok(tensors)
}

fn read_entry(entry: &mut dyn Read, size: u64) -> Result<Tensor> {
    let tensor = npy::read_stream(entry, size)?;
    // The archive compares an entry's checksum only on reaching its end.
    match entry.read(&mut [0]).map_err(damaged)? {
        0 => Ok(tensor),
        _ => Err(damaged("bytes follow the array")),
    }
}

fn damaged(error: impl std::fmt::Display) -> Error {
    Error::Malformed(format!("not a whole npz file: {error}"))
}

/// Writes named tensors, uncompressed.
///
/// A list `y` becomes `y.0`, `y.1` and so on, and a map `y.keys` and `y.values`. An optional is
/// its value, or is left out.
pub fn write<'a>(
    mut sink: impl Write,
    tensors: impl IntoIterator<Item = (impl AsRef<str>, &'a Tensor)>,
) -> Result<()> {
    write_entries(&mut sink, &spread(tensors)?)
}

fn write_entries(sink: &mut dyn Write, entries: &[(String, &Tensor)]) -> Result<()> {
    let failed = |error: ZipError| match error {
        ZipError::Io(error) => error,
        other => io::Error::other(other),
    };
    let stored = SimpleFileOptions::default().compression_method(CompressionMethod::Stored);
    let mut archive = ZipWriter::new_stream(sink);
    for (name, tensor) in entries {
        archive.start_file(format!("{name}.npy"), stored.large_file(true)).map_err(failed)?;
        npy::write_stream(&mut archive, tensor).map_err(|error| error.in_entry(name))?;
    }
    archive.finish().map_err(failed)?;
    Ok(())
}
