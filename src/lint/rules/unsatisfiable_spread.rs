//! A hard spread constraint that stops before all replicas are placed.

use crate::diagnostic::{Edit, Finding, Rule, Safety, Scalar, rule};
use crate::lint::case::{Case, RuleKind, domain_noun, domains};
use crate::lint::shortfall::rivals;
use crate::proof::{Competition, Floor, SpreadLimit};
use crate::text::count;

pub const RULE: Rule = rule! {
    name: "unsatisfiable-spread",
    severity: Error,
    needs: Snapshot,
    webhook: MayDeny,
    summary: "The replicas cannot be spread within maxSkew",
};

pub fn diagnose(case: &Case, limit: &SpreadLimit, most: u64) -> Finding {
    let written = &case.spec().topology_spread_constraints[limit.index];
    let key = &written.topology_key;
    let skew = written.skew();
    let floor = limit.floor;
    let at = |field: &str| case.at(RuleKind::Spread.field(limit.index).then(field));
    let noun = domain_noun(key);
    let honor = |finding: Finding, policy: &str| {
        finding
            .advise(format!("add to the constraint:\n  {policy}: Honor"))
            .fix(
                Safety::Unsafe,
                at(policy),
                Edit::Set(Scalar::Text("Honor".into())),
            )
    };
    let counted = count(floor, "pod");
    let finding = match &limit.held_by {
        Floor::MinDomains(found) => {
            let needed = domains(written.min_domains.known().unwrap_or(1), key);
            case.fault(
                RULE,
                at("minDomains"),
                format!("needs {needed}, has {found}"),
            )
            .note("with too few, the lowest count is taken as 0")
            .help(format!(
                "lower minDomains to {found}, or let it run in more {noun}s"
            ))
        }
        Floor::Tainted(domain) => {
            let label = format!("{noun} {domain} is tainted, yet counts with {counted}");
            honor(
                case.fault(RULE, at("topologyKey"), label),
                "nodeTaintsPolicy",
            )
        }
        Floor::Unselected(domain) => {
            let label = format!("{noun} {domain} is not selected, yet counts with {counted}");
            honor(
                case.fault(RULE, at("nodeAffinityPolicy"), label),
                "nodeAffinityPolicy",
            )
        }
        Floor::Small(domain) => case
            .fault(
                RULE,
                at("maxSkew"),
                format!("{noun} {domain} can hold {counted}"),
            )
            .advise(format!("make room in {domain}, or raise maxSkew"))
            .help("or use whenUnsatisfiable: ScheduleAnyway"),
    };
    let room = match limit.domains {
        0 => format!("no {noun} can take another replica"),
        open => format!("{} in {}", count(most, "replica"), domains(open, key)),
    };
    finding.note(format!(
        "so no {noun} may hold more than {floor} + maxSkew {skew}: {room}"
    ))
}

pub fn together(case: &Case, limit: &SpreadLimit, group: &Competition) -> Finding {
    diagnose(case, limit, group.available.try_into().unwrap_or(u64::MAX)).note(format!(
        "with {}, it counts {} pods",
        rivals(group),
        group.needed
    ))
}
