//! Merges rules where that adds no state, by the passes that do so for bytes.
//!
//! It must happen before the product, whose copies of `e: e "+" e` would call each other, and no
//! longer be seen as a loop.

use cfgzip_runtime::format::FIRST_LETTER;
use rustc_hash::FxHashMap;

use super::network::{Edge, Label, Network, State};
use crate::automaton;
use crate::error::Error;
use crate::grammar::{Expr, Grammar, Graph, RuleId, TokenSet};
use crate::intern::Interner;
use crate::limits::Budget;
use crate::source::{Source, Span};

/// An equal network in which each rule is deterministic, and its states are consecutive.
pub(super) fn flatten(
    network: &Network,
    source: &Source,
    budget: &Budget,
) -> Result<Network, Error> {
    let mut grammar = Grammar::default();
    let (mut starts, mut symbols) = (Interner::default(), Interner::default());
    let mut labels = FxHashMap::default();
    starts.intern(&[0]);
    while grammar.rules.len() < starts.len() {
        let start = starts.get(grammar.rules.len() as u32)[0];
        let mut members = Interner::default();
        members.intern(&[start]);
        let mut graph = Graph { accepting: Vec::new(), edges: Vec::new() };
        while graph.accepting.len() < members.len() {
            let from = graph.accepting.len() as u32;
            let state = network.state(members.get(from)[0]);
            budget.spend(5 + 5 * state.edges.len())?;
            graph.accepting.push(state.accepting);
            for edge in &state.edges {
                let label = *labels.entry(edge.label).or_insert_with(|| match edge.label {
                    Label::Call(callee) => grammar.call(RuleId(starts.intern(&[callee]))),
                    Label::Read(symbol) => {
                        let id = symbols.intern(&[symbol]);
                        grammar.token(TokenSet::Ids(vec![(id, id)]), false, Span::default())
                    }
                });
                graph.edges.push((from, label, members.intern(&[edge.to])));
            }
        }
        let body = grammar.add(Expr::Graph(Box::new(graph)));
        let (name, span) = &network.rules[network.state(start).rule as usize];
        grammar.add_rule(name, *span, body);
    }

    let automaton = automaton::over_ids(&grammar, symbols.len() as u32, source, budget)?;
    let spans: FxHashMap<_, _> = network.rules.iter().map(|(name, span)| (name, *span)).collect();
    let rules = automaton.names.iter().map(|name| (name.clone(), spans[name])).collect();
    let automaton = automaton.view();
    let mut states = Vec::new();
    for rule in 0..automaton.module_count() as u32 {
        for state in automaton.states_of(rule) {
            let reads = automaton.edges_of(state).iter().flat_map(|edge| {
                let label = |letter| Label::Read(symbols.get(letter - FIRST_LETTER)[0]);
                (edge.lo..=edge.hi).map(move |letter| (label(letter), edge.to))
            });
            let calls = automaton.calls_of(state).iter();
            let calls = calls.map(|it| (Label::Call(automaton.states_of(it.module).start), it.to));
            let edges = reads.chain(calls).map(|(label, to)| Edge { label, to, usage: 0 });
            let accepting = automaton.accepts_in(state);
            states.push(State { rule, accepting, edges: edges.collect() });
        }
    }
    Ok(Network { states, rules, context: network.context })
}
