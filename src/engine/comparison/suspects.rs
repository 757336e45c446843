//! The changed lines that may have brought a finding about, so that a reviewer meets it in the diff.

use rustc_hash::{FxHashMap, FxHashSet};

use super::difference::{Difference, differences};
use super::{Change, FindingMatcher, file_of};
use crate::diagnostic::{Diagnostic, Finding, Needs};
use crate::model::{Object, Workload};
use crate::project::Project;
use crate::source::{At, Field, Origin, Step};

const MOST_SHOWN: usize = 3;
/// The fields of a pod spec that the scheduler's filters read. Of a container, they read only its resources and ports.
const OF_A_POD: &str = "nodeSelector affinity tolerations topologySpreadConstraints resources containers \
    initContainers volumes nodeName priorityClassName runtimeClassName schedulerName hostNetwork os";
const OF_A_CONTROLLER: &str =
    "spec.strategy spec.updateStrategy spec.volumeClaimTemplates spec.template.metadata.labels";

/// An object that differs in something that bears on scheduling.
struct Suspect {
    origin: Origin,
    differences: Vec<Difference>,
}

pub struct Suspects<'a> {
    change: &'a Change<'a>,
    workloads: Vec<Suspect>,
    /// Their positions, by id and origin.
    positions: FxHashMap<(String, Origin), usize>,
    new_workloads: FxHashSet<&'a Origin>,
    pools: Vec<Suspect>,
    other_objects: Vec<Suspect>,
    /// Something changed that has no line to point at.
    has_unseen_cause: bool,
}

impl<'a> Suspects<'a> {
    pub fn of(change: &'a Change, matcher: &FindingMatcher) -> Self {
        let mut suspects = Self {
            change,
            workloads: Vec::new(),
            positions: FxHashMap::default(),
            new_workloads: FxHashSet::default(),
            pools: Vec::new(),
            other_objects: Vec::new(),
            has_unseen_cause: change.cluster_changed,
        };
        for workload in change.project.workloads() {
            let origin = workload.origin.clone();
            let differences = match matcher.predecessor(workload) {
                Some(old) if old.origin.has_same_text(&origin) => continue,
                Some(old) => scheduling_differences(old, workload),
                None => {
                    suspects.new_workloads.insert(&workload.origin);
                    vec![addition()]
                }
            };
            let key = (workload.id(), origin.clone());
            if !differences.is_empty() && !suspects.positions.contains_key(&key) {
                suspects.positions.insert(key, suspects.workloads.len());
                suspects.workloads.push(Suspect {
                    origin,
                    differences,
                });
            }
        }
        suspects.add_objects();
        suspects
    }

    fn add_objects(&mut self) {
        let mut earlier = FxHashMap::<_, Vec<_>>::default();
        for (_, origin) in objects(&self.change.earlier.project) {
            earlier.entry(name_of(origin)).or_default().push(origin);
        }
        for (object, origin) in objects(self.change.project) {
            let namesakes = earlier.entry(name_of(origin)).or_default();
            let file = file_of(origin, self.change.folder);
            let same_file = namesakes
                .iter()
                .position(|old| file_of(old, &self.change.earlier.folder) == file);
            let differences = match same_file.or(namesakes.len().checked_sub(1)) {
                Some(index) => differences(
                    &namesakes.remove(index).value(),
                    &origin.value(),
                    &Field::default(),
                ),
                None => vec![addition()],
            };
            let list = if matches!(object, Object::Pool(_)) {
                &mut self.pools
            } else {
                &mut self.other_objects
            };
            if !differences.is_empty() {
                list.push(Suspect {
                    origin: origin.clone(),
                    differences,
                });
            }
        }
        self.has_unseen_cause |= earlier.values().any(|removed| !removed.is_empty());
    }

