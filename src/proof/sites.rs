//! An upper bound on the replicas that a set of nodes, present and future, can hold.
//!
//! Each limit caps either single hosts or the domains of one key. A set of sites holds at most the least that any one
//! key allows, which is sound for any mix of keys and exact where there is one.

use std::collections::BTreeMap;

use itertools::Itertools;

use crate::cluster::{DomainId, NodeId, NodeSet, Nodes};
use crate::model::HOSTNAME;
use crate::simulation::Offer;
use crate::simulation::pools::PoolId;
use crate::simulation::pools::Supply;
use crate::text::{Str, is_placeholder};

pub const UNLIMITED: u64 = u64::MAX;
/// Past this many combinations of a pool's labels, further keys are taken to be open.
const MOST_COMBINATIONS: usize = 256;

/// Where a site lies under one key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SiteDomain {
    /// It lacks the key.
    Outside,
    In(DomainId),
    /// Each of its hosts may have a value of its own.
    Anywhere,
}

/// A node that exists, or a kind of node that could be added.
#[derive(Clone)]
pub enum Host {
    Node(NodeId),
    /// More nodes like this one.
    Like(NodeId),
    Pool(Box<PoolHost>),
}

impl Host {
    pub fn offer(&self) -> Option<&Offer> {
        match self {
            Self::Pool(pool) => Some(&pool.offer),
            Self::Node(_) | Self::Like(_) => None,
        }
    }
}

/// The nodes that a pool could make in one domain of each of some keys.
#[derive(Clone)]
pub struct PoolHost {
    pub offer: Offer,
    domains: Vec<(Str, SiteDomain)>,
}

/// So many hosts that are alike.
#[derive(Clone)]
pub struct Site {
    pub host: Host,
    /// Replicas to a host.
    pub each: u64,
    pub hosts: u64,
}

impl Site {
    pub fn capacity(&self) -> u64 {
        self.each.saturating_mul(self.hosts)
    }

    pub fn node(&self) -> Option<NodeId> {
        if let Host::Node(node_id) = self.host {
            Some(node_id)
        } else {
            None
        }
    }
}

/// Where each site lies under one key, and the most replicas that some of its domains take.
struct Partition {
    site_domain: Vec<SiteDomain>,
    caps: BTreeMap<DomainId, u64>,
}

pub struct Sites<'a> {
    nodes: &'a Nodes,
    pub list: Vec<Site>,
    partitions: Vec<Partition>,
    /// The replicas that a pool's limits leave room for, over all its sites.
    pool_caps: BTreeMap<PoolId, u64>,
    /// The pools that make more than one offer, as a pod with alternative terms gets.
    with_several_offers: Vec<PoolId>,
}

fn sum(amounts: impl Iterator<Item = u64>) -> u64 {
    amounts.fold(0, u64::saturating_add)
}

impl<'a> Sites<'a> {
    /// A pool becomes one site for each combination of the values that it allows for `keys`.
    pub fn new(
        nodes: &'a Nodes,
        present: &NodeSet,
        growing: &NodeSet,
        offers: &[Offer],
        keys: &[&Str],
    ) -> Self {
        let site = |host, hosts| Site {
            host,
            each: UNLIMITED,
            hosts,
        };
        let mut list: Vec<_> = present
            .iter()
            .map(|node_id| site(Host::Node(node_id), 1))
            .collect();
        list.extend(
            growing
                .iter()
                .map(|node_id| site(Host::Like(node_id), UNLIMITED)),
        );
        let mut new_values = Vec::new();
        for offer in offers {
            for domains in combinations(nodes, offer, keys, &mut new_values) {
                let host = PoolHost {
                    offer: offer.clone(),
                    domains,
                };
                list.push(site(Host::Pool(Box::new(host)), offer.nodes_left()));
            }
        }
        Self {
            nodes,
            list,
            partitions: Vec::new(),
            pool_caps: BTreeMap::new(),
            with_several_offers: offers
                .iter()
                .map(|offer| offer.status.id)
                .duplicates()
                .collect(),
        }
    }

    /// Where each site lies under the key.
    fn site_domain(&self, key: &str) -> Vec<SiteDomain> {
        let topology = self.nodes.topology(key);
        let of_site = |site: &Site| match &site.host {
            Host::Like(_) if key == HOSTNAME => SiteDomain::Anywhere,
            Host::Node(node_id) | Host::Like(node_id) => topology
                .domain_of(*node_id)
                .map_or(SiteDomain::Outside, SiteDomain::In),
            Host::Pool(pool) => {
                let fixed = pool.domains.iter().find(|(own, _)| own == key);
                fixed.map_or(SiteDomain::Anywhere, |(_, site_domain)| *site_domain)
            }
        };
        self.list.iter().map(of_site).collect()
    }

    /// The sites of each domain that can still take a replica.
    pub fn by_domain(&self, key: &str) -> BTreeMap<DomainId, Vec<usize>> {
        let mut domains: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for (index, site_domain) in self.site_domain(key).into_iter().enumerate() {
            if let SiteDomain::In(domain) = site_domain
                && self.list[index].capacity() > 0
            {
                domains.entry(domain).or_default().push(index);
            }
        }
        domains
    }

    /// The sites that lie so under the key and can still take a replica.
    pub fn lying(&self, key: &str, wanted: SiteDomain) -> impl Iterator<Item = &Site> {
        let with_domains = self.list.iter().zip(self.site_domain(key));
        with_domains
            .filter(move |(site, site_domain)| *site_domain == wanted && site.capacity() > 0)
            .map(|(site, _)| site)
    }

