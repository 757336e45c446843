//! A pod as other pods meet it: its labels, what it holds, and whom it attracts and repels.

use std::sync::Arc;

use super::Catalog;
use crate::model::{
    Disk, HostPort, Labels, Match, Metadata, Operator, Owner, PodSpec, PodTerm, Quantities,
    Requests, Selector, TEMPLATE_HASH, VolumeSource,
};
use crate::text::{Str, is_placeholder};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Pod {
    pub name: Str,
    pub namespace: Str,
    pub namespace_assumed: bool,
    pub labels: Labels,
    pub owner: Option<Owner>,
    pub priority: i64,
    pub terminating: bool,
    /// It is not restarted once it has done its work.
    pub ends: bool,
    pub requests: Requests,
    pub ports: Vec<HostPort>,
    pub disks: Vec<Disk>,
    pub claims: Vec<Str>,
    /// For a pod that does not exist yet: the CSI driver of each volume that it will have to itself.
    pub own_volumes: Vec<Str>,
    /// Required affinity, then required anti-affinity, then preferences, each in the order written.
    pub terms: Vec<(TermKind, Arc<Term>)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum TermKind {
    RequiredAffinity,
    RequiredAntiAffinity,
    /// Negative for anti-affinity.
    Preferred(i64),
}

impl Pod {
    /// A pod that the API server has admitted.
    pub(super) fn stored(metadata: Metadata, spec: &PodSpec) -> Self {
        let pod = Self {
            namespace: metadata.namespace.clone(),
            labels: metadata.labels.clone(),
            priority: spec.priority.known().unwrap_or(0),

            ends: matches!(spec.restart_policy.as_str(), "Never" | "OnFailure"),
            requests: Requests::of(spec, &Quantities::default(), &spec.overhead),
            ..Self::default()
        };
        pod.with_spec(spec).identified_by(metadata)
    }

    /// Fills in what may differ between pods that have one spec and the same labels.
    pub(super) fn identified_by(self, metadata: Metadata) -> Self {
        Self {
            name: metadata.name,
            owner: metadata.owner_references.0.into_iter().next(),
            terminating: !metadata.deletion_timestamp.is_empty(),
            ..self
        }
    }

    /// Fills in what the spec says, but for resources, which admission may change.
    pub fn with_spec(mut self, spec: &PodSpec) -> Self {
        self.ports = spec.host_ports().collect();
        for volume in spec.volumes.iter() {
            match &volume.source {
                VolumeSource::Claim(name) => self.claims.push(name.clone()),
                VolumeSource::Disk(disk) => self.disks.push(disk.clone()),
                VolumeSource::Ephemeral(_) | VolumeSource::Other => {}
            }
        }
        let near = &spec.affinity.pod_affinity;
        let apart = &spec.affinity.pod_anti_affinity;
        let mut terms = Vec::new();
        let mut add = |kind, written| terms.push((kind, Arc::new(Term::of(written, &self))));
        for term in near.required.iter() {
            add(TermKind::RequiredAffinity, term);
        }
        for term in apart.required.iter() {
            add(TermKind::RequiredAntiAffinity, term);
        }
        for (sign, affinity) in [(1, near), (-1, apart)] {
            for preference in affinity.preferred.iter() {
                let weight = preference.weight.known().unwrap_or(1).clamp(0, 100);
                add(
                    TermKind::Preferred(sign * weight),
                    &preference.pod_affinity_term,
                );
            }
        }
        terms.shrink_to_fit();
        self.terms = terms;
        self
    }

    pub fn volume_count(&self) -> usize {
        self.claims.len() + self.own_volumes.len()
    }

    pub fn terms(&self, wanted: TermKind) -> impl Iterator<Item = &Arc<Term>> + Clone {
        self.terms
            .iter()
            .filter(move |(kind, _)| *kind == wanted)
            .map(|(_, term)| term)
    }

    /// Its workload, as people know it: "DaemonSet kube-system/agent".
    pub fn workload_title(&self) -> String {
        let (kind, name) = self.workload_kind_and_name();
        format!("{kind} {}/{name}", self.namespace)
    }

    /// The kind and name of its workload.
    pub fn workload_kind_and_name(&self) -> (&str, &str) {
        let owner = match &self.owner {
            // A static pod is owned by its node.
            Some(owner) if owner.kind != "Node" => owner,
            _ => return ("Pod", &self.name),
        };
        if owner.kind == "ReplicaSet"
            && let Some(hash) = self.labels.get(TEMPLATE_HASH)
            && let Some(prefix) = owner.name.strip_suffix(hash.as_str())
            && let Some(deployment) = prefix.strip_suffix('-')
        {
            return ("Deployment", deployment);
        }
        (&owner.kind, &owner.name)
    }

    pub fn is_of_a_daemon_set(&self) -> bool {
        self.owner
            .as_ref()
            .is_some_and(|owner| owner.kind == "DaemonSet")
    }

    /// It is a DaemonSet's or a static pod, and so is never placed elsewhere.
    pub fn belongs_to_its_node(&self) -> bool {
        self.owner
            .as_ref()
            .is_some_and(|owner| owner.kind == "DaemonSet" || owner.kind == "Node")
    }

    pub fn is_evicted_by_a_drain(&self) -> bool {
        !self.terminating && !self.belongs_to_its_node()
    }

    /// It will soon give up its place.
    pub fn is_passing(&self) -> bool {
        self.terminating
            || self.ends
            || self.owner.as_ref().is_some_and(|owner| owner.kind == "Job")
    }
}

/// A set of pods, and the key whose domains are near them.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Term {
    /// `None` matches no pod.
    pub selector: Option<Selector>,
    pub namespaces: Vec<Str>,
    pub namespace_selector: Option<Selector>,
    /// Its one namespace is that of a pod whose namespace is assumed.
    pub namespace_assumed: bool,
    pub key: Str,
}

