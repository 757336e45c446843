//! Keeps one kind of the mirror current, as client-go's reflector does: it lists once, and then resumes its watch
//! from the last event, for as long as the server remembers that far back.

use std::panic::AssertUnwindSafe;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::{FutureExt, StreamExt};
use rustc_hash::{FxBuildHasher, FxHashMap};
use serde_json::value::RawValue;
use siphasher::sip::SipHasher13;
use tokio::time::{Instant, sleep, sleep_until, timeout};

use super::api::{Api, Event, Position};
use super::failure::Failure;
use super::mirror::{Mirror, Notice, Observer};
use super::object::{self, Identity};
use super::resources::Resource;
use crate::cluster::{Cluster, Key, Name, Prepared, Unread};
use crate::model::Kind;

/// The server ends each watch after this long, which shows that a quiet connection was alive.
const WATCH_SECONDS: u32 = 30;
/// A server that cannot resume a watch says so at once, so one that stays open this long has been resumed.
const RESUMED_AFTER: Duration = Duration::from_millis(500);
/// How long a kind stays current after the last sign of its watch.
const TRUSTED_FOR: Duration = Duration::from_secs(2 * WATCH_SECONDS as u64);
/// The same while it is listed again, which takes a large cluster's pods a while.
const TRUSTED_WHILE_LISTING: Duration = Duration::from_secs(300);
/// How long it stays current once requests fail.
const TRUSTED_WHILE_FAILING: Duration = Duration::from_secs(10);
const FIRST_RETRY: Duration = Duration::from_millis(250);
const LONGEST_RETRY: Duration = Duration::from_secs(4);
/// The wait before asking again for a kind that is forbidden or not installed.
const RECHECK: Duration = Duration::from_secs(15);
/// The most changes that are applied while reviews wait.
const BATCH: usize = 500;

/// By the key of each object's name.
type Digests = FxHashMap<Key, u64>;

pub struct Reflector {
    api: Api,
    resource: &'static Resource,
    mirror: Arc<Mirror>,
    observer: Observer,
    /// Where the next watch resumes. `None` calls for a list.
    position: Option<Position>,
    /// The digest of each object that is still as it was last listed. The next list need not read those again.
    unchanged: Digests,
    /// The mirror has held a whole list of this kind.
    was_listed: bool,
    /// When the mirror was last known to be in step with the server.
    last_current: Option<Instant>,
    /// When requests began to fail.
    failing_since: Option<Instant>,
    last_error: Option<String>,
    next_retry: Duration,
}

struct Change {
    name: Name,
    action: Action,
}

enum Action {
    Put(Prepared),
    Remove,
    /// The object cannot be read, for this reason.
    SetAside(String),
}

impl Reflector {
    pub fn new(
        api: Api,
        resource: &'static Resource,
        mirror: Arc<Mirror>,
        observer: Observer,
    ) -> Self {
        Self {
            api,
            resource,
            mirror,
            observer,
            position: None,
            unchanged: Digests::default(),
            was_listed: false,
            last_current: None,
            failing_since: None,
            last_error: None,
            next_retry: FIRST_RETRY,
        }
    }

    pub async fn run(mut self) {
        loop {
            let started = Instant::now();
            match AssertUnwindSafe(self.list_and_watch()).catch_unwind().await {
                Ok(Ok(())) => sleep_until(started + FIRST_RETRY).await,
                Ok(Err(failure)) => self.recover_from(failure).await,
                Err(_) => {
                    self.position = None;
                    self.recover_from(Failure::Other("an internal failure".into()))
                        .await;
                }
            }
        }
    }

    /// Returns when the server ends the watch.
    async fn list_and_watch(&mut self) -> Result<(), Failure> {
        let position = match self.position.clone() {
            Some(position) => position,
            None => self.list().await?,
        };
        if self.resource.kind == Kind::Node {
            self.update_server_version().await;
        }
        let events = self
            .api
            .watch(self.resource, &position, WATCH_SECONDS)
            .await?;

        let mut batches = pin!(events.ready_chunks(BATCH).peekable());
        if timeout(RESUMED_AFTER, batches.as_mut().peek())
            .await
            .is_err()
        {
            self.mark_current();
        }
        while let Some(events) = batches.next().await {
            self.apply_events(events).await?;
            self.mark_current();
        }
        self.mark_current();
        Ok(())
    }

