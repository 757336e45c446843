//! An apply is a merge. What others put into a running controller stays, and is no reason to roll it.

mod ignored;
mod three_way;

use std::borrow::Cow;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use self::three_way::ThreeWay;
use super::Project;
use crate::cluster::Cluster;
use crate::model::{
    ApplyMethod, Basis, LastApplied, Match, PodSpec, ReplicasSource, RunningController, Workload,
};
use crate::source::Field;

impl Project {
    /// Tells each workload what it is on the revision that the run compares with.
    pub fn set_base(&mut self, base: &Project) {
        // Several definitions of one object leave it open which one runs.
        let mut earlier = FxHashMap::<_, Option<&Arc<Workload>>>::default();
        for workload in base.workloads() {
            let known = earlier.entry(workload.id()).or_insert(Some(workload));
            if known.is_some_and(|it| it.template_digest != workload.template_digest) {
                *known = None;
            }
        }
        self.replace_workloads(|workload| {
            let base = (*earlier.get(&workload.id())?)?;
            let mut workload = workload.clone();
            workload.apply.base = Some(base.clone());
            Some(workload)
        });
    }

    /// Makes each workload what the API server stores once it is applied to this cluster.
    pub fn merge_with(&mut self, cluster: &Cluster) {
        self.replace_workloads(|workload| {
            match merged(workload, cluster.controller_of(workload)?) {
                Cow::Owned(stored) => Some(stored),
                Cow::Borrowed(_) => None,
            }
        });
    }

    fn replace_workloads(&mut self, replacement: impl Fn(&Workload) -> Option<Workload>) {
        // By address, so that alternatives go on sharing a workload. The original is kept so that no address is reused.
        let mut done = FxHashMap::<_, (Arc<Workload>, Arc<Workload>)>::default();
        for workload in self.units.iter_mut().flat_map(|unit| &mut unit.workloads) {
            if let Some((_, new)) = done.get(&Arc::as_ptr(workload)) {
                *workload = new.clone();
            } else if let Some(new) = replacement(workload).map(Arc::new) {
                let old = std::mem::replace(workload, new.clone());
                done.insert(Arc::as_ptr(&old), (old, new));
            }
        }
    }
}

fn merged<'a>(written: &'a Workload, controller: &RunningController) -> Cow<'a, Workload> {
    let running = &controller.workload;
    let mut workload = Cow::Borrowed(written);
    if written.apply.adds_build_metadata() {
        ignored::keep_build_metadata(workload.to_mut(), running);
    }
    if written.apply.method == ApplyMethod::Merge && has_more_to_say(controller, &workload) {
        merge(workload.to_mut(), controller);
    }
    if written.apply.is_suspended() {
        let workload = workload.to_mut();
        workload.replicas = running.replicas;
        workload.template_digest = running.template_digest;
    }
    for pointer in &written.apply.ignored {
        ignored::keep(workload.to_mut(), running, pointer);
    }
    if let Cow::Owned(workload) = &mut workload {
        workload.apply.added = added_fields(written, &workload.spec);
    }
    workload
}

/// The rules about placement that the merged spec has, and the manifest does not.
fn added_fields(workload: &Workload, merged: &PodSpec) -> Vec<Field> {
    let written = &workload.spec;
    let field = |path| workload.fields.pod_spec.clone().then(path);
    let mut added = Vec::new();
    let mut list = |path, before: usize, after: usize| {
        added.extend((before..after).map(|index| field(path).index(index)));
    };
    list(
        "tolerations",
        written.tolerations.len(),
        merged.tolerations.len(),
    );
    list(
        "containers",
        written.containers.len(),
        merged.containers.len(),
    );
    list(
        "initContainers",
        written.init_containers.len(),
        merged.init_containers.len(),
    );
    list(
        "topologySpreadConstraints",
        written.topology_spread_constraints.len(),
        merged.topology_spread_constraints.len(),
    );
    for (key, _) in merged.node_selector.iter() {
        if !written.node_selector.has(key) {
            added.push(field("nodeSelector").key(key));
        }
    }
    let before = &written.affinity;
    let after = &merged.affinity;
    for (path, differs) in [
        (
            "affinity.nodeAffinity",
            before.node_affinity != after.node_affinity,
        ),
        (
            "affinity.podAffinity",
            before.pod_affinity != after.pod_affinity,
        ),
        (
            "affinity.podAntiAffinity",
            before.pod_anti_affinity != after.pod_anti_affinity,
        ),
    ] {
        if differs {
            added.push(field(path));
        }
    }
    added
}

