//! A CustomResourceDefinition, which matters because a chart may ask whether its API is served.

use serde::Deserialize;

use super::List;
use crate::text::Str;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct CustomResourceDefinition {
    group: Str,
    names: Names,
    versions: List<Version>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct Names {
    kind: Str,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct Version {
    name: Str,
    served: Str,
}

impl CustomResourceDefinition {
    /// As Helm lists them: `group/version` and `group/version/Kind`.
    pub fn api_versions(&self) -> impl Iterator<Item = Str> {
        let served = self
            .versions
            .0
            .iter()
            .filter(|version| version.served == "true");
        let versions = served.map(|version| format!("{}/{}", self.group, version.name));
        versions.flat_map(|version| {
            [
                format!("{version}/{}", self.names.kind).into(),
                version.into(),
            ]
        })
    }
}
