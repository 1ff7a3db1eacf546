//! The one MCP handler, for stdio and HTTP alike.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, CustomRequest, CustomResult, ErrorCode,
    ErrorData, Implementation, ListToolsResult, PaginatedRequestParams, ProgressNotificationParam, ProgressToken,
    ServerCapabilities, ServerConfig, ToolAnnotations,
};
use rmcp::service::RequestContext;
use rmcp::{Peer, RoleServer, ServerHandler};
use serde_json::{Value, json};
use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;

use super::instructions;
use super::message::rpc_error;
use crate::error::{Code, Error, Result};
use crate::ops::{Call, Context, Listener};
use crate::tools::{self, Options, Toolbox};

/// Claude Code turns a result of 50,000 characters into a file reference, and Codex cuts long ones too.
const HOST_MAX_REPLY: usize = 48_000;
/// The same progress message is sent no more often than this.
const PROGRESS_PAUSE: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub struct Handler {
    cx: Context,
    options: Options,
    toolbox: Arc<Toolbox>,
}

/// A transport's side of one call.
pub trait Link: Send + Sync {
    fn step_aside(&self) {}

    fn progress(&self, _params: ProgressNotificationParam) {}
}

/// Comes with a request from our own transport, whose thread may block.
#[derive(Clone)]
pub struct InPlace {
    /// As JSON text, in place of those in the request.
    pub arguments: Arc<str>,
    pub link: Arc<dyn Link>,
}

impl Handler {
    pub fn new(cx: Context, options: Options) -> Self {
        Self::with_toolbox(cx, options, Arc::default())
    }

    pub fn with_toolbox(cx: Context, options: Options, toolbox: Arc<Toolbox>) -> Self {
        Self { cx, options, toolbox }
    }

    async fn run(&self, name: &str, arguments: Option<Value>, context: RequestContext<RoleServer>) -> Result<String> {
        let cx = |link| {
            let token = context.meta.get_progress_token();
            let listener = CallListener {
                server: self.cx.call.clone(),
                link,
                cancel: context.ct.clone(),
                token,
                last: Mutex::default(),
            };
            self.cx.for_call(Call { max_reply: self.max_reply(&context), listener: Some(Arc::new(listener)) })
        };
        if let Some(InPlace { arguments, link }) = context.extensions.get() {
            return self.toolbox.call(&cx(link.clone()), name, arguments);
        }
        let cx = cx(Arc::new(PeerLink { peer: context.peer.clone(), runtime: Handle::current() }));
        let (toolbox, name) = (self.toolbox.clone(), name.to_owned());
        let call = move || {
            let arguments = arguments.unwrap_or_default().to_string();
            tools::check_json("The message", arguments.as_bytes())?;
            toolbox.call(&cx, &name, &arguments)
        };
        tokio::task::spawn_blocking(call).await.map_err(|cause| Error::internal(format!("The call ended: {cause}.")))?
    }

    fn max_reply(&self, context: &RequestContext<RoleServer>) -> Option<usize> {
        let by_client = || {
            let name = context.client_info()?.name.to_lowercase().replace([' ', '_', '-'], "");
            (name.contains("claudecode") || name.contains("codex")).then_some(HOST_MAX_REPLY)
        };
        self.options.max_reply.or_else(by_client).filter(|&bytes| bytes > 0)
    }
}

impl ServerHandler for Handler {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("agentflow", env!("CARGO_PKG_VERSION")))
            .with_instructions(instructions::for_role(self.cx.caller.role))
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let describe = |tool: &tools::Tool| {
            let listed = rmcp::model::Tool::new(tool.name, tool.description, tool.input_schema());
            if tool.read_only { listed.with_annotations(ToolAnnotations::new().read_only(true)) } else { listed }
        };
        Ok(ListToolsResult::with_all_items(tools::list(&self.cx, self.options.core).map(describe).collect()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let result = match self.run(&request.name, request.arguments.map(Value::from), context).await {
            Ok(reply) => CallToolResult::success(vec![ContentBlock::text(reply)]),
            Err(error) => CallToolResult::error(vec![ContentBlock::text(json!({"error": error}).to_string())]),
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
        let reply = self.run(&request.method, request.params, context).await.map_err(|error| {
            let is_params = matches!(error.code, Code::InvalidArgument | Code::LimitExceeded);
            rpc_error(if is_params { ErrorCode::INVALID_PARAMS } else { ErrorCode::INTERNAL_ERROR }, &error)
        })?;
        let mut result = json!({"content": [{"type": "text"}]});
        // Moved in, where `json!` would copy it.
        result["content"][0]["text"] = reply.into();
        Ok(CustomResult::new(result))
    }
}

struct CallListener {
    /// Whoever started the server, and knows when it must end.
    server: Call,
    link: Arc<dyn Link>,
    cancel: CancellationToken,
    /// Given by a client that wants progress.
    token: Option<ProgressToken>,
    /// The number, text and time of the last report.
    last: Mutex<Option<(u32, String, Instant)>>,
}

impl Listener for CallListener {
    fn step_aside(&self) {
        self.server.step_aside();
        self.link.step_aside();
    }

    fn progress(&self, message: &str) {
        let Some(token) = self.token.clone().filter(|_| !self.cancelled()) else { return };
        let mut last = self.last.lock().unwrap_or_else(PoisonError::into_inner);
        let number = match &*last {
            Some((_, text, at)) if text == message && at.elapsed() < PROGRESS_PAUSE => return,
            Some((number, ..)) => number + 1,
            None => 1,
        };
        *last = Some((number, message.to_owned(), Instant::now()));
        self.link.progress(ProgressNotificationParam::new(token, number.into()).with_message(message));
    }

    fn cancelled(&self) -> bool {
        self.cancel.is_cancelled()
    }

    fn shutting_down(&self) -> bool {
        self.server.shutting_down()
    }
}

/// Over HTTP each call has a thread to itself, so there is nobody to step aside for.
struct PeerLink {
    peer: Peer<RoleServer>,
    runtime: Handle,
}

impl Link for PeerLink {
    fn progress(&self, params: ProgressNotificationParam) {
        if let Err(cause) = self.runtime.block_on(self.peer.notify_progress(params)) {
            tracing::debug!(%cause, "progress was not delivered");
        }
    }
}
