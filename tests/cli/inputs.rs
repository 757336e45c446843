//! Which files are read, in what encodings, and within what limits.

use serde_json::json;

use crate::common::{Run, Sandbox, deployment, node, snapshot};

/// Its one finding is on line 14, in column 28.
fn faulty() -> String {
    deployment("web")
        .spec("nodeSelector: {a: b, fast: yes} # 日本")
        .to_string()
}

pub fn utf16(text: &str, bytes_of: fn(u16) -> [u8; 2]) -> Vec<u8> {
    format!("\u{feff}{text}")
        .encode_utf16()
        .flat_map(bytes_of)
        .collect()
}

fn files(run: &Run) -> Vec<String> {
    run.findings()
        .into_iter()
        .map(|finding| finding.file)
        .collect()
}

#[test]
fn a_file_reads_the_same_however_it_was_saved() {
    let windows = faulty().replace('\n', "\r\n");
    let forms = [
        faulty().into_bytes(),
        format!("\u{feff}{windows}").into_bytes(),
        utf16(&windows, u16::to_le_bytes),
        utf16(&faulty(), u16::to_be_bytes),
        [faulty().as_bytes(), b"# caf\xe9\n"].concat(),
    ];
    for bytes in forms {
        let finding = Sandbox::new()
            .write_bytes("WEB.YML", bytes)
            .json(".")
            .exits(1)
            .finding("invalid-constraint");
        assert_eq!(
            (finding.file.as_str(), finding.line, finding.column),
            ("WEB.YML", 14, 28)
        );
    }
}

#[test]
fn a_broken_document_does_not_hide_the_others() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "all.yaml",
        format!("kind: Service\nspec: a: b\n{}", deployment("web")),
    );
    let run = sandbox.json("all.yaml").exits(1);
    assert_eq!(run.finding("parse-error").line, 2);
    run.workload("Deployment/default/web");
}

#[test]
fn standard_input_and_named_files_need_no_extension() {
    let sandbox = Sandbox::new();
    assert_eq!(
        files(&sandbox.pipe(faulty(), "- --format json")),
        ["<stdin>"]
    );
    assert_eq!(
        files(&sandbox.write("web.txt", faulty()).json("web.txt ./web.txt")),
        ["web.txt"]
    );
    sandbox.pipe("a: b: c", "-").exits(1).prints("parse-error");
    sandbox.run("absent").exits(2).says("absent");
}

#[test]
fn ignored_hidden_and_excluded_paths_are_read_only_when_named() {
    let sandbox = Sandbox::new();
    sandbox
        .write(".git/HEAD", "")
        .write(".gitignore", "build/\n*.gen.yaml\n")
        .write("k8s/.gitignore", "!kept.gen.yaml");
    for name in [
        "k8s/build/a.yaml",
        "k8s/b.gen.yaml",
        "k8s/kept.gen.yaml",
        "k8s/.old/c.yaml",
        "k8s/vendor/d.yaml",
    ] {
        sandbox.write(name, faulty());
    }
    assert_eq!(
        files(&sandbox.json("k8s --exclude vendor")),
        ["k8s/kept.gen.yaml"]
    );
    assert_eq!(
        files(&sandbox.json("k8s/build k8s/.old")),
        ["k8s/.old/c.yaml", "k8s/build/a.yaml"]
    );
}

#[cfg(unix)]
#[test]
fn links_are_followed_once() {
    let sandbox = Sandbox::new();
    sandbox
        .write("k8s/web.yaml", faulty())
        .write("elsewhere/api.yaml", faulty())
        .write("beside.yaml", faulty());
    let links = [
        (".", "self"),
        ("..", "up"),
        ("web.yaml", "a.yaml"),
        ("../elsewhere", "more"),
        ("b.yaml", "b.yaml"),
    ];
    for (target, link) in links {
        std::os::unix::fs::symlink(target, sandbox.path("k8s").join(link)).unwrap();
    }
    assert_eq!(
        files(&sandbox.json("k8s").prints("unreadable")),
        ["k8s/more/api.yaml", "k8s/web.yaml"]
    );
}

