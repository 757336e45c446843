//! Why something was skipped. Each reads after a count.

pub const NOT_KUBERNETES: &str = "not Kubernetes";
pub const DEFINITIONS: &str = "CRD definitions";
pub const SNAPSHOTS: &str = "cluster snapshots";
pub const VALUES: &str = "Helm values";
pub const SOPS: &str = "SOPS-encrypted";
pub const HELM_RELEASES: &str = "HelmReleases (not checked)";
pub const NOT_RENDERED: &str = "not rendered";
pub const UNUSED: &str = "unused patches, components or library charts";
pub const PAST_LIMIT: &str = "past a limit";
pub const EXCLUDED: &str = "excluded";
pub const IGNORED: &str = "ignored by git";
pub const HIDDEN: &str = "hidden folders";
pub const UNREADABLE: &str = "unreadable";
