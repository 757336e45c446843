//! One group of like pods of a custom resource.

use super::anti_affinity;
use super::labels::{self, Names};
use super::scope::Scope;
use super::table::PodGroup;
use super::template::Template;
use crate::diagnostic::{Assumption, Finding};
use crate::model::{
    Controller, Gang, GangSource, Labels, Lifecycle, Number, OperatorSpec, Workload, read,
};
use crate::project::header::ignored_rules;
use crate::project::validate;
use crate::source::Value;
use crate::text::Str;

impl PodGroup {
    /// `common` holds what all groups of the resource have in common.
    pub(super) fn workloads(
        &self,
        common: &Workload,
        object: &Value,
        findings: &mut Vec<Finding>,
    ) -> Vec<Workload> {
        let mut workloads = Vec::new();
        for scope in Scope::of_object(object).narrow(self.within.as_ref(), self.each.as_ref()) {
            if !scope.meets(&self.when, &self.unless) {
                continue;
            }
            let item = self.item_name(&scope);
            let names = Names {
                object,
                name: &common.name,
                item: item.as_ref(),
                id: None,
            };
            let workload = self.workload(common.clone(), &scope, &names, findings);
            match &self.shards {
                Some(shards) => workloads.extend(shards.split(workload, &scope)),
                None => workloads.push(workload),
            }
        }
        workloads
    }

    fn item_name(&self, scope: &Scope) -> Option<Str> {
        match &self.name {
            Some(path) if scope.get(path).is_some() => Some(scope.text(path)),
            _ => scope.position.clone(),
        }
    }

    fn workload(
        &self,
        mut workload: Workload,
        scope: &Scope,
        names: &Names,
        findings: &mut Vec<Finding>,
    ) -> Workload {
        for part in self.part.iter().chain(names.item) {
            workload.name = format!("{}/{part}", workload.name).into();
        }
        workload.lifecycle = self.lifecycle();
        let mut operator = OperatorSpec {
            added_labels: self.added_labels(names),
            unseen: self.unseen(scope),
            ..workload.operator().cloned().unwrap_or_default()
        };
        for claims in &self.claims {
            for (template, field) in claims.templates(scope, names) {
                operator.claim_templates.push(template);
                workload.fields.claim_templates.push(field);
            }
        }
        for mut finding in self.set_pod(&mut workload, scope, &operator.added_labels) {
            if let Some(because) = &operator.unseen
                && finding.is_proved()
            {
                finding = finding.assuming(Assumption::Operator(because.clone()));
            }
            findings.push(finding);
        }
        self.set_replicas(&mut workload, scope);
        self.set_labels(&mut workload, scope, &operator.added_labels);
        workload.opaque |= operator.unseen.is_some();
        workload.controller = Controller::Operator(Box::new(operator));
        workload
    }

    fn lifecycle(&self) -> Lifecycle {
        if self.on_demand {
            Lifecycle::Recurring
        } else if self.batch {
            Lifecycle::Once
        } else {
            Lifecycle::LongRunning
        }
    }

    fn added_labels(&self, names: &Names) -> Labels {
        let patterns = self.added_labels.iter();
        patterns
            .filter_map(|(key, pattern)| Some((key.clone(), names.expand(pattern)?)))
            .collect()
    }

    fn unseen(&self, scope: &Scope) -> Option<Str> {
        let unseen = self.unseen.as_ref()?;
        let applies = unseen.when.is_empty() || scope.holds_any(&unseen.when);
        applies.then(|| unseen.because.clone())
    }

    /// Returns what the API server would refuse in the pod.
    fn set_pod(&self, workload: &mut Workload, scope: &Scope, added: &Labels) -> Vec<Finding> {
        let mut template = Template::of(self, scope);
        if let Some(memory) = &self.java_memory {
            memory.add_to(&mut template, scope);
        }
        if let Some(device) = &self.device {
            device.add_to(&mut template, scope);
        }
        if let Some(setting) = &self.spread_selector {
            let shard = self.shards.as_ref().map(|shards| shards.label.as_str());
            template.select_own_pods(setting, added, shard);
        }
        workload.fields.pod_spec = template.pod_spec;
        workload.fields.moved = template.moved;
        workload.set_template(&template.value);
        if self.verbatim {
            workload.set_security_is_whole();
        }
        workload
            .ignored_rules
            .extend(ignored_rules(&template.value));
        let findings = validate::template(&template.value, workload);
        if let Some(defaults) = &self.default_resources
            && let Some(main) = workload.spec.containers.first_mut()
            && !scope.holds_any(&defaults.unless)
        {
            defaults.fill(&mut main.resources);
        }
        findings
    }

    fn set_replicas(&self, workload: &mut Workload, scope: &Scope) {
        let product = self.replicas.iter().try_fold(1_i64, |product, factor| {
            Some(product.saturating_mul(scope.factor(factor)?))
        });
        workload.set_replicas(product.map_or(Number::Unknown, Number::Known));
        if self.needs_all_replicas {
            workload.gang = Some(Gang::new(GangSource::Operator, workload.replicas));
        }
        let mut paths = self.replicas.iter().flat_map(|factor| factor.paths());
        workload.fields.replicas = match paths.next() {
            Some(path) => scope.field_of(path),
            None => scope.start.field.clone(),
        };
    }

    /// Also sets the anti-affinity that the operator writes on its own labels.
    fn set_labels(&self, workload: &mut Workload, scope: &Scope, added: &Labels) {
        let written: Labels = read(self.labels.as_ref().and_then(|path| scope.get(path)));
        for (key, value) in written.iter().chain(added.iter()) {
            workload.pod_labels.insert(key.clone(), value.clone());
        }
        if !added.is_empty() {
            if let Some(key) = &self.exclusive_topology {
                anti_affinity::add_exclusive(workload, scope, added, key);
            }
            if let Some(settings) = &self.anti_affinity {
                settings.add_to(workload, scope, added);
            }
        }
        labels::leave_unlisted_open(workload);
    }
}
