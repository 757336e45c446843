//! Paged lists and watch streams, as raw JSON.

use std::fmt;
use std::time::Duration;

use anyhow::{Result, anyhow};
use futures_util::{AsyncBufReadExt, Stream};
use kube::api::{ListParams, WatchParams};
use kube::core::Request;
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::time::timeout;

use super::Target;
use crate::model::{Kind, KubeVersion};
use crate::text::printable;

const PAGE: u32 = 500;
const ANSWER_TIMEOUT: Duration = Duration::from_secs(60);
/// How often a list starts over after the server has dropped the version that its pages come from.
const RESTARTS: usize = 3;

pub struct Resource {
    pub kind: Kind,
    pub plural: &'static str,
}

/// All that is listed and watched, in the order of a snapshot. The chart's ClusterRole grants exactly these.
pub static RESOURCES: &[Resource] = &[
    Resource {
        kind: Kind::Node,
        plural: "nodes",
    },
    Resource {
        kind: Kind::NodePool,
        plural: "nodepools",
    },
    Resource {
        kind: Kind::Namespace,
        plural: "namespaces",
    },
    Resource {
        kind: Kind::LimitRange,
        plural: "limitranges",
    },
    Resource {
        kind: Kind::ResourceQuota,
        plural: "resourcequotas",
    },
    Resource {
        kind: Kind::PriorityClass,
        plural: "priorityclasses",
    },
    Resource {
        kind: Kind::RuntimeClass,
        plural: "runtimeclasses",
    },
    Resource {
        kind: Kind::StorageClass,
        plural: "storageclasses",
    },
    Resource {
        kind: Kind::CSINode,
        plural: "csinodes",
    },
    Resource {
        kind: Kind::DeviceClass,
        plural: "deviceclasses",
    },
    Resource {
        kind: Kind::PersistentVolume,
        plural: "persistentvolumes",
    },
    Resource {
        kind: Kind::PersistentVolumeClaim,
        plural: "persistentvolumeclaims",
    },
    Resource {
        kind: Kind::PodDisruptionBudget,
        plural: "poddisruptionbudgets",
    },
    Resource {
        kind: Kind::HorizontalPodAutoscaler,
        plural: "horizontalpodautoscalers",
    },
    Resource {
        kind: Kind::Deployment,
        plural: "deployments",
    },
    Resource {
        kind: Kind::ReplicaSet,
        plural: "replicasets",
    },
    Resource {
        kind: Kind::StatefulSet,
        plural: "statefulsets",
    },
    Resource {
        kind: Kind::DaemonSet,
        plural: "daemonsets",
    },
    Resource {
        kind: Kind::Job,
        plural: "jobs",
    },
    Resource {
        kind: Kind::Pod,
        plural: "pods",
    },
];

impl Resource {
    /// Only some clusters serve it.
    pub fn is_optional(&self) -> bool {
        matches!(self.kind, Kind::NodePool | Kind::DeviceClass)
    }

    /// Finished pods hold nothing, and on a busy cluster they outnumber the rest.
    fn field_selector(&self) -> Option<String> {
        (self.kind == Kind::Pod).then(|| "status.phase!=Succeeded,status.phase!=Failed".into())
    }

    fn request(&self, api_version: &str) -> Request {
        let root = if api_version.contains('/') {
            "apis"
        } else {
            "api"
        };
        Request::new(format!("/{root}/{api_version}/{}", self.plural))
    }
}

pub enum Failure {
    Forbidden(String),
    NotServed,
    /// The server no longer has the version that was asked for.
    Expired,
    Other(String),
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Forbidden(why) | Self::Other(why) => f.write_str(why),
            Self::NotServed => f.write_str("the server does not serve them"),
            Self::Expired => {
                f.write_str("the server no longer has the version that was being read")
            }
        }
    }
}

impl Failure {
    pub fn of_status(code: u16, message: &str) -> Self {
        let message = printable(message).chars().take(400).collect();
        match code {
            401 => Self::Other("the server refused the credentials (401 Unauthorized)".into()),
            403 => Self::Forbidden(message),
            404 => Self::NotServed,
            410 => Self::Expired,
            _ => Self::Other(format!("{message} (HTTP {code})")),
        }
    }

    /// Only the innermost cause says anything: the outer ones name layers of the client.
    pub fn caused_by(error: impl Into<anyhow::Error>) -> Self {
        Self::Other(printable(&error.into().root_cause().to_string()).into_owned())
    }

    fn unreadable(error: serde_json::Error) -> Self {
        Self::Other(format!("the answer is not that of an API server: {error}"))
    }
}

impl From<kube::Error> for Failure {
    fn from(error: kube::Error) -> Self {
        match error {
            kube::Error::Api(status) => Self::of_status(status.code, &status.message),
            kube::Error::Auth(error) => Self::Other(printable(&error.to_string()).into_owned()),
            error => Self::caused_by(error),
        }
    }
}

impl From<anyhow::Error> for Failure {
    fn from(error: anyhow::Error) -> Self {
        Self::Other(printable(&format!("{error:#}")).into_owned())
    }
}

pub struct Listing<T> {
    pub items: Vec<T>,
    pub api_version: String,
    pub resource_version: String,
}

