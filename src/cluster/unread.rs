//! What the cluster has and afflint could not read. It is unknown, so no error may rest on its absence.

use std::collections::BTreeSet;
use std::fmt;

use super::Name;
use crate::model::Kind;
use crate::text::Str;

/// One object, or a whole kind.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Unread {
    pub kind: Kind,
    /// `None` where the kind could not be listed.
    pub name: Option<Name>,
}

impl Unread {
    /// Reads what `Display` writes. `None` for a kind that afflint does not know.
    pub fn parse(text: &str) -> Option<Self> {
        let parts: Vec<_> = text.split('/').collect();
        let (kind, name) = match parts[..] {
            [kind] => (kind, None),
            [kind, name] => (kind, Some((Str::default(), name.into()))),
            [kind, namespace, name] => (kind, Some((namespace.into(), name.into()))),
            _ => return None,
        };
        let kind = Kind::of("", kind)?;
        Some(Self { kind, name })
    }

    /// An empty namespace stands for all of them.
    fn may_be_in(&self, namespace: &str) -> bool {
        match &self.name {
            Some((own, _)) => own.is_empty() || namespace.is_empty() || own == namespace,
            None => true,
        }
    }

    /// The first of these that has the kind and may be in the namespace.
    pub fn find<'a>(all: &'a BTreeSet<Self>, kind: Kind, namespace: &str) -> Option<&'a Self> {
        all.range(Self { kind, name: None }..)
            .take_while(|unread| unread.kind == kind)
            .find(|unread| unread.may_be_in(namespace))
    }
}

/// `NodePool`, `Node/worker-1` or `Deployment/shop/web`.
impl fmt::Display for Unread {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = self.kind.name();
        match &self.name {
            None => f.write_str(kind),
            Some((namespace, name)) if namespace.is_empty() => write!(f, "{kind}/{name}"),
            Some((namespace, name)) => write!(f, "{kind}/{namespace}/{name}"),
        }
    }
}
