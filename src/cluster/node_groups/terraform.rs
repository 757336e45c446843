//! The output of `terraform show -json` or `tofu show -json`, for a plan or a state.

use std::collections::BTreeSet;
use std::fmt;

use anyhow::{Result, anyhow, bail, ensure};
use serde_json::Value;

use super::resource::{Attribute, Resource, Resources};
use super::{NodeGroups, UNKNOWN, aks, eks, gke, place};
use crate::model::Pool;
use crate::text::{is_placeholder, some_of};

pub const HOW_TO_SHOW: &str =
    "help: make one with `terraform plan -out tfplan && terraform show -json tfplan > plan.json`";

/// How the resources of one type become pools.
struct Reader {
    kind: &'static str,
    /// The attribute that has the cluster's name or id.
    cluster: &'static str,
    pools: fn(Attribute, &Resource, &Resources) -> Vec<Pool>,
}

/// A cluster comes before its pools' own resources, which know better than its copy of them.
const READERS: [Reader; 5] = [
    Reader {
        kind: gke::CLUSTER,
        cluster: "name",
        pools: gke::of_cluster,
    },
    Reader {
        kind: aks::CLUSTER,
        cluster: "name",
        pools: aks::of_cluster,
    },
    Reader {
        kind: "aws_eks_node_group",
        cluster: "cluster_name",
        pools: eks::of_node_group,
    },
    Reader {
        kind: "google_container_node_pool",
        cluster: "cluster",
        pools: gke::of_node_pool,
    },
    Reader {
        kind: "azurerm_kubernetes_cluster_node_pool",
        cluster: "kubernetes_cluster_id",
        pools: aks::of_node_pool,
    },
];

/// The top-level keys of a plan, a state and a log. No Kubernetes object has one of them.
const TOP_KEYS: &str = "format_version terraform_version applyable checks complete configuration deferred_changes errored \
    output_changes planned_values prior_state relevant_attributes resource_changes resource_drift timestamp values variables \
    version @level";

/// How much of a file [`begins`] needs.
pub const HEAD: usize = 256;

#[derive(Debug)]
pub struct Unreadable(pub anyhow::Error);

