//! `invalid-constraint` and `unknown-field`.

use rayon::prelude::*;
use serde::Deserialize;

use crate::common::{Finding, Run, Sandbox, deployment, in_repository};

/// A manifest with at most one mistake, and what a real API server said to it or to the pod that it makes.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Recorded {
    yaml: String,
    refusal: Option<String>,
    #[serde(default)]
    of_pods: bool,
}

fn check(manifest: impl std::fmt::Display) -> Run {
    Sandbox::new().write("app.yaml", manifest).json("app.yaml")
}

fn refusals(run: &Run) -> Vec<Finding> {
    let is_refusal = |finding: &Finding| match finding.rule.as_str() {
        "parse-error" | "invalid-constraint" | "unknown-field" => true,
        _ => finding.message.contains("topologyKeys"),
    };
    run.findings()
        .into_iter()
        .filter(|finding| finding.severity == "error" && is_refusal(finding))
        .collect()
}

#[track_caller]
fn help_for(pod_spec: &str) -> String {
    let mut found = refusals(&check(deployment("web").spec(pod_spec)).exits(1));
    assert_eq!(found.len(), 1, "{found:#?}");
    found.remove(0).help.unwrap()
}

#[test]
fn each_recorded_refusal_is_one_error_and_nothing_else_is() {
    let text =
        std::fs::read_to_string(in_repository("testdata/validation/recorded.jsonl")).unwrap();
    let cases: Vec<Recorded> = text
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    assert!(cases.len() > 700);
    let disagreement = |case: &Recorded| {
        let found = refusals(
            &Sandbox::new()
                .write("app.yaml", &case.yaml)
                .json("app.yaml --kube-version 1.34"),
        );
        let of_pods: Vec<_> = found
            .iter()
            .map(|finding| finding.message.contains("refuse its pods"))
            .collect();
        let wanted = Vec::from_iter(case.refusal.as_ref().map(|_| case.of_pods));
        (of_pods != wanted).then(|| {
            format!(
                "{}server: {:?}\nafflint: {found:?}\n",
                case.yaml, case.refusal
            )
        })
    };
    let disagreements: Vec<_> = cases.par_iter().filter_map(disagreement).collect();
    assert!(disagreements.is_empty(), "{}", disagreements.join("\n"));
}

#[test]
fn an_unknown_field_gets_its_right_name_or_parent() {
    for (spec, help) in [
        ("nodeselector: {disk: ssd}", "did you mean `nodeSelector`?"),
        ("taints: []", "did you mean `tolerations`?"),
        (
            "nodeAffinity: {}",
            "move it under `spec.template.spec.affinity`",
        ),
        (
            "nodeAfinity: {}",
            "did you mean `nodeAffinity`, under `spec.template.spec.affinity`?",
        ),
        (
            "affinity: {tolerations: []}",
            "move it under `spec.template.spec`",
        ),
        ("replicas: 2", "move it under `spec`"),
        (
            "tolerations: [{key: a, values: [b]}]",
            "did you mean `value`?",
        ),
    ] {
        assert_eq!(help_for(spec), help);
    }
}

#[test]
fn an_unquoted_scalar_is_shown_as_it_is_spelt() {
    let finding = check(deployment("web").spec("nodeSelector:\n  version: 1.10"))
        .finding("invalid-constraint");
    assert_eq!(
        (finding.line, finding.help.unwrap().as_str()),
        (15, "quote it: \"1.10\"")
    );
    assert_eq!(finding.workload.unwrap(), "Deployment/default/web");
}

#[test]
fn separate_mistakes_are_all_reported() {
    let spec = "nodeSelector: {ssd: yes}\ntolerations: [{key: a, effect: Never}]\nafinity: {}";
    assert_eq!(refusals(&check(deployment("web").spec(spec))).len(), 3);
}

#[test]
fn fields_of_later_versions_pass() {
    let known = "workloadRef: {name: a}\nschedulingGroup: {podGroupName: a}\nevictionResponders: []\n\
                 tolerations: [{key: sla, operator: Gt, value: '950'}]";
    assert_eq!(check(deployment("web").spec(known)).exits(0).findings(), []);
    let strange = check(deployment("web").spec("checkpointPolicy: Always")).exits(0);
    assert_eq!(strange.finding("unknown-field").severity, "note");
}

