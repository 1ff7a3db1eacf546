//! The MCP request handler, which lists and calls tools. The stdio and HTTP transports both use it.

use std::sync::Arc;

use axum::http::request::Parts;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, CustomRequest,
    CustomResult, ErrorCode, ErrorData, Implementation, ListToolsResult, PaginatedRequestParams,
    ProgressNotificationParam, ServerCapabilities, ServerConfig, ToolAnnotations,
};
use rmcp::service::RequestContext;
use rmcp::{Peer, RoleServer, ServerHandler};
use serde_json::{Value, json};
use tokio::runtime::Handle;

use super::instructions;
use super::listener::{CallListener, Transport};
use super::message::rpc_error;
use super::running::Registration;
use crate::error::{Code, Error};
use crate::ops::{Call, Context};
use crate::tools::{self, Effect, Options, Tool, Toolbox, go_compat};

/// The largest reply, in bytes, that each host passes to its model unchanged. The key is a part of
/// the host's client name. Codex drops the middle of a longer reply, and the others save it to a
/// file.
const HOST_MAX_REPLY: [(&str, usize); 5] = [
    ("claudecode", 48_000),
    ("codex", 30_000),
    ("copilotcli", 19_000),
    ("geminicli", 38_000),
    ("opencode", 48_000),
];

/// Answers MCP requests using the tools in [`crate::tools`].
#[derive(Clone)]
pub struct Handler {
    cx: Context,
    options: Options,
    toolbox: Arc<Toolbox>,
}

/// Attached to a request from the stdio or file transport. Such a call runs directly on the
/// transport's thread, which is allowed to block.
#[derive(Clone)]
pub struct DirectCall {
    /// The tool's arguments as JSON text. They replace the arguments in rmcp's request.
    pub arguments: Arc<str>,
    pub transport: Arc<dyn Transport>,
}

/// Attached to a request that arrived over HTTP.
#[derive(Clone)]
pub struct HttpCall {
    /// The client's name, from the session id or the `User-Agent` header.
    pub client: String,
    /// Keeps the call registered, so that it can be cancelled.
    pub registration: Arc<Registration>,
}

/// A failed tool call, in the form in which it will be reported.
enum CallError {
    /// The normal form. `tools/call` reports it as a result with `isError`.
    Standard(Error),
    /// The form used with `--go-compat`: always a JSON-RPC error, however the tool was called.
    GoCompat(ErrorData),
}

impl Handler {
    pub fn new(cx: Context, options: Options) -> Self {
        Self::with_toolbox(cx, options, Arc::default())
    }

    /// Like [`Self::new`], with a toolbox that the caller can also observe.
    pub fn with_toolbox(cx: Context, options: Options, toolbox: Arc<Toolbox>) -> Self {
        Self {
            cx,
            options,
            toolbox,
        }
    }

    /// Calls a tool on a thread that may block: the current thread for a direct call, and a thread
    /// of tokio's blocking pool for HTTP.
    async fn run(
        &self,
        name: &str,
        arguments: Option<Value>,
        context: RequestContext<RoleServer>,
    ) -> Result<String, CallError> {
        if let Some(DirectCall {
            arguments,
            transport,
        }) = context.extensions.get()
        {
            return self.call(name, arguments, transport.clone(), &context);
        }
        let registration = http_call(&context).map(|http| http.registration.clone());
        let transport = Arc::new(HttpTransport {
            peer: context.peer.clone(),
            runtime: Handle::current(),
            registration,
        });
        let handler = self.clone();
        let name = name.to_owned();
        let call = move || {
            let arguments = arguments.unwrap_or_default().to_string();
            let too_large = |error| call_error(&handler.cx, &name, "", error);
            tools::check_json("The message", arguments.as_bytes()).map_err(too_large)?;
            handler.call(&name, &arguments, transport, &context)
        };
        let panicked = |cause| {
            CallError::Standard(Error::internal(format!(
                "The call ended unexpectedly: {cause}."
            )))
        };
        tokio::task::spawn_blocking(call).await.map_err(panicked)?
    }

    /// Calls a tool on the current thread, with progress reports and cancellation.
    fn call(
        &self,
        name: &str,
        arguments: &str,
        transport: Arc<dyn Transport>,
        context: &RequestContext<RoleServer>,
    ) -> Result<String, CallError> {
        let token = context.meta.get_progress_token();
        let listener = Arc::new(CallListener::new(
            self.cx.call.clone(),
            transport,
            context.ct.clone(),
            token,
        ));
        let cx = self.cx.for_call(Call {
            max_reply: self.max_reply(context),
            listener: Some(listener.clone()),
        });
        let outcome = listener.with_heartbeat(name, || self.toolbox.call(&cx, name, arguments));
        outcome.map_err(|error| call_error(&cx, name, arguments, error))
    }

