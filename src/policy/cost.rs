//! The limit on what one evaluation may cost.
//!
//! The interpreter has no meter, so the expression is rewritten to carry one: each loop pays for its iterations before
//! it starts, and each value pays for its size before it is used. Steps are counted, not time, so a run is repeatable.

use std::cell::Cell;

use cel::common::ast::operators::{
    ADD, CONDITIONAL, IN, INDEX, LOGICAL_AND, LOGICAL_NOT, LOGICAL_OR, NOT_STRICTLY_FALSE,
    OPT_INDEX, OPT_SELECT,
};
use cel::common::ast::{CallExpr, ComprehensionExpr, Expr, IdedExpr, ListExpr};
use cel::common::types::{CelInt, CelList, CelOptional, DYN_TYPE, INT_TYPE, Kind, LIST_TYPE};
use cel::common::value::{CowVal, Val};
use cel::{DeclarationError, Env, ExecutionError};

use super::tree::{self, call, children, node, take, variable};
use super::values::NodeValue;

/// About a second, and 100 MB. `docs/extending.md` states it.
pub const MOST_STEPS: u64 = 10_000_000;
const STEPS_A_VALUE: u64 = 4;
const BYTES_A_STEP: u64 = 8;
/// Compiling a regular expression costs about this much.
const STEPS_A_SEARCH: u64 = 100;
const COMPARISONS_A_STEP: u64 = 32;

// Each of these functions charges for its first argument, and returns it. No user can write their names.
const PAY_FOR_SIZE: &str = "@pay_for_size";
const PAY_FOR_ITEMS: &str = "@pay_for_items";
const PAY_FOR_PAIRS: &str = "@pay_for_pairs";
const OPERANDS: &str = "@operands";

/// Functions whose work grows with the product of their operands' lengths.
const PAIRING: [&str; 5] = ["indexOf", "join", "lastIndexOf", "matches", "replace"];
/// Operators that only choose among their operands.
const LOGIC: [&str; 5] = [
    CONDITIONAL,
    LOGICAL_AND,
    LOGICAL_OR,
    LOGICAL_NOT,
    NOT_STRICTLY_FALSE,
];
/// Those that look at a container without copying it.
const LOOKUPS: [&str; 5] = [INDEX, OPT_INDEX, OPT_SELECT, IN, "size"];
/// In `lists.range(3)`, the target is no value.
const LIBRARIES: [&str; 4] = ["lists", "math", "optional", "strings"];

thread_local! {
    static SPENT: Cell<u64> = const { Cell::new(0) };
}

/// The result of some evaluations, or `None` if together they pass the limit, even where `||` hides the error.
pub fn within_limit<T>(evaluate: impl FnOnce() -> T) -> Option<T> {
    SPENT.set(0);
    let result = evaluate();
    (SPENT.get() <= MOST_STEPS).then_some(result)
}

pub fn declare(environment: &mut Env) -> Result<(), DeclarationError> {
    environment.add_overload(PAY_FOR_SIZE, PAY_FOR_SIZE, vec![DYN_TYPE], |args| {
        pay(weight(args[0].as_ref()), args)
    })?;
    environment.add_overload(
        PAY_FOR_ITEMS,
        PAY_FOR_ITEMS,
        vec![DYN_TYPE, INT_TYPE],
        |args| {
            let each = args[1]
                .downcast_ref::<CelInt>()
                .map_or(1, |steps| steps.inner().unsigned_abs());
            pay(length(args[0].as_ref()).saturating_mul(each), args)
        },
    )?;
    environment.add_overload(PAY_FOR_PAIRS, PAY_FOR_PAIRS, vec![LIST_TYPE], |args| {
        let operands = args[0]
            .downcast_ref::<CelList>()
            .map_or(&[][..], CelList::inner);
        let mut lengths = operands.iter().map(|operand| length(operand.as_ref()));
        let first = lengths.next().unwrap_or(0);
        let steps = match lengths.max() {
            Some(longest) => STEPS_A_SEARCH + first.saturating_mul(longest) / BYTES_A_STEP,
            None => first.saturating_mul(first) / COMPARISONS_A_STEP,
        };
        pay(steps, args)
    })
}

fn pay<'b, 'v>(
    steps: u64,
    mut args: Vec<CowVal<'b, 'v>>,
) -> Result<CowVal<'b, 'v>, ExecutionError> {
    SPENT.set(SPENT.get().saturating_add(steps));
    if SPENT.get() > MOST_STEPS {
        return Err(ExecutionError::function_error("cost", "past the limit"));
    }
    Ok(args.swap_remove(0))
}

fn length(value: &dyn Val) -> u64 {
    value
        .as_sizer()
        .map_or(0, |sizer| sizer.size().inner().unsigned_abs())
}