#[test]
fn a_slip_outside_scheduling_and_a_repeated_key_are_warnings() {
    for spec in [
        "imagePullSecret: []",
        "nodeSelector: {a: b}\nnodeSelector: {c: d}",
        "nodeSelector: {a: b, a: c}",
    ] {
        assert_eq!(
            check(deployment("web").spec(spec)).exits(0).verdicts(),
            ["warning[unknown-field]"],
            "{spec}"
        );
    }
}

#[test]
fn placeholders_are_never_refused() {
    for spec in [
        "nodeSelector: {pool: '${POOL}', '${KEY}': a}",
        "nodeSelector: ${SELECTOR}",
        "tolerations: ${TOLERATIONS}",
        "tolerations: ['${ONE}', {key: a, operator: '${OP}', effect: '$(EFFECT)', tolerationSeconds: '${S}'}]",
        "topologySpreadConstraints: [{maxSkew: '${N}', topologyKey: '${KEY}', whenUnsatisfiable: '${HOW}'}]",
        "resources: {requests: {cpu: '${CPU}', memory: 1Gi}, limits: {memory: '${SIZE}Gi'}}",
        "hostNetwork: ${ON_HOST}\npriorityClassName: '{{ class }}'",
    ] {
        assert_eq!(
            refusals(&check(deployment("web").spec(spec)).exits(0)),
            [],
            "{spec}"
        );
    }
}

#[test]
fn a_null_in_a_node_selector_is_pointed_out() {
    let run = check(deployment("web").spec("nodeSelector:\n  node-role.kubernetes.io/worker:"));
    assert_eq!(run.verdicts(), ["warning[ineffective-constraint]"]);
}

#[test]
fn a_removed_version_is_one_finding_that_names_the_successor() {
    let old = deployment("web")
        .to_string()
        .replace("apps/v1", "extensions/v1beta1");
    let finding = check(old.replace("  selector:\n    matchLabels: {app: web}\n", ""))
        .finding("invalid-constraint");
    assert!(
        finding.message.contains("removed in Kubernetes 1.16"),
        "{finding:?}"
    );
    assert!(
        finding
            .help
            .unwrap()
            .starts_with("use `apiVersion: apps/v1`, and add a `spec.selector`")
    );
}

#[test]
fn a_namesake_kind_of_another_group_is_left_alone() {
    let run = check(
        "apiVersion: batch.volcano.sh/v1alpha1\nkind: Job\nmetadata: {name: a}\nspec: {tasks: []}",
    );
    assert_eq!(run.exits(0).findings(), []);
}

#[test]
fn a_services_topology_keys_get_their_successors() {
    let run =
        check("apiVersion: v1\nkind: Service\nmetadata: {name: a}\nspec: {topologyKeys: ['*']}")
            .exits(1);
    let help = run.finding("deprecated-topology-key").help.unwrap();
    assert!(
        [
            "trafficDistribution",
            "internalTrafficPolicy",
            "topology-mode"
        ]
        .iter()
        .all(|name| help.contains(name))
    );
}

#[test]
fn a_workload_needs_a_name() {
    let verdicts = |metadata: &str| {
        let pod = format!(
            "{{apiVersion: v1, kind: Pod, {metadata}spec: {{containers: [{{name: a, image: a}}]}}}}"
        );
        Sandbox::new()
            .write("pod.yaml", pod)
            .json("pod.yaml")
            .verdicts()
    };
    for nameless in ["", "metadata: {}, ", "metadata: {name: ''}, "] {
        assert_eq!(
            verdicts(nameless),
            ["error[invalid-constraint]"],
            "{nameless}"
        );
    }
    for named in [
        "metadata: {name: a}, ",
        "metadata: {generateName: a-}, ",
        "metadata: {name: '${NAME}'}, ",
    ] {
        assert!(verdicts(named).is_empty(), "{named}");
    }
    assert_eq!(
        verdicts("metadata: {nmae: a}, "),
        ["error[invalid-constraint]", "warning[unknown-field]"]
    );
}
