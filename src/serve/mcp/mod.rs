//! The MCP server.
//!
//! `handler` implements the protocol with the rmcp crate. It is served over stdio by our own
//! transport (`stdio`, `framing`, `message`, `dispatch`), and over HTTP by rmcp's (`http`).

mod dispatch;
mod framing;
#[cfg(any(test, fuzzing))]
pub mod fuzzing;
mod handler;
pub mod http;
mod instructions;
mod listener;
pub(super) mod message;
mod running;
pub mod stdio;

pub(super) use dispatch::Dispatcher;
pub use handler::Handler;
pub(super) use listener::Transport;
