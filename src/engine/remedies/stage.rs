//! Runs one finding's workload through the engine again with something changed, and says whether that is a cure.

use std::borrow::Cow;
use std::cell::{Cell, OnceCell};
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::cast::TrialScope;
use super::search::{Budget, Tried};
use super::{Aim, Diagnosis};
use crate::cluster::Cluster;
use crate::diagnostic::{FieldChange, Finding, Gravity, Remedy, RemedyKind, Rule, Severity};
use crate::engine::Engine;
use crate::lint::rules::rollout_deadlock;
use crate::model::{
    Autoscaler, Kind, Number, Object, PodManagementPolicy, PodSpec, TemplateDigest, Workload,
};
use crate::project::Project;
use crate::simulation::{self, AssumedGrowth, Directory, Order, Placement, Simulation, World};
use crate::source::{Field, Origin};
use crate::text::{Str, some_of};

/// A workload, and a rule. All the reasons that replicas get no node count as one, which has no rule.
type Fault = (Option<String>, Option<Rule>);

/// What a trial changes.
#[derive(Default)]
pub struct Trial {
    pub workload: Option<Workload>,
    /// Each replaces the object of its name.
    pub objects: Vec<Object>,
    pub cluster: Option<Cluster>,
}

pub struct Stage<'a> {
    pub finding: &'a Finding,
    pub placement: &'a Placement,
    pub cast: TrialScope<'a>,
    pub engine: Engine<'a>,
    aim: Aim,
    budget: &'a Budget,
    /// The faults with nothing changed. They are looked for only once some trial needs them.
    faults: OnceCell<FxHashMap<Fault, Gravity>>,
    /// In the last trial that failed, the workload ran and only its next update hung.
    only_an_update_hung: Cell<bool>,
}

impl<'a> Stage<'a> {
    pub fn new(
        engine: Engine<'a>,
        diagnosis: Diagnosis<'a>,
        placement: &'a Placement,
        finding: &'a Finding,
        budget: &'a Budget,
    ) -> Tried<Option<Self>> {
        budget.spend(4 * diagnosis.placements.len())?;
        let Some(cast) = TrialScope::around(placement, diagnosis) else {
            return Ok(None);
        };
        // Nobody plans an update for the hour of the highest load.
        let aim = if finding.autoscaler_maximum.is_some() {
            Aim::Runs
        } else {
            diagnosis.aim
        };
        let (faults, only_an_update_hung) = Default::default();
        Ok(Some(Self {
            finding,
            placement,
            cast,
            engine,
            aim,
            budget,
            faults,
            only_an_update_hung,
        }))
    }

