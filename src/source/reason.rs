//! Why something was skipped. Each reads after a count; see [`singular`] for a count of one.

pub const NOT_KUBERNETES: &str = "not Kubernetes";
pub const DEFINITIONS: &str = "CRD definitions";
pub const SNAPSHOTS: &str = "cluster snapshots";
pub const VALUES: &str = "Helm values";
pub const SOPS: &str = "SOPS-encrypted";
pub const HELM_RELEASES: &str = "unchecked HelmReleases";
pub const OTHER_CLUSTERS: &str = "not deployed to this cluster";
pub const NOT_RENDERED: &str = "not rendered";
pub const UNUSED: &str = "unused by any kustomization or chart";
pub const PAST_LIMIT: &str = "past a limit";
pub const EXCLUDED: &str = "excluded";
pub const IGNORED: &str = "ignored by git";
pub const UNTRACKED: &str = "not tracked by git";
pub const HIDDEN: &str = "hidden folders";
pub const OUTSIDE: &str = "outside the repository";
pub const UNREADABLE: &str = "unreadable";

pub fn singular(reason: &str) -> &str {
    match reason {
        DEFINITIONS | SNAPSHOTS | HIDDEN => reason.trim_end_matches('s'),
        _ => reason,
    }
}
