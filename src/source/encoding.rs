//! Bytes to text, as kubectl decodes them, and the way back for edits.

use std::io::Read;

use anyhow::{Result, bail, ensure};
use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};

use super::limits;

/// Reads UTF-8, or UTF-16 with a byte-order mark. As in kubectl, invalid bytes become U+FFFD.
pub fn decode(bytes: Vec<u8>) -> Result<String> {
    let (text, ..) = UTF_8.decode(&bytes);
    ensure!(
        !text.chars().take(2).any(|c| c == '\0'),
        "the text has NUL bytes, as UTF-32 and UTF-16 without a byte-order mark have; save it as UTF-8"
    );
    Ok(text.into_owned())
}

/// Decodes a stream of `expected` bytes (0 if unknown), within the limit on size.
pub fn read_text(reader: impl Read, expected: u64) -> Result<String> {
    let mut bytes = Vec::new();
    if expected <= limits::FILE_BYTES {
        bytes.reserve_exact(expected as usize + 1);
        reader
            .take(limits::FILE_BYTES + 1)
            .read_to_end(&mut bytes)?;
    }
    if expected.max(bytes.len() as u64) > limits::FILE_BYTES {
        bail!("larger than the limit of {} MiB", limits::FILE_BYTES >> 20);
    }
    decode(bytes)
}

/// Encodes a text with the encoding and the byte-order mark of `original`.
pub fn encode_like(original: &[u8], text: &str) -> Vec<u8> {
    let (encoding, mark) = Encoding::for_bom(original).unwrap_or((UTF_8, 0));
    let mut bytes = original[..mark].to_vec();
    // encoding_rs reads UTF-16, and does not write it.
    if encoding == UTF_16LE {
        bytes.extend(text.encode_utf16().flat_map(u16::to_le_bytes));
    } else if encoding == UTF_16BE {
        bytes.extend(text.encode_utf16().flat_map(u16::to_be_bytes));
    } else {
        bytes.extend(text.as_bytes());
    }
    bytes
}
