//! What kube-controller-manager may do next. A pod is ready once it has a node, and gone once it is deleted.

use super::world::{Kind, Pod, PodManagement, ReplicaSets, Revision, Spec, State, Strategy, World};

#[derive(Clone, Copy)]
pub enum Action {
    Create(Pod),
    Delete(Pod),
    Scale(usize, ReplicaSets),
}

pub fn actions(world: &World, state: &State, app: usize) -> Vec<Action> {
    let workload = &world.workloads[app];
    let sync = Sync {
        world,
        state,
        app,
        spec: &workload.applied,
        pods: state.pods_of(app),
        latest: state.latest(app),
    };
    match workload.kind {
        Kind::Deployment => sync.deployment(),
        Kind::StatefulSet(management) => sync.stateful_set(management),
        Kind::DaemonSet => sync.daemon_set(),
        Kind::Bystander => Vec::new(),
    }
}

/// `kubectl rollout status` would return.
pub fn is_complete(world: &World, state: &State, app: usize) -> bool {
    let (
        Spec {
            replicas,
            strategy,
            pod: template,
        },
        pods,
    ) = (&world.workloads[app].applied, state.pods_of(app));
    let partition = if let Strategy::Partition(partition) = strategy {
        *partition
    } else {
        0
    };
    let is_done = |pod: &Pod| {
        pod.node.is_some() && (pod.revision == state.latest(app) || pod.identity < partition)
    };
    if !pods.iter().all(is_done) {
        return false;
    }
    let identities = pods.iter().map(|pod| pod.identity);
    match world.workloads[app].kind {
        Kind::Deployment => pods.len() == *replicas,
        Kind::StatefulSet(_) => identities.eq(0..*replicas),
        Kind::DaemonSet => {
            identities.eq((0..state.nodes).filter(|node| template.may_use(&world.nodes[*node])))
        }
        Kind::Bystander => true,
    }
}

/// A Deployment that is scaled and edited at once scales the ReplicaSet that it has, and rolls after that.
pub fn apply(world: &World) -> State {
    let mut state = world.start.clone();
    for (workload, sets) in world.workloads.iter().zip(&mut state.replica_sets) {
        *sets = match workload.first_revision() {
            Revision::Replaced => ReplicaSets {
                old: workload.applied.replicas,
                new: 0,
            },
            _ => ReplicaSets {
                old: 0,
                new: workload.applied.replicas,
            },
        };
    }
    state
}

/// `kubectl rollout restart`.
pub fn restart(state: &State, app: usize) -> State {
    let mut next = State {
        restarted: Some(app),
        ..state.clone()
    };
    next.replica_sets[app] = ReplicaSets {
        old: state.replica_sets[app].new,
        new: 0,
    };
    next
}

struct Sync<'a> {
    world: &'a World,
    state: &'a State,
    app: usize,
    spec: &'a Spec,
    pods: Vec<Pod>,
    latest: Revision,
}

fn running(pods: &[Pod]) -> usize {
    pods.iter().filter(|pod| pod.node.is_some()).count()
}

