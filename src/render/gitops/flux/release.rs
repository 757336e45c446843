//! A Flux HelmRelease.

use super::source;
use crate::render::failure::Failure;
use crate::render::files::parse_text;
use crate::render::gitops::deployer::{Deployer, Scope, Step};
use crate::render::gitops::inventory::Reference;
use crate::render::helm::{ChartSource, Release, Values};
use crate::render::kustomize::Edits;
use crate::render::setting::Setting;
use crate::source::{Data, Value};
use crate::text::{Str, some_of};

/// Flux ends a longer name with a hash.
const LONGEST_NAME: usize = 53;

pub fn steps(flux: &Deployer, scope: &Scope) -> Result<Vec<Step>, Failure> {
    let spec = flux.spec();
    let mut unseen = Vec::new();
    let target = spec.get("targetNamespace").given();
    let usual = target.as_ref().map_or(flux.name.clone(), |namespace| {
        format!("{namespace}-{}", flux.name).into()
    });
    let full_name = spec.get("releaseName").given().unwrap_or(usual);
    let name = Str::from(
        full_name[..full_name.floor_char_boundary(LONGEST_NAME)].trim_end_matches(['-', '.']),
    );
    let own = Some(flux.namespace.clone()).filter(|namespace| !namespace.is_empty());
    let Chart {
        source,
        values,
        other_revision,
    } = chart(flux, scope, &mut unseen)?;
    let mut release = Release::new(
        source,
        name.clone(),
        target.or(own).or(scope.context.options.namespace.clone()),
    );
    release.drops_defaults = !values.is_empty() && release.chart.folder().is_some();
    release.values = values;
    // Flux sets a nested `targetPath` within the inline values, so that it outlasts them.
    let mut nested = Vec::new();
    for entry in spec.get("valuesFrom").items() {
        let values = values_from(&entry, flux, scope, &mut unseen)?;
        if entry
            .get("targetPath")
            .text()
            .replace("\\.", "")
            .contains('.')
        {
            nested.extend(values);
        } else {
            release.values.extend(values);
        }
    }
    release.values.push(Values::inline(&spec.get("values")));
    release.values.extend(nested);
    release.runs_tests = spec.get("test.enable").is_true();
    release.skips_schema =
        spec.get("install.disableSchemaValidation").is_true() || !unseen.is_empty();
    for renderer in spec.get("postRenderers").items() {
        let mut edits = Edits::default();
        super::add_patches(&mut edits, &renderer.get("kustomize"));
        release.post_renderers.push(edits);
    }
    let mut root = flux.release_root(release);
    if !unseen.is_empty() {
        root.unseen = Some(format!("the values in {}", some_of(unseen, 3)).into());
    }
    if other_revision.is_some() {
        root.unseen = other_revision;
    }
    if name != full_name {
        root.unit.assumed_release = Some(name);
    }
    Ok(vec![Step::Render(root)])
}

struct Chart {
    source: ChartSource,
    /// The files that stand in for its default values.
    values: Vec<Values>,
    other_revision: Option<Str>,
}

impl From<ChartSource> for Chart {
    fn from(source: ChartSource) -> Self {
        Self {
            source,
            values: Vec::new(),
            other_revision: None,
        }
    }
}

fn chart(flux: &Deployer, scope: &Scope, unseen: &mut Vec<String>) -> Result<Chart, Failure> {
    let reference = Reference::of(&flux.spec().get("chartRef"), &flux.namespace);
    let (spec, namespace) = match reference.kind.as_str() {
        "" => (flux.spec().get("chart.spec"), &flux.namespace),
        "HelmChart" => {
            let chart = source::required(&reference, flux, scope)?;
            (chart.setting().get("spec"), &reference.namespace)
        }
        "OCIRepository" => {
            let repository = source::required(&reference, flux, scope)?;
            return Ok(scope.remote_chart(source::oci_chart(repository))?.into());
        }
        _ => {
            let place = source::path_in(&reference, "", flux, scope)?;
            return Ok(scope.local_chart(&place.found)?.into());
        }
    };
    let reference = Reference::of(&spec.get("sourceRef"), namespace);
    let name = spec.get("chart").text();
    let (mut chart, top) = if reference.kind == "HelmRepository" {
        let repository = source::required(&reference, flux, scope)?;
        let remote = source::chart_in(repository, name, spec.get("version").spelling());
        let source = scope.remote_chart(remote)?;
        let folder = source.folder().map(|chart| chart.folder.clone());
        (Chart::from(source), folder)
    } else {
        let place = source::path_in(&reference, name, flux, scope)?;
        let chart = Chart {
            other_revision: source::other_revision(flux, &reference, &place, scope),
            ..scope.local_chart(&place.found)?.into()
        };
        (chart, Some(place.top))
    };
    for file in spec.get("valuesFiles").items().iter().map(Setting::text) {
        match &top {
            None if file == "values.yaml" => {}
            None => unseen.push(format!("the chart's {file}")),
            Some(top) => {
                if top.join(file).real.exists() || !spec.get("ignoreMissingValuesFiles").is_true() {
                    let file = scope.context.repositories.open(top, file)?;
                    chart.values.push(Values::file(&file)?);
                }
            }
        }
    }
    Ok(chart)
}

fn values_from(
    entry: &Setting,
    flux: &Deployer,
    scope: &Scope,
    unseen: &mut Vec<String>,
) -> Result<Option<Values>, Failure> {
    let reference = Reference::of(entry, &flux.namespace);
    let path = entry.get("targetPath").text();
    let Some(object) = scope.find(&reference, flux) else {
        // One value out of sight is nearly always a password, unless its path says otherwise.
        if path.is_empty() || bears_on_scheduling(path) {
            unseen.push(reference.to_string());
        }
        return Ok(None);
    };
    let key = entry
        .get("valuesKey")
        .given()
        .unwrap_or("values.yaml".into());
    let Some((_, text, at)) = object
        .data()
        .into_iter()
        .rfind(|(own, ..)| key == own.as_str())
    else {
        if entry.get("optional").is_true() {
            return Ok(None);
        }
        return Err(Failure::new(
            format!("{reference} has no key {key}"),
            "correct `valuesKey`",
        ));
    };
    if path.is_empty() {
        return Ok(Some(Values::text(&text, &at)));
    }
    let value = if entry.get("literal").is_true() {
        string(&text)
    } else {
        as_set_reads(&text)
    };
    let values = Values::one(path, value, &at);
    if values.is_none() {
        unseen.push(reference.to_string());
    }
    Ok(values)
}

fn bears_on_scheduling(path: &str) -> bool {
    const WORDS: [&str; 13] = [
        "replica",
        "resource",
        "cpu",
        "memory",
        "node",
        "pool",
        "zone",
        "toleration",
        "affinity",
        "topology",
        "class",
        "strategy",
        "enabled",
    ];
    WORDS.iter().any(|word| path.to_lowercase().contains(word))
}

/// A whole number or a boolean, or else a string, which quotes also force.
fn as_set_reads(text: &str) -> Value {
    match parse_text(text).pop() {
        Some(value) if matches!(value.data, Data::Int(..)) => value,
        Some(value) if ["true", "false"].contains(&text) => value,
        _ => string(text.trim_matches(['"', '\''])),
    }
}

fn string(text: &str) -> Value {
    Value {
        data: Data::Text(text.into()),
        ..Value::default()
    }
}
