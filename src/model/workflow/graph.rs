//! Validates the graph of a workflow, and answers questions about which nodes come before or after
//! others. A node is identified by its index in the definition's `nodes`.

use std::collections::{HashMap, HashSet};

use petgraph::algo::{kosaraju_scc, toposort};
use petgraph::graph::{DiGraph, NodeIndex};

use super::definition::{Definition, Edge, Node};
use crate::error::{Action, Code, Error, Result};
use crate::model::text;

/// A workflow definition whose graph is known to be valid.
#[derive(Clone, Debug)]
pub struct Workflow {
    pub definition: Definition,
    /// The node indexes in topological order: each node comes after all of its predecessors.
    order: Vec<usize>,
    /// For each node, the nodes that have an edge to it.
    predecessors: Vec<Vec<usize>>,
}

impl Workflow {
    /// Validates a definition. Node ids and edges must be unique, each edge must connect two
    /// existing nodes, and there must be no cycle.
    pub fn new(definition: Definition) -> Result<Self> {
        let invalid =
            |message: String| Error::invalid(message, Action::Repeat.after("Correct the workflow"));
        let mut graph = DiGraph::<(), ()>::new();
        let mut index_by_id = HashMap::new();
        for Node { node_id, .. } in &definition.nodes {
            if index_by_id.insert(node_id, graph.add_node(())).is_some() {
                return Err(invalid(format!(
                    "workflow.nodes has two nodes with the id {node_id:?}."
                )));
            }
        }
        let mut predecessors = vec![Vec::new(); index_by_id.len()];
        let mut seen = HashSet::new();
        for Edge { from, to } in &definition.edges {
            let edge_error = |what: &str| {
                invalid(format!(
                    "The edge from {from:?} to {to:?} in workflow.edges {what}."
                ))
            };
            let index_of = |id| {
                index_by_id.get(id).copied().ok_or_else(|| {
                    edge_error(&format!("refers to the node {id:?}, which does not exist"))
                })
            };
            let source = index_of(from)?;
            let target = index_of(to)?;
            if source == target {
                return Err(edge_error("connects a node to itself"));
            }
            if !seen.insert((source, target)) {
                return Err(edge_error("is listed twice"));
            }
            graph.add_edge(source, target, ());
            predecessors[target.index()].push(source.index());
        }
        let order = toposort(&graph, None).map_err(|_| cycle_error(&graph, &definition))?;
        Ok(Self {
            order: order.into_iter().map(NodeIndex::index).collect(),
            predecessors,
            definition,
        })
    }

    pub fn id(&self) -> &str {
        &self.definition.workflow_id
    }

    pub fn nodes(&self) -> &[Node] {
        &self.definition.nodes
    }

    /// Returns whether any node satisfies `predicate`.
    pub fn has_node(&self, predicate: impl Fn(&Node) -> bool) -> bool {
        self.nodes().iter().any(predicate)
    }

    /// Returns the node indexes in topological order.
    pub fn order(&self) -> &[usize] {
        &self.order
    }

    /// Returns the nodes that have an edge to this node.
    pub fn predecessors(&self, index: usize) -> &[usize] {
        &self.predecessors[index]
    }

    /// Returns one flag for each node: whether the node is `chosen`, or has a path to a chosen
    /// node.
    pub fn with_ancestors(&self, chosen: impl Fn(usize, &Node) -> bool) -> Vec<bool> {
        let mut marked: Vec<bool> = self
            .nodes()
            .iter()
            .enumerate()
            .map(|(index, node)| chosen(index, node))
            .collect();
        for &index in self.order.iter().rev() {
            if marked[index] {
                self.predecessors[index]
                    .iter()
                    .for_each(|&predecessor| marked[predecessor] = true);
            }
        }
        marked
    }

    /// Returns one flag for each node: whether the node can be reached from a `chosen` node over at
    /// least one edge.
    pub fn descendants(&self, chosen: impl Fn(usize, &Node) -> bool) -> Vec<bool> {
        let mut marked = vec![false; self.order.len()];
        for &index in &self.order {
            marked[index] = self.predecessors[index].iter().any(|&predecessor| {
                marked[predecessor] || chosen(predecessor, &self.nodes()[predecessor])
            });
        }
        marked
    }

    /// Returns one flag for each node: whether it comes after an `approval` node. An `external`
    /// operation, which has effects outside the repository, is allowed only at such a node.
    pub fn after_approval(&self) -> Vec<bool> {
        self.descendants(|_, node| node.required_role().is_some())
    }
}

/// Builds the error for a graph that has a cycle.
fn cycle_error(graph: &DiGraph<(), ()>, definition: &Definition) -> Error {
    let mut members = kosaraju_scc(graph)
        .into_iter()
        .find(|members| members.len() > 1)
        .unwrap_or_default();
    members.sort();
    let names = text::short_list(
        members
            .iter()
            .map(|index| &definition.nodes[index.index()].node_id),
    );
    Error::new(
        Code::DependencyCycle,
        format!("The nodes {names} form a cycle."),
        Action::Repeat
            .after("To repeat a step, give it `retry`. Remove an edge between these nodes"),
    )
}
