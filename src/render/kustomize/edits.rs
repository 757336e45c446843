//! What Flux or Argo CD changes in a kustomization before it is built.

use serde_json::{Map, Value as Json};

use super::layer::EditedPlaces;
use super::references::is_key;
use crate::render::setting::Setting;
use crate::source::{At, Field};

#[derive(Clone, Default)]
pub struct Edits(Vec<(&'static str, Edit)>);

#[derive(Clone)]
enum Edit {
    Set(Json),
    /// Adds an item to a list, with the place where the item is written.
    Append(Json, At),
    /// Likewise, but in place of the item that has the same `name`. That keeps the fields that this one leaves out.
    Update(Json, At),
    /// Adds an entry to a mapping.
    Insert(String, Json),
}

impl Edits {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Replaces the kustomization's own setting, if this one is given.
    pub fn set(&mut self, key: &'static str, setting: &Setting) {
        if setting.is_set() {
            self.0.push((key, Edit::Set(setting.spelling().into())));
        }
    }

    pub fn append(&mut self, key: &'static str, item: Json, at: &At) {
        self.0.push((key, Edit::Append(item, at.clone())));
    }

    pub fn update(&mut self, key: &'static str, item: Json, at: &At) {
        self.0.push((key, Edit::Update(item, at.clone())));
    }

    pub fn append_all(&mut self, key: &'static str, list: &Setting) {
        for item in list.items() {
            self.append(key, item.json(), &item.at);
        }
    }

    pub fn insert_all(&mut self, key: &'static str, mapping: Map<String, Json>) {
        for (name, value) in mapping {
            self.0.push((key, Edit::Insert(name, value)));
        }
    }

    /// The text of the edited kustomization.
    pub(super) fn applied_to(&self, settings: Json) -> (String, EditedPlaces) {
        let mut settings = if let Json::Object(settings) = settings {
            settings
        } else {
            Map::new()
        };
        let mut places = EditedPlaces::default();
        for (key, edit) in &self.0 {
            // kustomize reads its keys in any case.
            let spelt = settings.keys().find(|own| is_key(own, key)).cloned();
            let old = spelt.and_then(|spelt| settings.remove(&spelt));
            let new = match edit {
                Edit::Set(value) => value.clone(),
                Edit::Append(item, at) | Edit::Update(item, at) => {
                    let mut items = if let Some(Json::Array(items)) = old {
                        items
                    } else {
                        Vec::new()
                    };
                    let namesake = items.iter().position(|own| own["name"] == item["name"]);
                    let index = match (edit, namesake) {
                        (Edit::Update(..), Some(index)) => index,
                        _ => items.len(),
                    };
                    places.insert(Field::of(key).index(index), at.clone());
                    match (items.get_mut(index), item) {
                        (Some(Json::Object(fields)), Json::Object(new)) => {
                            fields.extend(new.clone())
                        }
                        _ => items.push(item.clone()),
                    }
                    items.into()
                }
                Edit::Insert(name, value) => {
                    let mut entries = if let Some(Json::Object(entries)) = old {
                        entries
                    } else {
                        Map::new()
                    };
                    entries.insert(name.clone(), value.clone());
                    entries.into()
                }
            };
            settings.insert((*key).into(), new);
        }
        (Json::Object(settings).to_string(), places)
    }
}
