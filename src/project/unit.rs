//! Modelled documents to units.

use std::hash::BuildHasher;
use std::sync::Arc;

use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::alternatives::{self, Defined, Definition};
use super::document::Modelled;
use super::header::{Header, Reference};
use super::rules::NOT_CHECKED;
use super::{Options, Project, Unit, custom, gang};
use crate::model::{Controller, Object, Tool, Workload};
use crate::render::UnitSource;
use crate::source::Skipped;
use crate::text::Str;

/// Kind, namespace and name.
type Key<'a> = (&'a str, &'a str, &'a str);

fn key(document: &Modelled) -> Key<'_> {
    (
        &document.header.kind,
        &document.header.namespace,
        &document.header.name,
    )
}

fn key_of<'a>(reference: &'a Reference, referrer: &'a Modelled) -> Key<'a> {
    (&reference.0, &referrer.header.namespace, &reference.1)
}

/// A kustomization, a chart or the plain manifests, with its documents.
pub type Root = (UnitSource, Vec<Box<Modelled>>);

/// Adds the unit of roots that go to one cluster, or a unit for each alternative.
pub fn add(project: &mut Project, mut roots: Vec<Root>, options: &Options) {
    drop_repeats_of_applications(&mut roots);
    let source = match &roots[..] {
        [(only, _)] => only.clone(),
        _ => UnitSource {
            cluster: roots.first().and_then(|(source, _)| source.cluster.clone()),
            ..UnitSource::default()
        },
    };
    let is_merged = roots.len() > 1;
    let mut documents = Vec::new();
    let mut places = Vec::new();
    for (index, (root, of_root)) in roots.into_iter().enumerate() {
        // Among other roots, one is applied whole, as a file is.
        let whole = if is_merged {
            root.root
                .map(|folder| Str::from(format!("{}/{index}", folder.display())))
        } else {
            None
        };
        for mut document in of_root {
            project.incomplete |= document
                .findings
                .iter()
                .any(|finding| finding.rule == NOT_CHECKED);
            project.findings.append(&mut document.findings);
            if document.header.is_forced && document.object.is_some() {
                project.forced.insert(document.header.origin.clone());
            }
            let header = &document.header;
            if header.apply.release.is_some() && Controller::of_kind(&header.kind).is_some() {
                let (kind, namespace, name) = key(&document);
                project.listed.push(format!("{kind}/{namespace}/{name}"));
            }
            if let Some(reason) = document.skipped {
                project.skipped.push(skipped(&document, reason));
            }
            if document.bears_on_scheduling() {
                documents.push(*document);
                places.push(whole.clone());
            }
        }
    }
    inherit(&mut documents, options);
    let defined: Vec<_> = documents.iter().map(defined).collect();
    let mut definitions = Vec::with_capacity(documents.len());
    for (position, contested) in alternatives::contested(&defined).into_iter().enumerate() {
        let Header {
            kind, name, origin, ..
        } = &documents[position].header;
        if contested == Some(position) {
            project.contested.push(format!("{kind} {name}"));
        }
        definitions.push(Definition {
            file: places[position].as_deref().unwrap_or(origin.file()),
            contested,
        });
    }
    let mut takeovers = Takeovers::default();
    for set in alternatives::split(&definitions) {
        for positions in without_repeats(set, &documents, &defined) {
            let members: Vec<_> = positions
                .iter()
                .map(|position| &documents[*position])
                .collect();
            let objects = members
                .iter()
                .filter_map(|member| Some((member.object.clone()?, member.header.origin.clone())));
            let mut workloads = takeovers.workloads(&members);
            gang::resolve(&mut workloads, &members);
            project.units.push(Unit {
                source: source.clone(),
                workloads,
                objects: objects.collect(),
                definitions: positions
                    .iter()
                    .map(|position| defined[*position])
                    .collect(),
            });
        }
    }
    for document in documents
        .iter()
        .filter(|document| document.takes_over.is_some())
    {
        if !takeovers.resolved.contains(&key(document)) {
            project
                .skipped
                .push(skipped(document, "with a workloadRef to no known workload"));
        }
    }
}

/// Where an Application's sources give one object twice, Argo CD applies the later.
fn drop_repeats_of_applications(roots: &mut [Root]) {
    let mut seen = FxHashSet::default();
    for (source, documents) in roots.iter_mut().rev() {
        let Some(policy) = source.policy.as_ref().filter(|it| it.tool == Tool::ArgoCd) else {
            continue;
        };
        documents.reverse();
        documents.retain(|document| {
            let header = &document.header;
            let object = FxBuildHasher.hash_one((header.group(), key(document)));
            header.generated || seen.insert((Arc::as_ptr(policy), object))
        });
        documents.reverse();
    }
}

fn skipped(document: &Modelled, reason: &'static str) -> Skipped {
    Skipped {
        path: document.header.origin.file().to_owned(),
        reason,
    }
}

