//! From a request to a verdict.

use serde::Serialize;
use serde_json::value::RawValue;

use super::exempt;
use super::reply::Reply;
use super::review::{Operation, Request};
use super::submitted::as_submitted;
use crate::cluster::Cluster;
use crate::diagnostic::{Finding, Severity, Webhook};
use crate::engine::{Engine, FindingMatcher, Judgement, Novelty, Run, Suppression};
use crate::live::Freshness;
use crate::model::Workload;
use crate::outcome::WorkloadOutcome;
use crate::policy::Policy;
use crate::project::{self, CustomResource, Project};
use crate::simulation::{Deadline, Settings};
use crate::source;

/// The deadline is looked at between replicas and between rules. Within one, the work grows with the square of this.
const MOST_POD_RULES: usize = 2500;

#[derive(Clone, Copy, PartialEq, Eq, Serialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    /// Admit everything, with warnings
    Warn,
    /// Deny new errors that neither less load, another order of applying nor the cluster's own scaling can cure
    Enforce,
}

pub struct Reviewer {
    pub mode: Mode,
    pub redact: bool,
    pub settings: Settings,
    pub suppression: Suppression,
    pub policies: Vec<Policy>,
    pub custom_resources: Vec<CustomResource>,
}

impl Reviewer {
    /// Blocks, so it must run outside the runtime's own threads.
    pub(super) fn review(
        &self,
        request: &Request,
        cluster: &Cluster,
        freshness: Freshness,
        deadline: Deadline,
    ) -> Reply {
        let Some(project) = self.model(request, request.object.as_deref()) else {
            return Reply::unchecked("it cannot read the object");
        };
        if workloads(&project).next().is_none() && project.findings.is_empty() {
            return Reply::exempt();
        }
        if let Some(why) = why_unusable(cluster, freshness) {
            return Reply::unchecked(why);
        }
        if workloads(&project).any(has_too_many_pod_rules) {
            return Reply::unchecked(
                "it has too many affinity terms and spread constraints to finish in time",
            );
        }
        let settings = Settings {
            deadline,
            ignores_pool_edits: true,
            ..self.settings.clone()
        };
        let engine = Engine {
            settings: &settings,
            policies: &self.policies,
            suppression: &self.suppression,
            target: None,
        };
        let Judgement { reported, end } = engine.judge(&project, Some(cluster));
        let mut findings = reported.findings;
        findings.retain(|finding| finding.severity() > Severity::Note);
        findings.sort_by_key(|finding| std::cmp::Reverse(finding.severity()));

        let may_deny = self.mode == Mode::Enforce
            && !exempt::is_controlled(request)
            && findings.iter().any(is_incurable);
        let denials = match request.operation {
            _ if !may_deny || deadline.has_passed() => Vec::new(),
            Operation::Create => findings
                .extract_if(.., |finding| is_incurable(finding))
                .collect(),
            _ => self.take_new_errors(&mut findings, request, &end.workloads, cluster, engine),
        };
        // An analysis that was cut short proves nothing.
        if deadline.has_passed() {
            Reply::late()
        } else {
            Reply::of(&denials, &findings, self.redact)
        }
    }

    fn model(&self, request: &Request, object: Option<&RawValue>) -> Option<Project> {
        if request.header.kind.is_empty() {
            return None;
        }
        let documents = source::documents_of("request", as_submitted(object?)?);
        let documents: Vec<_> = documents.into_iter().collect::<Result<_, _>>().ok()?;
        let namespace = Some(request.namespace.clone()).filter(|namespace| !namespace.is_empty());
        let options = project::Options {
            namespace,
            custom_resources: self.custom_resources.clone(),
            one_cluster: true,
        };
        Some(project::of_documents(documents, &options))
    }

    /// Takes out the errors of an update that the old object, judged on the same cluster, does not have.
    fn take_new_errors(
        &self,
        findings: &mut Vec<Finding>,
        request: &Request,
        new: &[WorkloadOutcome],
        cluster: &Cluster,
        engine: Engine,
    ) -> Vec<Finding> {
        let Some(old) = self.model(request, request.old_object.as_deref()) else {
            return Vec::new();
        };
        if workloads(&old).any(has_too_many_pod_rules) {
            return Vec::new();
        }
        let at_stake = new.iter().filter(|one| !is_recovery(one, &old, cluster));
        let at_stake: Vec<_> = at_stake.map(|one| Some(one.workload.id())).collect();
        if at_stake.is_empty() {
            return Vec::new();
        }
        // The old object had an error even if an annotation excused it.
        let suppression = &Suppression {
            distrusts_manifests: true,
            ..self.suppression.clone()
        };
        let Judgement { reported, end } = Engine {
            suppression,
            ..engine
        }
        .judge(&old, Some(cluster));
        let mut had = reported.findings;
        had.retain(is_incurable);
        let mut matcher = FindingMatcher::new(Run::of(&had, &end.workloads), Run::of(&[], new));
        let is_denied = |finding: &mut Finding| {
            is_incurable(finding)
                && at_stake.contains(&finding.workload)
                && matcher.novelty(finding) == Novelty::New
        };
        findings.extract_if(.., is_denied).collect()
    }
}

/// Whether the update asks nothing new of the scheduler, or is what someone would do to get out of trouble.
fn is_recovery(outcome: &WorkloadOutcome, old: &Project, cluster: &Cluster) -> bool {
    let new = &outcome.workload;
    let Some(old) = workloads(old).find(|old| old.name == new.name) else {
        return false;
    };
    exempt::is_harmless(new, old)
        || exempt::is_rollback(new, old, cluster)
        || (exempt::is_restart(new, old) && outcome.updated > 0)
}

fn why_unusable(cluster: &Cluster, freshness: Freshness) -> Option<&'static str> {
    match freshness {
        Freshness::Loading => Some("it is not ready; it is still loading the cluster"),
        Freshness::Stale => Some("its view of the cluster is stale"),
        _ if cluster.nodes.all().is_empty() && cluster.pool_count() == 0 => {
            Some("the cluster has no nodes")
        }
        Freshness::Current => None,
    }
}

fn has_too_many_pod_rules(workload: &Workload) -> bool {
    let affinity = &workload.spec.affinity;
    let terms = [&affinity.pod_affinity, &affinity.pod_anti_affinity]
        .map(|one| one.required.len() + one.preferred.len());
    terms.iter().sum::<usize>() + workload.spec.topology_spread_constraints.len() > MOST_POD_RULES
}

fn workloads(project: &Project) -> impl Iterator<Item = &Workload> {
    project
        .units
        .iter()
        .flat_map(|unit| &unit.workloads)
        .map(AsRef::as_ref)
}

fn is_incurable(finding: &Finding) -> bool {
    finding.severity() == Severity::Error
        && finding.is_permanent
        && finding.rule.webhook == Webhook::MayDeny
}
