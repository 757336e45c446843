//! A minor release of Kubernetes.

use std::fmt;
use std::str::FromStr;

/// `KubeVersion(31)` is 1.31. Patch releases change nothing that afflint models.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct KubeVersion(pub u16);

impl KubeVersion {
    /// The newest version whose behaviour afflint knows.
    pub const NEWEST: Self = Self(37);
}

/// Takes `1.31`, and what servers and kubelets report, such as `v1.31.4-eks-2d5f260`.
impl FromStr for KubeVersion {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let rest = text
            .strip_prefix('v')
            .unwrap_or(text)
            .strip_prefix("1.")
            .unwrap_or_default();
        let minor = rest.split(['.', '-', '+']).next().unwrap_or_default();
        minor
            .parse()
            .map(Self)
            .map_err(|_| format!("{text:?} is not a Kubernetes version such as 1.33"))
    }
}

impl fmt::Display for KubeVersion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "1.{}", self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_what_providers_report() {
        for text in [
            "1.31",
            "v1.31.4",
            "v1.31.4-eks-2d5f260",
            "1.31+",
            "v1.31.1+k3s1",
        ] {
            assert_eq!(text.parse(), Ok(KubeVersion(31)), "{text}");
        }
        for text in ["", "1", "1.", "31", "2.0", "1.x", "latest"] {
            assert!(text.parse::<KubeVersion>().is_err(), "{text}");
        }
    }
}
