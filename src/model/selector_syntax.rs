//! Label selectors as kubectl's `-l` writes them: `zone in (a, b), pool!=gpu, !spot`.

use std::str::FromStr;

use super::{Operator, Requirement, Selector};
use crate::text::Str;

impl FromStr for Selector {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut in_set = false;
        let clauses = text.split(|c| {
            in_set = (in_set || c == '(') && c != ')';
            c == ',' && !in_set
        });
        clauses
            .map(|clause| requirement(clause.trim()))
            .collect::<Result<_, _>>()
            .map(Self)
    }
}

fn is_word_character(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '-' | '_' | '.')
}

/// A label key, with or without a prefix.
pub fn label_key(text: &str) -> Result<&str, String> {
    let is_word = |part: &str| !part.is_empty() && part.chars().all(is_word_character);
    match text.splitn(2, '/').all(is_word) {
        true => Ok(text),
        false => Err(format!("{text:?} is not a label key")),
    }
}

pub fn label_value(text: &str) -> Result<Str, String> {
    match text.len() <= 63 && text.chars().all(is_word_character) {
        true => Ok(text.into()),
        false => Err(format!("{text:?} is not a label value")),
    }
}

fn requirement(clause: &str) -> Result<Requirement, String> {
    if let Some(key) = clause.strip_prefix('!') {
        return Ok(Requirement::new(
            label_key(key.trim())?,
            Operator::DoesNotExist,
            [],
        ));
    }
    let end = clause
        .find(|c| !is_word_character(c) && c != '/')
        .unwrap_or(clause.len());
    let key = label_key(&clause[..end])?;
    let rest = clause[end..].trim_start();
    if rest.is_empty() {
        return Ok(Requirement::new(key, Operator::Exists, []));
    }
    let after = |(sign, operator): (&str, Operator)| {
        Some((operator, rest.strip_prefix(sign)?.trim_start()))
    };
    let signs = [
        ("==", Operator::In),
        ("=", Operator::In),
        ("!=", Operator::NotIn),
        (">", Operator::Gt),
        ("<", Operator::Lt),
    ];
    if let Some((operator, value)) = signs.into_iter().find_map(after) {
        let requirement = Requirement::new(key, operator, [label_value(value)?]);
        return if requirement.is_malformed() {
            Err(format!("{value:?} is not an integer"))
        } else {
            Ok(requirement)
        };
    }
    let set = [("in", Operator::In), ("notin", Operator::NotIn)]
        .into_iter()
        .find_map(after);
    let Some((operator, values)) =
        set.and_then(|(operator, set)| Some((operator, set.strip_prefix('(')?.strip_suffix(')')?)))
    else {
        return Err(format!(
            "cannot read {clause:?}; write KEY=VALUE, KEY!=VALUE, KEY in (A,B), KEY notin (A,B), KEY or !KEY"
        ));
    };
    let values: Vec<Str> = values
        .split(',')
        .map(|value| label_value(value.trim()))
        .collect::<Result<_, _>>()?;
    Ok(Requirement::new(key, operator, values))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_both_syntaxes() {
        let selector: Selector = "a=1,b == 2, c!=3,x.io/d in (4, 5),e notin(6,7), f,!g,h>8,i="
            .parse()
            .unwrap();
        assert_eq!(
            selector.to_string(),
            r#"a=1, b=2, c!=3, x.io/d in (4, 5), e notin (6, 7), f, !g, h>8, i="""#
        );
    }

    #[test]
    fn refuses_what_kubectl_refuses() {
        for text in [
            "", "a,", "=1", "a=b=c", "a in 1", "a in (1", "a b", "a>x", "!a=1", "a/b/c", "é=1",
        ] {
            assert!(text.parse::<Selector>().is_err(), "{text}");
        }
    }
}
