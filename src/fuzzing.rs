//! What the targets in `.fuzz/` check. Each function panics on a fault.

use crate::model::{Quantity, Selector};
use crate::source::{self, At, Field, Value};

pub fn yaml(text: &str) {
    source::assert_shortcut_agrees(text);
    for document in source::documents_of("fuzz.yaml", text.to_owned()) {
        match document {
            Ok(document) => locate_all(&document.value, document.origin.at(Field::default())),
            Err(problem) => locate(&problem.at),
        }
    }
}

fn locate(at: &At) {
    let place = at.locate();
    assert!(place.excerpt.text.get(place.excerpt.highlight).is_some());
    assert!(place.column <= place.end_column);
    at.ignored_rules();
}

fn locate_all(value: &Value, at: At) {
    locate(&at);
    for entry in value.entries() {
        locate_all(&entry.value, at.origin.at(at.field.clone().key(&entry.key)));
    }
    for (index, item) in value.items().iter().enumerate() {
        locate_all(item, at.origin.at(at.field.clone().index(index)));
    }
}

pub fn quantity(text: &str) {
    let Ok(quantity) = text.parse::<Quantity>() else {
        return;
    };
    assert!(quantity.is_negative() || quantity.units("cpu") >= quantity.units("memory"));
    if text.starts_with(|c: char| c.is_ascii_digit()) {
        assert!(
            format!("-{text}")
                .parse::<Quantity>()
                .is_ok_and(|negative| negative <= quantity)
        );
    }
}

pub fn selector(text: &str) {
    let Ok(selector) = text.parse::<Selector>() else {
        return;
    };
    let printed = selector.to_string();
    // Messages show an empty value as `""`, where kubectl writes nothing.
    assert_eq!(
        printed
            .replace("\"\"", "")
            .parse::<Selector>()
            .map(|again| again.to_string()),
        Ok(printed)
    );
}

#[cfg(test)]
mod tests {
    #[test]
    fn hard_inputs_hold() {
        [
            "apiVersion: v1\nkind: Pod\nspec: &a {é: [1, *b]}\r",
            "kind: Pod\napiVersion: v1\na:\n- |+\n\n",
        ]
        .into_iter()
        .for_each(super::yaml);
        ["1e999999999", "9223372036854775807Ei", "0.000000000001n"]
            .into_iter()
            .for_each(super::quantity);
        ["a in (b, c), !d, e!=f", "c="]
            .into_iter()
            .for_each(super::selector);
    }
}
