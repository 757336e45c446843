//! Flux, after the source of its kustomize-controller and helm-controller.

pub mod kustomization;
pub mod policy;
pub mod release;
pub mod resource_set;
mod source;
mod source_ignore;

use serde_json::json;

use crate::render::kustomize::Edits;
use crate::render::setting::Setting;

/// The patches and images that a Kustomization and a post-renderer have in common. None of them names a file.
fn add_patches(edits: &mut Edits, settings: &Setting) {
    for patch in settings.get("patches").items() {
        edits.append(
            "patches",
            json!({"patch": patch.get("patch").text(), "target": patch.get("target").json()}),
            &patch.at,
        );
    }
    for patch in settings.get("patchesStrategicMerge").items() {
        edits.append(
            "patches",
            json!({"patch": patch.json().to_string()}),
            &patch.at,
        );
    }
    for patch in settings.get("patchesJson6902").items() {
        let operations = patch.get("patch").json().to_string();
        let target = patch.get("target").json();
        edits.append(
            "patches",
            json!({"patch": operations, "target": target}),
            &patch.at,
        );
    }
    for image in settings.get("images").items() {
        let mut fields = image.json();
        // A tag and a digest displace each other.
        if image.get("newTag").is_set() || image.get("digest").is_set() {
            for key in ["newTag", "digest"] {
                fields[key] = image.get(key).spelling().into();
            }
        }
        edits.update("images", fields, &image.at);
    }
}
