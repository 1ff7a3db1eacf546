//! MCP: the handler that rmcp drives, and a transport of our own for pipes.

mod dispatch;
mod framing;
mod handler;
mod instructions;
pub(super) mod message;
#[cfg(any(test, fuzzing))]
pub mod rehearsal;
pub mod stdio;

pub(super) use dispatch::Dispatcher;
pub use handler::Handler;
pub(super) use handler::Link;
