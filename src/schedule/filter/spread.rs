//! PodTopologySpread, for `DoNotSchedule`.

use super::{Scene, taints};
use crate::cluster::{NodeSet, Slot};
use crate::model::Taint;
use crate::schedule::census::Query;
use crate::schedule::subject::{Replica, SpreadRule};
use crate::schedule::tally::Tally;
use crate::schedule::{Context, Subject};

/// The nodes that the constraint's two policies include. `lifted` overlooks transient taints.
pub fn included(context: Context, subject: &Subject, rule: &SpreadRule, lifted: bool) -> NodeSet {
    let nodes = context.nodes();
    let mut included = if rule.written.honors_selectors() { &subject.selected } else { nodes.all() }.clone();
    if rule.written.honors_taints() {
        let counts = |taint: &Taint| taint.blocks() && !(lifted && taint.is_transient());
        included.subtract(&taints::refusing(nodes, &subject.tolerations, counts));
    }
    included
}

/// The nodes whose domains count: those included that have the key of every hard constraint.
pub fn eligible(context: Context, subject: &Subject, replica: &Replica, rule: &SpreadRule, lifted: bool) -> NodeSet {
    let mut eligible = included(context, subject, rule, lifted);
    replica.hard_spreads().for_each(|rule| eligible.keep(context.nodes().topology(&rule.term.key).holders()));
    eligible
}

/// A DaemonSet's pod selects only its own node, which then is the only domain.
pub fn is_vacuous(subject: &Subject, rule: &SpreadRule) -> bool {
    subject.daemon_nodes.is_some() && rule.written.honors_selectors()
}

pub struct SpreadFilter<'a> {
    pub rule: SpreadRule,
    tally: Tally<'a>,
    eligible: NodeSet,
    too_few_domains: bool,
}

impl<'a> SpreadFilter<'a> {
    pub fn new(scene: &mut Scene<'_, 'a>, subject: &Subject, replica: &Replica, rule: &SpreadRule) -> Self {
        let eligible = match is_vacuous(subject, rule) {
            true => NodeSet::default(),
            false => eligible(scene.context, subject, replica, rule, false),
        };
        let tally = scene.tally(&rule.term.key, &Query::for_spread(&rule.term), Some(&eligible));
        let least_domains = rule.written.min_domains.known().filter(|least| *least > 1);
        let too_few_domains =
            least_domains.is_some_and(|least| (tally.topology.domains_among(&eligible) as i64) < least);
        Self { rule: rule.clone(), tally, eligible, too_few_domains }
    }

    pub fn labelled(&self) -> &NodeSet {
        self.tally.topology.holders()
    }

    pub fn restrict(&self, nodes: &mut NodeSet) {
        nodes.keep(self.labelled());
        if self.tally.levels().is_empty() {
            return;
        }
        let least = if self.too_few_domains { 0 } else { self.tally.least(&self.eligible) };
        nodes.subtract(&self.tally.above(least + self.rule.written.skew() - i64::from(self.rule.counts_self)));
    }

    pub fn placed(&mut self, slot: Slot) {
        if self.rule.counts_self && self.rule.term.selector.is_some() && self.eligible.contains(slot) {
            self.tally.add(slot, 1);
        }
    }
}
