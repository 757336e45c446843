//! Reading `--nodes`.

use serde_json::{Value, json};

use crate::common::{Run, Sandbox, deployment, node, snapshot};

fn nodes(count: usize) -> Vec<Value> {
    (0..count)
        .map(|index| node(&format!("node-{index:04}")).into())
        .collect()
}

fn without_kinds(mut items: Vec<Value>) -> Vec<Value> {
    for item in &mut items {
        item.as_object_mut()
            .unwrap()
            .retain(|key, _| key != "kind" && key != "apiVersion");
    }
    items
}

fn pretty(value: &Value) -> String {
    serde_json::to_string_pretty(value).unwrap()
}

fn yaml(value: &Value) -> String {
    serde_yaml::to_string(value).unwrap()
}

fn list(items: Vec<Value>) -> Value {
    json!({"apiVersion": "v1", "items": items, "kind": "List"})
}

/// Explains a pod that fits wherever one cpu is free.
fn explain(bytes: impl AsRef<[u8]>) -> Run {
    Sandbox::new()
        .write("app.yaml", deployment("web").requests("cpu: 1"))
        .write_bytes("cluster", bytes)
        .json("explain app.yaml --nodes cluster")
}

fn feasible(run: Run) -> Vec<String> {
    serde_json::from_value(run.exits(0).workload("Deployment/default/web")["feasibleNodes"].take())
        .unwrap()
}

