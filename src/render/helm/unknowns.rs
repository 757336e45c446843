//! Marks what `helm template` cannot know: what differs on each render, and what comes from `lookup`.

use std::sync::LazyLock;

use regex::{NoExpand, Regex};
use rustc_hash::FxHashMap;

use super::sources::Lookup;
use crate::model::UNKNOWN;
use crate::render::files::parse_text;
use crate::source::document_ranges;

fn documents(output: &str) -> impl Iterator<Item = &str> {
    document_ranges(output)
        .into_iter()
        .map(|range| &output[range])
}

/// The first render, with a placeholder for each word of a `spec` that the second has otherwise.
pub fn with_differences_unknown(first: &str, second: &str) -> String {
    if documents(first).count() != documents(second).count() {
        return first.into();
    }
    let mut output = String::new();
    for (own, other) in documents(first).zip(documents(second)) {
        output += "---\n";
        output += masked(own, other).as_deref().unwrap_or(own);
    }
    output
}

fn masked(own: &str, other: &str) -> Option<String> {
    let (head, spec) = own.split_once("\nspec:")?;
    let (_, other) = other.split_once("\nspec:")?;
    if spec == other || spec.lines().count() != other.lines().count() {
        return None;
    }
    let mut document = format!("{head}\nspec:");
    for (line, other) in spec.split_inclusive('\n').zip(other.split_inclusive('\n')) {
        let is_word = |c: char| c.is_alphanumeric() || "+/=-_.:".contains(c);
        let shared = |pair: &(char, char)| pair.0 == pair.1;
        let length = |pair: (char, char)| pair.0.len_utf8();
        let start: usize = line
            .chars()
            .zip(other.chars())
            .take_while(shared)
            .map(length)
            .sum();
        if start == line.len() {
            document += line;
            continue;
        }
        let (before, rest) = line.split_at(start);
        let ends = rest.chars().rev().zip(other.chars().rev());
        let end: usize = ends.take_while(shared).map(length).sum();
        document += before.trim_end_matches(is_word);
        document += UNKNOWN;
        document += rest[rest.len() - end..].trim_start_matches(is_word);
    }
    // Within a flow mapping, a placeholder may need quotes.
    if parse_text(&document).is_empty() {
        return None;
    }
    Some(document)
}

/// The objects that are as the deployer would render them, and those that a `lookup` may change.
pub fn split_by_lookups(output: &str, lookups: &FxHashMap<&str, Lookup>) -> (String, String) {
    static CHECKSUM: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"(?m): "?[0-9a-f]{64}"?$"#).expect("the pattern is valid"));
    let mut certain = String::new();
    let mut doubtful = String::new();
    for document in documents(output) {
        let source = document
            .lines()
            .find_map(|line| line.strip_prefix("# Source: "));
        let template = source.and_then(|source| source.split_once("/templates/"));
        let lookup = template.and_then(|(_, name)| lookups.get(name));
        let unknown = format!(": \"{UNKNOWN}\"");
        let without_checksums = || CHECKSUM.replace_all(document, NoExpand(&unknown));
        match lookup.copied().unwrap_or_default() {
            Lookup::Nothing => certain += &format!("---\n{document}"),
            Lookup::Secrets => certain += &format!("---\n{}", without_checksums()),
            Lookup::Anything => doubtful += &format!("---\n{}", without_checksums()),
        }
    }
    (certain, doubtful)
}
