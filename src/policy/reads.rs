//! What an expression reads, found before it runs.
//!
//! `all` and `exists` give the same answer for nodes that look alike, so such loops over `placement.nodes` are
//! rewritten to visit one node of each kind. That makes a policy's cost independent of the size of the cluster.

use std::collections::BTreeSet;

use cel::ExecutionError;
use cel::common::ast::operators::{IN, INDEX, LOGICAL_AND, LOGICAL_OR, OPT_INDEX, OPT_SELECT};
use cel::common::ast::{CallExpr, ComprehensionExpr, EntryExpr, Expr, IdedExpr, LiteralValue};

use super::environment::empty_context;
use crate::text::{Str, nearest};

/// One node of each kind. No user can write this name.
pub const KINDS: &str = "@kinds";
/// The same, in the one loop that is run again to find the nodes at fault.
pub const SUSPECTS: &str = "@suspects";

/// The interpreter recurses, and has [`STACK_BYTES`](super::STACK_BYTES) to do so.
const DEEPEST: usize = 40;

pub const VARIABLES: [&str; 3] = ["object", "workload", "placement"];
const WORKLOAD: [&str; 5] = ["kind", "namespace", "name", "labels", "replicas"];
const PLACEMENT: [&str; 2] = ["nodes", "replicas"];
const NODE: [&str; 3] = ["name", "labels", "taints"];

#[derive(Default)]
pub struct Reads {
    pub object: bool,
    pub workload: BTreeSet<&'static str>,
    pub nodes: bool,
    pub replicas: bool,
    /// What the rewritten loops can see of a node.
    pub looks: Looks,
    pub has_suspects: bool,
    /// Every string and field name in the expression, any of which may be a label's key.
    pub words: BTreeSet<Str>,
}

#[derive(Default)]
pub struct Looks {
    /// `labels` among these stands for all labels.
    pub fields: BTreeSet<&'static str>,
    pub labels: BTreeSet<Str>,
}

impl Reads {
    pub fn of(tree: &mut IdedExpr) -> Result<Self, String> {
        let mut walk = Walk::default();
        walk.expression(tree)?;
        Ok(walk.reads)
    }
}

#[derive(Default)]
struct Walk {
    reads: Reads,
    depth: usize,
    /// The loop variables in scope, each with whether it stands for a kind of node.
    locals: Vec<(String, bool)>,
}

impl Walk {
    fn expression(&mut self, tree: &mut IdedExpr) -> Result<(), String> {
        self.depth += 1;
        if self.depth + path(tree).map_or(0, |(_, steps)| steps.len()) > DEEPEST {
            return Err(format!("it is nested more than {DEEPEST} levels deep"));
        }
        self.parts(tree)?;
        self.depth -= 1;
        Ok(())
    }

    fn parts(&mut self, tree: &mut IdedExpr) -> Result<(), String> {
        if let Some((root, steps)) = path(tree) {
            self.reads
                .words
                .extend(steps.iter().map(|step| Str::from(*step)));
            return self.variable(root, &steps);
        }
        match &mut tree.expr {
            Expr::Call(call) => self.call(call),
            Expr::Comprehension(comprehension) => self.comprehension(comprehension),
            Expr::Select(select) => {
                self.reads.words.insert(select.field.as_str().into());
                self.expression(&mut select.operand)
            }
            Expr::List(list) => list
                .elements
                .iter_mut()
                .try_for_each(|element| self.expression(element)),
            Expr::Map(map) => map
                .entries
                .iter_mut()
                .try_for_each(|entry| match &mut entry.expr {
                    EntryExpr::MapEntry(entry) => self
                        .expression(&mut entry.key)
                        .and(self.expression(&mut entry.value)),
                    EntryExpr::StructField(field) => self.expression(&mut field.value),
                }),
            Expr::Struct(literal) => Err(format!("unknown type `{}`", literal.type_name)),
            Expr::Literal(_) | Expr::Ident(_) | Expr::Unspecified => {
                self.reads.words.extend(string(tree).map(Str::from));
                Ok(())
            }
        }
    }

    fn local(&self, name: &str) -> Option<bool> {
        self.locals
            .iter()
            .rev()
            .find(|(local, _)| local == name)
            .map(|(_, is_node)| *is_node)
    }

    fn variable(&mut self, root: &str, steps: &[&str]) -> Result<(), String> {
        match (self.local(root), root.trim_start_matches('.'), steps) {
            (Some(false), ..) => {}
            (Some(true), _, ["labels", key, ..]) => {
                self.reads.looks.labels.extend([Str::from(*key)])
            }
            (Some(true), ..) => self
                .reads
                .looks
                .fields
                .extend(fields("a node", &NODE, steps)?),
            (None, "object", _) => self.reads.object = true,
            (None, "workload", _) => {
                self.reads
                    .workload
                    .extend(fields("`workload`", &WORKLOAD, steps)?)
            }
            (None, "placement", _) => {
                let read = fields("`placement`", &PLACEMENT, steps)?;
                self.reads.nodes |= read.contains(&"nodes");
                self.reads.replicas |= read.contains(&"replicas");
            }
            // A type's name, such as `string`.
            _ if is_declared(Expr::Ident(root.into())) => {}
            _ => {
                return Err(format!(
                    "unknown variable `{root}`; {}",
                    choices(root, &VARIABLES)
                ));
            }
        }
        Ok(())
    }