/// The steps that copying a value takes. A node is shared, and never copied.
fn weight(value: &dyn Val) -> u64 {
    let mut steps = STEPS_A_VALUE;
    if let Some(optional) = value.downcast_ref::<CelOptional>() {
        return steps + optional.inner().map_or(0, weight);
    }
    let iterable = match value.as_iterable() {
        Some(iterable) if value.downcast_ref::<NodeValue>().is_none() => iterable,
        _ => return steps + length(value) / BYTES_A_STEP,
    };
    let entries = if value.get_type().kind() == Kind::Map {
        value.as_indexer()
    } else {
        None
    };
    let mut items = iterable.iter();
    while let Some(item) = items.next() {
        steps += weight(item);
        if let Some(Ok(entry)) = entries.map(|entries| entries.get(item)) {
            steps += weight(entry.as_ref());
        }
    }
    steps
}

/// Adds the meter to an expression, and returns the number of its parts.
pub fn meter(tree: &mut IdedExpr) -> usize {
    let parts: Vec<_> = children(tree).into_iter().map(meter).collect();
    match &mut tree.expr {
        Expr::Comprehension(comprehension) => meter_loop(comprehension, parts[2] + parts[3]),
        Expr::Call(call) if is_pairing(call) => *tree = with_pairs_paid(call),
        Expr::Call(call) => meter_call(call),
        Expr::Select(select) if is_path(&select.operand) => {}
        _ => children(tree).into_iter().for_each(pay_for_size),
    }
    1 + parts.iter().sum::<usize>()
}

fn meter_loop(comprehension: &mut ComprehensionExpr, steps_an_item: usize) {
    pay_for_size(&mut comprehension.accu_init);
    pay_for_size(&mut comprehension.iter_range);
    pay_for_items(&mut comprehension.iter_range, steps_an_item);
    // `all` and `exists` go on after an error in their body, but not after one in their condition.
    if !matches!(comprehension.loop_cond.expr, Expr::Literal(_)) {
        pay_for_size(&mut comprehension.loop_cond);
    }
}

fn meter_call(call: &mut CallExpr) {
    let function = call.func_name.as_str();
    // The interpreter knows `@result + [item]` by its shape, and appends in place.
    let appends =
        function == ADD && matches!(&call.args[0].expr, Expr::Ident(name) if name == "@result");
    if appends || LOGIC.contains(&function) {
        return;
    }
    let is_library = |tree: &IdedExpr| matches!(&tree.expr, Expr::Ident(name) if LIBRARIES.contains(&name.as_str()));
    let target = call
        .target
        .as_deref_mut()
        .filter(|target| !is_library(target));
    for operand in target.into_iter().chain(&mut call.args) {
        let is_small =
            matches!(operand.expr, Expr::Literal(_)) && !function.starts_with(char::is_alphabetic);
        let is_looked_at = LOOKUPS.contains(&function) && is_path(operand);
        if !is_small && !is_looked_at {
            pay_for_size(operand);
        }
    }
    if function == IN {
        pay_for_items(&mut call.args[1], 1);
    }
}

fn is_pairing(call: &CallExpr) -> bool {
    call.func_name == "distinct"
        || (PAIRING.contains(&call.func_name.as_str()) && !call.args.is_empty())
}

/// Rewrites `a.f(b)` to bind `@operands` to `@pay_for_pairs([a, b])`, and then call `@operands[0].f(@operands[1])`.
fn with_pairs_paid(original: &mut CallExpr) -> IdedExpr {
    let mut operands = Vec::new();
    for operand in original
        .target
        .as_deref_mut()
        .into_iter()
        .chain(&mut original.args)
    {
        pay_for_size(operand);
        let bound = call(
            INDEX,
            vec![variable(OPERANDS), tree::number(operands.len())],
        );
        operands.push(std::mem::replace(operand, bound));
    }
    let list = |items| node(Expr::List(ListExpr::new(items)));
    // A loop over nothing is CEL's way to bind a name.
    node(Expr::Comprehension(Box::new(ComprehensionExpr {
        iter_range: list(Vec::new()),
        iter_var: "@unused".into(),
        iter_var2: None,
        accu_var: OPERANDS.into(),
        accu_init: call(PAY_FOR_PAIRS, vec![list(operands)]),
        loop_cond: variable(OPERANDS),
        loop_step: variable(OPERANDS),
        result: node(Expr::Call(original.clone())),
    })))
}

fn is_path(tree: &IdedExpr) -> bool {
    match &tree.expr {
        Expr::Select(select) => is_path(&select.operand),
        other => matches!(other, Expr::Ident(_)),
    }
}

fn pay_for_size(tree: &mut IdedExpr) {
    *tree = call(PAY_FOR_SIZE, vec![take(tree)]);
}

fn pay_for_items(tree: &mut IdedExpr, steps_an_item: usize) {
    *tree = call(PAY_FOR_ITEMS, vec![take(tree), tree::number(steps_an_item)]);
}
