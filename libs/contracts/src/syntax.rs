//! Questions about a parsed expression, so that mistakes show before it first runs.

use cel::IdedExpr;
use cel::common::ast::{EntryExpr, Expr, LiteralValue};

/// The regular expressions that are written out in calls of `matches` and `findAll`.
pub(crate) fn patterns(root: &IdedExpr) -> impl Iterator<Item = &str> {
    nodes(root).filter_map(|node| match node {
        Expr::Call(call) if matches!(call.func_name.as_str(), "matches" | "findAll") => match &call.args.last()?.expr {
            Expr::Literal(LiteralValue::String(pattern)) => Some(pattern.inner()),
            _ => None,
        },
        _ => None,
    })
}

/// Each `field` in a `variable.field`.
pub(crate) fn fields_of<'a>(root: &'a IdedExpr, variable: &'a str) -> impl Iterator<Item = &'a str> {
    nodes(root).filter_map(move |node| match node {
        Expr::Select(select) if matches!(&select.operand.expr, Expr::Ident(name) if name == variable) => {
            Some(select.field.as_str())
        }
        _ => None,
    })
}

fn nodes(root: &IdedExpr) -> impl Iterator<Item = &Expr> {
    let mut pending = vec![root];
    std::iter::from_fn(move || {
        let node = &pending.pop()?.expr;
        match node {
            Expr::Call(call) => pending.extend(call.target.as_deref().into_iter().chain(&call.args)),
            Expr::Comprehension(each) => pending.extend([&each.iter_range, &each.loop_step]),
            Expr::List(list) => pending.extend(&list.elements),
            Expr::Select(select) => pending.push(&select.operand),
            Expr::Map(map) => {
                for entry in &map.entries {
                    if let EntryExpr::MapEntry(entry) = &entry.expr {
                        pending.extend([&entry.key, &entry.value]);
                    }
                }
            }
            _ => {}
        }
        Some(node)
    })
}
