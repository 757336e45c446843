//! Everything that asks an API server: one listing, a snapshot of it, and a watch that keeps a cluster current.

mod api;
mod client;
mod export;
mod failure;
mod kubeconfig;
mod mirror;
mod object;
mod reflector;
mod resources;
mod shared;
mod trim;

use std::collections::BTreeSet;

use anyhow::{Result, bail, ensure};
use serde_json::value::RawValue;

pub use api::Api;
pub use kubeconfig::Target;
pub use mirror::{Freshness, Mirror, Notice};

use crate::cluster::{Cluster, Unread};
use crate::model::Kind;
use crate::text::Str;
use crate::text::printable;
use failure::Failure;
use object::Identity;
use resources::{RESOURCES, Resource};

/// How often a list starts over after the server has dropped the version that its pages come from.
const RESTARTS: usize = 3;

/// What was asked for, with a line for each kind or object that could not be read.
pub struct Fetched<T> {
    pub value: T,
    pub warnings: Vec<String>,
}

/// The text of a snapshot of the cluster, in pieces.
pub fn snapshot(target: &Target, nodes_only: bool) -> Result<Fetched<Vec<String>>> {
    let wanted = RESOURCES
        .iter()
        .filter(|resource| !nodes_only || resource.kind == Kind::Node);
    let mut listings = list_each(target, wanted, |resource, api_version, item, _| {
        export::Item::of(resource, api_version, item)
    })?;
    Ok(Fetched {
        warnings: std::mem::take(&mut listings.warnings),
        value: export::write(listings)?,
    })
}

/// Adds to `cluster` all that a snapshot would hold.
pub fn load(target: &Target, mut cluster: Cluster) -> Result<Fetched<Cluster>> {
    let listings = list_each(target, RESOURCES.iter(), |resource, _, item, previous| {
        object::prepare(resource, item, previous)
    })?;
    if let Some(version) = &listings.server_version {
        cluster.state_version(version);
    }
    for (resource, objects) in listings.kinds {
        cluster.mark_listed(resource.kind);
        for object in objects {
            cluster.insert(object);
        }
    }
    cluster.unread = listings.unread;
    ensure!(
        !cluster.nodes.all().is_empty() || cluster.pool_count() > 0,
        "the cluster has no Node and no NodePool"
    );
    Ok(Fetched {
        value: cluster,
        warnings: listings.warnings,
    })
}

/// Turns an item into what is kept of it, given its `apiVersion` and what became of the item before it.
type Convert<T> = fn(&Resource, &str, &RawValue, Option<&T>) -> Result<T>;

struct Listings<T> {
    kinds: Vec<(&'static Resource, Vec<T>)>,
    unread: BTreeSet<Unread>,
    warnings: Vec<String>,
    server_version: Option<Str>,
}

struct Listing<T> {
    items: Vec<T>,
    /// Each with the cause.
    unread: Vec<(Unread, String)>,
}

#[tokio::main(flavor = "current_thread")]
async fn list_each<T>(
    target: &Target,
    resources: impl Iterator<Item = &'static Resource>,
    convert: Convert<T>,
) -> Result<Listings<T>> {
    let api = Api::connect(target).await?;
    let mut kinds = Vec::new();
    let mut unread = BTreeSet::new();
    let mut warnings = Vec::new();
    for resource in resources {
        let Resource { kind, plural } = *resource;
        match list_with_restarts(&api, resource, convert).await {
            Ok(listing) => {
                kinds.push((resource, listing.items));
                for (object, cause) in listing.unread {
                    let warning = format!("cannot read {object}, so it counts as unknown: {cause}");
                    warnings.push(printable(&warning).into_owned());
                    unread.insert(object);
                }
            }
            Err(Failure::NotServed) if resource.is_optional() => {}
            Err(Failure::Forbidden(why)) if kind != Kind::Node => {
                warnings.push(format!(
                    "may not list {plural}, so they count as unknown: {why}"
                ));
                unread.insert(Unread { kind, name: None });
            }
            Err(failure) => bail!("cannot list {plural} at {}: {failure}", api.server()),
        }
    }
    Ok(Listings {
        kinds,
        unread,
        warnings,
        server_version: api.version().await,
    })
}

async fn list_with_restarts<T>(
    api: &Api,
    resource: &Resource,
    convert: Convert<T>,
) -> Result<Listing<T>, Failure> {
    for _ in 0..RESTARTS {
        match list(api, resource, convert).await {
            Err(Failure::Expired) => {}
            listing => return listing,
        }
    }
    list(api, resource, convert).await
}

async fn list<T>(
    api: &Api,
    resource: &Resource,
    convert: Convert<T>,
) -> Result<Listing<T>, Failure> {
    let mut items = Vec::new();
    let mut unread = Vec::new();
    let mut pages = api.list(resource).await?;
    let api_version = pages.position.api_version.clone();
    while let Some(page) = pages.next().await? {
        for item in page {
            match object::contained(|| convert(resource, &api_version, item, items.last())) {
                Ok(converted) => items.push(converted),
                Err(cause) => {
                    let name = Some(Identity::of(item).name());
                    unread.push((
                        Unread {
                            kind: resource.kind,
                            name,
                        },
                        cause,
                    ));
                }
            }
        }
    }
    Ok(Listing { items, unread })
}
