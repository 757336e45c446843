//! Requests and limits, of containers and of whole pods.

use std::cmp::Ordering;

use super::checker::Checker;
use super::shape::Shape::{self, *};
use super::shape::Type;
use super::spot::Spot;
use crate::diagnostic::{Edit, Impact, Safety, Scalar};
use crate::model::{CPU, Container, MEMORY, PodSpec, Quantity, amount, is_extended_resource};
use crate::project::rules::INEFFECTIVE_CONSTRAINT;
use crate::text::{is_placeholder, nearest};

const HUGE_PAGES: &str = "hugepages-";
const STANDARD: [&str; 3] = [CPU, MEMORY, "ephemeral-storage"];
const SIDES: [&str; 2] = ["requests", "limits"];

pub const AMOUNTS: Shape = Map(&Amount);

pub static CONTAINER_RESOURCES: Type = Type {
    fields: &[
        ("requests", AMOUNTS),
        ("limits", AMOUNTS),
        ("claims", List(&Object(&CLAIM))),
    ],
    check: of_container,
    ..Type::PLAIN
};

pub static POD_RESOURCES: Type = Type {
    fields: &[("requests", AMOUNTS), ("limits", AMOUNTS)],
    others: "claims",
    check: of_pod,
    ..Type::PLAIN
};

static CLAIM: Type = Type {
    fields: &[("name", Text)],
    required: &["name"],
    others: "request",
    grows: true,
    check: declared_claim,
};

fn declared_claim(checker: &mut Checker, claim: Spot) {
    let spot = claim.get("name");
    if !spot.is_set() || checker.opaque {
        return;
    }
    let (Some(workload), Some(name)) = (checker.workload, spot.text()) else {
        return;
    };
    if !workload
        .spec
        .resource_claims
        .iter()
        .any(|own| own.name == name || is_placeholder(&own.name))
    {
        checker.refuse(spot, format!("the pod's `resourceClaims` has no `{name}`"));
    }
}

/// Visits each limit, and each request but for those that only repeat their limit.
fn each_amount(resources: Spot, mut visit: impl FnMut(&str, Spot)) {
    let requests = resources.get("requests");
    let limits = resources.get("limits");
    let own = requests
        .entries()
        .filter(|(name, request)| limits.get(name).written() != request.written());
    let written = limits
        .entries()
        .chain(own)
        .filter(|(name, spot)| spot.is_set() && !is_placeholder(name));
    written.for_each(|(name, spot)| visit(name, spot));
}

fn of_container(checker: &mut Checker, resources: Spot) {
    each_amount(resources, |name, spot| {
        if is_known(name) {
            return divisible(checker, name, spot);
        }
        let fault = checker.refuse(spot, format!("`{name}` is not a resource"));
        match nearest(name, STANDARD) {
            Some(meant) => fault.help(format!("did you mean `{meant}`?")),
            None => fault.help(
                "use cpu, memory, ephemeral-storage, hugepages-SIZE, or a name like nvidia.com/gpu",
            ),
        };
    });
    within_limits(checker, resources);
    if let Some(label) = lone_huge_pages(resources) {
        checker.refuse(resources, label);
    }
}

fn lone_huge_pages(resources: Spot) -> Option<String> {
    let mut names = SIDES
        .iter()
        .filter_map(|side| resources.value.get(side))
        .flat_map(|side| side.entries());
    let pages = names
        .clone()
        .find(|entry| entry.key.starts_with(HUGE_PAGES))?;
    let is_alone =
        !names.any(|entry| entry.key == CPU || entry.key == MEMORY || is_placeholder(&entry.key));
    is_alone.then(|| format!("`{}` needs cpu or memory beside it", pages.key))
}

fn is_known(name: &str) -> bool {
    STANDARD.contains(&name)
        || name.starts_with(HUGE_PAGES)
        || name.contains("kubernetes.io/")
        || is_extended_resource(name)
}

/// `512m` for `512Mi`. A long number of thousandths is no slip: it is how the API server writes `1.1Gi`.
fn in_millibytes(checker: &mut Checker, spot: Spot) {
    let thousandths = spot
        .written()
        .strip_suffix('m')
        .and_then(|number| number.parse::<u32>().ok());
    let Some(number) = thousandths.filter(|number| (1..1_000_000).contains(number)) else {
        return;
    };
    let label = format!(
        "`m` means thousandths, so {number}m is {} bytes",
        f64::from(number) / 1000.0
    );
    checker
        .report(INEFFECTIVE_CONSTRAINT, spot, label)
        .lower(Impact::Flaw, "it asks for next to nothing")
        .help(format!("write `{}: {number}Mi`", spot.name()))
        .fix(
            Safety::Unsafe,
            Edit::Set(Scalar::Text(format!("{number}Mi").into())),
        );
}