    pub fn workload(&self) -> &'a Workload {
        &self.placement.workload
    }

    /// How many replicas must run.
    pub fn replicas(&self) -> u64 {
        self.finding
            .autoscaler_maximum
            .unwrap_or(self.placement.replicas)
    }

    pub fn autoscaler(&self) -> Option<&Arc<Autoscaler>> {
        let workload = self.workload();
        let written =
            self.cast.project.units[0]
                .objects
                .iter()
                .find_map(|(object, _)| match object {
                    Object::Autoscaler(one) if one.scales(workload) => Some(one),
                    _ => None,
                });
        written.or_else(|| self.cast.cluster.catalog.autoscaler_of(workload))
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
        let mut cluster = Cow::Borrowed(&*self.cast.cluster);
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
        self.works(Trial {
            workload: Some(workload),
            cluster,
            ..Trial::default()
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
        self.cast
            .cluster
            .pending
            .of_workload(kind, namespace, name)
            .map(|pending| &pending.pod.name)
            .collect()
    }

    /// Whether the finding is gone after the change, and nothing is worse than before.
    pub fn works(&self, trial: Trial) -> Tried<bool> {
        let project = self.project_with(trial.workload, trial.objects);
        let cluster = trial.cluster.as_ref().unwrap_or(&self.cast.cluster);
        let before = self.faults_before()?;
        self.budget.spend(self.cost(cluster))?;
        let hung_before = self.only_an_update_hung.replace(false);
        if !before.keys().any(|fault| self.is_to_be_cured(fault))
            || self.is_left_out(&project, cluster, before)
        {
            return Ok(false);
        }
        self.budget.spend(self.cost(cluster))?;
        let mut faults = self.faults(&project, cluster);
        faults.retain(|fault, gravity| {
            self.is_to_be_cured(fault)
                || before
                    .get(fault)
                    .is_none_or(|then| gravity.is_worse_than(*then))
        });
        let update_hangs = faults
            .remove(&(self.finding.workload.clone(), Some(rollout_deadlock::RULE)))
            .is_some()
            && self.aim == Aim::RunsAndUpdates;
        let works = faults.is_empty() && !update_hangs;
        self.only_an_update_hung.set(if works {
            hung_before
        } else {
            faults.is_empty()
        });
        Ok(works)
    }

    /// Adds what the trials have shown to the message of the remedy that they led to.
    pub fn worded(&self, remedy: Option<Remedy>) -> Option<Remedy> {
        let less_would_install = self.only_an_update_hung.take() && self.finding.strands;
        let mut remedy = remedy?;
        let is_an_amount = matches!(
            remedy.kind,
            RemedyKind::AddNodes { .. }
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

    fn is_to_be_cured(&self, (workload, rule): &Fault) -> bool {
        *workload == self.finding.workload
            && (rule.is_none() || rule.as_ref() == Some(&self.finding.rule))
    }

    fn project_with(&self, workload: Option<Workload>, objects: Vec<Object>) -> Project {
        let mut units = self.cast.project.units.clone();
        let own = units[0]
            .workloads
            .iter_mut()
            .find(|own| Arc::ptr_eq(own, &self.placement.workload));
        if let (Some(own), Some(edited)) = (own, workload) {
            *own = Arc::new(edited);
        }
        let at_maximum = self
            .finding
            .autoscaler_maximum
            .and_then(|most| self.scaled_to(most));
        units[0].objects.extend(
            at_maximum
                .into_iter()
                .chain(objects)
                .map(|object| (object, Origin::default())),
        );
        Project {
            units,
            incomplete: self.cast.project.incomplete,
            ..Project::default()
        }
    }

    /// The steps that one run of the loop takes, roughly.
    fn cost(&self, cluster: &Cluster) -> usize {
        let nodes = cluster.nodes.all().len();
        let own = usize::try_from(self.replicas().min(simulation::MOST_PODS)).unwrap_or(usize::MAX);
        let pods = own
            + self
                .cast
                .members
                .iter()
                .map(|member| member.placed.len() + 1)
                .sum::<usize>();
        let objects: usize = self
            .cast
            .project
            .units
            .iter()
            .map(|unit| unit.objects.len())
            .sum();
        4 * (nodes + objects) + cluster.pod_count() / 4 + pods * (40 + nodes / 16)
    }

    fn faults_before(&self) -> Tried<&FxHashMap<Fault, Gravity>> {
        if self.faults.get().is_none() {
            self.budget.spend(self.cost(&self.cast.cluster))?;
        }
        Ok(self
            .faults
            .get_or_init(|| self.faults(&self.project_with(None, Vec::new()), &self.cast.cluster)))
    }

    fn faults(&self, project: &Project, cluster: &Cluster) -> FxHashMap<Fault, Gravity> {
        let mut findings = self.engine.analyse(project, Some(cluster)).findings;
        findings.retain(|one| {
            one.severity() > Severity::Note
                && (one.strands || !self.engine.suppression.is_off(&one.rule))
        });
        findings.sort_by_key(|finding| finding.severity());
        let fault = |one: &Finding| {
            (
                one.workload.clone(),
                if one.strands {
                    None
                } else {
                    Some(one.rule.clone())
                },
            )
        };
        findings
            .iter()
            .map(|finding| (fault(finding), finding.gravity()))
            .collect()
    }

    /// Most trials fail. The loop alone shows that, and proving why would cost far more.
    fn is_left_out(
        &self,
        project: &Project,
        cluster: &Cluster,
        before: &FxHashMap<Fault, Gravity>,
    ) -> bool {
        let world = World::new(project, cluster, self.engine.settings);
        let (workloads, applies) = simulation::apply(&world);
        let directory = Directory::new(cluster, &workloads, &applies);
        let (context, all) = (
            world.unit(0),
            simulation::WorkloadIds::new(0..workloads.len()),
        );
        let is_ailing =
            |id: &simulation::WorkloadId| std::ptr::eq(self.cast.members[*id], self.placement);
        let was_stranded = |id: &simulation::WorkloadId| {
            before.contains_key(&(Some(workloads[*id].workload.id()), None))
        };
        let doomed: Vec<_> = all
            .clone()
            .filter(|id| !is_ailing(id) && was_stranded(id))
            .collect();
        let order = Order::of(context, &directory, all.clone(), &doomed);
        let simulation = Simulation::of(context, &directory, all.clone(), order);
        all.filter(is_ailing).any(|id| {
            let may_wait = workloads[id].workload.is_batch()
                || workloads[id].can_grow(context, AssumedGrowth::Known);
            !simulation.state.is_complete(id) && !may_wait
        })
    }
}
