//! The protocol, the arguments, the size of replies, and the commands for programs.

mod arguments;
mod catalog;
mod commands;
mod go_compat;
mod http;
mod limits;
mod long_calls;
mod max_reply;
mod reference;
mod transport;

use crate::support::*;

/// Starts a server with `flags`, in the repository if there is one.
fn server(f: &Fixture, flags: &[&str]) -> Client {
    Client::start(f.command(&[&["stdio"], flags].concat()))
}

fn listed_tools(flags: &[&str]) -> Vec<Value> {
    let response = server(&Fixture::new(), flags).request("tools/list", json!({}));
    response["result"]["tools"].as_array().unwrap().clone()
}

/// Returns the `_meta` that replaces the handshake since protocol revision 2026-07-28.
fn meta_of(client: &str) -> Value {
    json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientInfo": {"name": client, "version": "1"},
        "io.modelcontextprotocol/clientCapabilities": {},
    })
}

fn handshake(server: &mut Client, revision: &str, client: &str) -> Value {
    let hello = json!({"protocolVersion": revision, "capabilities": {}, "clientInfo": {"name": client, "version": "1"}});
    server.request("initialize", hello)["result"].take()
}
