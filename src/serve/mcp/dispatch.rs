//! Puts one request through rmcp on the calling thread.
//!
//! rmcp's own loop starts a task for each request, which loses their order and costs several thread switches a call.
//! So the transport decides when a request runs, and rmcp checks it, routes it and shapes the result for the revision.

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

use super::handler::{Handler, InPlace};
use super::listener::Link;
use super::message::{Request, Response, rpc_error};
use crate::error::{Error, Result};
use crate::tools::{self, raw};

pub struct Dispatcher {
    /// Holds the handler, and the peer in which rmcp remembers the handshake. Its loop never runs.
    service: RunningService<RoleServer, Handler>,
    runtime: Runtime,
}

impl Dispatcher {
    pub fn new(handler: Handler) -> Result<Self> {
        let runtime = Builder::new_current_thread()
            .build()
            .map_err(|cause| Error::io("start the server", &cause))?;
        // Unlogged, as rmcp would announce each start on stderr.
        let service = tracing::subscriber::with_default(NoSubscriber::new(), || {
            let _inside = runtime.enter();
            serve_directly(handler, (tokio::io::empty(), tokio::io::sink()), None)
        });
        Ok(Self { service, runtime })
    }

    /// Only revision 2025-03-26 has batches.
    pub fn takes_batches(&self) -> bool {
        self.service
            .peer()
            .peer_info()
            .is_some_and(|info| info.protocol_version == ProtocolVersion::V_2025_03_26)
    }

    pub fn answer(
        &self,
        request: &Request,
        link: Arc<dyn Link>,
        cancel: CancellationToken,
    ) -> Box<Response> {
        Response::new(
            request.id.clone().unwrap_or_default(),
            self.run(request, link, cancel),
        )
    }

    fn run(
        &self,
        request: &Request,
        link: Arc<dyn Link>,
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
        // Arguments stay text all the way to the tool, which reads them by its schema.
        let (typed, arguments) = match &*request.method {
            "tools/call" => {
                let name = raw::find(&params, "name").and_then(raw::text);
                let name = name
                    .ok_or_else(|| bad_params("tools/call needs the tool's `name`, a string."))?;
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
        context.extensions.insert(InPlace { arguments, link });
        self.runtime
            .handle()
            .block_on(self.service.service().handle_request(typed, context))
    }
}

fn without_meta(json: &str, entries: &[raw::Entry]) -> Arc<str> {
    if raw::find(entries, "_meta").is_none() {
        return json.into();
    }
    raw::object(entries.iter().filter(|(key, _)| key != "_meta")).into()
}

/// `None` if `json` is no `T`.
fn parse<T: DeserializeOwned>(subject: &str, json: &str) -> Result<Option<T>, ErrorData> {
    tools::check_free_json(subject, json)
        .map_err(|error| rpc_error(ErrorCode::INVALID_PARAMS, &error))?;
    Ok(serde_json::from_str(json).ok())
}

fn protocol_request(method: &str, params: &str) -> Result<ClientRequest, ErrorData> {
    let mut params: Map<String, Value> = parse("`params`", params)?.unwrap_or_default();
    if method == "initialize" {
        // Scripts send a bare `initialize`, which rmcp would take for an unknown method.
        params = complete_handshake(params);
    }
    // rmcp would drop it, and answer with the first page.
    if params
        .get("cursor")
        .is_some_and(|cursor| !cursor.is_string() && !cursor.is_null())
    {
        return Err(rpc_error(
            ErrorCode::INVALID_PARAMS,
            &Error::invalid("`cursor` is no string.", "Leave it out."),
        ));
    }
    serde_json::from_value(json!({"method": method, "params": params}))
        .map_err(|cause| bad_params(&format!("The params do not fit the method: {cause}.")))
}

fn complete_handshake(given: Map<String, Value>) -> Map<String, Value> {
    let given = Value::from(given);
    let text = |value: &Value| json!(value.as_str().unwrap_or_default());
    let client = json!({"name": text(&given["clientInfo"]["name"]), "version": text(&given["clientInfo"]["version"])});
    // We ask nothing of clients, so their capabilities do not matter.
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
    let hint = r#"A tool is called with the params {"name": TOOL, "arguments": {…}}."#;
    rpc_error(ErrorCode::INVALID_PARAMS, &Error::invalid(message, hint))
}
