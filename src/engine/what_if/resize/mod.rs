//! How small a pool can be: which of its nodes can go, or how few of another type will do.
//!
//! An answer is a sequence of drains that the loop has run. Another sequence may do better, unless a bound says not.

mod bound;
mod drains;
mod replace;
mod shrink;

use std::borrow::Cow;
use std::sync::Arc;

use anyhow::Result;

use self::drains::Drains;
use super::selection::select;
use super::{Answer, WhatIf, every_workload};
use crate::cluster::Cluster;
use crate::diagnostic::Finding;
use crate::model::{Object, Selector};
use crate::outcome::{Event, simulate};
use crate::simulation::{Growth, Settings};
use crate::text::Str;

pub struct Resize<'a> {
    pub on: &'a Selector,
    /// With a type, all the nodes are replaced. Without, as many go as can.
    pub instance_type: Option<&'a str>,
}

#[derive(Default)]
pub struct Resized {
    pub selector: String,
    pub instance_type: Option<Str>,
    /// How many nodes the selector matches.
    pub nodes: usize,
    /// How many nodes will do in their place. `None` where no number of the new type does.
    pub needed: Option<usize>,
    /// A bound shows that fewer cannot do.
    pub is_fewest: bool,
    /// The nodes that join first.
    pub added: Vec<NewNode>,
    /// In the order of their drains.
    pub drained: Vec<Str>,
    pub kept: Vec<KeptNode>,
}

pub struct NewNode {
    pub name: Str,
    pub like: Str,
}

pub struct KeptNode {
    pub name: Str,
    /// The workload that keeps it: "Deployment shop/web", and `Deployment/shop/web`.
    pub title: String,
    pub workload: String,
    pub reason: String,
}

impl WhatIf<'_> {
    /// `cluster` is `before` with the other steps taken.
    pub(super) fn resize(
        self,
        before: &Cluster,
        cluster: &Cluster,
        resize: Resize,
        answer: &mut Answer,
    ) -> Result<Vec<Finding>> {
        let selected = select(&cluster.nodes, resize.on)?;

        // The question is how many nodes are needed, so no autoscaler may add one.
        let settings = &Settings {
            growth: Growth::Fixed,
            pools: Vec::new(),
            explain: false,
            ..self.engine.settings.clone()
        };
        let mut cluster = cluster.clone();
        let catalog = Arc::make_mut(&mut cluster.catalog);
        catalog.pools.clear();
        catalog.node_groups = Default::default();
        let mut manifests = self.manifests.cloned();
        for unit in manifests.iter_mut().flat_map(|project| &mut project.units) {
            unit.objects
                .retain(|(object, _)| !matches!(object, Object::Pool(_)));
        }
        let mut what_if = WhatIf {
            manifests: manifests.as_ref(),
            ..self
        };
        what_if.engine.settings = settings;

        let mut start = what_if
            .as_it_is(&cluster, every_workload(&cluster))
            .into_end_state();
        start.add_nodes();
        let drains = Drains::new(what_if.engine, &start);
        let mut resized = Resized {
            selector: resize.on.to_string(),
            instance_type: resize.instance_type.map(Str::from),
            nodes: selected.len(),
            ..Resized::default()
        };
        let mut findings = Vec::new();
        let done = match resize.instance_type {
            None => shrink::shrink(drains, &selected, &mut resized),
            Some(instance_type) => replace::replace(
                drains,
                &selected,
                instance_type,
                &mut resized,
                &mut findings,
            )?,
        };

        let settings = &Settings {
            explain: self.engine.settings.explain,
            ..settings.clone()
        };
        let events = [Event::Apply(Cow::Borrowed(&*start.project))];
        let end = simulate(Cow::Borrowed(&done.cluster), events, settings).into_end_state();
        answer.plan = end.plan(before);
        answer.workloads = end.workloads;
        answer.cluster = end.cluster.into_owned();
        answer.details.downtime.extend(done.downtime);
        answer.details.resized = Some(resized);
        Ok(findings)
    }
}
