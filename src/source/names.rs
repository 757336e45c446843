//! Finds where objects are named in a snapshot, which is too large to parse for positions.

use std::fs;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use memchr::memmem;
use rustc_hash::FxHashMap;

use super::file::File;
use super::{Origin, decode};

/// kubectl writes an object's namespace right after its name.
const NEARBY: usize = 160;

/// The place of each `(namespace, name)`. What no file shows gets a line of its own under the first file's name.
pub fn find_names(paths: &[PathBuf], names: &[(&str, &str)]) -> Vec<Origin> {
    let mut found: Vec<Option<Origin>> = vec![None; names.len()];
    for path in paths
        .iter()
        .filter(|path| !names.is_empty() && path.is_file())
    {
        let Some(text) = fs::read(path).ok().and_then(|bytes| decode(bytes).ok()) else {
            continue;
        };
        let file = Arc::new(File::new(path.to_string_lossy(), text));
        let mut spans: FxHashMap<_, Vec<_>> =
            names.iter().map(|(_, name)| (*name, Vec::new())).collect();
        for span in values_of_name(&file.text) {
            if let Some(same_name) = spans.get_mut(&file.text[span.clone()]) {
                same_name.push(span);
            }
        }
        for ((namespace, name), found) in names.iter().zip(&mut found) {
            let after = |span: &Range<usize>| {
                &file.text[span.end..file.text.floor_char_boundary(span.end + NEARBY)]
            };
            let spans = &spans[name];
            let span = spans
                .iter()
                .find(|span| after(span).contains(namespace))
                .or(spans.first());
            *found = span
                .map(|span| Origin::spot(&file, span.clone()))
                .or(found.take());
        }
    }
    let source = paths
        .first()
        .map_or("cluster".into(), |path| path.to_string_lossy());
    let stand_in = |(namespace, name): &(&str, &str)| {
        let text = format!("{namespace}/{name}");
        let whole = 0..text.len();
        Origin::spot(&Arc::new(File::new(&*source, text)), whole)
    };
    found
        .into_iter()
        .zip(names)
        .map(|(found, name)| found.unwrap_or_else(|| stand_in(name)))
        .collect()
}

/// What follows each `name` key, in JSON or YAML.
fn values_of_name(text: &str) -> impl Iterator<Item = Range<usize>> {
    let begins_a_key = |at: &usize| text[..*at].ends_with(['"', ' ', '{']);
    memmem::find_iter(text.as_bytes(), "name")
        .filter(begins_a_key)
        .filter_map(|at| {
            let value = text[at + "name".len()..]
                .trim_start_matches('"')
                .strip_prefix(':')?
                .trim_start_matches([' ', '"']);
            let start = text.len() - value.len();
            Some(
                start
                    ..start
                        + value
                            .find(|c: char| !c.is_ascii_alphanumeric() && c != '-' && c != '.')?,
            )
        })
}
