//! A snapshot's text to objects, with the cause in plain words where that fails.

use anyhow::{Result, anyhow, bail, ensure};
use serde::de::{DeserializeSeed, IgnoredAny};
use serde_json::error::Category;

use crate::model::{Kind, Object, ObjectReader};
use crate::source::{self, Value};

/// Beyond this, text that begins like JSON is not given a second try as YAML.
const LARGEST_FLOW_YAML: usize = 8 << 20;

type Sink<'a> = &'a mut dyn FnMut(Object);

fn reader<'a>(kind: Option<Kind>, sink: Sink<'a>) -> ObjectReader<'a> {
    ObjectReader {
        kind,
        namespace: "default",
        sink,
    }
}

/// Reads a stream of JSON values or YAML documents.
pub fn whole(text: &str, sink: Sink) -> Result<()> {
    let start = text.trim_start();
    ensure!(!start.is_empty(), "it is empty");
    if !start.starts_with(['{', '[']) {
        refuse_kubectl_prose(start)?;
        return yaml_stream(text, sink);
    }
    let Err(error) = json_stream(text, sink) else {
        return Ok(());
    };
    match error.classify() {
        Category::Eof => bail!(
            "it is cut short: the JSON ends at line {} in the middle of a value",
            error.line()
        ),
        Category::Syntax if text.len() <= LARGEST_FLOW_YAML && yaml_stream(text, sink).is_ok() => {
            Ok(())
        }
        Category::Syntax => bail!("it is not valid JSON: {error}"),
        Category::Data | Category::Io => bail!("{error}"),
    }
}

fn refuse_kubectl_prose(text: &str) -> Result<()> {
    let first_line = text.lines().next().unwrap_or_default();
    let mut words = first_line.split_whitespace();
    let first_word = words.next().unwrap_or_default();
    let status = words.next().unwrap_or_default();
    let is_heading = matches!(first_word, "NAME" | "NAMESPACE");
    let is_yaml = first_word.ends_with([':', '#']);
    let is_node_row = !is_yaml && (status.starts_with("Ready") || status == "NotReady");
    let is_table = is_heading || is_node_row || first_word.starts_with("node/");
    ensure!(
        !is_table,
        "it is kubectl's table output; add `-o json` to the kubectl command"
    );
    ensure!(
        first_word != "Name:",
        "it is the output of `kubectl describe`; use `kubectl get` with `-o json`"
    );
    Ok(())
}

pub fn json_stream(text: &str, sink: Sink) -> serde_json::Result<()> {
    // serde_json's own stream takes no seed, so it only counts the values.
    let mut stream = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>();
    let count = stream.try_fold(0, |count: usize, value| value.map(|_| count + 1))?;
    let mut values = serde_json::Deserializer::from_str(text);
    (0..count).try_for_each(|_| reader(None, sink).deserialize(&mut values))
}

pub fn json_value(text: &str, sink: Sink) -> serde_json::Result<()> {
    let mut value = serde_json::Deserializer::from_str(text);
    reader(None, sink).deserialize(&mut value)?;
    value.end()
}

pub fn yaml_stream(text: &str, sink: Sink) -> Result<()> {
    for document in yaml_documents(text)? {
        // kubectl writes a List's kind after its items, and nothing else shows that YAML was cut.
        let lost_its_end = document.get("items").is_some() && document.get("apiVersion").is_some();
        ensure!(
            !lost_its_end || document.get("kind").is_some(),
            "it is cut short: the list has items but no `kind`"
        );
        yaml_document(&document, sink)?;
    }
    Ok(())
}

pub fn yaml_value(text: &str, sink: Sink) -> Result<()> {
    match yaml_documents(text)?.as_slice() {
        [document] => yaml_document(document, sink),
        _ => bail!("it holds more than one document"),
    }
}

fn yaml_documents(text: &str) -> Result<Vec<Value>> {
    source::parse_values(text).map_err(|error| anyhow!("it is not valid YAML or JSON: {error}"))
}

fn yaml_document(document: &Value, sink: Sink) -> Result<()> {
    ensure!(
        document.text().is_none(),
        "it is plain text, and not Kubernetes objects in JSON or YAML"
    );
    let text = |key| {
        document
            .get(key)
            .and_then(Value::text)
            .map_or("", |text| text.as_str())
    };
    let kind = text("kind");
    let kind = Kind::of(
        text("apiVersion"),
        kind.strip_suffix("List").unwrap_or(kind),
    );
    Ok(reader(kind, sink).deserialize(document)?)
}
