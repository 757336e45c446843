//! The node groups of an eksctl ClusterConfig.

use anyhow::{Result, anyhow, bail, ensure};

use super::eks::{CAPACITY_TYPE, NODE_GROUP, allow_for_script};
use super::{NodeGroups, UNKNOWN, managed_group, place};
use crate::model::tables::Cloud;
use crate::model::{GIB, INSTANCE_TYPE, Labels, Number, OS, Pool, REGION, ZONE, read as read_as};
use crate::source::{self, Value};
use crate::text::{Str, is_placeholder};

pub const KIND: &str = "ClusterConfig";
const API_GROUP: &str = "eksctl.io/";
const GROUP_NAME: &str = "alpha.eksctl.io/nodegroup-name";
const DEFAULT_TYPE: &str = "m5.large";
const DEFAULT_NODES: i64 = 2;
const DEFAULT_VOLUME: i64 = 80;

/// The labels of eksctl's nodes have its API group too, so a snapshot is told apart by the kind.
pub fn may_be_in(text: &str) -> bool {
    text.contains(API_GROUP) && text.contains(KIND)
}

/// Reads each ClusterConfig in the text, which may hold other objects too.
pub fn read(file: &str, text: &str, groups: &mut NodeGroups) -> Result<()> {
    let documents = source::parse_values(text)
        .map_err(|error| anyhow!("it is not valid YAML or JSON: {error}"))?;
    let is_config = |one: &&Value| {
        one.str_at("kind") == KIND && one.str_at("apiVersion").starts_with(API_GROUP)
    };
    for config in documents.iter().filter(is_config) {
        for (list, is_managed) in [("managedNodeGroups", true), ("nodeGroups", false)] {
            let Some(written) = config.get(list).filter(|one| !one.is_null()) else {
                continue;
            };
            ensure!(
                written.entries().is_empty() && written.text().is_none(),
                "its `{list}` is not a list"
            );
            for group in written.items() {
                let before = text.as_bytes().iter().take(group.span.start as usize);
                let line = 1 + before.filter(|byte| **byte == b'\n').count();
                let pool = pool(group, config, is_managed)
                    .map_err(|cause| anyhow!("the node group at line {line} {cause}"))?;
                let at = place(file, line, &format!("name: {}", pool.name));
                groups.insert(pool, None, at);
            }
        }
        groups.are_incomplete |= config.get("karpenter").is_some()
            || !items(config, "fargateProfiles").is_empty()
            || is_true(config, "autoModeConfig.enabled");
    }
    Ok(())
}

fn pool(group: &Value, config: &Value, is_managed: bool) -> Result<Pool> {
    let name: Str = read_as(group.get("name"));
    ensure!(!name.is_empty(), "has no name");
    let mut pool = managed_group(Cloud::Aws, GROUP_NAME, &name, &name);
    pool.set_label_if(is_managed, NODE_GROUP, &name);
    let capacity_type = if is_true(group, "spot") {
        "SPOT"
    } else {
        "ON_DEMAND"
    };
    pool.set_label_if(is_managed, CAPACITY_TYPE, capacity_type);
    let is_windows = group.str_at("amiFamily").starts_with("Windows");
    pool.set_label(OS, if is_windows { "windows" } else { "linux" });
    pool.set_label_to_one_of(REGION, config.dig("metadata.region").and_then(Value::text));
    pool.set_label_to_one_of(ZONE, zones(group, config));
    pool.set_label_to_one_of(INSTANCE_TYPE, instance_types(group));
    pool.require_labels(&read_as::<Labels>(group.get("labels")));
    add_taints(&mut pool, group)?;

    let desired = number(group, "desiredCapacity")?;
    let least = first_set([
        number(group, "minSize")?,
        desired,
        Number::Known(DEFAULT_NODES),
    ]);
    let most = first_set([number(group, "maxSize")?, desired, least]);
    pool.min_nodes = least.known().map_or(0, i64::unsigned_abs);
    pool.max_nodes = most.known().map(|most| most.unsigned_abs().max(1));

    let settings = &mut pool.settings;
    settings.version = read_as::<Str>(config.dig("metadata.version")).parse().ok();
    settings.kubelet = read_as(group.get("kubeletExtraConfig"));
    settings.kubelet.max_pods =
        first_set([number(group, "maxPodsPerNode")?, settings.kubelet.max_pods]);
    if group.get("launchTemplate").is_some() {
        settings.kubelet.is_unseen = true;
    } else {
        let size = first_set([number(group, "volumeSize")?, Number::Known(DEFAULT_VOLUME)]);
        settings.disk.size = size.known().map(|size| size.saturating_mul(GIB));
    }
    // eksctl's own scripts pass the group's labels through a variable.
    let script = group.str_at("overrideBootstrapCommand");
    allow_for_script(
        &mut pool,
        &script.replace("--node-labels=${NODE_LABELS}", ""),
    );
    for command in texts(group, "preBootstrapCommands") {
        allow_for_script(&mut pool, &command);
    }
    for setting in group
        .dig("bottlerocket.settings.kubernetes")
        .map_or(&[][..], Value::entries)
    {
        allow_for_script(&mut pool, &setting.key);
    }
    Ok(pool)
}

