//! Writes JSON with one record a line, which diffs and greps well and stays small.

use std::io::{self, Write};

use serde::Serialize;
use serde_json::ser::Formatter;

/// The members of the outer `depth` levels get a line each.
pub fn write(value: &impl Serialize, depth: usize, out: &mut impl Write) -> io::Result<()> {
    let layout = Layout {
        broken_depth: depth,
        depth: 0,
        has_members: false,
    };
    value.serialize(&mut serde_json::Serializer::with_formatter(
        &mut *out, layout,
    ))?;
    writeln!(out)
}

struct Layout {
    broken_depth: usize,
    depth: usize,
    has_members: bool,
}

impl Layout {
    fn open<W: ?Sized + Write>(&mut self, out: &mut W, bracket: &[u8]) -> io::Result<()> {
        self.depth += 1;
        self.has_members = false;
        out.write_all(bracket)
    }

    fn member<W: ?Sized + Write>(&mut self, out: &mut W, first: bool) -> io::Result<()> {
        self.has_members = true;
        match (self.depth <= self.broken_depth, first) {
            (true, _) => write!(
                out,
                "{}\n{:2$}",
                if first { "" } else { "," },
                "",
                self.depth * 2
            ),
            (false, false) => out.write_all(b", "),
            (false, true) => Ok(()),
        }
    }

    fn close<W: ?Sized + Write>(&mut self, out: &mut W, bracket: &[u8]) -> io::Result<()> {
        self.depth -= 1;
        if self.has_members && self.depth < self.broken_depth {
            write!(out, "\n{:1$}", "", self.depth * 2)?;
        }
        self.has_members = true;
        out.write_all(bracket)
    }
}

impl Formatter for Layout {
    fn begin_array<W: ?Sized + Write>(&mut self, out: &mut W) -> io::Result<()> {
        self.open(out, b"[")
    }

    fn begin_array_value<W: ?Sized + Write>(&mut self, out: &mut W, first: bool) -> io::Result<()> {
        self.member(out, first)
    }

    fn end_array<W: ?Sized + Write>(&mut self, out: &mut W) -> io::Result<()> {
        self.close(out, b"]")
    }

    fn begin_object<W: ?Sized + Write>(&mut self, out: &mut W) -> io::Result<()> {
        self.open(out, b"{")
    }

    fn begin_object_key<W: ?Sized + Write>(&mut self, out: &mut W, first: bool) -> io::Result<()> {
        self.member(out, first)
    }

    fn begin_object_value<W: ?Sized + Write>(&mut self, out: &mut W) -> io::Result<()> {
        out.write_all(b": ")
    }

    fn end_object<W: ?Sized + Write>(&mut self, out: &mut W) -> io::Result<()> {
        self.close(out, b"}")
    }

    /// JSON lets some characters that steer a terminal stand as they are; here they are escaped too.
    fn write_string_fragment<W: ?Sized + Write>(
        &mut self,
        out: &mut W,
        fragment: &str,
    ) -> io::Result<()> {
        let mut written = 0;
        for (at, steering) in fragment
            .char_indices()
            .filter(|(_, c)| crate::text::steers_a_terminal(*c))
        {
            write!(
                out,
                "{}\\u{:04x}",
                &fragment[written..at],
                u32::from(steering)
            )?;
            written = at + steering.len_utf8();
        }
        out.write_all(&fragment.as_bytes()[written..])
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn records_get_a_line_each_and_steering_characters_an_escape() {
        let mut out = Vec::new();
        let value = serde_json::json!({"a": [{"b": [1, 2]}, "\u{9b}\u{202e}é"], "c": []});
        super::write(&value, 2, &mut out).unwrap();
        let expected =
            "{\n  \"a\": [\n    {\"b\": [1, 2]},\n    \"\\u009b\\u202eé\"\n  ],\n  \"c\": []\n}\n";
        assert_eq!(String::from_utf8(out).unwrap(), expected);
    }
}
