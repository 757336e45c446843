//! Everything that asks an API server: one listing, a snapshot of it, and a watch that keeps a cluster current.

mod api;
mod client;
mod export;
mod shared;
mod trim;
mod watch;

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::de::DeserializeSeed;
use serde_json::value::RawValue;

pub use api::Api;
pub use client::Target;
pub use watch::{Freshness, Mirror};

use crate::cluster::{Cluster, Prepared};
use crate::model::{Kind, KubeVersion, Object, ObjectReader};
use api::{Failure, RESOURCES, Resource};

/// What was asked for, with a line for each kind that could not be listed.
pub struct Fetched<T> {
    pub value: T,
    pub warnings: Vec<String>,
}

/// The text of a snapshot of the cluster.
pub fn snapshot(target: &Target, nodes_only: bool) -> Result<Fetched<String>> {
    let wanted = RESOURCES
        .iter()
        .filter(|resource| !nodes_only || resource.kind == Kind::Node);
    let Fetched {
        value: listings,
        warnings,
    } = list_each(target, wanted, export::Item::of)?;
    Ok(Fetched {
        value: export::write(listings)?,
        warnings,
    })
}

/// Adds to `cluster` all that a snapshot would hold.
pub fn load(target: &Target, mut cluster: Cluster) -> Result<Fetched<Cluster>> {
    let prepare =
        |resource: &Resource, _: &str, item: &RawValue| Ok(Prepared::new(model(resource, item)?));
    let Fetched {
        value: listings,
        warnings,
    } = list_each(target, RESOURCES.iter(), prepare)?;
    cluster.stated_version = listings.server_version;
    for (resource, objects) in listings.kinds {
        cluster.mark_listed(resource.kind);
        objects
            .into_iter()
            .for_each(|object| cluster.insert(object));
    }
    ensure!(
        !cluster.nodes.all().is_empty() || cluster.pool_count() > 0,
        "the cluster has no Node and no NodePool"
    );
    Ok(Fetched {
        value: cluster,
        warnings,
    })
}

struct Listings<T> {
    kinds: Vec<(&'static Resource, Vec<T>)>,
    server_version: Option<KubeVersion>,
}

fn list_each<T>(
    target: &Target,
    resources: impl Iterator<Item = &'static Resource>,
    convert: impl Fn(&Resource, &str, &RawValue) -> Result<T>,
) -> Result<Fetched<Listings<T>>> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    runtime.block_on(async {
        let api = Api::connect(target).await?;
        let (mut listings, mut warnings) = (Vec::new(), Vec::new());
        for resource in resources {
            let plural = resource.plural;
            match api.list(resource, &convert).await {
                Ok(listing) => listings.push((resource, listing.items)),
                Err(Failure::NotServed) if resource.is_optional() => {}
                Err(Failure::Forbidden(why)) if resource.kind != Kind::Node => {
                    warnings.push(format!(
                        "may not list {plural}, so they count as unknown: {why}"
                    ));
                }
                Err(failure) => bail!("cannot list {plural} at {}: {failure}", api.server()),
            }
        }
        Ok(Fetched {
            value: Listings {
                kinds: listings,
                server_version: api.version().await,
            },
            warnings,
        })
    })
}

/// Node images are dropped: they are most of a node's size, and only sway a score.
fn model(resource: &Resource, item: &RawValue) -> Result<Object> {
    let mut found = None;
    let reader = ObjectReader {
        kind: Some(resource.kind),
        namespace: "",
        sink: &mut |object| found = Some(object),
    };
    reader
        .deserialize(item)
        .with_context(|| format!("cannot read one of the {}", resource.plural))?;
    let mut object =
        found.ok_or_else(|| anyhow!("the list of {} holds something else", resource.plural))?;
    if let Object::Node(node) = &mut object {
        std::sync::Arc::make_mut(node).images = Vec::new();
    }
    Ok(object)
}
