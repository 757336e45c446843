//! Every node that pools could add, so that a search covers whatever an autoscaler may choose.
//!
//! The spare nodes are all there from the start, and one counts against its pool's limits while it has a pod. Each
//! is as large as any instance that it stands for, and has only the labels that the pods ask about.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::cluster::{NodeId, NodeSet, Overlay, TermKind};
use crate::model::{
    CPU, HOSTNAME, Labels, MEMORY, Node, Operator, PODS, PoolKind, Quantities, Quantity,
    Requirement,
};
use crate::scheduler::plugins::pod_topology_spread;
use crate::scheduler::{AdmittedWorkload, Transient};
use crate::simulation::pools::{Instance, PoolId};
use crate::simulation::{AssumedGrowth, Context, Offer};
use crate::text::{Str, is_placeholder};

/// With more, no search would end within its budget.
const MOST_PODS: u64 = 32;
const MOST_SHAPES: usize = 24;

#[derive(Default)]
pub struct SpareNodes {
    shapes: Vec<Shape>,
    nodes: Vec<Arc<Node>>,
    /// By the id that each node gets when they are put into the cluster.
    shape_of: FxHashMap<NodeId, usize>,
    ids: NodeSet,
}

/// Nodes of one pool that have the same labels, and take the same share of its limits.
struct Shape {
    pool: Offer,
    labels: Labels,
    allocatable: Quantities,
    /// In the order of the pool's limits.
    capacity: Vec<i64>,
}

impl SpareNodes {
    /// Whether the nodes that could be added for the template are all those of known pools, with sizes and labels.
    pub fn can_stand_for_growth(context: Context, template: &AdmittedWorkload) -> bool {
        if template.daemon_nodes.is_some() || !template.can_grow(context, AssumedGrowth::Suggested)
        {
            return true;
        }
        let offers = template.offers(context, AssumedGrowth::Known);
        let mut terms = template.required_terms().iter();
        !context.world.supply.has_unknowns()
            && template
                .growing(context, AssumedGrowth::Suggested)
                .is_empty()
            && !offers
                .iter()
                .any(|offer| matches!(offer.pool.kind, PoolKind::Provider(_)))
            && template.storage.is_empty()
            && terms.all(|term| term.match_fields.is_empty())
    }

    /// For templates that have so many pods together. `None` where spare nodes cannot stand for all that pools may add.
    pub fn for_pods(context: Context, templates: &[&AdmittedWorkload], pods: u64) -> Option<Self> {
        let mut pools = BTreeSet::new();
        for template in templates.iter().filter(|one| one.daemon_nodes.is_none()) {
            let offers = template.offers(context, AssumedGrowth::Known);
            pools.extend(offers.iter().map(|offer| offer.status.id));
        }
        let mut spare = Self::default();
        if pools.is_empty() {
            return Some(spare);
        }
        // A DaemonSet would want a pod on every spare node, and a volume's reach is not among the labels.
        let is_in_the_way =
            |one: &&AdmittedWorkload| one.daemon_nodes.is_some() || !one.storage.is_empty();
        if pods > MOST_PODS || templates.iter().any(is_in_the_way) {
            return None;
        }
        let keys = label_keys(templates);
        for id in pools {
            spare.add_shapes(context, id, &keys, templates)?;
        }
        if !templates
            .iter()
            .all(|template| spare.adds_no_domain(context, template))
        {
            return None;
        }
        let mut ids = context.nodes().next_ids();
        for (index, shape) in spare.shapes.iter().enumerate() {
            // An update may have an old pod and a new one for each replica.
            for (_, id) in (0..shape.most_nodes().min(2 * pods)).zip(&mut ids) {
                spare.nodes.push(Arc::new(shape.node(spare.nodes.len())));
                spare.shape_of.insert(id, index);
                spare.ids.insert(id);
            }
        }
        Some(spare)
    }

    fn add_shapes(
        &mut self,
        context: Context,
        id: PoolId,
        keys: &BTreeSet<&Str>,
        templates: &[&AdmittedWorkload],
    ) -> Option<()> {
        let pool = context.world.supply.pool(id);
        let requests = templates.iter().flat_map(|one| one.pod().requests.iter());
        let mut resources = BTreeSet::from([CPU, MEMORY, PODS]);
        resources.extend(requests.map(|(resource, _)| resource));
        for (offer, labels) in split_by_labels(pool, keys)? {
            let mut by_capacity: BTreeMap<Vec<i64>, Vec<&Instance>> = BTreeMap::new();
            for instance in offer
                .instances()
                .iter()
                .filter(|one| pool.status.allows(one))
            {
                let capacity = pool
                    .status
                    .limits()
                    .map(|(resource, _)| instance.capacity(resource));
                by_capacity
                    .entry(capacity.collect())
                    .or_default()
                    .push(instance);
            }
            let daemon_sets = context.daemon_sets_on(&offer).collect::<Vec<_>>();
            for (capacity, instances) in by_capacity {
                let mut allocatable = Quantities::default();
                for resource in &resources {
                    let largest = instances.iter().map(|one| one.most(resource)).max()?;
                    let taken = daemon_sets.iter().map(|one| one.requests.get(resource));
                    let left = taken.fold(largest, i64::saturating_sub).max(0);
                    allocatable.set(&Str::from(*resource), Quantity::of_units(resource, left));
                }
                self.shapes.push(Shape {
                    pool: pool.clone(),
                    labels: labels.clone(),
                    allocatable,
                    capacity,
                });
            }
        }
        (self.shapes.len() <= MOST_SHAPES).then_some(())
    }

