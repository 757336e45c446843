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
        filled: Mutex::new((cluster.clone(), 0)),
        waiting: Mutex::default(),
    };
    layout
        .pieces(input)
        .enumerate()
        .par_bridge()
        .try_for_each_init(Vec::new, |buffer, (turn, piece)| {
            let batch = layout.parse(input, piece, buffer)?;
            queue.waiting.lock().ok()?.insert(turn, batch);
            queue.drain()
        })?;
    queue.drain()?;
    Some(queue.filled.into_inner().ok()?.0)
}

/// Adds batches in the order of the file, whichever is parsed first.
struct Queue {
    /// The cluster, and how many batches it holds.
    filled: Mutex<(Cluster, usize)>,
    waiting: Mutex<FxHashMap<usize, Batch>>,
}

impl Queue {
    /// While one thread does this, the others go on parsing.
    fn drain(&self) -> Option<()> {
        let Ok(mut filled) = self.filled.try_lock() else {
            return Some(());
        };
        let (cluster, next) = &mut *filled;
        let take = |turn: usize| self.waiting.lock().ok()?.remove(&turn);
        while let Some(batch) = take(*next) {
            batch.add_to(cluster).ok()?;
            *next += 1;
        }
        Some(())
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
        let after = |from: usize, text: &str| {
            Some(from + memmem::find(&head[from..], text.as_bytes())? + text.len())
        };
        let (items, closer) = match head.trim_ascii_start().first()? {
            b'[' => (after(0, "[")?, "]"),
            b'{' => (after(after(0, "\"items\"")?, "[")?, "]}"),
            _ => {
                // An indented `items` is a field of some object, such as a pod's volume.
                let items = if head.starts_with(b"items:") {
                    after(0, "items:")
                } else {
                    after(0, "\nitems:")
                }?;
                let item_start = &head[items..after(items, "- ")?];
                let layout = Self {
                    header: &head[..items],
                    item_start,
                    shape: Shape::YamlList,
                };
                return (item_start.trim_ascii() == b"-").then_some(layout);
            }
        };
        // Indentation tells an item from what it nests. Without any, its first key has to do.
        let brace = after(items, "{")?;
        let end = if head[items..brace].contains(&b'\n') {
            brace
        } else {
            after(brace, ":")?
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
            let end = self
                .next_item(input, start + PIECE)
                .unwrap_or(input.length());
            let piece = std::mem::replace(&mut start, end)..end;
            (!piece.is_empty()).then_some(piece)
        })
    }

    fn next_item(&self, input: &Input, from: usize) -> Option<usize> {
        let mut window = Vec::new();
        (from..input.length()).step_by(WINDOW).find_map(|start| {
            window.clear();
            input
                .append(start..input.length().min(start + WINDOW), &mut window)
                .ok()?;
            let is_a_cut = |at: &usize| match self.shape {
                Shape::JsonList(_) => window[..*at].trim_ascii_end().ends_with(b"},"),
                Shape::JsonStream => window[..*at].trim_ascii_end().ends_with(b"}"),
                Shape::YamlStream => window
                    .get(at + self.item_start.len())
                    .is_some_and(u8::is_ascii_whitespace),
                Shape::YamlList => true,
            };
            let at = memmem::find_iter(&window, self.item_start).find(is_a_cut)?;
            // A document keeps its last line break, which may be part of a block scalar.
            Some(start + at + usize::from(matches!(self.shape, Shape::YamlStream)))
        })
    }

    fn parse(&self, input: &Input, piece: Range<usize>, buffer: &mut Vec<u8>) -> Option<Batch> {
        let is_last = piece.end == input.length();
        buffer.clear();
        buffer.extend_from_slice(self.header);
        input.append(piece, buffer).ok()?;
        if let (Shape::JsonList(closer), false) = (self.shape, is_last) {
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
