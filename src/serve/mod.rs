//! The interfaces for programs and browsers: the MCP server, the web board, and request files.

pub mod board;
pub mod mcp;
pub mod replay;
