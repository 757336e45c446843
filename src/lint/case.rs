//! One workload under judgement, and the places in it that rules point at.

use std::cmp::Reverse;

use crate::cluster::Nodes;
use crate::diagnostic::{Assumption, Finding, Impact, Rule};
use crate::model::{HOSTNAME, PREFERRED, PodSpec, PodTerm, REQUIRED, Selector, Workload, ZONE};
use crate::proof::Verdict;
use crate::scheduler::{AdmittedWorkload, Clause, ClauseSource, MountSource};
use crate::simulation::{Apply, Context, Directory, WorkloadId};
use crate::source::{At, Field};
use crate::text::{Str, count};

pub struct Case<'a> {
    pub context: Context<'a>,
    pub directory: &'a Directory<'a>,
    pub id: WorkloadId,
    pub admitted: &'a AdmittedWorkload,
    /// `None` where there is no snapshot.
    pub verdict: Option<&'a Verdict>,
}

impl<'a> Case<'a> {
    pub fn workload(&self) -> &'a Workload {
        &self.admitted.workload
    }

    pub fn apply(&self) -> &'a Apply {
        &self.directory.applies[self.id]
    }

    pub fn spec(&self) -> &'a PodSpec {
        &self.admitted.workload.spec
    }

    pub fn nodes(&self) -> &'a Nodes {
        self.context.nodes()
    }

    /// A field of the pod spec.
    pub fn at(&self, field: Field) -> At {
        self.workload().at_spec(field)
    }

    pub fn at_replicas(&self) -> At {
        self.workload().at(self.workload().fields.replicas.clone())
    }

    pub fn at_clause(&self, clause: &Clause) -> At {
        self.at(match clause.source {
            ClauseSource::NodeSelector => Field::of("nodeSelector").key(&clause.requirement.key),
            ClauseSource::RuntimeClass(_) => Field::of("runtimeClassName"),
            ClauseSource::Namespace => return self.workload().at(Field::of("metadata.namespace")),
            ClauseSource::RunningPods | ClauseSource::Injection => {
                return self.workload().at(Field::of("metadata.name"));
            }
            ClauseSource::Provider(_) if self.admitted.daemon_nodes.is_some() => {
                Field::of("tolerations")
            }
            ClauseSource::Provider(_) => return self.workload().at(Field::of("metadata.name")),
            ClauseSource::Expression { term, index } => {
                node_term(term).then("matchExpressions").index(index)
            }
            ClauseSource::Field { term, index } => node_term(term).then("matchFields").index(index),
        })
    }

    pub fn at_mount(&self, source: MountSource) -> At {
        match source {
            MountSource::Volume(index) => self.at(Field::of("volumes").index(index)),
            MountSource::Template(index) => self.workload().at_claim_template(index),
        }
    }

    /// The largest request for a resource, or what stands in for one.
    pub fn at_request(&self, resource: &str) -> At {
        let spec = self.spec();
        let containers = spec
            .all_containers()
            .map(|(list, index, container)| (Field::of(list).index(index), &container.resources));
        let mut written = Vec::new();
        for (field, resources) in [(Field::default(), &spec.resources)]
            .into_iter()
            .chain(containers)
        {
            let field = field.then("resources");
            if let Some(quantity) = resources.requests.get(resource) {
                written.push((field.then("requests").key(resource), quantity));
            } else if let Some(quantity) = resources.limits.get(resource) {
                written.push((field.then("limits").key(resource), quantity));
            }
        }
        match written
            .into_iter()
            .min_by_key(|(_, quantity)| Reverse(*quantity))
        {
            Some((field, _)) => self.at(field),
            None => self.at(Field::of("containers").index(0)),
        }
    }

    pub fn finding(
        &self,
        rule: Rule,
        impact: Impact,
        at: At,
        problem: &str,
        label: String,
    ) -> Finding {
        Finding::about(self.workload(), rule, impact, at, problem, label)
    }

    /// A failure whose headline and assumptions are settled by whoever asked for it.
    pub fn fault(&self, rule: Rule, at: At, label: String) -> Finding {
        self.finding(rule, Impact::Failure, at, "cannot run", label)
    }

    /// A failure on every cluster, which is still no error in a workload that makes no pods.
    pub fn impossible(&self, rule: Rule, at: At, problem: &str, label: String) -> Finding {
        self.finding(rule, Impact::Failure, at, problem, label)
            .assuming_if(self.admitted.is_idle(), Assumption::Idle)
    }

    /// Every rule about other pods, in the order of the pod's terms and then its spread constraints.
    pub fn pod_rules(&self) -> impl Iterator<Item = PodRule<'a>> + use<'a> {
        let spec = self.spec();
        let of_term = |kind, index, term: &'a PodTerm| PodRule {
            kind,
            index,
            key: &term.topology_key,
            selector: term.label_selector.as_ref(),
            term: Some(term),
        };
        let near = &spec.affinity.pod_affinity;
        let apart = &spec.affinity.pod_anti_affinity;
        let mut rules = Vec::new();
        for (kind, terms) in [(RuleKind::Affinity, near), (RuleKind::AntiAffinity, apart)] {
            for (index, term) in terms.required.iter().enumerate() {
                rules.push(of_term(kind, index, term));
            }
        }
        for (kind, terms) in [(RuleKind::PreferNear, near), (RuleKind::PreferApart, apart)] {
            for (index, weighted) in terms.preferred.iter().enumerate() {
                rules.push(of_term(kind, index, &weighted.pod_affinity_term));
            }
        }
        for (index, spread) in spec.topology_spread_constraints.iter().enumerate() {
            rules.push(PodRule {
                kind: if spread.is_hard() {
                    RuleKind::Spread
                } else {
                    RuleKind::PreferSpread
                },
                index,
                key: &spread.topology_key,
                selector: spread.label_selector.as_ref(),
                term: None,
            });
        }
        rules.into_iter()
    }
}

