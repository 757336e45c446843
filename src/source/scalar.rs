//! Plain scalars as kubectl's YAML 1.1 library resolves them.

use super::Data;

pub fn resolve(text: &str) -> Data {
    match text.as_bytes().first() {
        None => Data::Null,
        Some(b'0'..=b'9' | b'+' | b'-' | b'.') => {
            number(text).unwrap_or_else(|| Data::Text(text.into()))
        }
        _ if text.len() > 5 => Data::Text(text.into()),
        _ => word(text),
    }
}

fn word(text: &str) -> Data {
    match text {
        "~" | "null" | "Null" | "NULL" => Data::Null,
        "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" | "true" | "True" | "TRUE" => {
            Data::Bool(true, text.into())
        }
        "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" | "false" | "False" | "FALSE" => {
            Data::Bool(false, text.into())
        }
        _ => Data::Text(text.into()),
    }
}

fn number(text: &str) -> Option<Data> {
    if matches!(text, ".nan" | ".NaN" | ".NAN") {
        return Some(Data::Float(f64::NAN, text.into()));
    }
    if matches!(unsigned(text), ".inf" | ".Inf" | ".INF") {
        return Some(Data::Float(f64::INFINITY, text.into()));
    }
    let joined;
    let digits = if text.contains('_') && !text.starts_with('.') {
        joined = text.replace('_', "");
        &joined
    } else {
        text
    };
    match integer(digits) {
        Some(wide) => Some(match i64::try_from(wide) {
            Ok(value) => Data::Int(value, text.into()),
            Err(_) => Data::Float(wide as f64, text.into()),
        }),
        None => float(digits).map(|value| Data::Float(value, text.into())),
    }
}

fn unsigned(text: &str) -> &str {
    text.strip_prefix(['+', '-']).unwrap_or(text)
}

fn integer(text: &str) -> Option<i128> {
    let body = unsigned(text);
    let (radix, digits) = match body.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, &body[2..]),
        [b'0', b'o' | b'O', ..] => (8, &body[2..]),
        [b'0', b'b' | b'B', ..] => (2, &body[2..]),
        [b'0', _, ..] => (8, &body[1..]),
        _ => (10, body),
    };
    if digits.starts_with('+') {
        return None;
    }
    let size = i128::from(u64::from_str_radix(digits, radix).ok()?);
    Some(if text.starts_with('-') { -size } else { size })
}

/// A float too large to hold, such as `1e999`, stays a string.
fn float(text: &str) -> Option<f64> {
    let numeric = text
        .bytes()
        .all(|byte| matches!(byte, b'0'..=b'9' | b'.' | b'e' | b'E' | b'+' | b'-'));
    numeric
        .then(|| text.parse::<f64>().ok())
        .flatten()
        .filter(|value| value.is_finite())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_follow_yaml_1_1() {
        for (text, expected) in [
            ("010", 8),
            ("0x1F", 31),
            ("1_000", 1000),
            ("-0b11", -3),
            ("+7", 7),
            ("0o17", 15),
        ] {
            assert!(
                matches!(resolve(text), Data::Int(value, _) if value == expected),
                "{text}"
            );
        }
        for (text, expected) in [
            ("08", 8.0),
            ("1e3", 1000.0),
            (".5", 0.5),
            ("1.", 1.0),
            ("1.20", 1.2),
        ] {
            assert!(
                matches!(resolve(text), Data::Float(value, _) if value == expected),
                "{text}"
            );
        }
    }

    #[test]
    fn near_misses_are_strings() {
        for text in [
            "yEs",
            "12:30",
            "2024-01-02",
            "1.2.3",
            "1e999999999",
            "0x",
            "-",
            ".",
            "500m",
            "+inf",
            "0x+1",
        ] {
            assert!(matches!(resolve(text), Data::Text(_)), "{text}");
        }
    }
}
