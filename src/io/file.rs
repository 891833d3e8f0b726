//! The one place where files are opened, unzipped and decoded.

use std::fmt::Display;
use std::io::{BufRead, BufReader, ErrorKind, Read};
use std::path::Path;

use flate2::bufread::MultiGzDecoder;

use crate::{Error, Result};

pub(super) const NPY_MAGIC: &[u8] = b"\x93NUMPY";
const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];
/// Real data unzips to a few times its size. Output beyond this ratio counts against an allowance, to stop zip bombs.
const LARGEST_RATIO: usize = 100;
const TEXT_ALLOWANCE: usize = 4 << 20;
/// Arrays can be constant, and so compress very well. This allows a vector of 256^3 ones.
const ARRAY_ALLOWANCE: usize = 128 << 20;
const UNZIPPED_PIECE: usize = 1 << 20;

/// Reads a text file as the other readers do: gzipped or not, with any byte-order mark and line ends.
#[doc(hidden)]
pub fn read_text(path: impl AsRef<Path>) -> Result<String> {
    File(path.as_ref()).text()
}

/// A file's path, with the means to read the file and to name it in errors.
#[derive(Clone, Copy)]
pub(crate) struct File<'a>(pub(super) &'a Path);

impl File<'_> {
    pub(super) fn error(self, message: impl Display) -> Error {
        Error::Parse { file: self.0.into(), line: None, message: message.to_string() }
    }

    pub(super) fn error_at(self, line: usize, message: impl Display) -> Error {
        Error::Parse { file: self.0.into(), line: Some(line), message: message.to_string() }
    }

    pub(super) fn note(self, message: impl Display) {
        log::warn!("{}: {message}", self.0.display());
    }

    /// The content, unzipped.
    pub(super) fn bytes(self) -> Result<Vec<u8>> {
        let unreadable = |cause| Error::Io { file: self.0.into(), cause };
        let mut stream = std::fs::File::open(self.0).map_err(unreadable)?;
        let (mut magic, mut bytes) = (Vec::new(), Vec::new());
        stream.by_ref().take(2).read_to_end(&mut magic).map_err(unreadable)?;
        let mut stream = magic.as_slice().chain(stream);
        if magic != GZIP_MAGIC {
            // If there is no room, `read_to_end` reports it.
            let _ = bytes.try_reserve_exact(std::fs::metadata(self.0).map_or(0, |metadata| metadata.len() as usize));
            stream.read_to_end(&mut bytes).map_err(unreadable)?;
            return Ok(bytes);
        }
        self.unzip(BufReader::new(stream))
    }

    fn unzip(self, stream: impl BufRead) -> Result<Vec<u8>> {
        let damaged = |error: std::io::Error| match error.kind() {
            ErrorKind::UnexpectedEof => self.error("the file is truncated: its gzip stream ends early"),
            _ => self.error(format!("the gzip stream is damaged: {error}")),
        };
        // `take` is there to count the zipped bytes: its limit falls as they are read.
        let (mut decoder, mut bytes, mut excess) = (MultiGzDecoder::new(stream.take(u64::MAX)), Vec::new(), 0usize);
        loop {
            let before = decoder.get_ref().limit();
            let unzipped = decoder.by_ref().take(UNZIPPED_PIECE as u64).read_to_end(&mut bytes).map_err(damaged)?;
            if unzipped == 0 {
                return Ok(bytes);
            }
            let zipped = (before - decoder.get_ref().limit()) as usize;
            excess = (excess + unzipped).saturating_sub(zipped.saturating_mul(LARGEST_RATIO));
            let is_array = bytes.starts_with(NPY_MAGIC) || bytes.starts_with(b"%%MatrixMarket matrix array");
            let allowance = if is_array { ARRAY_ALLOWANCE } else { TEXT_ALLOWANCE };
            if excess > allowance {
                return Err(self.error(format!(
                    "over {} MiB of this gzip file unzip to more than {LARGEST_RATIO} times their size, which is the \
                     limit; if that is right, unzip it first",
                    allowance >> 20
                )));
            }
        }
    }

    pub(super) fn text(self) -> Result<String> {
        self.bytes().map(decode)
    }
}

/// Decodes text as UTF-8, or as its byte-order mark says. Lines then end in `\n` or `\r\n`.
pub(super) fn decode(bytes: Vec<u8>) -> String {
    let text = encoding_rs::UTF_8.decode(&bytes).0;
    if text.contains('\n') { text.into_owned() } else { text.replace('\r', "\n") }
}

/// Lines with their numbers, counted from 1.
pub(super) fn numbered_lines(text: &str) -> impl Iterator<Item = (usize, &str)> + Clone {
    (1..).zip(text.lines())
}

/// A number as C or Fortran prints it: `1.5e-3`, `1.5D-03`, or `1.5-100` where the exponent pushed out its letter.
pub(super) fn parse_number(text: &str) -> Option<f64> {
    text.parse().ok().or_else(|| {
        let text = text.replace(['d', 'D'], "e").replace('\u{2212}', "-");
        let bare_exponent = text.rfind(['+', '-']).filter(|&sign| text[..sign].contains('.') && text.len() - sign == 4);
        text.parse()
            .ok()
            .or_else(|| bare_exponent.and_then(|sign| format!("{}e{}", &text[..sign], &text[sign..]).parse().ok()))
    })
}

/// The start of a piece of a file, safe to print.
pub(super) fn excerpt(text: &str) -> String {
    text.trim().chars().take(60).map(|c| if c.is_control() { ' ' } else { c }).collect()
}
