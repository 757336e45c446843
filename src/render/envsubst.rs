//! The `${NAME}` expressions of Flux, which has most of bash's string functions.

use globset::GlobBuilder;

/// The value of a variable: empty if it is not set, and `None` if that cannot be known.
type Lookup<'a> = dyn Fn(&str) -> Option<&'a str> + 'a;

/// An expression that has no known value stays as it is, which the rules take as a placeholder.
pub fn expand<'a>(mut rest: &str, lookup: &Lookup<'a>) -> String {
    let mut text = String::with_capacity(rest.len());
    while let Some((before, after)) = rest.split_once('$') {
        text.push_str(before);
        let expression = after.strip_prefix('{').and_then(split_at_closing);
        if let Some((expression, after)) = expression
            && let Some(value) = value_of(expression, lookup)
        {
            text.push_str(&value);
            rest = after;
        } else {
            // `$$` stands for `$`.
            text.push('$');
            rest = after.strip_prefix('$').unwrap_or(after);
        }
    }
    text + rest
}

pub fn name_in(expression: &str) -> &str {
    let mut words = expression.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    words.next().unwrap_or_default()
}

/// The text up to the brace that closes an expression, if that is near, and the text after it.
fn split_at_closing(opened: &str) -> Option<(&str, &str)> {
    const LONGEST: usize = 1000;
    let mut depth = 0;
    for (at, c) in opened.char_indices().take(LONGEST) {
        match c {
            '{' if opened[..at].ends_with('$') => depth += 1,
            '}' if depth == 0 => return Some((&opened[..at], &opened[at + 1..])),
            '}' => depth -= 1,
            _ => {}
        }
    }
    None
}

/// The longer of two that start alike comes first.
const OPERATORS: [&str; 18] = [
    ":=", ":-", ":?", ":+", "=", ":", "##", "#", "%%", "%", "//", "/#", "/%", "/", "^^", "^", ",,",
    ",",
];

fn value_of<'a>(expression: &str, lookup: &Lookup<'a>) -> Option<String> {
    if let Some(name) = expression.strip_prefix('#') {
        return Some(lookup(name)?.len().to_string());
    }
    let name = name_in(expression);
    let operation = &expression[name.len()..];
    if name.is_empty() {
        return None;
    }
    let value = lookup(name)?;
    if operation.is_empty() {
        return Some(value.into());
    }
    let operator = *OPERATORS.iter().find(|it| operation.starts_with(**it))?;
    let argument = &operation[operator.len()..];
    let first = value.chars().next().map_or(0, char::len_utf8);
    Some(match operator {
        // Unlike bash, Flux takes all of these to give a default.
        ":=" | ":-" | ":?" | ":+" | "=" if value.is_empty() => expand(argument, lookup),
        ":=" | ":-" | ":?" | ":+" | "=" => value.into(),
        ":" => substring(value, &expand(argument, lookup))?.into(),
        "^^" => value.to_uppercase(),
        ",," => value.to_lowercase(),
        "^" => value[..first].to_uppercase() + &value[first..],
        "," => value[..first].to_lowercase() + &value[first..],
        "#" | "##" | "%" | "%%" => trimmed(value, operator, &expand(argument, lookup))?.into(),
        _ => replaced(value, operator, &expand(argument, lookup))?,
    })
}

/// `range` is an offset, which counts from the end if it is negative, and perhaps a length.
fn substring<'a>(value: &'a str, range: &str) -> Option<&'a str> {
    let (offset, length) = match range.split_once(':') {
        Some((offset, length)) => (offset, length.parse().ok()?),
        None => (range, value.len()),
    };
    let start = match offset.parse::<isize>().ok()? {
        back @ ..0 => value.len().saturating_add_signed(back),
        offset => offset.unsigned_abs().min(value.len()),
    };
    value.get(start..start.saturating_add(length).min(value.len()))
}

/// Without the shortest start (`#`) or end (`%`) that matches a pattern, or the longest where the sign is doubled.
fn trimmed<'a>(value: &'a str, operator: &str, pattern: &str) -> Option<&'a str> {
    let glob = GlobBuilder::new(pattern).literal_separator(true).build();
    let matcher = glob.ok()?.compile_matcher();
    let mut rests = Vec::new();
    for cut in (0..=value.len()).filter(|cut| value.is_char_boundary(*cut)) {
        let (start, end) = value.split_at(cut);
        let (part, rest) = if operator.starts_with('#') {
            (start, end)
        } else {
            (end, start)
        };
        if !part.is_empty() && matcher.is_match(part) {
            rests.push(rest);
        }
    }
    rests.sort_by_key(|rest| rest.len());
    let rest = if operator.len() == 2 {
        rests.first()
    } else {
        rests.last()
    };
    Some(rest.unwrap_or(&value))
}

fn replaced(value: &str, operator: &str, argument: &str) -> Option<String> {
    let argument = argument.replace("\\/", "\0");
    let (old, new) = argument.split_once('/')?;
    let [old, new] = [old, new].map(|text| text.replace('\0', "/"));
    let at_an_end = match operator {
        "//" => return Some(value.replace(&old, &new)),
        "/" => return Some(value.replacen(&old, &new, 1)),
        _ if new.is_empty() => None,
        "/#" => value.strip_prefix(&old).map(|rest| format!("{new}{rest}")),
        _ => value.strip_suffix(&old).map(|rest| format!("{rest}{new}")),
    };
    Some(at_an_end.unwrap_or(value.into()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lookup(name: &str) -> Option<&'static str> {
        match name {
            "POOL" => Some("gpu"),
            "HOST" => Some("a.b.example"),
            "SECRET" => None,
            _ => Some(""),
        }
    }

    #[test]
    fn expands_as_flux_does() {
        for (text, wanted) in [
            ("a-${POOL}-b [${UNSET}]", "a-gpu-b []"),
            ("${POOL:=x} ${UNSET:-x} ${UNSET=${POOL}}", "gpu x gpu"),
            (
                "$POOL $$POOL $${POOL} $$$$ ${POOL",
                "$POOL $POOL ${POOL} $$ ${POOL",
            ),
            ("${POOL:1} ${POOL:0:1} ${POOL:7} ${#POOL}", "pu g  3"),
            ("${POOL^} ${POOL^^} ${POOL,,}", "Gpu GPU gpu"),
            (
                "${HOST#*.} ${HOST##*.} ${HOST%.*} ${HOST%%.*}",
                "b.example example a.b a",
            ),
            (
                "${HOST/./-} ${HOST//./-} ${HOST//./}",
                "a-b.example a-b-example abexample",
            ),
            (
                "${HOST/#a/x} ${HOST/%example/x} ${HOST%.org}",
                "x.b.example a.b.x a.b.example",
            ),
        ] {
            assert_eq!(expand(text, &lookup), wanted);
        }
    }

    #[test]
    fn what_an_unseen_secret_may_hold_stays_unknown() {
        let text = "${SECRET} ${SECRET:=x} ${SECRET^^}";
        assert_eq!(expand(text, &lookup), text);
    }
}
