//! The variables of one evaluation, each built when the expression first asks for it.

use std::sync::OnceLock;

use cel::Value;
use cel::common::types::CelBool;
use cel::common::value::CowVal;
use cel::context::VariableResolver;

use super::Expression;
use super::environment::empty_context;
use super::node_terms::{IS_KNOWN, NodeTerm, VALUE};
use super::reads::{KINDS, Reads, SUSPECTS};
use super::sites::{Kind, Sites};
use super::values::{self, Boxed, NodeValue, list, map, text};
use crate::cluster::NodeId;
use crate::model::Labels;
use crate::outcome::WorkloadOutcome;
use crate::text::Str;

/// The fields of `workload` that an expression reads.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Facts<'a> {
    texts: [(&'static str, Option<&'a Str>); 3],
    labels: Option<&'a Labels>,
    replicas: Option<u64>,
}

impl<'a> Facts<'a> {
    pub fn of(placement: &'a WorkloadOutcome, reads: &Reads) -> Self {
        let workload = &placement.workload;
        let reads = |field| reads.workload.contains(field);
        let texts = [
            ("kind", &workload.kind),
            ("namespace", &workload.namespace),
            ("name", &workload.name),
        ];
        Self {
            texts: texts.map(|(field, value)| (field, reads(field).then_some(value))),
            labels: reads("labels").then_some(&workload.labels),
            replicas: reads("replicas").then_some(placement.replicas),
        }
    }

    fn value(&self) -> Boxed {
        let texts = self
            .texts
            .iter()
            .filter_map(|(field, value)| Some((*field, text((*value)?))));
        let labels = self.labels.map(|labels| ("labels", values::labels(labels)));
        let replicas = self
            .replicas
            .map(|replicas| ("replicas", values::number(replicas)));
        Box::new(map(texts.chain(labels).chain(replicas)))
    }
}

/// The values of an expression's [`NodeTerm`]s for one group of workloads.
pub struct KnownTerms<'a>(Vec<(&'a NodeTerm, OnceLock<Boxed>)>);

impl<'a> KnownTerms<'a> {
    pub fn new(expression: &'a Expression) -> Self {
        Self(
            expression
                .node_terms
                .iter()
                .map(|term| (term, OnceLock::new()))
                .collect(),
        )
    }
}

pub struct Scope<'a> {
    placement: &'a WorkloadOutcome,
    facts: &'a Facts<'a>,
    sites: &'a Sites<'a>,
    kinds: &'a [Kind<'a>],
    terms: &'a KnownTerms<'a>,
    /// Stands in for `kinds` in the loop that is searched for the nodes at fault.
    suspects: Option<Boxed>,
    built: Built,
}

#[derive(Default)]
struct Built {
    object: OnceLock<Boxed>,
    workload: OnceLock<Boxed>,
    placement: OnceLock<Boxed>,
    replicas: OnceLock<Boxed>,
    kinds: OnceLock<Boxed>,
}

impl<'a> Scope<'a> {
    pub fn new(
        placement: &'a WorkloadOutcome,
        facts: &'a Facts,
        sites: &'a Sites,
        kinds: &'a [Kind],
        terms: &'a KnownTerms,
    ) -> Self {
        Self {
            placement,
            facts,
            sites,
            kinds,
            terms,
            suspects: None,
            built: Built::default(),
        }
    }

    pub fn suspect(&mut self, kind: Option<&Kind>) {
        self.suspects = Some(list(kind.map(|kind| kind.example.value())));
    }

    fn replicas(&self) -> &Boxed {
        let node = |node_id: NodeId| match self.placement.added_node(node_id) {
            Some(added) => Some(NodeValue::of(added).boxed()),
            None => Some(self.sites.cluster.site(node_id)?.value()),
        };
        let placed = self.placement.placed.iter();
        self.built
            .replicas
            .get_or_init(|| list(placed.filter_map(|(node_id, _)| node(*node_id))))
    }

    /// The value of the term with this number, unless it has to be evaluated in its place.
    fn term(&self, number: &str) -> Option<&Boxed> {
        let (term, known) = self.terms.0.get(number.parse::<usize>().ok()?)?;
        if term.has_suspects && self.suspects.is_some() {
            return None;
        }
        if known.get().is_none() {
            let mut context = empty_context();
            context.set_variable_resolver(self);
            known
                .set(values::detached(
                    Value::resolve_val(&term.tree, &context).ok()?.as_ref(),
                )?)
                .ok();
        }
        known.get()
    }

    fn kinds(&self) -> &Boxed {
        self.built
            .kinds
            .get_or_init(|| list(self.kinds.iter().map(|kind| kind.example.value())))
    }
}

impl VariableResolver for Scope<'_> {
    fn resolve<'b>(&'b self, variable: &str) -> Option<CowVal<'b, 'b>> {
        if let Some(number) = variable.strip_prefix(IS_KNOWN) {
            return Some(CowVal::owned(CelBool::from(self.term(number).is_some())));
        }
        // The interpreter tries the longest dotted name first, so `placement` is built only where it is used whole.
        let value = match variable {
            "object" => self
                .built
                .object
                .get_or_init(|| values::manifest(&self.placement.workload.origin.value())),
            "workload" => self.built.workload.get_or_init(|| self.facts.value()),
            "placement.nodes" => self.sites.whole(),
            "placement.replicas" => self.replicas(),
            "placement" => self.built.placement.get_or_init(|| {
                Box::new(map([
                    ("nodes", self.sites.whole().clone()),
                    ("replicas", self.replicas().clone()),
                ]))
            }),
            KINDS => self.kinds(),
            SUSPECTS => self.suspects.as_ref().unwrap_or_else(|| self.kinds()),
            _ => self.term(variable.strip_prefix(VALUE)?)?,
        };
        Some(CowVal::Borrowed(value.as_ref()))
    }
}
