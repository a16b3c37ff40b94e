//! One regular expression, and its place in a grammar.

use rustc_hash::FxHashMap;

use super::language::Language;
use super::parse::{PatternError, Syntax};
use super::tree::{Node, NodeId, Operation, Tree};
use crate::error::Error;
use crate::grammar::{ExprId, Grammar};
use crate::limits::Budget;

/// How much of a text a pattern must match.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Anchoring {
    Full,
    /// Any part.
    Search,
}

/// A parsed regular expression.
#[derive(Clone, Debug)]
pub(crate) struct Pattern {
    tree: Tree,
    root: NodeId,
}

impl Pattern {
    pub fn parse(text: &str, syntax: Syntax, budget: &Budget) -> Result<Self, PatternError> {
        let mut tree = Tree::default();
        let root = tree.parse(text, syntax, "", budget)?;
        Ok(Self { tree, root })
    }

    /// The texts that match.
    pub fn language(&self, anchoring: Anchoring, budget: &Budget) -> Result<Language, Error> {
        self.tree.language(&surround(self.root, anchoring), budget)
    }

    /// See [`Tree::to_expr`].
    pub fn to_expr(
        &self,
        anchoring: Anchoring,
        grammar: &mut Grammar,
        budget: &Budget,
        spell: impl FnMut(&mut Grammar, &[(char, char)]) -> ExprId,
    ) -> Result<ExprId, Error> {
        self.tree.to_expr(self.root, anchoring, grammar, budget, spell)
    }
}

impl Language {
    /// The full matches of an ECMA-262 pattern that is written in this program.
    pub fn fixed(pattern: &str) -> Self {
        let budget = Budget::default();
        let pattern = Pattern::parse(pattern, Syntax::Ecma, &budget).map_err(Error::from);
        let language = pattern.and_then(|pattern| pattern.language(Anchoring::Full, &budget));
        language.expect("a test builds each of the program's patterns")
    }
}

fn surround(root: NodeId, anchoring: Anchoring) -> Vec<NodeId> {
    match anchoring {
        Anchoring::Full => vec![root],
        Anchoring::Search => vec![Tree::ANY_TEXT, root, Tree::ANY_TEXT],
    }
}

impl Tree {
    /// Adds the texts that match to a grammar; `spell` gives the expression for a set of
    /// characters. A pattern that spans the text and has no lookaround keeps its shape, so its
    /// counts may be huge. Any other becomes its minimal automaton.
    pub fn to_expr(
        &self,
        root: NodeId,
        anchoring: Anchoring,
        grammar: &mut Grammar,
        budget: &Budget,
        mut spell: impl FnMut(&mut Grammar, &[(char, char)]) -> ExprId,
    ) -> Result<ExprId, Error> {
        if let Some(branches) = self.without_outer_anchors(root, anchoring) {
            let nodes = self.descendants(&branches.concat(), budget)?;
            if let Some(exprs) = self.translate(&nodes, grammar, &mut spell) {
                let sequence = |items: Vec<_>| grammar.sequence(items.iter().map(|id| exprs[id]));
                let branches: Vec<_> = branches.into_iter().map(sequence).collect();
                return Ok(grammar.choice(branches));
            }
        }
        Ok(self.language(&surround(root, anchoring), budget)?.to_expr(grammar, spell))
    }

    /// The items of each alternative between its `^` and `$`; `None` if one need not span the text.
    fn without_outer_anchors(
        &self,
        root: NodeId,
        anchoring: Anchoring,
    ) -> Option<Vec<Vec<NodeId>>> {
        let branches = match self.node(root) {
            Node::Choice(branches) => branches,
            _ => std::slice::from_ref(&root),
        };
        let strip = |branch: &NodeId| {
            let items = match self.node(*branch) {
                Node::Sequence(items) => items,
                _ => std::slice::from_ref(branch),
            };
            let inner = items.strip_prefix(&[Self::TEXT_START]).unwrap_or(items);
            let inner = inner.strip_suffix(&[Self::TEXT_END]).unwrap_or(inner);
            (anchoring == Anchoring::Full || inner.len() + 2 == items.len()).then(|| inner.to_vec())
        };
        branches.iter().map(strip).collect()
    }

    /// `root` without each `^` that starts it and each `$` that ends it, however deep they lie.
    pub fn drop_end_anchors(&mut self, mut root: NodeId, budget: &Budget) -> Result<NodeId, Error> {
        for anchor in [Self::TEXT_START, Self::TEXT_END] {
            let mut changed = FxHashMap::from_iter([(anchor, Self::EMPTY)]);
            for id in self.descendants(&[root], budget)? {
                if !self.node(id).children().iter().any(|child| changed.contains_key(child)) {
                    continue;
                }
                let mut node = self.node(id).clone();
                let at_the_end = match &mut node {
                    Node::Choice(items) | Node::Set(Operation::Intersection, items) => {
                        &mut items[..]
                    }
                    Node::Sequence(items) | Node::Set(_, items) => {
                        let end = if anchor == Self::TEXT_START { 0 } else { items.len() - 1 };
                        &mut items[end..=end]
                    }
                    Node::Repeat { item, max: Some(1), .. } => std::slice::from_mut(item),
                    _ => continue,
                };
                at_the_end.iter_mut().for_each(|item| *item = *changed.get(item).unwrap_or(item));
                changed.insert(id, self.add(node));
            }
            root = changed.get(&root).copied().unwrap_or(root);
        }
        Ok(root)
    }

    /// An expression for each of `nodes`, which come children first; `None` if one has no such form.
    fn translate(
        &self,
        nodes: &[NodeId],
        grammar: &mut Grammar,
        mut spell: impl FnMut(&mut Grammar, &[(char, char)]) -> ExprId,
    ) -> Option<FxHashMap<NodeId, ExprId>> {
        let mut exprs = FxHashMap::default();
        for &id in nodes {
            let expr = match self.node(id) {
                Node::Class(ranges) => spell(grammar, ranges),
                Node::Sequence(items) => grammar.sequence(items.iter().map(|item| exprs[item])),
                Node::Choice(items) => grammar.choice(items.iter().map(|item| exprs[item])),
                Node::Repeat { item, min, max, .. } => grammar.repeat(exprs[item], *min, *max),
                Node::Look { .. } | Node::Set(..) => return None,
            };
            exprs.insert(id, expr);
        }
        Some(exprs)
    }
}
