//! How an Argo Rollout replaces its pods.

use crate::model::{IntOrPercent, RollingUpdate, Strategy, read};
use crate::source::Value;
use crate::text::Str;

pub fn strategy(written: &Value) -> Strategy {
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