fn defined(document: &Modelled) -> Defined {
    // A generated name is completed by the server, and applications that share a cluster often each define their
    // namespace. So no two such documents define one object.
    let stands_alone =
        document.header.generated || matches!(document.object, Some(Object::Namespace(_)));
    let own_place = if stands_alone {
        Some(&document.header.origin)
    } else {
        None
    };
    Defined {
        object: FxBuildHasher.hash_one((key(document), own_place)),
        content: document.content,
    }
}

/// A workload that is written twice runs once. Its copies are judged apart, so that each file gets its findings.
fn without_repeats(
    set: Vec<usize>,
    documents: &[Modelled],
    defined: &[Defined],
) -> Vec<Vec<usize>> {
    let mut sets = vec![Vec::with_capacity(set.len())];
    let mut seen = FxHashMap::<u64, usize>::default();
    for position in set {
        let mut copy = 0;
        if !documents[position].workloads.is_empty() {
            copy = *seen
                .entry(defined[position].object)
                .and_modify(|count| *count += 1)
                .or_default();
        }
        sets.resize_with(sets.len().max(copy + 1), Vec::new);
        sets[copy].push(position);
    }
    sets
}

/// Models afresh each custom resource that leaves fields to another, as a KafkaNodePool does to its Kafka.
fn inherit(documents: &mut [Modelled], options: &Options) {
    let mut by_key = FxHashMap::<_, Vec<&Modelled>>::default();
    for document in documents
        .iter()
        .filter(|document| document.custom.is_some())
    {
        by_key.entry(key(document)).or_default().push(document);
    }
    let mut remodelled = Vec::new();
    for (position, document) in documents.iter().enumerate() {
        let (header, Some(object)) = (&document.header, &document.custom) else {
            continue;
        };
        let Some(resource) = custom::find(&options.custom_resources, header.group(), &header.kind)
        else {
            continue;
        };
        let Some(reference) = resource.parent_of(object) else {
            continue;
        };
        // Of several alternatives, the nearest in the tree of files is the one that it is applied with.
        let nearness = |parent: &&&Modelled| {
            let pairs = parent
                .header
                .origin
                .file()
                .bytes()
                .zip(header.origin.file().bytes());
            pairs.take_while(|(theirs, own)| theirs == own).count()
        };
        let parent = by_key
            .get(&key_of(&reference, document))
            .and_then(|parents| parents.iter().max_by_key(nearness));
        remodelled.push((
            position,
            resource.inherited_workloads(
                header,
                object,
                parent.and_then(|one| one.custom.as_ref()),
            ),
        ));
    }
    for (position, workloads) in remodelled {
        documents[position].workloads = workloads;
    }
}

/// Counts pods once where one object runs another's template, or was made by another.
#[derive(Default)]
struct Takeovers<'a> {
    resolved: FxHashSet<Key<'a>>,
    /// By the addresses of the two workloads, so that alternatives share the result.
    merged: FxHashMap<[*const Workload; 2], Arc<Workload>>,
}

impl<'a> Takeovers<'a> {
    fn workloads(&mut self, members: &[&'a Modelled]) -> Vec<Arc<Workload>> {
        let refers = |one: &&Modelled| one.takes_over.is_some() || one.owner.is_some();
        if !members.iter().any(refers) {
            let all = members.iter().flat_map(|member| &member.workloads);
            return all.cloned().collect();
        }
        let by_key: FxHashMap<_, _> = members
            .iter()
            .filter_map(|one| Some((key(one), one.workloads.first()?)))
            .collect();
        let taken: FxHashSet<_> = members
            .iter()
            .filter_map(|one| Some(key_of(one.takes_over.as_ref()?, one)))
            .collect();
        let mut workloads = Vec::new();
        for &member in members {
            let is_owned = member
                .owner
                .as_ref()
                .is_some_and(|owner| by_key.contains_key(&key_of(owner, member)));
            match &member.takes_over {
                None if is_owned || taken.contains(&key(member)) => {}
                None => workloads.extend(member.workloads.iter().cloned()),
                Some(reference) => {
                    let Some(lender) = by_key.get(&key_of(reference, member)) else {
                        continue;
                    };
                    self.resolved.insert(key(member));
                    workloads.extend(member.workloads.iter().map(|own| self.merge(own, lender)));
                }
            }
        }
        workloads
    }

    /// Its findings stand at the template, which is in the lender's document.
    fn merge(&mut self, own: &Arc<Workload>, lender: &Arc<Workload>) -> Arc<Workload> {
        let merged = self
            .merged
            .entry([own, lender].map(Arc::as_ptr))
            .or_insert_with(|| {
                let Workload {
                    origin,
                    selector,
                    pod_labels,
                    spec,
                    refused,
                    opaque,
                    fields,
                    ..
                } = Workload::clone(lender);
                let ignored_rules = [own.ignored_rules.as_slice(), &lender.ignored_rules].concat();
                let own = Workload::clone(own);
                Arc::new(Workload {
                    origin,
                    selector,
                    pod_labels,
                    spec,
                    refused,
                    opaque,
                    fields,
                    ignored_rules,
                    ..own
                })
            });
        merged.clone()
    }
}
