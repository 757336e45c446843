//! Draws a world from a seed: a cluster that some order of steps has led to, and a change to it.

use fastrand::Rng;

use super::search;
use super::world::*;

/// The label of the pool that can add nodes. No node that exists has it.
pub const GROWING_POOL: usize = 2;

pub fn world(rng: &mut Rng) -> World {
    let nodes: Vec<_> = (0..rng.usize(2..=4)).map(|_| node(rng)).collect();
    let (bystanders, written) = (rng.usize(0..=2), rng.usize(1..=3));
    let dice = Dice {
        apps: bystanders + written,
        has_priorities: percent(rng, 40),
        nodes: &nodes,
    };
    let mut workloads: Vec<_> = (0..bystanders)
        .map(|app| dice.bystander(rng, app))
        .collect();
    workloads.extend((bystanders..dice.apps).map(|app| dice.workload(rng, app)));

    let already_running = bystanders
        + if percent(rng, 25) {
            0
        } else {
            written - usize::from(percent(rng, 25))
        };
    for workload in &mut workloads[bystanders..already_running] {
        workload.applied.replicas = rng.usize(1..=if written == 1 { 3 } else { 2 });
    }
    let mut start = installed(rng, &nodes, &workloads[..already_running]);
    start
        .replica_sets
        .resize(workloads.len(), ReplicaSets::default());
    for (app, workload) in workloads
        .iter_mut()
        .enumerate()
        .take(already_running)
        .skip(bystanders)
    {
        workload.running = Some(workload.applied.clone());
        dice.change(rng, workload);
        for pod in start.pods.iter_mut().filter(|pod| pod.app == app) {
            pod.revision = workload.first_revision();
        }
    }
    let mut world = World {
        nodes,
        workloads,
        quota: None,
        start,
    };
    add_circumstances(rng, &mut world);
    world
}

/// Where one order leaves these workloads, which may be with some pods Pending.
fn installed(rng: &mut Rng, nodes: &[Node], workloads: &[Workload]) -> State {
    let mut start = State {
        nodes: nodes.len(),
        ..State::default()
    };
    start
        .replica_sets
        .resize(workloads.len(), ReplicaSets::default());
    for (app, _) in workloads
        .iter()
        .enumerate()
        .filter(|(_, workload)| workload.kind == Kind::Bystander)
    {
        start.add(Pod {
            app,
            identity: 0,
            revision: Revision::Applied,
            node: Some(rng.usize(..nodes.len())),
        });
    }
    search::walk(
        &World {
            nodes: nodes.to_vec(),
            workloads: workloads.to_vec(),
            quota: None,
            start,
        },
        rng,
    )
}

fn add_circumstances(rng: &mut Rng, world: &mut World) {
    if percent(rng, 15) {
        world.nodes[rng.usize(..world.start.nodes)].cordoned = true;
    }
    if percent(rng, 12) {
        let new = Node {
            zone: Some(rng.usize(..3)),
            pool: GROWING_POOL,
            local_volumes: 0,
            ..node(rng)
        };
        world.nodes.extend(vec![new; rng.usize(1..=2)]);
    }
    if percent(rng, 18) {
        let cpu: usize = world
            .start
            .pods
            .iter()
            .map(|pod| world.template(*pod).cpu)
            .sum();
        let pods = world.start.pods.len();
        world.quota = Some(if rng.bool() {
            Quota::Cpu(cpu + rng.usize(..=4))
        } else {
            Quota::Pods(pods + rng.usize(..=3))
        });
    }
}

fn percent(rng: &mut Rng, chance: u8) -> bool {
    rng.u8(..100) < chance
}

fn node(rng: &mut Rng) -> Node {
    Node {
        zone: percent(rng, 92).then(|| rng.usize(..3)),
        pool: usize::from(percent(rng, 35)),
        tainted: percent(rng, 15),
        cordoned: false,
        cpu: rng.usize(2..=6),
        slots: if percent(rng, 15) {
            rng.usize(2..=3)
        } else {
            110
        },
        local_volumes: rng.usize(..=2),
    }
}

/// What the workloads of one world are drawn for.
struct Dice<'a> {
    apps: usize,
    has_priorities: bool,
    nodes: &'a [Node],
}

