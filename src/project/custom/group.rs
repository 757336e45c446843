//! One group of like pods of a custom resource.

use super::labels;
use super::path::Path;
use super::scope::{Scope, slot};
use super::table::{Containers, Factor, OwnAntiAffinity, PodGroup};
use crate::diagnostic::Finding;
use crate::model::{
    Controller, HOSTNAME, Labels, Lifecycle, Number, PREFERRED, PodPreference, PodTerm, REQUIRED,
    Selector, Workload, read,
};
use crate::project::header::ignored_rules;
use crate::project::validate;
use crate::source::{Field, Value};
use crate::text::Str;

impl PodGroup {
    pub(super) fn applies_to(&self, scope: &Scope) -> bool {
        self.when
            .all()
            .iter()
            .all(|condition| scope.holds(condition))
            && !self
                .unless
                .all()
                .iter()
                .any(|condition| scope.holds(condition))
    }

    /// `workload` holds what all groups of the resource have in common.
    pub(super) fn workloads(
        &self,
        mut workload: Workload,
        object: &Scope,
        scope: &Scope,
        findings: &mut Vec<Finding>,
    ) -> Vec<Workload> {
        let item_name = self
            .name
            .as_ref()
            .and_then(|path| scope.get(path))
            .map(|name| read::<Str>(Some(name)));
        let item_name = item_name.as_ref().or(scope.position.as_ref());
        let mut added = Labels::default();
        for (key, pattern) in &self.added_labels {
            if let Some(value) = labels::expand(pattern, object, &workload.name, item_name) {
                added.insert(key.clone(), value);
            }
        }
        for part in self.part.iter().chain(item_name) {
            workload.name = format!("{}/{part}", workload.name).into();
        }
        workload.lifecycle = if self.batch {
            Lifecycle::Once
        } else {
            Lifecycle::Lasting
        };
        workload.controller = Controller::Operator {
            suspended: workload.is_suspended(),
            needs_all_replicas: self.needs_all_replicas,
        };
        self.set_pod(&mut workload, scope, findings);
        self.set_replicas(&mut workload, scope);
        let written: Labels = read(self.labels.as_ref().and_then(|path| scope.get(path)));
        for (key, value) in written.iter().chain(added.iter()) {
            workload.pod_labels.insert(key.clone(), value.clone());
        }
        self.add_own_anti_affinity(&mut workload, scope, Selector::of_labels(&added));
        labels::leave_unlisted_open(&mut workload);
        match &self.shards {
            Some(shards) => shards.split(workload, scope),
            None => vec![workload],
        }
    }

    fn set_pod(&self, workload: &mut Workload, scope: &Scope, findings: &mut Vec<Finding>) {
        let written = self.template.as_ref().and_then(|path| scope.get(path));
        let mut template = written.cloned().unwrap_or_default();
        workload.fields.pod_spec = match &self.template {
            Some(path) => scope.field_of(path).key("spec"),
            None if scope.position.is_some() => scope.field.clone(),
            None => Field::of("spec"),
        };
        for (Path(usual), real) in &self.fields {
            workload
                .fields
                .moved
                .push((usual.clone(), scope.field_of(real)));
            if let Some(value) = scope.get(real) {
                *slot(&mut template, Field::of("spec").join(usual.steps()).steps()) = value.clone();
            }
        }
        if let Some(containers) = &self.containers {
            containers.merge_into(&mut template, workload, scope);
        }
        workload.set_template(&template);
        workload.ignored_rules.extend(ignored_rules(&template));
        findings.extend(validate::template(&template, workload));
    }

    fn set_replicas(&self, workload: &mut Workload, scope: &Scope) {
        let factors = self.replicas.all();
        let product = factors.iter().try_fold(1_i64, |product, factor| {
            Some(product.saturating_mul(scope.factor(factor)?))
        });
        workload.set_replicas(product.map_or(Number::Unknown, Number::Known));
        let first = factors.iter().find_map(Factor::path);
        workload.fields.replicas =
            first.map_or_else(|| scope.field.clone(), |path| scope.field_of(path));
    }

    fn add_own_anti_affinity(&self, workload: &mut Workload, scope: &Scope, own_pods: Selector) {
        if own_pods.0.is_empty() {
            return;
        }
        let term = |topology_key| PodTerm {
            label_selector: Some(own_pods.clone()),
            topology_key,
            ..PodTerm::default()
        };
        if let Some(path) = &self.exclusive_topology
            && scope.get(path).is_some()
        {
            let field = require_apart(workload, term(scope.text(path)));
            let real = scope.field_of(path);
            workload.fields.moved.splice(
                ..0,
                [
                    (field.clone().key("topologyKey"), real.clone()),
                    (field, real),
                ],
            );
        }
        let Some(OwnAntiAffinity {
            enabled,
            strength,
            topology_key,
        }) = &self.anti_affinity
        else {
            return;
        };
        if !matches!(scope.text(enabled).as_str(), "" | "true") {
            return;
        }
        let key = scope.text(topology_key);
        let term = term(if key.is_empty() { HOSTNAME.into() } else { key });
        let field = if scope.text(strength) == "required" {
            require_apart(workload, term)
        } else {
            prefer_apart(workload, term)
        };
        let key = (
            field.clone().key("topologyKey"),
            scope.field_of(topology_key),
        );
        workload
            .fields
            .moved
            .splice(..0, [key, (field, scope.field_of(strength))]);
    }
}

/// Returns the term's place in the pod spec.
fn require_apart(workload: &mut Workload, term: PodTerm) -> Field {
    let terms = &mut workload.spec.affinity.pod_anti_affinity.required;
    terms.push(term);
    Field::of("affinity.podAntiAffinity")
        .key(REQUIRED)
        .index(terms.len() - 1)
}

fn prefer_apart(workload: &mut Workload, term: PodTerm) -> Field {
    let terms = &mut workload.spec.affinity.pod_anti_affinity.preferred;
    terms.push(PodPreference {
        weight: Number::Known(100),
        pod_affinity_term: term,
    });
    Field::of("affinity.podAntiAffinity")
        .key(PREFERRED)
        .index(terms.len() - 1)
        .key("podAffinityTerm")
}

impl Containers {
    /// As a strategic merge does: the main container takes each amount of its namesake, and the others are added.
    fn merge_into(&self, template: &mut Value, workload: &mut Workload, scope: &Scope) {
        let mut count = 1;
        for (index, container) in scope
            .get(&self.path)
            .map_or(&[][..], Value::items)
            .iter()
            .enumerate()
        {
            let real = scope.field_of(&self.path).index(index);
            let mut put = |usual: Field, real: Field, value: &Value| {
                *slot(template, Field::of("spec").join(usual.steps()).steps()) = value.clone();
                workload.fields.moved.insert(0, (usual, real));
            };
            if self.main != container.str_at("name") {
                put(Field::of("containers").index(count), real, container);
                count += 1;
                continue;
            }
            for list in ["resources.requests", "resources.limits"] {
                for amount in container.dig(list).map_or(&[][..], Value::entries) {
                    let within = |container: Field| container.then(list).key(&amount.key);
                    put(
                        within(Field::of("containers").index(0)),
                        within(real.clone()),
                        &amount.value,
                    );
                }
            }
        }
    }
}
