//! The render cache, watched through scripts that log each run of the real tools.

use std::os::unix::fs::PermissionsExt;
use std::{env, fs, thread};

use super::{edit, judged, tree};
use crate::common::{Run, Sandbox};

fn watched() -> Sandbox {
    let sandbox = tree("flux");
    for tool in ["helm", "kustomize"] {
        let real = env::split_paths(&env::var_os("PATH").unwrap())
            .map(|folder| folder.join(tool))
            .find(|it| it.is_file());
        let (log, extra) = (sandbox.path(".tools/log"), sandbox.path(".tools/version"));
        let script = format!(
            "#!/bin/sh\nif [ $1 = version ]; then cat {extra:?}; else echo {tool} >>{log:?}; fi\nexec {:?} \"$@\"\n",
            real.unwrap()
        );
        sandbox
            .write(&format!(".tools/{tool}"), script)
            .write(".tools/version", "");
        fs::set_permissions(
            sandbox.path(&format!(".tools/{tool}")),
            PermissionsExt::from_mode(0o755),
        )
        .unwrap();
    }
    sandbox
}

/// A run on the staging cluster, and the tools that rendered for it.
fn run(sandbox: &Sandbox, flags: &str) -> (Run, String) {
    let path = format!(
        "{}:{}",
        sandbox.path(".tools").display(),
        env::var("PATH").unwrap()
    );
    let mut command = sandbox.write(".tools/log", "").command(&format!(
        "clusters/staging --no-config --format json {flags}"
    ));
    (
        Run::of(command.env("PATH", path)),
        sandbox.read(".tools/log").replace('\n', " "),
    )
}

#[test]
#[ignore = "needs helm and kustomize"]
fn a_second_run_renders_nothing_unless_told_to() {
    let sandbox = watched();
    let (first, tools) = run(&sandbox, "");
    assert_eq!(tools, "kustomize helm ");
    let (second, tools) = run(&sandbox, "");
    assert_eq!((second.stdout, tools.as_str()), (first.stdout, ""));
    assert_eq!(run(&sandbox, "--no-cache").1, "kustomize helm ");
    sandbox.write(".tools/version", "another");
    assert_eq!(run(&sandbox, "").1, "kustomize helm ");
}

#[test]
#[ignore = "needs helm and kustomize"]
fn every_edit_that_changes_a_render_is_seen() {
    let sandbox = watched();
    let sees = |wanted: &str| {
        assert_eq!(
            judged(&run(&sandbox, "").0),
            [format!("Deployment/{wanted}")]
        )
    };
    sees("shop/web×1");
    edit(
        &sandbox,
        "charts/web/values.yaml",
        "replicaCount: 1",
        "replicaCount: 2",
    );
    sees("shop/web×2");
    edit(
        &sandbox,
        "apps/base/web.yaml",
        "  values:\n",
        "  values:\n    replicaCount: 3\n",
    );
    sees("shop/web×3");
    edit(
        &sandbox,
        "apps/staging/kustomization.yaml",
        "]",
        "]\nnamePrefix: my-",
    );
    sees("shop/my-web×3");
    edit(&sandbox, "clusters/staging/apps.yaml", "shop", "store");
    sees("store/my-web×3");
    edit(
        &sandbox,
        "charts/web/templates/deployment.yaml",
        ".Values.replicaCount",
        r#".Files.Get "count" | default 4"#,
    );
    sees("store/my-web×4");
    sandbox.write("charts/web/count", "5");
    sees("store/my-web×5");
}

#[test]
#[ignore = "needs helm and kustomize"]
fn a_damaged_entry_or_a_cache_that_cannot_be_written_changes_nothing() {
    let sandbox = watched();
    let wanted = run(&sandbox, "").0.stdout;
    for entry in fs::read_dir(sandbox.path(".cache/renders-1"))
        .unwrap()
        .flatten()
    {
        let text = fs::read_to_string(entry.path()).unwrap();
        fs::write(entry.path(), &text[..=text.find('\n').unwrap()]).unwrap();
    }
    assert_eq!(run(&sandbox, "").0.stdout, wanted);
    fs::remove_dir_all(sandbox.path(".cache")).unwrap();
    assert_eq!(run(sandbox.write(".cache", "a file"), "").0.stdout, wanted);
}

#[test]
#[ignore = "needs helm and kustomize"]
fn runs_side_by_side_agree() {
    let sandbox = tree("flux");
    // Each run counts this folder as skipped, whichever of them first writes to it.
    fs::create_dir(sandbox.path(".cache")).unwrap();
    let outputs = thread::scope(|scope| {
        [(); 4]
            .map(|()| scope.spawn(|| sandbox.json("").stdout))
            .map(|it| it.join().unwrap())
    });
    assert_eq!(outputs, [(); 4].map(|()| outputs[0].clone()));
    assert_eq!(sandbox.json("").exits(1).stdout, outputs[0]);
}
