//! A shortcut for the plain YAML that most manifests are, which saves a third of the benchmark's CPU time.
//!
//! It takes block collections, scalars and flow collections on one line, and literal blocks. At anything else,
//! valid or not, it gives up, and `yaml` reads the document. A test and a fuzz target hold both to the same tree.

use wide::u8x16;

use super::mapping::Mapping;
use super::{Data, Entry, Span, Value, limits, scalar};
use crate::text::Str;

const DEEPEST: usize = 50;
/// YAML refuses keys of more than 1,024 characters.
const LONGEST_KEY: usize = 1000;

pub fn parse(text: &str, base: usize) -> Option<Value> {
    // Every key or value takes a byte, so a shorter text is within the limit on their number.
    if !is_plain_ascii(text) || text.len() >= limits::NODES {
        return None;
    }
    let mut reader = Reader {
        text,
        base,
        at: 0,
        indent: None,
        depth: 0,
    };
    reader.skip_to_content();
    let value = reader.block(reader.indent?)?;
    (reader.indent.is_none() && matches!(value.data, Data::Map(_))).then_some(value)
}

/// Only printable characters and line feeds.
fn is_plain_ascii(text: &str) -> bool {
    let (chunks, rest) = text.as_bytes().as_chunks();
    let is_plain = |bytes: u8x16| {
        let [space, tilde, line_feed] =
            [u8x16::splat(b' '), u8x16::splat(b'~'), u8x16::splat(b'\n')];
        (bytes.max(space).min(tilde).simd_eq(bytes) | bytes.simd_eq(line_feed)).all()
    };
    chunks
        .iter()
        .all(|chunk| is_plain(u8x16::from_array(*chunk)))
        && rest.iter().all(|byte| is_plain(u8x16::splat(*byte)))
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Context {
    Block,
    Flow,
}

struct Reader<'a> {
    text: &'a str,
    base: usize,
    at: usize,
    /// Between lines, the column of the next content; `None` at the end.
    indent: Option<usize>,
    depth: usize,
}

