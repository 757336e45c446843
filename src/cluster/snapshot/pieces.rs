//! Reads a large list or stream in parallel, a piece at a time.
//!
//! The cuts are guesses. Each piece of a list is given the list's own header and parsed as a list in its own right; as
//! the first begins at an item, every piece that parses proves that the next does too.

use std::ops::Range;
use std::sync::Mutex;

use memchr::memmem;
use rayon::ThreadPoolBuilder;
use rayon::iter::{ParallelBridge, ParallelIterator};
use rustc_hash::FxHashMap;

use super::{Batch, Input, parse};
use crate::cluster::Cluster;

/// Small enough to stay in a core's cache.
const PIECE: usize = 256 << 10;
const WINDOW: usize = 16 << 10;

/// The cluster with the input added. `None` where the input is small, or has a fault that reading it whole will name.
pub fn read(input: &Input, cluster: &Cluster) -> Option<Cluster> {
    if input.length() < 2 * PIECE {
        return None;
    }
    let mut head = Vec::new();
    input.append(0..WINDOW, &mut head).ok()?;
    let mut layouts = Layout::of_list(&head)
        .into_iter()
        .chain([Layout::of_stream(&head)]);
    // On the shared threads the manifests would wait until the last piece, and then leave all cores but one idle.
    let threads = ThreadPoolBuilder::new().build().ok()?;
    threads.install(|| layouts.find_map(|layout| read_as(&layout, input, cluster)))
}

fn read_as(layout: &Layout, input: &Input, cluster: &Cluster) -> Option<Cluster> {
    let queue = Queue {
        filled: Mutex::new(Filled {
            cluster: cluster.clone(),
            batches: 0,
        }),
        waiting: Mutex::default(),
    };
    layout
        .pieces(input)
        .enumerate()
        .par_bridge()
        .try_for_each_init(Vec::new, |buffer, (number, piece)| {
            let batch = layout.parse(input, piece, buffer)?;
            queue.waiting.lock().ok()?.insert(number, batch);
            queue.drain()
        })?;
    queue.drain()?;
    Some(queue.filled.into_inner().ok()?.cluster)
}

/// Adds batches in the order of the file, whichever is parsed first.
struct Queue {
    filled: Mutex<Filled>,
    /// The batches that wait for an earlier one, by the number of their piece.
    waiting: Mutex<FxHashMap<usize, Batch>>,
}

struct Filled {
    cluster: Cluster,
    batches: usize,
}

impl Queue {
    /// While one thread does this, the others go on parsing.
    fn drain(&self) -> Option<()> {
        let Ok(mut filled) = self.filled.try_lock() else {
            return Some(());
        };
        while let Some(batch) = self.take(filled.batches) {
            batch.add_to(&mut filled.cluster).ok()?;
            filled.batches += 1;
        }
        Some(())
    }

    fn take(&self, number: usize) -> Option<Batch> {
        self.waiting.lock().ok()?.remove(&number)
    }
}

struct Layout<'a> {
    /// All that comes before the first item.
    header: &'a [u8],
    /// How the first item begins, and so, most likely, every other.
    item_start: &'a [u8],
    shape: Shape,
}

#[derive(Clone, Copy)]
enum Shape {
    /// With the text that ends the list after its last item.
    JsonList(&'static str),
    YamlList,
    JsonStream,
    YamlStream,
}

impl<'a> Layout<'a> {
    fn of_list(head: &'a [u8]) -> Option<Self> {
        match head.trim_ascii_start().first()? {
            b'[' => Self::of_json_list(head, after(head, 0, "[")?, "]"),
            b'{' => {
                let key = after(head, 0, "\"items\"")?;
                Self::of_json_list(head, after(head, key, "[")?, "]}")
            }
            _ => Self::of_yaml_list(head),
        }
    }

