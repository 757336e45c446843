//! Edits to single documents, byte for byte.

use super::edit::apply;
use crate::diagnostic::{Edit, Scalar};
use crate::source::Field;

#[track_caller]
fn check(edit: &Edit, field: &str, cases: &[(&str, Option<&str>)]) {
    for (before, after) in cases {
        let mut text = before.to_string();
        assert_eq!(
            apply(&mut text, &[(&Field::of(field), edit)]),
            [after.is_some()],
            "{before}"
        );
        assert_eq!(text, after.unwrap_or(before));
    }
}

#[test]
fn quotes_a_scalar_as_it_is_spelt() {
    let cases = [
        (
            "é: 1\r\na:   Yes  # why\r\n",
            Some("é: 1\r\na:   \"Yes\"  # why\r\n"),
        ),
        ("{\"a\": 1.10}", Some("{\"a\": \"1.10\"}")),
        ("a: &unused 010\n", Some("a: &unused \"010\"\n")),
        ("a: &shared 1\nb: *shared\n", None),
        ("b: &shared 1\na: *shared\n", None),
        ("b: &shared {a: 1}\n<<: *shared\n", None),
    ];
    check(&Edit::Quote, "a", &cases);
}

#[test]
fn renames_a_key_in_its_quotes() {
    let cases = [
        ("a: 1 # c\n", Some("x/y: 1 # c\n")),
        ("'a': 1\n", Some("'x/y': 1\n")),
        ("{\"a\":1}", Some("{\"x/y\":1}")),
        ("a: 1\nx/y: 2\n", None),
    ];
    check(&Edit::RenameKey("x/y".into()), "a", &cases);
}

#[test]
fn sets_a_field_and_adds_its_parents() {
    let cases = [
        (
            "a:\n  b:\n    c: '25%' # c\n",
            Some("a:\n  b:\n    c: 1 # c\n"),
        ),
        (
            "a:\n    x: 0 # c\n\nz: 0\n",
            Some("a:\n    x: 0 # c\n    b:\n      c: 1\n\nz: 0\n"),
        ),
        ("a: # c\r\nz: 0", Some("a: # c\r\n  b:\r\n    c: 1\r\nz: 0")),
        ("a:\n  b:\n    c:\n", Some("a:\n  b:\n    c: 1\n")),
        ("a: {}\n", Some("a: {b: {c: 1}}\n")),
        ("a: null\n", Some("a: {b: {c: 1}}\n")),
        ("a: {x: 0, }\n", Some("a: {x: 0, b: {c: 1}, }\n")),
        (
            "z: |\n  text\n\n# end\n",
            Some("z: |\n  text\na:\n  b:\n    c: 1\n\n# end\n"),
        ),
        (
            "x: 0\nz: |\n  text",
            Some("x: 0\na:\n  b:\n    c: 1\nz: |\n  text"),
        ),
        (
            "{\n\t\"z\": 0\n}",
            Some("{\n\t\"z\": 0,\n\t\"a\": {\"b\": {\"c\": 1}}\n}"),
        ),
        (
            "z: &s {x: 0}\na:\n  <<: *s\n",
            Some("z: &s {x: 0}\na:\n  <<: *s\n  b:\n    c: 1\n"),
        ),
        ("z: &s {x: 0}\na: *s\n", None),
        ("a: text\n", None),
    ];
    check(&Edit::Set(Scalar::Number(1)), "a.b.c", &cases);
}

#[test]
fn appends_in_the_style_of_the_list() {
    let cases = [
        ("z: 0\n", Some("z: 0\na:\n- key: k\n  value: \"true\"\n")),
        (
            "a:\n  - key: x # c\nz: 0\n",
            Some("a:\n  - key: x # c\n  - key: k\n    value: \"true\"\nz: 0\n"),
        ),
        (
            "a:\n- {key: x}\n",
            Some("a:\n- {key: x}\n- {key: k, value: \"true\"}\n"),
        ),
        ("a: []\n", Some("a: [{key: k, value: \"true\"}]\n")),
        (
            "a:\nz: 0\n",
            Some("a:\n- key: k\n  value: \"true\"\nz: 0\n"),
        ),
        (
            "{\"a\": [1]}",
            Some("{\"a\": [1, {\"key\": \"k\", \"value\": \"true\"}]}"),
        ),
        ("a: &s\n- key: x\nz: *s\n", None),
    ];
    check(
        &Edit::Append(vec![vec![("key", "k".into()), ("value", "true".into())]]),
        "a",
        &cases,
    );
}

#[test]
fn an_item_that_cannot_be_edited_leaves_the_others_of_its_list() {
    let mut text = "items:\n- {a: 1, b: 2}\n- {a: &x 3}\n- {a: *x}\n- {a: 4}\n".to_owned();
    let fields = [(0, "a"), (0, "b"), (1, "a"), (2, "a"), (3, "a")]
        .map(|(item, key)| Field::of("items").index(item).key(key));
    let edits: Vec<_> = fields.iter().map(|field| (field, &Edit::Quote)).collect();
    assert_eq!(apply(&mut text, &edits), [true, true, false, false, true]);
    assert_eq!(
        text,
        "items:\n- {a: \"1\", b: \"2\"}\n- {a: &x 3}\n- {a: *x}\n- {a: \"4\"}\n"
    );
}

#[test]
fn edits_the_yaml_in_a_block_scalar() {
    let cases = [
        (
            "p: |\n  x: 0\n  a: 1 # c\nz: 0\n",
            Some("p: |\n  x: 0\n  b: 1 # c\nz: 0\n"),
        ),
        ("p: |-\n    a: 1\n", Some("p: |-\n    b: 1\n")),
        ("p: \"a: 1\"\n", None),
    ];
    check(&Edit::RenameKey("b".into()), "p.a", &cases);
}
