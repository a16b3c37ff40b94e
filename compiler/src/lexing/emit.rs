//! Writes the product as rules, which have one entry and one exit each.
//!
//! A module can end at several boundaries. A call leaves out those that its caller cannot go on
//! from, and is made once for each set of them that something after it needs: a comma can follow
//! any expression, and a keyword only those that do not end in a word.

use std::collections::BTreeMap;
use std::collections::hash_map::Entry;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::network::Network;
use super::product::{Action, Product};
use super::scanner::Scanner;
use super::views::{Merged, View};
use crate::error::Error;
use crate::grammar::{Expr, ExprId, Graph, RuleId};
use crate::intern::Interner;
use crate::limits::Budget;

/// One thing that a state can do: a move, or with none the end of its module.
type Item = Option<(Action, u32)>;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Target {
    Class(u32),
    /// Some of the items of a class.
    Items(u32),
}

struct Emitter<'e, 's> {
    network: &'e Network,
    scanner: &'e mut Scanner<'s>,
    budget: &'e Budget,
    merged: Merged,
    /// Views, by their module and the exits that they leave out.
    views: FxHashMap<(u32, Vec<u32>), (usize, Rc<View>)>,
    /// The call to the rule for a view's number and a class.
    calls: FxHashMap<(usize, u32), ExprId>,
    unwritten: Vec<(RuleId, Rc<View>, u32)>,
}

/// Adds the rules to the grammar, and makes it start with them.
pub(super) fn emit(
    network: &Network,
    product: &Product,
    scanner: &mut Scanner<'_>,
    budget: &Budget,
) -> Result<(), Error> {
    let mut emitter = Emitter {
        network,
        merged: Merged::new(network, product, &mut scanner.pieces, budget)?,
        scanner,
        budget,
        views: FxHashMap::default(),
        calls: FxHashMap::default(),
        unwritten: Vec::new(),
    };
    emitter.call(0, &emitter.merged.nodes[0].exits.clone())?;
    emitter.scanner.pieces.grammar.start = emitter.unwritten[0].0;
    let mut states = 0;
    while let Some((rule, view, class)) = emitter.unwritten.pop() {
        let graph = emitter.write(&view, class)?;
        states += graph.accepting.len();
        budget.check_states(states)?;
        let grammar = &mut *emitter.scanner.pieces.grammar;
        let body = grammar.add(Expr::Graph(Box::new(graph)));
        grammar.define(rule, body);
    }
    Ok(())
}

fn items(view: &View, class: u32) -> impl Iterator<Item = Item> + '_ {
    let (accepts, moves) = &view.states[class as usize];
    accepts.then_some(None).into_iter().chain(moves.iter().copied().map(Some))
}

/// Sorts what can be done after a call by the exits after which it can. `returns` has the class
/// after each exit.
fn continuations(
    view: &View,
    returns: &[(u32, u32)],
    lists: &mut Interner<Item>,
) -> Vec<(Vec<u32>, Target)> {
    if returns.iter().all(|other| other.1 == returns[0].1) {
        return vec![(returns.iter().map(|it| it.0).collect(), Target::Class(returns[0].1))];
    }
    let mut exits_of = BTreeMap::<Item, Vec<u32>>::new();
    for &(exit, class) in returns {
        items(view, class).for_each(|item| exits_of.entry(item).or_default().push(exit));
    }
    let mut items_of = BTreeMap::<Vec<u32>, Vec<Item>>::new();
    exits_of.into_iter().for_each(|(item, exits)| items_of.entry(exits).or_default().push(item));
    items_of
        .into_iter()
        .map(|(exits, items)| (exits, Target::Items(lists.intern(&items))))
        .collect()
}

impl Emitter<'_, '_> {
    /// A call to the rule that runs from `node` to one of `exits`, which are sorted.
    fn call(&mut self, node: u32, exits: &[u32]) -> Result<ExprId, Error> {
        let (entry, count) = (&self.merged.nodes[node as usize], self.views.len());
        let unused = entry.exits.iter().copied().filter(|exit| exits.binary_search(exit).is_err());
        let (number, view) = match self.views.entry((entry.module, unused.collect())) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => {
                let view = self.merged.view(
                    entry.module,
                    &new.key().1,
                    &mut self.scanner.pieces,
                    self.budget,
                )?;
                new.insert((count, Rc::new(view)))
            }
        };
        let class = self.merged.class(view, node);
        Ok(*self.calls.entry((*number, class)).or_insert_with(|| {
            let (name, span) = &self.network.rules[entry.module as usize];
            let rule = self.scanner.pieces.grammar.declare(name, *span);
            self.unwritten.push((rule, view.clone(), class));
            self.scanner.pieces.grammar.call(rule)
        }))
    }

    fn write(&mut self, view: &View, first: u32) -> Result<Graph, Error> {
        let (mut states, mut lists) = (Interner::default(), Interner::default());
        states.intern(&[Target::Class(first)]);
        let (mut accepting, mut edges) = (Vec::new(), Vec::new());
        while accepting.len() < states.len() {
            let from = accepting.len() as u32;
            let items: Vec<Item> = match states.get(from)[0] {
                Target::Class(class) => items(view, class).collect(),
                Target::Items(list) => lists.get(list).to_vec(),
            };
            self.budget.spend(10 + 20 * items.len())?;
            accepting.push(items.contains(&None));
            let mut calls = BTreeMap::<u32, Vec<(u32, u32)>>::new();
            for (action, class) in items.into_iter().flatten() {
                match action {
                    Action::Call { node, exit } => {
                        calls.entry(node).or_default().push((exit, class))
                    }
                    Action::Read(piece) => {
                        let Scanner { pieces, rivals, .. } = &mut *self.scanner;
                        let label = pieces.expr(piece, &rivals.runs.alphabet)?;
                        edges.push((from, label, states.intern(&[Target::Class(class)])));
                    }
                }
            }
            for (node, returns) in calls {
                for (exits, target) in continuations(view, &returns, &mut lists) {
                    edges.push((from, self.call(node, &exits)?, states.intern(&[target])));
                }
            }
        }
        Ok(Graph { accepting, edges })
    }
}