impl Dice<'_> {
    fn priority(&self, rng: &mut Rng) -> usize {
        if self.has_priorities {
            rng.usize(..3) * 100
        } else {
            0
        }
    }

    fn bystander(&self, rng: &mut Rng, app: usize) -> Workload {
        let mut pod = Template {
            app,
            tier: rng.usize(..3),
            cpu: rng.usize(..=2),
            tolerant: true,
            ..Template::default()
        };
        (pod.host_port, pod.priority) = (percent(rng, 15), self.priority(rng));
        if percent(rng, 20) {
            pod.anti_affinity
                .push(self.term(rng, Kind::Bystander, app, 0));
        }
        let applied = Spec {
            replicas: 1,
            strategy: Strategy::Recreate,
            pod,
        };
        Workload {
            kind: Kind::Bystander,
            storage: Storage::None,
            running: None,
            applied,
        }
    }

    fn workload(&self, rng: &mut Rng, app: usize) -> Workload {
        let rolling = |(surge, unavailable)| Strategy::Rolling { surge, unavailable };
        let (kind, strategy) = match rng.u8(..100) {
            ..50 => (
                Kind::Deployment,
                rolling([(1, 0), (1, 0), (2, 0), (0, 1), (1, 1)][rng.usize(..5)]),
            ),
            50..55 => (Kind::Deployment, Strategy::Recreate),
            55..70 => (
                Kind::StatefulSet(PodManagement::OrderedReady),
                Strategy::Partition(0),
            ),
            70..85 => (
                Kind::StatefulSet(PodManagement::Parallel),
                Strategy::Partition(0),
            ),
            _ => (
                Kind::DaemonSet,
                rolling([(0, 1), (0, 2), (1, 0)][rng.usize(..3)]),
            ),
        };
        let storage = match (kind, rng.u8(..100)) {
            (Kind::DaemonSet, _) => Storage::None,
            (_, ..6) => Storage::Zonal(rng.usize(..3)),
            (_, 6..9) => Storage::ReadWriteOncePod,
            (Kind::StatefulSet(_), 9..40) => Storage::Local,
            _ => Storage::None,
        };
        let applied = Spec {
            replicas: 1,
            strategy,
            pod: self.template(rng, kind, app),
        };
        Workload {
            kind,
            storage,
            running: None,
            applied,
        }
    }

    /// Some node admits it: a DaemonSet that runs nowhere may be an error, though no pod is missing.
    fn template(&self, rng: &mut Rng, kind: Kind, app: usize) -> Template {
        let terms = |rng: &mut Rng, chance, own| {
            let count = if percent(rng, chance) {
                1 + usize::from(percent(rng, 20))
            } else {
                0
            };
            (0..count)
                .map(|_| self.term(rng, kind, app, own))
                .collect::<Vec<_>>()
        };
        let mut spread_terms = terms(rng, if kind == Kind::DaemonSet { 0 } else { 35 }, 70);
        spread_terms.dedup_by_key(|term| term.key);
        let mut pod = Template {
            app,
            image: 0,
            tier: rng.usize(..2),
            cpu: rng.usize(..=if kind == Kind::DaemonSet { 1 } else { 3 }),
            priority: self.priority(rng),
            host_port: percent(rng, 12),
            tolerant: percent(rng, 35),
            pool: percent(rng, 15).then(|| rng.usize(..2)),
            avoids_zone: percent(rng, 10).then(|| rng.usize(..3)),
            affinity: terms(rng, 18, 25),
            anti_affinity: terms(rng, 35, 55),
            spread: spread_terms
                .into_iter()
                .map(|term| spread(rng, term))
                .collect(),
        };
        self.give_it_a_node(kind, &mut pod);
        pod
    }

    fn give_it_a_node(&self, kind: Kind, pod: &mut Template) {
        if kind == Kind::DaemonSet && !self.nodes.iter().any(|node| pod.may_use(node)) {
            (pod.tolerant, pod.pool, pod.avoids_zone) = (true, None, None);
        }
    }

    /// `own` is the chance that the term is about the pod's own workload.
    fn term(&self, rng: &mut Rng, kind: Kind, app: usize, own: u8) -> Term {
        let key = if rng.bool() { Key::Host } else { Key::Zone };
        if percent(rng, own) {
            return Term {
                key,
                target: Target::App(app),
                own_revision: kind == Kind::Deployment && percent(rng, 25),
            };
        }
        let target = if rng.bool() {
            Target::App(rng.usize(..self.apps))
        } else {
            Target::Tier(rng.usize(..2))
        };
        Term {
            key,
            target,
            own_revision: false,
        }
    }

    /// It may scale down. Scaling up is left to whoever looks for the edge.
    fn change(&self, rng: &mut Rng, workload: &mut Workload) {
        let Spec {
            replicas,
            strategy,
            pod,
        } = &mut workload.applied;
        let other = self.template(rng, workload.kind, pod.app);
        match rng.u8(..100) {
            ..35 => {}
            35..55 => pod.image += 1,
            55..65 => pod.cpu += 1,
            65..70 => (pod.cpu, pod.priority) = (other.cpu, other.priority),
            70..77 => pod.anti_affinity = other.anti_affinity,
            77..84 => pod.spread = other.spread,
            84..88 => (pod.tier, pod.affinity) = (other.tier, other.affinity),
            88..93 => {
                (pod.tolerant, pod.pool, pod.avoids_zone) =
                    (other.tolerant, other.pool, other.avoids_zone)
            }
            _ => *pod = other,
        }
        if *replicas > 1 && percent(rng, 25) {
            *replicas -= 1;
        }
        if matches!(strategy, Strategy::Partition(_)) && percent(rng, 30) {
            *strategy = Strategy::Partition(rng.usize(..*replicas));
        }
    }
}

fn spread(rng: &mut Rng, term: Term) -> Spread {
    Spread {
        term,
        max_skew: 1 + usize::from(percent(rng, 25)),
        min_domains: if percent(rng, 20) {
            rng.usize(2..=4)
        } else {
            1
        },
        honours_taints: percent(rng, 30),
        honours_affinity: percent(rng, 75),
    }
}
