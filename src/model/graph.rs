//! Dependency graphs.

use std::collections::{HashMap, HashSet};

use petgraph::algo::kosaraju_scc;
use petgraph::graph::{DiGraph, NodeIndex};

/// One cycle among the `(from, to)` edges, as a walk that ends where it began.
pub fn find_cycle<'a>(edges: impl IntoIterator<Item = (&'a str, &'a str)>) -> Option<Vec<&'a str>> {
    let mut graph = DiGraph::<&str, ()>::new();
    let mut nodes: HashMap<&str, NodeIndex> = HashMap::new();
    for (from, to) in edges {
        let [from, to] =
            [from, to].map(|id| *nodes.entry(id).or_insert_with(|| graph.add_node(id)));
        graph.add_edge(from, to, ());
    }
    // Kosaraju's search does not recurse, so a chain of any length fits the stack.
    let knot = kosaraju_scc(&graph)
        .into_iter()
        .find(|part| part.len() > 1 || graph.contains_edge(part[0], part[0]))?;
    let mut at = *knot.iter().min()?;
    let knot: HashSet<NodeIndex> = knot.into_iter().collect();
    let (mut walk, mut steps) = (Vec::new(), HashMap::new());
    let start = loop {
        walk.push(graph[at]);
        if let Some(earlier) = steps.insert(at, walk.len() - 1) {
            break earlier;
        }
        at = graph.neighbors(at).find(|next| knot.contains(next))?;
    };
    Some(walk.split_off(start))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cycle_is_named_without_the_tasks_that_only_lead_to_it() {
        assert_eq!(
            find_cycle([("lead", "a"), ("a", "b"), ("b", "c"), ("c", "a")]).unwrap(),
            ["a", "b", "c", "a"]
        );
        assert_eq!(find_cycle([("a", "a")]).unwrap(), ["a", "a"]);
        assert_eq!(
            find_cycle([("a", "b"), ("a", "c"), ("b", "d"), ("c", "d")]),
            None
        );
    }

    #[test]
    fn a_long_chain_does_not_exhaust_the_stack() {
        let ids: Vec<String> = (0..50_000).map(|n| n.to_string()).collect();
        assert_eq!(
            find_cycle(ids.windows(2).map(|pair| (&*pair[0], &*pair[1]))),
            None
        );
    }
}
