//! No secret is shown, or left about.

use crate::base::git;
use crate::common::{Sandbox, deployment, node, snapshot};

const PASSWORD: &str = "hunter2xyz";
const CHART: &str = "{apiVersion: v2, name: web, version: 1.0.0}";

/// Runs every format that shows text of the files, twice for the cache's sake. Returns the human one.
#[track_caller]
fn keeps_the_password(sandbox: &Sandbox, arguments: &str) -> String {
    let mut human = String::new();
    for format in ["json", "html", "markdown", "sarif", "human"] {
        let run = sandbox.run(&format!("{arguments} --verbose --format {format}"));
        assert!(run.code < 2, "{}", run.stderr);
        let said = run.stdout + &run.stderr;
        assert!(!said.contains(&PASSWORD[..7]), "{said}");
        human = said;
    }
    human
}

fn chart(values: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox
        .write("nodes.json", snapshot([node("a")]))
        .write("chart/Chart.yaml", CHART)
        .write(
            "chart/templates/web.yaml",
            deployment("web").requests("cpu: {{ .Values.cores }} "),
        )
        .write("values.yaml", values.replace("PASSWORD", PASSWORD));
    sandbox
}

#[test]
#[ignore = "needs helm"]
fn a_frame_shows_the_value_and_not_those_beside_it() {
    for values in [
        "password: PASSWORD\ncores: 500",
        "account: PASSWORD\ncores: 500",
        "reports:\n  dsn: PASSWORD\ncores: 500",
        "dsn: 'postgres://app:PASSWORD@db'\ncores: 500",
        "key: |\n  PASSWORD\ncores: 500",
        "# old: PASSWORD\ncores: 500 # dsn=PASSWORD",
        "{auth: [PASSWORD], cores: 500, pin: PASSWORD}",
        &format!(
            "{{\"pad\": \"{}\", \"a\": \"PASSWORD\", \"cores\": 500, \"b\": \"PASSWORD\"}}",
            "x".repeat(200)
        ),
    ] {
        let human = keeps_the_password(
            &chart(values),
            "chart --values values.yaml --nodes nodes.json",
        );
        assert!(
            human.contains("cores: 500") || human.contains("\"cores\": 500"),
            "{human}"
        );
    }
}

#[test]
fn a_frame_hides_a_variable_above_a_field_and_shows_a_scheduling_field() {
    let sandbox = Sandbox::new();
    let web = deployment("web")
        .spec("nodeSelector:\n  kubernetes.io/os: linux\n  disk: ssd")
        .to_string();
    let env = format!(
        "        env:\n        - name: PIN\n          value: {PASSWORD}\n        resourcs: {{}}\n"
    );
    sandbox
        .write("nodes.json", snapshot([node("a")]))
        .write("k8s/web.yaml", web)
        .write("k8s/api.yaml", format!("{}{env}", deployment("api")));
    let human = keeps_the_password(&sandbox, "k8s --nodes nodes.json");
    assert!(
        human.contains("value: …") && human.contains("kubernetes.io/os: linux"),
        "{human}"
    );
}

#[test]
fn a_diff_stops_short_of_a_password_and_still_applies() {
    let private = format!("databaseUrl: postgres://shop:{PASSWORD}@db");
    for (between, flags) in [
        ("", "--unidiff-zero"),
        ("serviceAccountName: web\n", "--verbose"),
    ] {
        let web = |fast: &str| {
            let spec = format!("nodeSelector:\n  fast: {fast}\n{between}# {private}");
            deployment("web").spec(&spec).to_string()
        };
        let sandbox = Sandbox::new();
        let run = sandbox.write("web.yaml", web("16")).run("web.yaml --diff");
        assert!(!run.stdout.contains(PASSWORD), "{}", run.stdout);
        assert_eq!(run.stderr.contains("--unidiff-zero"), between.is_empty());
        git(
            sandbox.write("fix.patch", run.stdout),
            &format!("apply {flags} fix.patch"),
        );
        assert_eq!(sandbox.read("web.yaml"), web("\"16\""));
    }
}

