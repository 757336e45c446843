//! Affinity and topology spread.

use rustc_hash::FxHashSet;

use super::checker::Checker;
use super::names::Syntax;
use super::selector::{NODE_TERMS, PREFERRED_NODE_TERM, SELECTOR};
use super::shape::Shape::{self, *};
use super::shape::Type;
use super::spot::Spot;
use crate::model::{PREFERRED, REQUIRED};

const WEIGHT: (&str, Shape) = ("weight", Int(1, 100));
const KEYS: Shape = List(&Name(Syntax::Key));
const POSITIVE: Shape = Int(1, i32::MAX as i64);
const POLICY: Shape = Choice(&["Honor", "Ignore"]);

pub static AFFINITY: Type = Type {
    fields: &[
        ("nodeAffinity", Object(&NODE_AFFINITY)),
        ("podAntiAffinity", Object(&POD_AFFINITY)),
        ("podAffinity", Object(&POD_AFFINITY)),
    ],
    ..Type::PLAIN
};

static NODE_AFFINITY: Type = Type {
    fields: &[
        (REQUIRED, Object(&NODE_TERMS)),
        (PREFERRED, List(&Object(&NODE_PREFERENCE))),
    ],
    ..Type::PLAIN
};

static NODE_PREFERENCE: Type = Type {
    fields: &[WEIGHT, ("preference", Object(&PREFERRED_NODE_TERM))],
    required: &["weight"],
    ..Type::PLAIN
};

static POD_AFFINITY: Type = Type {
    fields: &[
        (REQUIRED, List(&Object(&POD_TERM))),
        (PREFERRED, List(&Object(&POD_PREFERENCE))),
    ],
    ..Type::PLAIN
};

static POD_PREFERENCE: Type = Type {
    fields: &[WEIGHT, ("podAffinityTerm", Object(&POD_TERM))],
    required: &["weight", "podAffinityTerm"],
    ..Type::PLAIN
};

static POD_TERM: Type = Type {
    fields: &[
        ("labelSelector", Object(&SELECTOR)),
        ("topologyKey", Name(Syntax::Key)),
        ("namespaces", List(&Name(Syntax::Namespace))),
        ("namespaceSelector", Object(&SELECTOR)),
        ("matchLabelKeys", KEYS),
        ("mismatchLabelKeys", KEYS),
    ],
    required: &["topologyKey"],
    check: label_keys,
    ..Type::PLAIN
};

pub static SPREAD: Type = Type {
    fields: &[
        ("maxSkew", POSITIVE),
        ("topologyKey", Filled),
        (
            "whenUnsatisfiable",
            Choice(&["DoNotSchedule", "ScheduleAnyway"]),
        ),
        ("labelSelector", Object(&SELECTOR)),
        ("minDomains", POSITIVE),
        ("matchLabelKeys", KEYS),
        ("nodeAffinityPolicy", POLICY),
        ("nodeTaintsPolicy", POLICY),
    ],
    required: &["maxSkew", "topologyKey", "whenUnsatisfiable"],
    check: spread,
    ..Type::PLAIN
};

fn spread(checker: &mut Checker, constraint: Spot) {
    let domains = constraint.get("minDomains");
    if domains.is_set() && constraint.get("whenUnsatisfiable").text() == Some("ScheduleAnyway") {
        let fault = checker.refuse(
            domains,
            "`minDomains` needs `whenUnsatisfiable: DoNotSchedule`".into(),
        );
        fault.help("remove `minDomains`, or make the constraint DoNotSchedule");
    }
    label_keys(checker, constraint);
}

fn label_keys(checker: &mut Checker, term: Spot) {
    let selector = term.get("labelSelector");
    let same = term.get("matchLabelKeys");
    let other = term.get("mismatchLabelKeys");
    let Some(list) = [same, other]
        .into_iter()
        .find(|list| list.items().next().is_some())
    else {
        return;
    };
    if !selector.is_set() {
        let fault = checker.missing(
            selector,
            format!("`{}` needs a `labelSelector` to narrow", list.name()),
        );
        fault.help("add a `labelSelector`; `{}` selects every pod");
        return;
    }
    let opposed: FxHashSet<_> = other.items().filter_map(|key| key.text()).collect();
    let mut seen = FxHashSet::default();
    for spot in same.items() {
        let Some(key) = spot.text() else { continue };
        if opposed.contains(key) {
            checker
                .refuse(spot, format!("`{key}` is also in `mismatchLabelKeys`"))
                .help("keep it in one list only");
            continue;
        }
        // The server adds the pod's own value to the selector, and only then looks for repeats.
        let is_carried = checker
            .workload
            .is_some_and(|workload| workload.pod_labels.has(key));
        let written = mentions(selector, key);
        let repeated = !seen.insert(key);
        let label = || {
            format!(
                "`{key}` is also in {}",
                if written > 0 {
                    "`labelSelector`"
                } else {
                    "this list"
                }
            )
        };
        if written > 1 {
            checker
                .refuse(spot, label())
                .help("keep it in one place only");
        } else if is_carried && (written > 0 || repeated) {
            checker
                .refuse_pods(spot, label())
                .help("keep it in one place only");
        }
    }
}

fn mentions(selector: Spot, key: &str) -> usize {
    let in_expressions = selector
        .get("matchExpressions")
        .items()
        .filter(|one| one.get("key").text() == Some(key))
        .count();
    in_expressions + usize::from(selector.get("matchLabels").value.get(key).is_some())
}
