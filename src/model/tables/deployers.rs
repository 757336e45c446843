//! Who writes a running controller, from `rules/tables/deployers.yaml`.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;
use serde::Deserialize;

use super::pattern::{self, Patterns};
use crate::text::Str;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Tables {
    field_managers: Patterns,
    undoes: FxHashMap<Str, Patterns>,
    added_variables: Patterns,
    added_annotations: Patterns,
}

static TABLES: LazyLock<Tables> =
    LazyLock::new(|| pattern::read(include_str!("../../../rules/tables/deployers.yaml")));

pub fn is_deployer(manager: &str) -> bool {
    TABLES.field_managers.contain(manager)
}

pub fn undoes(deployer: &str, manager: &str) -> bool {
    let undone = TABLES.undoes.get(deployer);
    undone.is_some_and(|managers| managers.contain(manager))
}

pub fn is_added_variable(name: &str) -> bool {
    TABLES.added_variables.contain(name)
}

pub fn is_added_annotation(key: &str) -> bool {
    TABLES.added_annotations.contain(key)
}