    /// Each page is applied as it arrives, so a second copy of the cluster is never held.
    async fn list(&mut self) -> Result<Position, Failure> {
        let kind = self.resource.kind;
        let mut pages = self.api.list(self.resource).await?;
        let unchanged = std::mem::take(&mut self.unchanged);
        let mut listed = Digests::with_capacity_and_hasher(unchanged.len(), FxBuildHasher);
        while let Some(items) = pages.next().await? {
            let mut changes = Vec::new();
            for item in items {
                let name = Identity::of(item).name();
                let key = key_of(&name);
                let digest = SipHasher13::new().hash(item.get().as_bytes());
                listed.insert(key, digest);
                if unchanged.get(&key) != Some(&digest) {
                    changes.push(self.read(name, item, changes.last()));
                }
            }
            self.apply(changes).await;
        }
        let position = pages.position;
        self.remove_all_but(listed).await;
        self.mirror
            .cluster
            .edit(|cluster| cluster.mark_listed(kind))
            .await;
        self.was_listed = true;
        self.position = Some(position.clone());
        Ok(position)
    }

    /// The events before a failure are applied all the same, since the next watch resumes after them.
    async fn apply_events(&mut self, events: Vec<Result<Event, Failure>>) -> Result<(), Failure> {
        let mut changes = Vec::new();
        let mut outcome = Ok(());
        for event in events {
            let event = match event {
                Ok(event) => event,
                Err(failure) => {
                    outcome = Err(failure);
                    break;
                }
            };
            let identity = Identity::of(&event.object);
            // An empty version would resume from now, and miss the deletions in between.
            if let Some(position) = &mut self.position
                && !identity.resource_version.is_empty()
            {
                position
                    .resource_version
                    .clone_from(&identity.resource_version);
            }
            match event.r#type.as_str() {
                "ADDED" | "MODIFIED" => {
                    changes.push(self.read(identity.name(), &event.object, None))
                }
                "DELETED" => changes.push(Change::removal(identity.name())),
                _ => {}
            }
        }
        for change in &changes {
            self.unchanged.remove(&key_of(&change.name));
        }
        self.apply(changes).await;
        outcome
    }

    /// Records what a failure means for verdicts, and waits until it is worth trying again.
    async fn recover_from(&mut self, failure: Failure) {
        let kind = self.resource.kind;
        // Without its nodes nothing can be checked, and a kind that was listed may be forbidden only for a moment.
        let can_do_without = self.resource.is_optional() || kind != Kind::Node && !self.was_listed;
        match failure {
            Failure::NotServed if self.resource.is_optional() => {
                self.position = None;
                self.remove_all_but(Digests::default()).await;
                self.set_forbidden(false).await;
                self.mark_current();
                sleep(RECHECK).await;
            }
            Failure::Forbidden(_) if can_do_without => {
                self.position = None;
                self.set_forbidden(true).await;
                self.trust();
                self.report(&failure);
                sleep(RECHECK).await;
            }
            Failure::Expired => {
                self.position = None;
                // The server is answering again.
                self.failing_since = None;
                self.publish_expiry();
                self.report(&failure);
                self.back_off().await;
            }
            _ => {
                self.failing_since.get_or_insert_with(Instant::now);
                self.publish_expiry();
                self.report(&failure);
                self.back_off().await;
            }
        }
    }

    async fn back_off(&mut self) {
        sleep(self.next_retry).await;
        self.next_retry = LONGEST_RETRY.min(self.next_retry * 2);
    }

    fn report(&mut self, failure: &Failure) {
        let error = failure.to_string();
        if self.last_error.as_ref() != Some(&error) {
            let resource = self.resource.plural;
            (self.observer)(Notice::WatchFailed {
                resource,
                error: &error,
            });
            self.last_error = Some(error);
        }
    }

    fn mark_current(&mut self) {
        self.trust();
        self.next_retry = FIRST_RETRY;
        if self.last_error.take().is_some() {
            let resource = self.resource.plural;
            (self.observer)(Notice::WatchRecovered { resource });
        }
    }

    fn trust(&mut self) {
        self.last_current = Some(Instant::now());
        self.failing_since = None;
        self.publish_expiry();
    }

    fn publish_expiry(&self) {
        let trusted_for = match self.position {
            Some(_) => TRUSTED_FOR,
            None => TRUSTED_WHILE_LISTING,
        };
        let mut expiry = self.last_current.map(|last| last + trusted_for);
        if let Some(since) = self.failing_since {
            expiry = expiry.map(|expiry| expiry.min(since + TRUSTED_WHILE_FAILING));
        }
        self.mirror.set_expiry(self.resource.kind, expiry);
    }

    async fn set_forbidden(&self, is_forbidden: bool) {
        let whole_kind = Unread {
            kind: self.resource.kind,
            name: None,
        };
        if self
            .mirror
            .cluster
            .read()
            .await
            .unread
            .contains(&whole_kind)
            == is_forbidden
        {
            return;
        }
        let edit = |cluster: &mut Cluster| {
            if is_forbidden {
                cluster.unread.insert(whole_kind);
            } else {
                cluster.unread.remove(&whole_kind);
            }
        };
        self.mirror.cluster.edit(edit).await;
    }

    /// An upgrade of the control plane is no event of any watch, so the version is asked for between watches.
    async fn update_server_version(&self) {
        let version = self.api.version().await.and_then(|it| it.parse().ok());
        if version.is_some() && version != self.mirror.cluster.read().await.stated_version {
            self.mirror
                .cluster
                .edit(|cluster| cluster.stated_version = version)
                .await;
        }
    }

    /// Removes the other objects of this kind that the mirror holds, or has set aside.
    async fn remove_all_but(&mut self, listed: Digests) {
        let kind = self.resource.kind;
        let cluster = self.mirror.cluster.read().await;
        let set_aside = cluster.unread.iter().filter(|unread| unread.kind == kind);
        let set_aside = set_aside.filter_map(|unread| unread.name.clone());
        let gone = cluster
            .names(kind)
            .chain(set_aside)
            .filter(|name| !listed.contains_key(&key_of(name)))
            .map(Change::removal)
            .collect();
        // An edit would wait for this reader.
        drop(cluster);
        self.apply(gone).await;
        self.unchanged = listed;
    }

    fn read(&self, name: Name, item: &RawValue, previous: Option<&Change>) -> Change {
        let previous = previous.and_then(Change::prepared);
        let action = match object::contained(|| object::prepare(self.resource, item, previous)) {
            Ok(prepared) => Action::Put(prepared),
            Err(cause) => Action::SetAside(cause),
        };
        Change { name, action }
    }

    async fn apply(&self, changes: Vec<Change>) {
        let mut changes = changes.into_iter();
        while changes.len() > 0 {
            let apply_batch = |cluster: &mut Cluster| {
                for change in changes.by_ref().take(BATCH) {
                    self.apply_one(change, cluster);
                }
            };
            self.mirror.cluster.edit(apply_batch).await;
        }
    }

    fn apply_one(&self, Change { name, action }: Change, cluster: &mut Cluster) {
        let kind = self.resource.kind;
        let object = Unread {
            kind,
            name: Some(name.clone()),
        };
        let was_set_aside = cluster.unread.remove(&object);
        match action {
            Action::Put(prepared) if cluster.has(&prepared) => {}
            Action::Put(prepared) => cluster.insert(prepared),
            Action::Remove => cluster.remove(kind, &name.0, &name.1),
            Action::SetAside(error) => {
                cluster.remove(kind, &name.0, &name.1);
                if !was_set_aside {
                    (self.observer)(Notice::SetAside {
                        object: &object,
                        error: &error,
                    });
                }
                cluster.unread.insert(object);
            }
        }
    }
}

impl Change {
    fn prepared(&self) -> Option<&Prepared> {
        match &self.action {
            Action::Put(prepared) => Some(prepared),
            Action::Remove | Action::SetAside(_) => None,
        }
    }

    fn removal(name: Name) -> Self {
        let action = Action::Remove;
        Self { name, action }
    }
}

/// A hash stands for each name, at a tenth of the memory.
fn key_of((namespace, name): &Name) -> Key {
    Key::name(namespace, name)
}
