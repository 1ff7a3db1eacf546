//! `agentflow serve` over plain HTTP. What needs a browser is in tests/browser.

mod access;
mod actions;
pub mod http;
mod overview;
mod serving;
