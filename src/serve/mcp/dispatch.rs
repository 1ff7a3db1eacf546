//! Runs one request through rmcp on the calling thread.
//!
//! rmcp's own loop spawns a task for each request, which loses the order of requests and costs
//! several thread switches per call. So our transport decides when a request runs, and rmcp only
//! validates it, routes it, and formats the result for the negotiated protocol revision.

use std::sync::Arc;

use rmcp::model::{
    CallToolRequest, CallToolRequestParams, ClientRequest, CustomRequest, ErrorCode, ErrorData,
    ProtocolVersion, RequestId, ServerResult,
};
use rmcp::service::{RequestContext, RunningService, serve_directly};
use rmcp::{RoleServer, Service};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};
use tokio::runtime::{Builder, Runtime};
use tokio_util::sync::CancellationToken;
use tracing::subscriber::NoSubscriber;

use super::handler::{DirectCall, Handler};
use super::listener::Transport;
use super::message::{Request, Response, rpc_error};
use crate::error::{Error, Result};
use crate::tools::{self, raw};

/// Passes the requests of one client to the [`Handler`], synchronously.
pub struct Dispatcher {
    /// Contains the handler, and the peer in which rmcp stores the result of the handshake. The
    /// service's own loop never runs.
    service: RunningService<RoleServer, Handler>,
    runtime: Runtime,
}

impl Dispatcher {
    pub fn new(handler: Handler) -> Result<Self> {
        let runtime = Builder::new_current_thread()
            .build()
            .map_err(|cause| Error::io("start the server", &cause))?;
        // Logging is disabled here, because rmcp would otherwise write to stderr at every start.
        let service = tracing::subscriber::with_default(NoSubscriber::new(), || {
            let _runtime_guard = runtime.enter();
            serve_directly(handler, (tokio::io::empty(), tokio::io::sink()), None)
        });
        Ok(Self { service, runtime })
    }

    /// Returns whether the negotiated revision allows JSON-RPC batches. Only 2025-03-26 does.
    pub fn accepts_batches(&self) -> bool {
        self.service
            .peer()
            .peer_info()
            .is_some_and(|info| info.protocol_version == ProtocolVersion::V_2025_03_26)
    }

    /// Runs `request` to completion and returns its response.
    pub fn answer(
        &self,
        request: &Request,
        transport: Arc<dyn Transport>,
        cancel: CancellationToken,
    ) -> Box<Response> {
        Response::new(
            request.id.clone().unwrap_or_default(),
            self.run(request, transport, cancel),
        )
    }

    fn run(
        &self,
        request: &Request,
        transport: Arc<dyn Transport>,
        cancel: CancellationToken,
    ) -> Result<ServerResult, ErrorData> {
        let id = request
            .id
            .clone()
            .and_then(|id| serde_json::from_value(id).ok())
            .unwrap_or(RequestId::Number(0));
        let mut context = RequestContext::new(id, self.service.peer().clone());
        context.ct = cancel;
        let params = raw::entries(request.params).unwrap_or_default();
        if let Some(meta) = raw::find(&params, "_meta").filter(|meta| *meta != "null") {
            context.meta =
                parse("`_meta`", meta)?.ok_or_else(|| bad_params("`_meta` must be an object."))?;
        }
        // The arguments bypass rmcp and remain JSON text, which the tool reads using its schema.
        let (typed, arguments) = match &*request.method {
            "tools/call" => {
                let name = raw::find(&params, "name").and_then(raw::text);
                let name = name.ok_or_else(|| {
                    bad_params("tools/call requires `name`, the tool's name as a string.")
                })?;
                let call = CallToolRequest::new(CallToolRequestParams::new(name.into_owned()));
                (
                    ClientRequest::CallToolRequest(call),
                    raw::find(&params, "arguments").unwrap_or("null").into(),
                )
            }
            method if tools::exists(method) => (
                ClientRequest::CustomRequest(CustomRequest::new(method, None)),
                without_meta(request.params, &params),
            ),
            method => (protocol_request(method, request.params)?, "null".into()),
        };
        context.extensions.insert(DirectCall {
            arguments,
            transport,
        });
        self.runtime
            .handle()
            .block_on(self.service.service().handle_request(typed, context))
    }
}

/// Returns the object `json`, whose parsed entries are `entries`, without its `_meta` key.
fn without_meta(json: &str, entries: &[raw::Entry]) -> Arc<str> {
    if raw::find(entries, "_meta").is_none() {
        return json.into();
    }
    raw::object(entries.iter().filter(|(key, _)| key != "_meta")).into()
}

/// Parses `json` after checking its size. Returns `None` if it is not a valid `T`.
fn parse<T: DeserializeOwned>(subject: &str, json: &str) -> Result<Option<T>, ErrorData> {
    tools::check_untyped_json(subject, json)
        .map_err(|error| rpc_error(ErrorCode::INVALID_PARAMS, &error))?;
    Ok(serde_json::from_str(json).ok())
}

/// Builds the rmcp request for a method that is not a tool call, such as `tools/list`.
fn protocol_request(method: &str, params: &str) -> Result<ClientRequest, ErrorData> {
    let mut params: Map<String, Value> = parse("`params`", params)?.unwrap_or_default();
    if method == "initialize" {
        // Scripts send `initialize` without params, which rmcp would treat as an unknown method.
        params = complete_handshake(params);
    }
    // rmcp would ignore a cursor of the wrong type and return the first page.
    if params
        .get("cursor")
        .is_some_and(|cursor| !cursor.is_string() && !cursor.is_null())
    {
        return Err(rpc_error(
            ErrorCode::INVALID_PARAMS,
            &Error::invalid("`cursor` must be a string.", "Omit cursor."),
        ));
    }
    serde_json::from_value(json!({"method": method, "params": params})).map_err(|cause| {
        bad_params(&format!(
            "The params are not valid for this method: {cause}."
        ))
    })
}

/// Fills in the fields of an `initialize` request that rmcp requires.
fn complete_handshake(given: Map<String, Value>) -> Map<String, Value> {
    let given = Value::from(given);
    let text = |value: &Value| json!(value.as_str().unwrap_or_default());
    let client = json!({
        "name": text(&given["clientInfo"]["name"]),
        "version": text(&given["clientInfo"]["version"]),
    });
    // This server sends no requests to clients, so their capabilities do not matter.
    let fields = [
        ("protocolVersion", text(&given["protocolVersion"])),
        ("capabilities", json!({})),
        ("clientInfo", client),
    ];
    fields
        .into_iter()
        .map(|(key, value)| (key.to_owned(), value))
        .collect()
}

fn bad_params(message: &str) -> ErrorData {
    let hint = r#"To call a tool, send the params {"name": TOOL, "arguments": {…}}."#;
    rpc_error(ErrorCode::INVALID_PARAMS, &Error::invalid(message, hint))
}
