//! Decodes a message, and leaves the tensors' bytes unread in its file.
//!
//! prost decodes an outline: a copy of the known fields, in which each run of a tensor's bytes is
//! replaced by its offset and length, in the field [`SPANS`].

use prost::Message;
use tenrun_graph::{Error, Result, invalid};
use tenrun_io::Blob;
use tenrun_tensor::wire::{DELIMITED, Key, LONGEST_HEAD, VARINT, put_varint};
use tenrun_tensor::{Budget, ErrorKind, Interrupt, LimitExceeded, Limits, Reservation};

use super::layout::{Decoded, Layout};

/// The number of `TensorProto::spans`, which ONNX does not use.
const SPANS: u64 = 10_000;
/// Protobuf's own bound, which prost keeps too.
const DEEPEST: usize = 100;
/// A message's length is known only at its end, so it is written as a varint of this fixed width.
const LENGTH_BYTES: usize = 6;
/// The most bytes that a field takes in the copy, besides its content.
const OVERHEAD: usize = 2 * LONGEST_HEAD;
const WINDOW: usize = 16 << 10;

/// Decodes all of `blob`, which errors call `what`. The reservation stands for the message's memory.
pub fn decode<M: Message + Decoded + Default>(blob: &Blob, what: &str) -> Result<(M, Reservation)> {
    let (bytes, decoded_size, reservation) = Default::default();
    let file = Window { blob, start: 0, bytes: Vec::new() };
    let mut outline = Outline { bytes, decoded_size, reservation, file, what };
    outline.copy_fields(M::LAYOUT, 0, blob.len(), 0)?;
    let reservation = Budget::reserve(outline.decoded_size)?;
    Ok((M::decode(&outline.bytes[..]).map_err(|error| damaged(what, error))?, reservation))
}

struct Outline<'a> {
    bytes: Vec<u8>,
    /// An upper bound on the memory of the decoded message.
    decoded_size: usize,
    /// Stands for `bytes`.
    reservation: Reservation,
    file: Window<'a>,
    what: &'a str,
}

impl Outline<'_> {
    fn copy_fields(
        &mut self,
        message: Layout,
        mut at: usize,
        end: usize,
        depth: usize,
    ) -> Result<()> {
        self.check_depth(depth)?;
        while at < end {
            let (key, start, length) = self.read_head(at, end)?;
            if let Some(field) = message.field(key.number).filter(|_| key.number != SPANS) {
                self.copy_field(field, key, start, length, depth)?;
            }
            at = start + length;
        }
        Ok(())
    }

    /// The key of the field at `at`, and where its content starts and how long it is.
    fn read_head(&mut self, at: usize, end: usize) -> Result<(Key, usize, usize)> {
        let head = self.file.read(at, LONGEST_HEAD.min(end - at))?;
        let mut rest = head;
        let found = Key::take(&mut rest).and_then(|key| Some((key, key.take_length(&mut rest)?)));
        let start = at + head.len() - rest.len();
        match found {
            Some((key, length)) if length <= end - start => Ok((key, start, length)),
            _ => Err(damaged(self.what, format_args!("the field at byte {at} is not whole"))),
        }
    }

    fn copy_field(
        &mut self,
        field: Layout,
        key: Key,
        start: usize,
        length: usize,
        depth: usize,
    ) -> Result<()> {
        self.decoded_size = self.decoded_size.saturating_add(field.each);
        self.make_room(OVERHEAD)?;
        if key.wire_type != DELIMITED {
            key.put(&mut self.bytes);
        } else if field.is_located {
            for number in [start, length].into_iter().filter(|_| length > 0) {
                Key { number: SPANS, wire_type: VARINT }.put(&mut self.bytes);
                put_varint(number as u64, &mut self.bytes);
            }
            return Ok(());
        } else if field.fields.is_some() {
            key.put(&mut self.bytes);
            let place = self.bytes.len();
            self.bytes.extend([0; LENGTH_BYTES]);
            self.copy_fields(field, start, start + length, depth + 1)?;
            let copied = self.bytes.len() - place - LENGTH_BYTES;
            self.bytes[place..][..LENGTH_BYTES].copy_from_slice(&padded_varint(copied as u64));
            return Ok(());
        } else {
            self.decoded_size =
                self.decoded_size.saturating_add(length.saturating_mul(field.per_byte));
            key.put(&mut self.bytes);
            put_varint(length as u64, &mut self.bytes);
        }
        self.make_room(length)?;
        for at in (start..start + length).step_by(WINDOW) {
            self.bytes.extend_from_slice(self.file.read(at, WINDOW.min(start + length - at))?);
        }
        Ok(())
    }

    fn make_room(&mut self, more: usize) -> Result<()> {
        let (len, capacity) = (self.bytes.len(), self.bytes.capacity());
        if capacity - len < more {
            let wanted = len.saturating_add(more).max(capacity + capacity / 2);
            self.reservation.grow(wanted - capacity)?;
            // A file whose message could never be decoded is refused before more of it is read.
            Budget::check(self.decoded_size)?;
            let grown = self.bytes.try_reserve_exact(wanted - len);
            grown.map_err(|_| tenrun_tensor::Error::OutOfMemory(wanted))?;
        }
        Ok(())
    }

    fn check_depth(&self, depth: usize) -> Result<()> {
        LimitExceeded::check("parser_nesting", Limits::current().parser_nesting, depth)?;
        if depth > DEEPEST {
            let (what, reason) =
                (self.what, "the most that protobuf allows, whatever the parser_nesting limit");
            let message = format_args!("the {what} is nested over {DEEPEST} levels deep, {reason}");
            return Err(Error::new(ErrorKind::Limit, message));
        }
        Ok(())
    }
}

fn damaged(what: &str, cause: impl std::fmt::Display) -> Error {
    invalid!("the {what} is cut short or damaged ({cause}); get it again")
}

fn padded_varint(value: u64) -> [u8; LENGTH_BYTES] {
    let goes_on = |at| if at + 1 < LENGTH_BYTES { 0x80 } else { 0 };
    std::array::from_fn(|at| (value >> (7 * at)) as u8 & 0x7f | goes_on(at))
}

/// The part of a file that was read last.
struct Window<'a> {
    blob: &'a Blob,
    start: usize,
    bytes: Vec<u8>,
}

impl Window<'_> {
    /// At most [`WINDOW`] bytes within the file, which start no earlier than the last ones did.
    fn read(&mut self, at: usize, length: usize) -> Result<&[u8]> {
        if at + length > self.start + self.bytes.len() {
            Interrupt::check()?;
            self.start = at;
            self.bytes.resize(WINDOW.min(self.blob.len() - at), 0);
            self.blob.read_at(at, &mut self.bytes)?;
        }
        Ok(&self.bytes[at - self.start..][..length])
    }
}
