//! Policies in CEL.

use serde_json::json;

use crate::common::{Run, Sandbox, Workload, deployment, node, snapshot, workload};

const CARDS: &str = r#"policies:
- name: cards-stay-east
  match: workload.name.startsWith("cards")
  require: placement.nodes.all(n, n.labels["topology.kubernetes.io/zone"] == "east")
  message: card data stays in the east zone
"#;
const EAST: &str = "nodeSelector: {topology.kubernetes.io/zone: east}";

fn project(config: &str, workloads: &[Workload]) -> Sandbox {
    let sandbox = Sandbox::new();
    let gpu = node("gpu")
        .zone("east")
        .taint("dedicated", "gpu", "NoSchedule");
    let spot = node("w2")
        .zone("west")
        .label("karpenter.sh/capacity-type", "spot");
    sandbox.write(
        "nodes.json",
        snapshot([
            node("e1").zone("east"),
            node("e2").zone("east"),
            node("w1").zone("west"),
            spot,
            gpu,
        ]),
    );
    sandbox.write(
        "k8s/all.yaml",
        workloads
            .iter()
            .map(Workload::to_string)
            .collect::<String>(),
    );
    sandbox.write(".afflint.yaml", config);
    sandbox
}

fn check(sandbox: &Sandbox) -> Run {
    sandbox.json("k8s --nodes nodes.json --fixed-nodes")
}

fn requiring(expression: &str) -> String {
    format!(
        "policies:\n- name: own\n  message: no\n  require: {}",
        json!(expression)
    )
}

/// The names of the workloads that break a policy.
fn breaking(run: &Run, policy: &str) -> Vec<String> {
    let findings = run
        .findings()
        .into_iter()
        .filter(|finding| finding.rule == policy);
    let name = |finding: crate::common::Finding| {
        assert!(
            !finding.message.contains("could not be evaluated"),
            "{}",
            finding.message
        );
        finding
            .workload
            .unwrap()
            .rsplit('/')
            .next()
            .unwrap()
            .to_owned()
    };
    findings.map(name).collect()
}

#[test]
fn judges_where_a_workload_could_land_and_names_the_nodes_at_fault() {
    let sandbox = project(
        CARDS,
        &[
            deployment("cards-api"),
            deployment("cards-db").spec(EAST),
            deployment("web"),
        ],
    );
    let finding = check(&sandbox).exits(1).finding("cards-stay-east");
    let message = "card data stays in the east zone: may land on 2 nodes such as w1, which the policy rules out";
    assert_eq!(
        finding.message,
        format!("Deployment default/cards-api: {message}")
    );
    assert_eq!(
        (&*finding.severity, &*finding.file, finding.line),
        ("error", "k8s/all.yaml", 5)
    );
}

#[test]
fn sees_the_object_the_workload_and_the_placement() {
    let web = deployment("web")
        .replicas(3)
        .namespace("shop")
        .metadata("labels: {tier: front}");
    let truths = [
        r#"object.spec.template.spec.containers.all(c, c.image.split("/")[0] == "example") && object.spec.replicas == 3"#,
        r#"!has(object.spec.strategy) && object.?spec.?paused.orValue(false) == false"#,
        r#"workload == {"kind": "Deployment", "namespace": "shop", "name": "web", "labels": {"tier": "front"}, "replicas": 3}"#,
        r#"workload.name.matches("^w.b$") && type(workload.replicas) == int && math.greatest(workload.replicas, 1) == 3"#,
        r#"placement.nodes.map(n, n.name).sort() == ["e1", "e2", "w1", "w2"] && size(placement["nodes"]) == 4"#,
        r#"size(placement.replicas) == 3 && placement.replicas.all(r, r in placement.nodes && r.taints == [])"#,
        // Each of these would be false if nodes that differ in what it reads were taken for one.
        r#"placement.nodes.exists(n, n.name == "e2")"#,
        r#"placement.nodes.exists(n, "karpenter.sh/capacity-type" in n.labels)"#,
        r#"placement.nodes.exists(n, n.labels.exists(key, key.startsWith("karpenter")))"#,
        r#"placement.nodes.exists(n, [n].exists(n, n["name"] == "w2"))"#,
        r#"["kubernetes.io/hostname"].all(key, placement.nodes.exists(n, n.labels[key] == "w2"))"#,
        r#"placement.nodes.exists(a, placement.nodes.exists(b, a != b))"#,
        r#"!placement.nodes.exists_one(n, n.labels["topology.kubernetes.io/zone"] == "east")"#,
        r#"placement.nodes.filter(n, n.labels["topology.kubernetes.io/zone"] == "east").size() == 2"#,
    ];
    for truth in truths {
        let sandbox = project(&requiring(truth), std::slice::from_ref(&web));
        assert_eq!(breaking(&check(&sandbox), "own"), [""; 0], "{truth}");
        sandbox.write(".afflint.yaml", requiring(&format!("!({truth})")));
        assert_eq!(breaking(&check(&sandbox), "own"), ["web"], "not {truth}");
    }
}