    /// Caps the replicas on each host.
    pub fn cap_each(&mut self, mut most: impl FnMut(&Host) -> u64) {
        for site in self.list.iter_mut().filter(|site| site.each > 0) {
            site.each = site.each.min(most(&site.host));
        }
    }

    /// Caps the new nodes of each pool that has limits, and the replicas on them, whichever instances it picks.
    pub fn cap_pools(&mut self, supply: &Supply, asked: &[(&str, i64)]) {
        let mut most_nodes = BTreeMap::new();
        for site in &mut self.list {
            let Host::Pool(pool) = &site.host else {
                continue;
            };
            let id = pool.offer.status.id;
            if !pool.offer.pool.is_limited() {
                continue;
            }
            // The pool may mix the instances and zones of its offers.
            let offer = if self.with_several_offers.contains(&id) {
                supply.pool(id)
            } else {
                &pool.offer
            };
            self.pool_caps
                .entry(id)
                .or_insert_with(|| offer.most_pods(asked));
            site.hosts = *most_nodes
                .entry(id)
                .or_insert_with(|| offer.most_nodes(asked));
        }
    }

    /// Caps each domain of the key; `new` is the cap of a domain that has no name yet.
    pub fn cap_domains(&mut self, key: &str, most: impl Fn(DomainId) -> u64, new: u64) {
        let site_domain = self.site_domain(key);
        let mut caps = BTreeMap::new();
        for (site, site_domain) in self.list.iter_mut().zip(&site_domain) {
            match *site_domain {
                SiteDomain::Outside => {}
                SiteDomain::Anywhere => site.each = site.each.min(new),
                SiteDomain::In(domain) => {
                    let cap = most(domain);
                    site.each = site.each.min(cap);
                    let is_alone = key == HOSTNAME && self.nodes.topology(key).is_per_node();
                    if !is_alone && cap != UNLIMITED && cap != 0 {
                        caps.insert(domain, cap);
                    }
                }
            }
        }
        if !caps.is_empty() {
            self.partitions.push(Partition { site_domain, caps });
        }
    }

    /// The most replicas that these sites, by their places in the list, can hold together.
    pub fn most_of(&self, chosen: impl Iterator<Item = usize> + Clone) -> u64 {
        let within = |partition: &Partition| {
            let mut capped = BTreeMap::new();
            let mut free = 0_u64;
            for index in chosen.clone() {
                let total = match partition.site_domain[index] {
                    SiteDomain::In(domain) if partition.caps.contains_key(&domain) => {
                        capped.entry(domain).or_insert(0)
                    }
                    _ => &mut free,
                };
                *total = total.saturating_add(self.list[index].capacity());
            }
            sum(capped
                .into_iter()
                .map(|(domain, total)| total.min(partition.caps[&domain])))
            .saturating_add(free)
        };
        self.partitions
            .iter()
            .map(within)
            .fold(self.most_within_pools(chosen.clone()), u64::min)
    }

    /// The sites of one pool share the nodes that it may still make.
    fn most_within_pools(&self, chosen: impl Iterator<Item = usize>) -> u64 {
        let mut by_pool = BTreeMap::new();
        let mut others = 0_u64;
        for site in chosen.map(|index| &self.list[index]) {
            if let Host::Pool(pool) = &site.host {
                let most: &mut u64 = by_pool.entry(pool.offer.status.id).or_default();
                *most = site.capacity().max(*most);
            } else {
                others = others.saturating_add(site.capacity());
            }
        }
        let capped = by_pool
            .into_iter()
            .map(|(id, most)| self.pool_caps.get(&id).map_or(most, |cap| most.min(*cap)));
        sum(capped).saturating_add(others)
    }

    pub fn most(&self) -> u64 {
        self.most_of(0..self.list.len())
    }

    /// The present nodes that can still take a replica.
    pub fn nodes_left(&self) -> NodeSet {
        self.list
            .iter()
            .filter(|site| site.each > 0)
            .filter_map(Site::node)
            .collect()
    }

    /// The sites to come that can take a replica.
    pub fn future(&self) -> impl Iterator<Item = &Host> {
        self.list
            .iter()
            .filter(|site| site.capacity() > 0 && site.node().is_none())
            .map(|site| &site.host)
    }
}

/// Each way in which the offer's nodes could lie under the keys. `new_values` numbers the domains that no node is in.
fn combinations(
    nodes: &Nodes,
    offer: &Offer,
    keys: &[&Str],
    new_values: &mut Vec<Str>,
) -> Vec<Vec<(Str, SiteDomain)>> {
    let mut combinations = vec![Vec::new()];
    for key in keys {
        let values = offer.values(key);
        let topology = nodes.topology(key);
        let Some(listed) = values.listed() else {
            continue;
        };
        if listed.len() * combinations.len() > MOST_COMBINATIONS {
            continue;
        }
        let mut options = Vec::new();
        for value in listed {
            options.push(match topology.id_of(value) {
                _ if is_placeholder(value) => SiteDomain::Anywhere,
                Some(domain) => SiteDomain::In(domain),
                None => SiteDomain::In(topology.id_limit() + position(new_values, value)),
            });
        }
        if values.may_be_absent {
            options.push(SiteDomain::Outside);
        }
        for known in std::mem::take(&mut combinations) {
            combinations.extend(
                options
                    .iter()
                    .map(|option| [&known[..], &[((*key).clone(), *option)]].concat()),
            );
        }
    }
    combinations
}

fn position(values: &mut Vec<Str>, value: &Str) -> usize {
    values
        .iter()
        .position(|own| own == value)
        .unwrap_or_else(|| {
            values.push(value.clone());
            values.len() - 1
        })
}
