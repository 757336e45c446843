//! Tells whether two pod templates are the same, without keeping either.
//!
//! The digest leaves out what the API server fills in, so a manifest and the object stored from it have the same one.
//! Snapshots store it: a change to how it is computed is a new version of their format.

use std::fmt;
use std::hash::Hasher;
use std::str::FromStr;

use fnv::FnvHasher;
use serde::{Deserialize, Serialize};

use super::{CPU, Match, Quantity};
use crate::source::{Data, Value};
use crate::text::is_placeholder;

/// On a controller in a snapshot, whose template is cut to what bears on scheduling.
pub const TEMPLATE_DIGEST: &str = "afflint/template-digest";

/// Stands in a render for a value that cannot be known, such as one that differs each time.
pub const UNKNOWN: &str = "${unknown}";

/// A field manager owns each of these whole, so `managedFields` does not show what admission added to them.
const ATOMIC_FIELDS: [&str; 2] = ["tolerations", "nodeSelector"];

#[derive(Clone, Copy, Debug, Default, Eq, Deserialize, Serialize)]
#[serde(try_from = "String", into = "String")]
pub struct TemplateDigest {
    labels_and_spec: u64,
    annotations: u64,
    annotation_count: usize,
    /// How many strings look like placeholders. Most are shell or `$(VAR)` references, which the cluster stores too.
    placeholders: usize,
    /// The spec without its `ATOMIC_FIELDS`. Zero in a snapshot's `TEMPLATE_DIGEST`.
    rest_of_spec: u64,
    /// What `labels_and_spec` is made of. No snapshot keeps these, nor the field below.
    labels: u64,
    spec: u64,
    has_unknown_annotation: bool,
}

impl PartialEq for TemplateDigest {
    fn eq(&self, other: &Self) -> bool {
        self.labels_and_spec == other.labels_and_spec && self.annotations == other.annotations
    }
}

impl TemplateDigest {
    pub fn of(template: &Value) -> Self {
        let absent = Value::default();
        let part = |path| template.dig(path).unwrap_or(&absent);
        let host_network = matches!(part("spec.hostNetwork").data, Data::Bool(true, _));
        let mut walk = Walk {
            host_network,
            placeholders: 0,
            atomic_fields: 0,
        };
        let (labels, _) = walk.strings(part("metadata.labels"));
        let (annotations, annotation_count) = walk.strings(part("metadata.annotations"));
        let spec = walk.value("", "spec", part("spec")).unwrap_or(0);
        let unknown_annotations = part("metadata.annotations")
            .entries()
            .iter()
            .filter(|entry| {
                entry
                    .value
                    .text()
                    .is_some_and(|text| text.contains(UNKNOWN))
            })
            .count();
        Self {
            labels_and_spec: chain(labels, spec),
            annotations,
            annotation_count,
            placeholders: walk.placeholders.saturating_sub(unknown_annotations),
            rest_of_spec: chain(labels, spec.wrapping_sub(walk.atomic_fields)),
            labels,
            spec,
            has_unknown_annotation: unknown_annotations > 0,
        }
    }

    /// That of the template after an edit to its spec, which no running template has.
    pub fn edited(self) -> Self {
        Self {
            labels_and_spec: chain(self.labels_and_spec, 1),
            rest_of_spec: chain(self.rest_of_spec, 1),
            spec: chain(self.spec, 1),
            placeholders: 0,
            ..self
        }
    }

    /// That of a manifest's template with another value for one of its labels.
    pub fn relabelled(self, key: &str, old: &str, new: &str) -> Self {
        let labels = self
            .labels
            .wrapping_sub(chain(hash(key), hash(old)))
            .wrapping_add(chain(hash(key), hash(new)));
        Self {
            labels,
            labels_and_spec: chain(labels, self.spec),
            ..self
        }
    }

