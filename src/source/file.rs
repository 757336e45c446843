//! A file's text, and how a span in it becomes lines and columns.

use std::io::Read;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use super::encoding::read_text;
use super::excerpt::{self, Subject};
use super::walk::Found;
use super::{Place, Tracer, kinds};
use crate::text::Str;

#[derive(Default)]
pub struct File {
    pub name: String,
    pub text: String,
    /// Where it is on disk, if it is.
    pub real: Option<PathBuf>,
    /// What the text was rendered from, if it is a tool's output.
    pub tracer: Option<Box<dyn Tracer>>,
    /// What is deployed in its stead, if it is applied as it is written: another revision of it, say.
    pub unseen: Option<Str>,
    line_starts: OnceLock<Vec<u32>>,
    /// Whether any comment speaks to afflint.
    pub has_directives: OnceLock<bool>,
    holds_no_data: OnceLock<bool>,
}

impl File {
    pub fn new(name: impl Into<String>, text: String) -> Self {
        Self {
            name: name.into(),
            text,
            ..Self::default()
        }
    }

    pub fn rendered(tracer: impl Tracer + 'static, text: String) -> Self {
        Self {
            name: tracer.root().origin.file().to_owned(),
            text,
            tracer: Some(Box::new(tracer)),
            ..Self::default()
        }
    }

    pub fn open(found: &Found) -> anyhow::Result<Arc<Self>> {
        let text = match found.drafts.get(&found.real) {
            Some(draft) => draft.clone(),
            None => {
                let file = found.open()?;
                read_text(&file, file.metadata()?.len())?
            }
        };
        Ok(Arc::new(Self {
            real: Some(found.real.clone()),
            ..Self::new(found.name(), text)
        }))
    }

    /// The beginning of a file that may be too large to read.
    pub fn head(found: &Found) -> std::io::Result<String> {
        let mut bytes = Vec::new();
        found.open()?.take(64 << 10).read_to_end(&mut bytes)?;
        bytes.retain(|byte| byte.is_ascii() && *byte != 0);
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }

    pub(super) fn holds_no_data(&self) -> bool {
        *self
            .holds_no_data
            .get_or_init(|| kinds::holds_no_data(&self.text))
    }

    fn line_starts(&self) -> &[u32] {
        self.line_starts.get_or_init(|| {
            let bytes = self.text.as_bytes();
            let ends = memchr::memchr2_iter(b'\n', b'\r', bytes)
                .filter(|&at| !bytes[at..].starts_with(b"\r\n"));
            std::iter::once(0)
                .chain(ends.map(|at| at as u32 + 1))
                .collect()
        })
    }

    /// The line that holds a byte, counted from 0.
    pub fn line_of(&self, offset: usize) -> usize {
        self.line_starts()
            .partition_point(|&start| start as usize <= offset)
            - 1
    }

    /// The bytes of a line, without its line end.
    pub fn line_range(&self, line: usize) -> Range<usize> {
        let start_of = |line: usize| {
            self.line_starts()
                .get(line)
                .map_or(self.text.len(), |&start| start as usize)
        };
        let start = start_of(line);
        start
            ..start
                + self.text[start..start_of(line + 1)]
                    .trim_end_matches(['\n', '\r'])
                    .len()
    }

    pub fn line(&self, line: usize) -> &str {
        &self.text[self.line_range(line)]
    }

    /// The place of a span, cut to its first line. The excerpt adds the line before.
    pub fn place(&self, span: Range<usize>) -> Place {
        self.place_of(span, Subject::Shown)
    }

    pub(super) fn place_of(&self, span: Range<usize>, subject: Subject) -> Place {
        let start = self.text.floor_char_boundary(span.start);
        let line = self.line_of(start);
        let bounds = self.line_range(line);
        let start = start.min(bounds.end);
        let end = self
            .text
            .ceil_char_boundary(span.end.clamp(start, bounds.end));
        let column = self.text[bounds.start..start].chars().count() as u32 + 1;
        Place {
            file: self.name.clone(),
            line: line as u32 + 1,
            column,
            end_line: line as u32 + 1,
            end_column: column + self.text[start..end].chars().count() as u32,
            excerpt: excerpt::of(self, line, start..end, subject),
        }
    }
}