#[test]
fn a_snapshot_among_the_manifests_is_not_linted() {
    let sandbox = Sandbox::new();
    let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "running"}});
    sandbox.write(
        "cluster.json",
        crate::common::snapshot([crate::common::node("a").into(), pod]),
    );
    sandbox
        .run(".")
        .exits(0)
        .prints("1 cluster snapshot")
        .says("no workload found");
}

#[test]
fn input_past_a_limit_is_refused_by_name() {
    let sandbox = Sandbox::new();
    sandbox
        .write(
            "deep.yaml",
            format!("kind: Pod\nspec: {}", "[".repeat(10_000)),
        )
        .write("huge.yaml", faulty());
    std::fs::File::options()
        .write(true)
        .open(sandbox.path("huge.yaml"))
        .unwrap()
        .set_len(1 << 28)
        .unwrap();
    sandbox
        .run(". --format short")
        .exits(1)
        .prints("limit of 200 levels")
        .prints("limit of 128 MiB");
}

#[test]
fn only_a_kind_at_the_top_makes_a_file_kubernetes() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "review.json",
        r#"{"request": {"apiVersion": "v1", "kind": "Pod"}}"#,
    );
    sandbox.write("targets.yaml", "- name: web\n  kind: Deployment\n");
    sandbox.run(".").exits(0).prints("2 not Kubernetes");
    sandbox.write(
        "pod.json",
        "// why\n{\n  \"apiVersion\": \"v1\",\n  \"kind\": \"Pod\"\n}\n",
    );
    sandbox.write("service.json", r#"{"kind": "Service"}"#);
    assert_eq!(
        files(&sandbox.json(".").exits(1)),
        ["pod.json", "service.json"]
    );
}

#[test]
fn absurd_numbers_get_a_finding_with_or_without_a_snapshot() {
    let sandbox = Sandbox::new();
    sandbox.write("nodes.json", snapshot([node("a")]));
    for manifest in [
        deployment("a").replicas(2_000_000_000),
        deployment("a").requests("cpu: 1e999999999"),
    ] {
        sandbox.write("app.yaml", manifest);
        assert_eq!(
            sandbox.json("app.yaml").verdicts(),
            ["warning[insufficient-resources]"]
        );
        assert_eq!(
            sandbox.json("app.yaml --nodes nodes.json").verdicts(),
            ["error[insufficient-resources]"]
        );
    }
}

#[test]
fn wide_text_without_a_mark_is_refused_by_name() {
    let utf32: Vec<_> = format!("\u{feff}{}", faulty())
        .chars()
        .flat_map(|c| u32::from(c).to_le_bytes())
        .collect();
    let unmarked = |order| utf16(&faulty(), order).split_off(2);
    for bytes in [
        unmarked(u16::to_le_bytes),
        unmarked(u16::to_be_bytes),
        utf32,
    ] {
        let sandbox = Sandbox::new();
        let finding = sandbox
            .write_bytes("web.yaml", bytes)
            .json(".")
            .exits(1)
            .finding("parse-error");
        assert!(
            finding.file == "web.yaml" && finding.message.contains("save it as UTF-8"),
            "{finding:?}"
        );
        sandbox
            .write("api.yaml", deployment("api"))
            .run("api.yaml --nodes web.yaml")
            .exits(2)
            .says("save it as UTF-8");
    }
}

#[test]
fn words_in_a_path_decide_nothing() {
    let without_selector = deployment("web")
        .to_string()
        .replace("  selector:\n    matchLabels: {app: web}\n", "");
    let sandbox = Sandbox::new();
    sandbox.write("patches/web-patch.yaml", without_selector);
    sandbox.write(
        "values/api.yaml",
        format!("{}---\nkind: Service\n", deployment("api")),
    );
    sandbox.write(
        "settings/prod.yaml",
        "kind: DaemonSet\nimage: example/main\n",
    );
    assert_eq!(
        files(&sandbox.json(".").exits(1)),
        ["patches/web-patch.yaml", "values/api.yaml"]
    );
}

