//! What a mutating webhook adds to pods, declared by hand.

use serde::Deserialize;

use super::node_pool::quantities;
use super::problem::Problem;
use super::written::Several;
use crate::model::{Container, Injection, Labels, Mutation, Resources, Selector, Toleration};
use crate::source::Field;
use crate::text::Str;

#[derive(Default, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(
    default,
    rename_all = "camelCase",
    deny_unknown_fields,
    expecting = "a mapping of what is added to which pods"
)]
pub struct WrittenInjection {
    namespaces: Several<Str>,
    namespace_selector: Option<String>,
    pod_selector: Option<String>,
    containers: Vec<WrittenContainer>,
    tolerations: Vec<WrittenToleration>,
    node_selector: Labels,
}

#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields, expecting = "a container with a name")]
struct WrittenContainer {
    name: Str,
    #[serde(default)]
    resources: WrittenResources,
}

#[derive(Default, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
struct WrittenResources {
    requests: Labels,
    limits: Labels,
}

#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields, expecting = "a toleration")]
struct WrittenToleration {
    #[serde(default)]
    key: Str,
    operator: Option<TolerationOperator>,
    #[serde(default)]
    value: Str,
    effect: Option<Effect>,
}

#[derive(Debug, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
enum TolerationOperator {
    Equal,
    Exists,
}

#[derive(Debug, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
enum Effect {
    NoSchedule,
    PreferNoSchedule,
    NoExecute,
}

impl WrittenInjection {
    pub fn resolve(self, field: Field) -> Result<Injection, Problem> {
        if self.containers.is_empty()
            && self.tolerations.is_empty()
            && self.node_selector.is_empty()
        {
            return Err(Problem::at(
                field,
                "adds nothing; give it `containers`, `tolerations` or `nodeSelector`",
            ));
        }
        let selector = |key: &str, text: Option<String>| match text {
            Some(text) => text
                .parse::<Selector>()
                .map_err(|cause| Problem::at(field.clone().key(key), cause)),
            None => Ok(Selector::default()),
        };
        let mut mutation = Mutation {
            node_selector: self.node_selector,
            ..Mutation::default()
        };
        for (index, WrittenContainer { name, resources }) in self.containers.into_iter().enumerate()
        {
            let field = field
                .clone()
                .key("containers")
                .index(index)
                .key("resources");
            let requests = quantities(resources.requests, &field.clone().key("requests"))?;
            let limits = quantities(resources.limits, &field.key("limits"))?;
            mutation.containers.push(Container {
                name,
                resources: Resources { requests, limits },
                ..Container::default()
            });
        }
        for WrittenToleration {
            key,
            operator,
            value,
            effect,
        } in self.tolerations
        {
            let operator = operator
                .map(|operator| format!("{operator:?}"))
                .unwrap_or_default()
                .into();
            let effect = effect
                .map(|effect| format!("{effect:?}"))
                .unwrap_or_default()
                .into();
            mutation.tolerations.push(Toleration {
                key,
                operator,
                value,
                effect,
                ..Toleration::default()
            });
        }
        Ok(Injection {
            namespaces: self.namespaces.0,
            namespace_selector: selector("namespaceSelector", self.namespace_selector)?,
            pod_selector: selector("podSelector", self.pod_selector)?,
            mutation,
        })
    }
}
