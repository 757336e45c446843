//! Nothing in a repository grants itself access: to files, programs, the network or a cluster.

use std::fs;
use std::io::ErrorKind;
use std::net::TcpListener;
use std::os::unix::fs::symlink;

use crate::base::{commit, git};
use crate::common::{Run, Sandbox, deployment, node, snapshot};

const CHART: &str = "{apiVersion: v2, name: web, version: 1.0.0}";
/// Stands in every file outside the repository, and must reach no output.
const PRIVATE: &str = "private-word";

/// A repository, and a folder outside it.
struct Machine {
    repository: Sandbox,
    outside: Sandbox,
}

impl Machine {
    fn new() -> Self {
        let machine = Self {
            repository: Sandbox::new(),
            outside: Sandbox::new(),
        };
        git(&machine.repository, "init -q -b main");
        machine
            .repository
            .write("nodes.json", snapshot([node("a")]));
        machine
            .outside
            .write("web.yaml", selecting(PRIVATE))
            .write("values.yaml", format!("pool: {PRIVATE}"))
            .write("word", PRIVATE);
        machine
    }

    /// The way from the repository's top to a path outside it.
    fn way_to(&self, name: &str) -> String {
        let folder = self.outside.path("");
        format!(
            "../{}/{name}",
            folder.file_name().unwrap().to_str().unwrap()
        )
    }

    fn link(&self, name: &str, outside: &str) {
        let link = self.repository.path(name);
        fs::create_dir_all(link.parent().unwrap()).unwrap();
        symlink(self.outside.path(outside), link).unwrap();
    }

    /// The run shows nothing from outside and says which flag would let it, and with that flag it does.
    #[track_caller]
    fn needs_allow_path(&self, arguments: &str) {
        let refused = self.repository.run(&format!("{arguments} --verbose"));
        let said = format!("{}{}", refused.stdout, refused.stderr);
        assert!(
            !said.contains(PRIVATE) && said.contains("--allow-path"),
            "{said}"
        );
        let allowed = format!("{arguments} --allow-path {}", self.way_to(""));
        self.repository.run(&allowed).exits(1).prints(PRIVATE);
        let again = self.repository.run(arguments);
        assert!(
            !again.stdout.contains(PRIVATE),
            "the cache gave it away:\n{}",
            again.stdout
        );
    }
}

fn selecting(pool: &str) -> String {
    deployment("web")
        .spec(&format!("nodeSelector: {{pool: {pool} }}"))
        .to_string()
}

#[test]
fn a_linked_manifest_or_folder_stays_unread() {
    for (name, outside) in [("k8s/web.yaml", "web.yaml"), ("k8s/more", "")] {
        let machine = Machine::new();
        machine.link(name, outside);
        machine.needs_allow_path("k8s --nodes nodes.json");
    }
}

#[test]
fn a_link_into_dot_git_stays_unread() {
    let machine = Machine::new();
    let repository = machine.repository.write(".git/token", selecting(PRIVATE));
    symlink(".git/token", repository.path("web.yaml")).unwrap();
    let run = repository.json(". --nodes nodes.json");
    assert_eq!(run.verdicts(), ["warning[not-checked]"]);
}

#[test]
fn a_named_path_needs_no_flag_unless_a_committed_link_chose_it() {
    let machine = Machine::new();
    let named = format!("{} --nodes nodes.json", machine.way_to("web.yaml"));
    machine.repository.run(&named).exits(1).prints(PRIVATE);
    machine.link("k8s", "");
    machine
        .repository
        .run("k8s --nodes nodes.json")
        .exits(1)
        .prints(PRIVATE);
    commit(&machine.repository);
    machine.needs_allow_path("k8s --nodes nodes.json");
}

#[test]
fn a_config_names_no_path_outside() {
    let machine = Machine::new();
    let config = format!(
        "{{nodes: nodes.json, paths: {}}}",
        machine.way_to("web.yaml")
    );
    machine.repository.write(".afflint.yaml", config);
    machine.needs_allow_path("");
    for key in ["nodes", "baseline", "values"] {
        machine.repository.write(
            ".afflint.yaml",
            format!("{key}: {}", machine.way_to("word")),
        );
        let run = machine.repository.run("").exits(2).says("--allow-path");
        assert!(!run.stderr.contains(PRIVATE));
    }
    fs::remove_file(machine.repository.path(".afflint.yaml")).unwrap();
    machine.link(".afflint.yaml", "word");
    let run = machine.repository.run(".").exits(2).says("--allow-path");
    assert!(!run.stderr.contains(PRIVATE));
}

