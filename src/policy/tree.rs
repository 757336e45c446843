//! Reading and building the syntax tree of an expression.

use cel::common::ast::{CallExpr, EntryExpr, Expr, IdedExpr, LiteralValue};

pub fn node(expr: Expr) -> IdedExpr {
    IdedExpr { id: 0, expr }
}

pub fn variable(name: impl Into<String>) -> IdedExpr {
    node(Expr::Ident(name.into()))
}

pub fn number(number: usize) -> IdedExpr {
    node(Expr::Literal(LiteralValue::Int(
        i64::try_from(number).unwrap_or(i64::MAX).into(),
    )))
}

pub fn call(function: &str, args: Vec<IdedExpr>) -> IdedExpr {
    node(Expr::Call(CallExpr {
        func_name: function.into(),
        target: None,
        args,
    }))
}

/// Takes a subtree out, so that it can be put back inside another.
pub fn take(tree: &mut IdedExpr) -> IdedExpr {
    std::mem::replace(tree, node(Expr::Unspecified))
}

/// The direct subtrees. Those of a loop begin with the two that are outside the scope of its variables.
pub fn children(tree: &mut IdedExpr) -> Vec<&mut IdedExpr> {
    match &mut tree.expr {
        Expr::Call(call) => call
            .target
            .as_deref_mut()
            .into_iter()
            .chain(&mut call.args)
            .collect(),
        Expr::Comprehension(it) => {
            vec![
                &mut it.iter_range,
                &mut it.accu_init,
                &mut it.loop_cond,
                &mut it.loop_step,
                &mut it.result,
            ]
        }
        Expr::Select(select) => vec![&mut select.operand],
        Expr::List(list) => list.elements.iter_mut().collect(),
        Expr::Map(map) => {
            let parts = map
                .entries
                .iter_mut()
                .flat_map(|entry| match &mut entry.expr {
                    EntryExpr::MapEntry(entry) => vec![&mut entry.key, &mut entry.value],
                    EntryExpr::StructField(field) => vec![&mut field.value],
                });
            parts.collect()
        }
        Expr::Struct(_) | Expr::Literal(_) | Expr::Ident(_) | Expr::Unspecified => Vec::new(),
    }
}
