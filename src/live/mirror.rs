//! A cluster that follows an API server, and how far it can be trusted.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rustc_hash::FxHashMap;
use tokio::time::Instant;

use super::api::Api;
use super::reflector::Reflector;
use super::resources::RESOURCES;
use super::shared::SharedCluster;
use crate::cluster::{Cluster, Unread};
use crate::model::Kind;

/// How far a verdict can rest on the mirror, from best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Freshness {
    Current,
    Stale,
    Loading,
}

/// What an operator would want to be told.
pub enum Notice<'a> {
    WatchFailed { resource: &'a str, error: &'a str },
    WatchRecovered { resource: &'a str },
    SetAside { object: &'a Unread, error: &'a str },
}

pub type Observer = Arc<dyn Fn(Notice) + Send + Sync>;

pub struct Mirror {
    pub cluster: SharedCluster,
    /// When each kind turns stale, unless more is heard of it. `None` until it is first loaded.
    expiries: Mutex<FxHashMap<Kind, Option<Instant>>>,
}

impl Mirror {
    /// A cluster that never changes.
    pub fn fixed(cluster: Cluster) -> Arc<Self> {
        Arc::new(Self {
            cluster: SharedCluster::new(cluster),
            expiries: Mutex::default(),
        })
    }

    /// Follows the cluster for as long as the runtime lives.
    pub fn following(api: &Api, observer: Observer) -> Arc<Self> {
        let loading = RESOURCES.iter().map(|resource| (resource.kind, None));
        let mirror = Arc::new(Self {
            cluster: SharedCluster::default(),
            expiries: Mutex::new(loading.collect()),
        });
        for resource in RESOURCES {
            let reflector = Reflector::new(api.clone(), resource, mirror.clone(), observer.clone());
            tokio::spawn(reflector.run());
        }
        mirror
    }

    /// That of the kind which is furthest behind.
    pub fn freshness(&self) -> Freshness {
        let now = Instant::now();
        let expiries = self.expiries();
        let each = expiries.values().map(|expiry| match expiry {
            None => Freshness::Loading,
            Some(expiry) if *expiry <= now => Freshness::Stale,
            Some(_) => Freshness::Current,
        });
        each.max().unwrap_or(Freshness::Current)
    }

    pub(super) fn set_expiry(&self, kind: Kind, expiry: Option<Instant>) {
        self.expiries().insert(kind, expiry);
    }

    fn expiries(&self) -> MutexGuard<'_, FxHashMap<Kind, Option<Instant>>> {
        self.expiries.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