#[derive(Deserialize)]
struct Page<'a> {
    metadata: PageMetadata,
    #[serde(borrow)]
    items: Option<Vec<&'a RawValue>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PageMetadata {
    resource_version: String,
    r#continue: Option<String>,
}

#[derive(Clone)]
pub struct Api {
    client: kube::Client,
    server: String,
}

impl Api {
    /// Sends nothing yet, so it succeeds while the server is down.
    pub async fn connect(target: &Target) -> Result<Self> {
        let config = target.config().await?;
        let server = config
            .cluster_url
            .to_string()
            .trim_end_matches('/')
            .to_owned();
        let client = kube::Client::try_from(config)
            .map_err(|error| anyhow!("cannot connect to {server}: {error}"))?;
        Ok(Self { client, server })
    }

    pub fn server(&self) -> &str {
        &self.server
    }

    /// `None` where the server does not say, which leaves the version to the kubelets.
    pub(super) async fn version(&self) -> Option<KubeVersion> {
        answer(self.client.apiserver_version())
            .await
            .ok()?
            .git_version
            .parse()
            .ok()
    }

    /// Each item is converted, given its `apiVersion`, as its page arrives.
    pub(super) async fn list<T>(
        &self,
        resource: &Resource,
        convert: impl Fn(&Resource, &str, &RawValue) -> Result<T>,
    ) -> Result<Listing<T>, Failure> {
        let api_version = self.api_version(resource).await?;
        let mut params = ListParams {
            limit: Some(PAGE),
            field_selector: resource.field_selector(),
            ..ListParams::default()
        };
        let (mut items, mut restarts) = (Vec::new(), 0);
        loop {
            let request = resource
                .request(&api_version)
                .list(&params)
                .map_err(Failure::caused_by)?;
            let text = match answer(self.client.request_text(request)).await {
                Err(Failure::Expired) if restarts < RESTARTS => {
                    (items, params.continue_token, restarts) = (Vec::new(), None, restarts + 1);
                    continue;
                }
                text => text?,
            };
            let page: Page = serde_json::from_str(&text).map_err(Failure::unreadable)?;
            for item in page.items.unwrap_or_default() {
                items.push(convert(resource, &api_version, item)?);
            }
            params.continue_token = page.metadata.r#continue.filter(|token| !token.is_empty());
            if params.continue_token.is_none() {
                return Ok(Listing {
                    items,
                    api_version,
                    resource_version: page.metadata.resource_version,
                });
            }
        }
    }

    /// The events after `resource_version`, one a line, until the server ends the stream after `seconds`.
    pub(super) async fn watch(
        &self,
        resource: &Resource,
        api_version: &str,
        resource_version: &str,
        seconds: u32,
    ) -> Result<impl Stream<Item = std::io::Result<String>> + use<>, Failure> {
        let params = WatchParams {
            timeout: Some(seconds),
            field_selector: resource.field_selector(),
            ..WatchParams::default()
        };
        let request = resource
            .request(api_version)
            .watch(&params, resource_version)
            .map_err(Failure::caused_by)?;
        Ok(answer(self.client.request_stream(request)).await?.lines())
    }

    /// Discovery is open to all, so a kind that is not installed is never mistaken for one that is forbidden.
    async fn api_version(&self, resource: &Resource) -> Result<String, Failure> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Group {
            preferred_version: Version,
        }
        #[derive(Deserialize)]
        struct Version {
            version: String,
        }
        let group = resource.kind.group();
        if !resource.is_optional() {
            return Ok(if group.is_empty() {
                "v1".into()
            } else {
                format!("{group}/v1")
            });
        }
        let request = http::Request::get(format!("/apis/{group}"))
            .body(Vec::new())
            .map_err(Failure::caused_by)?;
        let text = answer(self.client.request_text(request)).await?;
        let found: Group = serde_json::from_str(&text).map_err(Failure::unreadable)?;
        Ok(format!("{group}/{}", found.preferred_version.version))
    }
}

async fn answer<T>(request: impl Future<Output = kube::Result<T>>) -> Result<T, Failure> {
    let silent = |_| {
        Failure::Other(format!(
            "no answer within {} seconds",
            ANSWER_TIMEOUT.as_secs()
        ))
    };
    Ok(timeout(ANSWER_TIMEOUT, request).await.map_err(silent)??)
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn the_chart_grants_exactly_what_is_listed() {
        let chart = std::fs::read_to_string("deploy/chart/templates/rbac.yaml").unwrap();
        let rules = chart
            .split_once("\nrules:")
            .unwrap()
            .1
            .split_once("---")
            .unwrap()
            .0;
        let mut granted = BTreeSet::new();
        for rule in serde_yaml::from_str::<Vec<serde_json::Value>>(rules).unwrap() {
            for plural in rule["resources"].as_array().unwrap() {
                granted.insert(
                    [&rule["apiGroups"][0], plural].map(|name| name.as_str().unwrap().to_owned()),
                );
            }
        }
        assert_eq!(
            granted,
            RESOURCES
                .iter()
                .map(|one| [one.kind.group(), one.plural].map(str::to_owned))
                .collect()
        );
    }
}
