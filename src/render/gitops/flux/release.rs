//! A Flux HelmRelease.

use super::source;
use crate::render::files::parse_text;
use crate::render::gitops::deployer::{Deployer, Scope, Step};
use crate::render::gitops::inventory::Reference;
use crate::render::helm::{ChartSource, Release, Values};
use crate::render::kustomize::Edits;
use crate::render::setting::Setting;
use crate::render::tool::Failure;
use crate::source::{At, Data, Value};
use crate::text::{Str, some_of};

/// Flux ends a longer name with a hash.
const LONGEST_NAME: usize = 53;

pub fn steps(flux: &Deployer, scope: &Scope) -> Result<Vec<Step>, Failure> {
    let (spec, mut unseen) = (flux.spec(), Vec::new());
    let target = spec.get("targetNamespace").given();
    let usual = target.as_ref().map_or(flux.name.clone(), |namespace| {
        format!("{namespace}-{}", flux.name).into()
    });
    let full_name = spec.get("releaseName").given().unwrap_or(usual);
    let name = Str::from(
        full_name[..full_name.floor_char_boundary(LONGEST_NAME)].trim_end_matches(['-', '.']),
    );
    let own = Some(flux.namespace.clone()).filter(|namespace| !namespace.is_empty());
    let (chart, values) = chart(flux, scope, &mut unseen)?;
    let mut release = Release::new(
        chart,
        name.clone(),
        target.or(own).or(scope.context.options.namespace.clone()),
    );
    release.drops_defaults = !values.is_empty() && release.chart.folder().is_some();
    release.values = values;
    for entry in spec.get("valuesFrom").items() {
        release
            .values
            .extend(values_from(&entry, flux, scope, &mut unseen)?);
    }
    release.values.push(Values::inline(&spec.get("values")));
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
    if name != full_name {
        root.unit.assumed_release = Some(name);
    }
    Ok(vec![Step::Render(root)])
}

/// The chart, with the files that stand in for its default values.
fn chart(
    flux: &Deployer,
    scope: &Scope,
    unseen: &mut Vec<String>,
) -> Result<(ChartSource, Vec<Values>), Failure> {
    let reference = Reference::of(&flux.spec().get("chartRef"), &flux.namespace);
    let (spec, namespace) = match reference.kind.as_str() {
        "" => (flux.spec().get("chart.spec"), &flux.namespace),
        "HelmChart" => (
            source::required(&reference, flux, scope)?
                .setting()
                .get("spec"),
            &reference.namespace,
        ),
        "OCIRepository" => {
            return Ok((
                scope.remote_chart(source::oci_chart(source::required(
                    &reference, flux, scope,
                )?))?,
                Vec::new(),
            ));
        }
        _ => {
            return Ok((
                scope.local_chart(&source::path_in(&reference, "", flux, scope)?.found)?,
                Vec::new(),
            ));
        }
    };
    let (reference, name) = (
        Reference::of(&spec.get("sourceRef"), namespace),
        spec.get("chart").text(),
    );
    let files = spec.get("valuesFiles").items();
    let (chart, top) = if reference.kind == "HelmRepository" {
        let remote = source::chart_in(
            source::required(&reference, flux, scope)?,
            name,
            spec.get("version").spelling(),
        );
        let chart = scope.remote_chart(remote)?;
        (
            chart.clone(),
            chart.folder().map(|chart| chart.folder.clone()),
        )
    } else {
        let place = source::path_in(&reference, name, flux, scope)?;
        (scope.local_chart(&place.found)?, Some(place.top))
    };
    let Some(top) = top else {
        unseen.extend(
            files
                .iter()
                .filter(|file| file.text() != "values.yaml")
                .map(|file| format!("the chart's {}", file.text())),
        );
        return Ok((chart, Vec::new()));
    };
    let mut values = Vec::new();
    for file in files {
        if top.join(file.text()).real.exists() || !spec.get("ignoreMissingValuesFiles").is_true() {
            values.push(Values::file(
                &scope.context.repositories.open(&top, file.text())?,
            )?);
        }
    }
    Ok((chart, values))
}

fn values_from(
    entry: &Setting,
    flux: &Deployer,
    scope: &Scope,
    unseen: &mut Vec<String>,
) -> Result<Option<Values>, Failure> {
    let (reference, path) = (
        Reference::of(entry, &flux.namespace),
        entry.get("targetPath").text(),
    );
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
    let values = one_value(path, &text, &at);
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

/// As `--set` reads it: a whole number or a boolean, or else a string, which quotes also force.
fn one_value(path: &str, text: &str, at: &At) -> Option<Values> {
    let typed = parse_text(text)
        .pop()
        .filter(|value| matches!(value.data, Data::Int(..)) || ["true", "false"].contains(&text));
    let string = || Value {
        data: Data::Text(text.trim_matches(['"', '\'']).into()),
        ..Value::default()
    };
    Values::one(path, typed.unwrap_or_else(string), at)
}