#[test]
#[ignore = "needs helm"]
fn a_chart_reads_nothing_outside() {
    let machine = Machine::new();
    machine.repository.write("chart/Chart.yaml", CHART).write(
        "chart/templates/web.yaml",
        selecting(r#"{{ .Files.Get "word" }}"#),
    );
    machine.link("chart/word", "word");
    machine.needs_allow_path("chart --nodes nodes.json");

    let machine = Machine::new();
    machine
        .repository
        .write("chart/Chart.yaml", CHART)
        .write("chart/templates/web.yaml", selecting("{{ .Values.pool }}"))
        .write(
            ".afflint.yaml",
            format!("values: {}", machine.way_to("values.yaml")),
        );
    machine.needs_allow_path("chart --nodes nodes.json");
}

#[test]
#[ignore = "needs helm"]
fn sources_map_no_folder_outside() {
    let machine = Machine::new();
    machine
        .outside
        .write("web/Chart.yaml", CHART)
        .write("web/templates/web.yaml", selecting(PRIVATE));
    let source = "{repoURL: 'https://charts.example.com', chart: web, targetRevision: 1.0.0}";
    let application = format!(
        "apiVersion: argoproj.io/v1alpha1\nkind: Application\nmetadata: {{name: web}}\nspec: {{source: {source}}}"
    );
    let config = format!(
        "sources: {{'https://charts.example.com': {}}}",
        machine.way_to("")
    );
    machine
        .repository
        .write("app.yaml", application)
        .write(".afflint.yaml", config);
    machine.needs_allow_path(". --nodes nodes.json");
}

#[test]
#[ignore = "needs kustomize"]
fn a_kustomization_reads_nothing_outside() {
    let replacement = "replacements: [{source: {kind: ConfigMap, fieldPath: data.word}, \
        targets: [{select: {kind: Deployment}, fieldPaths: [spec.template.spec.nodeSelector.pool]}]}]";
    let generator =
        "{apiVersion: builtin, kind: ConfigMapGenerator, metadata: {name: c}, files: [OUT/word]}";
    for settings in [
        "resources: [OUT/web.yaml]".to_owned(),
        "resources: [OUT/base]".to_owned(),
        format!(
            "resources: [../own.yaml]\nconfigMapGenerator: [{{name: c, files: [OUT/word]}}]\n{replacement}"
        ),
        format!(
            "resources: [../own.yaml]\nconfigMapGenerator: [{{name: c, fileſ: ['word=OUT/word']}}]\n{replacement}"
        ),
        format!("resources: [../own.yaml]\ngenerators: ['{generator}']\n{replacement}"),
    ] {
        let machine = Machine::new();
        machine
            .outside
            .write("base/web.yaml", selecting(PRIVATE))
            .write("base/kustomization.yaml", "resources: [web.yaml]");
        let settings = settings.replace("OUT/", &format!("../{}", machine.way_to("")));
        machine
            .repository
            .write("own.yaml", selecting("x"))
            .write("k8s/kustomization.yaml", settings);
        machine.needs_allow_path("k8s --nodes nodes.json");
    }
}

#[test]
#[ignore = "needs kustomize"]
fn no_spelling_of_a_url_reaches_the_network() {
    use base64::Engine;
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    server.set_nonblocking(true).unwrap();
    let url = format!("http://{}/x.yaml", server.local_addr().unwrap());
    let encoded = base64::engine::general_purpose::STANDARD.encode(&url);
    let patcher = format!(
        "{{apiVersion: builtin, kind: PatchTransformer, metadata: {{name: p}}, path: \"{url}\"}}"
    );
    for settings in [
        format!("RESOURCES: ['{url}']"),
        format!("reſources: ['{url}']"),
        format!("resources: []\nResources: ['{url}']"),
        format!("resources: [!!binary {encoded}]"),
        format!("resources: [web.yaml]\npatches: [{{path: !!binary {encoded} }}]"),
        format!("resources: [web.yaml]\npatchesStrategicMerge: ['{url}?a: b']"),
        format!("configMapGenerator: [{{name: c, files: ['a/b={url}']}}]"),
        format!("resources: [web.yaml]\ntransformers: ['{patcher}']"),
        "resources: [web.yaml]\ntransformers: [plugins]".to_owned(),
    ] {
        let sandbox = Sandbox::new();
        let patch = format!("[{{\"op\": \"add\", \"path\": \"/path\", \"value\": \"{url}\"}}]");
        sandbox
            .write("k8s/kustomization.yaml", &settings)
            .write("k8s/web.yaml", deployment("web"))
            .write(
                "k8s/plugins/p.yaml",
                "{apiVersion: builtin, kind: PatchTransformer, metadata: {name: p}}",
            )
            .write(
                "k8s/plugins/kustomization.yaml",
                format!(
                    "resources: [p.yaml]\npatches: [{{target: {{name: p}}, patch: '{patch}'}}]"
                ),
            );
        let run = sandbox.json("k8s --render-timeout 5");
        assert_eq!(
            server.accept().unwrap_err().kind(),
            ErrorKind::WouldBlock,
            "{settings}"
        );
        run.finding("render-failed");
    }
}

#[test]
#[ignore = "needs kustomize"]
fn the_cache_sees_an_edit_whatever_the_files_name() {
    let sandbox = Sandbox::new();
    let patch = |replicas| {
        format!(
            "apiVersion: apps/v1\nkind: Deployment\nmetadata: {{name: web}}\nspec: {{replicas: {replicas}}}"
        )
    };
    sandbox.write("k8s/web.yaml", deployment("web")).write(
        "k8s/kustomization.yaml",
        "resources: [web.yaml]\npatches: [{path: env=prod/p.yaml}]",
    );
    for replicas in [2, 3] {
        let run = sandbox
            .write("k8s/env=prod/p.yaml", patch(replicas))
            .json("k8s");
        assert_eq!(run.workload("Deployment/default/web")["replicas"], replicas);
    }
}

#[test]
#[ignore = "needs kustomize"]
fn a_hooks_variables_do_not_reach_the_git_that_kustomize_runs() {
    let machine = Machine::new();
    commit(
        machine
            .outside
            .write("kustomization.yaml", "resources: [web.yaml]"),
    );
    let remote = format!(
        "resources: ['file://{}']",
        machine.outside.path("").display()
    );
    let repository = machine.repository.write("k8s/kustomization.yaml", remote);
    commit(repository);
    let state = || {
        (
            repository.read(".git/config"),
            fs::read(repository.path(".git/index")).unwrap(),
        )
    };
    let before = state();
    let mut command = repository.command(&format!(
        "k8s --allow-network --allow-path {}",
        machine.way_to("")
    ));
    command
        .env("GIT_DIR", repository.path(".git"))
        .env("GIT_INDEX_FILE", repository.path(".git/index"));
    Run::of(&mut command).exits(0).prints("Checked 1 workload");
    assert_eq!(state(), before);
    machine.needs_allow_path("k8s --allow-network --nodes nodes.json");
}

#[test]
fn a_folder_that_looks_like_a_repository_has_no_say_in_git() {
    let sandbox = Sandbox::new();
    let marker = sandbox.path("ran");
    commit(sandbox.write("k8s/web.yaml", deployment("web")));
    let head = git(&sandbox, "rev-parse HEAD");
    let config = format!(
        "[core]\nrepositoryformatversion = 0\nbare = false\nworktree = .\nfsmonitor = \"touch {} #\"\n",
        marker.display()
    );
    sandbox
        .write("k8s/HEAD", &head)
        .write("k8s/config", config)
        .write("k8s/refs/heads/main", &head)
        .write("k8s/objects/info/alternates", "../../.git/objects");
    sandbox
        .run("k8s --base main")
        .exits(0)
        .prints("No new problems");
    assert!(!marker.exists());
}

#[test]
fn nothing_is_written_through_a_link_in_the_repository() {
    let machine = Machine::new();
    let repository = machine.repository.write("k8s/web.yaml", deployment("web"));
    machine.link("report.md", "word");
    machine.link("out", "");
    symlink(
        "k8s/notes.txt",
        repository.write("k8s/notes.txt", "mine").path("own.md"),
    )
    .unwrap();
    commit(repository);
    for flag in [
        "--format markdown=report.md",
        "-o out/word",
        "--write-baseline out/new.json",
        "-o own.md",
    ] {
        repository.run(&format!("k8s {flag}")).exits(2);
    }
    assert_eq!(machine.outside.read("word"), PRIVATE);
    assert_eq!(repository.read("k8s/notes.txt"), "mine");
    assert!(!machine.outside.path("new.json").exists());
}

#[test]
#[cfg(feature = "live")]
fn a_configs_context_is_asked_only_with_live() {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = server.local_addr().unwrap();
    let sandbox = Sandbox::new();
    let kubeconfig = format!(
        "{{apiVersion: v1, kind: Config, clusters: [{{name: c, cluster: {{server: 'http://{address}'}}}}], \
         contexts: [{{name: prod, context: {{cluster: c}}}}]}}"
    );
    sandbox
        .write("kubeconfig", kubeconfig)
        .write("nodes.json", snapshot([node("a")]))
        .write("k8s/web.yaml", deployment("web"))
        .write(
            ".afflint.yaml",
            "paths: k8s\ntargets: [{name: prod, context: prod}, {name: test, nodes: nodes.json}]",
        );
    let run = |arguments| {
        Run::of(
            sandbox
                .command(arguments)
                .env("KUBECONFIG", sandbox.path("kubeconfig")),
        )
    };
    run("").exits(2).says("pass --live");
    // The flag lets contexts be asked, and leaves a target its snapshot.
    run("--live --target test")
        .exits(0)
        .prints("against 1 node");
    server.set_nonblocking(true).unwrap();
    assert_eq!(server.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
}

#[test]
#[ignore = "needs helm and helmfile"]
fn no_hook_of_a_helmfile_runs() {
    let releases = "releases:\n- name: web\n  chart: ./chart\n";
    let hook = "command: touch\n    args: [MARKER]\n";
    let is_checked = |file: &str, text: String| {
        let machine = Machine::new();
        let marker = machine.outside.path("ran");
        let text = text.replace("MARKER", marker.to_str().unwrap());
        let armed = format!(
            "hooks: [{{events: [prepare], command: touch, args: [{}]}}]\n",
            marker.display()
        );
        machine.outside.write(
            "helmfile.yaml",
            format!("{armed}releases: [{{name: x, chart: a/b}}]"),
        );
        machine
            .repository
            .write("chart/Chart.yaml", CHART)
            .write("chart/templates/web.yaml", deployment("web"))
            .write("hooks.yaml", armed)
            .write(
                file,
                text.replace("OUTSIDE", machine.outside.path("").to_str().unwrap()),
            );
        let run = machine
            .repository
            .json(&format!("{file} --allow-plugins"))
            .exits(0);
        assert!(!marker.exists(), "{text}");
        let is_checked = run.report()["workloads"].as_array().unwrap().len() == 1;
        assert_eq!(run.verdicts().is_empty(), is_checked, "{}", run.stdout);
        assert!(
            is_checked || run.finding("not-checked").message.contains("hooks"),
            "{}",
            run.stdout
        );
        is_checked
    };
    let plain = "helmfile.yaml";
    let templated = "helmfile.yaml.gotmpl";
    assert!(is_checked(
        plain,
        format!("{releases}hooks:\n  - events: [\"prepare\"]\n    {hook}")
    ));
    assert!(is_checked(
        plain,
        format!("{releases}  hooks:\n  - events:\n    - prepare\n    - cleanup\n    {hook}")
    ));
    assert!(is_checked(
        plain,
        format!("bases: [hooks.yaml]\n---\n{releases}")
    ));
    assert!(is_checked(
        templated,
        format!(
            "{releases}{{{{ if true }}}}\nhooks:\n  - events: [cleanup]\n    {hook}{{{{ end }}}}"
        )
    ));
    assert!(!is_checked(
        templated,
        format!("{releases}hooks:\n  - events: [{{{{ print \"pre\" \"pare\" }}}}]\n    {hook}")
    ));
    assert!(!is_checked(
        plain,
        format!("{releases}hooks:\n  - events: [\"\\x70repare\"]\n    {hook}")
    ));
    assert!(!is_checked(
        plain,
        format!("helmfiles: [OUTSIDE/helmfile.yaml]\n{releases}")
    ));
}

#[test]
#[ignore = "needs helm and kustomize"]
fn with_plugins_a_kustomization_finds_its_charts_and_scripts() {
    use std::os::unix::fs::PermissionsExt;
    let sandbox = Sandbox::new();
    let function = "{apiVersion: example.com/v1, kind: Maker, metadata: {name: m, annotations: \
        {config.kubernetes.io/function: 'exec: {path: ../../bin/make.sh}'}}}";
    let settings = "helmGlobals: {chartHome: ../../charts}\nhelmCharts: [{name: web, releaseName: web}]\ngenerators: [make.yaml]";
    sandbox
        .write("charts/web/Chart.yaml", CHART)
        .write("charts/web/values.yaml", "{}")
        .write("charts/web/templates/web.yaml", deployment("web"))
        .write(
            "bin/make.sh",
            format!("#!/bin/sh\ncat <<END\n{}END\n", deployment("made")),
        )
        .write("k8s/prod/make.yaml", function)
        .write("k8s/prod/kustomization.yaml", settings);
    fs::set_permissions(
        sandbox.path("bin/make.sh"),
        PermissionsExt::from_mode(0o755),
    )
    .unwrap();
    sandbox
        .run("k8s --allow-plugins")
        .exits(0)
        .prints("Checked 2 workloads");
}

#[test]
#[ignore = "needs helm and helmfile"]
fn helmfile_asks_no_registry() {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    server.set_nonblocking(true).unwrap();
    let host = server.local_addr().unwrap();
    let helmfile = format!(
        "repositories: [{{name: own, url: '{host}/charts', oci: true}}]\n\
         releases: [{{name: a, chart: own/a, version: 1.0.0}}, {{name: b, chart: 'oci://{host}/b', version: 1.0.0}}]"
    );
    let sandbox = Sandbox::new();
    let run = sandbox
        .write("helmfile.yaml", helmfile)
        .json(". --allow-plugins --render-timeout 20");
    assert_eq!(server.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
    assert_eq!(run.report()["summary"]["notChecked"], 2);
    assert!(
        run.finding("not-checked")
            .message
            .contains(&format!("oci://{host}/"))
    );
}
