//! Each reachable rule as a module.

use regex_syntax::utf8::Utf8Sequences;
use rustc_hash::FxHashMap;

use super::Input;
use super::counts::{Counted, Role};
use super::letters::Letters;
use super::modules::{Modules, call_label};
use super::nullable::nullable_exprs;
use crate::dfa::{Dfa, Edge, Nfa};
use crate::error::Error;
use crate::grammar::{Expr, ExprId, RuleId};

pub(super) fn lower<'a>(
    counted: &'a Counted<'_>,
    letters: &Letters,
    input: &Input<'a>,
) -> Result<Modules<'a>, Error> {
    let grammar = &*counted.grammar;
    let is_item = |rule: RuleId| counted.roles[rule.0 as usize] == Role::Item;
    let nullable = nullable_exprs(grammar, is_item, input.budget)?;
    let mut lowering = Lowering {
        modules: Modules { list: Vec::new(), grammar, source: input.source, budget: input.budget },
        module_of_rule: vec![None; grammar.rules.len()],
        waiting: Vec::new(),
        counted,
        letters,
        nullable: &nullable,
    };
    lowering.modules.add(grammar.start, true);
    let root = call_label(lowering.module_of(grammar.start));
    let mut start = Dfa::default();
    let empty_is_complete = nullable[grammar.rule(grammar.start).body.0 as usize];
    start.push_state(empty_is_complete, [Edge { lo: root, hi: root, to: 1 }]);
    start.push_state(true, []);
    lowering.modules.list[0].dfa = start;

    let mut states = 0;
    while let Some((rule, module)) = lowering.waiting.pop() {
        let nfa = lowering.nfa(grammar.rule(rule).body);
        lowering.modules.define(module, &nfa.map_err(|e| lowering.modules.blame(module, e))?)?;
        states += lowering.modules.dfa(module).len();
        input.budget.check_states(states).map_err(|e| lowering.modules.blame(module, e))?;
    }
    Ok(lowering.modules)
}

struct Lowering<'a, 'b> {
    modules: Modules<'a>,
    module_of_rule: Vec<Option<u32>>,
    /// The rules that are called and not yet lowered, with their modules.
    waiting: Vec<(RuleId, u32)>,
    counted: &'b Counted<'b>,
    letters: &'b Letters,
    nullable: &'b [bool],
}

impl Lowering<'_, '_> {
    fn module_of(&mut self, rule: RuleId) -> u32 {
        *self.module_of_rule[rule.0 as usize].get_or_insert_with(|| {
            let module = self.modules.add(rule, self.counted.roles[rule.0 as usize] == Role::Block);
            self.waiting.push((rule, module));
            module
        })
    }

    /// A piece (from, expression, to) adds no edge into `from` and none out of `to`, so pieces can
    /// share their ends.
    fn nfa(&mut self, body: ExprId) -> Result<Nfa, Error> {
        let (grammar, budget) = (self.modules.grammar, self.modules.budget);
        let mut nfa = Nfa::default();
        let mut pieces = vec![(nfa.add_state(false), body, nfa.add_state(true))];
        let mut suffixes = FxHashMap::default();
        while let Some((from, expr, to)) = pieces.pop() {
            let size = nfa.size();
            match grammar.expr(expr) {
                Expr::Literal(bytes) => add_literal(&mut nfa, from, bytes, to),
                Expr::Chars(ranges) => add_chars(&mut nfa, &mut suffixes, from, ranges, to),
                Expr::Token(terminal) => {
                    let meaning = self.letters.meaning(terminal);
                    meaning
                        .letters
                        .iter()
                        .for_each(|&letter| nfa.add_edge(from, letter, letter, to));
                    if let Some(text) = &meaning.text {
                        add_literal(&mut nfa, from, text.as_bytes(), to);
                    }
                }
                Expr::Rule(rule) => {
                    let call = call_label(self.module_of(*rule));
                    nfa.add_edge(from, call, call, to);
                    if self.nullable[expr.0 as usize] {
                        nfa.add_skip(from, to);
                    }
                }
                Expr::Sequence(items) => {
                    let end = items.iter().fold(from, |at, &item| {
                        pieces.push((at, item, nfa.add_state(false)));
                        nfa.len() as u32 - 1
                    });
                    nfa.add_skip(end, to);
                }
                Expr::Choice(items) => pieces.extend(items.iter().map(|&item| (from, item, to))),
                &Expr::Repeat { item, min, max } => {
                    let mut at = nfa.add_state(false);
                    nfa.add_skip(from, at);
                    // Without a maximum, the last copy is the loop.
                    let mut last = at;
                    for copy in 0..max.unwrap_or(min.max(1)) {
                        if copy >= min {
                            nfa.add_skip(at, to);
                        }
                        last = std::mem::replace(&mut at, nfa.add_state(false));
                        pieces.push((last, item, at));
                    }
                    nfa.add_skip(at, to);
                    if max.is_none() {
                        nfa.add_skip(at, last);
                    }
                }
                Expr::Graph(graph) => {
                    let start = nfa.len() as u32;
                    for &accepting in &graph.accepting {
                        let state = nfa.add_state(false);
                        if state == start {
                            nfa.add_skip(from, start);
                        }
                        if accepting {
                            nfa.add_skip(state, to);
                        }
                    }
                    pieces.extend(
                        graph.edges.iter().map(|&(a, label, b)| (start + a, label, start + b)),
                    );
                }
            }
            budget.spend(1 + nfa.size() - size)?;
            budget.check_states(nfa.len())?;
            budget.check_memory((nfa.size() + pieces.len()) * size_of::<(u32, Edge)>())?;
        }
        Ok(nfa)
    }
}

fn add_literal(nfa: &mut Nfa, from: u32, bytes: &[u8], to: u32) {
    let Some((&last, leading)) = bytes.split_last() else { return nfa.add_skip(from, to) };
    let at = leading.iter().fold(from, |at, &byte| {
        let next = nfa.add_state(false);
        nfa.add_edge(at, byte.into(), byte.into(), next);
        next
    });
    nfa.add_edge(at, last.into(), last.into(), to);
}

/// `suffixes` has the state whose one edge is the key, so that UTF-8 sequences share their ends.
fn add_chars(
    nfa: &mut Nfa,
    suffixes: &mut FxHashMap<Edge, u32>,
    from: u32,
    ranges: &[(char, char)],
    to: u32,
) {
    for &(lo, hi) in ranges {
        if hi.is_ascii() {
            nfa.add_edge(from, lo.into(), hi.into(), to);
            continue;
        }
        for sequence in Utf8Sequences::new(lo, hi) {
            let bytes = sequence.as_slice();
            let next = bytes[1..].iter().rev().fold(to, |to, range| {
                let edge = Edge { lo: range.start.into(), hi: range.end.into(), to };
                *suffixes.entry(edge).or_insert_with(|| {
                    let state = nfa.add_state(false);
                    nfa.add_edge(state, edge.lo, edge.hi, to);
                    state
                })
            });
            nfa.add_edge(from, bytes[0].start.into(), bytes[0].end.into(), next);
        }
    }
}