#[test]
fn words_in_a_long_list_do_not_make_it_a_snapshot() {
    let text = format!(
        "kubeletVersion allocatable\nkind: Node\n{}",
        "x".repeat(1 << 20)
    );
    let notes = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "notes"}, "data": {"a": text}});
    let spec = json!({"containers": [{"name": "a", "image": "a"}]});
    let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "web"}, "spec": spec});
    let sandbox = Sandbox::new();
    sandbox.write("json/all.json", snapshot([notes.clone(), pod.clone()]));
    sandbox.write(
        "yaml/all.yaml",
        format!("apiVersion: v1\nkind: List\nitems:\n- {notes}\n- {pod}\n"),
    );
    for folder in ["json", "yaml"] {
        sandbox.json(folder).workload("Pod/default/web");
    }
    sandbox
        .write("json/all.json", snapshot([notes, pod, node("a").into()]))
        .run("json")
        .prints("1 cluster snapshot");
}

#[test]
fn a_forgotten_separator_beside_a_definition_is_noticed() {
    let definition = format!(
        "apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\n#{:2000}\n",
        ""
    );
    let web = deployment("web").to_string().replace("---\n", "");
    let sandbox = Sandbox::new();
    sandbox
        .write("all.yaml", &definition)
        .run(".")
        .exits(0)
        .prints("1 CRD definition");
    sandbox
        .write("all.yaml", format!("{definition}{web}"))
        .json(".")
        .workload("Deployment/default/web");
    sandbox
        .write("all.yaml", format!("{web}{definition}"))
        .run(".")
        .exits(1)
        .prints("put `---` between");
}

#[test]
fn an_array_of_objects_is_refused_and_one_of_references_is_not() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "objects.yaml",
        "- {apiVersion: v1, kind: Service, metadata: {name: web}}\n",
    );
    sandbox.write(
        "references.yaml",
        "- {apiVersion: v1, kind: Service, name: web}\n",
    );
    assert_eq!(files(&sandbox.json(".").exits(1)), ["objects.yaml"]);
}

#[test]
fn every_line_break_of_yaml_ends_a_comment_and_may_be_quoted() {
    for line_break in ['\u{85}', '\u{2028}', '\u{2029}'] {
        let web = deployment("web").metadata(&format!("annotations: {{note: \"a{line_break}b\"}}"));
        let sandbox = Sandbox::new();
        sandbox.write(
            "web.yaml",
            web.spec(&format!(
                "# why{line_break}      nodeSelector: {{fast: yes}}"
            )),
        );
        assert_eq!(sandbox.json(".").verdicts(), ["error[invalid-constraint]"]);
    }
}

#[test]
fn a_slip_from_pasting_is_named_in_a_manifest_a_snapshot_and_the_config() {
    let slips = [
        ("```yaml\napiVersion: v1\nkind: List\n```\n", "backticks"),
        (
            "// saved\n{\n  \"apiVersion\": \"v1\",\n  \"kind\": \"List\"\n}\n",
            "`//` comment",
        ),
        (
            "items:\u{a0}[]\napiVersion: v1\nkind: List\n",
            "no-break space",
        ),
        ("paths:\n\t- a\nkind: List\n", "not tabs"),
    ];
    for (text, cause) in slips {
        let sandbox = Sandbox::new();
        sandbox
            .write("web.yaml", deployment("web"))
            .write("pasted.yaml", text);
        sandbox.run("pasted.yaml").exits(1).prints(cause);
        sandbox
            .run("web.yaml --nodes pasted.yaml")
            .exits(2)
            .says(cause);
        sandbox
            .run("web.yaml --config pasted.yaml")
            .exits(2)
            .says(cause);
    }
}