    /// A spare node in a domain of its own would hold a spread back, though no autoscaler need add that node.
    fn adds_no_domain(&self, context: Context, template: &AdmittedWorkload) -> bool {
        let nodes = context.nodes();
        template.replica.hard_spreads().all(|rule| {
            let key = &rule.term.key;
            let topology = nodes.topology(key);
            let eligible = pod_topology_spread::eligible(
                nodes,
                template,
                &template.replica,
                rule,
                Transient::Counts,
            );
            let counts_already = |value: &Str| {
                let domain = topology.id_of(value);
                domain.is_some_and(|domain| topology.domain(domain).intersects(&eligible))
            };
            let mut domains = self.shapes.iter().filter_map(|shape| shape.labels.get(key));
            *key != HOSTNAME && domains.all(counts_already)
        })
    }

    pub fn nodes(&self) -> &[Arc<Node>] {
        &self.nodes
    }

    pub fn ids(&self) -> &NodeSet {
        &self.ids
    }

    /// Spare nodes of one shape can stand in for each other.
    pub fn shape_of(&self, node_id: NodeId) -> Option<usize> {
        self.shape_of.get(&node_id).copied()
    }

    /// The nodes without the empty spare ones that would take their pool over a limit.
    pub fn within_limits(&self, nodes: NodeSet, pods: &Overlay) -> NodeSet {
        if self.nodes.is_empty() {
            return nodes;
        }
        let in_use = self
            .ids
            .filter(|node_id| pods.usage().requested(node_id).pods > 0);
        let used: Vec<_> = in_use
            .iter()
            .map(|node_id| &self.shapes[self.shape_of[&node_id]])
            .collect();
        let may_add: Vec<_> = self
            .shapes
            .iter()
            .map(|shape| shape.fits_beside(&used))
            .collect();
        nodes.filter(|node_id| match self.shape_of(node_id) {
            Some(shape) => may_add[shape] || in_use.contains(node_id),
            None => true,
        })
    }
}

impl Shape {
    fn most_nodes(&self) -> u64 {
        let status = &self.pool.status;
        let mut most = status.nodes_left;
        for ((_, remaining), capacity) in status.limits().zip(&self.capacity) {
            most = most.min(
                remaining
                    .checked_div(*capacity)
                    .map_or(u64::MAX, |nodes| nodes as u64),
            );
        }
        most
    }

    /// Whether its pool may add one such node to these, which may be of any pool.
    fn fits_beside(&self, used: &[&Self]) -> bool {
        let status = &self.pool.status;
        let of_its_pool = used
            .iter()
            .filter(|other| other.pool.status.id == status.id);
        let is_within = |(index, (_, remaining)): (usize, (&str, i64))| {
            let capacities = of_its_pool.clone().map(|other| other.capacity[index]);
            capacities.fold(self.capacity[index], i64::saturating_add) <= remaining
        };
        (of_its_pool.clone().count() as u64) < status.nodes_left
            && status.limits().enumerate().all(is_within)
    }

    fn node(&self, number: usize) -> Node {
        let name = Str::from(format!("spare {number}"));
        let mut labels = self.labels.clone();
        labels.insert(HOSTNAME.into(), name.clone());
        Node {
            name,
            labels,
            taints: self.pool.pool.taints.clone(),
            allocatable: self.allocatable.clone(),
            ..Node::default()
        }
    }
}

/// The labels that the templates' required rules look at, but for the host name.
fn label_keys<'t>(templates: &[&'t AdmittedWorkload]) -> BTreeSet<&'t Str> {
    let mut keys = BTreeSet::new();
    for template in templates {
        let anti_affinity = template.pod().terms(TermKind::RequiredAntiAffinity);
        keys.extend(anti_affinity.map(|term| &term.key));
        keys.extend(template.replica.required_keys());
        keys.extend(
            template
                .node_requirements()
                .map(|requirement| &requirement.key),
        );
    }
    keys.retain(|key| **key != HOSTNAME);
    keys
}

/// Each combination of values that the pool's nodes may have for the keys. `None` where they cannot be listed.
fn split_by_labels(pool: &Offer, keys: &BTreeSet<&Str>) -> Option<Vec<(Offer, Labels)>> {
    let mut parts = vec![(pool.clone(), Labels::default())];
    for key in keys {
        for (offer, labels) in std::mem::take(&mut parts) {
            let values = offer.values(key);
            for value in values.listed()? {
                if is_placeholder(value) {
                    return None;
                }
                if let Some(narrowed) = offer.clone().meeting([&Requirement::equals(key, value)]) {
                    let mut labels = labels.clone();
                    labels.insert((*key).clone(), value.clone());
                    parts.push((narrowed, labels));
                }
            }
            let absent = Requirement::new(key, Operator::DoesNotExist, []);
            if values.may_be_absent
                && let Some(narrowed) = offer.meeting([&absent])
            {
                parts.push((narrowed, labels));
            }
        }
        if parts.len() > MOST_SHAPES {
            return None;
        }
    }
    Some(parts)
}
