use std::io::{self, Read};

use tenrun_recordio::Multipart::{Concat, Dmlc};
use tenrun_recordio::{Compression, ErrorKind, Framing, ReadOptions, Reader, Writer};

use crate::support::*;

fn ambiguous() -> Vec<u8> {
    [part(1, b"abcd"), part(2, b""), part(3, b"e")].concat()
}

fn only_concat() -> Vec<u8> {
    [part(1, b"abcd"), part(2, b"efg"), part(3, b"h")].concat()
}

#[test]
fn the_dialects_join_parts_differently() {
    let as_dmlc = [[&b"abcd"[..], &MAGIC, &MAGIC, b"e"].concat()];
    assert_eq!(read_clean(&ambiguous(), &ReadOptions::new().multipart(Dmlc)), as_dmlc);
    assert_eq!(read_clean(&ambiguous(), &ReadOptions::new()), as_dmlc);
    assert_eq!(read_clean(&ambiguous(), &ReadOptions::new().multipart(Concat)), [b"abcde"]);
}

#[test]
fn parts_that_dmlc_cannot_write_prove_concat() {
    let options = ReadOptions::new();
    let around = [ambiguous(), part(0, b"x"), only_concat(), ambiguous()].concat();
    assert_eq!(read_clean(&around, &options), [&b"abcde"[..], b"x", b"abcdefgh", b"abcde"]);
    assert_eq!(read_clean(&only_concat(), &options), [b"abcdefgh"]);
    let unescaped = [part(1, b"abcd"), part(3, &MAGIC)].concat();
    assert_eq!(read_clean(&unescaped, &options), [[*b"abcd", MAGIC].concat()]);
}

#[test]
fn a_wrong_dialect_is_an_error_once_it_shows() {
    let (_, error) = read(&only_concat(), &ReadOptions::new().multipart(Dmlc));
    assert!(matches!(error.unwrap().kind(), ErrorKind::NotDmlc));

    let proof_too_late = [ambiguous(), part(0, &vec![0; 1 << 20]), only_concat()].concat();
    let (records, error) = drain(Reader::new(&proof_too_late[..]).unwrap().records());
    assert_eq!(records.len(), 2);
    assert!(error.unwrap().to_string().contains("`multipart` concat"));
}

#[test]
fn dmlc_cuts_at_aligned_magic_words_only() {
    let payload = [&MAGIC[..], b"abcd", &MAGIC, b"x", &MAGIC, b"xyz", &MAGIC].concat();
    let unaligned = [&b"x"[..], &MAGIC, b"xyz"].concat();
    let parts = [part(1, b""), part(2, b"abcd"), part(2, &unaligned), part(3, b"")].concat();
    assert_eq!(written(Framing::RecordIo, Compression::None, &[&payload]), parts);
    assert_eq!(read_clean(&parts, &ReadOptions::new()), [&payload[..]]);

    let mut writer = Writer::new(Vec::new(), Framing::RecordIo).multipart(Concat);
    writer.write_record(&payload).unwrap();
    assert_eq!(writer.finish().unwrap(), part(0, &payload));
}

/// Fails once, and then looks like a clean end, as a reset connection does.
struct Reset(bool);

impl Read for Reset {
    fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
        if std::mem::take(&mut self.0) { Err(io::ErrorKind::ConnectionReset.into()) } else { Ok(0) }
    }
}

#[test]
fn a_failure_met_while_looking_ahead_comes_after_the_good_records() {
    let bytes = [ambiguous(), part(0, b"x")].concat();
    let (records, error) = drain(Reader::new(bytes.chain(Reset(true))).unwrap().records());
    assert_eq!(records.len(), 2);
    assert!(matches!(error.unwrap().kind(), ErrorKind::Read(_)));
}
