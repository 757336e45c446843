//! Collects faults, and keeps one for each cause.

use rustc_hash::FxHashSet;

use super::spot::Spot;
use crate::diagnostic::{Assumption, Edit, Impact, Rule, Safety};
use crate::model::Workload;
use crate::project::rules::{INVALID_CONSTRAINT, UNKNOWN_FIELD};
use crate::source::{Field, Step};

pub struct Fault {
    pub rule: Rule,
    pub impact: Impact,
    pub field: Field,
    /// What follows the object's name in the headline.
    pub problem: &'static str,
    pub label: String,
    pub help: Option<String>,
    pub fix: Option<(Safety, Edit)>,
    /// What its refusal rests on. The workload is then scheduled as well.
    pub assumption: Option<Assumption>,
    role: Role,
}

#[derive(PartialEq)]
enum Role {
    Wrong,
    Missing,
    /// An unknown field, with the name of the field that it stands for.
    Stray(String),
}

impl Fault {
    pub fn help(&mut self, help: impl Into<String>) -> &mut Self {
        self.help = Some(help.into());
        self
    }

    pub fn fix(&mut self, safety: Safety, edit: Edit) -> &mut Self {
        self.fix = Some((safety, edit));
        self
    }

    pub fn lower(&mut self, impact: Impact, problem: &'static str) -> &mut Self {
        (self.impact, self.problem) = (impact, problem);
        self
    }
}

#[derive(Default)]
pub struct Checker<'a> {
    /// The model of the pods that are being checked, if any are.
    pub workload: Option<&'a Workload>,
    /// A placeholder stands for a list or a map.
    pub opaque: bool,
    faults: Vec<Fault>,
}

impl<'a> Checker<'a> {
    pub fn of(workload: &'a Workload) -> Self {
        Self {
            workload: Some(workload),
            ..Self::default()
        }
    }

    pub fn is_custom_resource(&self) -> bool {
        self.workload
            .is_some_and(|workload| workload.controller.is_operator())
    }

    /// So many faults that guessing at more would only cost time.
    pub fn is_swamped(&self) -> bool {
        self.faults.len() > 200
    }

    pub fn is_pod(&self) -> bool {
        self.workload.is_some_and(|workload| workload.kind == "Pod")
    }

    pub fn has_fault_within(&self, spot: Spot) -> bool {
        let field = spot.field();
        self.faults.iter().any(|fault| {
            fault.impact == Impact::Failure && fault.field.steps().starts_with(field.steps())
        })
    }

    pub fn refuse(&mut self, spot: Spot, label: String) -> &mut Fault {
        self.add(INVALID_CONSTRAINT, spot.field(), label, Role::Wrong)
    }

    /// A fault that the server finds only in a pod: it takes the template, and then no pod is ever made.
    pub fn refuse_pods(&mut self, spot: Spot, label: String) -> &mut Fault {
        let is_template = !self.is_pod();
        let fault = self.refuse(spot, label);
        if is_template {
            fault.lower(Impact::Failure, "the API server would refuse its pods")
        } else {
            fault
        }
    }

    /// Something is absent, which goes unreported if it turns out to be misspelt or misplaced.
    pub fn missing(&mut self, spot: Spot, label: String) -> &mut Fault {
        self.add(INVALID_CONSTRAINT, spot.field(), label, Role::Missing)
    }

    pub fn stray(&mut self, spot: Spot, meant: &str, label: String) -> &mut Fault {
        self.add(
            UNKNOWN_FIELD,
            spot.field(),
            label,
            Role::Stray(meant.to_owned()),
        )
    }

    pub fn report(&mut self, rule: Rule, spot: Spot, label: String) -> &mut Fault {
        self.add(rule, spot.field(), label, Role::Wrong)
    }

    fn add(&mut self, rule: Rule, field: Field, label: String, role: Role) -> &mut Fault {
        let impact = Impact::Failure;
        let problem = "the API server would refuse it";
        self.faults.push_mut(Fault {
            rule,
            impact,
            field,
            problem,
            label,
            help: None,
            fix: None,
            assumption: None,
            role,
        })
    }

    pub fn faults(self) -> Vec<Fault> {
        let mut faults = self.faults;
        if let Some(guess) = self.workload.and_then(|it| it.assumed_release.as_deref()) {
            for fault in faults
                .iter_mut()
                .filter(|fault| fault.label.contains(guess))
            {
                fault.assumption = Some(Assumption::AssumedIdentity);
            }
        }
        let may_drop = self
            .workload
            .is_some_and(|it| it.apply.may_drop_unknown_fields);
        if may_drop && !faults.iter().any(|fault| fault.role == Role::Missing) {
            for fault in &mut faults {
                if matches!(fault.role, Role::Stray(_)) && fault.impact == Impact::Failure {
                    fault.problem = "has a field that is refused or dropped";
                    fault.assumption = Some(Assumption::StrictClient);
                }
            }
        }
        if faults.len() < 2 {
            return faults;
        }
        let mut parents = FxHashSet::default();
        let mut meant = FxHashSet::default();
        for fault in faults
            .iter()
            .filter(|fault| fault.impact == Impact::Failure)
        {
            if let Role::Stray(name) = &fault.role {
                parents.insert(parent(fault.field.steps()).to_vec());
                meant.insert(name.clone());
            }
        }
        let mut fields = FxHashSet::default();
        let mut moves = FxHashSet::default();
        // What is wrong with a field explains more than what it then lacks.
        faults.sort_by_key(|fault| fault.role == Role::Missing);
        faults.retain(|fault| {
            let steps = fault.field.steps();
            match (&fault.role, steps.last()) {
                (Role::Missing, Some(Step::Key(name))) if meant.contains(name.as_str()) => false,
                (Role::Missing, _)
                    if parents.contains(parent(steps))
                        || parents.contains(parent(parent(steps))) =>
                {
                    false
                }
                // Neighbours that need the same move are one slip.
                (Role::Stray(_), _) if fault.help.is_some() => {
                    moves.insert((parent(steps).to_vec(), fault.help.clone()))
                }
                _ => fields.insert((fault.field.clone(), fault.impact)),
            }
        });
        faults
    }
}

pub fn parent(steps: &[Step]) -> &[Step] {
    steps.split_last().map_or(&[], |(_, parent)| parent)
}
