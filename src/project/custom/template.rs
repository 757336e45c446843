//! Puts a pod template together from the places where a custom resource keeps its parts.

use super::path::Path;
use super::scope::{Place, Scope, slot, take, text_value};
use super::table::{PodGroup, SpreadSelector};
use crate::model::Labels;
use crate::source::{Field, Step, Value};

/// What `podFields` looks for.
const POD_FIELDS: [&str; 9] = [
    "nodeSelector",
    "affinity",
    "tolerations",
    "topologySpreadConstraints",
    "priorityClassName",
    "schedulerName",
    "runtimeClassName",
    "resourceClaims",
    "initContainers",
];

#[derive(Default)]
pub struct Template {
    pub value: Value,
    /// Where the resource keeps whatever of the pod spec is not among `moved`.
    pub pod_spec: Field,
    /// Each path in the pod spec with the real one, the later merged first.
    pub moved: Vec<(Field, Field)>,
}

impl Template {
    pub fn of(group: &PodGroup, scope: &Scope) -> Self {
        let mut template = Self::starting(group, scope);
        for path in group.template.iter().skip(1) {
            template.merge_template(scope, path);
        }
        for name in POD_FIELDS {
            let paths: Vec<_> = group.pod_fields.iter().map(|all| all.then(name)).collect();
            template.merge_first_set(Field::of(name), scope, &paths);
        }
        for (usual, paths) in &group.fields {
            template.merge_first_set(usual.field.clone(), scope, paths);
        }
        for path in group.containers.path.iter() {
            if let Some(containers) = scope.place(path) {
                template.merge(Field::of("containers"), containers);
            }
        }
        if !group.verbatim {
            template.drop_unnumbered_ports();
        }
        template
    }

    /// An operator may number a port that has only a name, as Knative does.
    fn drop_unnumbered_ports(&mut self) {
        let containers = Field::of("containers");
        for index in 0..self.get(&containers).map_or(0, |all| all.items().len()) {
            let field = containers.clone().index(index).key("ports");
            let ports = self.get(&field).map_or(&[][..], Value::items);
            if ports.iter().any(|port| port.get("containerPort").is_none()) {
                *self.slot(&field) = Value::default();
            }
        }
    }

    /// The group's first template, with the main container at the head of its list.
    fn starting(group: &PodGroup, scope: &Scope) -> Self {
        let first = group.template.first();
        let pod_spec = match first {
            Some(path) => scope.field_of(path).key("spec"),
            None if scope.start.field.steps().is_empty() => Field::of("spec"),
            None => scope.start.field.clone(),
        };
        let written = first.and_then(|path| scope.get(path));
        let mut template = Self {
            value: written.cloned().unwrap_or_default(),
            pod_spec,
            moved: Vec::new(),
        };
        if let Some(main) = &group.containers.main {
            take(template.slot(&Field::default()), "containers");
            *template.slot(&main_container().key("name")) = text_value(main.clone());
            if let Some(written) = first.and_then(|path| scope.place(&path.then("spec.containers")))
            {
                template.merge(Field::of("containers"), written);
            }
        }
        template
    }

    /// `usual` is a path in the pod spec.
    pub fn get(&self, usual: &Field) -> Option<&Value> {
        let value = self.value.get("spec")?.at(usual);
        value.filter(|value| !value.is_null())
    }

    fn slot(&mut self, usual: &Field) -> &mut Value {
        let field = Field::of("spec").join(usual.steps());
        slot(&mut self.value, field.steps())
    }

    /// Replaces whatever is there.
    pub fn put(&mut self, usual: Field, real: Field, value: Value) {
        *self.slot(&usual) = value;
        self.moved.insert(0, (usual, real));
    }

    fn merge_template(&mut self, scope: &Scope, path: &Path) {
        let labels = scope.get(&path.then("metadata.labels"));
        for label in labels.map_or(&[][..], Value::entries) {
            let field = Field::of("metadata.labels").key(&label.key);
            *slot(&mut self.value, field.steps()) = label.value.clone();
        }
        if let Some(spec) = scope.place(&path.then("spec")) {
            self.merge(Field::default(), spec);
        }
    }

    fn merge_first_set(&mut self, usual: Field, scope: &Scope, paths: &[Path]) {
        if let Some(written) = scope.first_set(paths) {
            self.merge(usual, written);
        } else if let (None, Some(path)) = (self.get(&usual), paths.first()) {
            // A finding that the field is missing stands where it would be written.
            self.moved.push((usual, scope.field_of(path)));
        }
    }

    /// Maps are merged by key and containers by name, tolerations add up, and anything else is replaced.
    fn merge(&mut self, usual: Field, written: Place) {
        let Place { value, field: real } = written;
        let Some(earlier) = self.get(&usual) else {
            return self.put(usual, real, value.clone());
        };
        if !earlier.entries().is_empty() && !value.entries().is_empty() {
            for entry in value.entries() {
                let inner = Place {
                    value: &entry.value,
                    field: real.clone().key(&entry.key),
                };
                self.merge(usual.clone().key(&entry.key), inner);
            }
            return;
        }
        let adds_up = matches!(usual.steps(), [Step::Key(key)]
            if matches!(key.as_str(), "containers" | "initContainers" | "tolerations"));
        if !adds_up || value.text().is_some() {
            return self.put(usual, real, value.clone());
        }
        for (index, item) in value.items().iter().enumerate() {
            let own = usual.clone().index(self.position_for(&usual, index, item));
            let field = real.clone().index(index);
            self.moved.push((own.clone(), field.clone()));
            self.merge(own, Place { value: item, field });
        }
    }

    /// The place of the item's namesake in the list, or the end. A first container with no name is the main one.
    fn position_for(&self, list: &Field, index: usize, item: &Value) -> usize {
        let items = self.get(list).map_or(&[][..], Value::items);
        match item.str_at("name") {
            "" if index == 0 && *list == Field::of("containers") => 0,
            "" => items.len(),
            name => {
                let namesake = items.iter().position(|own| own.str_at("name") == name);
                namesake.unwrap_or(items.len())
            }
        }
    }

    /// Writes the selector of each spread constraint that leaves this to the operator.
    pub fn select_own_pods(&mut self, setting: &SpreadSelector, own: &Labels, shard: Option<&str>) {
        let list = Field::of("topologySpreadConstraints");
        for index in 0..self.get(&list).map_or(0, |all| all.items().len()) {
            let spread = self.slot(&list.clone().index(index));
            let Some(asked) = take(spread, &setting.field) else {
                continue;
            };
            for (key, value) in own.iter() {
                let field = Field::of("labelSelector.matchLabels").key(key);
                *slot(spread, field.steps()) = text_value(value.clone());
            }
            if let Some(label) = shard
                && asked.text() == Some(&setting.per_shard)
            {
                let keys = spread.get("matchLabelKeys");
                let next = keys.map_or(0, |keys| keys.items().len());
                *slot(spread, Field::of("matchLabelKeys").index(next).steps()) = text_value(label);
            }
        }
    }
}

pub fn main_container() -> Field {
    Field::of("containers").index(0)
}
