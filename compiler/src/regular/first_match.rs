//! What lazy quantifiers mean in a lexer's terminal, which has to end somewhere.

use rustc_hash::FxHashMap;

use super::tree::{Node, NodeId, Operation, Tree};
use crate::error::Error;
use crate::limits::Budget;

#[derive(Clone, Copy)]
struct Facts {
    has_lazy: bool,
    has_look: bool,
    /// Matches the empty string, wherever it stands.
    is_optional: bool,
    /// The node as the last part of a terminal.
    at_end: NodeId,
}

impl Tree {
    /// `root` with each lazy quantifier ending as soon as the rest of its alternative matches.
    /// Greedy parts before it, and optional ones after that rest, keep all their matches.
    pub fn first_match(&mut self, root: NodeId, budget: &Budget) -> Result<NodeId, Error> {
        let mut known = FxHashMap::<NodeId, Facts>::default();
        for id in self.descendants(&[root], budget)? {
            let node = self.node(id).clone();
            let inside: Vec<Facts> = node.children().iter().map(|child| known[child]).collect();
            let has_look = inside.iter().any(|facts| facts.has_look);
            let has_lazy = inside.iter().any(|facts| facts.has_lazy);
            let (has_lazy, has_look, is_optional) = match node {
                Node::Class(_) | Node::Set(..) => (false, false, false),
                Node::Look { .. } => (false, true, false),
                Node::Sequence(_) => (has_lazy, has_look, inside.iter().all(|it| it.is_optional)),
                Node::Choice(_) => (has_lazy, has_look, inside.iter().any(|it| it.is_optional)),
                Node::Repeat { min, lazy, .. } => {
                    (has_lazy || lazy, has_look, min == 0 || inside[0].is_optional)
                }
            };
            let at_end = if has_lazy { self.cut(&node, &inside) } else { id };
            known.insert(id, Facts { has_lazy, has_look, is_optional, at_end });
        }
        Ok(known[&root].at_end)
    }

    fn cut(&mut self, node: &Node, inside: &[Facts]) -> NodeId {
        let at_end = |facts: &[Facts]| facts.iter().map(|facts| facts.at_end).collect::<Vec<_>>();
        let cut = match *node {
            Node::Repeat { min, max, lazy, .. } => {
                let max = if lazy { Some(min) } else { max };
                Node::Repeat { item: inside[0].at_end, min, max, lazy: false }
            }
            Node::Sequence(ref items) => {
                let first_lazy = inside.iter().position(|facts| facts.has_lazy).unwrap_or(0);
                let end = inside.iter().rposition(|it| !it.is_optional).map_or(0, |last| last + 1);
                if end <= first_lazy + 1 {
                    return self.add(Node::Sequence(at_end(inside).into()));
                }
                // A lookbehind has to see what stands before the lazy part.
                let start = if inside.iter().any(|facts| facts.has_look) { 0 } else { first_lazy };
                let shortest = self.add(Node::Set(Operation::Shortest, items[start..end].into()));
                let more = self.further_repeats(inside[end - 1].at_end);
                let parts =
                    [&items[..start], &[shortest], more.as_slice(), &at_end(&inside[end..])];
                Node::Sequence(parts.concat().into())
            }
            _ => Node::Choice(at_end(inside).into()),
        };
        self.add(cut)
    }

    /// What a repeat can still match once it has its minimum.
    fn further_repeats(&mut self, id: NodeId) -> Option<NodeId> {
        let Node::Repeat { item, min, max, .. } = *self.node(id) else { return None };
        Some(self.add(Node::Repeat { item, min: 0, max: max.map(|max| max - min), lazy: false }))
    }
}
