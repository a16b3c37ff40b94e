//! The states of a network, each paired with the boundaries that reach it.

use std::collections::VecDeque;

use fixedbitset::FixedBitSet;
use rustc_hash::FxHashMap;

use super::network::{Edge, Label, Network, Symbol};
use super::pieces::Piece;
use super::scanner::{Outcome, Scanner};
use crate::error::Error;
use crate::grammar::Grammar;
use crate::limits::Budget;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) enum Action {
    Read(Piece),
    /// Runs a rule from this node until it ends at the boundary `exit`.
    Call {
        node: u32,
        exit: u32,
    },
}

#[derive(Clone, Copy)]
pub(super) struct Move {
    pub action: Action,
    pub to: u32,
    /// That of the network's edge; none for a gap.
    pub usage: Option<u32>,
    pub at_limit: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Position {
    pub state: u32,
    pub boundary: u32,
    /// A gap, or none, is read before the state's edges. So it lies in the rule of the terminal
    /// before it, and most of what that terminal demands is settled there.
    pub before_gap: bool,
}

pub(super) struct Node {
    pub at: Position,
    pub is_exit: bool,
    pub moves: Vec<Move>,
    /// The boundaries at which the node's rule can end from here.
    pub exits: FixedBitSet,
    /// A terminal that can be the last before the node.
    pub previous: Option<u32>,
}

/// Starts at node 0.
pub(super) struct Product {
    pub nodes: Vec<Node>,
    pub numbers: FxHashMap<Position, u32>,
}

/// What is known of a node only while the product is made.
#[derive(Default)]
struct Links {
    sources: Vec<u32>,
    /// The nodes that call this one, with the edges by which they do.
    callers: Vec<(u32, Edge)>,
    /// The exits that the callers have moves for.
    announced: FixedBitSet,
    is_queued: bool,
}

struct Builder<'b> {
    network: &'b Network,
    product: Product,
    links: Vec<Links>,
    /// The nodes whose exits have grown.
    queue: VecDeque<u32>,
    /// For a rule and an exit, a terminal that can be the last.
    last_terminals: FxHashMap<(u32, u32), Option<u32>>,
    move_count: usize,
    boundary_count: usize,
}

impl Product {
    pub fn new(
        network: &Network,
        scanner: &mut Scanner<'_>,
        budget: &Budget,
    ) -> Result<Self, Error> {
        let mut builder = Builder {
            network,
            product: Self { nodes: Vec::new(), numbers: FxHashMap::default() },
            links: Vec::new(),
            queue: VecDeque::new(),
            last_terminals: FxHashMap::default(),
            move_count: 0,
            boundary_count: 0,
        };
        builder.node(0, scanner.free(network.context), true, None);
        let mut expanded = 0;
        loop {
            let (moves_before, words) = (builder.move_count, 1 + builder.boundary_count / 64);
            let visited = if expanded < builder.links.len() {
                expanded += 1;
                builder.expand(expanded as u32 - 1, scanner)?
            } else if let Some(node) = builder.queue.pop_front() {
                builder.pass_on(node)
            } else {
                return Ok(builder.product);
            };
            budget.spend(2 + visited * words + 8 * (builder.move_count - moves_before))?;
            budget.check_states(builder.links.len())?;
            let per_node = size_of::<(Node, Links)>() + 16 * words;
            budget.check_memory(
                builder.links.len() * per_node + builder.move_count * 2 * size_of::<Move>(),
            )?;
        }
    }

    pub fn node(&self, node: u32) -> &Node {
        &self.nodes[node as usize]
    }
}