    fn call(&mut self, call: &mut CallExpr) -> Result<(), String> {
        let is_library = |name: &str| self.local(name).is_none() && !VARIABLES.contains(&name);
        let in_library = matches!(call.target.as_deref(), Some(IdedExpr { expr: Expr::Ident(name), .. }) if is_library(name))
            && is_declared(probe(call, call.target.clone()));
        if let Some(target) = &mut call.target
            && !in_library
        {
            self.expression(target)?;
        }
        let is_operator = !call.func_name.starts_with(char::is_alphabetic);
        if !is_operator
            && !in_library
            && !is_declared(probe(call, call.target.as_ref().map(|_| Box::new(null()))))
        {
            return Err(format!("unknown function `{}`", call.func_name));
        }
        call.args
            .iter_mut()
            .try_for_each(|argument| self.expression(argument))
    }

    fn comprehension(&mut self, comprehension: &mut ComprehensionExpr) -> Result<(), String> {
        self.expression(&mut comprehension.iter_range)?;
        self.expression(&mut comprehension.accu_init)?;
        let over_nodes = self.local("placement").is_none()
            && matches!(&comprehension.iter_range.expr, Expr::Select(select) if !select.test)
            && path(&comprehension.iter_range)
                .is_some_and(|(root, steps)| root == "placement" && steps == ["nodes"]);
        let connective = if over_nodes {
            connective(comprehension)
        } else {
            None
        };
        if let Some(connective) = connective {
            let suspects =
                connective == LOGICAL_AND && self.locals.is_empty() && !self.reads.has_suspects;
            self.reads.has_suspects |= suspects;
            comprehension.iter_range.expr =
                Expr::Ident(if suspects { SUSPECTS } else { KINDS }.into());
        }
        let outer = self.locals.len();
        self.locals.push((comprehension.accu_var.clone(), false));
        self.locals
            .push((comprehension.iter_var.clone(), connective.is_some()));
        self.locals
            .extend(comprehension.iter_var2.clone().map(|name| (name, false)));
        for part in [
            &mut comprehension.loop_cond,
            &mut comprehension.loop_step,
            &mut comprehension.result,
        ] {
            self.expression(part)?;
        }
        self.locals.truncate(outer);
        Ok(())
    }
}

/// `&&` for the loop that `all` expands to, `||` for that of `exists`.
fn connective(comprehension: &ComprehensionExpr) -> Option<&'static str> {
    let Expr::Call(step) = &comprehension.loop_step.expr else {
        return None;
    };
    if comprehension.iter_var2.is_some() {
        return None;
    }
    [LOGICAL_AND, LOGICAL_OR]
        .into_iter()
        .find(|connective| *connective == step.func_name)
}

/// A variable and the fixed keys that are looked up in it, however they are spelt: `a.b`, `a["b"]`, `"b" in a`.
fn path(tree: &IdedExpr) -> Option<(&str, Vec<&str>)> {
    let (container, key) = match &tree.expr {
        Expr::Ident(name) => return Some((name, Vec::new())),
        Expr::Select(select) => (&*select.operand, select.field.as_str()),
        Expr::Call(call) => match (call.func_name.as_str(), call.args.as_slice()) {
            (INDEX | OPT_INDEX | OPT_SELECT, [container, key]) | (IN, [key, container]) => {
                (container, string(key)?)
            }
            _ => return None,
        },
        _ => return None,
    };
    let (root, mut steps) = path(container)?;
    steps.push(key);
    Some((root, steps))
}

fn string(tree: &IdedExpr) -> Option<&str> {
    if let Expr::Literal(LiteralValue::String(text)) = &tree.expr {
        Some(text.inner())
    } else {
        None
    }
}

/// The field that a path begins with, or all where the value is used whole.
fn fields(
    owner: &str,
    known: &[&'static str],
    steps: &[&str],
) -> Result<Vec<&'static str>, String> {
    let Some(first) = steps.first() else {
        return Ok(known.to_vec());
    };
    let field = known.iter().find(|field| *field == first);
    field
        .map(|field| vec![*field])
        .ok_or_else(|| format!("{owner} has no field `{first}`; {}", choices(first, known)))
}

fn choices(word: &str, known: &[&str]) -> String {
    match nearest(word, known.iter().copied()) {
        Some(meant) => format!("did you mean `{meant}`?"),
        None => format!("there are {}", known.join(", ")),
    }
}

fn null() -> IdedExpr {
    IdedExpr {
        id: 0,
        expr: Expr::Literal(LiteralValue::Null),
    }
}

fn probe(call: &CallExpr, target: Option<Box<IdedExpr>>) -> Expr {
    Expr::Call(CallExpr {
        func_name: call.func_name.clone(),
        target,
        args: vec![null(); call.args.len()],
    })
}

/// The crate has no type checker, but its interpreter tells an unknown name from arguments of the wrong type.
fn is_declared(expr: Expr) -> bool {
    !matches!(
        empty_context().resolve(&IdedExpr { id: 0, expr }),
        Err(ExecutionError::UndeclaredReference(_))
    )
}