#[test]
fn workloads_on_the_same_nodes_each_get_their_own_answer() {
    let workloads = [
        deployment("a"),
        deployment("b").replicas(2).metadata("labels: {team: x}"),
    ];
    for test in [
        "workload.name == 'a'",
        "workload.labels == {}",
        "object.spec.replicas == 1",
        "size(placement.replicas) == 1",
    ] {
        let sandbox = project(
            &requiring(&format!("placement.nodes.all(n, {test})")),
            &workloads,
        );
        assert_eq!(breaking(&check(&sandbox), "own"), ["b"], "{test}");
    }
}

#[test]
fn one_that_does_not_compile_exits_2_with_its_place() {
    let cases = [
        ("workload.name ==", "Syntax error"),
        ("", "Syntax error"),
        ("worklod.name == 'a'", "did you mean `workload`?"),
        ("workload.replica > 1", "did you mean `replicas`?"),
        (
            "placement.nodes.all(n, n.label.a == 'b')",
            "did you mean `labels`?",
        ),
        (
            "workload.name.startWith('a')",
            "unknown function `startWith`",
        ),
        (
            &format!("{}true{}", "(".repeat(5000), ")".repeat(5000)),
            "does not compile",
        ),
        (&format!("{}1>0", "1+".repeat(7000)), "Recursion limit"),
        (
            &format!("object{}", ".a".repeat(60)),
            "nested more than 40 levels",
        ),
        (
            &format!("{}true", "true && ".repeat(3000)),
            "longer than 16000 bytes",
        ),
    ];
    for (expression, cause) in cases {
        let run = project(&requiring(expression), &[deployment("web")])
            .run("k8s")
            .exits(2);
        run.says(".afflint.yaml:4:3: policies[0].require: the policy `own` does not compile")
            .says(cause);
    }
    project(&CARDS.replace("cards-stay-east", "parse-error"), &[])
        .run("k8s")
        .exits(2)
        .says("is a built-in rule");
}

#[test]
fn one_that_fails_on_an_object_is_a_finding() {
    let in_match = format!(
        "{}\n  match: workload.labels.team == 'a'",
        requiring("true")
    );
    let cases = [
        (
            requiring("object.spec.missing == 1"),
            "no such key: missing",
        ),
        (
            requiring("placement.nodes.all(n, n.labels.rack == 'a')"),
            "no such key: rack",
        ),
        (requiring("workload.name"), "not true or false"),
        (requiring("workload.replicas / 0 == 1"), "Division by zero"),
        (in_match, "no such key: team"),
    ];
    for (config, cause) in cases {
        let message = check(&project(&config, &[deployment("web")]))
            .exits(1)
            .finding("own")
            .message;
        assert!(
            message.contains("could not be evaluated") && message.contains(cause),
            "{message}"
        );
    }
}

#[test]
fn is_a_rule_like_any_other() {
    let excused =
        deployment("cards-old").metadata("annotations: {afflint/ignore: cards-stay-east}");
    let sandbox = project(CARDS, &[deployment("cards"), excused]);
    assert_eq!(breaking(&check(&sandbox), "cards-stay-east"), ["cards"]);
    sandbox
        .run("k8s --nodes nodes.json --write-baseline known.json")
        .exits(0);
    sandbox
        .run("k8s --nodes nodes.json --baseline known.json")
        .exits(0);
    for lowering in ["  severity: warning", "rules: {cards-stay-east: warning}"] {
        sandbox.write(".afflint.yaml", format!("{CARDS}{lowering}"));
        assert_eq!(
            check(&sandbox).exits(0).verdicts(),
            ["warning[cards-stay-east]"]
        );
    }
}

#[test]
fn with_no_snapshot_those_that_read_placement_are_counted_as_skipped() {
    let config =
        format!("{CARDS}- {{name: pairs, require: workload.replicas >= 2, message: two replicas}}");
    let sandbox = project(&config, &[deployment("cards")]);
    assert_eq!(sandbox.json("k8s").verdicts(), ["error[pairs]"]);
    sandbox
        .run("k8s --verbose")
        .prints("Skipped: 1 policy that needs a snapshot")
        .prints("skipped cards-stay-east");
}

#[test]
fn a_placeholder_makes_a_breach_a_warning() {
    let cards = deployment("cards").spec("nodeSelector: {topology.kubernetes.io/zone: '${ZONE}'}");
    assert_eq!(
        check(&project(CARDS, &[cards])).exits(0).verdicts(),
        ["warning[cards-stay-east]"]
    );
}

