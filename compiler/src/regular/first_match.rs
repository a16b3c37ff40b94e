//! What lazy quantifiers mean in a lexer's terminal, which has to end somewhere.
//!
//! A lazy repeat takes one more item only where the rest of the terminal does not match, so
//! `x*?R` is `((?!R)x)*R`. The match that a backtracking engine finds always obeys that rule.

use rustc_hash::{FxHashMap, FxHashSet};

use super::tree::{Node, NodeId, Operation, Tree};
use crate::error::{Error, ErrorKind};
use crate::limits::Budget;

/// A node, and what follows it up to the end of the terminal.
type Place = (NodeId, NodeId);

/// What one place costs, and what it and the nodes made for it occupy.
const STEPS_PER_PLACE: usize = 40;
const BYTES_PER_PLACE: usize = 640;

struct Rewriter<'a> {
    tree: &'a mut Tree,
    budget: &'a Budget,
    /// The nodes that hold a lazy repeat outside any lookaround or set operation.
    lazy: FxHashSet<NodeId>,
    rewritten: FxHashMap<Place, NodeId>,
}

impl Tree {
    /// `root` with its lazy repeats ending as early as they can. So does each operand of a set
    /// operation, by itself. Choices and greedy repeats keep all their matches.
    pub fn first_match(&mut self, root: NodeId, budget: &Budget) -> Result<NodeId, Error> {
        let ids = self.descendants(&[root], budget)?;
        if !ids.iter().any(|&id| matches!(self.node(id), Node::Repeat { lazy: true, .. })) {
            return Ok(root);
        }
        let mut rewriter = Rewriter {
            tree: self,
            budget,
            lazy: Default::default(),
            rewritten: Default::default(),
        };
        // Each node with the operands in it rewritten, and whether it may match the empty string.
        let mut known = FxHashMap::<NodeId, (NodeId, bool)>::default();
        for id in ids {
            let mut node = rewriter.tree.node(id).clone();
            let mut empties = node.children().iter().map(|child| known[child].1);
            let may_be_empty = match node {
                Node::Class(_) => false,
                Node::Look { .. } | Node::Set(Operation::Complement | Operation::Run, _) => true,
                Node::Repeat { min: 0, .. } => true,
                Node::Choice(_) => empties.any(|empty| empty),
                _ => empties.all(|empty| empty),
            };
            // What an engine does after an empty round is its own, and no rule of the pattern.
            if let Node::Repeat { item, min, max, .. } = node
                && let (item, true) = known[&item]
                && rewriter.lazy.contains(&item)
                && max.is_none_or(|max| max > min.max(1))
            {
                let message = "this terminal repeats a part that is lazy and may be empty";
                return Err(Error::new(ErrorKind::Unsupported, message)
                    .with_help("make that part match at least one character, as `.+?` does"));
            }
            node.children_mut().iter_mut().for_each(|child| *child = known[child].0);
            let is_lazy = match &mut node {
                Node::Set(Operation::Intersection | Operation::Complement, operands) => {
                    for operand in operands {
                        *operand = rewriter.rewrite(*operand)?;
                    }
                    false
                }
                // The shortest match is the same whatever is lazy in it.
                Node::Look { .. } | Node::Set(Operation::Shortest, _) => false,
                Node::Repeat { lazy: true, .. } => true,
                _ => node.children().iter().any(|child| rewriter.lazy.contains(child)),
            };
            let new = rewriter.tree.add(node);
            rewriter.lazy.extend(is_lazy.then_some(new));
            known.insert(id, (new, may_be_empty));
        }
        rewriter.rewrite(known[&root].0)
    }
}

impl Rewriter<'_> {
    fn rewrite(&mut self, root: NodeId) -> Result<NodeId, Error> {
        let mut waiting = vec![(root, Tree::EMPTY)];
        while let Some(place) = waiting.pop() {
            if self.done(place).is_some() {
                continue;
            }
            let parts = self.parts(place, waiting.len())?;
            match parts.iter().map(|&part| self.done(part)).collect() {
                Some(parts) => {
                    let node = self.join(place, parts);
                    self.rewritten.insert(place, node);
                }
                None => waiting.extend([place].into_iter().chain(parts)),
            }
        }
        Ok(self.done((root, Tree::EMPTY)).unwrap_or(root))
    }

    fn done(&self, place: Place) -> Option<NodeId> {
        if self.lazy.contains(&place.0) {
            self.rewritten.get(&place).copied()
        } else {
            Some(place.0)
        }
    }

    /// The places directly inside one, the last first. Each round of a repeat is a place.
    fn parts(&mut self, (id, rest): Place, waiting: usize) -> Result<Vec<Place>, Error> {
        let node = self.tree.node(id).clone();
        let count = match node {
            Node::Repeat { min, max, .. } => max.unwrap_or(min.saturating_add(1)),
            _ => node.children().len() as u64,
        };
        let added = count.min(u32::MAX.into()) as usize;
        let places = added.saturating_add(waiting + self.rewritten.len());
        self.budget.check_memory(places.saturating_mul(BYTES_PER_PLACE))?;
        self.budget.spend(added.saturating_mul(STEPS_PER_PLACE))?;
        Ok(match node {
            Node::Repeat { item, min, max, .. } => {
                let after = |round: u64| {
                    let (min, max) = (min.saturating_sub(round), max.map(|max| max - round));
                    let others = self.tree.add(Node::Repeat { item, min, max, lazy: false });
                    (item, self.before(others, rest))
                };
                (1..=count).rev().map(after).collect()
            }
            Node::Sequence(items) => {
                let mut rest = rest;
                let place = |&item: &NodeId| {
                    let from_here = self.before(item, rest);
                    (item, std::mem::replace(&mut rest, from_here))
                };
                items.iter().rev().map(place).collect()
            }
            _ => node.children().iter().rev().map(|&item| (item, rest)).collect(),
        })
    }

    /// `first` and then `rest`, as a lookahead needs them: an optional end makes no difference.
    fn before(&mut self, first: NodeId, rest: NodeId) -> NodeId {
        match self.tree.node(first) {
            Node::Repeat { min: 0, .. } if rest == Tree::EMPTY => rest,
            _ => self.tree.add(Node::Sequence([first, rest].into())),
        }
    }

    /// The node for a place, given those for its [parts](Self::parts).
    fn join(&mut self, (id, rest): Place, mut parts: Vec<NodeId>) -> NodeId {
        let tree = &mut *self.tree;
        parts.reverse();
        let (min, max, lazy) = match *tree.node(id) {
            Node::Repeat { min, max, lazy, .. } => (min, max, lazy),
            Node::Sequence(_) => return tree.add(Node::Sequence(parts.into())),
            _ => return tree.add(Node::Choice(parts.into())),
        };
        let guard = match lazy {
            true => tree.add(Node::Look { item: rest, behind: false, negated: true }),
            false => Tree::EMPTY,
        };
        let optional = parts.drain(min as usize..).rfold(Tree::EMPTY, |later, round| {
            let item = tree.add(Node::Sequence([guard, round, later].into()));
            tree.add(Node::Repeat { item, min: 0, max: max.and(Some(1)), lazy: false })
        });
        parts.push(optional);
        tree.add(Node::Sequence(parts.into()))
    }
}