    /// Whether applying this template leaves the running one as it is.
    pub fn is_same_as(self, running: Self) -> Match {
        if self == running {
            return Match::Yes;
        }
        let may_be_filled_in = self.placeholders > running.placeholders;
        // Tools such as Reloader annotate a running template, and an apply keeps what it did not write.
        let may_be_annotated = self.labels_and_spec == running.labels_and_spec
            && (self.annotation_count < running.annotation_count || self.has_unknown_annotation);
        if may_be_filled_in || may_be_annotated {
            Match::Unknown
        } else {
            Match::No
        }
    }

    pub fn differs_only_in_atomic_fields(self, other: Self) -> bool {
        self != other
            && self.rest_of_spec == other.rest_of_spec
            && self.annotations == other.annotations
    }
}

/// As `TEMPLATE_DIGEST` holds it.
impl fmt::Display for TemplateDigest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{:x}-{:x}-{:x}-{:x}",
            self.labels_and_spec, self.annotations, self.annotation_count, self.placeholders
        )
    }
}

/// As `LAST_APPLIED` holds it.
impl From<TemplateDigest> for String {
    fn from(digest: TemplateDigest) -> Self {
        format!("{digest}-{:x}", digest.rest_of_spec)
    }
}

impl TryFrom<String> for TemplateDigest {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl FromStr for TemplateDigest {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parts: Result<Vec<u64>, _> = text
            .split('-')
            .map(|part| u64::from_str_radix(part, 16))
            .collect();
        let Ok([labels_and_spec, annotations, count, placeholders, rest @ ..]) = parts.as_deref()
        else {
            return Err(format!("{text:?} is not a template digest"));
        };
        Ok(Self {
            labels_and_spec: *labels_and_spec,
            annotations: *annotations,
            annotation_count: *count as usize,
            placeholders: *placeholders as usize,
            rest_of_spec: rest.first().copied().unwrap_or(0),
            ..Self::default()
        })
    }
}

/// The labels and annotations that controllers and `kubectl rollout restart` add to a template.
const ADDED_KEYS: [&str; 6] = [
    "pod-template-hash",
    "controller-uid",
    "job-name",
    "batch.kubernetes.io/controller-uid",
    "batch.kubernetes.io/job-name",
    "kubectl.kubernetes.io/restartedAt",
];

/// Whether the API server stores the same template with this field as without it.
fn is_default(parent: &str, key: &str, text: &str) -> bool {
    match (parent, key) {
        _ if text.is_empty() => true,
        ("spec", "restartPolicy") => text == "Always",
        (_, "terminationGracePeriodSeconds") => parent == "spec" && text == "30",
        (_, "dnsPolicy") => text == "ClusterFirst",
        (_, "schedulerName") => text == "default-scheduler",
        (_, "terminationMessagePath") => text == "/dev/termination-log",
        (_, "terminationMessagePolicy") => text == "File",
        (_, "protocol") => text == "TCP",
        (_, "timeoutSeconds" | "successThreshold") => matches!(text, "0" | "1"),
        (_, "periodSeconds") => matches!(text, "0" | "10"),
        (_, "failureThreshold") => matches!(text, "0" | "3"),
        (_, "initialDelaySeconds" | "hostPort" | "partition" | "lun") => text == "0",
        (_, "hostNetwork" | "hostPID" | "hostIPC" | "stdin" | "stdinOnce" | "tty" | "readOnly") => {
            text == "false"
        }
        ("fileKeyRef", "optional") => text == "false",
        ("httpGet", "scheme") => text == "HTTP",
        ("httpGet", "path") => text == "/",
        ("fieldRef", "apiVersion") => text == "v1",
        (_, "divisor") => text == "0",
        (_, "defaultMode") => text == "420",
        (_, "expirationSeconds") => text == "3600",
        (_, "volumeMode") => text == "Filesystem",
        (_, "iscsiInterface") => text == "default",
        ("rbd", _) => matches!(
            (key, text),
            ("pool", "rbd") | ("user", "admin") | ("keyring", "/etc/ceph/keyring")
        ),
        ("azureDisk", _) => {
            matches!(
                (key, text),
                ("cachingMode", "ReadWrite") | ("fsType", "ext4") | ("kind", "Shared")
            )
        }
        _ => false,
    }
}

