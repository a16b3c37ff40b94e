//! Free text or free tokens, with triggers that lead into other expressions.

use super::scanner::Scanner;
use crate::error::Error;
use crate::grammar::{Expr, ExprId, Grammar, Graph};
use crate::limits::Budget;

/// Free text in which a trigger must be the start of its expression. After that the text goes on
/// if it `loops`, and otherwise ends.
pub(crate) fn text(
    grammar: &mut Grammar,
    cases: &[(&str, ExprId)],
    excluded: &[&str],
    loops: bool,
    budget: &Budget,
) -> Result<ExprId, Error> {
    let triggers: Vec<_> = cases.iter().map(|&(trigger, _)| trigger).collect();
    let scanner = Scanner::new(&triggers, excluded, budget)?;
    let label = |(from, first, last, to)| (from, grammar.chars([(first, last)]), to);
    let mut edges: Vec<_> = scanner.edges().map(label).collect();
    let mut accepting = vec![true; scanner.len() + 1];
    let after = if loops { 0 } else { scanner.len() as u32 };
    for (index, &(trigger, expr)) in cases.iter().enumerate() {
        let entry = accepting.len() as u32;
        accepting.push(false);
        edges.push((entry, expr, after));
        budget.spend(scanner.len().saturating_mul(2 * trigger.len()))?;
        let ready = scanner.free_states().filter(|&state| scanner.fires(state, index, trigger));
        edges.extend(ready.map(|state| (state, Grammar::EMPTY, entry)));
        budget.check_memory(size_of_val(&edges[..]))?;
    }
    Ok(grammar.add(Expr::Graph(Box::new(Graph { accepting, edges }))))
}

/// Free tokens with any number of `cases` among them, or if it does not loop at most one after.
pub(crate) fn tokens(
    grammar: &mut Grammar,
    other: ExprId,
    cases: &[ExprId],
    loops: bool,
) -> ExprId {
    let case = grammar.choice(cases.iter().copied());
    let (inside, last) = if loops { (case, Grammar::EMPTY) } else { (Grammar::NOTHING, case) };
    let step = grammar.choice([other, inside]);
    let parts = [grammar.repeat(step, 0, None), grammar.repeat(last, 0, Some(1))];
    grammar.sequence(parts)
}
