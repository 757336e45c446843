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
    ApplyMethod, Basis, LastApplied, Match, ReplicasSource, RunningController, TemplateDigest,
    Workload,
};

impl Project {
    /// Makes each workload what the API server stores once it is applied to this cluster.
    pub fn merge_with(&mut self, cluster: &Cluster) {
        // By address, so that alternatives go on sharing a workload. The original is kept so that no address is reused.
        let mut done = FxHashMap::<_, (Arc<Workload>, Arc<Workload>)>::default();
        for workload in self.units.iter_mut().flat_map(|unit| &mut unit.workloads) {
            if let Some((_, stored)) = done.get(&Arc::as_ptr(workload)) {
                *workload = stored.clone();
            } else if let Some(controller) = cluster.controller_of(workload)
                && let Cow::Owned(stored) = merged(workload, controller)
            {
                let stored = Arc::new(stored);
                let written = std::mem::replace(workload, stored.clone());
                done.insert(Arc::as_ptr(&written), (written, stored));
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
        workload.to_mut().replicas = running.replicas;
    }
    for pointer in &written.apply.ignored {
        ignored::keep(workload.to_mut(), running, pointer);
    }
    workload
}

/// Most controllers run just as they were written, and the manifest then needs no copy.
fn has_more_to_say(controller: &RunningController, workload: &Workload) -> bool {
    match &controller.last_applied {
        Some(last) => {
            last.template.is_some()
                || last.basis == Basis::Ownership && workload.template_digest != Some(last.digest)
                || resets_replicas(last, workload)
        }
        None => workload.apply.base.is_some(),
    }
}

fn resets_replicas(last: &LastApplied, workload: &Workload) -> bool {
    last.has_replicas && workload.replicas_source == ReplicasSource::Absent
}

fn merge(workload: &mut Workload, controller: &RunningController) {
    let running = &controller.workload;
    let Some(last) = &controller.last_applied else {
        return merge_with_base(workload, running);
    };
    if resets_replicas(last, workload) {
        workload.replicas_source = ReplicasSource::Written;
    }
    let Some(template) = &last.template else {
        return doubt_owned_lists(workload, running, last);
    };
    let is_same = |digest: Option<TemplateDigest>| match (workload.template_digest, digest) {
        (Some(new), Some(old)) => new.is_same_as(old),
        _ => Match::Unknown,
    };
    let as_last_time = match last.basis {
        Basis::Intact | Basis::Ownership => is_same(Some(last.digest)),
        Basis::Unverified => is_same(Some(last.digest)).min(Match::Unknown),
        Basis::Overwritten => Match::No,
    };
    match as_last_time.max(is_same(running.template_digest)) {
        Match::Yes => workload.template_digest = running.template_digest,
        Match::Unknown => workload.template_digest = None,
        Match::No => doubt_owned_lists(workload, running, last),
    }
    let merge = ThreeWay { basis: last.basis };
    merge.labels(
        &mut workload.pod_labels,
        &template.labels,
        &running.pod_labels,
    );
    merge.pod_spec(&mut workload.spec, &template.spec, &running.spec);
}

/// The snapshot may be older than the base, so what only the running template has may have been the deployer's own.
/// Only the tolerations are kept, which cannot count against the workload.
fn merge_with_base(workload: &mut Workload, running: &Workload) {
    let Some(base) = workload.apply.base.clone() else {
        return;
    };
    let merge = ThreeWay {
        basis: Basis::Unverified,
    };
    merge.tolerations(&mut workload.spec, &base.spec, &running.spec);
}

/// A manager owns its tolerations and its node selector whole, with whatever admission added to them.
/// So a manifest that has fewer, and differs in nothing else, may be the very one that was applied.
fn doubt_owned_lists(workload: &mut Workload, running: &Workload, last: &LastApplied) {
    let (new, old) = (&workload.spec, &running.spec);
    let has_fewer_tolerations = old.tolerations.starts_with(&new.tolerations)
        && new.tolerations.is_empty() == old.tolerations.is_empty();
    let mut selector = new.node_selector.iter();
    let has_fewer_labels = selector.all(|(key, value)| old.node_selector.get(key) == Some(value))
        && new.node_selector.is_empty() == old.node_selector.is_empty();
    let differs_only_there = workload
        .template_digest
        .is_some_and(|digest| digest.differs_only_in_atomic_fields(last.digest));
    if last.basis == Basis::Ownership
        && has_fewer_tolerations
        && has_fewer_labels
        && differs_only_there
    {
        workload.template_digest = None;
    }
}
