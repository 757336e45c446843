//! Update strategies.

use super::checker::Checker;
use super::controller::COUNT;
use super::shape::Shape::{self, *};
use super::shape::{Type, percent};
use super::spot::Spot;

const ON_DELETE: (&str, Shape) = ("type", Choice(&["", "RollingUpdate", "OnDelete"]));
const PORTIONS: &[(&str, Shape)] = &[("maxSurge", IntOrPercent), ("maxUnavailable", IntOrPercent)];

pub static DEPLOYMENT_STRATEGY: Type = Type {
    fields: &[
        ("type", Choice(&["", "RollingUpdate", "Recreate"])),
        ("rollingUpdate", Object(&ROLLING)),
    ],
    check: deployment,
    ..Type::PLAIN
};

pub static DAEMON_SET_STRATEGY: Type = Type {
    fields: &[ON_DELETE, ("rollingUpdate", Object(&ROLLING))],
    check: daemon_set,
    ..Type::PLAIN
};

pub static STATEFUL_SET_STRATEGY: Type = Type {
    // Recreate came with Kubernetes 1.37.
    fields: &[
        (
            "type",
            Choice(&["", "RollingUpdate", "OnDelete", "Recreate"]),
        ),
        ("rollingUpdate", Object(&PARTITIONED)),
    ],
    check: |checker, strategy| _ = is_rolling(checker, strategy),
    ..Type::PLAIN
};

static ROLLING: Type = Type {
    fields: PORTIONS,
    ..Type::PLAIN
};

static PARTITIONED: Type = Type {
    fields: &[("partition", COUNT)],
    others: "maxUnavailable",
    ..Type::PLAIN
};

/// Also refuses the settings of a rolling update under any other type.
fn is_rolling(checker: &mut Checker, strategy: Spot) -> bool {
    let kind = strategy.get("type").text();
    let settings = strategy.get("rollingUpdate");
    if let Some(kind @ ("Recreate" | "OnDelete")) = kind
        && settings.is_map()
    {
        checker
            .refuse(
                settings,
                format!("the type {kind} takes no `rollingUpdate`"),
            )
            .help("remove `rollingUpdate`");
    }
    matches!(kind, Some("" | "RollingUpdate"))
}

fn is_zero(spot: Spot, by_default: bool) -> Option<bool> {
    let written = || {
        spot.int()
            .map(|pods| pods == 0)
            .or(percent(spot).map(|percent| percent == 0))
    };
    if spot.is_set() {
        written()
    } else {
        Some(by_default)
    }
}

fn at_most_all(checker: &mut Checker, spot: Spot) {
    if percent(spot).is_some_and(|percent| percent > 100) {
        checker.refuse(spot, format!("`{}` may not be above 100%", spot.name()));
    }
}

fn both_zero(checker: &mut Checker, unavailable: Spot) {
    let fault = checker.missing(
        unavailable,
        "`maxSurge` and `maxUnavailable` may not both be 0".into(),
    );
    fault.help("raise one of them, or no pod could ever be replaced");
}

fn deployment(checker: &mut Checker, strategy: Spot) {
    if !is_rolling(checker, strategy) {
        return;
    }
    let settings = strategy.get("rollingUpdate");
    let surge = settings.get("maxSurge");
    let unavailable = settings.get("maxUnavailable");
    at_most_all(checker, unavailable);
    if is_zero(surge, false) == Some(true) && is_zero(unavailable, false) == Some(true) {
        both_zero(checker, unavailable);
    }
}

fn daemon_set(checker: &mut Checker, strategy: Spot) {
    if !matches!(strategy.get("type").text(), Some("" | "RollingUpdate")) {
        return;
    }
    let settings = strategy.get("rollingUpdate");
    let surge = settings.get("maxSurge");
    let unavailable = settings.get("maxUnavailable");
    at_most_all(checker, surge);
    at_most_all(checker, unavailable);
    match (is_zero(surge, true), is_zero(unavailable, false)) {
        (Some(true), Some(true)) => both_zero(checker, unavailable),
        (Some(false), Some(false)) => {
            let fault = checker.missing(
                surge,
                "a DaemonSet may surge only if `maxUnavailable` is 0".into(),
            );
            fault.help("set `maxUnavailable: 0` (its default is 1), or remove `maxSurge`");
        }
        _ => {}
    }
}
