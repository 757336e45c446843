//! The anti-affinity among its own pods that an operator writes from a setting.

use super::path::Path;
use super::scope::Scope;
use super::table::OwnAntiAffinity;
use crate::model::{
    HOSTNAME, Labels, Number, PREFERRED, PodPreference, PodTerm, REQUIRED, Selector, Workload,
};
use crate::source::Field;
use crate::text::Str;

impl OwnAntiAffinity {
    pub(super) fn add_to(&self, workload: &mut Workload, scope: &Scope, own: &Labels) {
        if !matches!(scope.text(&self.enabled).as_str(), "" | "true") {
            return;
        }
        let key = scope.text(&self.topology_key);
        let term = term(own, if key.is_empty() { HOSTNAME.into() } else { key });
        let field = if scope.text(&self.strength) == "required" {
            require(workload, term)
        } else {
            prefer(workload, term)
        };
        let key = scope.field_of(&self.topology_key);
        locate(workload, field, scope.field_of(&self.strength), key);
    }
}

/// `key` is the path of a topology key, each of whose domains takes one pod.
pub fn add_exclusive(workload: &mut Workload, scope: &Scope, own: &Labels, key: &Path) {
    if let Some(place) = scope.place(key) {
        let field = require(workload, term(own, scope.text(key)));
        locate(workload, field, place.field.clone(), place.field);
    }
}

fn term(own: &Labels, topology_key: Str) -> PodTerm {
    PodTerm {
        label_selector: Some(Selector::of_labels(own)),
        topology_key,
        ..PodTerm::default()
    }
}

/// Has findings about the term stand at the settings that made it.
pub fn locate(workload: &mut Workload, term: Field, setting: Field, key: Field) {
    let moved = [(term.clone().key("topologyKey"), key), (term, setting)];
    workload.fields.moved.splice(..0, moved);
}

/// The place in the pod spec of the required term that is added next.
pub fn next_required(workload: &Workload) -> Field {
    let terms = &workload.spec.affinity.pod_anti_affinity.required;
    Field::of("affinity.podAntiAffinity")
        .key(REQUIRED)
        .index(terms.len())
}

/// Returns the term's place in the pod spec.
fn require(workload: &mut Workload, term: PodTerm) -> Field {
    let field = next_required(workload);
    workload.spec.affinity.pod_anti_affinity.required.push(term);
    field
}

fn prefer(workload: &mut Workload, term: PodTerm) -> Field {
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