impl Reader<'_> {
    /// The end of the text reads as line ends.
    fn byte(&self, at: usize) -> u8 {
        self.text.as_bytes().get(at).copied().unwrap_or(b'\n')
    }

    fn is_indicator(&self, indicator: u8, at: usize) -> bool {
        self.byte(at) == indicator && matches!(self.byte(at + 1), b' ' | b'\n')
    }

    fn skip_spaces(&mut self) {
        while self.byte(self.at) == b' ' {
            self.at += 1;
        }
    }

    fn line_end(&self) -> usize {
        let rest = self.text.as_bytes().get(self.at..).unwrap_or_default();
        self.at + memchr::memchr(b'\n', rest).unwrap_or(rest.len())
    }

    /// From the start of a line, passes blank lines and comments.
    fn skip_to_content(&mut self) {
        self.indent = None;
        while self.at < self.text.len() {
            let start = self.at;
            self.skip_spaces();
            if !matches!(self.byte(self.at), b'#' | b'\n') {
                self.indent = Some(self.at - start);
                return;
            }
            self.at = self.line_end() + 1;
        }
    }

    /// Moves to the next content, if at most a comment is left on this line.
    fn finish_line(&mut self) -> Option<()> {
        self.skip_spaces();
        match self.byte(self.at) {
            b'\n' => self.at += 1,
            b'#' if self.byte(self.at - 1) == b' ' => self.at = self.line_end() + 1,
            _ => return None,
        }
        self.skip_to_content();
        Some(())
    }

    fn span(&self, start: usize, end: usize) -> Span {
        Span::of(self.base + start..self.base + end)
    }

    fn nested(&mut self, read: impl FnOnce(&mut Self) -> Option<Value>) -> Option<Value> {
        self.depth += 1;
        let value = if self.depth > DEEPEST {
            None
        } else {
            read(self)
        };
        self.depth -= 1;
        value
    }

    /// The node that starts here, in `column`, and the rest of its last line.
    fn block(&mut self, column: usize) -> Option<Value> {
        if self.is_indicator(b'-', self.at) {
            return self.nested(|reader| reader.sequence(column));
        }
        let first = self.inline(Context::Block)?;
        if self.is_indicator(b':', self.at) {
            return self.nested(|reader| reader.mapping(column, first));
        }
        self.finish_line().map(|()| first)
    }

    fn sequence(&mut self, column: usize) -> Option<Value> {
        let mut items = Vec::new();
        let mut span = self.span(self.at, self.at);
        loop {
            let dash = self.at;
            self.at += 1;
            self.skip_spaces();
            let item = self.block(column + self.at - dash)?;
            span.end = item.span.end;
            items.push(item);
            if self.indent != Some(column) || !self.is_indicator(b'-', self.at) {
                return (self.indent <= Some(column)).then_some(Value {
                    data: Data::List(items),
                    span,
                });
            }
        }
    }

    fn mapping(&mut self, column: usize, mut key: Value) -> Option<Value> {
        let mut mapping = Mapping::default();
        let mut span = key.span;
        loop {
            let key_span = key.span;
            let name = self.key(key)?;
            let value = self.value(column, key_span)?;
            span.end = value.span.end;
            mapping.write(Entry {
                key: name,
                key_span,
                repeated: false,
                value,
            });
            if self.indent != Some(column) {
                return (self.indent < Some(column)).then_some(Value {
                    data: mapping.finish(),
                    span,
                });
            }
            key = self.inline(Context::Block)?;
        }
    }

    /// Takes what was just read as a key, and passes its colon.
    fn key(&mut self, key: Value) -> Option<Str> {
        let is_key = self.is_indicator(b':', self.at) && key.span.range().len() < LONGEST_KEY;
        self.at += 1;
        if let (true, Data::Text(text)) = (is_key, key.data) {
            Some(text)
        } else {
            None
        }
    }

    fn value(&mut self, column: usize, key: Span) -> Option<Value> {
        if self.finish_line().is_some() {
            return match self.indent {
                Some(indent) if indent > column => self.block(indent),
                Some(indent) if indent == column && self.is_indicator(b'-', self.at) => {
                    self.block(indent)
                }
                _ => Some(Value {
                    data: Data::Null,
                    span: Span {
                        start: key.end,
                        end: key.end,
                    },
                }),
            };
        }
        if self.byte(self.at) == b'|' {
            return self.literal(column);
        }
        let value = self.inline(Context::Block)?;
        self.finish_line().map(|()| value)
    }

    /// `|` or `|-`, and the lines under it.
    fn literal(&mut self, column: usize) -> Option<Value> {
        let strips = self.byte(self.at + 1) == b'-';
        let body = self
            .text
            .get(self.at + 1 + usize::from(strips)..)?
            .strip_prefix('\n')?;
        let indent = body
            .bytes()
            .position(|byte| byte != b' ')
            .filter(|&at| at > column && body.as_bytes()[at] != b'\n')?;
        self.at = self.text.len() - body.len();
        let start = self.at + indent;
        let mut end = self.at;
        let mut content = String::new();
        for line in body.split_inclusive('\n') {
            let words = line.strip_suffix('\n')?.trim_start_matches(' ');
            let spaces = line.len() - words.len() - 1;
            if !words.is_empty() && spaces < indent {
                break;
            }
            if !words.is_empty() || spaces > indent {
                end = self.at + line.len() - 1;
            }
            content += &line[spaces.min(indent)..];
            self.at += line.len();
        }
        content.truncate(content.trim_end_matches('\n').len() + usize::from(!strips));
        self.skip_to_content();
        let span = self.span(start, self.text[..end].trim_end().len());
        Some(Value {
            data: Data::Text(content.into()),
            span,
        })
    }

    fn inline(&mut self, context: Context) -> Option<Value> {
        match self.byte(self.at) {
            quote @ (b'"' | b'\'') => self.quoted(quote),
            b'[' => self.nested(Self::flow_sequence),
            b'{' => self.nested(Self::flow_mapping),
            b'-' if self.text[self.at + 1..]
                .trim_start_matches('-')
                .starts_with(char::is_alphanumeric) =>
            {
                self.plain(context)
            }
            b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'/' | b'_' | b'$' => self.plain(context),
            _ => None,
        }
    }

    fn quoted(&mut self, quote: u8) -> Option<Value> {
        let start = self.at;
        let close =
            start + 1 + memchr::memchr3(quote, b'\\', b'\n', &self.text.as_bytes()[start + 1..])?;
        self.at = close + 1;
        let data = Data::Text(self.text[start + 1..close].into());
        (self.byte(close) == quote).then_some(Value {
            data,
            span: self.span(start, self.at),
        })
    }

    fn plain(&mut self, context: Context) -> Option<Value> {
        let start = self.at;
        let in_flow = context == Context::Flow;
        loop {
            match self.byte(self.at) {
                b'\n' => break,
                b':' if self.is_indicator(b':', self.at) => break,
                b'#' if self.byte(self.at - 1) == b' ' => break,
                b',' | b']' | b'}' if in_flow => break,
                b':' | b'[' | b'{' | b'?' if in_flow => return None,
                _ => self.at += 1,
            }
        }
        let text = self.text[start..self.at].trim_end_matches(' ');
        self.at = start + text.len();
        (!in_flow || !text.ends_with('-')).then(|| Value {
            data: scalar::resolve(text),
            span: self.span(start, self.at),
        })
    }

    /// Reads the members of a flow collection, and gives its span.
    fn flow(
        &mut self,
        closer: u8,
        mut member: impl FnMut(&mut Self) -> Option<()>,
    ) -> Option<Span> {
        let start = self.at;
        loop {
            self.at += 1;
            self.skip_spaces();
            if self.byte(self.at) != closer {
                member(self)?;
                self.skip_spaces();
            }
            if self.byte(self.at) != b',' {
                self.at += 1;
                return (self.byte(self.at - 1) == closer).then(|| self.span(start, self.at));
            }
        }
    }

    fn flow_sequence(&mut self) -> Option<Value> {
        let mut items = Vec::new();
        let span = self.flow(b']', |reader| {
            reader.inline(Context::Flow).map(|item| items.push(item))
        })?;
        Some(Value {
            data: Data::List(items),
            span,
        })
    }

    fn flow_mapping(&mut self) -> Option<Value> {
        let mut mapping = Mapping::default();
        let span = self.flow(b'}', |reader| {
            let key = reader.inline(Context::Flow)?;
            let key_span = key.span;
            let key = reader.key(key)?;
            reader.skip_spaces();
            mapping.write(Entry {
                key,
                key_span,
                repeated: false,
                value: reader.inline(Context::Flow)?,
            });
            Some(())
        })?;
        Some(Value {
            data: mapping.finish(),
            span,
        })
    }
}

