//! Builds an automaton by exploring its states.

use std::hash::Hash;

use rustc_hash::FxHashMap;

use crate::grammar::{Expr, ExprId, Grammar, Graph};

/// States of type `S` are numbered as they are first reached. The start is 0.
pub(super) struct Machine<S, Label = ExprId> {
    numbers: FxHashMap<S, u32>,
    states: Vec<S>,
    explored: usize,
    pub accepting: Vec<bool>,
    pub edges: Vec<(u32, Label, u32)>,
}

impl<S: Clone + Eq + Hash, Label> Machine<S, Label> {
    pub fn new(start: S) -> Self {
        let numbers = FxHashMap::from_iter([(start.clone(), 0)]);
        Self {
            numbers,
            states: vec![start],
            explored: 0,
            accepting: vec![false],
            edges: Vec::new(),
        }
    }

    pub fn len(&self) -> usize {
        self.states.len()
    }

    /// Moves on to the next state that has not been explored, which becomes the current one.
    pub fn explore(&mut self) -> Option<S> {
        let state = self.states.get(self.explored)?.clone();
        self.explored += 1;
        Some(state)
    }

    /// Lets a match end in the current state.
    pub fn accept(&mut self) {
        self.accepting[self.explored - 1] = true;
    }

    /// Adds an edge from the current state.
    pub fn edge(&mut self, label: Label, to: S) {
        let to = *self.numbers.entry(to).or_insert_with_key(|state| {
            self.states.push(state.clone());
            self.accepting.push(false);
            self.states.len() as u32 - 1
        });
        self.edges.push((self.explored as u32 - 1, label, to));
    }
}

impl<S> Machine<S> {
    /// [`Grammar::NOTHING`] if no state accepts.
    pub fn into_expr(self, grammar: &mut Grammar) -> ExprId {
        if !self.accepting.contains(&true) {
            return Grammar::NOTHING;
        }
        grammar.add(Expr::Graph(Box::new(Graph { accepting: self.accepting, edges: self.edges })))
    }
}
