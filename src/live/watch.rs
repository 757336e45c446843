//! Keeps a cluster current: one list and then a watch for each kind, applied an object at a time.

use std::panic::AssertUnwindSafe;
use std::pin::pin;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use futures_util::{FutureExt, StreamExt};
use rustc_hash::{FxHashMap, FxHashSet};
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::time::{Instant, sleep, sleep_until, timeout};

use super::api::{Api, Failure, RESOURCES, Resource};
use super::model;
use super::shared::SharedCluster;
use crate::cluster::{Cluster, Prepared};
use crate::model::Kind;
use crate::text::Str;

/// The server ends each watch after this long. One that does not end has lost its connection without a sign.
const WATCH_SECONDS: u32 = 30;
const WATCH_DEADLINE: Duration = Duration::from_secs(WATCH_SECONDS as u64 + 10);
const FIRST_RETRY: Duration = Duration::from_millis(250);
const LONGEST_RETRY: Duration = Duration::from_secs(4);
/// The longest wait before asking again for a kind that is forbidden or not installed.
const LONGEST_RECHECK: Duration = Duration::from_secs(15);
/// The most objects that are applied while reviews wait.
const BATCH: usize = 1000;

/// How far a verdict can rest on the mirror, from best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Freshness {
    Current,
    /// The cluster has NodePools that may not be read, so any node might yet appear.
    PoolsHidden,
    Stale,
    Loading,
}

/// Is told the resource, and the problem if there is one, each time that a watch fails or recovers.
pub type Observer = Arc<dyn Fn(&str, Option<&str>) + Send + Sync>;

pub struct Mirror {
    pub cluster: SharedCluster,
    kinds: Mutex<FxHashMap<Kind, Freshness>>,
}

impl Mirror {
    /// A cluster that never changes.
    pub fn fixed(cluster: Cluster) -> Arc<Self> {
        Arc::new(Self {
            cluster: SharedCluster::new(cluster),
            kinds: Mutex::default(),
        })
    }

    /// Follows the cluster for as long as the runtime lives.
    pub fn following(api: &Api, observer: Observer) -> Arc<Self> {
        let kinds = Mutex::new(
            RESOURCES
                .iter()
                .map(|resource| (resource.kind, Freshness::Loading))
                .collect(),
        );
        let mirror = Arc::new(Self {
            cluster: SharedCluster::default(),
            kinds,
        });
        for resource in RESOURCES {
            let (api, mirror, observer) = (api.clone(), mirror.clone(), observer.clone());
            tokio::spawn(
                Follower {
                    api,
                    resource,
                    mirror,
                    observer,
                    listed: false,
                    problem: None,
                }
                .run(),
            );
        }
        mirror
    }

    pub fn freshness(&self) -> Freshness {
        self.kinds()
            .values()
            .copied()
            .max()
            .unwrap_or(Freshness::Current)
    }

    fn kinds(&self) -> MutexGuard<'_, FxHashMap<Kind, Freshness>> {
        self.kinds.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[derive(Deserialize)]
struct Event<'a> {
    r#type: &'a str,
    #[serde(borrow)]
    object: &'a RawValue,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Header {
    metadata: Identity,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Identity {
    namespace: Str,
    name: Str,
    resource_version: String,
}

impl Identity {
    fn of(object: &RawValue) -> serde_json::Result<Self> {
        serde_json::from_str(object.get()).map(|header: Header| header.metadata)
    }
}

enum Change {
    Put(Prepared),
    Remove(Str, Str),
}

struct Follower {
    api: Api,
    resource: &'static Resource,
    mirror: Arc<Mirror>,
    observer: Observer,
    /// The mirror holds a whole list of this kind, and so takes what is not in it to be absent.
    listed: bool,
    problem: Option<String>,
}

impl Follower {
    /// Lists afresh after every failure: a server that comes back may hold another history.
    async fn run(mut self) {
        let mut wait = FIRST_RETRY;
        loop {
            let started = Instant::now();
            let failure = match AssertUnwindSafe(self.follow()).catch_unwind().await {
                Ok(Err(failure)) => failure,
                Err(_) => Failure::Other("an internal failure".into()),
            };
            let longest = self.fail(failure).await;
            wait = if started.elapsed() > WATCH_DEADLINE {
                FIRST_RETRY
            } else {
                longest.min(wait * 2)
            };
            sleep(wait).await;
        }
    }

