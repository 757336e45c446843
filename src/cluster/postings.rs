//! An index from what a pod has to the pods that have it.
//!
//! Keys are hashes, so a look-up may return too much; callers test what they get.

use std::hash::{BuildHasher, Hash};

use itertools::chain;
use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;

use super::Pod;
use crate::model::{HostPort, Operator, PodSpec, Selector};
use crate::text::is_placeholder;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Key(u64);

/// What a key tells of a pod. It keeps a namespace and a disk of one name apart.
enum Facet {
    Name = 1,
    Namespace,
    Label,
    Port,
    Disk,
    Claim,
    Workload,
    Passing,
    Placeholder,
    Spec,
}

impl Key {
    fn of(facet: Facet, parts: impl Hash) -> Self {
        Self(FxBuildHasher.hash_one((facet as u8, parts)))
    }

    pub fn name(namespace: &str, name: &str) -> Self {
        Self::of(Facet::Name, (namespace, name))
    }

    pub fn namespace(namespace: &str) -> Self {
        Self::of(Facet::Namespace, namespace)
    }

    pub fn label(key: &str, value: &str) -> Self {
        Self::of(Facet::Label, (key, value))
    }

    pub fn port(port: &HostPort) -> Self {
        Self::of(Facet::Port, (port.port, &port.protocol))
    }

    pub fn disk(id: &str) -> Self {
        Self::of(Facet::Disk, id)
    }

    pub fn claim(namespace: &str, name: &str) -> Self {
        Self::of(Facet::Claim, (namespace, name))
    }

    pub fn workload(kind: &str, namespace: &str, name: &str) -> Self {
        Self::of(Facet::Workload, (kind, namespace, name))
    }

    pub fn workload_of(pod: &Pod) -> Self {
        let (kind, name) = pod.workload_kind_and_name();
        Self::workload(kind, &pod.namespace, name)
    }

    pub(super) fn spec(spec: &PodSpec) -> Self {
        Self::of(Facet::Spec, spec)
    }

    /// The pods that will soon give up their place.
    pub fn passing() -> Self {
        Self::of(Facet::Passing, ())
    }

    /// The pods whose value for this label is a placeholder.
    pub fn placeholder(key: &str) -> Self {
        Self::of(Facet::Placeholder, key)
    }

    pub fn within(self, namespace: Option<&str>) -> Self {
        Self(FxBuildHasher.hash_one((self.0, namespace)))
    }

    /// Every key under which a pod is found.
    pub fn all_of(pod: &Pod) -> impl Iterator<Item = Self> {
        let labels = pod
            .labels
            .iter()
            .map(|(key, value)| Self::label(key, value));
        let ports = pod.ports.iter().map(Self::port);
        let disks = pod.disks.iter().map(|disk| Self::disk(&disk.id));
        let claims = pod
            .claims
            .iter()
            .map(|claim| Self::claim(&pod.namespace, claim));
        let passing = pod.is_passing().then(Self::passing);
        chain!(
            labels,
            [Self::namespace(&pod.namespace)],
            ports,
            disks,
            claims,
            passing
        )
    }
}

pub type Ids<Id> = SmallVec<[Id; 4]>;

#[derive(Clone, Default)]
pub struct Postings<Id = u32>(FxHashMap<Key, Ids<Id>>);

impl<Id: Copy + Ord + Default> Postings<Id> {
    /// Most pods bring a key or two of their own.
    pub fn reserve(&mut self, pods: usize) {
        self.0.reserve(2 * pods);
    }

    pub fn get(&self, key: Key) -> &[Id] {
        self.0.get(&key).map_or(&[], |ids| ids)
    }

    pub fn insert(&mut self, keys: impl IntoIterator<Item = Key>, id: Id) {
        for key in keys {
            let ids = self.0.entry(key).or_default();
            if ids.last() != Some(&id) {
                ids.push(id);
            }
        }
    }

    pub fn remove(&mut self, keys: impl IntoIterator<Item = Key>, id: Id) {
        for key in keys {
            let Some(ids) = self.0.get_mut(&key) else {
                continue;
            };
            if let Some(position) = ids.iter().position(|own| *own == id) {
                ids.swap_remove(position);
            }
            if ids.is_empty() {
                self.0.remove(&key);
            }
        }
    }

    /// The shortest list that holds every pod which the selector may match in the namespace, or `None` where only
    /// the whole does.
    pub fn narrowest(&self, selector: &Selector, namespace: Option<&str>) -> Option<Vec<Id>> {
        let demanded = selector
            .0
            .iter()
            .filter(|own| own.operator == Operator::In && !own.has_placeholder());
        let by_label = demanded.map(|own| {
            let values = own.values.iter().map(|value| Key::label(&own.key, value));
            let mut keys: SmallVec<[Key; 4]> = values.chain([Key::placeholder(&own.key)]).collect();
            keys.sort_by_key(|key| key.0);
            keys.dedup();
            keys
        });
        let by_namespace = namespace
            .filter(|name| !is_placeholder(name))
            .map(|name| [Key::namespace(name)][..].into());
        let mut shortest: Option<(usize, SmallVec<[&[Id]; 4]>)> = None;
        for keys in by_label.chain(by_namespace) {
            let lists: SmallVec<[_; 4]> = keys.iter().map(|key| self.get(*key)).collect();
            let length = lists.iter().map(|list| list.len()).sum();
            if length == 0 {
                return Some(Vec::new());
            }
            if shortest.as_ref().is_none_or(|(least, _)| length < *least) {
                shortest = Some((length, lists));
            }
        }
        shortest.map(|(_, lists)| lists.concat())
    }
}
