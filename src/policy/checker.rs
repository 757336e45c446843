//! Runs one policy over workloads, and words what it finds.

use std::sync::OnceLock;

use rayon::prelude::*;

use super::evaluation::{Answer, Evaluator, Question};
use super::sites::{AlikeWorkloads, NodeValues, Sites};
use super::{Expression, Policy, cost, stand_ins};
use crate::diagnostic::{Assumption, Finding, Impact, Rule, Severity};
use crate::model::{Node, REQUIRED, Workload};
use crate::outcome::WorkloadOutcome;
use crate::source::{At, Field};
use crate::text::is_placeholder;

pub struct Checker<'a> {
    policy: &'a Policy,
    cluster: &'a NodeValues<'a>,
    applies: Option<Question<'a>>,
    require: Question<'a>,
    seen: OnceLock<stand_ins::Seen>,
}

/// What a policy's expressions say of one workload. One that is absent, or was not asked, counts as true.
struct Answers<'a> {
    position: usize,
    placement: &'a WorkloadOutcome,
    applies: Answer,
    require: Answer,
}

impl<'a> Checker<'a> {
    pub fn new(policy: &'a Policy, cluster: &'a NodeValues<'a>) -> Self {
        let applies = policy.applies.as_ref().map(Question::new);
        let require = Question::new(&policy.require);
        Self {
            policy,
            cluster,
            applies,
            require,
            seen: OnceLock::new(),
        }
    }

    /// In the order of the workloads.
    pub fn findings(&self, groups: &[AlikeWorkloads]) -> Vec<Finding> {
        let mut answers: Vec<_> = groups
            .par_iter()
            .flat_map_iter(|group| self.ask(group))
            .collect();
        answers.sort_by_key(|answers| answers.position);
        answers
            .into_iter()
            .filter_map(|answers| self.conclude(answers))
            .collect()
    }

    fn ask<'g>(&self, group: &AlikeWorkloads<'g>) -> Vec<Answers<'g>> {
        let Some((_, first)) = group.first() else {
            return Vec::new();
        };
        let sites = Sites::new(self.cluster, &first.reachable, self.stand_ins(first));
        let mut applies = self
            .applies
            .as_ref()
            .map(|applies| Evaluator::new(applies, &sites));
        let mut require = Evaluator::new(&self.require, &sites);
        let mut answers = Vec::new();
        for &(position, placement) in group {
            // A workload that the API server refuses lands nowhere, and has its finding already.
            if placement.workload.refused && self.policy.needs_snapshot() {
                continue;
            }
            let applies = applies
                .as_mut()
                .map_or(Answer::True, |applies| applies.ask(position, placement));
            let require = if matches!(applies, Answer::True) {
                require.ask(position, placement)
            } else {
                Answer::True
            };
            answers.push(Answers {
                position,
                placement,
                applies,
                require,
            });
        }
        answers
    }

    fn conclude(
        &self,
        Answers {
            position,
            placement,
            applies,
            require,
        }: Answers,
    ) -> Option<Finding> {
        if let Some(question) = &self.applies {
            match question.settle(position, applies) {
                Answer::True => {}
                answer => return self.failure(placement, "match", question.expression, answer),
            }
        }
        match self.require.settle(position, require) {
            Answer::False(culprits) => Some(self.breach(placement, culprits)),
            answer => self.failure(placement, "require", self.require.expression, answer),
        }
    }

    /// `None` if there would be too many.
    fn stand_ins(&self, placement: &WorkloadOutcome) -> Option<Vec<Node>> {
        if placement.offers.is_empty()
            || !self
                .policy
                .expressions()
                .any(|expression| expression.reads.nodes)
        {
            return Some(Vec::new());
        }
        let words = self
            .policy
            .expressions()
            .flat_map(|expression| &expression.reads.words);
        stand_ins::of(
            placement,
            self.seen
                .get_or_init(|| stand_ins::seen(words, self.cluster)),
        )
    }

    fn breach(&self, placement: &WorkloadOutcome, culprits: Option<String>) -> Finding {
        let label = culprits.unwrap_or_else(|| "does not meet the policy".into());
        self.finding(placement, label)
            .help(format!("the policy requires: {}", self.policy.require.text))
    }

    /// The finding for an answer that is neither true nor false.
    fn failure(
        &self,
        placement: &WorkloadOutcome,
        key: &str,
        expression: &Expression,
        answer: Answer,
    ) -> Option<Finding> {
        const TEST_THE_KEY: &str = "where a key may be absent, test it with has(a.key), or read it with a[?\"key\"].orValue(\"\")";
        const LOOP_LESS: &str =
            "loop over less; over `placement.nodes`, `all` and `exists` cost least";
        let (cause, advice) = match answer {
            Answer::True | Answer::False(_) => return None,
            Answer::Failed(cause) if cause.starts_with("no such key") => {
                (cause, Some(TEST_THE_KEY))
            }
            Answer::Failed(cause) => (cause, None),
            Answer::PastCostLimit => (
                format!("it costs more than the limit of {} steps", cost::MOST_STEPS),
                Some(LOOP_LESS),
            ),
            Answer::GivenUp => (
                "it passed its cost limit on an earlier workload".into(),
                Some(LOOP_LESS),
            ),
            Answer::TooManyStandIns => (
                format!(
                    "the labels that it reads give more than the limit of {} kinds of new node",
                    stand_ins::MOST
                ),
                Some("split it into policies that each read fewer labels"),
            ),
        };
        let finding = self.finding(
            placement,
            format!("the policy could not be evaluated: {cause}"),
        );
        Some(advice.into_iter().fold(
            finding.help(format!("{key}: {}", expression.text)),
            Finding::help,
        ))
    }

    fn finding(&self, placement: &WorkloadOutcome, label: String) -> Finding {
        let policy = self.policy;
        let workload = &*placement.workload;
        let at = if policy.needs_snapshot() {
            node_constraints(workload)
        } else {
            workload.at(Field::of("metadata.name"))
        };
        let impact = match policy.severity {
            Severity::Error => Impact::Failure,
            Severity::Warning => Impact::Flaw,
            Severity::Note => Impact::Advice,
        };
        let mut finding = Finding::about(
            workload,
            Rule::of_policy(&policy.name, policy.severity),
            impact,
            at,
            &policy.message,
            label,
        );
        finding.is_permanent = !policy
            .expressions()
            .any(|expression| expression.reads.replicas);
        if self.rests_on_a_placeholder(placement) {
            finding = finding.assuming(Assumption::Placeholder);
        }
        finding
    }

    fn rests_on_a_placeholder(&self, placement: &WorkloadOutcome) -> bool {
        let workload = &placement.workload;
        self.policy
            .expressions()
            .map(|expression| &expression.reads)
            .any(|reads| {
                let counts = reads.replicas || reads.workload.contains("replicas");
                (placement.has_placeholder && (reads.nodes || reads.replicas))
                    || (workload.has_unknown_replicas() && counts)
                    || (is_placeholder(&workload.namespace) && reads.workload.contains("namespace"))
            })
    }
}

/// The field that says where the workload may land, or its name where none does.
fn node_constraints(workload: &Workload) -> At {
    if !workload
        .spec
        .affinity
        .node_affinity
        .required
        .terms
        .is_empty()
    {
        workload.at_spec(Field::of("affinity.nodeAffinity").key(REQUIRED))
    } else if !workload.spec.node_selector.is_empty() {
        workload.at_spec(Field::of("nodeSelector"))
    } else {
        workload.at(Field::of("metadata.name"))
    }
}
