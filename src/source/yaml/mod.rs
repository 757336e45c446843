//! One YAML document to a [`Value`], read as kubectl reads it. The only module, with its child, that knows granit-parser.

mod dialect;

use granit_parser::{
    ErrorKind, Event, Marker, Parser, ScalarStyle, ScanError, StrInput, StructureStyle, Tag,
};
use rustc_hash::FxHashMap;

use super::mapping::Mapping;
use super::{Data, Entry, Span, Value, limits, quick, scalar};
use crate::text::Str;
pub use dialect::LINE_BREAKS;
use dialect::{QUOTE_STAND_IN, Tabs, repair, respell_line_breaks};

/// Why a text is not YAML that kubectl takes.
#[derive(Clone, Debug)]
pub struct SyntaxError {
    pub offset: usize,
    pub message: String,
    /// The text may be valid, but is past one of our limits.
    pub past_limit: bool,
}

impl SyntaxError {
    pub fn new(offset: usize, message: impl Into<String>) -> Self {
        Self {
            offset,
            message: message.into(),
            past_limit: false,
        }
    }

    fn limit(offset: usize, message: String) -> Self {
        Self {
            offset,
            message,
            past_limit: true,
        }
    }

    fn too_deep(offset: usize) -> Self {
        Self::limit(
            offset,
            format!("nested deeper than the limit of {} levels", limits::NESTING),
        )
    }
}

enum Failure {
    Scan(ScanError),
    Refused(SyntaxError),
}

impl From<SyntaxError> for Failure {
    fn from(error: SyntaxError) -> Self {
        Self::Refused(error)
    }
}

const MOST_REPAIRS: usize = 100;

/// Parses the first document of `text`. Spans and errors count from `base`.
pub fn parse(text: &str, base: usize) -> Result<Value, SyntaxError> {
    quick::parse(text, base).map_or_else(|| parse_fully(text, base), Ok)
}

pub fn parse_fully(text: &str, base: usize) -> Result<Value, SyntaxError> {
    if let Some(at) = control_character(text) {
        return Err(SyntaxError::new(
            base + at,
            "control characters are not allowed",
        ));
    }
    let mut repaired = respell_line_breaks(text);
    let mut repairs = 0;
    loop {
        let current = repaired.as_deref().unwrap_or(text);
        let error = match Builder::new(current, text, base).document() {
            Ok(value) => return Ok(value),
            Err(Failure::Refused(error)) => return Err(error),
            Err(Failure::Scan(error)) => error,
        };
        repairs += 1;
        match repair(current, &error) {
            Some(text) if repairs <= MOST_REPAIRS => repaired = Some(text),
            _ => return Err(explain(&error, base)),
        }
    }
}

fn control_character(text: &str) -> Option<usize> {
    let forbidden =
        |byte: u8| (byte < 0x20 && !matches!(byte, b'\t' | b'\n' | b'\r')) || byte == 0x7f;
    // A fold has no early exit, so it is vectorised.
    let any = text
        .bytes()
        .fold(false, |found, byte| found | forbidden(byte));
    any.then(|| text.bytes().position(forbidden)).flatten()
}

fn offset(marker: &Marker) -> usize {
    marker.byte_offset().unwrap_or_default()
}

fn explain(error: &ScanError, base: usize) -> SyntaxError {
    let at = base + offset(error.marker());
    match error.kind() {
        ErrorKind::RecursionLimitExceeded => SyntaxError::too_deep(at),
        ErrorKind::UnknownAnchor => SyntaxError::new(
            at,
            "this alias has no anchor before it in the same document",
        ),
        _ => SyntaxError::new(at, error.info()),
    }
}

struct Anchored {
    value: Value,
    nodes: usize,
    height: usize,
}

struct Builder<'a> {
    parser: Parser<'a, StrInput<'a>>,
    /// As it was written, before any repair.
    text: &'a str,
    base: usize,
    repaired: bool,
    tabs: Option<Tabs>,
    anchors: FxHashMap<usize, Anchored>,
    nodes: usize,
    /// Nodes that were copied into anchors.
    anchored: usize,
    /// Nodes that were copied out of them.
    aliased: usize,
    deepest: usize,
}

type Next<'a> = (Event<'a>, Span);

impl<'a> Builder<'a> {
    fn new(respelt: &'a str, text: &'a str, base: usize) -> Self {
        let options = granit_parser::options! {
            block_scalar_eof_without_line_feed: true,
            bom_inside_document_as_content: true,
        };
        let parser = Parser::new_from_str_with_options(respelt, options);
        let repaired = !std::ptr::eq(respelt, text);
        let tabs = text.contains('\t').then(Tabs::default);
        Self {
            parser,
            text,
            base,
            repaired,
            tabs,
            anchors: FxHashMap::default(),
            nodes: 0,
            anchored: 0,
            aliased: 0,
            deepest: 0,
        }
    }