#[test]
fn a_parse_error_shows_no_value_of_a_secret() {
    for data in [
        "stringData:\n  a: PASSWORD\n   b: PASSWORD",
        "stringData:\n  a: \"PASSWORD\n",
        "stringData: {a: PASSWORD, b: [PASSWORD}",
        "stringData:\n  a: x\n  PASSWORD\n  b: y",
        "stringData:\n  a: PASSWORD\n\tb: PASSWORD",
    ] {
        let sandbox = Sandbox::new();
        let secret = format!("apiVersion: v1\nkind: Secret\nmetadata: {{name: db}}\n{data}");
        sandbox.write("db.yaml", secret.replace("PASSWORD", PASSWORD));
        assert!(
            keeps_the_password(&sandbox, ".").contains("parse-error"),
            "{data}"
        );
    }
}

#[test]
#[ignore = "needs helm"]
fn helms_complaint_shows_no_value() {
    let arguments = "chart --values values.yaml";
    let sandbox = chart("cores: 1\npin: PASSWORD");
    sandbox.write(
        "chart/values.schema.json",
        r#"{"properties": {"pin": {"pattern": "^[0-9]+$"}}}"#,
    );
    assert!(keeps_the_password(&sandbox, arguments).contains("pin"));
    let sandbox = chart("cores: 1\npin: PASSWORD");
    sandbox.write(
        "chart/templates/check.yaml",
        r#"{{ fail (printf "%s is too weak" .Values.pin) }}"#,
    );
    assert!(keeps_the_password(&sandbox, arguments).contains("is too weak"));
    assert!(
        keeps_the_password(&chart("a: PASSWORD\n  b: PASSWORD"), arguments)
            .contains("does not parse")
    );
}

#[test]
#[ignore = "needs kustomize"]
fn kustomizes_complaint_shows_no_value() {
    for settings in [
        "resources: [nameless.yaml]",
        "secretGenerator: [{name: db, literals: [PASSWORD]}]",
        "resources: [db.yaml]\npatches: [{patch: 'stringData: {a: PASSWORD}'}]",
    ] {
        let sandbox = Sandbox::new();
        let secret = |metadata| {
            format!(
                "apiVersion: v1\nkind: Secret\nmetadata: {metadata}\nstringData: {{a: {PASSWORD}}}"
            )
        };
        sandbox
            .write("nameless.yaml", secret("{}"))
            .write("db.yaml", secret("{name: db}"))
            .write("kustomization.yaml", settings.replace("PASSWORD", PASSWORD));
        assert!(
            keeps_the_password(&sandbox, ".").contains("render-failed"),
            "{settings}"
        );
    }
}

#[test]
#[cfg(unix)]
fn a_scratch_folder_is_the_users_alone_and_goes_with_any_signal() {
    use std::os::unix::fs::PermissionsExt;
    use std::process::Stdio;
    use std::time::Duration;
    use std::{env, fs, thread};

    use rustix::process::{Pid, Signal, kill_process};

    for signal in [Signal::HUP, Signal::TERM] {
        let sandbox = chart("password: PASSWORD");
        let started = sandbox.path("started");
        sandbox.write(
            "bin/helm",
            format!("#!/bin/sh\ntouch {started:?} \"$TMPDIR/own\"\nsleep 30\n"),
        );
        fs::set_permissions(sandbox.path("bin/helm"), PermissionsExt::from_mode(0o755)).unwrap();
        fs::create_dir(sandbox.path("tmp")).unwrap();
        let mut afflint = sandbox
            .command("chart --values values.yaml --no-cache")
            .env(
                "PATH",
                format!(
                    "{}:{}",
                    sandbox.path("bin").display(),
                    env::var("PATH").unwrap()
                ),
            )
            .env("TMPDIR", sandbox.path("tmp"))
            .stdout(Stdio::null())
            .spawn()
            .unwrap();
        while !started.exists() {
            assert!(afflint.try_wait().unwrap().is_none());
            thread::sleep(Duration::from_millis(10));
        }
        let modes = || -> Vec<_> {
            let entries = fs::read_dir(sandbox.path("tmp")).unwrap().flatten();
            entries
                .map(|it| it.metadata().unwrap().permissions().mode() & 0o777)
                .collect()
        };
        assert_eq!(modes(), [0o700]);
        kill_process(Pid::from_child(&afflint), signal).unwrap();
        afflint.wait().unwrap();
        assert!(modes().is_empty());
    }
}
