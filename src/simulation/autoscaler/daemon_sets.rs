//! The DaemonSets' pods that a new node gets before any other.

use std::sync::{Arc, OnceLock};

use rustc_hash::{FxHashMap, FxHashSet};

use super::template::NodeTemplate;
use crate::cluster::{NodeId, Pod};
use crate::model::{Kind, Node, NodeTerm, Requirement};
use crate::scheduler::AdmittedWorkload;
use crate::simulation::pools::{PoolId, admits_new_nodes};
use crate::simulation::{Context, Directory, WorkloadId, WorkloadIds, admit_running};

pub struct DaemonSets {
    in_unit: Vec<WorkloadId>,
    /// Those that run in the cluster, and that the unit leaves alone.
    outside: OnceLock<Vec<AdmittedWorkload>>,
    expected: FxHashMap<Source, Arc<[Arc<Pod>]>>,
}

#[derive(PartialEq, Eq, Hash)]
enum Source {
    Pool(PoolId),
    Like(NodeId),
}

impl DaemonSets {
    pub fn of(directory: &Directory, unit: WorkloadIds) -> Self {
        let is_daemon_set = |id: &WorkloadId| directory.workloads[*id].daemon_nodes.is_some();
        Self {
            in_unit: unit.filter(is_daemon_set).collect(),
            outside: OnceLock::new(),
            expected: FxHashMap::default(),
        }
    }

    /// The pods that the autoscaler leaves room for. It works them out for a whole pool, before it picks an instance.
    pub fn expected_on(
        &mut self,
        context: Context,
        directory: &Directory,
        template: &NodeTemplate,
    ) -> Arc<[Arc<Pod>]> {
        let (source, whole) = match template {
            _ if template.runs_one_pod() => return Arc::default(),
            NodeTemplate::Like(node_id) => (Source::Like(*node_id), template.clone()),
            NodeTemplate::Pool(offer) => {
                let whole = context.world.supply.pool(offer.status.id).clone();
                (Source::Pool(offer.status.id), NodeTemplate::Pool(whole))
            }
        };
        if let Some(pods) = self.expected.get(&source) {
            return pods.clone();
        }
        // Karpenter counts every DaemonSet that may run on some node of the pool. The others look at one node.
        let sample = sample_node(context, &whole);
        let in_unit = self.in_unit.iter().map(|id| &directory.workloads[*id]);
        let mut pods = self.unlisted(context, directory, &whole);
        for admitted in in_unit.chain(self.outside(context, directory)) {
            let is_expected = match &sample {
                Some(node) => runs_on(admitted, node),
                None => whole.clone().selected_by(admitted).is_some(),
            };
            if is_expected && admitted.takes_part() {
                pods.push(admitted.replica.pod.clone());
            }
        }
        self.expected.entry(source).or_insert(pods.into()).clone()
    }

    /// The pods that the node gets from DaemonSets outside the unit.
    pub fn outside_pods_on(
        &self,
        context: Context,
        directory: &Directory,
        template: &NodeTemplate,
        node: &Node,
    ) -> Vec<Arc<Pod>> {
        if template.runs_one_pod() {
            return Vec::new();
        }
        let mut pods = self.unlisted(context, directory, template);
        for admitted in self.outside(context, directory) {
            if admitted.takes_part() && runs_on(admitted, node) {
                pods.push(admitted.replica.pod.clone());
            }
        }
        pods
    }

    fn outside(&self, context: Context, directory: &Directory) -> &[AdmittedWorkload] {
        self.outside.get_or_init(|| {
            let applied = self.names_in_unit(directory);
            let mut outside = Vec::new();
            for controller in context.cluster().controllers.of_kind(Kind::DaemonSet) {
                let workload = &controller.workload;
                if !applied.contains(&*workload.name) {
                    outside.push(admit_running(context, workload));
                }
            }
            outside
        })
    }

    /// Where the snapshot has a DaemonSet's pods and not the DaemonSet, a node of the same pool shows what to expect.
    fn unlisted(
        &self,
        context: Context,
        directory: &Directory,
        template: &NodeTemplate,
    ) -> Vec<Arc<Pod>> {
        let sibling = match template {
            NodeTemplate::Like(node_id) => Some(*node_id),
            NodeTemplate::Pool(offer) => offer.status.members.first(),
        };
        let cluster = context.cluster();
        let applied = self.names_in_unit(directory);
        let mut pods = Vec::new();
        for (_, running) in sibling.into_iter().flat_map(|id| cluster.pods.on(id)) {
            let pod = &running.pod;
            let (kind, name) = pod.workload_kind_and_name();
            let is_known = applied.contains(name)
                || cluster
                    .controllers
                    .get(kind, &pod.namespace, name)
                    .is_some();
            if kind == "DaemonSet" && !is_known && !pod.terminating {
                pods.push(Arc::new(pod.clone()));
            }
        }
        pods
    }

    /// The names alone, as a manifest may leave its namespace to the deployer.
    fn names_in_unit<'d>(&self, directory: &'d Directory) -> FxHashSet<&'d str> {
        let workloads = self.in_unit.iter().map(|id| &directory.workloads[*id]);
        workloads.map(|one| &*one.workload.name).collect()
    }
}

/// `None` for Karpenter, whose nodes differ too much for one to stand for them.
fn sample_node(context: Context, template: &NodeTemplate) -> Option<Node> {
    match template {
        NodeTemplate::Like(node_id) => Some(context.nodes().get(*node_id).new_like("")),
        NodeTemplate::Pool(offer) if offer.pool.is_karpenters() => None,
        NodeTemplate::Pool(offer) => {
            Some(offer.node(offer.instances().first()?, "", offer.zones().first()))
        }
    }
}

/// Whether the DaemonSet's controller makes a pod for a node that has not joined yet.
fn runs_on(daemon_set: &AdmittedWorkload, node: &Node) -> bool {
    let meets = |requirement: &Requirement| requirement.matches(&node.labels).possible();
    let meets_term =
        |term: &NodeTerm| admits_new_nodes(term) && term.match_expressions.iter().all(meets);
    let terms = daemon_set.required_terms();
    let mut taints = node.taints.iter().filter(|taint| taint.blocks());
    daemon_set.spec().node_name.is_empty()
        && daemon_set
            .clauses
            .iter()
            .all(|clause| meets(&clause.requirement))
        && (terms.is_empty() || terms.iter().any(meets_term))
        && taints.all(|taint| taint.tolerated_by(&daemon_set.tolerations).possible())
}
