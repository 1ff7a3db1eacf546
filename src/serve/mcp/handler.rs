//! The one MCP handler, for stdio and HTTP alike.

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
use super::listener::{CallListener, Link};
use super::message::rpc_error;
use super::running::Place;
use crate::error::{Code, Error};
use crate::ops::{Call, Context};
use crate::tools::{self, Access, Options, Tool, Toolbox, go_manner};

/// The most bytes that a host passes on whole, by a part of its name. Codex drops the middle of a longer reply, and the
/// others put it in a file.
const HOST_MAX_REPLY: [(&str, usize); 5] = [
    ("claudecode", 48_000),
    ("codex", 30_000),
    ("copilotcli", 19_000),
    ("geminicli", 38_000),
    ("opencode", 48_000),
];

#[derive(Clone)]
pub struct Handler {
    cx: Context,
    options: Options,
    toolbox: Arc<Toolbox>,
}

/// Comes with a request from our own transport, whose thread may block.
#[derive(Clone)]
pub struct InPlace {
    /// As JSON text, in place of those in the request.
    pub arguments: Arc<str>,
    pub link: Arc<dyn Link>,
}

/// Comes with a request over HTTP.
#[derive(Clone)]
pub struct OverHttp {
    /// Who the headers say is calling.
    pub client: String,
    pub place: Arc<Place>,
}

enum Refusal {
    Ours(Error),
    /// A protocol error, however the tool was called.
    GoManner(ErrorData),
}

impl Handler {
    pub fn new(cx: Context, options: Options) -> Self {
        Self::with_toolbox(cx, options, Arc::default())
    }

    pub fn with_toolbox(cx: Context, options: Options, toolbox: Arc<Toolbox>) -> Self {
        Self {
            cx,
            options,
            toolbox,
        }
    }

    async fn run(
        &self,
        name: &str,
        arguments: Option<Value>,
        context: RequestContext<RoleServer>,
    ) -> Result<String, Refusal> {
        if let Some(InPlace { arguments, link }) = context.extensions.get() {
            return self.call(name, arguments, link.clone(), &context);
        }
        let place = over_http(&context).map(|http| http.place.clone());
        let link = Arc::new(PeerLink {
            peer: context.peer.clone(),
            runtime: Handle::current(),
            place,
        });
        let (handler, name) = (self.clone(), name.to_owned());
        let call = move || {
            let arguments = arguments.unwrap_or_default().to_string();
            let too_large = |error| refusal(&handler.cx, &name, "", error);
            tools::check_json("The message", arguments.as_bytes()).map_err(too_large)?;
            handler.call(&name, &arguments, link, &context)
        };
        let ended = |cause| Refusal::Ours(Error::internal(format!("The call ended: {cause}.")));
        tokio::task::spawn_blocking(call).await.map_err(ended)?
    }

    fn call(
        &self,
        name: &str,
        arguments: &str,
        link: Arc<dyn Link>,
        context: &RequestContext<RoleServer>,
    ) -> Result<String, Refusal> {
        let token = context.meta.get_progress_token();
        let listener = Arc::new(CallListener::new(
            self.cx.call.clone(),
            link,
            context.ct.clone(),
            token,
        ));
        let cx = self.cx.for_call(Call {
            max_reply: self.max_reply(context),
            listener: Some(listener.clone()),
        });
        let outcome = listener.with_heartbeat(name, || self.toolbox.call(&cx, name, arguments));
        outcome.map_err(|error| refusal(&cx, name, arguments, error))
    }

    fn max_reply(&self, context: &RequestContext<RoleServer>) -> Option<usize> {
        let of_host = |name: &str| {
            let name = name.to_lowercase().replace([' ', '_', '-'], "");
            HOST_MAX_REPLY
                .iter()
                .find(|(host, _)| name.contains(host))
                .map(|(_, bytes)| *bytes)
        };
        let by_client = || of_host(&context.client_info()?.name);
        let by_headers = || of_host(&over_http(context)?.client);
        self.options
            .max_reply
            .or_else(by_client)
            .or_else(by_headers)
            .filter(|&bytes| bytes > 0)
    }

