//! An upper bound on the replicas that a set of nodes, present and future, can hold.
//!
//! Each limit caps either single hosts or the domains of one key. A set of sites holds at most the least that any one
//! key allows, which is sound for any mix of keys and exact where there is one.

use std::collections::BTreeMap;

use crate::cluster::{DomainId, NodeSet, Nodes, Slot};
use crate::model::HOSTNAME;
use crate::schedule::supply::Offer;
use crate::text::Str;

pub const UNLIMITED: u64 = u64::MAX;
/// Past this many combinations of a pool's labels, further keys are taken to be open.
const MOST_COMBINATIONS: usize = 256;

/// Where a site lies under one key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lies {
    /// It lacks the key.
    Outside,
    In(DomainId),
    /// Each of its hosts may have a value of its own.
    Anywhere,
}

#[derive(Clone)]
pub enum Host {
    Node(Slot),
    /// More nodes like this one.
    Like(Slot),
    Pool(Box<(Offer, Vec<(Str, Lies)>)>),
}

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

    pub fn node(&self) -> Option<Slot> {
        if let Host::Node(slot) = self.host { Some(slot) } else { None }
    }
}

struct Partition {
    lies: Vec<Lies>,
    caps: BTreeMap<DomainId, u64>,
}

pub struct Sites<'a> {
    nodes: &'a Nodes,
    pub list: Vec<Site>,
    partitions: Vec<Partition>,
}

fn sum(amounts: impl Iterator<Item = u64>) -> u64 {
    amounts.fold(0, u64::saturating_add)
}

impl<'a> Sites<'a> {
    /// A pool becomes one site for each combination of the values that it allows for `keys`.
    pub fn new(nodes: &'a Nodes, present: &NodeSet, growing: &NodeSet, offers: Vec<Offer>, keys: &[&Str]) -> Self {
        let site = |host, hosts| Site { host, each: UNLIMITED, hosts };
        let mut list: Vec<_> = present.iter().map(|slot| site(Host::Node(slot), 1)).collect();
        list.extend(growing.iter().map(|slot| site(Host::Like(slot), UNLIMITED)));
        let mut new_values: Vec<Str> = Vec::new();
        for offer in offers {
            let mut combinations = vec![Vec::new()];
            for key in keys {
                let (values, topology) = (offer.values(key), nodes.topology(key));
                let Some(listed) =
                    values.listed().filter(|listed| listed.len() * combinations.len() <= MOST_COMBINATIONS)
                else {
                    continue;
                };
                let mut domain = |value: &Str| {
                    topology.id_of(value).unwrap_or_else(|| topology.id_limit() + position(&mut new_values, value))
                };
                let mut options: Vec<_> = listed
                    .iter()
                    .map(
                        |value| {
                            if crate::text::is_placeholder(value) { Lies::Anywhere } else { Lies::In(domain(value)) }
                        },
                    )
                    .collect();
                options.extend(values.may_be_absent.then_some(Lies::Outside));
                let extend = |known: &Vec<(Str, Lies)>, lies: Lies| [&known[..], &[((*key).clone(), lies)]].concat();
                combinations =
                    combinations.iter().flat_map(|known| options.iter().map(|lies| extend(known, *lies))).collect();
            }
            let hosts = offer.hosts(nodes);
            list.extend(combinations.into_iter().map(|lies| site(Host::Pool(Box::new((offer.clone(), lies))), hosts)));
        }
        Self { nodes, list, partitions: Vec::new() }
    }

    pub fn lies(&self, key: &str) -> Vec<Lies> {
        let topology = self.nodes.topology(key);
        let of_site = |site: &Site| match &site.host {
            Host::Like(_) if key == HOSTNAME => Lies::Anywhere,
            Host::Node(slot) | Host::Like(slot) => topology.domain_of(*slot).map_or(Lies::Outside, Lies::In),
            Host::Pool(pool) => pool.1.iter().find(|(own, _)| own == key).map_or(Lies::Anywhere, |(_, lies)| *lies),
        };
        self.list.iter().map(of_site).collect()
    }

    /// The sites of each domain that can still take a replica.
    pub fn by_domain(&self, key: &str) -> BTreeMap<DomainId, Vec<usize>> {
        let mut domains: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for (index, lies) in self.lies(key).into_iter().enumerate() {
            if let Lies::In(domain) = lies
                && self.list[index].capacity() > 0
            {
                domains.entry(domain).or_default().push(index);
            }
        }
        domains
    }

    /// The sites that lie so under the key and can still take a replica.
    pub fn lying(&self, key: &str, wanted: Lies) -> impl Iterator<Item = &Site> {
        let with_lies = self.list.iter().zip(self.lies(key));
        with_lies.filter(move |(site, lies)| *lies == wanted && site.capacity() > 0).map(|(site, _)| site)
    }

    pub fn cap_each(&mut self, mut most: impl FnMut(&Host) -> u64) {
        self.list.iter_mut().filter(|site| site.each > 0).for_each(|site| site.each = site.each.min(most(&site.host)));
    }

    /// Caps each domain of the key; `new` is the cap of a domain that has no name yet.
    pub fn cap_domains(&mut self, key: &str, most: impl Fn(DomainId) -> u64, new: u64) {
        let lies = self.lies(key);
        let mut caps = BTreeMap::new();
        for (site, lies) in self.list.iter_mut().zip(&lies) {
            match *lies {
                Lies::Outside => {}
                Lies::Anywhere => site.each = site.each.min(new),
                Lies::In(domain) => {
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
            self.partitions.push(Partition { lies, caps });
        }
    }

    pub fn most_of(&self, chosen: impl Iterator<Item = usize> + Clone) -> u64 {
        let within = |partition: &Partition| {
            let (mut capped, mut free) = (BTreeMap::new(), 0_u64);
            for index in chosen.clone() {
                let total = match partition.lies[index] {
                    Lies::In(domain) if partition.caps.contains_key(&domain) => capped.entry(domain).or_insert(0),
                    _ => &mut free,
                };
                *total = total.saturating_add(self.list[index].capacity());
            }
            sum(capped.into_iter().map(|(domain, total)| total.min(partition.caps[&domain]))).saturating_add(free)
        };
        self.partitions.iter().map(within).fold(sum(chosen.clone().map(|index| self.list[index].capacity())), u64::min)
    }

    pub fn most(&self) -> u64 {
        self.most_of(0..self.list.len())
    }

    /// The present nodes that can still take a replica.
    pub fn nodes_left(&self) -> NodeSet {
        self.list.iter().filter(|site| site.each > 0).filter_map(Site::node).collect()
    }

    /// The sites to come that can take a replica.
    pub fn future(&self) -> impl Iterator<Item = &Host> {
        self.list.iter().filter(|site| site.capacity() > 0 && site.node().is_none()).map(|site| &site.host)
    }
}

fn position(values: &mut Vec<Str>, value: &Str) -> usize {
    values.iter().position(|own| own == value).unwrap_or_else(|| {
        values.push(value.clone());
        values.len() - 1
    })
}
