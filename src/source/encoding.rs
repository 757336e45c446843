//! Bytes to text, as kubectl decodes them, and the way back for edits.

use std::io::Read;

use anyhow::{Result, bail};

use super::limits;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    Utf8,
    Utf16Le,
    Utf16Be,
}

impl Encoding {
    /// The encoding of `bytes`, and the length of their byte-order mark.
    pub fn of(bytes: &[u8]) -> Result<(Self, usize)> {
        Ok(match bytes {
            [0xff, 0xfe, 0, 0, ..] | [0, 0, 0xfe, 0xff, ..] => bail!("the text is UTF-32; save it as UTF-8"),
            [0xef, 0xbb, 0xbf, ..] => (Self::Utf8, 3),
            [0xff, 0xfe, ..] => (Self::Utf16Le, 2),
            [0xfe, 0xff, ..] => (Self::Utf16Be, 2),
            [1..=0x7f, 0, 1..=0x7f, 0, ..] => (Self::Utf16Le, 0),
            [0, 1..=0x7f, 0, 1..=0x7f, ..] => (Self::Utf16Be, 0),
            _ => (Self::Utf8, 0),
        })
    }
}

/// Reads UTF-8 or UTF-16 and drops the byte-order mark. As in kubectl, invalid bytes become U+FFFD.
pub fn decode(mut bytes: Vec<u8>) -> Result<String> {
    let (encoding, mark) = Encoding::of(&bytes)?;
    bytes.drain(..mark);
    let unit = match encoding {
        Encoding::Utf8 => {
            return Ok(String::from_utf8(bytes).unwrap_or_else(|bad| String::from_utf8_lossy(bad.as_bytes()).into()));
        }
        Encoding::Utf16Le => u16::from_le_bytes,
        Encoding::Utf16Be => u16::from_be_bytes,
    };
    let units = bytes.as_chunks::<2>().0.iter().map(|pair| unit(*pair));
    Ok(char::decode_utf16(units).map(|c| c.unwrap_or(char::REPLACEMENT_CHARACTER)).collect())
}

/// Decodes a stream of `expected` bytes (0 if unknown), within the limit on size.
pub fn read_text(reader: impl Read, expected: u64) -> Result<String> {
    let mut bytes = Vec::new();
    if expected <= limits::FILE_BYTES {
        bytes.reserve_exact(expected as usize + 1);
        reader.take(limits::FILE_BYTES + 1).read_to_end(&mut bytes)?;
    }
    if expected.max(bytes.len() as u64) > limits::FILE_BYTES {
        bail!("larger than the limit of {} MiB", limits::FILE_BYTES >> 20);
    }
    decode(bytes)
}
