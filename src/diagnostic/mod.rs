//! What afflint has to say: rules, their findings, and what tells one finding from another.

mod assumption;
pub mod escape;
mod finding;
pub mod fingerprint;
mod fix;
mod gravity;
mod identity;
mod located;
pub mod paths;
pub mod remedy;
mod rule;
mod wording;

pub use assumption::{Assumption, Caveat};
pub use finding::{Finding, Impact};
pub use fix::{Edit, Fix, Safety, Scalar};
pub use gravity::{Gravity, ReplicaCount};
pub use identity::Identity;
pub use located::{Diagnostic, sort};
pub use remedy::{FieldChange, NodesLike, Remedy, RemedyKind};
pub(crate) use rule::rule;
pub use rule::{Needs, Rule, Severity, Webhook};