pub fn node_terms() -> Field {
    Field::of("affinity.nodeAffinity")
        .key(REQUIRED)
        .key("nodeSelectorTerms")
}

pub fn node_term(index: usize) -> Field {
    node_terms().index(index)
}

pub fn node_preference(index: usize) -> Field {
    Field::of("affinity.nodeAffinity")
        .key(PREFERRED)
        .index(index)
        .key("preference")
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum RuleKind {
    Affinity,
    AntiAffinity,
    PreferNear,
    PreferApart,
    Spread,
    PreferSpread,
}

impl RuleKind {
    pub fn field(self, index: usize) -> Field {
        let near = Field::of("affinity.podAffinity");
        let apart = Field::of("affinity.podAntiAffinity");
        match self {
            Self::Affinity => near.key(REQUIRED).index(index),
            Self::AntiAffinity => apart.key(REQUIRED).index(index),
            Self::PreferNear => near.key(PREFERRED).index(index).key("podAffinityTerm"),
            Self::PreferApart => apart.key(PREFERRED).index(index).key("podAffinityTerm"),
            Self::Spread | Self::PreferSpread => {
                Field::of("topologySpreadConstraints").index(index)
            }
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Affinity => "pod affinity",
            Self::AntiAffinity => "anti-affinity",
            Self::PreferNear => "preferred pod affinity",
            Self::PreferApart => "preferred anti-affinity",
            Self::Spread | Self::PreferSpread => "spread constraint",
        }
    }

    /// A node without the key is refused, where the other kinds let it pass.
    pub fn needs_key(self) -> bool {
        matches!(self, Self::Affinity | Self::Spread)
    }
}

/// A pod affinity term or a spread constraint.
#[derive(Clone, Copy)]
pub struct PodRule<'a> {
    pub kind: RuleKind,
    pub index: usize,
    pub key: &'a Str,
    pub selector: Option<&'a Selector>,
    /// `None` for a spread constraint.
    pub term: Option<&'a PodTerm>,
}

impl PodRule<'_> {
    pub fn field(&self, name: &str) -> Field {
        self.kind.field(self.index).then(name)
    }
}

/// What one domain of a key is called.
pub fn domain_noun(key: &str) -> String {
    match crate::model::tables::stable_label(key) {
        HOSTNAME => "node".into(),
        ZONE => "zone".into(),
        "topology.kubernetes.io/region" => "region".into(),
        _ => format!("{key} domain"),
    }
}

/// "3 zones".
pub fn domains(number: impl TryInto<u64>, key: &str) -> String {
    count(number.try_into().unwrap_or(u64::MAX), &domain_noun(key))
}

/// "1 has", "3 have".
pub fn have(number: usize) -> String {
    format!("{number} {}", if number == 1 { "has" } else { "have" })
}

/// "the only node that it may use", "the 3 nodes that it may use".
pub fn usable_nodes(number: usize) -> String {
    if number == 1 {
        "the only node that it may use".into()
    } else {
        format!("the {number} nodes that it may use")
    }
}