impl fmt::Display for Unreadable {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl std::error::Error for Unreadable {}

/// Whether a file that begins so is Terraform's, though perhaps not in the form that is read.
pub fn begins(head: &[u8]) -> bool {
    let object = head
        .trim_ascii_start()
        .strip_prefix(b"{")
        .unwrap_or_default();
    let key = object.split(|byte| *byte == b'"').nth(1);
    is_saved_plan(head)
        || TOP_KEYS
            .split_whitespace()
            .any(|top| key == Some(top.as_bytes()))
}

/// What `terraform plan -out` writes is a zip archive.
fn is_saved_plan(head: &[u8]) -> bool {
    head.starts_with(b"PK\x03\x04")
}

/// The first line of a `.tf` file that may define node groups, itself or through a well-known module, and the word that says so.
pub fn find_node_groups(source: &str) -> Option<(usize, &'static str)> {
    const OF_MODULES: [&str; 3] = [
        "managed_node_groups",
        "eks-managed-node-group",
        "node_pools",
    ];
    for (line, number) in source.lines().zip(1..) {
        let line = line.trim_start();
        let mut words = line.split(['"', ' ']).filter(|word| !word.is_empty());
        let found = match (words.next(), words.next()) {
            _ if line.starts_with(['#', '/']) => None,
            (Some("resource"), Some(kind)) => {
                READERS.iter().map(|one| one.kind).find(|one| *one == kind)
            }
            _ => OF_MODULES.into_iter().find(|word| line.contains(word)),
        };
        if let Some(word) = found {
            return Some((number, word));
        }
    }
    None
}

pub fn read(
    file: &str,
    head: &[u8],
    text: impl FnOnce() -> Result<String>,
    groups: &mut NodeGroups,
) -> Result<(), Unreadable> {
    if is_saved_plan(head) {
        return Err(Unreadable(anyhow!("it is a saved plan, and not its JSON")));
    }
    text()
        .and_then(|text| read_json(file, &text, groups))
        .map_err(Unreadable)
}

fn read_json(file: &str, text: &str, groups: &mut NodeGroups) -> Result<()> {
    let first = serde_json::Deserializer::from_str(text).into_iter().next();
    // An error in reading any JSON at all has a position, and none of the text.
    let top: Value = first
        .transpose()
        .map_err(|error| anyhow!("it is not valid JSON: {error}"))?
        .unwrap_or_default();
    ensure!(
        top["@level"].is_null(),
        "it is the log of `terraform plan -json`"
    );
    match top["format_version"].as_str() {
        Some(version) if version.starts_with("0.") || version.starts_with("1.") => {}
        Some(_) => bail!("its format is newer than this afflint reads; upgrade afflint"),
        None => bail!(
            "it is not what `terraform show -json` prints; a state file needs that command too"
        ),
    }
    ensure!(
        top["errored"] != true,
        "the plan failed, and so is incomplete"
    );

    let resources = resources_of(&top);
    let mut clusters = BTreeSet::new();
    for reader in &READERS {
        for resource in &resources.0 {
            if resource.kind == reader.kind && resource.is_managed {
                add_groups(reader, resource, &resources, file, groups);
                clusters.insert(resource.get(reader.cluster).last_segment());
            }
        }
    }
    let has_other_nodes = has_other_nodes(&resources);
    ensure!(
        has_other_nodes || !clusters.is_empty(),
        "it has no node group of EKS, GKE or AKS"
    );
    clusters.retain(|name| !name.is_empty() && !is_placeholder(name));
    ensure!(
        clusters.len() < 2,
        "it has the node groups of several clusters ({}); plan one of them with `-target`",
        some_of(clusters, 4)
    );
    groups.has_terraform = true;
    groups.are_incomplete |= has_other_nodes;
    Ok(())
}

fn add_groups(
    reader: &Reader,
    resource: &Resource,
    all: &Resources,
    file: &str,
    groups: &mut NodeGroups,
) {
    let pools_of = |values: &Value| match values {
        Value::Null => Vec::new(),
        values => (reader.pools)(Attribute(values), resource, all),
    };
    let at = place(file, 1, resource.address);
    let mut earlier = pools_of(&resource.before);
    for pool in pools_of(&resource.values) {
        let before = earlier.iter().position(|before| before.name == pool.name);
        let before = before.map(|index| earlier.remove(index));
        groups.insert(pool, before, at.clone());
    }
    for before in earlier {
        // The group may only be moving to another resource.
        if groups
            .by_name
            .get(&before.name)
            .is_some_and(|other| other.before.is_none())
        {
            continue;
        }
        let destroyed = Pool {
            min_nodes: 0,
            max_nodes: Some(0),
            ..before.clone()
        };
        groups.insert(destroyed, Some(before), at.clone());
    }
}

/// Whether the cluster also gets nodes from something that is not read.
fn has_other_nodes(resources: &Resources) -> bool {
    let mut existing = resources.0.iter().filter(|one| !one.values.is_null());
    existing.any(|one| match one.kind {
        "aws_eks_fargate_profile" | "aws_autoscaling_group" => one.is_managed,
        "aws_eks_cluster" => one.get("compute_config.enabled").is_true(),
        gke::CLUSTER => {
            one.get("enable_autopilot").is_true()
                || one.get("cluster_autoscaling.enabled").is_true()
        }
        aks::CLUSTER => one.get("node_provisioning_profile.mode").text() == "Auto",
        _ => one.address.contains("karpenter"),
    })
}

fn resources_of(top: &Value) -> Resources<'_> {
    let mut resources = Vec::new();
    let Some(changes) = top["resource_changes"].as_array() else {
        let values = top.get("planned_values").unwrap_or(&top["values"]);
        add_module(&values["root_module"], &mut resources);
        return Resources(resources);
    };
    // Only the state has the data sources that were read while planning.
    add_module(&top["prior_state"]["values"]["root_module"], &mut resources);
    let changed: BTreeSet<_> = changes.iter().map(|one| text(one, "address")).collect();
    resources.retain(|one| !changed.contains(one.address));
    for written in changes.iter().filter(|one| one["deposed"].is_null()) {
        let change = &written["change"];
        let mut resource = resource(written, text(written, "module_address"), &change["after"]);
        let expressions = expressions_of(&top["configuration"], written);
        mask(&mut resource.values, &change["after_unknown"], expressions);
        mask(&mut resource.values, &change["after_sensitive"], None);
        resource.before = change["before"].clone();
        mask(&mut resource.before, &change["before_sensitive"], None);
        // A resource that is forgotten leaves the state, and goes on running.
        if change["actions"][0] == "forget" {
            resource.values = resource.before.clone();
        }
        resources.push(resource);
    }
    Resources(resources)
}

