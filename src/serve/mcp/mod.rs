//! MCP: the handler that rmcp drives, a transport of our own for pipes, and rmcp's for HTTP.

mod dispatch;
mod framing;
mod handler;
pub mod http;
mod instructions;
mod listener;
pub(super) mod message;
#[cfg(any(test, fuzzing))]
pub mod rehearsal;
mod running;
pub mod stdio;

pub(super) use dispatch::Dispatcher;
pub use handler::Handler;
pub(super) use listener::Link;
