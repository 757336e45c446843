//! Tries changes for one finding: the outcome with each, against the one without.

use std::borrow::Cow;
use std::cell::{Cell, OnceCell};
use std::sync::Arc;

use super::participants::Participants;
use super::search::{Budget, Tried};
use super::{Aim, Diagnosis};
use crate::cluster::Cluster;
use crate::diagnostic::{FieldChange, Finding, Remedy, RemedyKind, Severity};
use crate::engine::Engine;
use crate::engine::comparison::{FindingMatcher, Run};
use crate::lint::rules::rollout_deadlock;
use crate::model::{
    Autoscaler, Kind, Number, Object, PodManagementPolicy, PodSpec, TemplateDigest, Workload,
};
use crate::outcome::{WorkloadOutcome, leaves_out};
use crate::project::Project;
use crate::simulation::{MOST_PODS, Settings, WorkloadId};
use crate::source::{Field, Origin};
use crate::text::{Str, some_of};

/// What a remedy would change.
#[derive(Default)]
pub struct Proposal {
    pub workload: Option<Workload>,
    /// Each replaces the object of its name.
    pub objects: Vec<Object>,
    pub cluster: Option<Cluster>,
    pub settings: Option<Settings>,
}

pub struct Trial<'a> {
    pub finding: &'a Finding,
    /// The workload that the finding is about.
    pub subject: &'a WorkloadOutcome,
    pub participants: Participants<'a>,
    pub engine: Engine<'a>,
    aim: Aim,
    pub budget: &'a Budget,
    /// It is simulated only once some change is tried.
    unchanged: OnceCell<Attempt>,
    /// With the last change that failed, the workload ran and only its next update hung.
    only_an_update_hung: Cell<bool>,
}

/// What becomes of the participants, in their order, and their errors and warnings.
struct Attempt {
    workloads: Vec<WorkloadOutcome>,
    findings: Vec<Finding>,
}

impl<'a> Trial<'a> {
    pub fn new(
        engine: Engine<'a>,
        diagnosis: Diagnosis<'a>,
        subject: &'a WorkloadOutcome,
        finding: &'a Finding,
        budget: &'a Budget,
    ) -> Tried<Self> {
        budget.spend(4 * diagnosis.workloads.len())?;
        Ok(Self {
            finding,
            subject,
            participants: Participants::around(subject, diagnosis),
            engine,
            // Nobody plans an update for the hour of the highest load.
            aim: if finding.autoscaler_maximum.is_some() {
                Aim::Runs
            } else {
                diagnosis.aim
            },
            budget,
            unchanged: OnceCell::new(),
            only_an_update_hung: Cell::new(false),
        })
    }

