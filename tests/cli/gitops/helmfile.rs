use super::{check, judged, places, with_chart};
use crate::common::Sandbox;

const HELMFILE: &str = "\
releases:
- name: web
  namespace: shop
  chart: ./charts/web
  values: [web.yaml, size.yaml.gotmpl]
- {name: retired, chart: ./charts/web, installed: false}
";

fn project() -> Sandbox {
    let sandbox = with_chart();
    sandbox
        .write("helmfile.yaml", HELMFILE)
        .write("web.yaml", "nodeSelector:\n  pool: genral\n");
    sandbox.write("size.yaml.gotmpl", "replicaCount: {{ add 1 2 }}");
    sandbox
}

#[test]
fn helmfile_runs_only_when_allowed() {
    let finding = project()
        .json("helmfile.yaml")
        .exits(0)
        .finding("not-checked");
    assert!(finding.help.unwrap().contains("--allow-plugins"));
}

#[test]
#[ignore = "needs helm and helmfile"]
fn its_releases_are_judged_with_their_values() {
    let run = project()
        .json(". --nodes nodes.yaml --allow-plugins")
        .exits(1);
    assert_eq!(judged(&run), ["Deployment/shop/web×3"]);
    assert_eq!(
        places(&run),
        ["web.yaml:2 error unsatisfiable-node-selector"]
    );
}

#[test]
#[ignore = "needs helm and helmfile"]
fn a_templated_helmfile_includes_others_which_are_judged_once() {
    let sandbox = project();
    sandbox.write(
        "all/helmfile.yaml.gotmpl",
        "helmfiles:\n- ../{{ \"helmfile\" }}.yaml\n",
    );
    assert_eq!(
        judged(&sandbox.json(". --allow-plugins")),
        ["Deployment/shop/web×3"]
    );
    assert!(
        check(&sandbox)
            .finding("not-checked")
            .message
            .contains("like 1 other")
    );
}
