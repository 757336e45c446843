//! The Pod Security Standards: a function for each control, as k8s.io/pod-security-admission has them up to 1.37.

use crate::model::{ContainerSecurity, KubeVersion, PodSecurity, PodSpec, SecurityContext};
use crate::source::Field;
use crate::text::{Str, is_placeholder};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    Baseline,
    Restricted,
}

impl Level {
    /// `None` for `privileged`, which refuses nothing.
    pub fn named(name: &str) -> Option<Self> {
        match name {
            "baseline" => Some(Self::Baseline),
            "restricted" => Some(Self::Restricted),
            _ => None,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Baseline => "baseline",
            Self::Restricted => "restricted",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Violation {
    /// The words by which the API server names the control.
    pub control: &'static str,
    /// `None` where the pod itself is at fault.
    pub container: Option<Str>,
    /// In the pod spec. `None` for an annotation.
    pub field: Option<Field>,
    /// What the standard asks, such as `privileged: false`.
    pub wanted: String,
    /// The setting is absent, and not wrong.
    pub is_omission: bool,
}

impl Violation {
    pub fn is_like(&self, other: &Self) -> bool {
        self.control == other.control && self.container == other.container
    }
}

type Control = fn(&mut Review);

/// Each control with the least level and the first minor version that have it.
const CONTROLS: &[(Level, u16, Control)] = &[
    (Level::Baseline, 0, host_namespaces),
    (Level::Baseline, 0, privileged),
    (Level::Baseline, 0, host_ports),
    (Level::Baseline, 0, volume_types),
    (Level::Baseline, 0, added_capabilities),
    (Level::Baseline, 0, app_armor),
    (Level::Baseline, 0, se_linux),
    (Level::Baseline, 0, proc_mount),
    (Level::Baseline, 0, seccomp),
    (Level::Baseline, 0, sysctls),
    (Level::Baseline, 0, host_process),
    (Level::Baseline, 34, host_handlers),
    (Level::Restricted, 8, privilege_escalation),
    (Level::Restricted, 22, dropped_capabilities),
    (Level::Restricted, 0, run_as_non_root),
    (Level::Restricted, 23, run_as_user),
    (Level::Restricted, 19, seccomp_is_set),
];

const BASELINE_CAPABILITIES: [&str; 13] = [
    "AUDIT_WRITE",
    "CHOWN",
    "DAC_OVERRIDE",
    "FOWNER",
    "FSETID",
    "KILL",
    "MKNOD",
    "NET_BIND_SERVICE",
    "SETFCAP",
    "SETGID",
    "SETPCAP",
    "SETUID",
    "SYS_CHROOT",
];

const RESTRICTED_VOLUMES: [&str; 9] = [
    "configMap",
    "csi",
    "downwardAPI",
    "emptyDir",
    "ephemeral",
    "image",
    "persistentVolumeClaim",
    "projected",
    "secret",
];

/// Each with the first minor version that allows it.
const SAFE_SYSCTLS: [(&str, u16); 14] = [
    ("kernel.shm_rmid_forced", 0),
    ("net.ipv4.ip_local_port_range", 0),
    ("net.ipv4.ip_unprivileged_port_start", 0),
    ("net.ipv4.ping_group_range", 0),
    ("net.ipv4.tcp_syncookies", 0),
    ("net.ipv4.ip_local_reserved_ports", 27),
    ("net.ipv4.tcp_fin_timeout", 29),
    ("net.ipv4.tcp_keepalive_intvl", 29),
    ("net.ipv4.tcp_keepalive_probes", 29),
    ("net.ipv4.tcp_keepalive_time", 29),
    ("net.ipv4.tcp_rmem", 32),
    ("net.ipv4.tcp_wmem", 32),
    ("net.ipv4.tcp_notsent_lowat", 37),
    ("net.ipv4.tcp_slow_start_after_idle", 37),
];

pub fn violations(spec: &PodSpec, level: Level, version: KubeVersion) -> Vec<Violation> {
    let Some(security) = spec.security.as_deref() else {
        return Vec::new();
    };
    let mut review = Review {
        spec,
        security,
        level,
        minor: version.0,
        found: Vec::new(),
    };
    for (least_level, since, control) in CONTROLS {
        if level >= *least_level && version.0 >= *since {
            control(&mut review);
        }
    }
    review.found
}

struct Review<'a> {
    spec: &'a PodSpec,
    security: &'a PodSecurity,
    level: Level,
    minor: u16,
    found: Vec<Violation>,
}

/// A container, or with `None` the pod.
type Owner<'a> = Option<&'a ContainerSecurity>;

impl<'a> Review<'a> {
    fn contexts(&self) -> Vec<(Owner<'a>, &'a SecurityContext)> {
        let containers = self.security.containers.iter();
        let of_containers = containers.map(|container| (Some(container), &container.context));
        [(None, &self.security.context)]
            .into_iter()
            .chain(of_containers)
            .collect()
    }

    /// From 1.25, the controls that only Linux has do not apply to Windows.
    fn is_for_windows(&self) -> bool {
        self.minor >= 25 && self.spec.os.name == "windows"
    }

    /// From 1.35, a pod in a user namespace may be root there.
    fn has_user_namespace(&self) -> bool {
        self.minor >= 35 && self.security.has_user_namespace
    }

    /// `path` starts at the owner.
    fn refuse(
        &mut self,
        control: &'static str,
        owner: Owner,
        path: Field,
        wanted: String,
    ) -> &mut Violation {
        let start = match owner {
            Some(ContainerSecurity { place, .. }) => Field::of(place.0).index(place.1),
            None => Field::default(),
        };
        self.found.push_mut(Violation {
            control,
            container: owner.map(|container| container.name.clone()),
            field: Some(start.join(path.steps())),
            wanted,
            is_omission: false,
        })
    }

    /// For a field of a security context, which should be `wanted`.
    fn refuse_setting(
        &mut self,
        control: &'static str,
        owner: Owner,
        path: &str,
        wanted: &str,
    ) -> &mut Violation {
        let field = Field::of("securityContext").then(path);
        self.refuse(control, owner, field, format!("{path}: {wanted}"))
    }

    fn refuse_annotation(&mut self, control: &'static str, key: &str) {
        let wanted = format!("{key}: runtime/default");
        self.refuse(control, None, Field::default(), wanted).field = None;
    }
}

fn is_outside(value: &str, allowed: &[&str]) -> bool {
    !value.is_empty() && !is_placeholder(value) && !allowed.contains(&value)
}

fn host_namespaces(review: &mut Review) {
    let shared = [
        ("hostNetwork", review.spec.host_network),
        ("hostPID", review.security.host_pid),
        ("hostIPC", review.security.host_ipc),
    ];
    for (name, is_shared) in shared {
        if is_shared {
            review.refuse(
                "host namespaces",
                None,
                Field::of(name),
                format!("{name}: false"),
            );
        }
    }
}

fn privileged(review: &mut Review) {
    for (owner, context) in review.contexts() {
        if owner.is_some() && context.privileged == "true" {
            review.refuse_setting("privileged", owner, "privileged", "false");
        }
    }
}

fn host_ports(review: &mut Review) {
    let spec = review.spec;
    for (list, index, container) in spec.all_containers() {
        let owner = review
            .security
            .containers
            .iter()
            .find(|one| one.place == (list, index));
        for (index, port) in container.ports.iter().enumerate() {
            if port.on_host(spec.host_network).is_some() {
                let field = Field::of("ports").index(index).key("hostPort");
                review.refuse("hostPort", owner, field, "no port on the host".into());
            }
        }
    }
}

fn volume_types(review: &mut Review) {
    for (index, source) in review.security.volume_types.iter().enumerate() {
        let control = match review.level {
            Level::Baseline if source == "hostPath" => "hostPath volumes",
            Level::Restricted if is_outside(source, &RESTRICTED_VOLUMES) => {
                "restricted volume types"
            }
            _ => continue,
        };
        let field = Field::of("volumes").index(index).key(source);
        review.refuse(control, None, field, format!("no {source} volume"));
    }
}

fn added_capabilities(review: &mut Review) {
    let is_restricted = review.level == Level::Restricted && review.minor >= 22;
    if is_restricted && review.is_for_windows() {
        return;
    }
    let (control, allowed) = if is_restricted {
        ("unrestricted capabilities", &["NET_BIND_SERVICE"][..])
    } else {
        ("non-default capabilities", &BASELINE_CAPABILITIES[..])
    };
    for container in &review.security.containers {
        for (index, name) in container.context.capabilities.add.iter().enumerate() {
            if is_outside(name, allowed) {
                let field = Field::of("securityContext.capabilities.add").index(index);
                review.refuse(
                    control,
                    Some(container),
                    field,
                    format!("no capability {name}"),
                );
            }
        }
    }
}

fn app_armor(review: &mut Review) {
    let control = "forbidden AppArmor profile";
    for (owner, context) in review.contexts() {
        if is_outside(
            &context.app_armor_profile.r#type,
            &["RuntimeDefault", "Localhost"],
        ) {
            review.refuse_setting(control, owner, "appArmorProfile.type", "RuntimeDefault");
        }
    }
    for (key, profile) in review.security.annotations.iter() {
        if key.starts_with("container.apparmor.security.beta.kubernetes.io/")
            && is_outside(profile, &["runtime/default"])
            && !profile.starts_with("localhost/")
        {
            review.refuse_annotation(control, key);
        }
    }
}

fn se_linux(review: &mut Review) {
    let mut types = vec!["container_t", "container_init_t", "container_kvm_t"];
    if review.minor >= 31 {
        types.push("container_engine_t");
    }
    for (owner, context) in review.contexts() {
        let options = &context.se_linux_options;
        if is_outside(&options.r#type, &types) {
            review.refuse_setting(
                "seLinuxOptions",
                owner,
                "seLinuxOptions.type",
                "container_t",
            );
        }
        for (path, value) in [
            ("seLinuxOptions.user", &options.user),
            ("seLinuxOptions.role", &options.role),
        ] {
            if is_outside(value, &[]) {
                review.refuse_setting("seLinuxOptions", owner, path, "\"\"");
            }
        }
    }
}

fn proc_mount(review: &mut Review) {
    if review.level == Level::Baseline && review.has_user_namespace() {
        return;
    }
    for container in &review.security.containers {
        if is_outside(&container.context.proc_mount, &["Default"]) {
            review.refuse_setting("procMount", Some(container), "procMount", "Default");
        }
    }
}

fn seccomp(review: &mut Review) {
    if review.minor < 19 {
        return seccomp_annotations(review);
    }
    if review.level == Level::Restricted && review.is_for_windows() {
        return;
    }
    for (owner, context) in review.contexts() {
        if is_outside(
            &context.seccomp_profile.r#type,
            &["RuntimeDefault", "Localhost"],
        ) {
            review.refuse_setting(
                "seccompProfile",
                owner,
                "seccompProfile.type",
                "RuntimeDefault",
            );
        }
    }
}

fn seccomp_annotations(review: &mut Review) {
    let security = review.security;
    for (key, profile) in security.annotations.iter() {
        let applies = match key.strip_prefix("container.seccomp.security.alpha.kubernetes.io/") {
            Some(name) => security
                .containers
                .iter()
                .any(|container| container.name == name),
            None => key == "seccomp.security.alpha.kubernetes.io/pod",
        };
        if applies
            && is_outside(profile, &["runtime/default", "docker/default"])
            && !profile.starts_with("localhost/")
        {
            review.refuse_annotation("seccompProfile", key);
        }
    }
}

fn sysctls(review: &mut Review) {
    for (index, sysctl) in review.security.context.sysctls.iter().enumerate() {
        let name = &sysctl.name;
        let is_safe = |(safe, since): &(&str, u16)| name == *safe && review.minor >= *since;
        if !SAFE_SYSCTLS.iter().any(is_safe) && !is_placeholder(name) {
            let field = Field::of("securityContext.sysctls").index(index);
            review.refuse(
                "forbidden sysctls",
                None,
                field,
                format!("no sysctl {name}"),
            );
        }
    }
}

fn host_process(review: &mut Review) {
    for (owner, context) in review.contexts() {
        if context.windows_options.host_process == "true" {
            review.refuse_setting("hostProcess", owner, "windowsOptions.hostProcess", "false");
        }
    }
}

fn host_handlers(review: &mut Review) {
    for container in &review.security.containers {
        for (handler, action) in &container.host_handlers {
            let field = Field::of(handler).then(action);
            let wanted = format!("no host in {handler}");
            review.refuse("probe or lifecycle host", Some(container), field, wanted);
        }
    }
}

fn privilege_escalation(review: &mut Review) {
    if review.is_for_windows() {
        return;
    }
    for container in &review.security.containers {
        let allows = &container.context.allow_privilege_escalation;
        if allows.is_empty() || allows == "true" {
            let control = "allowPrivilegeEscalation != false";
            let violation = review.refuse_setting(
                control,
                Some(container),
                "allowPrivilegeEscalation",
                "false",
            );
            violation.is_omission = allows.is_empty();
        }
    }
}

fn dropped_capabilities(review: &mut Review) {
    if review.is_for_windows() {
        return;
    }
    for container in &review.security.containers {
        let mut dropped = container.context.capabilities.drop.iter();
        if !dropped.any(|name| name == "ALL" || is_placeholder(name)) {
            let control = "unrestricted capabilities";
            let violation =
                review.refuse_setting(control, Some(container), "capabilities.drop", "[ALL]");
            violation.is_omission = true;
        }
    }
}

fn run_as_non_root(review: &mut Review) {
    if review.has_user_namespace() {
        return;
    }
    let of_pod = &review.security.context.run_as_non_root;
    for (owner, context) in review.contexts() {
        let own = &context.run_as_non_root;
        let is_omitted = owner.is_some() && own.is_empty() && of_pod.is_empty();
        if own == "false" || is_omitted {
            let violation =
                review.refuse_setting("runAsNonRoot != true", owner, "runAsNonRoot", "true");
            violation.is_omission = is_omitted;
        }
    }
}

fn run_as_user(review: &mut Review) {
    if review.has_user_namespace() {
        return;
    }
    for (owner, context) in review.contexts() {
        if context.run_as_user == "0" {
            let field = Field::of("securityContext.runAsUser");
            review.refuse(
                "runAsUser=0",
                owner,
                field,
                "a runAsUser other than 0".into(),
            );
        }
    }
}

fn seccomp_is_set(review: &mut Review) {
    if review.is_for_windows() || !review.security.context.seccomp_profile.r#type.is_empty() {
        return;
    }
    for container in &review.security.containers {
        if container.context.seccomp_profile.r#type.is_empty() {
            let path = "seccompProfile.type";
            let violation =
                review.refuse_setting("seccompProfile", Some(container), path, "RuntimeDefault");
            violation.is_omission = true;
        }
    }
}
