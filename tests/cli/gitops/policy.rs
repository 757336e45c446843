//! What a release's policy does to a verdict. The `deploy-` cases hold more.

use serde_json::{Value, json};

use crate::common::{Sandbox, deployment, node, snapshot};

const NO_ROOM: [&str; 1] = ["error[insufficient-resources]"];
const FITS: [&str; 0] = [];

/// The Deployment `old` fills the only node, and has these annotations.
fn cluster(annotations: Value) -> String {
    let containers =
        json!([{"name": "main", "image": "old", "resources": {"requests": {"cpu": "3"}}}]);
    let labels = json!({"app": "old"});
    let template = json!({"metadata": {"labels": labels}, "spec": {"containers": containers}});
    let owner = json!({"kind": "ReplicaSet", "name": "old-5d4f"});
    snapshot([
        node("a").into(),
        json!({
            "apiVersion": "apps/v1", "kind": "Deployment",
            "metadata": {"name": "old", "namespace": "shop", "annotations": annotations},
            "spec": {"replicas": 1, "selector": {"matchLabels": labels}, "template": template},
        }),
        json!({
            "apiVersion": "v1", "kind": "Pod",
            "metadata": {"name": "old-5d4f-a", "namespace": "shop", "labels": labels, "ownerReferences": [owner]},
            "spec": {"nodeName": "a", "containers": containers},
        }),
    ])
}

fn large(name: &str) -> String {
    let workload = deployment(name).requests("cpu: 3").to_string();
    workload.replace("  replicas:", "  strategy: {type: Recreate}\n  replicas:")
}

/// An Application of the folder `web`, which holds the Deployment `new`.
fn application(revision: &str, sync_policy: &str, annotations: Value) -> Sandbox {
    let source = format!(
        "{{repoURL: 'https://git.example.com/a.git', path: web, targetRevision: '{revision}'}}"
    );
    let spec = format!(
        "{{destination: {{namespace: shop}}, source: {source}, syncPolicy: {{{sync_policy}}}}}"
    );
    let head = "apiVersion: argoproj.io/v1alpha1\nkind: Application\nmetadata: {name: web}";
    let sandbox = Sandbox::new();
    sandbox
        .write("apps/web.yaml", format!("{head}\nspec: {spec}"))
        .write("web/new.yaml", large("new"))
        .write("cluster.json", cluster(annotations));
    sandbox
}

fn verdicts(sandbox: &Sandbox) -> Vec<String> {
    sandbox
        .json("apps --nodes cluster.json --fixed-nodes")
        .verdicts()
}

fn tracked_by(application: &str) -> Value {
    json!({"argocd.argoproj.io/tracking-id": format!("{application}:apps/Deployment:shop/old")})
}

#[test]
fn a_release_prunes_only_its_own_and_only_if_told_to() {
    let mut kept = tracked_by("web");
    kept["argocd.argoproj.io/sync-options"] = "Prune=false".into();
    let prune = "automated: {prune: true}";
    for (policy, annotations, expected) in [
        (prune, tracked_by("web"), &FITS[..]),
        (prune, tracked_by("other"), &NO_ROOM),
        (prune, kept, &NO_ROOM),
        ("automated: {}", tracked_by("web"), &NO_ROOM),
        (
            "automated: {prune: true}, syncOptions: [PruneLast=true]",
            tracked_by("web"),
            &NO_ROOM,
        ),
    ] {
        assert_eq!(
            verdicts(&application("HEAD", policy, annotations)),
            expected,
            "{policy}"
        );
    }
}

#[test]
fn what_a_release_passes_over_or_may_list_is_not_pruned() {
    let sandbox = application("HEAD", "automated: {prune: true}", tracked_by("web"));
    let skipped = deployment("old").metadata("annotations: {argocd.argoproj.io/hook: Skip}");
    sandbox.write("web/old.yaml", skipped);
    assert_eq!(verdicts(&sandbox), NO_ROOM);

    sandbox.write("web/old.yaml", large("old") + "  broken: [");
    assert_eq!(verdicts(&sandbox), [NO_ROOM[0], "error[parse-error]"]);
}

#[test]
fn a_tag_or_a_commit_is_not_the_working_tree() {
    for revision in [
        "v1.2.0",
        "1.*",
        ">=1.0.0",
        "web-1.2.3",
        "refs/tags/stable",
        "9f2c1ab",
    ] {
        let verdicts = verdicts(&application(revision, "", json!({})));
        assert_eq!(verdicts, ["warning[insufficient-resources]"], "{revision}");
    }
    for revision in ["", "HEAD", "main", "production", "release-1.2"] {
        assert_eq!(
            verdicts(&application(revision, "", json!({}))),
            NO_ROOM,
            "{revision}"
        );
    }
}

#[test]
fn a_pod_cannot_wait_for_a_later_wave() {
    let sandbox = application("HEAD", "", json!({}));
    let term = "{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: store}}}";
    let affinity = format!(
        "affinity: {{podAffinity: {{requiredDuringSchedulingIgnoredDuringExecution: [{term}]}}}}"
    );
    let found = [-1, 0, 1].map(|wave| {
        let wave = format!("annotations: {{argocd.argoproj.io/sync-wave: '{wave}'}}");
        let follower = deployment("follower").spec(&affinity);
        sandbox.write(
            "web/new.yaml",
            format!("{follower}{}", deployment("store").metadata(&wave)),
        );
        let verdicts = verdicts(&sandbox);
        verdicts
            .iter()
            .any(|it| it.ends_with("[unsatisfiable-pod-affinity]"))
    });
    assert_eq!(found, [false, false, true]);
}

#[test]
fn argo_cd_refuses_an_unknown_field_only_on_the_server() {
    for (policy, severity) in [
        ("", "warning"),
        ("syncOptions: [ServerSideApply=true]", "error"),
    ] {
        let sandbox = application("HEAD", policy, json!({}));
        sandbox.write(
            "web/new.yaml",
            deployment("new").spec("nodeSelecter: {a: b}"),
        );
        assert_eq!(verdicts(&sandbox), [format!("{severity}[unknown-field]")]);
    }
}

#[test]
fn a_source_file_that_cannot_be_read_fails_its_application() {
    for text in [
        "directory: [",
        "```yaml\ndirectory: {recurse: true}\n```",
        "- directory",
    ] {
        let sandbox = application("HEAD", "", json!({}));
        sandbox.write("web/.argocd-source.yaml", text);
        assert_eq!(verdicts(&sandbox), ["error[render-failed]"], "{text}");
    }
}
