//! Merges the nodes of the product that do the same: first for all callers, and then for those
//! that can use only some of a module's exits.

use super::network::Network;
use super::pieces::Pieces;
use super::product::{Action, Product};
use super::refine::{refine, representatives};
use crate::error::Error;
use crate::intern::Interner;
use crate::limits::Budget;

/// Actions, and the node or the class that each leads to.
pub(super) type Moves = Vec<(Action, u32)>;

/// A node that stands for all of its state that do the same.
pub(super) struct Node {
    /// The state, and whether a gap may come first.
    kind: u32,
    pub module: u32,
    /// The boundary, if the module may end here.
    exit: Option<u32>,
    pub exits: Vec<u32>,
    moves: Moves,
}

pub(super) struct Merged {
    pub nodes: Vec<Node>,
    /// The nodes of each module, and the position of each node there.
    members: Vec<Vec<u32>>,
    positions: Vec<usize>,
}

/// A module without some of its exits, in which the others are not told apart.
pub(super) struct View {
    /// For each node of the module.
    classes: Vec<u32>,
    /// For each class: whether the module may end there, and its moves, sorted.
    pub states: Vec<(bool, Moves)>,
}

impl Merged {
    pub fn new(
        network: &Network,
        product: &Product,
        pieces: &mut Pieces<'_>,
        budget: &Budget,
    ) -> Result<Self, Error> {
        let nodes = merged(network, product, pieces, budget)?;
        let mut members = vec![Vec::new(); network.rules.len()];
        let mut positions = Vec::new();
        for (node, id) in nodes.iter().zip(0..) {
            positions.push(members[node.module as usize].len());
            members[node.module as usize].push(id);
        }
        Ok(Self { nodes, members, positions })
    }

    pub fn class(&self, view: &View, node: u32) -> u32 {
        view.classes[self.positions[node as usize]]
    }

    /// `unused` is sorted.
    pub fn view(
        &self,
        module: u32,
        unused: &[u32],
        pieces: &mut Pieces<'_>,
        budget: &Budget,
    ) -> Result<View, Error> {
        let ids = &self.members[module as usize];
        let members: Vec<_> = ids.iter().map(|&id| &self.nodes[id as usize]).collect();
        let is_used = |exit: &u32| unused.binary_search(exit).is_err();
        let live: Vec<_> = members.iter().map(|node| node.exits.iter().any(is_used)).collect();
        let mut sign = |member: usize, classes: &[u32], moves: &mut Moves| {
            let all = members[member].moves.iter();
            let all = all.map(|&(action, to)| (action, self.positions[to as usize]));
            moves.extend(all.filter(|it| live[it.1]).map(|(action, to)| (action, classes[to])));
            join(moves, pieces)
        };
        let accepts = |node: &Node| node.exit.as_ref().is_some_and(is_used);
        let mut kinds = Interner::default();
        let by_kind = members.iter().map(|node| kinds.intern(&[(node.kind, accepts(node))]));
        let classes = refine(by_kind.collect(), budget, &mut sign)?;
        let states = representatives(&classes).into_iter().map(|first| {
            let mut moves = Vec::new();
            sign(first, &classes, &mut moves)?;
            moves.sort_unstable();
            Ok((accepts(members[first]), moves))
        });
        let states = states.collect::<Result<_, Error>>()?;
        Ok(View { classes, states })
    }
}

/// Sorts moves, and joins the pieces of one terminal that lead to one target.
fn join(moves: &mut Moves, pieces: &mut Pieces<'_>) -> Result<(), Error> {
    moves.sort_unstable_by_key(|&(action, to)| (to, action));
    moves.dedup();
    let piece = |step: &(Action, u32)| match step.0 {
        Action::Read(piece) => Some(piece),
        Action::Call { .. } => None,
    };
    let are_akin = |a: &(Action, u32), b: &(Action, u32)| {
        a.1 == b.1 && piece(a).zip(piece(b)).is_some_and(|(a, b)| a.is_akin(b))
    };
    let joined = moves.chunk_by(are_akin).map(|akin| match *akin {
        [only] => Ok(only),
        _ => {
            let parts: Vec<_> = akin.iter().filter_map(piece).collect();
            Ok((Action::Read(pieces.union(&parts)?), akin[0].1))
        }
    });
    *moves = joined.collect::<Result<_, Error>>()?;
    Ok(())
}

fn merged(
    network: &Network,
    product: &Product,
    pieces: &mut Pieces<'_>,
    budget: &Budget,
) -> Result<Vec<Node>, Error> {
    let mut sign = |node: usize, classes: &[u32], moves: &mut Vec<_>| {
        let live = product.nodes[node].moves.iter();
        moves.extend(live.filter(|it| !product.node(it.to).exits.is_clear()).map(|step| {
            let action = match step.action {
                Action::Call { node, exit } => Action::Call { node: classes[node as usize], exit },
                read => read,
            };
            (action, classes[step.to as usize])
        }));
        join(moves, pieces)
    };
    let kind = |node: usize| {
        let node = &product.nodes[node];
        (
            2 * node.at.state + u32::from(node.at.before_gap),
            node.is_exit.then_some(node.at.boundary),
        )
    };
    let mut kinds = Interner::default();
    let by_kind = (0..product.nodes.len()).map(|node| kinds.intern(&[kind(node)])).collect();
    let classes = refine(by_kind, budget, &mut sign)?;
    let nodes = representatives(&classes).into_iter().map(|first| {
        let ((kind, exit), node, mut moves) = (kind(first), &product.nodes[first], Vec::new());
        sign(first, &classes, &mut moves)?;
        let exits = node.exits.ones().map(|exit| exit as u32).collect();
        Ok(Node { kind, module: network.state(node.at.state).rule, exit, exits, moves })
    });
    nodes.collect()
}