impl Builder<'_> {
    fn node(&mut self, state: u32, boundary: u32, before_gap: bool, previous: Option<u32>) -> u32 {
        let at = Position { state, boundary, before_gap };
        let id = *self.product.numbers.entry(at).or_insert(self.links.len() as u32);
        if id as usize == self.links.len() {
            let state = self.network.state(state);
            let is_exit = state.accepting && !before_gap;
            let mut exits = FixedBitSet::new();
            if is_exit {
                exits.grow_and_insert(boundary as usize);
                self.last_terminals.entry((state.rule, boundary)).or_insert(previous);
                self.queue.push_back(id);
            }
            self.boundary_count = self.boundary_count.max(boundary as usize);
            self.product.nodes.push(Node { at, is_exit, moves: Vec::new(), exits, previous });
            self.links.push(Links { is_queued: is_exit, ..Links::default() });
        }
        id
    }

    /// Adds a node's moves, but for those of exits that are found later. Returns the work done.
    fn expand(&mut self, from: u32, scanner: &mut Scanner<'_>) -> Result<usize, Error> {
        let Node { at, previous, .. } = *self.product.node(from);
        if at.before_gap {
            let none =
                Outcome { piece: Piece::Expr(Grammar::EMPTY), to: at.boundary, at_limit: false };
            for outcome in scanner.step(at.boundary, None)?.iter().chain([&none]) {
                let to = self.node(at.state, outcome.to, false, previous);
                self.add(
                    from,
                    Move { action: Action::Read(outcome.piece), to, usage: None, at_limit: false },
                );
            }
            return Ok(1);
        }
        let edges = &self.network.state(at.state).edges;
        for edge in edges {
            match edge.label {
                Label::Read(symbol) => {
                    let has_gap = scanner.has_gap_after(at.boundary, symbol);
                    let last = match symbol {
                        Symbol::Terminal(terminal, _) => Some(terminal),
                        _ => previous,
                    };
                    for outcome in scanner.step(at.boundary, Some(symbol))?.iter() {
                        let (action, at_limit) = (Action::Read(outcome.piece), outcome.at_limit);
                        let before_gap = has_gap && !scanner.step(outcome.to, None)?.is_empty();
                        let to = self.node(edge.to, outcome.to, before_gap, last);
                        self.add(from, Move { action, to, usage: Some(edge.usage), at_limit });
                    }
                }
                Label::Call(start) => {
                    let callee = self.node(start, at.boundary, false, previous);
                    self.links[callee as usize].callers.push((from, *edge));
                    for exit in self.links[callee as usize].announced.clone().ones() {
                        self.add_return(from, *edge, callee, exit as u32);
                    }
                }
            }
        }
        Ok(edges.len())
    }

    fn add_return(&mut self, from: u32, edge: Edge, callee: u32, exit: u32) {
        let rule = self.network.state(self.product.node(callee).at.state).rule;
        let to = self.node(edge.to, exit, false, self.last_terminals[&(rule, exit)]);
        let action = Action::Call { node: callee, exit };
        self.add(from, Move { action, to, usage: Some(edge.usage), at_limit: false });
    }

    fn add(&mut self, from: u32, step: Move) {
        self.move_count += 1;
        self.product.nodes[from as usize].moves.push(step);
        self.links[step.to as usize].sources.push(from);
        self.inherit(from, step.to);
    }

    fn inherit(&mut self, from: u32, to: u32) {
        if let Ok([heir, node]) = self.product.nodes.get_disjoint_mut([from as usize, to as usize])
            && !node.exits.is_subset(&heir.exits)
        {
            heir.exits.union_with(&node.exits);
            if !std::mem::replace(&mut self.links[from as usize].is_queued, true) {
                self.queue.push_back(from);
            }
        }
    }

    /// Tells the sources and the callers of a node about its exits. Returns the work done.
    fn pass_on(&mut self, node: u32) -> usize {
        let links = &mut self.links[node as usize];
        links.is_queued = false;
        let (sources, callers) = (links.sources.len(), links.callers.len());
        let exits = &self.product.nodes[node as usize].exits;
        let new: Vec<_> = exits.difference(&links.announced).collect();
        links.announced.clone_from(exits);
        for index in 0..sources {
            self.inherit(self.links[node as usize].sources[index], node);
        }
        for index in 0..callers {
            let (caller, edge) = self.links[node as usize].callers[index];
            new.iter().for_each(|&exit| self.add_return(caller, edge, node, exit as u32));
        }
        sources + callers
    }
}
