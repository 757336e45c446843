//! Reading and locating, on text in memory. Expected values are what kubectl 1.34 sends.

use serde::Deserialize;
use serde_json::json;

use super::*;

const POD: &str = "apiVersion: v1\nkind: Pod\n";

fn json_of(text: &str) -> serde_json::Value {
    serde_json::Value::deserialize(&parse_values(text).unwrap()[0]).unwrap()
}

fn refusal(text: &str) -> String {
    parse_values(text).unwrap_err().to_string()
}

fn read_one(text: &str) -> Document {
    documents_of("a.yaml", text.to_owned()).remove(0).unwrap()
}

fn underlined(at: &At) -> (u32, u32, String) {
    let place = at.locate();
    (
        place.line,
        place.column,
        place.excerpt.text[place.excerpt.highlight].to_owned(),
    )
}

#[test]
fn keys_and_scalars_follow_yaml_1_1() {
    let read = json_of(
        "on: yes\n010: 'no'\nb: !!str 1\nc:\nd: ! 12\ne: !Ref 7\nf: !!int '3'\ng: ''\nh: !!str\n",
    );
    assert_eq!(
        read,
        json!({"true": true, "8": "no", "b": "1", "c": null, "d": "12", "e": "7", "f": 3, "g": "", "h": ""})
    );
}

#[test]
fn merges_apply_in_source_order() {
    let read =
        json_of("a: &a {x: 1}\nb: &b {x: 2, z: 2}\nc: {x: 0, <<: [*a, *b]}\nd: {<<: *a, x: 3}\n");
    assert_eq!(
        (&read["c"], &read["d"]),
        (&json!({"x": 1, "z": 2}), &json!({"x": 3}))
    );
}

#[test]
fn only_a_key_written_twice_is_repeated() {
    let filler: String = (0..40).map(|n| format!("k{n}: 0\n")).collect();
    let value = parse_values(&format!("<<: {{a: 1}}\na: 2\nb: 1\n{filler}b: 2\n"))
        .unwrap()
        .remove(0);
    let repeated: Vec<_> = value
        .entries()
        .iter()
        .filter(|entry| entry.repeated)
        .map(|entry| &*entry.key)
        .collect();
    assert_eq!(repeated, ["b"]);
    assert!(matches!(value.get("b").unwrap().data, Data::Int(2, _)));
}

