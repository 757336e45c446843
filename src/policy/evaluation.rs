//! One expression, evaluated for the workloads of one group.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::scope::{Facts, KnownTerms, Scope};
use super::sites::{Kind, Sites};
use super::{Expression, cost};
use crate::cluster::NodeId;
use crate::outcome::WorkloadOutcome;
use crate::text::{count, some_of};

#[derive(Clone)]
pub enum Answer {
    True,
    /// With the nodes at fault, where some can be named.
    False(Option<String>),
    Failed(String),
    PastCostLimit,
    /// An earlier workload took the expression past the limit, and so might each of thousands more.
    GivenUp,
    TooManyStandIns,
}

/// What all groups share of one expression.
pub struct Question<'a> {
    pub expression: &'a Expression,
    /// [`NodeValues::kinds`](super::sites::NodeValues::kinds) for it.
    cluster_kinds: OnceLock<Vec<NodeId>>,
    /// The position of the first workload that took it past the cost limit.
    past_limit_at: AtomicUsize,
}

impl<'a> Question<'a> {
    pub fn new(expression: &'a Expression) -> Self {
        Self {
            expression,
            cluster_kinds: OnceLock::new(),
            past_limit_at: usize::MAX.into(),
        }
    }

    /// Once all groups are done, drops an answer that only a race between threads let through.
    pub fn settle(&self, position: usize, answer: Answer) -> Answer {
        if self.is_given_up(position) {
            Answer::GivenUp
        } else {
            answer
        }
    }

    fn is_given_up(&self, position: usize) -> bool {
        position > self.past_limit_at.load(Ordering::Relaxed)
    }
}

pub struct Evaluator<'a> {
    question: &'a Question<'a>,
    sites: &'a Sites<'a>,
    kinds: OnceLock<Vec<Kind<'a>>>,
    terms: KnownTerms<'a>,
    answers: FxHashMap<Facts<'a>, Answer>,
}

impl<'a> Evaluator<'a> {
    pub fn new(question: &'a Question<'a>, sites: &'a Sites<'a>) -> Self {
        let terms = KnownTerms::new(question.expression);
        Self {
            question,
            sites,
            kinds: OnceLock::new(),
            terms,
            answers: FxHashMap::default(),
        }
    }

    pub fn ask(&mut self, position: usize, placement: &'a WorkloadOutcome) -> Answer {
        let reads = &self.question.expression.reads;
        if self.question.is_given_up(position) {
            return Answer::GivenUp;
        }
        if reads.nodes && !self.sites.is_complete {
            return Answer::TooManyStandIns;
        }
        let facts = Facts::of(placement, reads);
        if let Some(answer) = self.answers.get(&facts) {
            return answer.clone();
        }
        let answer = self.evaluate(placement, &facts);
        if matches!(answer, Answer::PastCostLimit) {
            self.question
                .past_limit_at
                .fetch_min(position, Ordering::Relaxed);
        }
        if !reads.object && !reads.replicas {
            self.answers.insert(facts, answer.clone());
        }
        answer
    }

    fn evaluate(&self, placement: &WorkloadOutcome, facts: &Facts) -> Answer {
        let Question {
            expression,
            cluster_kinds,
            ..
        } = self.question;
        let reads = &expression.reads;
        let kinds = self.kinds.get_or_init(|| match reads.nodes {
            true => self
                .sites
                .by_kind(cluster_kinds.get_or_init(|| self.sites.cluster.kinds(&reads.looks))),
            false => Vec::new(),
        });
        let mut scope = Scope::new(placement, facts, self.sites, kinds, &self.terms);
        match cost::within_limit(|| expression.holds(&scope)) {
            None => Answer::PastCostLimit,
            Some(Ok(true)) => Answer::True,
            Some(Ok(false)) if reads.has_suspects => Answer::False(
                cost::within_limit(|| culprits(expression, &mut scope, kinds)).flatten(),
            ),
            Some(Ok(false)) => Answer::False(None),
            Some(Err(cause)) => Answer::Failed(cause),
        }
    }
}

/// The nodes that each make the expression false, if it would be true with none.
fn culprits(expression: &Expression, scope: &mut Scope, kinds: &[Kind]) -> Option<String> {
    let mut holds_for = |kind: Option<&Kind>| {
        scope.suspect(kind);
        expression.holds(scope) == Ok(true)
    };
    if !holds_for(None) {
        return None;
    }
    let (existing, stand_ins): (Vec<_>, Vec<_>) = kinds
        .iter()
        .filter(|kind| !holds_for(Some(kind)))
        .partition(|kind| kind.exists);
    let mut places = Vec::new();
    if let Some(first) = existing.first() {
        let nodes = existing.iter().map(|kind| kind.count).sum::<usize>();
        let name = &first.example.node.name;
        places.push(if nodes == 1 {
            format!("node {name}")
        } else {
            format!("{} such as {name}", count(nodes, "node"))
        });
    }
    let pools = stand_ins
        .iter()
        .map(|kind| &kind.example.node.name)
        .sorted()
        .dedup()
        .collect_vec();
    if !pools.is_empty() {
        places.push(format!("new nodes of {}", some_of(pools, 3)));
    }
    (!places.is_empty()).then(|| {
        format!(
            "may land on {}, which the policy rules out",
            places.join(", and on ")
        )
    })
}
