//! How an Argo Rollout replaces its pods.

use super::anti_affinity;
use super::scope::Place;
use crate::model::{Controller, IntOrPercent, REQUIRED, RollingUpdate, Strategy, Workload, read};
use crate::source::{Field, Value};
use crate::text::Str;

pub fn set_strategy(workload: &mut Workload, written: &Place) {
    workload.strategy = strategy(written.value);
    for kind in ["blueGreen", "canary"] {
        let required = Field::of(kind).key("antiAffinity").key(REQUIRED);
        if written.value.at(&required).is_none_or(Value::is_null) {
            continue;
        }
        if let Controller::Operator(operator) = &mut workload.controller {
            operator.keeps_revisions_apart = true;
        }
        let setting = written.field.clone().join(required.steps());
        let term = anti_affinity::next_required(workload);
        anti_affinity::locate(workload, term, setting.clone(), setting);
    }
}

fn strategy(written: &Value) -> Strategy {
    let get = |path| written.dig(path).filter(|value| !value.is_null());
    if get("blueGreen").is_some() {
        return Strategy::BlueGreen;
    }
    if get("canary").is_none() {
        return Strategy::Unknown;
    }
    if get("canary.trafficRouting").is_some() {
        // The surge settings do not apply: the stable pods stay until the promotion, unless they follow the traffic.
        let follows_traffic = read::<Str>(get("canary.dynamicStableScale")) == "true";
        return if follows_traffic {
            Strategy::Unknown
        } else {
            Strategy::BlueGreen
        };
    }
    let limit = |path| read::<Option<IntOrPercent>>(get(path)).unwrap_or(IntOrPercent::Percent(25));
    Strategy::RollingUpdate(RollingUpdate {
        max_surge: limit("canary.maxSurge"),
        max_unavailable: limit("canary.maxUnavailable"),
    })
}