    /// Records what a failure means for verdicts, and returns the longest that a retry should wait.
    async fn fail(&mut self, failure: Failure) -> Duration {
        let kind = self.resource.kind;
        let never_ready = self.mirror.kinds().get(&kind) == Some(&Freshness::Loading);
        let (freshness, longest) = match failure {
            Failure::NotServed if self.resource.is_optional() => {
                self.replace(Vec::new()).await;
                self.set(Freshness::Current, None);
                return LONGEST_RECHECK;
            }
            Failure::Forbidden(_) if kind == Kind::NodePool => {
                (Freshness::PoolsHidden, LONGEST_RECHECK)
            }
            Failure::Forbidden(_) if kind != Kind::Node && !self.listed => {
                (Freshness::Current, LONGEST_RECHECK)
            }
            _ if never_ready => (Freshness::Loading, LONGEST_RETRY),
            _ => (Freshness::Stale, LONGEST_RETRY),
        };
        self.set(freshness, Some(failure.to_string()));
        longest
    }

    fn set(&mut self, freshness: Freshness, problem: Option<String>) {
        self.mirror.kinds().insert(self.resource.kind, freshness);
        if problem != self.problem {
            (self.observer)(self.resource.plural, problem.as_deref());
            self.problem = problem;
        }
    }

    async fn follow(&mut self) -> Result<std::convert::Infallible, Failure> {
        let prepare = |resource: &Resource, _: &str, item: &RawValue| {
            let Identity {
                namespace, name, ..
            } = Identity::of(item)?;
            Ok(((namespace, name), Prepared::new(model(resource, item)?)))
        };
        let listing = self.api.list(self.resource, prepare).await?;
        self.replace(listing.items).await;
        self.mirror
            .cluster
            .edit(|cluster| cluster.mark_listed(self.resource.kind))
            .await;
        self.listed = true;
        let mut version = listing.resource_version;
        loop {
            if self.resource.kind == Kind::Node {
                self.follow_version().await;
            }
            let earliest_next = Instant::now() + FIRST_RETRY;
            let watched = timeout(
                WATCH_DEADLINE,
                self.watch(&listing.api_version, &mut version),
            )
            .await;
            watched.map_err(|_| Failure::Other("the watch went silent".into()))??;
            sleep_until(earliest_next).await;
        }
    }

    /// An upgrade of the control plane is no event of any watch, so the version is asked for between watches.
    async fn follow_version(&self) {
        let version = self.api.version().await;
        if version.is_some() && version != self.mirror.cluster.read().await.stated_version {
            self.mirror
                .cluster
                .edit(|cluster| cluster.stated_version = version)
                .await;
        }
    }

    async fn replace(&self, objects: Vec<((Str, Str), Prepared)>) {
        let mut gone: FxHashSet<_> = self
            .mirror
            .cluster
            .read()
            .await
            .names(self.resource.kind)
            .into_iter()
            .collect();
        let mut changes = Vec::with_capacity(objects.len());
        for (name, object) in objects {
            gone.remove(&name);
            changes.push(Change::Put(object));
        }
        changes.extend(
            gone.into_iter()
                .map(|(namespace, name)| Change::Remove(namespace, name)),
        );
        self.apply(changes).await;
    }

    async fn watch(&mut self, api_version: &str, version: &mut String) -> Result<(), Failure> {
        let lines = self
            .api
            .watch(self.resource, api_version, version, WATCH_SECONDS)
            .await?;
        self.set(Freshness::Current, None);
        let mut batches = pin!(lines.ready_chunks(BATCH));
        while let Some(lines) = batches.next().await {
            let mut changes = Vec::new();
            for line in lines {
                changes.extend(self.change(&line.map_err(Failure::caused_by)?, version)?);
            }
            self.apply(changes).await;
        }
        Ok(())
    }

    fn change(&self, line: &str, version: &mut String) -> Result<Option<Change>, Failure> {
        let event: Event = serde_json::from_str(line).map_err(Failure::caused_by)?;
        if event.r#type == "ERROR" {
            let status: kube::core::Status =
                serde_json::from_str(event.object.get()).map_err(Failure::caused_by)?;
            return Err(Failure::of_status(status.code, &status.message));
        }
        let identity = Identity::of(event.object).map_err(Failure::caused_by)?;
        *version = identity.resource_version;
        Ok(match event.r#type {
            "ADDED" | "MODIFIED" => Some(Change::Put(Prepared::new(model(
                self.resource,
                event.object,
            )?))),
            "DELETED" => Some(Change::Remove(identity.namespace, identity.name)),
            _ => None,
        })
    }

    async fn apply(&self, changes: Vec<Change>) {
        let mut changes = changes.into_iter().peekable();
        while changes.peek().is_some() {
            let apply_batch = |cluster: &mut Cluster| {
                for change in changes.by_ref().take(BATCH) {
                    match change {
                        Change::Put(object) => cluster.insert(object),
                        Change::Remove(namespace, name) => {
                            cluster.remove(self.resource.kind, &namespace, &name)
                        }
                    }
                }
            };
            self.mirror.cluster.edit(apply_batch).await;
        }
    }
}
