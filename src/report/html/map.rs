//! The data of the map of workloads against node groups. `map.js` declares the same types.

use itertools::Itertools;
use rustc_hash::FxHashMap;
use serde::Serialize;

use crate::cluster::{NodeSet, Nodes};
use crate::outcome::WorkloadOutcome;
use crate::report::escape::line;
use crate::report::{Scenario, Target, groups};
use crate::text::some_of;

const MOST_POOLS: usize = 16;
const MOST_ZONES: usize = 6;
const NAMES_SHOWN: usize = 4;

#[derive(Serialize)]
pub struct Map<'a> {
    title: String,
    target: String,
    groups: Vec<Column>,
    workloads: Vec<Workload>,
    /// Each is a set of nodes, as its count in each group. Workloads share most, so they refer to them by index.
    sets: Vec<Vec<usize>>,
    #[serde(skip)]
    indexes: FxHashMap<&'a NodeSet, usize>,
}

/// The nodes of one pool in one zone.
#[derive(Serialize)]
struct Column {
    pool: String,
    zone: String,
    size: usize,
    names: String,
    taints: String,
    #[serde(skip)]
    nodes: NodeSet,
}

#[derive(Serialize)]
struct Workload {
    id: String,
    kind: String,
    name: String,
    file: String,
    replicas: u64,
    placed: usize,
    landings: Vec<Landing>,
    reachable: usize,
    pools: String,
    cycle: Option<Cycle>,
}

#[derive(Serialize)]
struct Landing {
    group: usize,
    replicas: usize,
    names: String,
}

/// The scheduling cycle of the replica that the map judges.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Cycle {
    /// It is the first replica that got no node, after others did. Otherwise it is the very first.
    left_out: bool,
    /// Each constraint, and the set that passes it.
    checks: Vec<(String, usize)>,
    feasible: usize,
    message: Option<String>,
}

impl<'a> Map<'a> {
    pub fn of(target: &Target<'a>, scenario: Option<&Scenario>) -> Option<Self> {
        let nodes = &target.cluster?.nodes;
        // The placements are those after a drain that would never get so far.
        if scenario.is_some_and(|scenario| scenario.is_blocked) {
            return None;
        }
        let mut title = String::from("Placement");
        if let Some(name) = target.name {
            title += &format!(" in {name}");
        }
        if let Some(scenario) = scenario {
            title += &format!(" {}", scenario.state);
        }
        let mut map = Self {
            title: line(&title),
            target: line(target.name.unwrap_or_default()),
            groups: groups_of(nodes),
            workloads: Vec::new(),
            sets: Vec::new(),
            indexes: FxHashMap::default(),
        };
        map.workloads = target
            .placements
            .iter()
            .map(|placement| map.workload(placement, nodes))
            .collect();
        Some(map)
    }

    fn workload(&mut self, placement: &'a WorkloadOutcome, nodes: &Nodes) -> Workload {
        let workload = &placement.workload;
        Workload {
            id: line(&workload.id()),
            kind: line(&workload.kind),
            name: line(&format!("{}/{}", workload.namespace, workload.name)),
            file: line(workload.origin.file()),
            replicas: placement.replicas,
            placed: placement.placed.len(),
            landings: self.landings(placement, nodes),
            reachable: self.index_of(&placement.reachable),
            pools: line(&some_of(
                placement.pools().iter().map(|pool| &pool.name),
                NAMES_SHOWN,
            )),
            cycle: placement
                .left_out
                .as_ref()
                .or(placement.trace.as_ref())
                .map(|turn| Cycle {
                    left_out: placement.left_out.is_some(),
                    checks: turn
                        .checks
                        .iter()
                        .map(|check| {
                            (
                                line(&check.constraint.to_string()),
                                self.index_of(&check.passing),
                            )
                        })
                        .collect(),
                    feasible: self.index_of(&turn.feasible),
                    message: turn.message.as_deref().map(line),
                }),
        }
    }

    fn landings(&self, placement: &WorkloadOutcome, nodes: &Nodes) -> Vec<Landing> {
        let landing = |(index, group): (usize, &Column)| {
            let here = || {
                placement
                    .placed
                    .iter()
                    .map(|(node_id, _)| *node_id)
                    .filter(|node_id| group.nodes.contains(*node_id))
            };
            here().next()?;
            Some(Landing {
                group: index,
                replicas: here().count(),
                names: names(&here().collect(), nodes),
            })
        };
        self.groups.iter().enumerate().filter_map(landing).collect()
    }

    fn index_of(&mut self, set: &'a NodeSet) -> usize {
        *self.indexes.entry(set).or_insert_with(|| {
            self.sets.push(
                self.groups
                    .iter()
                    .map(|group| group.nodes.and(set).len())
                    .collect(),
            );
            self.sets.len() - 1
        })
    }
}

fn groups_of(nodes: &Nodes) -> Vec<Column> {
    let mut all = Vec::new();
    for pool in groups::at_most(
        MOST_POOLS,
        groups::by(groups::pool_of, nodes.all(), nodes),
        nodes.all(),
    ) {
        for zone in groups::at_most(
            MOST_ZONES,
            groups::by(groups::zone_of, &pool.nodes, nodes),
            nodes.all(),
        ) {
            let taints = zone
                .nodes
                .iter()
                .flat_map(|node_id| &nodes.get(node_id).taints);
            let taints = taints
                .map(ToString::to_string)
                .sorted()
                .dedup()
                .collect_vec();
            all.push(Column {
                pool: line(&pool.name),
                zone: line(&zone.name),
                size: zone.nodes.len(),
                names: names(&zone.nodes, nodes),
                taints: line(&some_of(taints, NAMES_SHOWN)),
                nodes: zone.nodes,
            });
        }
    }
    all
}

fn names(set: &NodeSet, nodes: &Nodes) -> String {
    line(&some_of(
        set.iter().map(|node_id| &nodes.get(node_id).name),
        NAMES_SHOWN,
    ))
}
