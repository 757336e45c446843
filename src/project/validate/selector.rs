//! Label selectors and node selector terms.

use super::checker::Checker;
use super::names::{self, Syntax};
use super::shape::Shape::{self, *};
use super::shape::Type;
use super::spot::Spot;

pub const LABELS: Shape = Map(&Name(Syntax::Value));

pub static SELECTOR: Type = Type {
    fields: &[
        ("matchLabels", LABELS),
        ("matchExpressions", List(&Object(&LABEL_REQUIREMENT))),
    ],
    ..Type::PLAIN
};

const REQUIREMENT: Type = Type {
    required: &["key", "operator"],
    check: operands,
    ..Type::PLAIN
};
const NODE_OPERATOR: Shape = Choice(&["In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"]);

static LABEL_REQUIREMENT: Type = Type {
    fields: &[
        ("key", Name(Syntax::Key)),
        (
            "operator",
            Choice(&["In", "NotIn", "Exists", "DoesNotExist"]),
        ),
        ("values", List(&Name(Syntax::Value))),
    ],
    ..REQUIREMENT
};

static NODE_REQUIREMENT: Type = Type {
    fields: &[
        ("key", Name(Syntax::Key)),
        ("operator", NODE_OPERATOR),
        ("values", List(&Name(Syntax::Value))),
    ],
    ..REQUIREMENT
};

/// The server does not look at the syntax of a preference's values.
static NODE_WISH: Type = Type {
    fields: &[
        ("key", Name(Syntax::Key)),
        ("operator", NODE_OPERATOR),
        ("values", List(&Text)),
    ],
    ..REQUIREMENT
};

static FIELD_REQUIREMENT: Type = Type {
    fields: &[
        ("key", Choice(&["metadata.name"])),
        ("operator", Choice(&["In", "NotIn"])),
        ("values", List(&Text)),
    ],
    check: one_node_name,
    ..REQUIREMENT
};

const MATCH_FIELDS: (&str, Shape) = ("matchFields", List(&Object(&FIELD_REQUIREMENT)));

static NODE_TERM: Type = Type {
    fields: &[
        ("matchExpressions", List(&Object(&NODE_REQUIREMENT))),
        MATCH_FIELDS,
    ],
    ..Type::PLAIN
};

pub static PREFERRED_NODE_TERM: Type = Type {
    fields: &[
        ("matchExpressions", List(&Object(&NODE_WISH))),
        MATCH_FIELDS,
    ],
    ..Type::PLAIN
};

pub static NODE_TERMS: Type = Type {
    fields: &[("nodeSelectorTerms", List(&Object(&NODE_TERM)))],
    required: &["nodeSelectorTerms"],
    check: some_term,
    ..Type::PLAIN
};

fn some_term(checker: &mut Checker, required: Spot) {
    let terms = required.get("nodeSelectorTerms");
    if terms.is_set() && terms.count() == Some(0) {
        let fault = checker.refuse(terms, "`nodeSelectorTerms` needs at least one term".into());
        fault.help(format!("add a term, or remove `{}`", required.name()));
    }
}

fn operands(checker: &mut Checker, requirement: Spot) {
    let values = requirement.get("values");
    let (Some(operator), Some(count)) = (requirement.get("operator").text(), values.count()) else {
        return;
    };
    match operator {
        "In" | "NotIn" if count == 0 => {
            let fault = checker.missing(values, format!("the operator {operator} needs `values`"));
            fault.help("list the values; to test only for the key, use Exists or DoesNotExist");
        }
        "Exists" | "DoesNotExist" if count > 0 => {
            let fault =
                checker.refuse(values, format!("the operator {operator} takes no `values`"));
            fault.help("remove `values`; to compare values, use In or NotIn");
        }
        "Gt" | "Lt"
            if count != 1
                && requirement
                    .of
                    .is_some_and(|of| !std::ptr::eq(of, &LABEL_REQUIREMENT)) =>
        {
            checker.missing(
                values,
                format!("the operator {operator} needs exactly one value, not {count}"),
            );
        }
        _ => {}
    }
}

fn one_node_name(checker: &mut Checker, requirement: Spot) {
    let values = requirement.get("values");
    let is_named = requirement.get("key").text() == Some("metadata.name");
    if !is_named || !matches!(requirement.get("operator").text(), Some("In" | "NotIn")) {
        return;
    }
    if let Some(count) = values.count().filter(|count| *count != 1) {
        let fault = checker.missing(
            values,
            format!("`matchFields` takes exactly one node name, not {count}"),
        );
        fault.help("give each node a term of its own, or match the label kubernetes.io/hostname");
    }
    for value in values.items() {
        if let Some(name) = value.text() {
            names::check(checker, value, name, Syntax::Subdomain);
        }
    }
}