fn divisible(checker: &mut Checker, name: &str, spot: Spot) {
    if name != CPU && STANDARD.contains(&name) {
        return in_millibytes(checker, spot);
    }
    let page = name.strip_prefix(HUGE_PAGES);
    let Some(quantity) = (page.is_some() || is_extended_resource(name))
        .then(|| spot.quantity())
        .flatten()
    else {
        return;
    };
    let label = match page.map(|size| size.parse::<Quantity>().map_or(0, |size| size.units(name))) {
        None if quantity.is_whole() => return,
        Some(size) if size > 0 && quantity.units(name) % size == 0 => return,
        None => format!("`{name}` comes only in whole units, not {}", spot.written()),
        Some(_) => format!("{} is not a whole number of `{name}` pages", spot.written()),
    };
    checker.refuse(spot, label);
}

/// In thousandths, to which the server rounds before it compares.
fn rounded(quantity: Quantity) -> (i64, i64) {
    (quantity.units(CPU), quantity.units(MEMORY))
}

fn within_limits(checker: &mut Checker, resources: Spot) {
    let requests = resources.get("requests");
    let limits = resources.get("limits");
    if limits.is_set() && !limits.is_map() {
        return;
    }
    for (name, request) in requests
        .entries()
        .filter(|(name, request)| request.is_set() && !is_placeholder(name))
    {
        let limit = limits.get(name);
        let is_exact = is_extended_resource(name) || name.starts_with(HUGE_PAGES);
        if is_exact && !limit.is_set() {
            let fault = checker.missing(
                request,
                format!("a request for `{name}` needs an equal limit"),
            );
            fault.help(format!(
                "add `{name}: {}` under `limits`",
                request.written()
            ));
        }
        let Some(most) = limit.quantity().filter(|most| !most.is_negative()) else {
            continue;
        };
        let relation = match request
            .quantity()
            .map(|asked| rounded(asked).cmp(&rounded(most)))
        {
            Some(Ordering::Greater) => "is above",
            Some(Ordering::Less) if is_exact => "must equal",
            _ => continue,
        };
        let label = format!(
            "the request of {} {relation} the limit of {}",
            request.written(),
            limit.written()
        );
        let help = if is_exact {
            "make them equal, or keep only the limit"
        } else {
            "lower it, or raise the limit"
        };
        checker.refuse(request, label).help(help);
    }
}

fn of_pod(checker: &mut Checker, resources: Spot) {
    let Some(spec) = checker.workload.map(|workload| &workload.spec) else {
        return;
    };
    if spec.os.name == "windows" {
        checker.refuse(
            resources,
            "a Windows pod cannot have pod-level `resources`".into(),
        );
        return;
    }
    if resources.get("claims").is_set() {
        checker.refuse(
            resources.get("claims"),
            "only a container's `resources` may have `claims`".into(),
        );
    }
    within_limits(checker, resources);
    each_amount(resources, |name, spot| {
        if name == CPU || name == MEMORY || name.starts_with(HUGE_PAGES) {
            return divisible(checker, name, spot);
        }
        let fault = checker.refuse(spot, format!("`{name}` cannot be set for a whole pod"));
        fault.help("move it to a container: a pod takes only cpu, memory and hugepages");
    });
    for side in SIDES {
        resources
            .get(side)
            .entries()
            .for_each(|(_, spot)| covers_containers(checker, spec, side, spot));
    }
    // A pod, but not a template, first takes over its containers' requests.
    let requests = spec
        .containers
        .iter()
        .map(|container| &container.resources.requests);
    let inherits = checker.is_pod()
        && requests
            .flat_map(|all| all.get(CPU).or(all.get(MEMORY)))
            .next()
            .is_some();
    if !inherits && let Some(label) = lone_huge_pages(resources) {
        checker.refuse(resources, label);
    }
}

fn covers_containers(checker: &mut Checker, spec: &PodSpec, side: &str, spot: Spot) {
    let name = spot.name();
    let Some(quantity) = spot.quantity() else {
        return;
    };
    let limit = |container: &Container| container.resources.limits.units(name);
    let request = |container: &Container| container.resources.requests.units(name);
    let own = quantity.units(name);
    let defaulted = total(spec, |container| request(container).or(limit(container)));
    let label = |what: &str, units| {
        format!(
            "{} is below {what} of {}",
            spot.written(),
            amount(name, units)
        )
    };
    let largest_limit = spec.containers.iter().filter_map(limit).max().unwrap_or(0);
    if quantity.is_negative() {
        return;
    }
    if side == "limits" && largest_limit > own {
        checker.refuse(spot, label("a container's limit", largest_limit));
    } else if side == "requests" && total(spec, request) > own {
        checker.refuse(
            spot,
            label("the containers' requests", total(spec, request)),
        );
    } else if defaulted > own && (side == "requests" || spec.resources.requests.get(name).is_none())
    {
        checker.refuse_pods(spot, label("the containers' requests", defaulted));
    }
}

/// The most that the containers use at any one time.
fn total(spec: &PodSpec, units: impl Fn(&Container) -> Option<i64>) -> i64 {
    let mut running = 0_i64;
    let mut peak = 0;
    for container in spec.init_containers.iter() {
        let together = running.saturating_add(units(container).unwrap_or(0));
        peak = peak.max(together);
        running = if container.is_sidecar() {
            together
        } else {
            running
        };
    }
    spec.containers
        .iter()
        .filter_map(units)
        .fold(running, i64::saturating_add)
        .max(peak)
}
