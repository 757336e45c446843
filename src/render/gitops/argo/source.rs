//! One source of an Application, with what the `.argocd-source` files in its folder override.

use crate::render::setting::Setting;
use crate::source::Data;

#[derive(Clone)]
pub struct AppSource<'a> {
    /// As the Application has it. Only this says where the source is.
    pub written: Setting<'a>,
    /// JSON merge patches, of which the later wins.
    pub overrides: Vec<Setting<'a>>,
}

impl<'a> AppSource<'a> {
    /// The setting at a path of plain keys, from the last to write it.
    pub fn get(&self, dotted: &str) -> Setting<'a> {
        let mut layers = self.layers(dotted);
        layers.pop().unwrap_or(self.written.get(dotted))
    }

    /// Each that writes there, for a mapping to which each adds its own keys.
    pub fn layers(&self, dotted: &str) -> Vec<Setting<'a>> {
        std::iter::once(&self.written)
            .chain(&self.overrides)
            .filter(|layer| layer.value.dig(dotted).is_some())
            .map(|layer| layer.get(dotted))
            .collect()
    }

    /// Whether it has settings for this tool. Argo CD drops those that hold only zero values.
    pub fn names(&self, tool: &str) -> bool {
        self.layers(tool).iter().any(says_anything)
    }
}

fn says_anything(setting: &Setting) -> bool {
    match &setting.value.data {
        Data::Bool(flag, _) => *flag,
        Data::Map(_) => setting.entries().iter().any(|(_, it)| says_anything(it)),
        _ => setting.is_set(),
    }
}
