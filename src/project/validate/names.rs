//! The syntax of labels and names.

use super::checker::Checker;
use super::spot::Spot;
use crate::text::is_placeholder;

#[derive(Clone, Copy)]
pub enum Syntax {
    /// A label key, with an optional prefix.
    Key,
    KeyOrEmpty,
    Value,
    Namespace,
    /// The name of a node or a class.
    Subdomain,
    SubdomainOrEmpty,
}

const LABEL_LENGTH: usize = 63;
const SUBDOMAIN_LENGTH: usize = 253;

pub fn check(checker: &mut Checker, spot: Spot, text: &str, syntax: Syntax) {
    let (noun, flaw) = match syntax {
        Syntax::KeyOrEmpty | Syntax::SubdomainOrEmpty | Syntax::Value if text.is_empty() => return,
        Syntax::Key | Syntax::KeyOrEmpty => ("key", key_flaw(text)),
        Syntax::Value => ("label value", label_flaw(text)),
        Syntax::Namespace => (
            "namespace",
            flaw(text, LABEL_LENGTH, |c| is_dns(c) || c == '-'),
        ),
        Syntax::Subdomain | Syntax::SubdomainOrEmpty => ("name", subdomain_flaw(text)),
    };
    let Some(flaw) = flaw else { return };
    if is_placeholder(text) {
        return;
    }
    if text.is_empty() {
        let subject = if spot.name().is_empty() {
            "a key".to_owned()
        } else {
            spot.title()
        };
        checker.refuse(spot, format!("{subject} may not be empty"));
        return;
    }
    let fault = checker.refuse(spot, format!("`{text}` is not a valid {noun}: it {flaw}"));
    fault.help(match syntax {
        _ if text.contains(',') && spot.is_item() => "write each value as an item of its own",
        Syntax::KeyOrEmpty if text == "*" => "to tolerate every taint, leave out the key and use `operator: Exists`",
        Syntax::Namespace if text == "*" => "for every namespace, use `namespaceSelector: {}`",
        Syntax::Value if text.contains('*') => "there are no wildcards: list the values, or use the operator Exists",
        Syntax::Key | Syntax::KeyOrEmpty if text.contains('=') => "write the key and its value apart",
        Syntax::Key | Syntax::KeyOrEmpty => {
            "a key has up to 63 letters, digits and `-_.`, after an optional lower-case prefix such as `example.com/`"
        }
        Syntax::Value => "a value has up to 63 letters, digits and `-_.`, with a letter or digit at each end",
        Syntax::Namespace => "a namespace has up to 63 lower-case letters, digits and `-`",
        Syntax::Subdomain | Syntax::SubdomainOrEmpty => "a name has lower-case letters, digits, `-` and `.`",
    });
}

fn is_dns(c: char) -> bool {
    c.is_ascii_lowercase() || c.is_ascii_digit()
}

fn key_flaw(key: &str) -> Option<String> {
    let Some((prefix, name)) = key.split_once('/') else {
        return label_flaw(key);
    };
    let in_prefix = subdomain_flaw(prefix).map(|flaw| format!("has a prefix that {flaw}"));
    in_prefix
        .or_else(|| label_flaw(name).map(|flaw| format!("has a name after the `/` that {flaw}")))
}

fn label_flaw(text: &str) -> Option<String> {
    flaw(text, LABEL_LENGTH, |c| {
        c.is_ascii_alphanumeric() || matches!(c, '-' | '_' | '.')
    })
}

fn subdomain_flaw(text: &str) -> Option<String> {
    flaw(text, SUBDOMAIN_LENGTH, |c| {
        is_dns(c) || matches!(c, '-' | '.')
    })
    .or_else(|| {
        let is_ragged = text.split('.').any(|part| !has_plain_ends(part));
        is_ragged.then(|| "needs a letter or digit on each side of a dot".to_owned())
    })
}

fn has_plain_ends(text: &str) -> bool {
    text.starts_with(char::is_alphanumeric) && text.ends_with(char::is_alphanumeric)
}

fn flaw(text: &str, longest: usize, allowed: impl Fn(char) -> bool) -> Option<String> {
    Some(match text.chars().find(|c| !allowed(*c)) {
        Some(' ') => "holds a space".to_owned(),
        Some(c) if c.is_ascii_graphic() => format!("holds `{c}`"),
        Some(c) => format!("holds U+{:04X}", u32::from(c)),
        None if text.is_empty() => "is empty".to_owned(),
        None if text.len() > longest => {
            format!("has {} characters, and {longest} are allowed", text.len())
        }
        None if has_plain_ends(text) => return None,
        None => "must start and end with a letter or digit".to_owned(),
    })
}
