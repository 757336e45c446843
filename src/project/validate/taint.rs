//! Taints and tolerations.

use super::checker::Checker;
use super::names::{self, Syntax};
use super::shape::Shape::*;
use super::shape::Type;
use super::spot::Spot;
use crate::model::{NO_EXECUTE, NO_SCHEDULE, PREFER_NO_SCHEDULE};

pub static TOLERATION: Type = Type {
    fields: &[
        ("key", Name(Syntax::KeyOrEmpty)),
        // Gt and Lt came with Kubernetes 1.35.
        ("operator", Choice(&["", "Equal", "Exists", "Gt", "Lt"])),
        ("value", Text),
        (
            "effect",
            Choice(&["", NO_SCHEDULE, PREFER_NO_SCHEDULE, NO_EXECUTE]),
        ),
        ("tolerationSeconds", Int(i64::MIN, i64::MAX)),
    ],
    check: toleration,
    ..Type::PLAIN
};

pub static TAINT: Type = Type {
    fields: &[
        ("key", Name(Syntax::Key)),
        ("value", Name(Syntax::Value)),
        (
            "effect",
            Choice(&[NO_SCHEDULE, PREFER_NO_SCHEDULE, NO_EXECUTE]),
        ),
    ],
    required: &["key", "effect"],
    others: "timeAdded",
    ..Type::PLAIN
};

fn toleration(checker: &mut Checker, toleration: Spot) {
    let key = toleration.get("key");
    let operator = toleration.get("operator");
    let value = toleration.get("value");
    match (operator.text(), value.text()) {
        (Some("" | "Equal" | "Gt" | "Lt"), _) if key.text() == Some("") => {
            let fault = checker.missing(
                key,
                "a toleration with no key needs `operator: Exists`".into(),
            );
            fault.help("name the taint's key; with `operator: Exists` and no key, every taint is tolerated");
        }
        (Some("" | "Equal"), Some(text)) => names::check(checker, value, text, Syntax::Value),
        (Some("Exists"), Some(text)) if !text.is_empty() => {
            let fault = checker.refuse(value, "the operator Exists takes no `value`".into());
            fault.help("remove `value`, or use `operator: Equal`");
        }
        (Some(name @ ("Gt" | "Lt")), Some(text)) if text.parse::<i64>().is_err() => {
            checker.missing(
                value,
                format!("the operator {name} needs a whole number as its `value`"),
            );
        }
        _ => {}
    }
    let seconds = toleration.get("tolerationSeconds");
    let effect = toleration.get("effect");
    if seconds.int().is_some()
        && matches!(effect.text(), Some("" | NO_SCHEDULE | PREFER_NO_SCHEDULE))
    {
        let fault = checker.missing(
            seconds,
            "`tolerationSeconds` needs `effect: NoExecute`".into(),
        );
        fault.help("remove `tolerationSeconds`, or set the effect to NoExecute");
    }
}
