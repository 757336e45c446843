//! Evaluates the Go templates of other tools. Helm has the same language and the same Sprig functions.

use std::fmt::Write;
use std::path::Path;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::Value as Json;

use crate::render::context::Context;
use crate::render::failure::Failure;
use crate::render::scratch::argument;
use crate::render::stage::Stage;

const CHART: &str = "{apiVersion: v2, name: template, version: 1.0.0}";

/// The functions that Argo CD and the Flux Operator add, as named templates that take one argument.
const FUNCTIONS: &str = r#"
{{- define "normalize" }}{{ regexReplaceAll "[^-a-z0-9.]" (lower .) "-" | trunc 253 | trimAll "-." }}{{ end }}
{{- define "slugify" }}{{ regexReplaceAll "[^a-z0-9_]+" (lower .) "-" | trunc 63 | trimAll "-_" }}{{ end }}"#;

const MAIN: &str = r#"
{{- $rows := list }}
{{- range $data := (.Files.Get "data.json" | fromJson).rows }}
{{- $row := list }}
{{- range until COUNT }}{{ $row = append $row (include (toString .) $data | trimSuffix ".") }}{{ end }}
{{- $rows = append $rows $row }}
{{- end }}
rows: {{ toJson $rows }}"#;

/// For each item of `data`, the output of each template. Those that only name fields need no helm.
pub fn evaluate(
    templates: &[String],
    data: &[Json],
    context: &Context,
) -> Result<Vec<Vec<String>>, Failure> {
    let row = |data| templates.iter().map(|it| fields_only(it, data)).collect();
    if let Some(rows) = data.iter().map(row).collect() {
        return Ok(rows);
    }
    let output = run_helm(templates, data, context)?;
    let rows = output.lines().find_map(|line| line.strip_prefix("rows: "));
    let rows: Vec<Vec<String>> = serde_json::from_str(rows.unwrap_or_default()).unwrap_or_default();
    if rows.len() != data.len() || rows.iter().any(|row| row.len() != templates.len()) {
        return Err(Failure::new(
            "helm cannot evaluate its template",
            "correct the template",
        ));
    }
    if rows
        .iter()
        .flatten()
        .any(|text| text.contains("<no value>"))
    {
        return Err(Failure::new(
            "its template prints a field that has no value",
            "give the field a value, or a default",
        ));
    }
    Ok(rows)
}

/// `None` unless each action is a field, such as `{{ .cluster.name }}`, that holds a string.
fn fields_only(mut rest: &str, data: &Json) -> Option<String> {
    let mut text = String::new();
    while let Some((before, opened)) = rest.split_once("{{") {
        let (action, after) = opened.split_once("}}")?;
        let path = action.trim().trim_start_matches('$').strip_prefix('.')?;
        let value = path
            .split('.')
            .try_fold(data, |value, key| value.get(key))?;
        text.push_str(before);
        text.push_str(value.as_str()?);
        rest = after;
    }
    Some(text + rest)
}

fn run_helm(templates: &[String], data: &[Json], context: &Context) -> Result<String, Failure> {
    let mut source = FUNCTIONS.to_owned();
    for (index, template) in templates.iter().enumerate() {
        // The dot keeps a brace at the template's end apart from those that follow.
        let body = with_functions_included(template);
        write!(
            source,
            "\n{{{{- define \"{index}\" }}}}{body}.{{{{ end }}}}"
        )
        .ok();
    }
    source.push_str(&MAIN.replace("COUNT", &templates.len().to_string()));
    let data = serde_json::json!({ "rows": data }).to_string();
    let version = context.version_of("helm", &["version", "--short"]);
    let command = version.map(|version| ("go template", version));
    let mut stage = Stage::default();
    stage.add_text("chart/Chart.yaml".into(), CHART.into());
    stage.add_text("chart/data.json".into(), data);
    stage.add_text("chart/templates/all.yaml".into(), source);
    stage.render(command, Path::new(""), context, |scratch| {
        let mut helm = super::command(scratch, context);
        helm.arg("template")
            .arg(argument(&scratch.path().join("chart")));
        super::run(&mut helm, context).map_err(without_our_chart)
    })
}

fn with_functions_included(template: &str) -> String {
    static ACTION: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?s)\{\{.*?\}\}").expect("the pattern is valid"));
    static CALL: LazyLock<Regex> = LazyLock::new(|| {
        let forms = r#""(?:[^"\\]|\\.)*"|`[^`]*`|[.$]\w+|\b(normalize|slugify)\b"#;
        Regex::new(forms).expect("the pattern is valid")
    });
    let included = |word: &Captures| match word.get(1) {
        Some(function) => format!("include \"{}\"", function.as_str()),
        None => word[0].to_owned(),
    };
    let in_action = |action: &Captures| CALL.replace_all(&action[0], included).into_owned();
    ACTION.replace_all(template, in_action).into_owned()
}

/// Helm's complaint, without the places in the chart that we made up.
fn without_our_chart(failure: Failure) -> Failure {
    static PLACES: LazyLock<Regex> = LazyLock::new(|| {
        let forms = r#"(?s)^.*all\.yaml:[\d:]*\)?:?\s*(executing "\w+" )?"#;
        Regex::new(forms).expect("the pattern is valid")
    });
    if !PLACES.is_match(&failure.message) {
        return failure;
    }
    let cause = PLACES.replace(&failure.message, "");
    Failure {
        message: format!("its template cannot be evaluated: {}", cause.trim()),
        ..failure
    }
}
