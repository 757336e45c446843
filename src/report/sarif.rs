//! SARIF 2.1.0, with what GitHub code scanning asks for.

use std::io::{self, Write};
use std::path::Path;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::fingerprint::Distinct;
use super::{Diagnostic, Report, Style, escape, json_writer, paths};
use crate::diagnostic::Rule;
use crate::source::Place;

const SCHEMA: &str = "https://json.schemastore.org/sarif-2.1.0.json";
/// GitHub refuses a run with more results.
const MOST_RESULTS: usize = 25_000;
const ENCODED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'/')
    .remove(b'-')
    .remove(b'.')
    .remove(b'_')
    .remove(b'~');

pub fn write(report: &Report, out: &mut impl Write, style: Style) -> io::Result<()> {
    let mut listed: Vec<_> = report.listed(style).collect();
    let left_out = listed.len().saturating_sub(MOST_RESULTS);
    if left_out > 0 {
        listed = report.gravest_first(style);
        listed.truncate(MOST_RESULTS);
    }
    let mut examples = listed.clone();
    examples.sort_by_key(|diagnostic| &diagnostic.rule);
    examples.dedup_by_key(|diagnostic| &diagnostic.rule);
    let mut fingerprints = Distinct::default();
    let results = listed.iter().map(|diagnostic| {
        let rule_index = examples.partition_point(|example| example.rule < diagnostic.rule);
        result(
            diagnostic,
            rule_index,
            &fingerprints.next(diagnostic.identity().fingerprint()),
        )
    });
    let rules: Value = examples.iter().map(|example| rule(example)).collect();
    let version = env!("CARGO_PKG_VERSION");
    let mut log = json!({"$schema": SCHEMA, "version": "2.1.0", "runs": [{
        "tool": {"driver": {"name": "afflint", "version": version, "semanticVersion": version, "rules": rules}},
        "columnKind": "unicodeCodePoints",
    }]});
    log["runs"][0]["results"] = results.collect();
    if left_out > 0 {
        let text = format!(
            "GitHub takes {MOST_RESULTS} results, so the gravest are listed and {left_out} left out."
        );
        let notification = json!({"level": "warning", "message": message(&text)});
        log["runs"][0]["invocations"] =
            json!([{"executionSuccessful": true, "toolExecutionNotifications": [notification]}]);
    }
    json_writer::write(&log, 4, out)
}

/// The rule behind a finding.
fn rule(example: &Diagnostic) -> Value {
    let Rule {
        summary,
        page,
        severity,
        ..
    } = example.rule;
    let page = page.unwrap_or(summary);
    json!({
        "id": example.rule,
        "shortDescription": {"text": summary},
        "fullDescription": {"text": format!("{summary}.")},
        "help": {"text": page, "markdown": page},
        "defaultConfiguration": {"level": severity},
        "properties": {"tags": ["kubernetes", "scheduling"]},
    })
}

fn result(diagnostic: &Diagnostic, rule_index: usize, fingerprint: &str) -> Value {
    let mut location = json!({"physicalLocation": physical_location(&diagnostic.place)});
    if let Some(workload) = &diagnostic.workload {
        location["logicalLocations"] =
            json!([{"fullyQualifiedName": workload, "kind": "resource"}]);
    }
    let related = diagnostic.related.iter().zip(1..).map(|((place, label), id)| {
        json!({"id": id, "message": message(&escape::line(label)), "physicalLocation": physical_location(place)})
    });
    json!({
        "ruleId": diagnostic.rule,
        "ruleIndex": rule_index,
        "level": diagnostic.severity,
        "message": message(&diagnostic.in_full()),
        "locations": [location],
        "relatedLocations": related.collect::<Value>(),
        // GitHub's upload action works out `primaryLocationLineHash` itself, and warns of any other value there.
        "partialFingerprints": {"afflint/v1": fingerprint},
    })
}

/// In a SARIF message `{0}` is a placeholder and `[text](target)` a link.
fn message(text: &str) -> Value {
    let text = text.replace('{', "{{").replace('}', "}}");
    let has_link = text.contains("](");
    json!({"text": if has_link { text.replace('\\', r"\\").replace('[', r"\[").replace(']', r"\]") } else { text }})
}

fn physical_location(place: &Place) -> Value {
    let path = paths::from_checkout(&place.file);
    let uri = utf8_percent_encode(path.trim_start_matches('/'), ENCODED).to_string();
    let artifact = if Path::new(&path).is_absolute() {
        json!({"uri": format!("file:///{uri}")})
    } else {
        json!({"uri": uri, "uriBaseId": "%SRCROOT%"})
    };
    let Place {
        line,
        column,
        end_line,
        end_column,
        ..
    } = place;
    json!({
        "artifactLocation": artifact,
        "region": {"startLine": line, "startColumn": column, "endLine": end_line, "endColumn": end_column},
    })
}
