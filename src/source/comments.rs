//! The comment `# afflint: ignore[rule,rule]`.

use super::file::File;
use crate::text::Str;

const MARK: &str = "afflint:";

pub fn any_in(file: &File) -> bool {
    *file.has_directives.get_or_init(|| file.text.contains(MARK))
}

/// The rules ignored at the top of the document that begins at byte `start`, and on or right above `lines`.
pub fn ignored(file: &File, start: usize, lines: impl Iterator<Item = usize>) -> Vec<Str> {
    let top = file.text[start..]
        .lines()
        .take_while(|line| is_comment(line) || line.trim().is_empty());
    let separator = start
        .checked_sub(1)
        .map(|before| file.line(file.line_of(before)));
    let around = lines.flat_map(|line| {
        let above = (0..line)
            .rev()
            .map(|line| file.line(line))
            .take_while(|text| is_comment(text));
        above.chain([file.line(line)])
    });

    top.chain(separator.filter(|line| line.starts_with("---")))
        .chain(around)
        .flat_map(rules_in)
        .collect()
}

fn is_comment(line: &str) -> bool {
    line.trim_start().starts_with('#')
}

fn rules_in(line: &str) -> impl Iterator<Item = Str> {
    let lists = line.split('#').skip(1).filter_map(|comment| {
        let directive = comment.trim_start().strip_prefix(MARK)?.trim_start();
        Some(
            directive
                .strip_prefix("ignore")?
                .trim_start()
                .strip_prefix('[')?
                .split_once(']')?
                .0,
        )
    });
    lists
        .flat_map(|list| list.split(','))
        .map(str::trim)
        .filter(|rule| !rule.is_empty())
        .map(Str::from)
}