fn default_pull_policy(image: &str) -> &'static str {
    let (name, digest) = image.split_once('@').unwrap_or((image, ""));
    let tag = name
        .rsplit_once(':')
        .map(|(_, tag)| tag)
        .filter(|tag| !tag.contains('/'));
    if tag == Some("latest") || tag.is_none() && digest.is_empty() {
        "Always"
    } else {
        "IfNotPresent"
    }
}

struct Walk {
    host_network: bool,
    placeholders: usize,
    /// Their share of the spec's sum.
    atomic_fields: u64,
}

impl Walk {
    /// `None` where the value is as good as absent. The items of a list count as values of the list's key.
    fn value(&mut self, parent: &str, key: &str, value: &Value) -> Option<u64> {
        match &value.data {
            Data::Null => None,
            Data::List(items) if items.is_empty() => None,
            Data::List(items) => Some(items.iter().fold(1, |sum, item| {
                chain(sum, self.value(parent, key, item).unwrap_or(0))
            })),
            Data::Map(_) if matches!(key, "nodeSelector" | "matchLabels") => {
                let (sum, count) = self.strings(value);
                (count > 0).then_some(sum)
            }
            Data::Map(_) => self.map(key, value),
            Data::Text(text) => self.scalar(parent, key, text),
            Data::Bool(flag, _) => self.scalar(parent, key, if *flag { "true" } else { "false" }),
            Data::Int(number, _) => self.scalar(parent, key, &number.to_string()),
            Data::Float(number, _) => self.scalar(parent, key, &number.to_string()),
        }
    }

    fn scalar(&mut self, parent: &str, key: &str, text: &str) -> Option<u64> {
        if is_default(parent, key, text) {
            return None;
        }
        self.placeholders += usize::from(is_placeholder(text));
        let is_quantity = matches!(parent, "requests" | "limits" | "overhead")
            || matches!(key, "sizeLimit" | "divisor");
        if is_quantity && let Ok(quantity) = text.parse::<Quantity>() {
            // The API server rounds every resource up to thousandths, which is how cpu is counted.
            return Some(chain(2, quantity.units(CPU).unsigned_abs()));
        }
        Some(hash(text))
    }

    /// The entries are summed, so that their order does not matter.
    fn map(&mut self, name: &str, map: &Value) -> Option<u64> {
        // An empty selector matches everything, and an absent one nothing.
        let mut sum = matches!(name, "labelSelector" | "namespaceSelector").then_some(0_u64);
        for entry in map.entries() {
            let text = entry.value.text().map_or("", |text| text.as_str());
            let key = match entry.key.as_str() {
                "imagePullPolicy" if text == default_pull_policy(map.str_at("image")) => continue,
                "pullPolicy" if text == default_pull_policy(map.str_at("reference")) => continue,
                "hostPort" if self.host_network => continue,
                "serviceAccount" if !map.str_at("serviceAccountName").is_empty() => continue,
                "serviceAccount" => "serviceAccountName",
                key => key,
            };
            if let Some(value) = self.value(name, key, &entry.value) {
                let field = chain(hash(key), value);
                sum = Some(sum.unwrap_or(0).wrapping_add(field));
                if name == "spec" && ATOMIC_FIELDS.contains(&key) {
                    self.atomic_fields = self.atomic_fields.wrapping_add(field);
                }
            }
        }
        sum
    }

    /// The digest and size of a map whose keys are the user's, and in which an empty value counts.
    fn strings(&mut self, map: &Value) -> (u64, usize) {
        let mut sum = 0_u64;
        let mut count = 0;
        for entry in map.entries() {
            if !entry.value.is_null() && !ADDED_KEYS.contains(&entry.key.as_str()) {
                sum = sum.wrapping_add(chain(
                    hash(&entry.key),
                    self.value("", "", &entry.value).unwrap_or(0),
                ));
                count += 1;
            }
        }
        (sum, count)
    }
}

