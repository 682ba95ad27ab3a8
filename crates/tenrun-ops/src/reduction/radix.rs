use tenrun_tensor::try_vec;

use crate::support::*;

/// The positions of `keys` in ascending order of those, with equal ones in their own order.
///
/// It sorts by one byte after another, and passes over those in which no two keys differ.
pub(super) fn ascending_positions(keys: &[u64]) -> Result<Vec<usize>> {
    let (mut entries, mut varying) = (try_vec((0, 0), keys.len())?, 0);
    in_pieces(&mut entries, |first, piece| {
        for (at, entry) in (first..).zip(piece) {
            *entry = (keys[at], at);
            varying |= keys[at] ^ keys[0];
        }
    })?;
    let mut sorted = try_vec((0, 0), keys.len())?;
    for shift in (0..u64::BITS).step_by(8).filter(|shift| varying >> shift & 0xff != 0) {
        let (digit, mut places) = (|key: u64| usize::from((key >> shift) as u8), [0; 256]);
        in_pieces(&mut entries, |_, piece| piece.iter().for_each(|it| places[digit(it.0)] += 1))?;
        places.iter_mut().fold(0, |before, place| before + std::mem::replace(place, before));
        in_pieces(&mut entries, |_, piece| {
            for entry in piece {
                let place = &mut places[digit(entry.0)];
                sorted[*place] = *entry;
                *place += 1;
            }
        })?;
        std::mem::swap(&mut entries, &mut sorted);
    }
    drop(sorted);
    let mut positions = try_vec(0, keys.len())?;
    in_pieces(&mut positions, |first, piece| {
        piece.iter_mut().zip(&entries[first..]).for_each(|(position, entry)| *position = entry.1);
    })?;
    Ok(positions)
}
