//! One CEL expression, compiled and checked for names that cannot exist.

use std::thread;

use cel::common::ast::IdedExpr;
use cel::common::types::CelBool;
use cel::context::VariableResolver;
use cel::{ExecutionError, Value};

use super::cost;
use super::environment::{ENVIRONMENT, empty_context};
use super::node_terms::{self, NodeTerm};
use super::reads::Reads;

const LONGEST_SOURCE: usize = 16_000;
/// The parser recurses once for each operator of a chain such as `1 + 1 + 1`.
const PARSER_STACK: usize = 256 << 20;
/// An error may quote a whole list of nodes.
const LONGEST_ERROR: usize = 200;

pub struct Expression {
    /// As written, on one line.
    pub text: String,
    pub(super) reads: Reads,
    pub(super) node_terms: Vec<NodeTerm>,
    tree: IdedExpr,
}

impl Expression {
    pub fn compile(source: &str) -> Result<Self, String> {
        if source.len() > LONGEST_SOURCE {
            return Err(format!("it is longer than {LONGEST_SOURCE} bytes"));
        }
        thread::scope(|scope| {
            let parser = thread::Builder::new()
                .stack_size(PARSER_STACK)
                .spawn_scoped(scope, || Self::parse(source));
            parser
                .map_err(|error| error.to_string())?
                .join()
                .unwrap_or_else(|_| Err("the parser failed".into()))
        })
    }

    fn parse(source: &str) -> Result<Self, String> {
        let mut tree =
            ENVIRONMENT
                .parser()
                .parse(source)
                .map_err(|errors| match errors.errors.first() {
                    Some(error) => format!(
                        "{} (at {}:{} of the expression)",
                        error.msg, error.pos.0, error.pos.1
                    ),
                    None => errors.to_string(),
                })?;
        let reads = Reads::of(&mut tree)?;
        let mut node_terms = node_terms::extract(&mut tree);
        for part in node_terms
            .iter_mut()
            .map(|term| &mut term.tree)
            .chain([&mut tree])
        {
            cost::meter(part);
        }
        Ok(Self {
            text: source.split_whitespace().collect::<Vec<_>>().join(" "),
            reads,
            node_terms,
            tree,
        })
    }

    pub(super) fn holds(&self, variables: &dyn VariableResolver) -> Result<bool, String> {
        let mut context = empty_context();
        context.set_variable_resolver(variables);
        let result = Value::resolve_val(&self.tree, &context).map_err(describe)?;
        let answer = result
            .downcast_ref::<CelBool>()
            .map(|answer| *answer.inner());
        answer.ok_or_else(|| {
            format!(
                "its result is of type {}, not true or false",
                result.get_type().name()
            )
        })
    }
}

fn describe(error: ExecutionError) -> String {
    match error {
        ExecutionError::NoSuchKey(key) => format!("no such key: {key}"),
        other => other.to_string().chars().take(LONGEST_ERROR).collect(),
    }
}