    fn of_yaml_list(head: &'a [u8]) -> Option<Self> {
        // An indented `items` is a field of some object, such as a pod's volume.
        let key = if head.starts_with(b"items:") {
            "items:"
        } else {
            "\nitems:"
        };
        let items = after(head, 0, key)?;
        let item_start = &head[items..after(head, items, "- ")?];
        if item_start.trim_ascii() != b"-" {
            return None;
        }
        Some(Self {
            header: &head[..items],
            item_start,
            shape: Shape::YamlList,
        })
    }

    /// The first item begins at `items`.
    fn of_json_list(head: &'a [u8], items: usize, closer: &'static str) -> Option<Self> {
        // Indentation tells an item from what it nests. Without any, its first key has to do.
        let brace = after(head, items, "{")?;
        let end = if head[items..brace].contains(&b'\n') {
            brace
        } else {
            after(head, brace, ":")?
        };
        Some(Self {
            header: &head[..items],
            item_start: &head[items..end],
            shape: Shape::JsonList(closer),
        })
    }

    fn of_stream(head: &[u8]) -> Self {
        if head.trim_ascii_start().starts_with(b"{") && memmem::find(head, b"\n---").is_none() {
            return Self {
                header: b"",
                item_start: b"\n{",
                shape: Shape::JsonStream,
            };
        }
        Self {
            header: b"",
            item_start: b"\n---",
            shape: Shape::YamlStream,
        }
    }

    fn pieces(&self, input: &Input) -> impl Iterator<Item = Range<usize>> + Send {
        let mut start = self.header.len();
        std::iter::from_fn(move || {
            if start == input.length() {
                return None;
            }
            let end = self
                .next_item(input, start + PIECE)
                .unwrap_or(input.length());
            let piece = start..end;
            start = end;
            Some(piece)
        })
    }

    fn next_item(&self, input: &Input, from: usize) -> Option<usize> {
        let mut window = Vec::new();
        for start in (from..input.length()).step_by(WINDOW) {
            window.clear();
            let end = input.length().min(start + WINDOW);
            input.append(start..end, &mut window).ok()?;
            let mut candidates = memmem::find_iter(&window, self.item_start);
            if let Some(at) = candidates.find(|at| self.is_between_items(&window, *at)) {
                // A document keeps its last line break, which may be part of a block scalar.
                let line_break = usize::from(matches!(self.shape, Shape::YamlStream));
                return Some(start + at + line_break);
            }
        }
        None
    }

    fn is_between_items(&self, window: &[u8], at: usize) -> bool {
        let before = window[..at].trim_ascii_end();
        let next = window.get(at + self.item_start.len());
        match self.shape {
            Shape::JsonList(_) => before.ends_with(b"},"),
            Shape::JsonStream => before.ends_with(b"}"),
            Shape::YamlStream => next.is_some_and(u8::is_ascii_whitespace),
            Shape::YamlList => true,
        }
    }

    fn parse(&self, input: &Input, piece: Range<usize>, buffer: &mut Vec<u8>) -> Option<Batch> {
        let is_last = piece.end == input.length();
        buffer.clear();
        buffer.extend_from_slice(self.header);
        input.append(piece, buffer).ok()?;
        if !is_last && let Shape::JsonList(closer) = self.shape {
            buffer.truncate(memchr::memrchr(b',', buffer)?);
            buffer.extend_from_slice(closer.as_bytes());
        }
        let text = str::from_utf8(buffer).ok()?;
        let mut batch = Batch::default();
        let sink = &mut |object| batch.push(object);
        match self.shape {
            Shape::JsonList(_) if !is_last => parse::json_value(text, sink).ok()?,
            Shape::YamlList if !is_last => parse::yaml_value(text, sink).ok()?,
            Shape::JsonList(_) | Shape::JsonStream => parse::json_stream(text, sink).ok()?,
            Shape::YamlList | Shape::YamlStream => parse::yaml_stream(text, sink).ok()?,
        }
        Some(batch)
    }
}

/// The position after the first `text` at or beyond `from`.
fn after(head: &[u8], from: usize, text: &str) -> Option<usize> {
    let at = memmem::find(&head[from..], text.as_bytes())?;
    Some(from + at + text.len())
}
