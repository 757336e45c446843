//! `--fix`, `--unsafe-fixes` and `--diff`.

use std::fs;

use crate::common::{Sandbox, deployment, node, snapshot};
use crate::inputs::utf16;

fn web(value: &str) -> String {
    format!(
        "# café\n{}",
        deployment("web").spec(&format!("nodeSelector:\n  fast:   {value}  # why"))
    )
}

#[test]
fn a_fix_changes_no_other_byte_and_is_made_once() {
    let encodings: [fn(String) -> Vec<u8>; 3] = [
        String::into_bytes,
        |text| format!("\u{feff}{}", text.replace('\n', "\r\n")).into_bytes(),
        |text| utf16(&text, u16::to_le_bytes),
    ];
    for encode in encodings {
        let sandbox = Sandbox::new();
        sandbox
            .write_bytes("web.yaml", encode(web("Yes")))
            .run(". --fix")
            .exits(0)
            .says("Fixed 1 finding in 1 file.");
        sandbox.run(". --fix").exits(0).says("Nothing to fix.");
        assert_eq!(
            fs::read(sandbox.path("web.yaml")).unwrap(),
            encode(web("\"Yes\""))
        );
    }
}

#[test]
fn fixes_reach_every_document_of_a_file() {
    let all = |a: &str, b: &str| {
        let spec = format!("nodeSelector: {{a: {a}, b: {b}}}");
        ["one", "two", "three"]
            .map(|name| deployment(name).spec(&spec).to_string())
            .concat()
    };
    let sandbox = Sandbox::new();
    sandbox
        .write("all.yaml", all("1.10", "on"))
        .run(". --fix")
        .exits(0);
    assert_eq!(sandbox.read("all.yaml"), all("\"1.10\"", "\"on\""));
}

#[test]
fn diff_shows_the_change_and_writes_nothing() {
    let sandbox = Sandbox::new();
    let run = sandbox
        .write("web.yaml", web("16"))
        .run(". --diff")
        .exits(1);
    assert!(
        run.stdout.starts_with("--- a/web.yaml\n+++ b/web.yaml\n"),
        "{}",
        run.stdout
    );
    run.prints("\n-        fast:   16  # why\n+        fast:   \"16\"  # why\n");
    assert_eq!(sandbox.read("web.yaml"), web("16"));
}

#[cfg(unix)]
#[test]
fn the_mode_and_a_link_survive() {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let sandbox = Sandbox::new();
    sandbox.write("real/web.yaml", web("yes"));
    fs::set_permissions(
        sandbox.path("real/web.yaml"),
        PermissionsExt::from_mode(0o640),
    )
    .unwrap();
    symlink("real/web.yaml", sandbox.path("link.yaml")).unwrap();
    sandbox.run("link.yaml --fix").exits(0);
    assert!(sandbox.path("link.yaml").is_symlink());
    assert_eq!(sandbox.read("real/web.yaml"), web("\"yes\""));
    assert_eq!(
        fs::metadata(sandbox.path("real/web.yaml"))
            .unwrap()
            .permissions()
            .mode()
            & 0o777,
        0o640
    );
    assert_eq!(fs::read_dir(sandbox.path("real")).unwrap().count(), 1);
}

#[test]
fn a_shared_anchor_is_left_alone() {
    let text = deployment("web")
        .spec("terminationGracePeriodSeconds: &n 30\nnodeSelector: {rack: *n}")
        .to_string();
    let sandbox = Sandbox::new();
    sandbox
        .write("web.yaml", &text)
        .run(". --fix")
        .exits(1)
        .says("shared through an anchor");
    assert_eq!(sandbox.read("web.yaml"), text);
}

