//! How Argo CD syncs an Application.

use std::sync::LazyLock;

use regex::Regex;

use crate::model::{ApplyMethod, FieldPointer, IgnoreRule, Mark, ReleasePolicy, Tool};
use crate::render::gitops::deployer::Deployer;
use crate::render::setting::Setting;

pub fn of(application: &Deployer) -> ReleasePolicy {
    let spec = application.spec();
    let options = spec.get("syncPolicy.syncOptions").items();
    let has_option = |option: &str| options.iter().any(|it| it.text() == option);
    let automated = spec.get("syncPolicy.automated");
    let annotations = application.setting().get("metadata.annotations");
    let Deployer {
        namespace, name, ..
    } = application;
    let mut policy = ReleasePolicy {
        tool: Tool::ArgoCd,
        is_suspended: annotations
            .key("argocd.argoproj.io/skip-reconcile")
            .spelling()
            == "true",
        is_server_side: has_option("ServerSideApply=true"),
        is_forced: has_option("Force=true"),
        // Under `PruneLast` the old objects go only once the new ones are healthy, which leaves these no room.
        prunes: automated.get("prune").is_true()
            && automated.get("enabled").spelling() != "false"
            && !["PruneLast=true", "Prune=false", "Prune=confirm"]
                .into_iter()
                .any(has_option),
        // An Application outside Argo CD's own namespace goes by the longer name.
        marks: [name.clone(), format!("{namespace}_{name}").into()]
            .map(|name| Mark::Application { name })
            .into(),
        ..ReleasePolicy::default()
    };
    if has_option("Replace=true") {
        policy.method = ApplyMethod::Replace;
    }
    // Without this option the differences are only hidden, and a sync still writes the fields.
    if has_option("RespectIgnoreDifferences=true") {
        let rules = spec.get("ignoreDifferences").items();
        policy.ignored = rules.iter().map(ignore_rule).collect();
    }
    policy
}

fn ignore_rule(rule: &Setting) -> IgnoreRule {
    let pattern = |text: &str| {
        let pattern = regex::escape(text).replace(r"\*", ".*");
        Regex::new(&format!("^{pattern}$")).ok()
    };
    let given = |key| pattern(&rule.get(key).given()?);
    let pointers = rule.get("jsonPointers").items();
    let expressions = rule.get("jqPathExpressions").items();
    let pointers = pointers.iter().map(|it| FieldPointer::of_json(it.text()));
    IgnoreRule {
        // No group is the core group.
        group: pattern(rule.get("group").text()),
        kind: given("kind"),
        namespace: given("namespace"),
        name: given("name"),
        fields: pointers
            .chain(expressions.iter().filter_map(|it| jq_path(it.text())))
            .filter(|pointer| !pointer.0.is_empty())
            .collect(),
        ..IgnoreRule::default()
    }
}

/// The keys and indexes of a jq path. An item that is selected by anything but its name may be any.
fn jq_path(expression: &str) -> Option<FieldPointer> {
    static STEP: LazyLock<Regex> = LazyLock::new(|| {
        let forms = [
            r#"\[\]\??\s*\|\s*select\(\s*\.name\s*==\s*"([^"]*)"\s*\)"#,
            r"select\((?:[^()]|\([^()]*\))*\)",
            r#""([^"]*)""#,
            r"\[(\d*)\]",
            r"\.([\w-]+)",
        ];
        Regex::new(&forms.join("|")).expect("the pattern is valid")
    });
    if !expression.trim_start().starts_with('.') {
        return None;
    }
    let mut steps = Vec::new();
    for found in STEP.captures_iter(expression) {
        match found.iter().skip(1).flatten().next().map(|it| it.as_str()) {
            Some("") => steps.push("*".into()),
            Some(step) => steps.push(step.into()),
            None => {}
        }
    }
    Some(FieldPointer(steps))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_the_path_of_a_jq_expression() {
        for (expression, pointer) in [
            (".spec.replicas", "/spec/replicas"),
            (
                ".spec.volumeClaimTemplates[]?.kind",
                "/spec/volumeClaimTemplates/*/kind",
            ),
            (
                r#".containers[] | select(.name == "proxy").resources"#,
                "/containers/proxy/resources",
            ),
            (
                r#".env[] | select(.name | test("^A")) | .value"#,
                "/env/*/value",
            ),
            (r#".annotations["a.b/c"]"#, "/annotations/a.b~1c"),
            (".containers[0].image", "/containers/0/image"),
        ] {
            assert_eq!(jq_path(expression), Some(FieldPointer::of_json(pointer)));
        }
    }
}
