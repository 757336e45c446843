//! Why a fix is not made. `docs/cli.md` explains each.

use crate::diagnostic::Finding;

/// A finding whose fix was not made, with the reason.
pub type Refusal = (Finding, String);

pub const NO_SOURCE: &str = "no base, patch or values file spells out that field; change the source that the finding points at";
pub const NOT_EXACT: &str =
    "the edit would change more than that field, as when it is shared through an anchor";
/// Follows the name of a kustomization or a chart.
pub const UNRENDERED: &str = "uses the file, and could not be rendered";
pub const STAYS: &str = "the finding would remain, here or in another output that uses the file";
pub const SHARED: &str = "it would also change a workload that does not have the finding";
pub const WORSE: &str = "it would make a verdict worse";
pub const UNREADABLE: &str = "the file cannot be read again";
pub const READ_ONLY: &str = "the file is read-only";
#[cfg(unix)]
pub const HARD_LINKED: &str = "the file has other hard links, which replacing it would split off";
pub const INVALID_TEXT: &str =
    "the file is not valid UTF-8 or UTF-16, so writing it would change other bytes";