/// Panics unless the shortcut gives up or agrees with the full parser. Tells whether it took the text.
#[cfg(any(test, fuzzing))]
pub fn assert_agrees(text: &str) -> bool {
    let Some(quick) = parse(text, 0) else {
        return false;
    };
    let full = super::yaml::parse_fully(text, 0).map_err(|error| error.message);
    assert_eq!(
        format!("{:?}", Ok::<_, String>(quick)),
        format!("{full:?}"),
        "{text}"
    );
    true
}

#[cfg(test)]
mod tests {
    use super::assert_agrees;

    const SAMPLE: &str = "# top\nkind: Pod # c\n'a b': \"x\"\nnone:\nspec:\n  list:\n  - a: 1\n    b: [x, {k: v, \"q\": []}, ]\n\n  \
        - - --flag=a:b\n    - no\n  deep:\n    - 1.5\n  text: |\n    one\n\n      # two \n\n  cut: |-\n     x\nend:\n  own line\n";

    #[test]
    fn agrees_with_the_full_parser_on_every_small_change() {
        assert!(assert_agrees(SAMPLE));
        let pieces = [
            "", " ", "\n", "\n  ", ":", ": ", "- ", "-", "#", " #", ",", "[", "]", "{", "}", "'",
            "\"", "|", "a", "?",
        ];
        let mut taken = 0;
        for at in 0..SAMPLE.len() {
            assert_agrees(&SAMPLE[..at]);
            for (piece, cut) in pieces.iter().flat_map(|piece| [(piece, 0), (piece, 1)]) {
                taken += usize::from(assert_agrees(
                    &[&SAMPLE[..at], piece, &SAMPLE[at + cut..]].concat(),
                ));
            }
        }
        assert!(taken > 1000, "{taken}");
    }
}
