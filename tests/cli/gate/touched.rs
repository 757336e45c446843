//! Which releases a change touches, and whether each was checked.

use super::{application, applications};
use crate::base::commit;
use crate::common::{Run, Sandbox};

const CHECK: &str = ". --nodes nodes.json --base main";

fn remote(version: &str) -> String {
    application(
        "search",
        &format!("repoURL: 'https://charts.example.com', chart: search, targetRevision: {version}"),
    )
}

fn repository() -> Sandbox {
    let sandbox = applications();
    commit(sandbox.write("apps/search.yaml", remote("1.0.0")));
    sandbox
}

fn touched(run: &Run) -> Vec<String> {
    let report = run.report();
    let releases = report["releases"].as_array().unwrap().iter();
    let touched = releases.filter(|it| it["touched"] == true && it["kind"] == "Application");
    touched
        .map(|it| it["name"].as_str().unwrap().to_owned())
        .collect()
}

#[test]
#[ignore = "needs helm"]
fn a_values_file_touches_only_its_release_and_a_template_all_of_its_chart() {
    let sandbox = repository();
    assert!(touched(&sandbox.json(CHECK)).is_empty());
    sandbox.write("chart/values-web.yaml", "cpu: 500m");
    assert_eq!(touched(&sandbox.json(CHECK)), ["web"]);
    sandbox
        .run(&format!("{CHECK} --fail-on warning"))
        .exits(0)
        .prints("Changed and checked: Application web.")
        .prints("1 of them not checked");
    sandbox.write("chart/templates/notes.yaml", "# More");
    assert_eq!(touched(&sandbox.json(CHECK)), ["api", "web"]);
}

#[test]
#[ignore = "needs helm"]
fn a_touched_release_that_went_unchecked_leads_the_report() {
    let sandbox = repository();
    sandbox.write("apps/search.yaml", remote("2.0.0"));
    assert_eq!(sandbox.json(CHECK).verdicts(), ["warning[not-checked]"]);
    let human = sandbox.run(CHECK).stdout;
    let first = human.lines().next().unwrap();
    assert!(
        first.starts_with("? Application search changed, but was not checked"),
        "{human}"
    );
    assert!(first.contains("--allow-network"), "{human}");
    let markdown = sandbox.run(&format!("{CHECK} --format markdown"));
    markdown.prints("> Application search changed, but was not checked");
}

#[test]
#[ignore = "needs helm"]
fn no_problems_is_not_said_even_if_the_warning_is_switched_off() {
    let sandbox = repository();
    sandbox.write(".afflint.yaml", "rules: {not-checked: 'off'}");
    let run = sandbox.json(". --nodes nodes.json");
    let report = run.report();
    let search = report["releases"]
        .as_array()
        .unwrap()
        .iter()
        .find(|it| it["name"] == "search")
        .unwrap();
    assert!(
        search["checked"] == false && search["touched"].is_null() && search["reason"].is_string()
    );
    sandbox
        .run(". --nodes nodes.json")
        .prints("in what was checked");
    sandbox
        .write("apps/search.yaml", remote("2.0.0"))
        .run(CHECK)
        .prints("in what was checked");
}

#[test]
fn an_unknown_kind_is_reported_only_when_it_is_edited() {
    let fleet = |replicas| {
        let template = "{spec: {containers: [{name: main, image: example/main}]}}";
        format!(
            "apiVersion: example.com/v1\nkind: Fleet\nmetadata: {{name: a}}\nspec: {{replicas: {replicas}, template: {template}}}"
        )
    };
    let sandbox = Sandbox::new();
    commit(sandbox.write("fleet.yaml", fleet(1)));
    assert!(sandbox.json(". --base main").verdicts().is_empty());
    sandbox.write("fleet.yaml", fleet(2));
    assert_eq!(
        sandbox.json(". --base main").verdicts(),
        ["warning[not-checked]"]
    );
}
