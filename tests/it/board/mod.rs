//! Tests of `agentflow serve` over plain HTTP. Tests that need a browser are in tests/browser.

mod access;
mod actions;
pub mod http;
mod overview;
mod serving;
