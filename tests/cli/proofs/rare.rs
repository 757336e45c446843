//! Changes of a kind that few seeds draw.

use super::world::*;
use super::{Case, Verdict, random, search};

fn node(zone: usize) -> Node {
    Node {
        zone: Some(zone),
        pool: 0,
        tainted: false,
        cordoned: false,
        cpu: 4,
        slots: 110,
        local_volumes: 1,
    }
}

/// One workload, which runs a pod on each of the first nodes and is scaled to `replicas`.
fn scaled(nodes: &[Node], kind: Kind, pod: Template, running: usize, replicas: usize) -> World {
    let (strategy, storage) = match kind {
        Kind::StatefulSet(_) => (Strategy::Partition(0), Storage::Local),
        _ => (Strategy::Recreate, Storage::None),
    };
    let mut start = State {
        nodes: nodes.len(),
        replica_sets: vec![ReplicaSets::default()],
        ..State::default()
    };
    for node in 0..running {
        let identity = if storage == Storage::Local { node } else { 0 };
        start.add(Pod {
            app: 0,
            identity,
            revision: Revision::Applied,
            node: Some(node),
        });
        if storage == Storage::Local {
            start.claims.push(Claim {
                app: 0,
                ordinal: node,
                node,
            });
        }
    }
    let applied = Spec {
        replicas,
        strategy,
        pod,
    };
    let running = (running > 0).then(|| Spec {
        replicas: running,
        ..applied.clone()
    });
    World {
        nodes: nodes.to_vec(),
        workloads: vec![Workload {
            kind,
            storage,
            running,
            applied,
        }],
        quota: None,
        start,
    }
}

fn with_pool(mut world: World, zone: usize) -> World {
    world.nodes.push(Node {
        pool: random::GROWING_POOL,
        local_volumes: 0,
        ..node(zone)
    });
    world
}

#[track_caller]
fn verdict(world: World) -> Verdict {
    let Ok(completes) = search::completes(&world) else {
        panic!("too large to search")
    };
    Case {
        seed: 0,
        world,
        completes,
    }
    .judge()
    .unwrap()
}

const STATEFUL_SET: Kind = Kind::StatefulSet(PodManagement::Parallel);

fn own_term(key: Key) -> Term {
    Term {
        key,
        target: Target::App(0),
        own_revision: false,
    }
}

#[test]
fn a_pool_makes_no_local_volume() {
    let world = scaled(&[node(0)], STATEFUL_SET, Template::default(), 1, 2);
    assert_eq!(verdict(with_pool(world, 0)), Verdict::ProvedStuck);
}

#[test]
fn a_pool_in_another_zone_is_no_use_to_pods_that_keep_together() {
    let pod = Template {
        cpu: 3,
        affinity: vec![own_term(Key::Zone)],
        ..Template::default()
    };
    let world = scaled(&[node(0)], Kind::Deployment, pod, 0, 2);
    assert_eq!(verdict(with_pool(world, 1)), Verdict::ProvedStuck);
}

#[test]
fn a_pool_that_cannot_make_up_for_a_cordon_does_not_hide_it() {
    let nodes = [
        Node {
            cordoned: true,
            ..node(0)
        },
        node(0),
    ];
    let world = scaled(
        &nodes,
        Kind::Deployment,
        Template {
            cpu: 3,
            ..Template::default()
        },
        0,
        3,
    );
    assert_eq!(verdict(with_pool(world, 0)), Verdict::Unproved);
}

#[test]
fn a_replaced_pod_returns_to_the_volume_that_it_took() {
    let spread = Spread {
        term: own_term(Key::Host),
        max_skew: 1,
        min_domains: 1,
        honours_taints: false,
        honours_affinity: true,
    };
    let world = scaled(
        &[node(0), node(1)],
        STATEFUL_SET,
        Template {
            spread: vec![spread],
            ..Template::default()
        },
        1,
        2,
    );
    let sandbox = Case {
        seed: 0,
        world,
        completes: true,
    }
    .sandbox();
    assert_eq!(sandbox.json("k8s --nodes cluster.json").verdicts(), [""; 0]);
}