    /// Moves the finding to the changed line where only one object can be the cause. Otherwise it names the lines.
    pub fn point_at(&self, finding: &Finding, diagnostic: &mut Diagnostic) {
        // A rule that needs no cluster finds fault with the very field that was changed.
        if finding.rule.needs == Needs::Manifests || self.new_workloads.contains(&finding.at.origin)
        {
            return;
        }
        let suspects = self.for_finding(finding);
        let mut lines = suspects.iter().flat_map(|one| {
            one.differences
                .iter()
                .map(move |difference| (one, difference))
        });
        let is_at_the_finding = |(suspect, difference): (&&Suspect, &Difference)| {
            let changed = difference.field.steps();
            let own = finding.at.field.steps();
            suspect.origin == finding.at.origin
                && (changed.starts_with(own) || own.starts_with(changed))
        };
        if lines.clone().any(is_at_the_finding) {
            return;
        }
        let revision = self.change.revision;
        let first = lines
            .clone()
            .next()
            .filter(|(_, difference)| !difference.is_removal);
        if let Some((suspect, difference)) = first
            && suspects.len() == 1
            && !self.has_unseen_cause
        {
            diagnostic.move_to(&suspect.at(difference), "the change runs into this");
            lines.next();
        }
        for (suspect, difference) in lines.take(MOST_SHOWN) {
            let label = match difference.is_removal {
                true => format!(
                    "something was removed from {} since {revision}",
                    difference.field
                ),
                false => format!("changed since {revision}"),
            };
            diagnostic.relate(&suspect.at(difference), label);
        }
        if self.change.cluster_changed {
            let remark =
                format!("the snapshot or the declared pools have changed since {revision}");
            diagnostic.help = Some(
                diagnostic
                    .help
                    .iter()
                    .chain([&remark])
                    .cloned()
                    .collect::<Vec<_>>()
                    .join("\n"),
            );
        }
    }

    /// The workload itself and the pools; failing those, other objects, and workloads that may crowd it out.
    fn for_finding(&self, finding: &Finding) -> Vec<&Suspect> {
        let own = finding
            .workload
            .clone()
            .and_then(|id| self.positions.get(&(id, finding.at.origin.clone())));
        let mut suspects: Vec<_> = own
            .map(|position| &self.workloads[*position])
            .into_iter()
            .collect();
        suspects.extend(&self.pools);
        if suspects.is_empty() {
            suspects.extend(self.other_objects.iter().take(MOST_SHOWN));
            if !finding.is_permanent {
                suspects.extend(self.workloads.iter().take(MOST_SHOWN));
            }
        }
        suspects
    }
}

impl Suspect {
    fn at(&self, difference: &Difference) -> At {
        self.origin.at(difference.field.clone())
    }
}

fn addition() -> Difference {
    Difference {
        field: Field::of("metadata.name"),
        is_removal: false,
    }
}

fn scheduling_differences(old: &Workload, new: &Workload) -> Vec<Difference> {
    let before = old.origin.value();
    let after = new.origin.value();
    let mut found = Vec::new();
    if old.replicas != new.replicas {
        found.extend(differences(&before, &after, &new.fields.replicas));
    }
    for name in OF_A_POD.split_whitespace() {
        let field = new.at_spec(Field::of(name)).field;
        let mut changed = differences(&before, &after, &field);
        if name.to_lowercase().ends_with("containers") {
            changed.retain(|one| match one.field.steps().get(field.steps().len() + 1) {
                Some(Step::Key(key)) => key == "resources" || key == "ports",
                _ => true,
            });
        }
        found.extend(changed);
    }
    for name in OF_A_CONTROLLER.split_whitespace() {
        found.extend(differences(&before, &after, &Field::of(name)));
    }
    found
}

/// Alternatives share objects, and each is listed once. A Service only sways a score.
fn objects(project: &Project) -> impl Iterator<Item = &(Object, Origin)> {
    let mut seen = FxHashSet::default();
    let all = project.units.iter().flat_map(|unit| &unit.objects);
    all.filter(move |(object, origin)| !matches!(object, Object::Service(_)) && seen.insert(origin))
}

fn name_of(origin: &Origin) -> [String; 3] {
    let value = origin.value();
    ["kind", "metadata.namespace", "metadata.name"].map(|field| value.str_at(field).into())
}