    fn next(&mut self) -> Result<Next<'a>, Failure> {
        let Some(next) = self.parser.next_event() else {
            return Err(SyntaxError::new(self.base, "the document ends too early").into());
        };
        let (mut event, span) = next.map_err(Failure::Scan)?;
        let start = offset(&span.start);
        let mut end = offset(&span.end);
        if let Event::Scalar {
            style: ScalarStyle::Literal { .. } | ScalarStyle::Folded { .. },
            ..
        } = event
        {
            // It runs on to the next token.
            end = start
                + self
                    .text
                    .get(start..end)
                    .map_or(0, |text| text.trim_end().len());
        }
        if let Event::Scalar {
            value,
            style: ScalarStyle::Plain {
                implicit: false, ..
            },
            ..
        } = &mut event
            && let Some(written) = self
                .text
                .get(start..end)
                .filter(|it| self.repaired && it.len() == value.len())
            && !written.contains('\n')
        {
            *value = written.into();
        }
        if let Some(tab) = self
            .tabs
            .as_mut()
            .and_then(|tabs| tabs.check(self.text, &event, start..end))
        {
            return Err(
                SyntaxError::new(self.base + tab, "a tab cannot be used as indentation").into(),
            );
        }
        Ok((event, Span::of(self.base + start..self.base + end)))
    }

    fn first_on_line(&self, at: usize) -> usize {
        let before = self.text.get(..at - self.base).unwrap_or_default();
        at - before
            .rsplit(['\n', '\r'])
            .next()
            .unwrap_or_default()
            .trim_start()
            .len()
    }

    fn document(mut self) -> Result<Value, Failure> {
        loop {
            match self.next()? {
                (Event::StreamStart { .. } | Event::DocumentStart { .. }, _) => {}
                (Event::StreamEnd { .. }, _) => return Ok(Value::default()),
                first => {
                    let value = self.node(first, 0)?;
                    // kubectl reads one token past the first document, and no more.
                    return match self.next() {
                        Err(Failure::Scan(error))
                            if matches!(error.kind(), ErrorKind::InvalidDocumentEnd) =>
                        {
                            Ok(value)
                        }
                        end => end.map(|_| value),
                    };
                }
            }
        }
    }

    fn node(&mut self, (event, span): Next<'a>, depth: usize) -> Result<Value, Failure> {
        let nodes_before = self.nodes;
        let deepest_before = std::mem::replace(&mut self.deepest, depth);
        self.grow(1 + span.range().len() / limits::BYTES_A_NODE, depth, span)?;
        let (value, anchor) = match event {
            Event::Scalar {
                value,
                style,
                anchor_id,
                tag,
                ..
            } => (
                Value {
                    data: self.scalar(&value, style, tag.as_deref(), span)?,
                    span,
                },
                anchor_id,
            ),
            Event::SequenceStart {
                style, anchor_id, ..
            } => (self.sequence(style, span, depth)?, anchor_id),
            Event::MappingStart {
                style, anchor_id, ..
            } => (self.mapping(style, span, depth)?, anchor_id),
            Event::Alias { anchor_id, .. } => (self.alias(anchor_id, span, depth)?, 0),
            _ => return Err(refuse(span, "expected a value")),
        };
        if anchor != 0 {
            let nodes = self.nodes - nodes_before;
            let height = self.deepest - depth;
            self.anchored += nodes;
            within_alias_limit(self.anchored, span)?;
            self.anchors.insert(
                anchor,
                Anchored {
                    value: value.clone(),
                    nodes,
                    height,
                },
            );
        }
        self.deepest = self.deepest.max(deepest_before);
        Ok(value)
    }

    fn grow(&mut self, nodes: usize, depth: usize, span: Span) -> Result<(), SyntaxError> {
        self.nodes += nodes;
        self.deepest = self.deepest.max(depth);
        if depth > limits::NESTING {
            return Err(SyntaxError::too_deep(span.range().start));
        }
        if self.nodes > limits::NODES {
            let message = format!(
                "the document is past the limit of {} keys and values",
                limits::NODES
            );
            return Err(SyntaxError::limit(span.range().start, message));
        }
        Ok(())
    }

    fn alias(&mut self, anchor: usize, span: Span, depth: usize) -> Result<Value, Failure> {
        let Some(&Anchored { nodes, height, .. }) = self.anchors.get(&anchor) else {
            return Err(refuse(
                span,
                "this alias is inside the anchor that it names",
            ));
        };
        self.aliased += nodes;
        within_alias_limit(self.aliased, span)?;
        self.grow(nodes, depth + height, span)?;
        if self.aliased > limits::ALIAS_RATIO * (self.nodes - self.aliased) {
            let message = format!(
                "aliases expand past the limit of {} times what is written",
                limits::ALIAS_RATIO
            );
            return Err(SyntaxError::limit(span.range().start, message).into());
        }
        Ok(Value {
            data: self.anchors[&anchor].value.data.clone(),
            span,
        })
    }

    fn scalar(
        &self,
        text: &str,
        style: ScalarStyle,
        tag: Option<&Tag>,
        span: Span,
    ) -> Result<Data, Failure> {
        let data = match tag.map(Tag::core_suffix) {
            None if matches!(style, ScalarStyle::Plain { .. }) => scalar::resolve(text),
            Some(Some(wanted @ ("int" | "float" | "bool" | "null"))) => {
                match (wanted, scalar::resolve(text)) {
                    ("int" | "float", data @ Data::Int(..))
                    | ("float", data @ Data::Float(..))
                    | ("bool", data @ Data::Bool(..))
                    | ("null", data @ Data::Null) => data,
                    _ => return Err(refuse(span, &format!("this is not a valid !!{wanted}"))),
                }
            }
            _ if self.repaired && matches!(style, ScalarStyle::DoubleQuoted { .. }) => {
                Data::Text(text.replace(QUOTE_STAND_IN.1, "'").into())
            }
            _ => Data::Text(text.into()),
        };
        match data {
            Data::Float(value, _) if !value.is_finite() => {
                Err(refuse(span, "JSON has no such number; quote it"))
            }
            data => Ok(data),
        }
    }

    fn sequence(
        &mut self,
        style: StructureStyle,
        mut span: Span,
        depth: usize,
    ) -> Result<Value, Failure> {
        let mut items = Vec::new();
        loop {
            match self.next()? {
                (Event::SequenceEnd { .. }, end) => {
                    return Ok(closed(Data::List(items), style, span, end));
                }
                next => {
                    let item = self.node(next, depth + 1)?;
                    span.end = item.span.end;
                    items.push(item);
                }
            }
        }
    }

    fn mapping(
        &mut self,
        style: StructureStyle,
        mut span: Span,
        depth: usize,
    ) -> Result<Value, Failure> {
        let mut mapping = Mapping::default();
        loop {
            let next = self.next()?;
            let is_merge = match &next.0 {
                Event::MappingEnd { .. } => {
                    return Ok(closed(mapping.finish(), style, span, next.1));
                }
                Event::Scalar {
                    value, style, tag, ..
                } => {
                    value == "<<"
                        && matches!(style, ScalarStyle::Plain { .. })
                        && tag.as_deref().is_none_or(|t| t.suffix() == "merge")
                }
                _ => false,
            };
            let key = self.node(next, depth + 1)?;
            let mut next = self.next()?;
            if let (
                Event::SequenceStart {
                    style: StructureStyle::Block,
                    ..
                },
                list,
            ) = &mut next
            {
                // A list that is not indented under its key is said to start after its first dash.
                list.start = self.first_on_line(list.range().start) as u32;
            }
            let mut value = self.node(next, depth + 1)?;
            if value.span.start == value.span.end {
                value.span = Span {
                    start: key.span.end,
                    end: key.span.end,
                };
            }
            span.end = value.span.end;
            if !is_merge {
                mapping.write(Entry {
                    key_span: key.span,
                    key: key_text(key)?,
                    repeated: false,
                    value,
                });
            } else if !mapping.merge(value) {
                return Err(refuse(
                    key.span,
                    "`<<` takes a mapping or a list of mappings",
                ));
            }
        }
    }
}

