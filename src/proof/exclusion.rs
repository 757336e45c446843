//! The bounds that come from pods which exclude each other: by a host port, a volume, or anti-affinity.

use super::capacity::{Capacity, Narrowed};
use super::resources::daemon_pods_on;
use super::sites::{Host, Site, SiteDomain, UNLIMITED};
use super::{FunnelStep, Limit};
use crate::cluster::{NodeId, NodeSet, Pod, TermKind};
use crate::model::HostPort;
use crate::scheduler::plugins::{node_ports, volume_restrictions};
use crate::scheduler::{Query, TopologyCache, TopologyCounts};
use crate::text::Str;

impl Capacity<'_, '_> {
    pub fn host_ports(&mut self) -> Narrowed {
        let pods = self.pods;
        let context = self.context;
        let before = self.sites.nodes_left();
        let is_daemon_set = self.goal.admitted.daemon_nodes.is_some();
        for port in &self.goal.admitted.pod().ports {
            let taken = nodes_of(node_ports::users(pods, port));
            let left = self.sites.nodes_left();
            let clashes = |other: &HostPort| other.clashes(port);
            let mut daemon_set = None;
            self.sites.cap_each(|host| {
                let is_taken = match host {
                    Host::Node(node_id) => taken.contains(*node_id),
                    _ if is_daemon_set => false,
                    Host::Like(node_id) => {
                        let mut daemon_pods = daemon_pods_on(pods, *node_id);
                        daemon_pods.any(|pod| pod.ports.iter().any(clashes))
                    }
                    Host::Pool(pool) => {
                        let mut daemon_sets = context.daemon_sets_on(&pool.offer);
                        let user = daemon_sets
                            .find(|one| one.workload.spec.host_ports().any(|own| clashes(&own)));
                        daemon_set = daemon_set.or(user);
                        user.is_some()
                    }
                };
                u64::from(!is_taken)
            });
            self.check(self.sites.most(), || Limit::Port {
                port: port.clone(),
                used_by: first_on(&before, node_ports::users(pods, port))
                    .or(daemon_set.map(|one| one.workload.title())),
                taken: left.and(&taken).len(),
                free: left.without(&taken).len(),
            })?;
            self.end_step(FunnelStep::Ports);
        }
        Ok(())
    }

    /// Inline disks that one pod of a node may mount, and ReadWriteOncePod claims.
    pub fn exclusive_volumes(&mut self) -> Narrowed {
        let pods = self.pods;
        let admitted = self.goal.admitted;
        let pod = admitted.pod();
        for disk in &pod.disks {
            let taken = nodes_of(volume_restrictions::disk_users(pods, disk));
            let left = self.sites.nodes_left();
            self.sites.cap_each(|host| match host {
                Host::Node(node_id) if taken.contains(*node_id) => 0,
                _ if disk.shareable => UNLIMITED,
                _ => 1,
            });
            self.check(self.sites.most(), || Limit::Disk {
                id: disk.id.clone(),
                used_by: first_on(&left, volume_restrictions::disk_users(pods, disk)),
                free: left.without(&taken).len(),
            })?;
            self.end_step(FunnelStep::Volumes);
        }
        for mount in &admitted.storage.shared {
            if mount.read_write_once_pod {
                let user = volume_restrictions::claim_user(pods, &pod.namespace, &mount.claim);
                self.check(u64::from(user.is_none()), || Limit::SoleClaim {
                    mount: mount.clone(),
                    used_by: user.map(Pod::workload_title),
                })?;
            }
        }
        Ok(())
    }

    /// `repelling` counts, for each key, the pods whose own anti-affinity matches this one.
    pub fn anti_affinity(&mut self, repelling: &[(Str, TopologyCounts)]) -> Narrowed {
        let pod = &self.goal.replica.pod;
        let namespaces = self.context.namespaces();
        let own_terms = pod.terms(TermKind::RequiredAntiAffinity).enumerate();
        for (index, term) in own_terms.clone() {
            let query = Query::for_affinity([term]);
            let counts =
                TopologyCache::default().matching((self.pods, namespaces), &term.key, &query, None);
            self.keep_away(&term.key, &counts, Some(index), |other| {
                query.matches(other, namespaces)
            })?;
        }
        for (key, counts) in repelling {
            self.keep_away(key, counts, None, |other| {
                let mut terms = other.terms(TermKind::RequiredAntiAffinity);
                terms.any(|term| term.key == *key && term.matches(pod, namespaces).certain())
            })?;
        }
        for (index, term) in own_terms {
            if term.matches(pod, namespaces).certain() {
                self.one_to_a_domain(index, &term.key)?;
            }
        }
        Ok(())
    }

    /// Rules out the domains that count a pod. `term` is the workload's own, or `None` where it is the other pod's.
    fn keep_away(
        &mut self,
        key: &Str,
        counts: &TopologyCounts,
        term: Option<usize>,
        is_counted: impl Fn(&Pod) -> bool,
    ) -> Narrowed {
        if counts.levels().is_empty() {
            return Ok(());
        }
        let blocked = self.sites.nodes_left().and(&counts.above(0));
        let most_in = |domain| {
            if counts.count(domain) > 0 {
                0
            } else {
                UNLIMITED
            }
        };
        self.sites.cap_domains(key, most_in, UNLIMITED);
        self.check(self.sites.most(), || {
            let around = if blocked.is_empty() {
                counts.above(0)
            } else {
                counts.topology.around(&blocked)
            };
            let mut nearby = around.iter().flat_map(|node_id| self.pods.on(node_id));
            let other = nearby.find(|other| is_counted(other));
            Limit::Repelled {
                term,
                key: key.clone(),
                by: other.map(Pod::workload_title).unwrap_or_default(),
                blocked: blocked.len(),
            }
        })?;
        self.end_step(FunnelStep::AntiAffinity);
        Ok(())
    }

    fn one_to_a_domain(&mut self, term: usize, key: &Str) -> Narrowed {
        self.sites.cap_domains(key, |_| 1, 1);
        let most = self.sites.most();
        self.check(most, || {
            let without_the_key = self.sites.lying(key, SiteDomain::Outside);
            let unlabelled = without_the_key
                .map(Site::capacity)
                .fold(0, u64::saturating_add);
            Limit::SelfRepelled {
                term,
                key: key.clone(),
                domains: most.saturating_sub(unlabelled),
                unlabelled,
            }
        })
    }
}

fn nodes_of<'p>(pods: impl Iterator<Item = (&'p Pod, &'p [NodeId])>) -> NodeSet {
    pods.flat_map(|(_, nodes)| nodes).copied().collect()
}

/// The workload of the first of the pods that is on one of these nodes.
fn first_on<'p>(
    nodes: &NodeSet,
    mut pods: impl Iterator<Item = (&'p Pod, &'p [NodeId])>,
) -> Option<String> {
    let (pod, _) = pods.find(|(_, own)| own.iter().any(|node_id| nodes.contains(*node_id)))?;
    Some(pod.workload_title())
}
