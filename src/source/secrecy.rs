//! Tells scheduling fields, which a report may show, from the values beside them, which may be passwords.
//!
//! It goes by the text alone, since the text may be a template or may not parse.

use std::ops::Range;

use super::file::File;

/// All that lies under a key with one of these words is shown.
const SCHEDULING: [&str; 21] = [
    "affinity",
    "expressions",
    "labels",
    "limits",
    "modes",
    "ports",
    "replica",
    "replicas",
    "requests",
    "requirements",
    "resources",
    "rolling",
    "selector",
    "selectors",
    "strategy",
    "taints",
    "terms",
    "toleration",
    "tolerations",
    "topologies",
    "topology",
];

/// The scalar of a key that ends in one of these words is shown. It says what an object is, or how much it needs.
const PLAIN: [&str; 25] = [
    "available",
    "chart",
    "class",
    "completions",
    "count",
    "cpu",
    "effect",
    "image",
    "kind",
    "memory",
    "namespace",
    "operator",
    "parallelism",
    "path",
    "policy",
    "pool",
    "port",
    "priority",
    "size",
    "storage",
    "surge",
    "type",
    "unavailable",
    "version",
    "weight",
];

/// So is that of `name`, by itself or after one of these.
const NAMED: [&str; 5] = ["account", "claim", "class", "node", "scheduler"];

/// The value of a key with one of these in its name is hidden, wherever it stands.
const SECRET: [&str; 6] = [
    "apikey",
    "credential",
    "passw",
    "privatekey",
    "secret",
    "token",
];

/// A comment that speaks to one of these tools is shown.
const DIRECTIVES: [&str; 3] = ["afflint:", "renovate:", "yamllanguageserver:"];

/// How far up to look for the keys that a line lies under.
const MOST_LINES_UP: usize = 200;

/// A scalar or a comment that is not shown.
pub struct Private {
    pub range: Range<usize>,
    /// Its key says that it is a secret.
    pub is_secret: bool,
}

/// What to hide in a line of a file, counted from the start of that line.
pub fn private_in_line(file: &File, line: usize) -> Vec<Private> {
    private_in(file.line(line), is_under_scheduling(file, line))
}

/// Every private value of a text, without its quotes.
pub fn private_values(text: &str) -> Vec<String> {
    let file = File::new("", text.into());
    let mut values = Vec::new();
    for line in 0..=file.line_of(text.len()) {
        for private in private_in_line(&file, line) {
            values.push(
                file.line(line)[private.range]
                    .trim_matches(['"', '\''])
                    .into(),
            );
        }
    }
    values
}

/// Whether the value at a dotted path is hidden.
pub fn is_private(path: &str) -> bool {
    let key = path.rsplit('.').next().unwrap_or_default();
    has_any(key, &SECRET) || !(is_scheduling(path) || is_plain(key))
}

fn is_under_scheduling(file: &File, line: usize) -> bool {
    let mut depth = indentation(file.line(line));
    for above in (line.saturating_sub(MOST_LINES_UP)..line).rev() {
        let text = file.line(above);
        let key = text[indentation(text)..].split_once(':');
        if let Some((key, _)) = key
            && indentation(text) < depth
        {
            if is_scheduling(key) && !key.starts_with('#') {
                return true;
            }
            depth = indentation(text);
        }
    }
    false
}

/// A list's dash counts as indentation.
fn indentation(line: &str) -> usize {
    let mut rest = line.trim_start_matches([' ', '\t']);
    while let Some(item) = rest.strip_prefix("- ") {
        rest = item.trim_start_matches(' ');
    }
    line.len() - rest.len()
}

fn has_any(key: &str, words: &[&str]) -> bool {
    let key = key.to_lowercase().replace(['_', '-'], "");
    words.iter().any(|word| key.contains(word))
}

/// `is_shown` says that the whole line lies under a scheduling field.
pub fn private_in(line: &str, is_shown: bool) -> Vec<Private> {
    let mut found = Vec::new();
    // For each flow collection that is open, whether it lies under a scheduling field.
    let mut open = Vec::new();
    let mut key = "";
    let mut at = indentation(line);
    while let Some(first) = line[at..].chars().next() {
        let rest = &line[at..];
        let is_under_shown = open.last().copied().unwrap_or(is_shown) || is_scheduling(key);
        let length = match first {
            '{' if rest.starts_with("{{") => rest.find("}}").map_or(rest.len(), |end| end + 2),
            '{' | '[' => {
                open.push(is_under_shown);
                key = "";
                1
            }
            '}' | ']' | ',' => {
                if first != ',' {
                    open.pop();
                }
                key = "";
                1
            }
            ' ' | '\t' | ':' => 1,
            '#' => {
                // A setting that was commented out may be an old password.
                if rest.contains([':', '=']) && !has_any(rest, &DIRECTIVES) {
                    found.push(Private {
                        range: at + 1..line.len(),
                        is_secret: false,
                    });
                }
                rest.len()
            }
            _ => {
                let length = scalar_length(rest, !open.is_empty());
                let scalar = &rest[..length];
                let is_secret = has_any(key, &SECRET) && !key.contains('/');
                if rest[length..].trim_start().starts_with(':') && key.is_empty() {
                    key = scalar.trim_matches(['"', '\'']);
                } else if !says_nothing(scalar) && (is_secret || !(is_under_shown || is_plain(key)))
                {
                    found.push(Private {
                        range: at..at + length,
                        is_secret,
                    });
                }
                length
            }
        };
        at += length;
    }
    found
}

fn is_scheduling(key: &str) -> bool {
    words(key)
        .iter()
        .any(|word| SCHEDULING.contains(&word.as_str()))
}

fn is_plain(key: &str) -> bool {
    match &words(key)[..] {
        [.., before, last] if last == "name" => NAMED.contains(&before.as_str()),
        [.., last] => last == "name" || PLAIN.contains(&last.as_str()),
        [] => false,
    }
}

/// `podAntiAffinity`, `pod_anti_affinity` and `POD-ANTI-AFFINITY` have the same three.
fn words(key: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut follows_lowercase = false;
    for letter in key.chars() {
        if follows_lowercase && letter.is_uppercase() {
            spaced.push(' ');
        }
        follows_lowercase = letter.is_lowercase();
        spaced.push(letter.to_ascii_lowercase());
    }
    let words = spaced.split(|letter: char| !letter.is_alphanumeric());
    words
        .filter(|word| !word.is_empty())
        .map(String::from)
        .collect()
}

fn says_nothing(scalar: &str) -> bool {
    const WORDS: [&str; 12] = [
        "true", "false", "null", "\"\"", "|", "|-", ">", ">-", "-", "---", "```", "```yaml",
    ];
    WORDS.contains(&scalar)
}

/// At least one character.
fn scalar_length(text: &str, is_in_flow: bool) -> usize {
    let mut characters = text.char_indices();
    let quote = characters.next().map(|(_, first)| first);
    let is_quoted = matches!(quote, Some('"' | '\''));
    while let Some((at, character)) = characters.next() {
        let rest = &text[at..];
        if !is_quoted {
            let is_colon = rest == ":" || rest.starts_with(": ");
            if is_colon || rest.starts_with(" #") || (is_in_flow && ",]}".contains(character)) {
                return text[..at].trim_end_matches(' ').len();
            }
        } else if rest.starts_with("''") || (character == '\\' && quote == Some('"')) {
            characters.next();
        } else if Some(character) == quote {
            return at + 1;
        }
    }
    text.len()
}
