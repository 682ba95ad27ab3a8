//! Checks a WebP file's container, whose sizes the decoder would allocate for unseen.

use crate::{Error, Result};

const RIFF_HEADER: usize = 12;
/// What comes before the chunks of an animation's frame.
const FRAME_HEADER: usize = 16;

/// Fails unless each chunk is whole, and no lossy frame is larger than the picture.
pub(super) fn check_chunks(file: &[u8], picture: (u32, u32)) -> Result<()> {
    let declared = file.get(4..).and_then(<[u8]>::first_chunk).map_or(0, |&it| length(it));
    let chunks = file.get(RIFF_HEADER..declared.saturating_add(8));
    match chunks.and_then(|chunks| are_sound(chunks, picture, true)) {
        Some(()) => Ok(()),
        None => Err(Error::Malformed("the WebP file is cut short or damaged".into())),
    }
}

fn are_sound(mut chunks: &[u8], picture: (u32, u32), may_hold_frames: bool) -> Option<()> {
    while let Some((name, rest)) = chunks.split_first_chunk::<4>() {
        let (&size, rest) = rest.split_first_chunk()?;
        let (content, rest) = rest.split_at_checked(length(size))?;
        match name {
            b"ANMF" if may_hold_frames => are_sound(content.get(FRAME_HEADER..)?, picture, false)?,
            b"VP8 " => {
                let [.., left, right, top, bottom] = *content.first_chunk::<10>()?;
                let side = |bytes| u32::from(u16::from_le_bytes(bytes) & 0x3fff);
                let fits = side([left, right]) <= picture.0 && side([top, bottom]) <= picture.1;
                fits.then_some(())?;
            }
            _ => {}
        }
        chunks = rest.get(content.len() % 2..).unwrap_or_default();
    }
    Some(())
}

fn length(bytes: [u8; 4]) -> usize {
    u32::from_le_bytes(bytes) as usize
}
