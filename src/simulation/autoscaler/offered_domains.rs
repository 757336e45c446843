//! The domains that Karpenter counts under a spread constraint, though no node be there.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::template::NodeTemplate;
use crate::model::{HOSTNAME, Toleration, ValueSet};
use crate::scheduler::{AdmittedWorkload, SpreadRule};
use crate::simulation::{AssumedGrowth, Context};
use crate::text::Str;

/// By topology key, and by the pod's tolerations where the constraint honours taints.
#[derive(Default)]
pub struct OfferedDomains(FxHashMap<(Str, Option<Vec<Toleration>>), Vec<Str>>);

impl OfferedDomains {
    /// The domains of every NodePool, even one that the pod cannot use, unless its own requirement on the key or
    /// `nodeTaintsPolicy: Honor` leaves them out.
    pub fn under(
        &mut self,
        context: Context,
        admitted: &AdmittedWorkload,
        spread: &SpreadRule,
    ) -> Vec<Str> {
        let key = &spread.term.key;
        if *key == HOSTNAME {
            return Vec::new();
        }
        let honors_taints = spread.written.honors_taints();
        let of_all_pools = || {
            let offers = context.world.supply.pools(AssumedGrowth::Known);
            offers
                .filter(|offer| offer.pool.is_karpenters())
                .filter(|offer| !honors_taints || admitted.tolerates_offer(offer))
                .flat_map(|offer| NodeTemplate::Pool(offer.clone()).domains(context.nodes(), key))
                .sorted()
                .dedup()
                .collect()
        };
        let tolerations = honors_taints.then(|| admitted.tolerations.clone());
        let domains = self
            .0
            .entry((key.clone(), tolerations))
            .or_insert_with(of_all_pools);
        let allowed = allowed_values(admitted, key);
        domains
            .iter()
            .filter(|domain| allowed.allows(domain))
            .cloned()
            .collect()
    }
}

/// Karpenter looks at the node selector and the first required term.
fn allowed_values(admitted: &AdmittedWorkload, key: &Str) -> ValueSet {
    let selector = admitted.clauses.iter().map(|clause| &clause.requirement);
    let first_term = admitted.required_terms().iter().take(1);
    let mut allowed = ValueSet::anything();
    for requirement in selector.chain(first_term.flat_map(|term| term.match_expressions.iter())) {
        if requirement.key == *key {
            allowed.narrow(requirement);
        }
    }
    allowed
}
