//! Letters: the sets of characters that no terminal tells apart.

use fixedbitset::FixedBitSet;
use rustc_hash::FxHashMap;

use crate::dfa::{Edge, push_joined};
use crate::error::Error;
use crate::limits::Budget;
use crate::regular::{Node, NodeId, Operation, Tree};

/// Letters are numbered in the order of their first characters.
pub(super) struct Alphabet {
    ranges: Vec<Vec<(char, char)>>,
    /// The first character of each range, in order, with its letter.
    starts: Vec<(char, u32)>,
}

/// The letters that a pattern's matches may start with, and those that they may hold.
#[derive(Clone, Default)]
pub(super) struct Outline {
    pub first: FixedBitSet,
    pub all: FixedBitSet,
    may_be_empty: bool,
}

impl Alphabet {
    /// `nodes` are all that the terminals hold. A line break and a space are letters by themselves.
    pub fn new(tree: &Tree, nodes: &[NodeId], budget: &Budget) -> Result<Self, Error> {
        const SURROGATES: (u32, u32) = (0xD800, 0xE000);
        let mut sets: Vec<&[(char, char)]> = vec![&[('\n', '\n')], &[(' ', ' ')]];
        sets.extend(nodes.iter().filter_map(|&id| match tree.node(id) {
            Node::Class(ranges) => Some(&**ranges),
            _ => None,
        }));
        let half_open = |&(first, last): &(char, char)| [first as u32, last as u32 + 1];
        let mut cuts = vec![0, SURROGATES.0, SURROGATES.1, char::MAX as u32 + 1];
        cuts.extend(sets.iter().copied().flatten().flat_map(half_open));
        cuts.sort_unstable();
        cuts.dedup();

        // Each set renames the stretches between cuts that it holds.
        let (mut names, mut name_count) = (vec![0; cuts.len() - 1], 1);
        for set in sets {
            let mut renamed = FxHashMap::default();
            for ends in set.iter().map(half_open) {
                let [first, end] = ends.map(|end| cuts.partition_point(|&cut| cut < end));
                budget.spend(4 + end - first)?;
                for name in &mut names[first..end] {
                    let fresh = name_count + renamed.len();
                    *name = *renamed.entry(*name).or_insert(fresh);
                }
            }
            name_count += renamed.len();
        }
        let (mut letters, mut ranges, mut starts) = (FxHashMap::default(), Vec::new(), Vec::new());
        for (ends, name) in cuts.windows(2).zip(names) {
            if let (Some(first), Some(last)) =
                (char::from_u32(ends[0]), char::from_u32(ends[1] - 1))
            {
                let letter = *letters.entry(name).or_insert(ranges.len());
                ranges.resize(letters.len(), Vec::new());
                ranges[letter].push((first, last));
                starts.push((first, letter as u32));
            }
        }
        Ok(Self { ranges, starts })
    }

    pub fn len(&self) -> u32 {
        self.ranges.len() as u32
    }

    pub fn ranges(&self, letter: u32) -> &[(char, char)] {
        &self.ranges[letter as usize]
    }

    pub fn letter(&self, character: char) -> u32 {
        self.starts[self.starts.partition_point(|start| start.0 <= character) - 1].1
    }

    /// The first letter that starts at this character or later.
    fn letter_from(&self, character: u32) -> u32 {
        self.ranges.partition_point(|ranges| (ranges[0].0 as u32) < character) as u32
    }

    /// Edges over characters, as edges over letters.
    pub fn edges(&self, edges: impl Iterator<Item = Edge>) -> Vec<Edge> {
        let mut converted = Vec::new();
        for edge in edges {
            let (lo, end) = (self.letter_from(edge.lo), self.letter_from(edge.hi + 1));
            if lo < end {
                push_joined(&mut converted, 0, Edge { lo, hi: end - 1, to: edge.to });
            }
        }
        converted
    }

    pub fn everything(&self) -> FixedBitSet {
        let mut letters = FixedBitSet::with_capacity(self.ranges.len());
        letters.insert_range(..);
        letters
    }

    /// The outline of each of `nodes`, which come children first. It errs on the large side.
    pub fn outlines(
        &self,
        tree: &Tree,
        nodes: &[NodeId],
        budget: &Budget,
    ) -> Result<FxHashMap<NodeId, Outline>, Error> {
        let words = 1 + self.ranges.len() / 64;
        budget.check_memory(nodes.len().saturating_mul(size_of::<Outline>() + 16 * words))?;
        let mut outlines = FxHashMap::<NodeId, Outline>::default();
        for &id in nodes {
            let node = tree.node(id);
            budget.spend(10 + words * node.children().len())?;
            let mut outline = Outline::default();
            let mut children = node.children().iter().map(|child| &outlines[child]);
            match *node {
                Node::Class(ref ranges) => {
                    outline.first.grow(self.ranges.len());
                    let edge = |it: &(char, char)| Edge { lo: it.0.into(), hi: it.1.into(), to: 0 };
                    for edge in self.edges(ranges.iter().map(edge)) {
                        outline.first.insert_range(edge.lo as usize..edge.hi as usize + 1);
                    }
                    outline.all.clone_from(&outline.first);
                }
                Node::Look { .. } => outline.may_be_empty = true,
                Node::Set(Operation::Complement, _) => {
                    let all = self.everything();
                    outline = Outline { first: all.clone(), all, may_be_empty: true };
                }
                Node::Sequence(_) | Node::Set(Operation::Shortest, _) => {
                    outline.may_be_empty = true;
                    for child in children {
                        outline.all.union_with(&child.all);
                        if outline.may_be_empty {
                            outline.first.union_with(&child.first);
                            outline.may_be_empty = child.may_be_empty;
                        }
                    }
                }
                _ => {
                    for child in children.clone() {
                        outline.all.union_with(&child.all);
                        outline.first.union_with(&child.first);
                    }
                    outline.may_be_empty =
                        matches!(node, Node::Repeat { min: 0, .. } | Node::Set(..))
                            || children.any(|child| child.may_be_empty);
                }
            }
            outlines.insert(id, outline);
        }
        Ok(outlines)
    }
}
