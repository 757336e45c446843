//! A small cluster with its workloads, drawn from a seed. It shares no code with afflint.

use fastrand::Rng;

#[derive(Clone)]
pub struct World {
    pub nodes: Vec<Node>,
    /// Pods of other owners, with the index of their node.
    pub running: Vec<(Template, usize)>,
    pub workloads: Vec<Workload>,
}

#[derive(Clone)]
pub struct Node {
    pub zone: Option<usize>,
    pub pool: usize,
    pub tainted: bool,
    pub cpu: usize,
    pub slots: usize,
}

#[derive(Clone)]
pub struct Workload {
    pub kind: Kind,
    /// A DaemonSet has none of its own.
    pub replicas: usize,
    pub surge: usize,
    pub unavailable: usize,
    pub pod: Template,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Deployment,
    StatefulSet,
    DaemonSet,
}

#[derive(Clone, Default)]
pub struct Template {
    /// Differs for each workload and each running pod.
    pub app: usize,
    pub tier: usize,
    pub cpu: usize,
    pub host_port: bool,
    pub tolerant: bool,
    pub pool: Option<usize>,
    pub avoids_zone: Option<usize>,
    pub affinity: Vec<Term>,
    pub anti_affinity: Vec<Term>,
    pub spread: Vec<Spread>,
}

#[derive(Clone, Copy)]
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

#[derive(Clone, Copy)]
pub enum Target {
    App(usize),
    Tier(usize),
}

#[derive(Clone, Copy)]
pub struct Spread {
    pub term: Term,
    pub max_skew: usize,
    pub min_domains: usize,
    pub honours_taints: bool,
    pub honours_affinity: bool,
}

impl World {
    /// Every workload starts with one replica.
    pub fn random(rng: &mut Rng) -> Self {
        let nodes: Vec<_> = (0..rng.usize(2..=5)).map(|_| random_node(rng)).collect();
        let workloads = rng.usize(1..=3);
        let apps = workloads + rng.usize(0..=2);
        let running = (workloads..apps).map(|app| (random_running(rng, app, apps), rng.usize(..nodes.len()))).collect();
        let mut workloads: Vec<_> = (0..workloads).map(|app| random_workload(rng, app, apps)).collect();
        // A DaemonSet that runs nowhere may be an error, though no replica is missing.
        workloads.retain(|it| it.kind != Kind::DaemonSet || nodes.iter().any(|node| it.pod.may_use(node)));
        Self { nodes, running, workloads }
    }

    pub fn replicas(&self, workload: &Workload) -> usize {
        match workload.kind {
            Kind::DaemonSet => self.nodes.iter().filter(|node| workload.pod.may_use(node)).count(),
            _ => workload.replicas,
        }
    }
}

impl Workload {
    pub fn id(&self) -> String {
        format!("{:?}/default/app-{}", self.kind, self.pod.app)
    }
}

impl Template {
    pub fn selects(&self, node: &Node) -> bool {
        self.pool.is_none_or(|pool| pool == node.pool) && self.avoids_zone.is_none_or(|zone| node.zone != Some(zone))
    }

    pub fn tolerates(&self, node: &Node) -> bool {
        self.tolerant || !node.tainted
    }

    pub fn may_use(&self, node: &Node) -> bool {
        self.selects(node) && self.tolerates(node)
    }
}

fn percent(rng: &mut Rng, chance: u8) -> bool {
    rng.u8(..100) < chance
}

fn random_node(rng: &mut Rng) -> Node {
    Node {
        zone: percent(rng, 92).then(|| rng.usize(..3)),
        pool: usize::from(percent(rng, 35)),
        tainted: percent(rng, 18),
        cpu: rng.usize(2..=6),
        slots: if percent(rng, 15) { rng.usize(2..=3) } else { 110 },
    }
}

fn random_running(rng: &mut Rng, app: usize, apps: usize) -> Template {
    let mut pod = Template { app, tier: rng.usize(..3), cpu: rng.usize(..=1), tolerant: true, ..Template::default() };
    pod.host_port = percent(rng, 15);
    pod.anti_affinity = percent(rng, 25).then(|| random_term(rng, &pod, apps, 0, false)).into_iter().collect();
    pod
}

fn random_workload(rng: &mut Rng, app: usize, apps: usize) -> Workload {
    let kind = match rng.u8(..100) {
        ..60 => Kind::Deployment,
        60..85 => Kind::StatefulSet,
        _ => Kind::DaemonSet,
    };
    let strategies: &[_] = if kind == Kind::DaemonSet { &[(0, 1), (1, 0)] } else { &[(1, 0), (2, 0), (0, 1), (1, 1)] };
    let (surge, unavailable) = strategies[rng.usize(..strategies.len())];
    let mut pod = Template {
        app,
        tier: rng.usize(..2),
        cpu: rng.usize(..=if kind == Kind::DaemonSet { 1 } else { 3 }),
        host_port: percent(rng, 15),
        tolerant: percent(rng, 35),
        pool: percent(rng, 20).then(|| rng.usize(..2)),
        avoids_zone: percent(rng, 12).then(|| rng.usize(..3)),
        ..Template::default()
    };
    let terms = |rng: &mut Rng, chance, own| {
        let count = if percent(rng, chance) { 1 + usize::from(percent(rng, 20)) } else { 0 };
        (0..count).map(|_| random_term(rng, &pod, apps, own, kind == Kind::Deployment)).collect::<Vec<_>>()
    };
    let (affinity, anti_affinity, mut spread) = (terms(rng, 25, 20), terms(rng, 40, 50), terms(rng, 40, 70));
    spread.dedup_by_key(|term| term.key);
    spread.retain(|_| kind != Kind::DaemonSet);
    let spread = spread.into_iter().map(|term| random_spread(rng, term)).collect();
    pod = Template { affinity, anti_affinity, spread, ..pod };
    Workload { kind, replicas: 1, surge, unavailable, pod }
}

/// `own` is the chance that the term is about the pod's own workload.
fn random_term(rng: &mut Rng, pod: &Template, apps: usize, own: u8, has_revisions: bool) -> Term {
    let key = if rng.bool() { Key::Host } else { Key::Zone };
    if percent(rng, own) {
        return Term { key, target: Target::App(pod.app), own_revision: has_revisions && percent(rng, 25) };
    }
    let target = if rng.bool() { Target::App(rng.usize(..apps)) } else { Target::Tier(rng.usize(..2)) };
    Term { key, target, own_revision: false }
}

fn random_spread(rng: &mut Rng, term: Term) -> Spread {
    Spread {
        term,
        max_skew: 1 + usize::from(percent(rng, 25)),
        min_domains: if percent(rng, 20) { rng.usize(2..=4) } else { 1 },
        honours_taints: percent(rng, 30),
        honours_affinity: percent(rng, 75),
    }
}
