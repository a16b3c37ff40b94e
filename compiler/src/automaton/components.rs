//! The strongly connected components of a graph.

use petgraph::graph::DiGraph;

/// The components of a graph on the nodes `0..count`, each after those that it has edges to.
pub(crate) fn components(
    count: usize,
    edges: impl IntoIterator<Item = (usize, usize)>,
) -> impl Iterator<Item = impl Iterator<Item = usize>> {
    let mut graph = DiGraph::<(), (), usize>::default();
    (0..count).for_each(|_| _ = graph.add_node(()));
    graph.extend_with_edges(edges);
    // Unlike petgraph's Tarjan, its Kosaraju does not recurse.
    let components = petgraph::algo::kosaraju_scc(&graph);
    components.into_iter().map(|nodes| nodes.into_iter().map(|node| node.index()))
}