    /// Returns the size limit of the reply: the `--max-reply` option, or else the limit of the host
    /// that is calling. `None` means no limit.
    fn max_reply(&self, context: &RequestContext<RoleServer>) -> Option<usize> {
        let limit_for = |name: &str| {
            let name = name.to_lowercase().replace([' ', '_', '-'], "");
            HOST_MAX_REPLY
                .iter()
                .find(|(host, _)| name.contains(host))
                .map(|(_, bytes)| *bytes)
        };
        let by_client = || limit_for(&context.client_info()?.name);
        let by_headers = || limit_for(&http_call(context)?.client);
        self.options
            .max_reply
            .or_else(by_client)
            .or_else(by_headers)
            .filter(|&bytes| bytes > 0)
    }

    /// Builds the entry of `tool` in `tools/list`.
    fn describe(&self, tool: &Tool) -> rmcp::model::Tool {
        // MCP assumes that a tool that writes is destructive and open-world unless it says
        // otherwise, so both hints are set explicitly.
        let annotations = match tool.effect {
            Effect::Reads => ToolAnnotations::new().read_only(true),
            effect => ToolAnnotations::new()
                .destructive(effect >= Effect::Overwrites)
                .open_world(tool.has_external_effects),
        };
        let mut listed = rmcp::model::Tool::new(tool.name, tool.description, tool.input_schema())
            .with_annotations(annotations);
        if self.options.ask_first && tool.effect == Effect::NeedsConsent {
            listed
                .meta
                .get_or_insert_default()
                .insert("anthropic/requiresUserInteraction".into(), json!(true));
        }
        listed
    }
}

fn http_call(context: &RequestContext<RoleServer>) -> Option<&HttpCall> {
    context.extensions.get::<Parts>()?.extensions.get()
}

/// Converts the error of a tool call to the form that the client expects.
fn call_error(cx: &Context, tool: &str, arguments: &str, error: Error) -> CallError {
    if !cx.settings.go_compat {
        return CallError::Standard(error);
    }
    let message = go_compat::error_message(cx, tool, arguments, &error).into();
    CallError::GoCompat(ErrorData {
        message,
        ..rpc_error(ErrorCode::INTERNAL_ERROR, &error)
    })
}

impl ServerHandler for Handler {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("agentflow", env!("CARGO_PKG_VERSION")))
            .with_instructions(instructions::for_role(self.cx.caller.role))
    }

    async fn list_tools(
        &self,
        page: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        if page
            .and_then(|page| page.cursor)
            .is_some_and(|cursor| !cursor.is_empty())
        {
            let error = Error::invalid(
                "This cursor is not valid, because tools/list has only one page.",
                "Omit cursor.",
            );
            return Err(rpc_error(ErrorCode::INVALID_PARAMS, &error));
        }
        let tools = tools::list(&self.cx, self.options.core);
        Ok(ListToolsResult::with_all_items(
            tools.map(|tool| self.describe(tool)).collect(),
        ))
    }

    /// Handles `tools/call`. An unknown tool is reported as an ordinary `not_found` result,
    /// although MCP specifies a protocol error, because existing clients depend on that code.
    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let result = match self
            .run(&request.name, request.arguments.map(Value::from), context)
            .await
        {
            Ok(reply) => CallToolResult::success(vec![ContentBlock::text(reply)]),
            Err(CallError::Standard(error)) => CallToolResult::error(vec![ContentBlock::text(
                json!({"error": error}).to_string(),
            )]),
            Err(CallError::GoCompat(error)) => return Err(error),
        };
        Ok(result.into())
    }

    /// Handles a request whose method is a tool's name and whose `params` are the tool's arguments.
    async fn on_custom_request(
        &self,
        request: CustomRequest,
        context: RequestContext<RoleServer>,
    ) -> Result<CustomResult, ErrorData> {
        if !tools::exists(&request.method) {
            let error = tools::unknown_tool_error(&self.cx, &request.method);
            return Err(rpc_error(ErrorCode::METHOD_NOT_FOUND, &error));
        }
        let reply = self
            .run(&request.method, request.params, context)
            .await
            .map_err(|error| match error {
                CallError::GoCompat(error) => error,
                CallError::Standard(error)
                    if matches!(error.code, Code::InvalidArgument | Code::LimitExceeded) =>
                {
                    rpc_error(ErrorCode::INVALID_PARAMS, &error)
                }
                CallError::Standard(error) => rpc_error(ErrorCode::INTERNAL_ERROR, &error),
            })?;
        let mut result = json!({"content": [{"type": "text"}]});
        // Assigning moves the reply, whereas `json!` would copy it.
        result["content"][0]["text"] = reply.into();
        Ok(CustomResult::new(result))
    }
}

/// The transport of a call over HTTP. Each such call has its own thread, so `allow_later_calls` has
/// nothing to do.
struct HttpTransport {
    peer: Peer<RoleServer>,
    runtime: Handle,
    registration: Option<Arc<Registration>>,
}

impl Transport for HttpTransport {
    fn progress(&self, params: ProgressNotificationParam) {
        if let Err(cause) = self.runtime.block_on(self.peer.notify_progress(params)) {
            tracing::debug!(%cause, "progress was not delivered");
        }
    }

    fn cancelled(&self) -> bool {
        self.registration
            .as_ref()
            .is_some_and(|registration| registration.cancel.is_cancelled())
    }
}
