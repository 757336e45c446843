//! The claims that an operator makes for each of its pods.

use super::labels::Names;
use super::scope::Scope;
use super::table::Claims;
use crate::model::{ClaimTemplate, STORAGE, read};
use crate::source::Field;

impl Claims {
    /// Each template, with where the resource asks for it. Its name is that of its claims, with a placeholder for the
    /// ordinal.
    pub(super) fn templates(&self, group: &Scope, names: &Names) -> Vec<(ClaimTemplate, Field)> {
        let mut templates = Vec::new();
        for scope in group.narrow(self.within.as_ref(), self.each.as_ref()) {
            if scope.meets(&self.when, &self.unless) {
                templates.extend(self.template(&scope, names));
            }
        }
        templates
    }

    fn template(&self, scope: &Scope, names: &Names) -> Option<(ClaimTemplate, Field)> {
        let names = Names {
            id: self.id.as_ref().and_then(|path| scope.get(path)),
            ..*names
        };
        let mut template = ClaimTemplate::default();
        template.metadata.name = self.name.iter().find_map(|name| names.expand(name))?;
        let spec = &mut template.spec;
        if let Some(path) = &self.spec {
            *spec = read(scope.get(path));
        }
        if let Some(class) = self.storage_class_name.as_ref()
            && scope.get(class).is_some()
        {
            spec.storage_class_name = Some(scope.text(class));
        }
        if let Some(size) = &self.size
            && let Ok(size) = scope.text(size).parse()
        {
            spec.resources.requests.set(&STORAGE.into(), size);
        }
        if spec.access_modes.is_empty() {
            spec.access_modes.push("ReadWriteOnce".into());
        }
        Some((template, scope.start.field.clone()))
    }
}
