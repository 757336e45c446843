//! Node groups, read from where users define them: a Terraform plan or state, or an eksctl file.
//!
//! Such files hold secrets. Only what makes a [`Pool`] is kept of them, and no error quotes them.

mod aks;
mod eks;
pub mod eksctl;
mod gke;
mod resource;
pub mod terraform;

use std::collections::BTreeMap;
use std::sync::Arc;

use super::Cluster;
use crate::model::tables::Cloud;
use crate::model::{
    NO_EXECUTE, NO_SCHEDULE, Operator, PREFER_NO_SCHEDULE, Pool, Requirement, Taint, ValueSet,
};
use crate::source::file::File;
use crate::source::{At, Field, Origin};
use crate::text::{Str, is_placeholder};

/// Stands for a value that is unknown until apply, or sensitive. It is a placeholder, so no proof rests on it.
const UNKNOWN: &str = "${unknown}";

#[derive(Clone, Default)]
pub struct NodeGroups {
    pub by_name: BTreeMap<Str, NodeGroup>,
    /// The cluster also gets nodes in a way that was not read, such as from Fargate or auto-provisioning.
    pub are_incomplete: bool,
    /// A plan or a state was read.
    pub has_terraform: bool,
}

#[derive(Clone)]
pub struct NodeGroup {
    /// A group that a plan destroys may have no nodes.
    pub pool: Arc<Pool>,
    /// The group before a plan is applied.
    pub before: Option<Arc<Pool>>,
    pub at: At,
}

impl Cluster {
    /// The cluster of which only the config's pools are known. Pools that are all set apart are not the whole of one.
    pub fn with_only(mut self, declared: &[Arc<Pool>]) -> Option<Self> {
        if declared
            .iter()
            .all(|pool| pool.taints.iter().any(Taint::blocks))
        {
            return None;
        }
        Arc::make_mut(&mut self.catalog).node_groups.are_incomplete = true;
        Some(self)
    }
}

impl NodeGroups {
    fn insert(&mut self, pool: Pool, before: Option<Pool>, at: At) {
        let group = NodeGroup {
            pool: Arc::new(pool),
            before: before.map(Arc::new),
            at,
        };
        self.by_name.insert(group.pool.name.clone(), group);
    }
}

/// A place in the file that shows these words, and nothing else of it.
pub fn place(file: &str, line: usize, words: &str) -> At {
    let start = line.saturating_sub(1);
    let file = Arc::new(File::new(file, "\n".repeat(start) + words));
    Origin::spot(&file, start..start + words.len()).at(Field::default())
}

/// A group that the cloud manages, and whose name it puts in the label `key`.
fn managed_group(cloud: Cloud, key: &str, name: &str, title: &str) -> Pool {
    let mut pool = Pool {
        name: if is_placeholder(name) { title } else { name }.into(),
        managed_by: Some(cloud),
        ..Pool::default()
    };
    pool.set_label(key, name);
    pool
}

impl Pool {
    fn set_label(&mut self, key: &str, value: &str) {
        self.set_label_to_one_of(key, [value]);
    }

    /// With no values, or an unknown one, the label may be anything.
    fn set_label_to_one_of(&mut self, key: &str, values: impl IntoIterator<Item: AsRef<str>>) {
        let values = values.into_iter().map(|value| Str::from(value.as_ref()));
        let requirement = Requirement::new(key, Operator::In, values);
        if !requirement.values.is_empty() {
            self.require(&requirement);
        }
    }

    fn set_label_if(&mut self, is_set: bool, key: &str, value: &str) {
        if is_set {
            self.set_label(key, value);
        } else {
            self.labels.entry(key.into()).or_insert(ValueSet::absent());
        }
    }

    pub fn allow_any_label(&mut self) {
        self.set_label(UNKNOWN, UNKNOWN);
    }

    /// The effect may be spelt as Kubernetes does or as the clouds do. A taint with an unknown one proves nothing.
    fn add_taint(&mut self, key: &str, value: &str, effect: &str) {
        let spelt = effect.replace('_', "");
        let mut effects = [NO_SCHEDULE, PREFER_NO_SCHEDULE, NO_EXECUTE].into_iter();
        if let Some(effect) = effects.find(|one| one.eq_ignore_ascii_case(&spelt)) {
            let taint = Taint::new(key, value, effect);
            if !self.taints.contains(&taint) {
                self.taints.push(taint);
            }
        }
    }
}
