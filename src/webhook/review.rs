//! AdmissionReview v1, as it comes and as it is answered.

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::model::{List, nullable};
use crate::text::Str;

const API_VERSION: &str = "admission.k8s.io/v1";
const KIND: &str = "AdmissionReview";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Review {
    api_version: String,
    kind: String,
    request: Request,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Request {
    pub uid: String,
    pub operation: Operation,
    #[serde(default)]
    pub namespace: Str,
    #[serde(default)]
    pub sub_resource: Str,
    #[serde(default, deserialize_with = "nullable")]
    pub user_info: User,
    #[serde(default, deserialize_with = "nullable")]
    pub dry_run: bool,
    pub object: Option<Box<RawValue>>,
    pub old_object: Option<Box<RawValue>>,
    #[serde(skip)]
    pub header: Header,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Operation {
    Create,
    Update,
    Delete,
    Connect,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct User {
    pub username: Str,
}

/// What is read of the object before it is worth modelling.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Header {
    pub kind: Str,
    #[serde(deserialize_with = "nullable")]
    pub metadata: Metadata,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Metadata {
    pub name: Str,
    pub owner_references: List<Owner>,
    pub deletion_timestamp: Str,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Owner {
    #[serde(deserialize_with = "nullable")]
    pub controller: bool,
}

impl Request {
    pub fn parse(body: &[u8]) -> Result<Self> {
        let Review {
            api_version,
            kind,
            mut request,
        } = serde_json::from_slice(body)?;
        ensure!(
            api_version == API_VERSION && kind == KIND,
            "only {KIND} of {API_VERSION} is served"
        );
        ensure!(!request.uid.is_empty(), "request.uid is empty");
        if matches!(request.operation, Operation::Create | Operation::Update) {
            let object = request
                .object
                .as_ref()
                .context("request.object is missing")?;
            // An object without a readable header is admitted with a warning.
            request.header = serde_json::from_str(object.get()).unwrap_or_default();
        }
        Ok(request)
    }
}

pub fn response(uid: &str, denial: Option<&str>, warnings: &[String]) -> Value {
    let mut response = json!({"uid": uid, "allowed": denial.is_none()});
    if let Some(message) = denial {
        response["status"] =
            json!({"status": "Failure", "code": 403, "reason": "Forbidden", "message": message});
    }
    if !warnings.is_empty() {
        response["warnings"] = warnings.into();
    }
    json!({"apiVersion": API_VERSION, "kind": KIND, "response": response})
}
