//! Tests that drive the built binary, with real SQLite and real git.

mod board;
mod data;
mod goal;
mod hosts;
mod layers;
mod repos;
mod runner;
mod sandbox;
mod support;
mod team;
mod terminal;
mod tools;
mod trees;
mod wire;
mod workflow;
