//! Bytes to text, as kubectl decodes them, and the way back for edits.

use std::io::Read;

use anyhow::{Result, bail};

use super::limits;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Encoding {
    Utf8,
    Utf16Le,
    Utf16Be,
}

impl Encoding {
    /// The encoding of `bytes`, and the length of their byte-order mark.
    fn of(bytes: &[u8]) -> Result<(Self, usize)> {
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

/// Encodes an edited text as `original` is encoded, and puts back the invalid UTF-8 that decoding replaced.
pub fn encode_like(original: &[u8], text: &str) -> Result<Vec<u8>> {
    const REPLACEMENT: &str = "\u{fffd}";
    let (encoding, mark) = Encoding::of(original)?;
    let mut bytes = original[..mark].to_vec();
    match encoding {
        Encoding::Utf16Le => bytes.extend(text.encode_utf16().flat_map(u16::to_le_bytes)),
        Encoding::Utf16Be => bytes.extend(text.encode_utf16().flat_map(u16::to_be_bytes)),
        Encoding::Utf8 => {
            let mut replaced = original.utf8_chunks().flat_map(|chunk| {
                let genuine = chunk.valid().matches(REPLACEMENT).map(str::as_bytes);
                genuine.chain(Some(chunk.invalid()).filter(|invalid| !invalid.is_empty()))
            });
            for (position, piece) in text.split(REPLACEMENT).enumerate() {
                if position > 0 {
                    bytes.extend(replaced.next().unwrap_or(REPLACEMENT.as_bytes()));
                }
                bytes.extend(piece.as_bytes());
            }
        }
    }
    Ok(bytes)
}