fn hash(text: &str) -> u64 {
    let mut hasher = FnvHasher::default();
    hasher.write(text.as_bytes());
    hasher.finish()
}

fn chain(first: u64, second: u64) -> u64 {
    let mut hasher = FnvHasher::default();
    hasher.write(&first.to_le_bytes());
    hasher.write(&second.to_le_bytes());
    hasher.finish()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn digest(template: &str) -> TemplateDigest {
        TemplateDigest::of(&crate::source::parse_values(template).unwrap()[0])
    }

    fn with_container(fields: &str) -> TemplateDigest {
        digest(&format!(
            "{{spec: {{containers: [{{name: main, {fields}}}]}}}}"
        ))
    }

    #[test]
    fn what_the_api_server_fills_in_makes_no_difference() {
        let written = "
            metadata: {labels: {app: web}}
            spec:
              serviceAccountName: web
              tolerations: []
              containers:
              - {name: main, image: web, ports: [{containerPort: 80}], resources: {requests: {cpu: 0.5, memory: 1024Mi}},
                 readinessProbe: {httpGet: {port: 80}, initialDelaySeconds: 0}}
              volumes: [{name: config, configMap: {name: web, defaultMode: 0644}}]";
        let stored = "
            metadata:
              creationTimestamp: null
              labels: {app: web, pod-template-hash: 5d4f}
              annotations: {kubectl.kubernetes.io/restartedAt: yesterday}
            spec:
              volumes: [{name: config, configMap: {name: web, defaultMode: 420}}]
              containers:
              - {name: main, image: web, imagePullPolicy: Always, ports: [{containerPort: 80, protocol: TCP}],
                 resources: {requests: {cpu: 500m, memory: 1Gi}}, terminationMessagePolicy: File,
                 readinessProbe: {httpGet: {port: 80, path: /, scheme: HTTP}, periodSeconds: 10}}
              serviceAccount: web
              serviceAccountName: web
              securityContext: {}
              restartPolicy: Always";
        assert_eq!(digest(written).is_same_as(digest(stored)), Match::Yes);
    }

    #[test]
    fn any_other_difference_is_a_change() {
        for (new, old) in [
            ("image: 'web:2'", "image: 'web:1'"),
            ("args: [a, b]", "args: [b, a]"),
            ("args: [a, '']", "args: [a]"),
            ("args: ['$(POD)', a]", "args: ['$(POD)', b]"),
            ("image: 'web:1', imagePullPolicy: Always", "image: 'web:1'"),
            (
                "securityContext: {privileged: false}",
                "securityContext: {}",
            ),
            (
                "resources: {limits: {cpu: 1, memory: 2}}",
                "resources: {limits: {cpu: 2, memory: 1}}",
            ),
        ] {
            assert_eq!(
                with_container(new).is_same_as(with_container(old)),
                Match::No,
                "{new}"
            );
        }
    }

    #[test]
    fn a_placeholder_or_a_foreign_annotation_leaves_it_unknown() {
        assert_eq!(
            with_container("image: '${IMAGE}'").is_same_as(with_container("image: web")),
            Match::Unknown
        );
        let annotated = |annotations: &str| {
            digest(&format!("{{metadata: {{annotations: {{{annotations}}}}}}}"))
        };
        assert_eq!(
            annotated("sum: a").is_same_as(annotated("sum: a, reloaded: now")),
            Match::Unknown
        );
        assert_eq!(
            annotated("sum: b").is_same_as(annotated("sum: a")),
            Match::No
        );
    }

    #[test]
    fn survives_being_written() {
        let digest = with_container("image: '${IMAGE}'");
        assert_eq!(digest.to_string().parse(), Ok(digest));
    }
}