#[test]
fn counts_the_nodes_that_a_pool_could_make() {
    let pooled = |name: &str, more: &str| {
        deployment(name).spec(&format!("nodeSelector: {{pool: new, {more}}}"))
    };
    let workloads = [
        pooled("cards-anywhere", ""),
        pooled("cards-east", "topology.kubernetes.io/zone: east"),
    ];
    let with_zones = |zones: &str| {
        check(&project(
            &format!("{CARDS}nodePools: [{{name: new, labels: {{pool: new}}, {zones}}}]"),
            &workloads,
        ))
    };
    assert_eq!(
        breaking(&with_zones("zones: [east]"), "cards-stay-east"),
        [""; 0]
    );
    for zones in ["zones: [east, north]", ""] {
        let message = with_zones(zones).finding("cards-stay-east").message;
        assert!(
            message.contains("cards-anywhere") && message.contains("new nodes of pool/new"),
            "{message}"
        );
    }
}

#[test]
fn sees_the_replicas_on_nodes_that_a_pool_adds() {
    let with_zone = |zone: &str| {
        let policy = requiring(
            r#"placement.replicas.map(n, n.labels["topology.kubernetes.io/zone"]) == ["east", "east"]"#,
        );
        let config =
            format!("{policy}\nnodePools: [{{name: new, labels: {{pool: new}}, zones: [{zone}]}}]");
        let web = deployment("web")
            .replicas(2)
            .spec("nodeSelector: {pool: new}");
        breaking(&check(&project(&config, &[web])), "own")
    };
    assert_eq!(with_zone("east"), [""; 0]);
    assert_eq!(with_zone("north"), ["web"]);
}

fn example(name: &str, workloads: &[Workload]) -> Run {
    check(project("", workloads).copy(&format!("rules/policies/{name}.yaml"), ".afflint.yaml"))
}

#[test]
fn example_only_some_namespaces_may_use_a_dedicated_pool() {
    let tolerant =
        |kind: &str, name: &str| workload(kind, name).spec("tolerations: [{operator: Exists}]");
    let trainer = tolerant("Deployment", "trainer").namespace("ml");
    let workloads = [
        trainer,
        tolerant("Deployment", "miner"),
        tolerant("DaemonSet", "agent"),
        deployment("web"),
    ];
    assert_eq!(
        breaking(&example("dedicated-pool", &workloads), "gpu-pool-is-for-ml"),
        ["miner"]
    );
}

#[test]
fn example_stateful_workloads_stay_off_spot_nodes() {
    let workloads = [
        workload("StatefulSet", "anywhere"),
        workload("StatefulSet", "east").spec(EAST),
        deployment("web"),
    ];
    assert_eq!(
        breaking(
            &example("no-stateful-on-spot", &workloads),
            "no-stateful-on-spot"
        ),
        ["anywhere"]
    );
}

#[test]
fn example_production_spans_two_zones() {
    let prod = |name: &str| deployment(name).namespace("prod").replicas(2);
    let drawn_east = "affinity: {nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 100, \
                      preference: {matchExpressions: [{key: topology.kubernetes.io/zone, operator: In, values: [east]}]}}]}}";
    let workloads = [
        prod("spread").replicas(4),
        prod("pinned").spec(EAST),
        prod("single").replicas(1),
        prod("drawn").spec(drawn_east),
        deployment("dev"),
    ];
    let run = example("production-spans-zones", &workloads);
    assert_eq!(
        breaking(&run, "production-may-span-zones"),
        ["pinned", "single"]
    );
    assert_eq!(
        breaking(&run, "production-spans-zones"),
        ["pinned", "drawn"]
    );
}

#[test]
fn one_past_the_cost_limit_is_a_finding_for_each_workload_and_never_a_pass() {
    let doubled = format!(
        "['{}']{}.size() > 0",
        "x".repeat(4000),
        ".map(a, a + a)".repeat(30)
    );
    let long = format!("['{}']{}", "x".repeat(4000), ".map(a, a + a)".repeat(6));
    let costly = [
        "lists.range(100000).map(a, lists.range(100000)).size() > 0".to_owned(),
        "lists.range(900000).all(a, lists.range(900000).size() > 0) || true".to_owned(),
        "lists.range(100000).distinct().size() > 0".to_owned(),
        format!("{long}.all(a, a.replace('x', a) != '')"),
        doubled,
    ];
    for expression in costly {
        let run = check(&project(
            &requiring(&expression),
            &[deployment("api"), deployment("web").spec(EAST)],
        ))
        .exits(1);
        let messages: Vec<_> = run
            .findings()
            .into_iter()
            .filter(|it| it.rule == "own")
            .map(|it| it.message)
            .collect();
        assert!(
            messages.len() == 2 && messages[0].contains("limit of 10000000 steps"),
            "{messages:?}"
        );
        assert!(
            messages[1].contains("on an earlier workload"),
            "{messages:?}"
        );
    }
}

