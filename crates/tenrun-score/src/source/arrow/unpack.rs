//! Decompression whose memory follows what the bytes hold, and not what they claim.

use std::io::Read;

use flate2::bufread::MultiGzDecoder;
use lz4_flex::block::DecompressError;
use ruzstd::decoding::StreamingDecoder;
use tenrun_graph::{Result, ensure, invalid};
use tenrun_tensor::Budget;

/// Snappy's longest copy takes 3 bytes for 64.
const SNAPPY_MOST_GROWTH: usize = 22;
const STEP: u64 = 16 << 20;

#[derive(Clone, Copy)]
pub enum Codec {
    Snappy,
    Gzip,
    Zstd,
    Lz4Frame,
    Lz4Block,
}

impl Codec {
    /// Adds the content of `packed` to `to`, and fails if that makes it longer than `most`.
    pub fn unpack(self, mut packed: &[u8], most: usize, to: &mut Vec<u8>) -> Result<()> {
        match self {
            Self::Snappy => {
                let (start, size) = (to.len(), snap::raw::decompress_len(packed).map_err(broken)?);
                ensure!(
                    size <= most.min(packed.len().saturating_mul(SNAPPY_MOST_GROWTH)),
                    "{TOO_LARGE}"
                );
                Budget::check(size)?;
                to.resize(start + size, 0);
                snap::raw::Decoder::new().decompress(packed, &mut to[start..]).map_err(broken)?;
            }
            Self::Gzip => drain(MultiGzDecoder::new(packed), most, to)?,
            Self::Lz4Frame => drain(lz4_flex::frame::FrameDecoder::new(packed), most, to)?,
            Self::Lz4Block => lz4_block(packed, most, to)?,
            Self::Zstd => {
                while !packed.is_empty() {
                    drain(StreamingDecoder::new(&mut packed).map_err(broken)?, most, to)?;
                }
            }
        }
        Ok(())
    }
}

const TOO_LARGE: &str = "a compressed block is larger than the file says";

/// A block does not state its size, so the room is doubled until it fits.
fn lz4_block(packed: &[u8], most: usize, to: &mut Vec<u8>) -> Result<()> {
    let (start, mut room) = (to.len(), packed.len().saturating_mul(4));
    loop {
        room = room.min(most);
        Budget::check(room)?;
        to.resize(start + room, 0);
        match lz4_flex::block::decompress_into(packed, &mut to[start..]) {
            Ok(size) => {
                to.truncate(start + size);
                return Ok(());
            }
            Err(DecompressError::OutputTooSmall { .. }) if room < most => {
                room = room.saturating_mul(2) + 1
            }
            Err(cause) => return Err(broken(cause)),
        }
    }
}

fn drain(mut decoder: impl Read, most: usize, to: &mut Vec<u8>) -> Result<()> {
    loop {
        let step = STEP.min((most.saturating_sub(to.len()) as u64).saturating_add(1));
        let count = (&mut decoder).take(step).read_to_end(to).map_err(broken)?;
        ensure!(to.len() <= most, "{TOO_LARGE}");
        Budget::check(to.len())?;
        if (count as u64) < step {
            return Ok(());
        }
    }
}

fn broken(cause: impl std::fmt::Display) -> tenrun_graph::Error {
    invalid!("a compressed block is damaged: {cause}")
}
