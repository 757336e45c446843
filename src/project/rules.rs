//! The rules that reading a manifest can break. The linter reports under some of them too.
//!
//! Those that predict the API server's answer never deny: by then it has answered, and it may be newer than afflint.

use crate::diagnostic::{Rule, rule};

pub const PARSE_ERROR: Rule = rule! {
    name: "parse-error",
    severity: Error,
    needs: Manifests,
    webhook: OnlyWarns,
    summary: "A manifest that kubectl cannot read",
};

pub const RENDER_FAILED: Rule = rule! {
    name: "render-failed",
    severity: Error,
    needs: Manifests,
    webhook: OnlyWarns,
    summary: "A kustomization or chart that could not be rendered",
};

pub const NOT_CHECKED: Rule = rule! {
    name: "not-checked",
    severity: Warning,
    needs: Manifests,
    webhook: OnlyWarns,
    summary: "Something that makes pods was not checked",
};

pub const INVALID_CONSTRAINT: Rule = rule! {
    name: "invalid-constraint",
    severity: Error,
    needs: Manifests,
    webhook: OnlyWarns,
    summary: "A value that the API server refuses, or a wrong apiVersion",
};

pub const UNKNOWN_FIELD: Rule = rule! {
    name: "unknown-field",
    severity: Error,
    needs: Manifests,
    webhook: OnlyWarns,
    summary: "A misspelt, misplaced or repeated field",
};

pub const DEPRECATED_TOPOLOGY_KEY: Rule = rule! {
    name: "deprecated-topology-key",
    severity: Warning,
    needs: Manifests,
    webhook: MayDeny,
    summary: "A beta topologyKey, or a Service's topologyKeys",
};

pub const INEFFECTIVE_CONSTRAINT: Rule = rule! {
    name: "ineffective-constraint",
    severity: Warning,
    needs: Manifests,
    webhook: MayDeny,
    summary: "A rule that does nothing",
};
