//! The parsed form of regular expressions.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::error::Error;
use crate::limits::Budget;

/// An index into a [`Tree`]. A node's children have lower ids than the node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct NodeId(u32);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Node {
    /// One character, from sorted and disjoint inclusive ranges.
    Class(Box<[(char, char)]>),
    Sequence(Box<[NodeId]>),
    Choice(Box<[NodeId]>),
    Repeat {
        item: NodeId,
        min: u64,
        max: Option<u64>,
        lazy: bool,
    },
    /// Matches the empty string where `item` matches next to it. Anchors and word boundaries are
    /// written with it.
    Look {
        item: NodeId,
        behind: bool,
        negated: bool,
    },
    /// An operation on the languages of `items`, whose lookarounds see only their own text.
    Set(Operation, Box<[NodeId]>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Operation {
    /// What every item matches.
    Intersection,
    /// What the items, one after the other, do not match.
    Complement,
    /// What the items match, one after the other, without matching a prefix of it.
    Shortest,
    /// What any run of consecutive items matches, the empty run included.
    Run,
}

impl Node {
    pub fn children(&self) -> &[NodeId] {
        match self {
            Self::Class(_) => &[],
            Self::Sequence(items) | Self::Choice(items) | Self::Set(_, items) => items,
            Self::Repeat { item, .. } | Self::Look { item, .. } => std::slice::from_ref(item),
        }
    }

    pub(super) fn children_mut(&mut self) -> &mut [NodeId] {
        match self {
            Self::Class(_) => &mut [],
            Self::Sequence(items) | Self::Choice(items) | Self::Set(_, items) => items,
            Self::Repeat { item, .. } | Self::Look { item, .. } => std::slice::from_mut(item),
        }
    }
}

/// Any number of regular expressions. Equal nodes are stored once.
#[derive(Clone, Debug)]
pub(crate) struct Tree {
    nodes: Vec<Node>,
    ids: FxHashMap<Node, NodeId>,
}

impl Default for Tree {
    fn default() -> Self {
        let mut tree = Self { nodes: Vec::new(), ids: FxHashMap::default() };
        tree.add(Node::Class([('\0', char::MAX)].into()));
        tree.add(Node::Repeat { item: Self::ANY_CHAR, min: 0, max: None, lazy: false });
        tree.add(Node::Look { item: Self::ANY_CHAR, behind: true, negated: true });
        tree.add(Node::Look { item: Self::ANY_CHAR, behind: false, negated: true });
        tree.add(Node::Sequence([].into()));
        tree
    }
}

impl Tree {
    pub const ANY_CHAR: NodeId = NodeId(0);
    pub const ANY_TEXT: NodeId = NodeId(1);
    pub const TEXT_START: NodeId = NodeId(2);
    pub const TEXT_END: NodeId = NodeId(3);
    pub const EMPTY: NodeId = NodeId(4);

    pub fn node(&self, id: NodeId) -> &Node {
        &self.nodes[id.0 as usize]
    }

    pub fn add(&mut self, node: Node) -> NodeId {
        if let Node::Sequence(items) | Node::Choice(items) = &node
            && let [only] = **items
        {
            return only;
        }
        *self.ids.entry(node).or_insert_with_key(|node| {
            self.nodes.push(node.clone());
            NodeId(self.nodes.len() as u32 - 1)
        })
    }

    pub fn text(&mut self, text: &str) -> NodeId {
        let classes =
            text.chars().map(|only| self.add(Node::Class([(only, only)].into()))).collect();
        self.add(Node::Sequence(classes))
    }

    /// Bounds on the number of characters in a match.
    pub fn widths(&self, root: NodeId, budget: &Budget) -> Result<(u64, Option<u64>), Error> {
        const UNBOUNDED: u64 = u64::MAX;
        let mut widths = FxHashMap::<NodeId, (u64, u64)>::default();
        for id in self.descendants(&[root], budget)? {
            let children = self.node(id).children().iter().map(|child| widths[child]);
            let sum =
                |a: (u64, u64), b: (u64, u64)| (a.0.saturating_add(b.0), a.1.saturating_add(b.1));
            let (least, most) = children.clone().fold((0, 0), sum);
            let width = match *self.node(id) {
                Node::Class(_) => (1, 1),
                Node::Look { .. } => (0, 0),
                Node::Sequence(_) | Node::Set(Operation::Shortest, _) => (least, most),
                Node::Choice(_) => {
                    children.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1))).unwrap_or_default()
                }
                Node::Repeat { min, max, .. } => {
                    (least.saturating_mul(min), most.saturating_mul(max.unwrap_or(UNBOUNDED)))
                }
                Node::Set(Operation::Intersection, _) => {
                    children.fold((0, UNBOUNDED), |a, b| (a.0.max(b.0), a.1.min(b.1)))
                }
                Node::Set(Operation::Complement, _) => (0, UNBOUNDED),
                Node::Set(Operation::Run, _) => (0, most),
            };
            widths.insert(id, width);
        }
        let (least, most) = widths[&root];
        Ok((least, Some(most).filter(|&most| most != UNBOUNDED)))
    }

    /// `roots` and every node inside them, children first.
    pub fn descendants(&self, roots: &[NodeId], budget: &Budget) -> Result<Vec<NodeId>, Error> {
        let mut seen = FxHashSet::default();
        let mut found: Vec<_> = roots.iter().copied().filter(|&root| seen.insert(root)).collect();
        let mut next = 0;
        while let Some(&id) = found.get(next) {
            let children = self.node(id).children();
            budget.spend(8 + children.len())?;
            found.extend(children.iter().filter(|&&child| seen.insert(child)));
            next += 1;
        }
        found.sort_unstable();
        Ok(found)
    }
}
