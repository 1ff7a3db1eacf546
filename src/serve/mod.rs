//! The ways in for programs and browsers.

pub mod board;
pub mod mcp;
pub mod replay;