impl Term {
    pub fn in_namespace_of(pod: &Pod, selector: Option<Selector>, key: &Str) -> Self {
        Self {
            selector,
            namespaces: vec![pod.namespace.clone()],
            namespace_selector: None,
            namespace_assumed: pod.namespace_assumed,
            key: key.clone(),
        }
    }

    fn of(written: &PodTerm, pod: &Pod) -> Self {
        let selector = written.label_selector.clone().map(|selector| {
            let alike = selector.narrowed(Operator::In, &written.match_label_keys, &pod.labels);
            alike.narrowed(Operator::NotIn, &written.mismatch_label_keys, &pod.labels)
        });
        if written.namespaces.is_empty() && written.namespace_selector.is_none() {
            return Self::in_namespace_of(pod, selector, &written.topology_key);
        }
        Self {
            selector,
            namespaces: written.namespaces.to_vec(),
            namespace_selector: written.namespace_selector.clone(),
            namespace_assumed: false,
            key: written.topology_key.clone(),
        }
    }

    pub fn matches_labels(&self, labels: &Labels) -> Match {
        self.selector
            .as_ref()
            .map_or(Match::No, |selector| selector.matches(labels))
    }

    pub fn matches(&self, pod: &Pod, namespaces: Namespaces) -> Match {
        match self.matches_labels(&pod.labels) {
            Match::No => Match::No,
            labels => labels.min(self.reaches(pod, namespaces)),
        }
    }

    pub fn reaches(&self, pod: &Pod, namespaces: Namespaces) -> Match {
        let named = Match::any(
            self.namespaces
                .iter()
                .map(|own| Match::of_values(own, &pod.namespace)),
        );
        let selected = self
            .namespace_selector
            .as_ref()
            .map(|selector| namespaces.select(selector, &pod.namespace));
        match named.max(selected.unwrap_or(Match::No)) {
            Match::No if self.namespace_assumed || pod.namespace_assumed => Match::Unknown,
            reached => reached,
        }
    }

    /// The only namespace in which it certainly matches, if there is just one.
    pub fn sole_namespace(&self) -> Option<&Str> {
        match (&self.namespaces[..], &self.namespace_selector) {
            ([namespace], None) => Some(namespace),
            _ => None,
        }
    }

    /// Whether it matches every pod that the other does.
    pub fn covers(&self, other: &Self) -> bool {
        let is_everywhere = self
            .namespace_selector
            .as_ref()
            .is_some_and(|selector| selector.0.is_empty());
        let same_scope = other
            .namespaces
            .iter()
            .all(|name| self.namespaces.contains(name))
            && (other.namespace_selector.is_none()
                || other.namespace_selector == self.namespace_selector);
        let selectors = self.selector.as_ref().zip(other.selector.as_ref());
        (is_everywhere || same_scope)
            && selectors.is_some_and(|(own, theirs)| own.is_implied_by(theirs))
    }

    pub fn mentions(&self, key: &str) -> bool {
        self.selector
            .iter()
            .flat_map(|selector| &selector.0)
            .any(|requirement| requirement.key == key)
    }
}

impl std::fmt::Display for Term {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match &self.selector {
            Some(selector) => write!(f, "{selector} by {}", self.key),
            None => write!(f, "no pod by {}", self.key),
        }
    }
}

/// The catalogs that know namespaces' labels, the more recent first.
#[derive(Clone, Copy)]
pub struct Namespaces<'a>(pub [&'a Catalog; 2]);

impl Namespaces<'_> {
    const NAME_LABEL: &'static str = "kubernetes.io/metadata.name";

    pub fn select(self, selector: &Selector, name: &Str) -> Match {
        let known = || {
            self.0
                .into_iter()
                .filter_map(|catalog| catalog.namespaces.get(name))
        };
        Match::all(selector.0.iter().map(|requirement| {
            if requirement.key == Self::NAME_LABEL {
                return requirement.admits(Some(name));
            }
            if known().next().is_none() || is_placeholder(name) {
                return Match::Unknown;
            }
            let value = known().find_map(|namespace| namespace.labels.get(&requirement.key));
            let as_kept = requirement.admits(value.map(Str::as_str));
            // An apply drops a label that the manifest no longer has, unless something else put it there.
            let may_be_dropped = known()
                .next()
                .is_some_and(|namespace| !namespace.labels.has(&requirement.key));
            if may_be_dropped && as_kept != requirement.admits(None) {
                Match::Unknown
            } else {
                as_kept
            }
        }))
    }
}