/// The parser's end of a block collection overshoots, so `span` already ends with the last child.
fn closed(data: Data, style: StructureStyle, span: Span, closer: Span) -> Value {
    let end = if style == StructureStyle::Flow {
        closer.end
    } else {
        span.end
    };
    Value {
        data,
        span: Span {
            start: span.start,
            end: end.max(span.start),
        },
    }
}

fn refuse(span: Span, message: &str) -> Failure {
    SyntaxError::new(span.range().start, message).into()
}

fn within_alias_limit(copied: usize, span: Span) -> Result<(), SyntaxError> {
    if copied <= limits::ALIASED_NODES {
        return Ok(());
    }
    let message = format!(
        "aliases expand past the limit of {} keys and values",
        limits::ALIASED_NODES
    );
    Err(SyntaxError::limit(span.range().start, message))
}

/// JSON keys are strings, so `on` becomes "true".
fn key_text(key: Value) -> Result<Str, Failure> {
    match key.data {
        Data::Text(text) => Ok(text),
        Data::Bool(value, _) => Ok(value.to_string().into()),
        Data::Int(value, _) => Ok(value.to_string().into()),
        Data::Float(value, _) => Ok((value as f32).to_string().into()),
        Data::Null => Err(refuse(key.span, "a key cannot be null")),
        Data::List(_) | Data::Map(_) => {
            Err(refuse(key.span, "a key cannot be a list or a mapping"))
        }
    }
}