    fn describe(&self, tool: &Tool) -> rmcp::model::Tool {
        // A tool that writes counts as destructive and as reaching outside unless it says otherwise.
        let annotations = match tool.effect {
            Access::Reads => ToolAnnotations::new().read_only(true),
            effect => ToolAnnotations::new()
                .destructive(effect >= Access::Overwrites)
                .open_world(tool.reaches_outside),
        };
        let mut listed = rmcp::model::Tool::new(tool.name, tool.description, tool.input_schema())
            .with_annotations(annotations);
        if self.options.ask_first && tool.effect == Access::NeedsConsent {
            listed
                .meta
                .get_or_insert_default()
                .insert("anthropic/requiresUserInteraction".into(), json!(true));
        }
        listed
    }
}

fn over_http(context: &RequestContext<RoleServer>) -> Option<&OverHttp> {
    context.extensions.get::<Parts>()?.extensions.get()
}

fn refusal(cx: &Context, tool: &str, arguments: &str, error: Error) -> Refusal {
    if !cx.settings.go_compat {
        return Refusal::Ours(error);
    }
    let message = go_manner::refusal(cx, tool, arguments, &error).into();
    Refusal::GoManner(ErrorData {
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
                "tools/list has one page, so it gave no such cursor.",
                "Leave cursor out.",
            );
            return Err(rpc_error(ErrorCode::INVALID_PARAMS, &error));
        }
        let tools = tools::list(&self.cx, self.options.core);
        Ok(ListToolsResult::with_all_items(
            tools.map(|tool| self.describe(tool)).collect(),
        ))
    }

    /// An unknown tool is a refusal like any other, where MCP asks for a protocol error: clients read `not_found` here.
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
            Err(Refusal::Ours(error)) => CallToolResult::error(vec![ContentBlock::text(
                json!({"error": error}).to_string(),
            )]),
            Err(Refusal::GoManner(error)) => return Err(error),
        };
        Ok(result.into())
    }

    /// A tool's name as the method, with `params` as its arguments.
    async fn on_custom_request(
        &self,
        request: CustomRequest,
        context: RequestContext<RoleServer>,
    ) -> Result<CustomResult, ErrorData> {
        if !tools::exists(&request.method) {
            let error = tools::unknown(&self.cx, &request.method);
            return Err(rpc_error(ErrorCode::METHOD_NOT_FOUND, &error));
        }
        let reply = self
            .run(&request.method, request.params, context)
            .await
            .map_err(|refusal| match refusal {
                Refusal::GoManner(error) => error,
                Refusal::Ours(error)
                    if matches!(error.code, Code::InvalidArgument | Code::LimitExceeded) =>
                {
                    rpc_error(ErrorCode::INVALID_PARAMS, &error)
                }
                Refusal::Ours(error) => rpc_error(ErrorCode::INTERNAL_ERROR, &error),
            })?;
        let mut result = json!({"content": [{"type": "text"}]});
        // Moved in, where `json!` would copy it.
        result["content"][0]["text"] = reply.into();
        Ok(CustomResult::new(result))
    }
}

/// Over HTTP each call has a thread to itself, so there is nobody to step aside for.
struct PeerLink {
    peer: Peer<RoleServer>,
    runtime: Handle,
    place: Option<Arc<Place>>,
}

impl Link for PeerLink {
    fn progress(&self, params: ProgressNotificationParam) {
        if let Err(cause) = self.runtime.block_on(self.peer.notify_progress(params)) {
            tracing::debug!(%cause, "progress was not delivered");
        }
    }

    fn cancelled(&self) -> bool {
        self.place
            .as_ref()
            .is_some_and(|place| place.cancel.is_cancelled())
    }
}