fn instance_types(group: &Value) -> Vec<Str> {
    let mut names = texts(group, "instanceTypes");
    names.extend(texts(group, "instancesDistribution.instanceTypes"));
    if names.is_empty() {
        let is_chosen_elsewhere = group
            .get("instanceSelector")
            .or(group.get("launchTemplate"))
            .is_some();
        names.push(match group.str_at("instanceType") {
            "" if is_chosen_elsewhere => UNKNOWN.into(),
            "" => DEFAULT_TYPE.into(),
            name => name.into(),
        });
    }
    names
}

/// Those of the group, of its subnets, or of the cluster.
fn zones(group: &Value, config: &Value) -> Vec<Str> {
    let own = texts(group, "availabilityZones");
    if !own.is_empty() {
        return own;
    }
    let network = if is_true(group, "privateNetworking") {
        "vpc.subnets.private"
    } else {
        "vpc.subnets.public"
    };
    let subnets = config.dig(network).map_or(&[][..], Value::entries);
    let region = config.str_at("metadata.region");
    // A subnet is filed under its zone, or under a name of its own with `az`.
    let zone_of = |subnet: &source::Entry| match subnet.value.str_at("az") {
        "" if !region.is_empty() && subnet.key.starts_with(region) => subnet.key.clone(),
        "" => UNKNOWN.into(),
        zone => zone.into(),
    };
    let mut zones = Vec::new();
    for name in texts(group, "subnets") {
        let subnet = subnets
            .iter()
            .find(|one| one.key == name || name == one.value.str_at("id"));
        zones.push(subnet.map_or(UNKNOWN.into(), zone_of));
    }
    if zones.is_empty() {
        zones = texts(config, "availabilityZones");
        zones.extend(subnets.iter().map(zone_of));
    }
    zones.sort();
    zones.dedup();
    zones
}

/// A list of taints, or a mapping from each key to `VALUE:EFFECT`.
fn add_taints(pool: &mut Pool, group: &Value) -> Result<()> {
    let Some(taints) = group.get("taints") else {
        return Ok(());
    };
    for taint in taints.items() {
        let value: Str = read_as(taint.get("value"));
        let key = taint.str_at("key");
        let effect = taint.str_at("effect");
        ensure!(
            !key.is_empty() && !effect.is_empty(),
            "has a taint without a key or an effect"
        );
        pool.add_taint(key, &value, effect);
    }
    for entry in taints.entries() {
        let written = entry.value.text().map_or("", Str::as_str);
        let (value, effect) = written.rsplit_once(':').unwrap_or(("", written));
        pool.add_taint(&entry.key, value, effect);
    }
    Ok(())
}

fn number(group: &Value, key: &str) -> Result<Number> {
    let Some(value) = group.get(key).filter(|value| !value.is_null()) else {
        return Ok(Number::Absent);
    };
    let written: Str = read_as(Some(value));
    match Number::from(written.clone()) {
        known @ Number::Known(0..) => Ok(known),
        _ if is_placeholder(&written) => Ok(Number::Unknown),
        _ => bail!("has a `{key}` that is not a whole number"),
    }
}

fn first_set(numbers: impl IntoIterator<Item = Number>) -> Number {
    let mut numbers = numbers.into_iter();
    numbers
        .find(|one| *one != Number::Absent)
        .unwrap_or_default()
}

fn items<'a>(value: &'a Value, path: &str) -> &'a [Value] {
    value.dig(path).map_or(&[], Value::items)
}

fn texts(value: &Value, path: &str) -> Vec<Str> {
    items(value, path)
        .iter()
        .map(|item| read_as(Some(item)))
        .collect()
}

fn is_true(value: &Value, path: &str) -> bool {
    read_as::<Str>(value.dig(path)) == "true"
}