#[test]
fn a_fix_that_leaves_its_finding_is_dropped_and_the_others_are_made() {
    let both = |good: &str| {
        deployment("web")
            .spec(&format!("nodeSelector: {{bad: +1, good: {good}}}"))
            .to_string()
    };
    let sandbox = Sandbox::new();
    sandbox
        .write("web.yaml", both("1"))
        .run(". --fix")
        .exits(1)
        .says("the finding would remain");
    assert_eq!(sandbox.read("web.yaml"), both("\"1\""));
}

#[test]
fn an_unsafe_fix_needs_its_flag_and_may_uncover_another() {
    let text = deployment("web")
        .spec("nodeSelecter: {fast: yes}")
        .to_string();
    let sandbox = Sandbox::new();
    sandbox.write("web.yaml", &text).run(". --fix").exits(1);
    sandbox.run(". --unsafe-fixes").exits(2);
    assert_eq!(sandbox.read("web.yaml"), text);
    sandbox.run(". --fix --unsafe-fixes").exits(0);
    assert_eq!(
        sandbox.read("web.yaml"),
        deployment("web")
            .spec("nodeSelector: {fast: \"yes\"}")
            .to_string()
    );
}

#[test]
fn an_ignored_finding_is_not_fixed() {
    let text = format!(
        "{}",
        deployment("web").spec("nodeSelector: {a: 1} # afflint: ignore[invalid-constraint]")
    );
    let sandbox = Sandbox::new();
    sandbox.write("web.yaml", &text).run(". --fix").exits(0);
    assert_eq!(sandbox.read("web.yaml"), text);
}

#[test]
fn a_stream_cannot_be_fixed() {
    Sandbox::new()
        .pipe(web("yes"), "- --fix")
        .exits(2)
        .says("need files");
}

#[test]
fn invalid_text_is_left_alone() {
    let latin1: Vec<_> = web("yes").chars().map(|latin1| latin1 as u8).collect();
    let sandbox = Sandbox::new();
    sandbox
        .write_bytes("web.yaml", &latin1)
        .run(". --fix")
        .exits(1)
        .says("not valid UTF-8");
    assert_eq!(fs::read(sandbox.path("web.yaml")).unwrap(), latin1);
}

#[cfg(unix)]
#[test]
fn a_read_only_file_and_a_hard_link_are_left_alone_and_the_others_fixed() {
    let sandbox = Sandbox::new();
    for name in ["k8s/locked.yaml", "k8s/linked.yaml", "k8s/plain.yaml"] {
        sandbox.write(name, web("yes"));
    }
    fs::set_permissions(
        sandbox.path("k8s/locked.yaml"),
        std::os::unix::fs::PermissionsExt::from_mode(0o444),
    )
    .unwrap();
    fs::hard_link(sandbox.path("k8s/linked.yaml"), sandbox.path("twin.yaml")).unwrap();
    sandbox
        .run("k8s --fix")
        .exits(1)
        .says("is read-only")
        .says("other hard links")
        .says("Fixed 1 finding");
    let texts =
        ["k8s/locked.yaml", "k8s/linked.yaml", "k8s/plain.yaml"].map(|name| sandbox.read(name));
    assert_eq!(texts, [web("yes"), web("yes"), web("\"yes\"")]);
}

#[test]
fn of_two_fixes_to_each_workload_only_the_harmful_one_is_refused() {
    let all = |arch: &str| {
        let spec = format!("nodeSelector: {{beta.kubernetes.io/os: plan9, {arch}: amd64}}");
        ["one", "two", "three"]
            .map(|name| deployment(name).spec(&spec).to_string())
            .concat()
    };
    let old = node("a")
        .label("beta.kubernetes.io/os", "plan9")
        .label("beta.kubernetes.io/arch", "amd64");
    let sandbox = Sandbox::new();
    sandbox
        .write("nodes.json", snapshot([old]))
        .write("all.yaml", all("beta.kubernetes.io/arch"));
    sandbox
        .run("all.yaml --nodes nodes.json --fix --unsafe-fixes")
        .says("a verdict worse")
        .says("Fixed 3 findings");
    assert_eq!(sandbox.read("all.yaml"), all("kubernetes.io/arch"));
}

