//! A source's bytes after decompression.

use std::io::{self, BufRead, BufReader, Chain, Cursor, Read};

use flate2::bufread::{MultiGzDecoder, ZlibDecoder};

use crate::buffer::{read_head, read_uninterrupted};
use crate::{Compression, ErrorKind, Framing, ReadOptions};

pub(crate) enum Decompressed<R> {
    Plain(R),
    Inflated(Box<Inflater<R>>),
}

impl<R: Read> Decompressed<R> {
    /// Recognises the compression. Also returns the first decompressed bytes, already read.
    pub fn open(mut source: R, options: &ReadOptions) -> io::Result<(Self, Vec<u8>)> {
        let head = read_head(&mut source, options.read_size)?;
        let rejoin = |head, source| {
            let source = Tagged { source, read_size: options.read_size };
            BufReader::with_capacity(options.read_size, Cursor::new(head).chain(source))
        };
        let decoder = match Compression::recognize(&head, options.framing) {
            Compression::None => return Ok((Self::Plain(source), head)),
            Compression::Gzip => Decoder::Gzip(MultiGzDecoder::new(rejoin(head, source))),
            Compression::Zlib => Decoder::Zlib(ZlibDecoder::new(rejoin(head, source))),
        };
        let mut inflater = Box::new(Inflater { decoder, failure: None });
        let head = read_head(&mut inflater, options.read_size)?;
        Ok((Self::Inflated(inflater), head))
    }

    pub fn compression(&self) -> Compression {
        match self {
            Self::Plain(_) => Compression::None,
            Self::Inflated(inflater) => match inflater.decoder {
                Decoder::Gzip(_) => Compression::Gzip,
                Decoder::Zlib(_) => Compression::Zlib,
            },
        }
    }

    pub fn as_read(&mut self) -> &mut dyn Read {
        match self {
            Self::Plain(source) => source,
            Self::Inflated(inflater) => inflater,
        }
    }
}

impl<R: Read> Read for Decompressed<R> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        self.as_read().read(into)
    }
}

/// The bytes of a text that may be compressed, as a reader of [lines](Framing::Lines) sees them.
pub fn decompress_text<R: Read>(source: R) -> io::Result<impl Read> {
    let (rest, head) = Decompressed::open(source, &ReadOptions::new().framing(Framing::Lines))?;
    Ok(Cursor::new(head).chain(rest))
}

/// Tags a source's own errors, to tell them from the decoder's.
struct Tagged<R> {
    source: R,
    /// Enforced here, because `BufReader` passes larger requests straight through.
    read_size: usize,
}

impl<R: Read> Read for Tagged<R> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        let request = into.len().min(self.read_size);
        read_uninterrupted(&mut self.source, &mut into[..request])
            .map_err(|error| io::Error::new(error.kind(), ErrorKind::from(error)))
    }
}

type Rejoined<R> = BufReader<Chain<Cursor<Vec<u8>>, Tagged<R>>>;

enum Decoder<R> {
    Gzip(MultiGzDecoder<Rejoined<R>>),
    Zlib(ZlibDecoder<Rejoined<R>>),
}

impl<R: Read> Decoder<R> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        match self {
            Self::Gzip(decoder) => decoder.read(into),
            Self::Zlib(decoder) => match decoder.read(into)? {
                0 if !decoder.get_mut().fill_buf()?.is_empty() => {
                    Err(io::Error::other("more data follows the end of the zlib stream"))
                }
                count => Ok(count),
            },
        }
    }
}

pub(crate) struct Inflater<R> {
    decoder: Decoder<R>,
    /// A decoder that has failed once goes on to report a clean end, so its failure is kept.
    failure: Option<String>,
}

impl<R: Read> Read for Inflater<R> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        let reason = match &self.failure {
            Some(reason) => reason,
            None => match self.decoder.read(into) {
                Err(error) if !error.get_ref().is_some_and(|inner| inner.is::<ErrorKind>()) => {
                    self.failure.insert(error.to_string())
                }
                outcome => return outcome,
            },
        };
        Err(io::Error::other(ErrorKind::BadCompression { reason: reason.clone() }))
    }
}
