//! Why a fix is not made. `docs/cli.md` explains each.

use std::fmt;

use crate::diagnostic::Finding;
use crate::text::Str;

/// A finding whose fix was not made.
pub struct Refusal {
    pub finding: Finding,
    pub reason: Reason,
}

#[derive(Clone)]
pub enum Reason {
    NoSource,
    NotExact,
    /// The kustomization or chart.
    Unrendered(Str),
    /// The values file.
    Overridden(String),
    UnsafeElsewhere,
    Stays,
    /// The other field, and its object.
    SideEffect(String),
    ObjectsDiffer,
    Worse,
    Unreadable,
    ReadOnly,
    #[cfg(unix)]
    HardLinked,
    InvalidText,
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoSource => f.write_str(
                "no base, patch or values file spells out that field; change the source that the finding points at",
            ),
            Self::NotExact => f.write_str(
                "the edit would change more than that field, as when it is shared through an anchor",
            ),
            Self::Unrendered(user) => write!(f, "{user} uses the file, and could not be rendered"),
            Self::Overridden(file) => {
                write!(f, "{file} sets the same key; rename it in both by hand")
            }
            Self::UnsafeElsewhere => f.write_str(
                "it could make a verdict worse in another target; --unsafe-fixes tries it",
            ),
            Self::Stays => f.write_str(
                "the finding would remain, here or in another output that uses the file",
            ),
            Self::SideEffect(what) => {
                write!(f, "it would also change {what}, which does not have the finding")
            }
            Self::ObjectsDiffer => f.write_str("it would also add or remove a rendered object"),
            Self::Worse => f.write_str("it would make a verdict worse"),
            Self::Unreadable => f.write_str("the file cannot be read again"),
            Self::ReadOnly => f.write_str("the file is read-only"),
            #[cfg(unix)]
            Self::HardLinked => {
                f.write_str("the file has other hard links, which replacing it would split off")
            }
            Self::InvalidText => f.write_str(
                "the file is not valid UTF-8 or UTF-16, so writing it would change other bytes",
            ),
        }
    }
}

impl Reason {
    pub fn refuse(self, finding: &Finding) -> Refusal {
        Refusal {
            finding: finding.clone(),
            reason: self,
        }
    }
}