/// Most controllers run just as they were written, and the manifest then needs no copy.
fn has_more_to_say(controller: &RunningController, workload: &Workload) -> bool {
    let differs = workload.template_digest != controller.workload.template_digest;
    match &controller.last_applied {
        Some(last) => differs || resets_replicas(last, workload),
        None => differs && workload.apply.base.is_some(),
    }
}

fn resets_replicas(last: &LastApplied, workload: &Workload) -> bool {
    last.has_replicas && workload.replicas_source == ReplicasSource::Absent
}

fn merge(workload: &mut Workload, controller: &RunningController) {
    let running = &controller.workload;
    match keeps_template(workload, controller) {
        Match::Yes => workload.template_digest = running.template_digest,
        Match::Unknown => workload.template_digest = None,
        Match::No => {}
    }
    let last = controller.last_applied.as_ref();
    if let Some(last) = last {
        if resets_replicas(last, workload) {
            workload.replicas_source = ReplicasSource::Written;
        }
        if let Some(template) = &last.template {
            let merge = ThreeWay { basis: last.basis };
            merge.labels(
                &mut workload.pod_labels,
                &template.labels,
                &running.pod_labels,
            );
            merge.pod_spec(&mut workload.spec, &template.spec, &running.spec);
        }
    }
    if knows_what_was_written(controller) {
        return;
    }
    match workload.apply.base.clone() {
        // The snapshot may be older than the base, so what only the running template has may have been the
        // deployer's own. Only the tolerations are kept, which cannot count against the workload.
        Some(base) => {
            let basis = Basis::Unverified;
            ThreeWay { basis }.tolerations(&mut workload.spec, &base.spec, &running.spec);
        }
        None => {
            let written = &workload.spec.tolerations;
            workload.apply.may_gain_tolerations = last.is_some()
                && !written.is_empty()
                && running.spec.tolerations.starts_with(written);
        }
    }
}

/// Ownership does not show what admission made of a field that the deployer owns.
fn knows_what_was_written(controller: &RunningController) -> bool {
    let last = controller.last_applied.as_ref();
    last.is_some_and(|last| last.basis != Basis::Ownership)
}

/// Whether the apply leaves the running template as it is.
fn keeps_template(workload: &Workload, controller: &RunningController) -> Match {
    let running = &controller.workload;
    let Some((new, live)) = workload.template_digest.zip(running.template_digest) else {
        return Match::Unknown;
    };
    let as_last_time = match &controller.last_applied {
        None => Match::No,
        Some(last) => match last.basis {
            Basis::Intact => new.is_same_as(last.digest),
            Basis::Unverified => new.is_same_as(last.digest).min(Match::Unknown),
            Basis::Overwritten => Match::No,
            Basis::Ownership if may_be_what_was_written(workload, running, last) => Match::Unknown,
            Basis::Ownership => new.is_same_as(last.digest),
        },
    };
    let base = workload.apply.base.as_ref();
    let is_as_on_base = base.is_some_and(|base| base.template_digest == Some(new));
    if is_as_on_base && !knows_what_was_written(controller) {
        return new.is_same_as(live).max(as_last_time).max(Match::Unknown);
    }
    new.is_same_as(live).max(as_last_time)
}

/// A manager owns its tolerations and its node selector whole, with whatever admission added to them.
/// So a manifest that has fewer, and differs in nothing else, may be the very one that was applied.
fn may_be_what_was_written(workload: &Workload, running: &Workload, last: &LastApplied) -> bool {
    let new = &workload.spec;
    let old = last.template.as_ref().map_or(&running.spec, |it| &it.spec);
    let has_fewer_tolerations = old.tolerations.starts_with(&new.tolerations)
        && new.tolerations.is_empty() == old.tolerations.is_empty();
    let mut selector = new.node_selector.iter();
    let has_fewer_labels = selector.all(|(key, value)| old.node_selector.get(key) == Some(value))
        && new.node_selector.is_empty() == old.node_selector.is_empty();
    let differs_only_there = workload
        .template_digest
        .is_some_and(|digest| digest.differs_only_in_atomic_fields(last.digest));
    // The base settles it.
    workload.apply.base.is_none() && has_fewer_tolerations && has_fewer_labels && differs_only_there
}