fn shapes(count: usize) -> Vec<(&'static str, Vec<u8>)> {
    let (items, bare) = (nodes(count), Value::from(without_kinds(nodes(count))));
    let whole = list(items.clone());
    let halves = || items.chunks(count / 2).map(|half| list(half.to_vec()));
    let utf16 = |unit: fn(u16) -> [u8; 2]| {
        format!("\u{feff}{}", pretty(&whole))
            .encode_utf16()
            .flat_map(unit)
            .collect()
    };
    let texts = [
        ("compact", whole.to_string()),
        ("pretty", pretty(&whole)),
        ("spaced", whole.to_string().replace(',', ", ")),
        (
            "CRLF with a mark",
            format!("\u{feff}{}", pretty(&whole).replace('\n', "\r\n")),
        ),
        (
            "NodeList",
            format!(r#"{{"kind":"NodeList","apiVersion":"v1","metadata":{{}},"items":{bare}}}"#),
        ),
        (
            "NodeList, kind last",
            pretty(&json!({"items": bare, "kind": "NodeList"})),
        ),
        ("array", pretty(&items.clone().into())),
        (
            "jq stream",
            items.iter().map(pretty).collect::<Vec<_>>().join("\n"),
        ),
        ("two lists", halves().map(|half| pretty(&half)).collect()),
        (
            "JSON documents",
            halves().map(|half| format!("{half}\n---\n")).collect(),
        ),
        ("YAML", yaml(&whole)),
        ("YAML with CRLF", yaml(&whole).replace('\n', "\r\n")),
        (
            "YAML NodeList",
            yaml(&json!({"apiVersion": "v1", "items": bare, "kind": "NodeList"})),
        ),
        (
            "YAML stream",
            items
                .iter()
                .map(|item| format!("---\n{}", yaml(item)))
                .collect(),
        ),
        (
            "two YAML lists",
            halves()
                .map(|half| format!("---\n{}", yaml(&half)))
                .collect(),
        ),
    ];
    let wide = [
        ("UTF-16LE", utf16(u16::to_le_bytes)),
        ("UTF-16BE", utf16(u16::to_be_bytes)),
    ];
    texts
        .into_iter()
        .map(|(name, text)| (name, text.into_bytes()))
        .chain(wide)
        .collect()
}

#[test]
fn every_shape_gives_the_same_nodes() {
    // The larger is read in several pieces.
    for count in [2, 2600] {
        let expected: Vec<_> = (0..count).map(|index| format!("node-{index:04}")).collect();
        for (shape, bytes) in shapes(count) {
            assert!(feasible(explain(bytes)) == expected, "{shape} of {count}");
        }
    }
}

#[test]
fn one_node_is_a_snapshot() {
    for text in [pretty(&node("only").0), yaml(&node("only").0)] {
        assert_eq!(feasible(explain(text)), ["only"]);
    }
}

#[test]
fn a_cut_within_an_item_counts_nothing_twice() {
    // Without indentation, an owner reference begins just as an item does.
    let owners = vec![json!({"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "old"}); 40];
    let spec =
        json!({"nodeName": "a", "containers": [{"resources": {"requests": {"cpu": "10m"}}}]});
    let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"ownerReferences": owners}, "spec": spec});
    for (pods, expected) in [(300, vec!["a"]), (301, vec![])] {
        let items = [node("a").allocatable("pods", "1000").0]
            .into_iter()
            .chain(vec![pod.clone(); pods]);
        assert_eq!(feasible(explain(snapshot(items))), expected);
    }
}

#[test]
fn files_add_up_and_the_later_wins() {
    let sandbox = Sandbox::new();
    sandbox
        .write("app.yaml", deployment("web"))
        .write("first.json", snapshot([node("a"), node("b")]));
    let second = snapshot([node("b").taint("gpu", "", "NoSchedule"), node("c")]);
    let run = sandbox.pipe(
        second,
        "explain app.yaml --nodes first.json --nodes - --format json",
    );
    assert_eq!(feasible(run), ["a", "c"]);
}

#[test]
fn a_bad_snapshot_names_the_file_the_cause_and_the_remedy() {
    let (large, small) = (pretty(&list(nodes(2600))), list(nodes(2)));
    let future = json!({"kind": "List", "metadata": {"annotations": {"afflint/snapshot-version": "3"}}, "items": nodes(1)});
    let cases = [
        (String::new(), "it is empty"),
        (
            "NAME   STATUS   ROLES    AGE   VERSION\na   Ready    <none>   1d    v1.34.1\n".into(),
            "add `-o json`",
        ),
        (
            "a   Ready,SchedulingDisabled    <none>   1d    v1.34.1\n".into(),
            "add `-o json`",
        ),
        ("node/a\nnode/b\n".into(), "add `-o json`"),
        ("Name:   a\nRoles:  <none>\n".into(), "kubectl describe"),
        (
            "The connection to the server was refused".into(),
            "plain text",
        ),
        (pretty(&small)[..300].into(), "cut short"),
        (large[..large.len() - 30].into(), "cut short"),
        (yaml(&small).replace("kind: List\n", ""), "cut short"),
        (
            large.replace("\"node-2000\"", "\"node-2000"),
            "not valid JSON",
        ),
        ("items: [\nkind: x".into(), "not valid YAML"),
        (
            snapshot([node("a").allocatable("memory", "16GB")]),
            "Node a: allocatable memory is \"16GB\"",
        ),
        (snapshot([node("")]), "no metadata.name"),
        (future.to_string(), "version 3"),
        (
            pretty(&small).replacen("\"Node\"", "\"NODE\"", 1),
            "`NODE`; did you mean `Node`?",
        ),
        (
            large.replacen("\"Node\"", "\"Nodes\"", 1),
            "`Nodes`; did you mean `Node`?",
        ),
        (snapshot(nodes(0)), "no Node and no NodePool"),
        (deployment("web").to_string(), "no Node and no NodePool"),
    ];
    for (text, cause) in cases {
        explain(text)
            .exits(2)
            .says("snapshot cluster")
            .says(cause)
            .says("kubectl get nodes -o json");
    }
    explain([0x1f, 0x8b, 8, 0]).exits(2).says("compressed");
    let sandbox = Sandbox::new();
    sandbox.write("k8s/app.yaml", deployment("web"));
    sandbox
        .run("k8s --nodes absent.json")
        .exits(2)
        .says("absent.json");
    sandbox
        .run("k8s --nodes k8s")
        .exits(2)
        .says("it is a folder");
}

#[test]
fn version_1_is_read_with_the_kinds_that_it_listed() {
    let sandbox = Sandbox::new();
    sandbox.copy("testdata/snapshots/v1.json", "v1.json");
    let claim = "volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]";
    sandbox.write("app.yaml", deployment("web").namespace("shop").spec(claim));
    assert_eq!(
        sandbox.json("app.yaml --nodes v1.json").exits(1).verdicts(),
        ["error[missing-reference]"]
    );

    sandbox.write(
        "unlisted.json",
        sandbox
            .read("v1.json")
            .replace("PersistentVolumeClaim,", ""),
    );
    sandbox.run("app.yaml --nodes unlisted.json").exits(0);
}

/// A Job's template cannot change, so a finding shows whether the stored digest is still the manifest's.
#[test]
fn version_2_is_read_with_its_digests_and_server_version() {
    let sandbox = Sandbox::new();
    sandbox
        .copy("testdata/snapshots/v2.json", "v2.json")
        .copy("testdata/snapshots/v2-manifests.yaml", "app.yaml");
    sandbox
        .run("app.yaml --nodes v2.json")
        .exits(0)
        .prints("No problems found")
        .prints("Kubernetes 1.34");

    sandbox.write(
        "app.yaml",
        sandbox.read("app.yaml").replace("migrate:1", "migrate:2"),
    );
    assert_eq!(
        sandbox.json("app.yaml --nodes v2.json").verdicts(),
        ["warning[immutable-field]"]
    );
}