#[test]
fn takes_what_kubectl_takes() {
    assert_eq!(
        json_of("a: \"x\"#c\nb: 'y'#d\nc: [1]#e\n"),
        json!({"a": "x", "b": "y", "c": [1]})
    );
    assert_eq!(json_of(r#"a: "it\'s \\'""#), json!({"a": r"it's \'"}));
    assert_eq!(json_of("a: 1\n...\nignored: [\n"), json!({"a": 1}));
    assert_eq!(
        json_of("a: [-f, -]\nb: {c: -}"),
        json!({"a": ["-f", "-"], "b": {"c": "-"}})
    );
    assert_eq!(
        json_of("a:\t[x,\n\tz]\t# c\nb: |\n  x\n  \t\n"),
        json!({"a": ["x", "z"], "b": "x\n\t\n"})
    );
    assert_eq!(json_of("{a: 1}"), json!({"a": 1}));
    assert_eq!(
        json_of("{\n\t\"a\":\"\\/\\ud83d\\ude00\"}{}"),
        json!({"a": "/😀"})
    );
}

#[test]
fn a_placeholder_in_a_flow_collection_stays_a_placeholder() {
    assert_eq!(json_of("a: [${ZONE}, b]"), json!({"a": ["${ZONE}", "b"]}));
}

#[test]
fn refuses_what_kubectl_refuses() {
    for (text, cause) in [
        ("a: &a 1\n---\nb: *a\n", "line 3: this alias has no anchor"),
        ("a: &a [*a]\n", "line 1: this alias is inside"),
        ("a: 1\n--- b\n", "line 2: only a comment"),
        ("<<: 1\n", "line 1: `<<` takes"),
        ("a: 1\n~: 1\n", "line 2: a key cannot be null"),
        ("a: 1\n\t# c\nb: 2\n", "line 2: a tab"),
        ("a:\n-\tb\n", "line 2: a tab"),
        ("a: 1\n\t\n", "line 2: a tab"),
        ("a: .inf\n", "line 1: JSON has no such number"),
        ("a: 1\n# \x1b\n", "line 2: control characters"),
        ("{\"a\": 1,\n\"b\" 2}", "line 2: invalid JSON"),
    ] {
        assert!(
            refusal(text).starts_with(cause),
            "{text}: {}",
            refusal(text)
        );
    }
}

#[test]
fn bombs_meet_a_limit() {
    let level = |n: usize| format!("a{n}: &a{n} [{}]\n", format!("*a{},", n - 1).repeat(9));
    assert!(
        refusal(&format!(
            "a0: &a0 x\n{}",
            (1..30).map(level).collect::<String>()
        ))
        .contains("aliases expand")
    );
    assert!(refusal(&"[".repeat(100_000)).contains("nested deeper"));
    assert!(refusal(&"- ".repeat(100_000)).contains("nested deeper"));
    let chain: String = (1..500)
        .map(|n| format!("a{n}: &a{n} [*a{}]\n", n - 1))
        .collect();
    assert!(refusal(&format!("a0: &a0 x\n{chain}")).contains("nested deeper"));
}

#[test]
fn a_broken_document_leaves_the_others() {
    let read = documents_of("a.yaml", format!("{POD}---\na: b: c\n--- # next\n{POD}"));
    assert_eq!(
        read.iter().map(Result::is_ok).collect::<Vec<_>>(),
        [true, false, true]
    );
    assert_eq!(read[1].as_ref().err().unwrap().at.locate().line, 4);
}

#[test]
fn places_count_characters_and_fall_back_to_the_parent() {
    let text = format!(
        "# one\r\n---\r\n{POD}spec:\r\n  a: {{é日: 1, pool: gpu}}\r\n  list:\r\n  - x: 1\r\n    z: 2\r\n"
    );
    let origin = read_one(&text).origin;
    assert_eq!(
        underlined(&origin.at(Field::of("spec.a.pool"))),
        (6, 14, "pool: gpu".into())
    );
    assert_eq!(
        underlined(&origin.at(Field::of("spec.list").index(0))),
        (8, 5, "x: 1".into())
    );
    assert_eq!(
        underlined(&origin.at(Field::of("spec.absent.deeper"))),
        (5, 1, "spec".into())
    );
    assert_eq!(
        underlined(&origin.at(Field::default())),
        (3, 1, "apiVersion: v1".into())
    );
}

#[test]
fn items_of_a_typed_list_take_its_kind() {
    let pod = read_one(
        r#"{"apiVersion": "v1", "kind": "PodList", "items": [{"spec": {"nodeName": "a"}}]}"#,
    );
    assert_eq!(
        (pod.value.str_at("kind"), pod.origin.value().str_at("kind")),
        ("Pod", "Pod")
    );
    assert_eq!(
        underlined(&pod.origin.at(Field::of("spec.nodeName"))),
        (1, 61, r#""nodeName": "a""#.into())
    );
}

#[test]
fn comments_ignore_rules_for_what_is_under_them() {
    let text = format!(
        "# afflint: ignore[top]\n\n{POD}# afflint: ignore[above, too] because\nspec:\n  a: # afflint: ignore[parent]\n    \
         b: 1 # afflint:ignore[line]\n    c: 1\n"
    );
    let origin = read_one(&text).origin;
    assert_eq!(
        origin.at(Field::of("spec.a.b")).ignored_rules(),
        ["above", "line", "parent", "too", "top"]
    );
    assert_eq!(
        origin.at(Field::of("spec.a.c")).ignored_rules(),
        ["above", "parent", "too", "top"]
    );
    assert_eq!(origin.at(Field::of("kind")).ignored_rules(), ["top"]);
}

#[test]
fn lookalikes_are_pointed_out() {
    for (text, line, cause) in [
        (
            "apiVersion: vl\nkind: Pod\n".to_owned(),
            1,
            "the letter `l`",
        ),
        (
            "apiVersion: v1\nkind：Pod\nspec: {}\n".to_owned(),
            2,
            "full-width colon",
        ),
        (
            "apiVersion: v1\nkind: Pоd\n".to_owned(),
            2,
            "non-Latin letter",
        ),
        (
            format!("{POD}spec:\n  nodeSelector:\n    disk：ssd\n"),
            5,
            "full-width colon",
        ),
        (
            format!("{POD}spec:\n\u{a0}\u{a0}nodeName: a\n"),
            4,
            "no-break space",
        ),
    ] {
        let problem = documents_of("a.yaml", text.clone())
            .remove(0)
            .err()
            .unwrap();
        assert!(
            problem.message.contains(cause),
            "{text}: {}",
            problem.message
        );
        assert_eq!(
            (problem.kind, problem.at.locate().line),
            (ProblemKind::Lookalike, line),
            "{text}"
        );
    }
    let prose = format!(
        "{POD}metadata:\n  annotations:\n    note: 注意：“x”\nspec:\n  args:\n  - key：value\n"
    );
    assert_eq!(read_one(&prose).value.str_at("kind"), "Pod");
}
