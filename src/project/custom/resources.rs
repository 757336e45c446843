//! The requests that an operator works out for its main container.

use super::scope::{Scope, text_value};
use super::table::{DefaultResources, DefaultsPer, Device, JavaMemory, SparkOverhead};
use super::template::{Template, main_container};
use crate::model::Resources;
use crate::text::is_placeholder;

const MEBIBYTE: f64 = 1024.0 * 1024.0;
/// Spark's own for a JVM job. Others get more, so the request is a lower bound.
const SPARK_OVERHEAD_FACTOR: f64 = 0.1;
const SPARK_LEAST_OVERHEAD: f64 = 384.0 * MEBIBYTE;

impl DefaultResources {
    pub(super) fn fill(&self, resources: &mut Resources) {
        let written = resources.clone();
        let applies = |name: &str| match self.per {
            DefaultsPer::Container => written == Resources::default(),
            DefaultsPer::Resource => {
                written.requests.get(name).is_none() && written.limits.get(name).is_none()
            }
            DefaultsPer::Amount => true,
        };
        for (name, amount) in self.requests.iter() {
            if applies(name) && written.requests.get(name).is_none() {
                resources.requests.set(name, amount);
            }
        }
        for (name, amount) in self.limits.iter() {
            if applies(name) && written.limits.get(name).is_none() {
                resources.limits.set(name, amount);
            }
        }
    }
}

impl JavaMemory {
    pub(super) fn add_to(&self, template: &mut Template, scope: &Scope) {
        let written = scope.first_text(&self.path);
        let heap = if written.is_empty() {
            java_bytes(&self.default)
        } else {
            java_bytes(&written)
        };
        let (Some(heap), Some(first)) = (heap, self.path.first()) else {
            return;
        };
        let overhead = self.spark_overhead.as_ref();
        let total = heap + overhead.map_or(0.0, |overhead| overhead.bytes(heap, scope));
        let real = match scope.first_set(&self.path) {
            Some(place) => place.field,
            None => scope.field_of(first),
        };
        let amount = text_value(format!("{}Mi", (total / MEBIBYTE).floor()));
        for usual in ["resources.requests.memory", "resources.limits.memory"] {
            template.put(main_container().then(usual), real.clone(), amount.clone());
        }
    }
}

impl SparkOverhead {
    fn bytes(&self, heap: f64, scope: &Scope) -> f64 {
        let amount = scope.first_text(&self.amount);
        if !amount.is_empty() {
            return java_bytes(&amount).unwrap_or(0.0);
        }
        let factor = scope.first_text(&self.factor).parse();
        (heap * factor.unwrap_or(SPARK_OVERHEAD_FACTOR)).max(SPARK_LEAST_OVERHEAD)
    }
}

/// Reads `512m`, `2g`, `2 GB` and `2Gi`, all of which count in powers of 1024.
fn java_bytes(text: &str) -> Option<f64> {
    let text = text.to_ascii_lowercase();
    let number = text.trim_end_matches(|c: char| c.is_ascii_alphabetic());
    let power = match text[number.len()..].trim_end_matches(['b', 'i']) {
        "" => 0,
        "k" => 1,
        "m" => 2,
        "g" => 3,
        "t" => 4,
        _ => return None,
    };
    Some(number.trim().parse::<f64>().ok()? * 1024_f64.powi(power))
}

impl Device {
    pub(super) fn add_to(&self, template: &mut Template, scope: &Scope) {
        let name = scope.text(&self.name);
        if let Some(count) = scope.place(&self.count)
            && !name.is_empty()
            && !is_placeholder(&name)
        {
            let usual = main_container().then("resources.limits").key(&name);
            template.put(usual, count.field, count.value.clone());
        }
    }
}
