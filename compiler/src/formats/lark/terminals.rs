//! Makes each terminal one regular expression, and that a part of the grammar.

use petgraph::graph::{DiGraph, NodeIndex};

use super::ast::{Body, Item};
use super::reader::Reader;
use super::symbols::{Symbol, Symbols};
use super::syntax_error;
use crate::error::{Error, ErrorKind, abridged};
use crate::grammar::{ExprId, Grammar};
use crate::limits::Budget;
use crate::regular::{Anchoring, Node, NodeId, Operation, Tree};

/// The expression of each symbol that is a terminal with a definition.
pub(super) fn resolve(
    reader: &mut Reader<'_, '_>,
    symbols: &Symbols<'_>,
) -> Result<Vec<Option<NodeId>>, Error> {
    let mut uses = DiGraph::<(), ()>::new();
    symbols.list.iter().for_each(|_| _ = uses.add_node(()));
    for (user, symbol) in symbols.list.iter().enumerate().filter(|(_, it)| it.is_terminal()) {
        for (item, span) in symbol.items().map(|item| &reader.items[item]) {
            if let Item::Name = item {
                let used = symbols.by_name[reader.slice(*span)];
                uses.add_edge(NodeIndex::new(used), NodeIndex::new(user), ());
            }
        }
    }
    let order = petgraph::algo::toposort(&uses, None).map_err(|cycle| {
        let symbol = &symbols.list[cycle.node_id().index()];
        syntax_error(format!("the terminal `{}` contains itself", abridged(symbol.name)))
            .with_help("only a rule, whose name is in lower case, may be recursive")
            .at(reader.context.source.locate(symbol.span))
    })?;
    let mut nodes = vec![None; symbols.list.len()];
    for index in order.into_iter().map(NodeIndex::index) {
        if symbols.list[index].is_terminal() {
            nodes[index] = terminal(reader, symbols, &nodes, &symbols.list[index]);
        }
    }
    Ok(nodes)
}

/// `None` if the terminal, or one inside it, is only declared.
fn terminal(
    reader: &mut Reader<'_, '_>,
    symbols: &Symbols<'_>,
    known: &[Option<NodeId>],
    symbol: &Symbol<'_>,
) -> Option<NodeId> {
    let mut node_of = |body: &Body| expression(reader, symbols, known, body);
    let bodies = symbol.bodies.iter().map(&mut node_of).collect::<Option<Box<_>>>()?;
    let suffix = symbol.suffix.iter().map(node_of).collect::<Option<Vec<_>>>()?;
    let node = (!bodies.is_empty()).then(|| reader.tree.add(Node::Choice(bodies)))?;
    if !symbol.lazy {
        return Some(node);
    }
    Some(
        reader.tree.add(Node::Set(Operation::Shortest, [node].into_iter().chain(suffix).collect())),
    )
}

fn expression(
    reader: &mut Reader<'_, '_>,
    symbols: &Symbols<'_>,
    known: &[Option<NodeId>],
    body: &Body,
) -> Option<NodeId> {
    let mut nodes: Vec<NodeId> = Vec::with_capacity(body.len());
    for (item, span) in &reader.items[body.clone()] {
        let all = |items: &[usize]| items.iter().map(|item| nodes[item - body.start]).collect();
        let node = match *item {
            Item::Name => Node::Sequence([known[symbols.by_name[reader.slice(*span)]]?].into()),
            Item::Pattern(node) => Node::Sequence([node].into()),
            Item::Text(ref text) => {
                let class = |only| reader.tree.add(Node::Class([(only, only)].into()));
                Node::Sequence(text.chars().map(class).collect())
            }
            Item::Sequence(ref items) => Node::Sequence(all(items)),
            Item::Choice(ref items) => Node::Choice(all(items)),
            Item::And(ref items) => Node::Set(Operation::Intersection, all(items)),
            Item::Not(item) => Node::Set(Operation::Complement, all(&[item])),
            Item::Repeat(item, (min, max)) => {
                Node::Repeat { item: nodes[item - body.start], min, max, lazy: false }
            }
            Item::Template(..) | Item::Token { .. } | Item::Json(_) => return None,
        };
        nodes.push(reader.tree.add(node));
    }
    nodes.pop()
}

/// Adds a terminal to the grammar. As in llguidance, `^` and `$` at its ends mean those ends.
pub(super) fn lower(
    tree: &mut Tree,
    node: NodeId,
    grammar: &mut Grammar,
    budget: &Budget,
) -> Result<ExprId, Error> {
    let bare = tree.drop_end_anchors(node, budget)?;
    if tree.looks_outside(bare, budget)? {
        let message = "a lookaround, an anchor or a `\\b` in this terminal looks outside it";
        return Err(Error::new(ErrorKind::Unsupported, message).with_help(
            "there is no lexer to guide: drop it, or say in the rules what may follow",
        ));
    }
    let node = tree.first_match(node, budget)?;
    tree.to_expr(node, Anchoring::Full, grammar, budget, Grammar::spell_plainly)
}
