//! MCP: the handler that rmcp drives, a transport of our own for pipes, and rmcp's for HTTP.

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
pub(super) use listener::Link;
