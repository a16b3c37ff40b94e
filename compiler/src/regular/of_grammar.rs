//! The language of a rule that is regular by its shape.

use rustc_hash::FxHashMap;

use super::alphabet;
use super::language::Language;
use crate::dfa::Nfa;
use crate::error::Error;
use crate::grammar::{Expr, ExprId, Grammar, RuleId};
use crate::limits::Budget;

/// Why a rule has no automaton.
pub(crate) enum Obstacle {
    /// This rule is called within itself, and not at its end.
    Recursion(RuleId),
    /// It holds something other than text.
    NotText,
}

/// A copy of a rule that has been entered: the rule, and the copy that calls it.
type Entry = (RuleId, Option<usize>);

impl Language {
    pub fn of_rule(
        grammar: &Grammar,
        rule: RuleId,
        budget: &Budget,
    ) -> Result<Result<Self, Obstacle>, Error> {
        let mut nfa = Nfa::default();
        let (start, end) = (nfa.add_state(false), nfa.add_state(true));
        let mut entries: Vec<Entry> = vec![(rule, None)];
        // Calls that return to one state share a copy, which makes a call at the end a loop.
        let mut copies = FxHashMap::from_iter([((rule, end), start)]);
        let mut parts: Vec<(u32, ExprId, u32, usize)> =
            vec![(start, grammar.rule(rule).body, end, 0)];
        while let Some((from, expr, to, entry)) = parts.pop() {
            let size = nfa.size();
            let mut then = |nfa: &mut Nfa, at: u32, item: ExprId, to: Option<u32>| {
                let to = to.unwrap_or_else(|| nfa.add_state(false));
                parts.push((at, item, to, entry));
                to
            };
            match *grammar.expr(expr) {
                Expr::Literal(ref bytes) => {
                    let Ok(text) = str::from_utf8(bytes) else { return Ok(Err(Obstacle::NotText)) };
                    let last = text.chars().fold(from, |at, character| {
                        let next = nfa.add_state(false);
                        nfa.add_edge(at, character.into(), character.into(), next);
                        next
                    });
                    nfa.add_skip(last, to);
                }
                Expr::Chars(ref ranges) => {
                    let labels = ranges.iter().copied().flat_map(alphabet::labels);
                    labels.for_each(|(lo, hi)| nfa.add_edge(from, lo, hi, to));
                }
                Expr::Sequence(ref items) => {
                    items.iter().zip(1..).fold(from, |at, (&item, count)| {
                        then(&mut nfa, at, item, (count == items.len()).then_some(to))
                    });
                }
                Expr::Choice(ref items) => {
                    items.iter().for_each(|&item| _ = then(&mut nfa, from, item, Some(to)));
                }
                Expr::Repeat { item, min, max } => {
                    let copies = max.unwrap_or(min);
                    budget.check_states(usize::try_from(copies).unwrap_or(usize::MAX))?;
                    let mut at = from;
                    for count in 1..=copies {
                        if count > min {
                            nfa.add_skip(at, to);
                        }
                        at = then(&mut nfa, at, item, (Some(count) == max).then_some(to));
                    }
                    if max.is_none() {
                        let again = nfa.add_state(false);
                        let after = then(&mut nfa, again, item, None);
                        [(at, again), (after, again), (again, to)]
                            .into_iter()
                            .for_each(|(from, to)| nfa.add_skip(from, to));
                    }
                }
                Expr::Graph(ref graph) => {
                    let base = nfa.len() as u32;
                    for &accepts in &graph.accepting {
                        let state = nfa.add_state(false);
                        accepts.then(|| nfa.add_skip(state, to));
                    }
                    nfa.add_skip(from, base);
                    for &(a, label, b) in &graph.edges {
                        then(&mut nfa, base + a, label, Some(base + b));
                    }
                }
                Expr::Rule(callee) => {
                    let copy = *copies.entry((callee, to)).or_insert(nfa.len() as u32);
                    if copy as usize == nfa.len() {
                        let callers = std::iter::successors(Some(entry), |&it| entries[it].1);
                        budget.spend(callers.clone().count())?;
                        if callers.clone().any(|caller| entries[caller].0 == callee) {
                            return Ok(Err(Obstacle::Recursion(callee)));
                        }
                        nfa.add_state(false);
                        parts.push((copy, grammar.rule(callee).body, to, entries.len()));
                        entries.push((callee, Some(entry)));
                    }
                    nfa.add_skip(from, copy);
                }
                _ => return Ok(Err(Obstacle::NotText)),
            }
            budget.spend(3 + nfa.size() - size)?;
            alphabet::check_size(nfa.len(), nfa.size() + parts.len(), budget)?;
        }
        Ok(Ok(Self(alphabet::minimal(&nfa, budget)?)))
    }
}
