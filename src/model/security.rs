//! The parts of a pod template by which Pod Security and the ServiceAccount plugin admit it.

use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::{Labels, List, Named, nullable, read};
use crate::source::Value;
use crate::text::{Str, is_placeholder};

/// Where a container can name a host to call.
const HANDLERS: [&str; 5] = [
    "livenessProbe",
    "readinessProbe",
    "startupProbe",
    "lifecycle.postStart",
    "lifecycle.preStop",
];

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct PodSecurity {
    /// What it leaves out is really unset. A snapshot trims templates, and an operator may complete them.
    pub is_whole: bool,
    /// A security context could not be read, as when a placeholder stands for it.
    pub is_opaque: bool,
    pub service_account_name: Str,
    /// Those that choose an AppArmor or seccomp profile.
    pub annotations: Labels,
    pub host_pid: bool,
    pub host_ipc: bool,
    /// `hostUsers` is false.
    pub has_user_namespace: bool,
    pub context: SecurityContext,
    pub containers: Vec<ContainerSecurity>,
    /// The source of each volume, such as `hostPath`.
    pub volume_types: Vec<Str>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ContainerSecurity {
    pub name: Str,
    /// The list that holds it, and its index there.
    pub place: (&'static str, usize),
    pub context: SecurityContext,
    /// Each probe or hook that names a host, with its kind of action.
    pub host_handlers: Vec<(&'static str, &'static str)>,
}

/// That of a pod or of a container. Flags are kept as text, which is empty where they are unset.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct SecurityContext {
    pub allow_privilege_escalation: Str,
    #[serde(deserialize_with = "nullable")]
    pub app_armor_profile: Profile,
    #[serde(deserialize_with = "nullable")]
    pub capabilities: Capabilities,
    pub privileged: Str,
    pub proc_mount: Str,
    pub run_as_non_root: Str,
    pub run_as_user: Str,
    #[serde(deserialize_with = "nullable")]
    pub se_linux_options: SeLinuxOptions,
    #[serde(deserialize_with = "nullable")]
    pub seccomp_profile: Profile,
    pub sysctls: List<Named>,
    #[serde(deserialize_with = "nullable")]
    pub windows_options: WindowsOptions,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default)]
pub struct Profile {
    pub r#type: Str,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default)]
pub struct Capabilities {
    pub add: List<Str>,
    pub drop: List<Str>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default)]
pub struct SeLinuxOptions {
    pub r#type: Str,
    pub user: Str,
    pub role: Str,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct WindowsOptions {
    pub host_process: Str,
}

impl PodSecurity {
    pub fn of(template: &Value) -> Self {
        let mut security = Self {
            annotations: profile_annotations(template),
            ..Self::default()
        };
        let Some(spec) = template.get("spec") else {
            return security;
        };
        let text = |key| read::<Str>(spec.get(key));
        security.service_account_name = match text("serviceAccountName") {
            unset if unset.is_empty() => text("serviceAccount"),
            name => name,
        };
        security.host_pid = text("hostPID") == "true";
        security.host_ipc = text("hostIPC") == "true";
        security.has_user_namespace = text("hostUsers") == "false";
        security.context = security.read(spec.get("securityContext"));
        for list in ["initContainers", "containers"] {
            for (index, container) in items(spec, list).iter().enumerate() {
                let context = security.read(container.get("securityContext"));
                security.containers.push(ContainerSecurity {
                    name: read(container.get("name")),
                    place: (list, index),
                    context,
                    host_handlers: host_handlers(container),
                });
            }
        }
        // One is kept for every controller of a cluster, and each entry is large.
        security.containers.shrink_to_fit();
        security.volume_types = items(spec, "volumes").iter().map(volume_type).collect();
        security
    }

    fn read<T: DeserializeOwned + Default>(&mut self, value: Option<&Value>) -> T {
        let parsed = value.map_or(Ok(T::default()), nullable);
        self.is_opaque |= parsed.is_err();
        parsed.unwrap_or_default()
    }
}

fn items<'a>(spec: &'a Value, key: &str) -> &'a [Value] {
    spec.get(key).map_or(&[], Value::items)
}

fn profile_annotations(template: &Value) -> Labels {
    let all = template.dig("metadata.annotations");
    let all = all.map_or(&[][..], Value::entries).iter();
    all.filter(|one| {
        one.key.contains("apparmor.security.") || one.key.contains("seccomp.security.")
    })
    .map(|one| (one.key.clone(), read(Some(&one.value))))
    .collect()
}

fn host_handlers(container: &Value) -> Vec<(&'static str, &'static str)> {
    let mut found = Vec::new();
    for path in HANDLERS {
        let Some(handler) = container.dig(path) else {
            continue;
        };
        for action in ["httpGet.host", "tcpSocket.host"] {
            let host = handler.str_at(action);
            if !host.is_empty() && !is_placeholder(host) {
                found.push((path, action));
            }
        }
    }
    found
}

/// The API server makes a volume that has no source an `emptyDir`.
fn volume_type(volume: &Value) -> Str {
    let mut entries = volume.entries().iter();
    match entries.find(|entry| entry.key != "name" && !entry.value.is_null()) {
        Some(source) => source.key.clone(),
        None => Str::constant("emptyDir"),
    }
}
