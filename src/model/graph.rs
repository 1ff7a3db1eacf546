//! Limits the number of dependencies between tasks, and finds cycles in them.

use std::collections::{HashMap, HashSet};

use petgraph::algo::kosaraju_scc;
use petgraph::graph::{DiGraph, NodeIndex};

use crate::error::{Code, Error, Result};

/// The maximum number of dependencies in one plan or batch. They are stored in one transaction,
/// which blocks every other writer and cannot be interrupted.
const MAX_DEPENDENCIES: usize = 200_000;

/// Returns an error if `count` dependencies are too many to store at once.
pub fn guard_dependency_count(count: usize) -> Result<()> {
    if count <= MAX_DEPENDENCIES {
        return Ok(());
    }
    Err(Error::new(
        Code::LimitExceeded,
        "The tasks have more than 200,000 dependencies in total, which is the limit.",
        "List only direct dependencies. A task also waits for everything that those wait for.",
    ))
}

/// Returns one cycle in the graph with the given `(from, to)` edges, or `None` if there is no
/// cycle. The first node is repeated at the end, as in `[a, b, a]`.
pub fn find_cycle<'a>(edges: impl IntoIterator<Item = (&'a str, &'a str)>) -> Option<Vec<&'a str>> {
    let mut graph = DiGraph::<&str, ()>::new();
    let mut nodes: HashMap<&str, NodeIndex> = HashMap::new();
    for (from, to) in edges {
        let [from, to] =
            [from, to].map(|id| *nodes.entry(id).or_insert_with(|| graph.add_node(id)));
        graph.add_edge(from, to, ());
    }
    // Find a strongly connected component that contains a cycle. This implementation of Kosaraju's
    // algorithm is not recursive, so a long chain cannot overflow the stack.
    let component = kosaraju_scc(&graph)
        .into_iter()
        .find(|part| part.len() > 1 || graph.contains_edge(part[0], part[0]))?;
    // Follow edges inside the component until a node repeats. The nodes from its first visit
    // onwards form a cycle.
    let mut current = *component.iter().min()?;
    let component: HashSet<NodeIndex> = component.into_iter().collect();
    let mut path = Vec::new();
    let mut visited_at = HashMap::new();
    let start = loop {
        path.push(graph[current]);
        if let Some(earlier) = visited_at.insert(current, path.len() - 1) {
            break earlier;
        }
        current = graph
            .neighbors(current)
            .find(|next| component.contains(next))?;
    };
    Some(path.split_off(start))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cycle_excludes_nodes_that_only_lead_to_it() {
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
