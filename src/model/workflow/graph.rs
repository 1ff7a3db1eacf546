//! A definition whose graph has been checked. Nodes are known by their position in it.

use std::collections::{HashMap, HashSet};

use petgraph::algo::{kosaraju_scc, toposort};
use petgraph::graph::{DiGraph, NodeIndex};

use super::definition::{Definition, Edge, Node};
use crate::error::{Code, Error, Result};
use crate::model::text;

#[derive(Clone, Debug)]
pub struct Workflow {
    pub definition: Definition,
    /// Every node comes after the nodes it follows.
    order: Vec<usize>,
    before: Vec<Vec<usize>>,
}

impl Workflow {
    pub fn new(definition: Definition) -> Result<Self> {
        let refuse = |message: String| {
            Error::invalid(message, "Correct that, then call workflow_save again.")
                .for_person("Correct the file, then run `agentflow workflow save FILE` again.")
        };
        let mut graph = DiGraph::<(), ()>::new();
        let mut places = HashMap::new();
        for Node { node_id, .. } in &definition.nodes {
            if places.insert(node_id, graph.add_node(())).is_some() {
                return Err(refuse(format!(
                    "workflow.nodes has the node {node_id:?} twice."
                )));
            }
        }
        let mut before = vec![Vec::new(); places.len()];
        let mut seen = HashSet::new();
        for Edge { from, to } in &definition.edges {
            let fault = |what: &str| {
                refuse(format!(
                    "The edge from {from:?} to {to:?} in workflow.edges {what}."
                ))
            };
            let place = |id| {
                places
                    .get(id)
                    .copied()
                    .ok_or_else(|| fault(&format!("names no node {id:?}")))
            };
            let (source, target) = (place(from)?, place(to)?);
            if source == target {
                return Err(fault("joins a node to itself"));
            }
            if !seen.insert((source, target)) {
                return Err(fault("is there twice"));
            }
            graph.add_edge(source, target, ());
            before[target.index()].push(source.index());
        }
        let order = toposort(&graph, None).map_err(|_| cycle(&graph, &definition))?;
        Ok(Self {
            order: order.into_iter().map(NodeIndex::index).collect(),
            before,
            definition,
        })
    }

    pub fn id(&self) -> &str {
        &self.definition.workflow_id
    }

    pub fn nodes(&self) -> &[Node] {
        &self.definition.nodes
    }

    pub fn has(&self, test: impl Fn(&Node) -> bool) -> bool {
        self.nodes().iter().any(test)
    }

    pub fn order(&self) -> &[usize] {
        &self.order
    }

    /// The nodes with an edge to this one.
    pub fn before(&self, at: usize) -> &[usize] {
        &self.before[at]
    }

    /// Marks the chosen nodes and all that lead to one.
    pub fn up_to(&self, chosen: impl Fn(usize, &Node) -> bool) -> Vec<bool> {
        let mut marked: Vec<bool> = self
            .nodes()
            .iter()
            .enumerate()
            .map(|(at, node)| chosen(at, node))
            .collect();
        for &at in self.order.iter().rev() {
            if marked[at] {
                self.before[at]
                    .iter()
                    .for_each(|&earlier| marked[earlier] = true);
            }
        }
        marked
    }

    /// Marks the nodes that follow a chosen one, however far on.
    pub fn after(&self, chosen: impl Fn(usize, &Node) -> bool) -> Vec<bool> {
        let mut marked = vec![false; self.order.len()];
        for &at in &self.order {
            marked[at] = self.before[at]
                .iter()
                .any(|&earlier| marked[earlier] || chosen(earlier, &self.nodes()[earlier]));
        }
        marked
    }

    /// Marks the nodes where an `external` operation may stand.
    pub fn after_approval(&self) -> Vec<bool> {
        self.after(|_, node| node.required_role().is_some())
    }
}

fn cycle(graph: &DiGraph<(), ()>, definition: &Definition) -> Error {
    let mut members = kosaraju_scc(graph)
        .into_iter()
        .find(|members| members.len() > 1)
        .unwrap_or_default();
    members.sort();
    let names = text::some_of(
        members
            .iter()
            .map(|at| &definition.nodes[at.index()].node_id),
    );
    Error::new(
        Code::DependencyCycle,
        format!("The nodes {names} form a cycle."),
        "Remove an edge between them, then call workflow_save again. To repeat a step, give it `retry`.",
    )
    .for_person("Remove an edge between them, then run `agentflow workflow save FILE` again.")
}