impl Sync<'_> {
    fn create(&self, identity: usize, revision: Revision) -> Action {
        Action::Create(Pod {
            app: self.app,
            identity,
            revision,
            node: None,
        })
    }

    fn deployment(&self) -> Vec<Action> {
        let sets = self.state.replica_sets[self.app];
        let (new, old): (Vec<Pod>, Vec<Pod>) = self
            .pods
            .iter()
            .partition(|pod| pod.revision == self.latest);
        let earlier = if self.latest == Revision::Next {
            Revision::Applied
        } else {
            Revision::Replaced
        };
        let mut actions = self.replica_set(&old, sets.old, earlier);
        actions.extend(self.replica_set(&new, sets.new, self.latest));
        let scaled = match self.spec.strategy {
            _ if old.len() > sets.old => sets,
            Strategy::Rolling { surge, unavailable } => {
                self.roll(sets, (running(&old), running(&new)), surge, unavailable)
            }
            _ => ReplicaSets {
                old: 0,
                new: if old.is_empty() {
                    self.spec.replicas
                } else {
                    0
                },
            },
        };
        if scaled != sets {
            actions.push(Action::Scale(self.app, scaled));
        }
        actions
    }

    /// Pending pods go first. Which running pod goes depends on ages, so any may.
    fn replica_set(&self, pods: &[Pod], replicas: usize, revision: Revision) -> Vec<Action> {
        if pods.len() < replicas {
            return vec![self.create(0, revision)];
        }
        match pods.iter().find(|pod| pod.node.is_none()) {
            _ if pods.len() == replicas => Vec::new(),
            Some(pending) => vec![Action::Delete(*pending)],
            None => pods.iter().copied().map(Action::Delete).collect(),
        }
    }

    fn roll(
        &self,
        sets: ReplicaSets,
        (old_running, new_running): (usize, usize),
        surge: usize,
        unavailable: usize,
    ) -> ReplicaSets {
        let replicas = self.spec.replicas;
        let new = replicas.min(sets.new + (replicas + surge).saturating_sub(sets.old + sets.new));
        if new > sets.new {
            return ReplicaSets { new, ..sets };
        }
        let least_available = replicas.saturating_sub(unavailable);
        let most_scaled_down = (sets.old + new_running).saturating_sub(least_available);
        let unhealthy = most_scaled_down.min(sets.old - old_running);
        let healthy = (old_running + new_running).saturating_sub(least_available);
        ReplicaSets {
            old: sets.old.saturating_sub(unhealthy + healthy),
            ..sets
        }
    }

    fn stateful_set(&self, management: PodManagement) -> Vec<Action> {
        let Strategy::Partition(partition) = self.spec.strategy else {
            unreachable!()
        };
        let pod_at = |ordinal| {
            self.pods
                .iter()
                .copied()
                .find(|pod| pod.identity == ordinal)
        };
        for ordinal in 0..self.spec.replicas {
            match pod_at(ordinal) {
                // A sync ends at a pod that cannot be created, whatever the policy.
                None if ordinal < partition => {
                    return vec![
                        self.create(ordinal, self.world.workloads[self.app].first_revision()),
                    ];
                }
                None => return vec![self.create(ordinal, self.latest)],
                Some(pod) if pod.node.is_none() && management == PodManagement::OrderedReady => {
                    return Vec::new();
                }
                Some(_) => {}
            }
        }
        if let Some(condemned) = self
            .pods
            .last()
            .filter(|pod| pod.identity >= self.spec.replicas)
        {
            return vec![Action::Delete(*condemned)];
        }
        for pod in (partition..self.spec.replicas).rev().filter_map(pod_at) {
            if pod.revision != self.latest {
                return vec![Action::Delete(pod)];
            }
            if pod.node.is_none() {
                break;
            }
        }
        Vec::new()
    }

    fn daemon_set(&self) -> Vec<Action> {
        let Strategy::Rolling { surge, unavailable } = self.spec.strategy else {
            unreachable!()
        };
        let (mut actions, mut when_there_is_budget, mut in_progress) = (Vec::new(), Vec::new(), 0);
        for (index, node) in self.world.nodes[..self.state.nodes].iter().enumerate() {
            let here = || {
                self.pods
                    .iter()
                    .copied()
                    .filter(|pod| pod.identity == index)
            };
            let (old, new) = (
                here().find(|pod| pod.revision != self.latest),
                here().find(|pod| pod.revision == self.latest),
            );
            let is_wanted = self.spec.pod.may_use(node);
            match (old, new) {
                (None, None) if !is_wanted => {}
                (None, None) => {
                    actions.push(self.create(index, self.latest));
                    in_progress += usize::from(surge == 0);
                }
                (None, Some(new)) => in_progress += usize::from(surge == 0 && new.node.is_none()),
                (Some(old), None) if !self.spec.pod.selects(node) || surge > 0 && !is_wanted => {
                    actions.push(Action::Delete(old))
                }
                (Some(old), None) => {
                    let action = if surge > 0 {
                        self.create(index, self.latest)
                    } else {
                        Action::Delete(old)
                    };
                    if old.node.is_some() {
                        &mut when_there_is_budget
                    } else {
                        &mut actions
                    }
                    .push(action);
                }
                (Some(old), Some(new)) if old.node.is_none() || new.node.is_some() => {
                    actions.push(Action::Delete(old))
                }
                (Some(_), Some(_)) => in_progress += 1,
            }
        }
        if in_progress < surge.max(unavailable) {
            actions.extend(when_there_is_budget);
        }
        actions
    }
}
