//! The HelmChart of k3s and RKE2.

use super::deployer::{Deployer, Scope, Step};
use crate::render::failure::Failure;
use crate::render::helm::{Release, Remote, Values};
use crate::source::Data;

pub fn steps(chart: &Deployer, scope: &Scope) -> Result<Vec<Step>, Failure> {
    let spec = chart.spec();
    let [repository, name, version] =
        ["repo", "chart", "version"].map(|key| spec.get(key).spelling());
    let remote = match repository {
        "" if name.starts_with("oci://") => Remote::new(name, "", version),
        "" => {
            return Err(Failure::new(
                "its chart is an archive that the cluster holds",
                "check the output of `helm template`",
            ));
        }
        _ => Remote::new(repository, name, version),
    };
    let namespace = spec
        .get("targetNamespace")
        .given()
        .or(Some(chart.namespace.clone()).filter(|own| !own.is_empty()));
    let mut release = Release::new(scope.remote_chart(remote)?, chart.name.clone(), namespace);
    release.values.extend(
        ["values", "valuesContent"]
            .iter()
            .map(|key| spec.get(key))
            .filter(|it| it.is_set())
            .map(|it| Values::inline(&it)),
    );
    for (path, value) in spec.get("set").entries() {
        let is_word = matches!(value.value.data, Data::Text(_))
            && !["true", "false", "null"].contains(&value.text());
        release.values.push(Values::set(
            if is_word { "--set-string" } else { "--set" },
            path,
            value.spelling(),
            &value.at,
        ));
    }
    let mut root = chart.release_root(release);
    if spec.get("valuesSecrets").is_set() {
        root.unseen = Some("the values in its valuesSecrets".into());
    }
    Ok(vec![Step::Render(root)])
}