    pub fn workload(&self) -> &'a Workload {
        &self.subject.workload
    }

    /// How many replicas must run.
    pub fn replicas(&self) -> u64 {
        self.finding
            .autoscaler_maximum
            .unwrap_or(self.subject.replicas)
    }

    pub fn autoscaler(&self) -> Option<&Arc<Autoscaler>> {
        let workload = self.workload();
        let written = self.participants.project.units[0]
            .objects
            .iter()
            .find_map(|(object, _)| match object {
                Object::Autoscaler(one) if one.scales(workload) => Some(one),
                _ => None,
            });
        written.or_else(|| self.participants.cluster.catalog.autoscaler_of(workload))
    }

    /// Its autoscaler, held at this many replicas.
    pub fn scaled_to(&self, replicas: u64) -> Option<Object> {
        let replicas = Number::Known(replicas.try_into().ok()?);
        let held = Autoscaler {
            min_replicas: replicas,
            max_replicas: replicas,
            ..Autoscaler::clone(self.autoscaler()?)
        };
        Some(Object::Autoscaler(Arc::new(held)))
    }

    /// A change to a field of the pod spec, for the report.
    pub fn change_of_spec(&self, field: Field, value: impl Into<serde_json::Value>) -> FieldChange {
        FieldChange::new(
            self.workload().id(),
            &self.workload().at_spec(field).field,
            value,
        )
    }

    /// An edited template is a changed one, so it must also roll out over the pods that run.
    pub fn works_with_spec(&self, edit: impl FnOnce(&mut PodSpec)) -> Tried<bool> {
        let mut workload = self.workload().clone();
        edit(&mut workload.spec);
        workload.template_digest = workload.template_digest.map(TemplateDigest::edited);
        let mut cluster = Cow::Borrowed(&*self.participants.cluster);
        for name in self.pods_to_delete() {
            cluster
                .to_mut()
                .remove(Kind::Pod, &workload.namespace, name);
        }
        let cluster = if let Cow::Owned(cluster) = cluster {
            Some(cluster)
        } else {
            None
        };
        self.works(Proposal {
            workload: Some(workload),
            cluster,
            ..Proposal::default()
        })
    }

    /// An ordered StatefulSet waits for a Pending pod for ever, even once its template is mended.
    fn pods_to_delete(&self) -> Vec<&Str> {
        let Workload {
            kind,
            namespace,
            name,
            ..
        } = self.workload();
        let policy = self
            .workload()
            .stateful_set()
            .map(|set| set.pod_management_policy);
        if policy.is_none_or(|policy| policy == PodManagementPolicy::Parallel) {
            return Vec::new();
        }
        self.participants
            .cluster
            .pending
            .of_workload(kind, namespace, name)
            .map(|pending| &pending.pod.name)
            .collect()
    }

    /// Whether the finding is gone after the change, and nothing is worse than before.
    pub fn works(&self, change: Proposal) -> Tried<bool> {
        let project = self.project_with(change.workload, change.objects);
        let cluster = change
            .cluster
            .as_ref()
            .unwrap_or(&self.participants.cluster);
        let settings = change.settings.as_ref().unwrap_or(self.engine.settings);
        let before = self.unchanged()?;
        let hung_before = self.only_an_update_hung.replace(false);
        self.budget.spend(self.cost(cluster))?;
        if !self.shows_the_fault(before) || self.leaves_it_out(&project, cluster, settings, before)
        {
            return Ok(false);
        }
        self.budget.spend(self.cost(cluster))?;
        let after = self.attempt(&project, cluster, settings);
        let mut matcher = FindingMatcher::new(
            Run::of(&before.findings, &before.workloads),
            Run::of(&[], &after.workloads),
        );
        let mut runs = !after.workloads[self.position()].status.is_stuck();
        let mut updates = true;
        for finding in &after.findings {
            let is_its_own = finding.workload == self.finding.workload;
            let remains = is_its_own && finding.rule == self.finding.rule;
            if !matcher.match_and_is_new_fault(finding) && !remains {
                continue;
            }
            if is_its_own && finding.rule == rollout_deadlock::RULE {
                updates = false;
            } else {
                runs = false;
            }
        }
        let works = runs && (updates || self.aim == Aim::Runs);
        self.only_an_update_hung
            .set(if works { hung_before } else { runs });
        Ok(works)
    }

    /// Adds what the trials have shown to the message of the remedy that they led to.
    pub fn worded(&self, remedy: Option<Remedy>) -> Option<Remedy> {
        let less_would_install =
            self.only_an_update_hung.take() && self.finding.explains_missing_replicas;
        let mut remedy = remedy?;
        let is_an_amount = matches!(
            remedy.kind,
            RemedyKind::AddNodes { .. }
                | RemedyKind::PoolLimit
                | RemedyKind::Quota
                | RemedyKind::Replicas
                | RemedyKind::Request
        );
        if less_would_install && is_an_amount {
            remedy.message += ", which leaves room for an update too";
        }
        let edits_template = matches!(
            remedy.kind,
            RemedyKind::PriorityClass
                | RemedyKind::Request
                | RemedyKind::Spread
                | RemedyKind::Toleration
        );
        if edits_template && !self.pods_to_delete().is_empty() {
            let pods = some_of(self.pods_to_delete(), 3);
            remedy.message +=
                &format!("\nthen delete the Pending {pods}, which a StatefulSet does not replace");
        }
        Some(remedy)
    }

    /// The subject's place among the participants.
    fn position(&self) -> WorkloadId {
        WorkloadId::new(self.participants.subject)
    }

    /// With fewer participants than in the check, the fault may not show, and then no change can be said to cure it.
    fn shows_the_fault(&self, attempt: &Attempt) -> bool {
        let is_the_finding =
            |one: &Finding| one.workload == self.finding.workload && one.rule == self.finding.rule;
        attempt.workloads[self.position()].status.is_stuck()
            || attempt.findings.iter().any(is_the_finding)
    }

    fn project_with(&self, workload: Option<Workload>, objects: Vec<Object>) -> Project {
        let mut project = self.participants.project.clone();
        let unit = &mut project.units[0];
        if let Some(edited) = workload {
            unit.workloads[self.position()] = Arc::new(edited);
        }
        let at_maximum = self
            .finding
            .autoscaler_maximum
            .and_then(|most| self.scaled_to(most));
        unit.objects.extend(
            at_maximum
                .into_iter()
                .chain(objects)
                .map(|object| (object, Origin::default())),
        );
        project
    }

    /// The steps that one run of the loop takes, roughly.
    fn cost(&self, cluster: &Cluster) -> usize {
        let nodes = cluster.nodes.all().len();
        let own = self.replicas().min(MOST_PODS) as usize;
        let others: usize = self
            .participants
            .members
            .iter()
            .map(|one| one.placed.len() + 1)
            .sum();
        let objects: usize = self
            .participants
            .project
            .units
            .iter()
            .map(|unit| unit.objects.len())
            .sum();
        4 * (nodes + objects) + cluster.pod_count() / 4 + (own + others) * (40 + nodes / 16)
    }

    fn unchanged(&self) -> Tried<&Attempt> {
        let cluster = &self.participants.cluster;
        if self.unchanged.get().is_none() {
            self.budget.spend(self.cost(cluster))?;
        }
        Ok(self.unchanged.get_or_init(|| {
            self.attempt(
                &self.project_with(None, Vec::new()),
                cluster,
                self.engine.settings,
            )
        }))
    }

    fn attempt(&self, project: &Project, cluster: &Cluster, settings: &Settings) -> Attempt {
        let outcome = Engine {
            settings,
            ..self.engine
        }
        .apply(project, cluster);
        let mut findings = self.engine.findings(&outcome);
        // Switching a rule off hides that replicas get no node, and does not make it harmless.
        findings.retain(|one| {
            one.severity() > Severity::Note
                && (one.explains_missing_replicas || !self.engine.suppression.is_off(&one.rule))
        });
        Attempt {
            workloads: outcome.into_end_state().workloads,
            findings,
        }
    }

    /// Most changes fail. The loop alone shows that, and proving why would cost far more.
    fn leaves_it_out(
        &self,
        project: &Project,
        cluster: &Cluster,
        settings: &Settings,
        before: &Attempt,
    ) -> bool {
        let stuck = before
            .workloads
            .iter()
            .filter(|one| one.status.is_stuck())
            .map(|one| one.id);
        let others: Vec<_> = stuck.filter(|id| *id != self.position()).collect();
        leaves_out(cluster, project, settings, self.position(), &others)
    }
}
