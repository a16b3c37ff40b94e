//! Which expressions match the empty string.

use std::collections::VecDeque;

use crate::error::Error;
use crate::grammar::{Expr, ExprId, Grammar, Graph, RuleId};
use crate::intern::Lists;
use crate::limits::Budget;

/// A flag for each expression. A call to a rule for which `non_empty` holds never matches nothing.
pub(crate) fn nullable_exprs(
    grammar: &Grammar,
    non_empty: impl Fn(RuleId) -> bool,
    budget: &Budget,
) -> Result<Vec<bool>, Error> {
    let callee_body = |expr: &Expr| match *expr {
        Expr::Rule(rule) if !non_empty(rule) => Some(grammar.rule(rule).body),
        _ => None,
    };
    let mut uses = Vec::new();
    for (expr, id) in grammar.exprs.iter().zip(0u32..) {
        uses.extend(expr.children().chain(callee_body(expr)).map(|child| (child.0, id)));
    }
    let users = Lists::grouped(grammar.exprs.len(), uses.iter().copied());

    let mut nullable = vec![false; grammar.exprs.len()];
    let mut queued = vec![true; grammar.exprs.len()];
    let mut queue: VecDeque<u32> = (0..grammar.exprs.len() as u32).collect();
    while let Some(id) = queue.pop_front() {
        let expr = grammar.expr(ExprId(id));
        budget.spend(1 + expr.children().size_hint().0)?;
        let holds = |child: ExprId| nullable[child.0 as usize];
        let is_nullable = match expr {
            Expr::Literal(bytes) => bytes.is_empty(),
            // A mark never comes without a byte.
            Expr::Chars(_) | Expr::Token(_) | Expr::Mark(_) => false,
            Expr::Scoped(body, scope) => scope.allows_empty() && holds(*body),
            Expr::Rule(_) => callee_body(expr).is_some_and(holds),
            Expr::Sequence(_) => expr.children().all(holds),
            Expr::Choice(_) => expr.children().any(holds),
            Expr::Repeat { item, min, .. } => *min == 0 || holds(*item),
            Expr::Graph(graph) => accepts_along(graph, holds),
        };
        // A nullable expression stays marked as queued, and so is never looked at again.
        (nullable[id as usize], queued[id as usize]) = (is_nullable, is_nullable);
        if is_nullable {
            let waiting = users.get(id).iter();
            queue.extend(
                waiting.filter(|&&user| !std::mem::replace(&mut queued[user as usize], true)),
            );
        }
    }
    Ok(nullable)
}

/// Whether edges with `usable` labels lead from the start to an accepting state.
fn accepts_along(graph: &Graph, usable: impl Fn(ExprId) -> bool) -> bool {
    let edges = graph.edges.iter().filter(|edge| usable(edge.1)).map(|edge| (edge.0, edge.2));
    let next = Lists::grouped(graph.accepting.len(), edges);
    let mut seen = vec![false; graph.accepting.len()];
    let mut stack = Vec::from_iter((!seen.is_empty()).then_some(0));
    while let Some(state) = stack.pop() {
        if graph.accepting[state as usize] {
            return true;
        }
        if !std::mem::replace(&mut seen[state as usize], true) {
            stack.extend(next.get(state));
        }
    }
    false
}
