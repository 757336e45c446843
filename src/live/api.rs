//! Paged lists and watch streams, as raw JSON.

use std::pin::pin;

use anyhow::{Result, anyhow};
use futures_util::{AsyncBufReadExt, AsyncReadExt, Stream, StreamExt};
use kube::api::{ListParams, WatchParams};
use serde::Deserialize;

use serde_json::value::RawValue;

use super::Target;
use super::client::{self, retrying_resets};
use super::failure::Failure;
use super::object::is_old_replica_set;
use super::resources::Resource;
use crate::text::Str;

const PAGE_SIZE: u32 = 500;

#[derive(Clone)]
pub struct Api {
    client: kube::Client,
    server: String,
}

/// Where a list has got to.
pub struct Pages<'a> {
    api: &'a Api,
    resource: &'a Resource,
    params: ListParams,
    is_done: bool,
    /// The present page, which its items borrow.
    text: String,
    /// Where a watch takes over, once the last page is read.
    pub position: Position,
}

/// A point in the history of one kind.
#[derive(Clone)]
pub struct Position {
    pub api_version: String,
    pub resource_version: String,
}

#[derive(Deserialize)]
pub struct Event {
    pub r#type: String,
    pub object: Box<RawValue>,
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
        let client = client::build(config)
            .map_err(|error| anyhow!("cannot connect to {server}: {error}"))?;
        Ok(Self { client, server })
    }

    pub fn server(&self) -> &str {
        &self.server
    }

    /// `None` where the server does not say, which leaves the version to the kubelets.
    pub(super) async fn version(&self) -> Option<Str> {
        let info = retrying_resets(|| self.client.apiserver_version())
            .await
            .ok()?;
        Some(info.git_version.into())
    }

    pub(super) async fn list<'a>(&'a self, resource: &'a Resource) -> Result<Pages<'a>, Failure> {
        Ok(Pages {
            api: self,
            resource,
            params: ListParams {
                limit: Some(PAGE_SIZE),
                field_selector: resource.field_selector(),
                ..ListParams::default()
            },
            is_done: false,
            text: String::new(),
            position: Position {
                api_version: self.api_version(resource).await?,
                resource_version: String::new(),
            },
        })
    }

    /// The events after `position`, until the server ends the stream after `seconds`.
    pub(super) async fn watch(
        &self,
        resource: &Resource,
        position: &Position,
        seconds: u32,
    ) -> Result<impl Stream<Item = Result<Event, Failure>> + use<>, Failure> {
        let params = WatchParams {
            timeout: Some(seconds),
            field_selector: resource.field_selector(),
            ..WatchParams::default()
        };
        let request = resource
            .request(&position.api_version)
            .watch(&params, &position.resource_version)
            .map_err(Failure::caused_by)?;
        let lines = self.client.request_stream(request).await?.lines();
        Ok(lines.map(|line| Event::parse(&line.map_err(Failure::caused_by)?)))
    }

    /// Discovery is open to all, so a kind that is not installed is never mistaken for one that is forbidden.
    async fn api_version(&self, resource: &Resource) -> Result<String, Failure> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct ApiGroup {
            preferred_version: Version,
        }
        #[derive(Deserialize)]
        struct Version {
            version: String,
        }
        let group = resource.kind.group();
        if group.is_empty() {
            return Ok("v1".into());
        }
        if !resource.is_optional() {
            return Ok(format!("{group}/v1"));
        }
        let request = http::Request::get(format!("/apis/{group}")).body(Vec::new());
        let text = self.get(request.map_err(Failure::caused_by)?).await?;
        let found: ApiGroup = serde_json::from_str(&text).map_err(Failure::malformed)?;
        Ok(format!("{group}/{}", found.preferred_version.version))
    }

    /// kube's own `request_text` holds three copies of a page at once.
    async fn get(&self, request: http::Request<Vec<u8>>) -> Result<String, Failure> {
        let attempt = || async {
            let mut body = pin!(self.client.request_stream(request.clone()).await?);
            let mut text = String::new();
            body.read_to_string(&mut text)
                .await
                .map_err(kube::Error::ReadEvents)?;
            Ok(text)
        };
        Ok(retrying_resets(attempt).await?)
    }
}

impl Pages<'_> {
    /// The items of the next page that are worth reading, or `None` after the last.
    pub async fn next(&mut self) -> Result<Option<Vec<&RawValue>>, Failure> {
        #[derive(Deserialize)]
        struct Page<'p> {
            metadata: Metadata,
            #[serde(borrow)]
            items: Option<Vec<&'p RawValue>>,
        }
        #[derive(Default, Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        struct Metadata {
            resource_version: String,
            r#continue: Option<String>,
        }
        if self.is_done {
            return Ok(None);
        }
        let request = self
            .resource
            .request(&self.position.api_version)
            .list(&self.params);
        // The last page goes before the next one comes.
        self.text = String::new();
        self.text = self.api.get(request.map_err(Failure::caused_by)?).await?;
        let page: Page = serde_json::from_str(&self.text).map_err(Failure::malformed)?;
        self.position.resource_version = page.metadata.resource_version;
        self.params.continue_token = page.metadata.r#continue.filter(|token| !token.is_empty());
        self.is_done = self.params.continue_token.is_none();
        let mut items = page.items.unwrap_or_default();
        items.retain(|item| !is_old_replica_set(self.resource, item));
        Ok(Some(items))
    }
}

impl Event {
    fn parse(line: &str) -> Result<Self, Failure> {
        let event: Self = serde_json::from_str(line).map_err(Failure::malformed)?;
        if event.r#type != "ERROR" {
            return Ok(event);
        }
        let status: kube::core::Status =
            serde_json::from_str(event.object.get()).map_err(Failure::malformed)?;
        Err(Failure::of_status(status.code, &status.message))
    }
}