fn add_module<'a>(module: &'a Value, resources: &mut Vec<Resource<'a>>) {
    for written in module["resources"].as_array().into_iter().flatten() {
        let mut resource = resource(written, text(module, "address"), &written["values"]);
        mask(&mut resource.values, &written["sensitive_values"], None);
        resources.push(resource);
    }
    for child in module["child_modules"].as_array().into_iter().flatten() {
        add_module(child, resources);
    }
}

fn resource<'a>(written: &'a Value, module: &'a str, values: &Value) -> Resource<'a> {
    Resource {
        address: text(written, "address"),
        module,
        kind: text(written, "type"),
        is_managed: written["mode"] != "data",
        values: values.clone(),
        before: Value::Null,
    }
}

fn text<'a>(object: &'a Value, key: &str) -> &'a str {
    object[key].as_str().unwrap_or_default()
}

/// The arguments that the resource's block sets.
fn expressions_of<'a>(configuration: &'a Value, resource: &Value) -> Option<&'a Value> {
    // `module.a["x.y"].module.b` calls `a` and then `b`.
    let unquoted: String = text(resource, "module_address")
        .split('"')
        .step_by(2)
        .collect();
    let mut module = &configuration["root_module"];
    for call in unquoted.split('.').skip(1).step_by(2) {
        module = &module["module_calls"][call.split('[').next()?]["module"];
    }
    let mut blocks = module["resources"].as_array()?.iter();
    let block = blocks.find(|one| {
        ["mode", "type", "name"]
            .iter()
            .all(|key| one[key] == resource[key])
    })?;
    block.get("expressions")
}

/// Puts [`UNKNOWN`] wherever `marks`, which has the shape of the value, is true.
///
/// An argument that is not among the `expressions` is unknown only as the provider will fill in its default.
fn mask(value: &mut Value, marks: &Value, expressions: Option<&Value>) {
    match (marks, value) {
        (Value::Bool(true), value) => *value = UNKNOWN.into(),
        (Value::Array(marks), Value::Array(items)) => {
            for (index, (mark, item)) in marks.iter().zip(items).enumerate() {
                mask(item, mark, expressions.and_then(|blocks| blocks.get(index)));
            }
        }
        (Value::Object(marks), Value::Object(fields)) => {
            for (key, mark) in marks {
                let expression = expressions.and_then(|block| block.get(key));
                let is_left_to_provider =
                    expressions.is_some() && expression.is_none() && mark == true;
                if !is_left_to_provider {
                    let nested_blocks = expression.filter(|one| one.is_array());
                    mask(
                        fields.entry(key).or_insert(Value::Null),
                        mark,
                        nested_blocks,
                    );
                }
            }
        }
        _ => {}
    }
}
