//! Joins the parts of a RecordIO record, and works out their dialect when none was given.

use tenrun_tensor::Reservation;

use super::recordio::{HEADER_SIZE, MAGIC, Part, decode_header, find_aligned_magic, part_size};
use super::{Parser, Progress, State};
use crate::error::reserve;
use crate::{ErrorKind, Multipart};

/// How far past a record that fits both dialects to look for one that does not.
const LOOK_AHEAD: usize = 1 << 20;

pub(super) struct Joiner {
    /// The parts so far. Until the dialect is known they are joined in dmlc's way.
    pub payload: Vec<u8>,
    counted: Reservation,
    /// The dialect that was given, proved, or assumed for a delivered record.
    dialect: Option<Multipart>,
    pub has_warned: bool,
}

impl Joiner {
    pub fn new(dialect: Option<Multipart>) -> Self {
        Self { payload: Vec::new(), counted: Reservation::default(), dialect, has_warned: false }
    }

    /// Hands the payload to the caller, whose memory it is from then on.
    pub fn take_payload(&mut self) -> Vec<u8> {
        self.counted = Reservation::default();
        std::mem::take(&mut self.payload)
    }

    /// Reacts to a part that dmlc's writer cannot have written.
    fn rule_out_dmlc(&mut self) -> Result<(), ErrorKind> {
        match self.dialect.get_or_insert_with(|| {
            remove_magic_words(&mut self.payload);
            Multipart::Concat
        }) {
            Multipart::Concat => Ok(()),
            Multipart::Dmlc => Err(ErrorKind::NotDmlc),
        }
    }

    /// Appends `bytes`. Room doubles as data arrives, but never past the record size limit.
    fn append(&mut self, bytes: &[u8], limit: usize) -> Result<(), ErrorKind> {
        let length = self.payload.len();
        if self.payload.capacity() - length < bytes.len() {
            let additional = length.min(limit.saturating_sub(length)).max(bytes.len());
            reserve(&mut self.payload, additional, &mut self.counted)?;
        }
        self.payload.extend_from_slice(bytes);
        Ok(())
    }
}

/// Undoes dmlc's joining. Every aligned magic word is a joint, or it would have ruled dmlc out.
fn remove_magic_words(payload: &mut Vec<u8>) {
    let (words, _) = payload.as_chunks_mut::<4>();
    let (word_count, mut kept) = (words.len(), 0);
    for index in 0..word_count {
        words[kept] = words[index];
        kept += usize::from(words[kept] != MAGIC);
    }
    payload.drain(4 * kept..4 * word_count);
}

impl Parser {
    /// Consumes the header of one part of several.
    pub(super) fn begin_part(&mut self, part: Part, length: usize) -> Result<Progress, ErrorKind> {
        if part == Part::First {
            self.joiner.payload.clear();
        }
        if is_cut_inside_word(part, length) {
            self.joiner.rule_out_dmlc()?;
        }
        let restores_magic = part != Part::First && self.joiner.dialect != Some(Multipart::Concat);
        let joint: &[u8] = if restores_magic { &MAGIC } else { &[] };
        self.check_size((self.joiner.payload.len() + joint.len() + length) as u64)?;
        self.joiner.append(joint, self.limit())?;
        self.state = State::InPart { length, is_last: part == Part::Last };
        Ok(Progress::Consumed(HEADER_SIZE))
    }

    /// Copies what has arrived of a part, in whole words, so that the window need not hold it all.
    pub(super) fn parse_part(
        &mut self,
        bytes: &[u8],
        length: usize,
        is_last: bool,
    ) -> Result<Progress, ErrorKind> {
        let size = length.next_multiple_of(4).min(bytes.len() & !3);
        if size == 0 && length > 0 {
            return Ok(Progress::Need(4));
        }
        let piece = &bytes[..size.min(length)];
        if self.joiner.dialect != Some(Multipart::Concat) && find_aligned_magic(piece).is_some() {
            self.joiner.rule_out_dmlc()?;
        }
        self.joiner.append(piece, self.limit())?;
        self.state = match length - piece.len() {
            0 if is_last => State::AfterLastPart,
            0 => State::BetweenParts,
            length => State::InPart { length, is_last },
        };
        Ok(Progress::Consumed(size))
    }

    /// Chooses the dialect of a record that fits both, by the records that follow it.
    pub(super) fn decide_dialect(&mut self, following: &[u8]) -> Result<(), ErrorKind> {
        if rules_out_dmlc(&following[..following.len().min(LOOK_AHEAD)]) {
            return self.joiner.rule_out_dmlc();
        }
        self.joiner.dialect = Some(Multipart::Dmlc);
        if !std::mem::replace(&mut self.joiner.has_warned, true) {
            tracing::warn!(
                "{}: this record has several parts, and its bytes fit both dialects; reading it \
                 as MXNet does. Choose with `multipart` dmlc (MXNet) or concat (SageMaker)",
                self.locate(self.record_start, Some(self.records_passed))
            );
        }
        Ok(())
    }

    /// Delivers the joined record as soon as its dialect is settled.
    pub(super) fn deliver_joined(
        &mut self,
        bytes: &[u8],
        is_last: bool,
    ) -> Result<Progress, ErrorKind> {
        if self.joiner.dialect.is_none() && self.is_owned() {
            if bytes.len() < LOOK_AHEAD && !is_last {
                return Ok(Progress::Need(LOOK_AHEAD));
            }
            self.decide_dialect(bytes)?;
        }
        Ok(Progress::Joined)
    }
}

/// Whether the parts that `bytes` opens with include one that dmlc's writer cannot have written.
fn rules_out_dmlc(mut bytes: &[u8]) -> bool {
    while let Some((&header, rest)) = bytes.split_first_chunk()
        && let Ok((part, length)) = decode_header(header)
    {
        let payload = &rest[..length.min(rest.len())];
        if is_cut_inside_word(part, length)
            || (part != Part::Whole && find_aligned_magic(payload).is_some())
        {
            return true;
        }
        bytes = bytes.get(part_size(length)..).unwrap_or_default();
    }
    false
}

fn is_cut_inside_word(part: Part, length: usize) -> bool {
    matches!(part, Part::First | Part::Middle) && !length.is_multiple_of(4)
}
