//! The files that a run writes, and what it leaves behind when it fails or is interrupted.

use crate::common::{Sandbox, deployment};

fn faulty(name: &str) -> String {
    deployment(name)
        .spec("nodeSelector: {fast: yes}")
        .to_string()
}

#[test]
fn no_report_replaces_a_file_that_the_run_reads() {
    let sandbox = Sandbox::new();
    sandbox
        .write("k8s/web.yaml", deployment("web"))
        .write("k8s/notes.json", "{}")
        .write("k8s/values.yaml", "a: 1");
    for name in ["k8s/web.yaml", "k8s/../k8s/notes.json", "k8s/values.yaml"] {
        let before = sandbox.read(name);
        sandbox
            .run(&format!("k8s -o {name}"))
            .exits(2)
            .says("which is an input");
        sandbox
            .run(&format!("k8s --format json={name}"))
            .exits(2)
            .says("which is an input");
        sandbox
            .run(&format!("k8s --write-baseline {name}"))
            .exits(2)
            .says("not a baseline");
        assert_eq!(sandbox.read(name), before);
    }
    sandbox
        .run("k8s --write-baseline new.json -o new.json")
        .exits(2)
        .says("which is an input");
}

#[cfg(feature = "live")]
#[test]
fn no_output_replaces_the_kubeconfig() {
    let sandbox = Sandbox::new();
    sandbox
        .write("web.yaml", deployment("web"))
        .write("config", "kind: Config");
    for command in ["snapshot", "web.yaml"] {
        sandbox
            .run(&format!("{command} --kubeconfig config -o config"))
            .exits(2)
            .says("which is an input");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn no_report_replaces_the_file_behind_standard_input() {
    let sandbox = Sandbox::new();
    let file = std::fs::File::open(
        sandbox
            .write("web.yaml", deployment("web"))
            .path("web.yaml"),
    )
    .unwrap();
    crate::common::Run::of(sandbox.command("- -o web.yaml").stdin(file))
        .exits(2)
        .says("which is an input");
}

#[test]
fn an_earlier_report_among_the_manifests_is_replaced() {
    let sandbox = Sandbox::new();
    sandbox.write("web.yaml", faulty("web"));
    for format in ["human", "json", "sarif", "gitlab", "json"] {
        sandbox
            .run(&format!(". --format {format} -o report.json"))
            .exits(1)
            .says("1 error");
    }
}

#[test]
fn a_format_given_as_the_output_is_a_file_and_gets_a_hint() {
    let sandbox = Sandbox::new();
    sandbox
        .write("web.yaml", deployment("web"))
        .run("web.yaml -o json")
        .exits(0)
        .says("use --format json");
    assert!(sandbox.read("json").contains("Checked 1 workload"));
    assert!(
        !sandbox
            .run("web.yaml -o json --format json")
            .stderr
            .contains("use --format")
    );
}

#[test]
fn sarif_keeps_the_gravest_results_that_github_takes() {
    let fields: String = (0..25).map(|n| format!("  k{n}: 1\n")).collect();
    let broken = (0..1000).map(|n| {
        deployment(&format!("app-{n}"))
            .spec(&format!("nodeSelector:\n{fields}"))
            .to_string()
    });
    let outdated = deployment("api").spec("nodeSelector: {beta.kubernetes.io/os: linux}");
    let sandbox = Sandbox::new();
    sandbox
        .write("a.yaml", outdated)
        .write("b.yaml", broken.collect::<String>());
    let run = sandbox.run(". --format sarif").report()["runs"][0].take();
    let results = run["results"].as_array().unwrap();
    assert_eq!(results.len(), 25_000);
    assert!(results.iter().all(|result| result["level"] == "error"));
    assert!(
        run["invocations"].to_string().contains("1 left out"),
        "{}",
        run["invocations"]
    );
    let keys: Vec<_> = results[0]["partialFingerprints"]
        .as_object()
        .unwrap()
        .keys()
        .collect();
    assert_eq!(keys, ["afflint/v1"]);
}

#[cfg(unix)]
mod unix {
    use std::fs;
    use std::io::{BufRead, BufReader, Read};
    use std::os::unix::fs::{PermissionsExt, symlink};
    use std::os::unix::process::ExitStatusExt;
    use std::process::{Command, Stdio};

    use rustix::process::{Pid, Signal, kill_process};

    use super::faulty;
    use crate::common::{Run, Sandbox, deployment};

    /// Runs where no file may grow past a kilobyte or two, which fails a write as a full disk does.
    fn on_a_full_disk(sandbox: &Sandbox, arguments: &str) -> Run {
        let script = format!("trap '' XFSZ; ulimit -f 2; exec \"$0\" {arguments}");
        Run::of(
            Command::new("sh")
                .args(["-c", &script, env!("CARGO_BIN_EXE_afflint")])
                .current_dir(sandbox.path("")),
        )
    }

    fn count_files(sandbox: &Sandbox, folder: &str) -> usize {
        fs::read_dir(sandbox.path(folder)).unwrap().count()
    }

    #[test]
    fn a_failed_write_leaves_the_earlier_file() {
        let sandbox = Sandbox::new();
        sandbox
            .write("k8s/web.yaml", faulty("web"))
            .run("k8s --write-baseline baseline.json -o report.txt")
            .exits(0);
        let earlier = [sandbox.read("baseline.json"), sandbox.read("report.txt")];
        sandbox.write(
            "k8s/more.yaml",
            (0..30)
                .map(|n| faulty(&format!("app-{n}")))
                .collect::<String>(),
        );
        on_a_full_disk(&sandbox, "k8s --write-baseline baseline.json")
            .exits(2)
            .says("cannot write the baseline");
        on_a_full_disk(&sandbox, "k8s -o report.txt")
            .exits(2)
            .says("cannot write report.txt");
        assert_eq!(
            [sandbox.read("baseline.json"), sandbox.read("report.txt")],
            earlier
        );
        assert_eq!(count_files(&sandbox, ""), 3);
    }

    #[test]
    fn a_failed_fix_names_the_files_changed_before_it() {
        let long = format!("{}#{:5000}\n", faulty("long"), "");
        let sandbox = Sandbox::new();
        sandbox
            .write("a.yaml", faulty("short"))
            .write("b.yaml", &long);
        on_a_full_disk(&sandbox, ". --fix")
            .exits(2)
            .says("cannot fix b.yaml")
            .says("changed before it: a.yaml");
        assert_eq!(
            (sandbox.read("b.yaml"), count_files(&sandbox, "")),
            (long, 2)
        );
    }

    #[test]
    fn a_report_goes_through_a_link_and_to_a_stream() {
        let sandbox = Sandbox::new();
        sandbox.write("web.yaml", deployment("web"));
        symlink("real.txt", sandbox.path("link.txt")).unwrap();
        sandbox.run("web.yaml -o link.txt").exits(0);
        assert!(
            sandbox.path("link.txt").is_symlink()
                && sandbox.read("real.txt").contains("Checked 1 workload")
        );
        let mode = |name| {
            fs::metadata(sandbox.path(name))
                .unwrap()
                .permissions()
                .mode()
        };
        assert_eq!(mode("real.txt"), mode("web.yaml"));
        sandbox
            .run("web.yaml -o /dev/stdout")
            .exits(0)
            .prints("Checked 1 workload");
    }

    /// A helm that hangs, with a child of its own. Both hold a pipe open, which so ends only when both have.
    #[test]
    fn a_signal_or_a_timeout_ends_the_renderer_and_its_children() {
        for signal in [Some(Signal::INT), Some(Signal::TERM), None] {
            let sandbox = Sandbox::new();
            sandbox
                .write(
                    "chart/Chart.yaml",
                    "{apiVersion: v2, name: c, version: 1.0.0}",
                )
                .write("tmp/kept", "");
            sandbox.write(
                "bin/helm",
                "#!/bin/sh\n[ $1 = template ] || exit 1\nexec >pipe\n(echo started; sleep 30; echo survived) &\nwait\n",
            );
            fs::set_permissions(sandbox.path("bin/helm"), PermissionsExt::from_mode(0o755))
                .unwrap();
            assert!(
                Command::new("mkfifo")
                    .arg(sandbox.path("pipe"))
                    .status()
                    .unwrap()
                    .success()
            );
            let mut command = sandbox.command("chart -o report.txt --render-timeout");
            command
                .arg(if signal.is_some() { "60" } else { "2" })
                .env("TMPDIR", sandbox.path("tmp"));
            command.stderr(Stdio::null());
            let mut afflint = command
                .env(
                    "PATH",
                    format!("{}:/usr/bin:/bin", sandbox.path("bin").display()),
                )
                .spawn()
                .unwrap();

            let (mut pipe, mut said) = (
                BufReader::new(fs::File::open(sandbox.path("pipe")).unwrap()),
                String::new(),
            );
            pipe.read_line(&mut said).unwrap();
            if let Some(signal) = signal {
                kill_process(Pid::from_child(&afflint), signal).unwrap();
            }
            assert_eq!(afflint.wait().unwrap().signal(), signal.map(Signal::as_raw));
            pipe.read_to_string(&mut said).unwrap();
            assert_eq!(
                (said.as_str(), count_files(&sandbox, "tmp")),
                ("started\n", 1)
            );
        }
    }
}
