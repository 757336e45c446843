//! What a complaint of Helm's proves, and which file it is about.

use super::{Package, Release};
use crate::render::context::Context;
use crate::render::failure::Failure;
use crate::source::file::File;
use crate::source::walk::Found;
use crate::source::{Data, Value, documents, secrecy};

/// The chart is at fault, whatever its values.
const OF_THE_CHART: [&str; 3] = [
    "parse error at (",
    "parse error in (",
    "validation: chart.metadata",
];

/// The chart fails with these values.
const OF_THE_VALUES: [&str; 6] = [
    "execution error at",
    "executing \"",
    "YAML parse error",
    "don't meet the specifications",
    "nil pointer",
    "template: no template",
];

/// A chart that stops with one of these words has probably asked the cluster, which `helm template` cannot do.
const OF_THE_CLUSTER: [&str; 9] = [
    "crd",
    "customresource",
    "/v1",
    "kubernetes",
    "cluster",
    "not found",
    "not exist",
    "installed",
    "upgrad",
];

pub fn is_repeatable(failure: &Failure) -> bool {
    failure.complains_of(&OF_THE_CHART) || failure.complains_of(&OF_THE_VALUES)
}

/// Decides whether a failure of `helm template` is certain.
pub fn explained(
    mut failure: Failure,
    release: &Release,
    package: &Package,
    context: &Context,
) -> Failure {
    if failure.complains_of(&["failed to parse", "cannot load"]) {
        let own_files = package.files().filter(|file| is_read_as_yaml(file));
        let mut problems = own_files
            .flat_map(File::open)
            .flat_map(|file| documents::syntax_problems(&file));
        if let Some(failure) = of_values(release).or_else(|| problems.next().map(Failure::from)) {
            return failure;
        }
    }
    // A function that this helm lacks may be in the deployer's.
    let is_of_the_chart =
        failure.complains_of(&OF_THE_CHART) && !failure.message.contains("not defined");
    let is_of_the_values = failure.complains_of(&OF_THE_VALUES)
        && !release.has_guessed_values
        && !release.has_placeholders()
        && !asks_the_cluster(&failure, package, context);
    failure.is_certain = is_of_the_chart || is_of_the_values;
    failure
}

/// The first of a release's values that do not parse.
pub fn of_values(release: &Release) -> Option<Failure> {
    let values = release.values.iter().find(|values| !values.parses())?;
    // A variable that Flux has yet to fill in may be all that is wrong.
    if values.file_text()?.contains("${") {
        return None;
    }
    let problems = values.whole_file().map(documents::syntax_problems);
    Some(
        match problems.and_then(|problems| problems.into_iter().next()) {
            Some(problem) => problem.into(),
            None => {
                Failure::certain("these values do not parse", "correct their YAML").at(&values.at)
            }
        },
    )
}

fn is_read_as_yaml(file: &Found) -> bool {
    let is_template = file.path.iter().any(|part| part == "templates");
    !is_template && (file.path.ends_with("values.yaml") || file.path.ends_with(super::MANIFEST))
}

/// Whether the template that failed may have done so for want of an object or an API that the real cluster has.
fn asks_the_cluster(failure: &Failure, package: &Package, context: &Context) -> bool {
    if failure.message.contains("don't meet the specifications") {
        return false;
    }
    let mut may_ask = package.has_archive();
    for found in package.files() {
        let name = found.path.file_name().unwrap_or_default().to_string_lossy();
        let has_failed = failure.message.contains(&format!("/{name}:"));
        if (has_failed || name.ends_with(".tpl"))
            && let Ok(file) = File::open(found)
        {
            let looks_up = file.text.contains("lookup ");
            if has_failed && looks_up {
                return true;
            }
            let needs_version =
                file.text.contains("KubeVersion") && context.capabilities.version.is_none();
            may_ask |= looks_up || needs_version || file.text.contains("APIVersions");
        }
    }
    let said = failure
        .message
        .split_once("): ")
        .unwrap_or_default()
        .1
        .to_lowercase();
    may_ask && OF_THE_CLUSTER.iter().any(|word| said.contains(word))
}

/// The values that a template or a schema may quote, and that a report must not.
pub fn private_values(release: &Release, package: &Package) -> Vec<String> {
    let mut private = Vec::new();
    for values in &release.values {
        let (path, value) = values.written();
        add_private(&value, &path.to_string(), &mut private);
    }
    for file in package
        .files()
        .filter(|file| is_read_as_yaml(file))
        .flat_map(File::open)
    {
        if file.name.ends_with("values.yaml") {
            private.extend(secrecy::private_values(&file.text));
        }
    }
    private
}

fn add_private(value: &Value, path: &str, private: &mut Vec<String>) {
    match &value.data {
        Data::Text(text) | Data::Int(_, text) if secrecy::is_private(path) => {
            private.push(text.to_string())
        }
        Data::List(items) => items
            .iter()
            .for_each(|item| add_private(item, path, private)),
        Data::Map(entries) => {
            for entry in entries {
                add_private(&entry.value, &format!("{path}.{}", entry.key), private);
            }
        }
        _ => {}
    }
}
