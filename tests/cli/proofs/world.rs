//! A small running cluster and a change to it. It shares no code with afflint.

#[derive(Clone)]
pub struct World {
    /// Those that exist, then those that a pool can add.
    pub nodes: Vec<Node>,
    pub workloads: Vec<Workload>,
    pub quota: Option<Quota>,
    /// The cluster when the change is applied.
    pub start: State,
}

#[derive(Clone)]
pub struct Node {
    pub zone: Option<usize>,
    pub pool: usize,
    pub tainted: bool,
    pub cordoned: bool,
    pub cpu: usize,
    pub slots: usize,
    pub local_volumes: usize,
}

#[derive(Clone, Copy)]
pub enum Quota {
    Cpu(usize),
    Pods(usize),
}

#[derive(Clone)]
pub struct Workload {
    pub kind: Kind,
    pub storage: Storage,
    /// `None` for a workload that the change adds.
    pub running: Option<Spec>,
    pub applied: Spec,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Deployment,
    StatefulSet(PodManagement),
    DaemonSet,
    /// A bare pod that is not among the manifests.
    Bystander,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PodManagement {
    OrderedReady,
    Parallel,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Storage {
    None,
    /// One claim for all replicas, bound to a volume in this zone.
    Zonal(usize),
    ReadWriteOncePod,
    /// A claim template, for a class of local volumes that waits for the first consumer.
    Local,
}

#[derive(Clone)]
pub struct Spec {
    /// A DaemonSet has none of its own.
    pub replicas: usize,
    pub strategy: Strategy,
    pub pod: Template,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Strategy {
    Rolling { surge: usize, unavailable: usize },
    Recreate,
    Partition(usize),
}

#[derive(Clone, Default, PartialEq)]
pub struct Template {
    /// The index of its workload.
    pub app: usize,
    pub image: usize,
    pub tier: usize,
    pub cpu: usize,
    pub priority: usize,
    pub host_port: bool,
    pub tolerant: bool,
    pub pool: Option<usize>,
    pub avoids_zone: Option<usize>,
    pub affinity: Vec<Term>,
    pub anti_affinity: Vec<Term>,
    pub spread: Vec<Spread>,
}

#[derive(Clone, Copy, PartialEq)]
pub struct Term {
    pub key: Key,
    pub target: Target,
    /// `matchLabelKeys: [pod-template-hash]`.
    pub own_revision: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Key {
    Host,
    Zone,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Target {
    App(usize),
    Tier(usize),
}

#[derive(Clone, Copy, PartialEq)]
pub struct Spread {
    pub term: Term,
    pub max_skew: usize,
    pub min_domains: usize,
    pub honours_taints: bool,
    pub honours_affinity: bool,
}

/// All that changes while the controllers and the scheduler work.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct State {
    /// Sorted, so that equal clusters are equal states.
    pub pods: Vec<Pod>,
    /// For each workload that is a Deployment, what its ReplicaSets ask for.
    pub replica_sets: Vec<ReplicaSets>,
    /// Sorted too.
    pub claims: Vec<Claim>,
    /// How many of the world's nodes exist.
    pub nodes: usize,
    /// The workload that has gone on to the update after this one.
    pub restarted: Option<usize>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Pod {
    pub app: usize,
    /// A StatefulSet's ordinal, a DaemonSet's node, and otherwise zero.
    pub identity: usize,
    pub revision: Revision,
    /// `None` while it is Pending.
    pub node: Option<usize>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Revision {
    /// Of a template that the change replaces.
    Replaced,
    Applied,
    Next,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct ReplicaSets {
    pub old: usize,
    pub new: usize,
}

/// The local volume that a StatefulSet's ordinal has taken for good.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Claim {
    pub app: usize,
    pub ordinal: usize,
    pub node: usize,
}

impl World {
    pub fn template(&self, pod: Pod) -> &Template {
        let workload = &self.workloads[pod.app];
        match &workload.running {
            Some(running) if pod.revision == Revision::Replaced => &running.pod,
            _ => &workload.applied.pod,
        }
    }

    /// The workloads that the manifests hold.
    pub fn apps(&self) -> impl Iterator<Item = usize> {
        (0..self.workloads.len()).filter(|app| self.workloads[*app].kind != Kind::Bystander)
    }

    pub fn without_new_images(&self) -> Self {
        let mut world = self.clone();
        for workload in &mut world.workloads {
            workload.applied.pod.image = 0;
        }
        for pod in &mut world.start.pods {
            pod.revision = world.workloads[pod.app].first_revision();
        }
        world
    }

    pub fn without_cordons(&self) -> Self {
        let nodes = self
            .nodes
            .iter()
            .map(|node| Node {
                cordoned: false,
                ..*node
            })
            .collect();
        Self {
            nodes,
            ..self.clone()
        }
    }
}

impl Workload {
    pub fn kind_name(&self) -> &'static str {
        match self.kind {
            Kind::Deployment => "Deployment",
            Kind::StatefulSet(_) => "StatefulSet",
            Kind::DaemonSet => "DaemonSet",
            Kind::Bystander => "Pod",
        }
    }

    pub fn name(&self) -> String {
        format!("app-{}", self.applied.pod.app)
    }

    pub fn id(&self) -> String {
        format!("{}/default/{}", self.kind_name(), self.name())
    }

    /// The revision of the pods that ran before the change.
    pub fn first_revision(&self) -> Revision {
        match &self.running {
            Some(running) if running.pod != self.applied.pod => Revision::Replaced,
            _ => Revision::Applied,
        }
    }
}

impl Template {
    pub fn selects(&self, node: &Node) -> bool {
        self.pool.is_none_or(|pool| pool == node.pool)
            && self.avoids_zone.is_none_or(|zone| node.zone != Some(zone))
    }

    pub fn tolerates(&self, node: &Node) -> bool {
        self.tolerant || !node.tainted
    }

    pub fn may_use(&self, node: &Node) -> bool {
        self.selects(node) && self.tolerates(node)
    }
}

impl State {
    pub fn pods_of(&self, app: usize) -> Vec<Pod> {
        self.pods
            .iter()
            .copied()
            .filter(|pod| pod.app == app)
            .collect()
    }

    /// The revision that the workload's controller works towards.
    pub fn latest(&self, app: usize) -> Revision {
        if self.restarted == Some(app) {
            Revision::Next
        } else {
            Revision::Applied
        }
    }

    pub fn claim_of(&self, pod: Pod) -> Option<Claim> {
        self.claims
            .iter()
            .copied()
            .find(|claim| (claim.app, claim.ordinal) == (pod.app, pod.identity))
    }

    pub fn add(&mut self, pod: Pod) {
        self.pods
            .insert(self.pods.partition_point(|other| *other < pod), pod);
    }

    pub fn remove(&mut self, pod: Pod) {
        self.pods.remove(self.pods.binary_search(&pod).unwrap());
    }
}