#[test]
fn the_meter_changes_no_answer() {
    let deepest = format!("'a'{} == 'a'", ".replace('b', 'c')".repeat(37));
    let usual = "['b', 'a', 'b'].distinct().sortBy(s, s).join('-').replace('-', '+').matches('^a.b$') \
        && matches('abc', 'b') && math.greatest(1, 2) == 2 && {'k': [1]}['k'][0] in lists.range(2) \
        && [?object.?absent, 'x'].exists_one(s, s.indexOf('x') == 0) && optional.of(1).orValue(2) == 1";
    for expression in [&deepest, usual] {
        check(&project(&requiring(expression), &[deployment("web")])).exits(0);
    }
}

#[test]
fn too_many_kinds_of_new_node_are_a_finding_where_the_policy_applies() {
    let keys = ["a", "b", "c", "d", "e", "f"];
    let values: Vec<_> = (0..10).map(|n| format!("v{n}")).collect();
    let requirements = keys.map(|key| json!({"key": key, "operator": "In", "values": values}));
    let spec = json!({"template": {"spec": {"requirements": requirements}}});
    let pool = json!({"apiVersion": "karpenter.sh/v1", "kind": "NodePool", "metadata": {"name": "any"}, "spec": spec});
    let tests = keys
        .map(|key| format!("n.labels[?'{key}'].orValue('') != 'x'"))
        .join(" && ");
    let config = format!(
        "{}\n  match: workload.name == 'web'",
        requiring(&format!("placement.nodes.all(n, {tests})"))
    );
    let sandbox = project(&config, &[deployment("api"), deployment("web")]);
    let message = check(sandbox.write("nodes.json", snapshot([node("a").into(), pool])))
        .exits(1)
        .finding("own")
        .message;
    assert!(
        message.contains("limit of 20000 kinds of new node"),
        "{message}"
    );
}

#[test]
fn a_term_that_reads_only_nodes_is_shared_only_among_workloads_on_the_same_nodes() {
    let zones = "placement.nodes.map(n, n.labels['topology.kubernetes.io/zone']).distinct()";
    let workloads = [
        deployment("a"),
        deployment("b").spec(EAST),
        deployment("c").spec(EAST),
        deployment("west"),
    ];
    let cases = [
        (
            format!("{zones}.size() >= 2 || object.metadata.name == 'c'"),
            vec!["b"],
        ),
        (format!("!(object.metadata.name in {zones})"), vec!["west"]),
        (
            format!("{zones}.all(z, z != object.metadata.name)"),
            vec!["west"],
        ),
        (
            "[object.metadata].all(placement, has(placement.nodes) || placement.name != 'a')"
                .to_owned(),
            vec!["a"],
        ),
    ];
    for (expression, expected) in cases {
        assert_eq!(
            breaking(&check(&project(&requiring(&expression), &workloads)), "own"),
            expected,
            "{expression}"
        );
    }
    let named = requiring("placement.nodes.all(n, n.name != 'w1') || object.metadata.name == 'a'");
    let message = check(&project(&named, &workloads)).finding("own").message;
    assert!(
        message.contains("default/west") && message.contains("node w1"),
        "{message}"
    );
}

#[test]
fn quantities_compare_by_their_amounts() {
    let memory = r#"quantity(object.spec.template.spec.containers[0].resources.requests.memory)"#;
    let sized = |name, amount| deployment(name).requests(&format!("memory: {amount}"));
    let workloads = [
        sized("small", "512Mi"),
        sized("bytes", "1000"),
        sized("large", "2G"),
    ];
    let run = check(&project(
        &requiring(&format!("{memory}.isLessThan(quantity('1Gi'))")),
        &workloads,
    ));
    assert_eq!(breaking(&run, "own"), ["large"]);
    let truths = [
        "quantity('1Gi') == quantity('1024Mi') && quantity('1') != quantity('1m')",
        "quantity('500m').add(quantity('1.5')).sub(1).asInteger() == 1",
        "quantity('50m').asApproximateFloat() == 0.05 && !quantity('50m').isInteger()",
        "quantity('-1k').sign() == -1 && quantity('1k').compareTo(quantity('1Ki')) == -1",
        "quantity('2').isGreaterThan(quantity('1999m')) && isQuantity('1e3') && !isQuantity('1 GB')",
    ];
    assert_eq!(
        breaking(
            &check(&project(&requiring(&truths.join(" && ")), &workloads[..1])),
            "own"
        ),
        [""; 0]
    );
    check(&project(
        &requiring("quantity('lots').sign() == 1"),
        &workloads,
    ))
    .exits(1)
    .prints("`lots` is not a quantity");
}