#[test]
fn a_rename_is_safe_only_if_it_takes_no_node_away_and_opens_none_that_was_excluded() {
    const MASTER: &str = "node-role.kubernetes.io/master";
    const CONTROL_PLANE: &str = "node-role.kubernetes.io/control-plane";
    const ARCH: &str = "beta.kubernetes.io/arch";
    let requires = |key: &str, test: &str| {
        format!(
            "affinity: {{nodeAffinity: {{requiredDuringSchedulingIgnoredDuringExecution: \
             {{nodeSelectorTerms: [{{matchExpressions: [{{key: {key}, operator: {test}}}]}}]}}}}}}"
        )
    };
    let apart = format!(
        "affinity: {{podAntiAffinity: {{requiredDuringSchedulingIgnoredDuringExecution: \
         [{{topologyKey: {ARCH}, labelSelector: {{matchLabels: {{app: web}}}}}}]}}}}"
    );
    let old = node("old").label(MASTER, "");
    let new = node("new").label(CONTROL_PLANE, "");
    let both = node("both").label(MASTER, "").label(CONTROL_PLANE, "");
    let arm = node("arm").label("kubernetes.io/arch", "arm64");
    let beta = node("beta").label(ARCH, "amd64");
    for (spec, nodes, is_safe) in [
        (
            requires(MASTER, "DoesNotExist"),
            vec![old.clone(), node("a")],
            false,
        ),
        (
            requires(MASTER, "DoesNotExist"),
            vec![new.clone(), node("a")],
            false,
        ),
        (
            requires(MASTER, "DoesNotExist"),
            vec![both.clone(), node("a")],
            true,
        ),
        (requires(MASTER, "DoesNotExist"), vec![], false),
        (requires(MASTER, "Exists"), vec![old, both], false),
        (requires(MASTER, "Exists"), vec![new], true),
        (requires(MASTER, "Exists"), vec![], false),
        (
            requires(ARCH, "NotIn, values: [arm64]"),
            vec![arm.clone(), node("a")],
            false,
        ),
        (
            requires(ARCH, "In, values: [amd64]"),
            vec![arm.clone(), beta.clone()],
            true,
        ),
        (requires(ARCH, "In, values: [amd64]"), vec![], true),
        (apart.clone(), vec![node("a"), arm.clone()], false),
        (apart, vec![beta], true),
    ] {
        let text = deployment("web").spec(&spec).to_string();
        let sandbox = Sandbox::new();
        let flags = if nodes.is_empty() {
            ""
        } else {
            "--nodes nodes.json"
        };
        let nodes = snapshot(nodes);
        sandbox.write("web.yaml", &text).write("nodes.json", &nodes);
        sandbox.run(&format!("web.yaml --fix {flags}"));
        assert_eq!(sandbox.read("web.yaml") != text, is_safe, "{spec}\n{nodes}");
        sandbox.run(&format!("web.yaml --fix --unsafe-fixes {flags}"));
        assert_ne!(sandbox.read("web.yaml"), text, "{spec}\n{nodes}");
    }
}

#[test]
fn a_fix_may_uncover_a_fault_and_may_not_strand_another_workload() {
    let sandbox = Sandbox::new();
    sandbox.write("nodes.json", snapshot([node("a").label("rack", "1")]));
    let web = deployment("web").spec("nodeSelector: {rack: 2}");
    sandbox
        .write("web.yaml", web)
        .run("web.yaml --nodes nodes.json --fix")
        .says("Fixed 1 finding")
        .prints("unsatisfiable-node-selector");

    let web = deployment("web").spec("nodeSelector: {rack: 1}");
    let both = format!(
        "{}{}",
        web.requests("cpu: 3500m"),
        deployment("api").requests("cpu: 1")
    );
    sandbox
        .write("web.yaml", both)
        .run("web.yaml --nodes nodes.json --fix")
        .says("a verdict worse");
}
