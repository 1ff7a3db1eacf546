//! Serves MCP over stdin and stdout.
//!
//! One thread at a time is the *reader*. It reads a request, runs it and writes the response, so
//! requests take effect in the order in which they were sent. When a call is about to wait, its
//! thread starts a new thread that becomes the reader. The old thread ends after its call.

use std::io::{BufRead, BufWriter, Write};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Sender, channel};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rmcp::model::ProgressNotificationParam;
use serde::Serialize;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::dispatch::Dispatcher;
use super::framing::{self, Framing, Reader};
use super::handler::Handler;
use super::listener::Transport;
use super::message::{self, Message, Request, Response};
use super::running::RunningCalls;
use crate::error::Result;

/// The maximum number of calls in progress. At this limit, a call that waits does not start a new
/// reader, so later requests wait for it.
const MAX_THREADS: usize = 256;
/// The stack size of new threads. It matches the usual size of the main thread's stack, so that a
/// call behaves the same on any thread.
const STACK_BYTES: usize = 8 << 20;
/// The session id of every call, because stdio has only one client.
const ONLY_SESSION: &str = "";
const MAX_BATCH: usize = 1000;
const NO_BATCHES: &str =
    "A batch needs protocol revision 2025-03-26, and may contain at most 1000 requests.";

/// The state that all threads of the server share.
struct Session {
    dispatcher: Dispatcher,
    input: Mutex<Reader<Box<dyn BufRead + Send>>>,
    output: Mutex<BufWriter<Box<dyn Write + Send>>>,
    running: RunningCalls,
    /// Cancelled when the output can no longer be written, which cancels every call.
    disconnected: CancellationToken,
    /// Dropped when the last thread ends, which lets [`serve`] return.
    _alive: Sender<()>,
}

/// Serves requests until the input ends and every request that was read has been answered.
pub fn serve(
    handler: Handler,
    input: Box<dyn BufRead + Send>,
    output: Box<dyn Write + Send>,
) -> Result<()> {
    let (alive, all_done) = channel();
    let session = Session {
        dispatcher: Dispatcher::new(handler)?,
        input: Mutex::new(Reader::new(input)),
        output: Mutex::new(BufWriter::with_capacity(1 << 16, output)),
        running: RunningCalls::default(),
        disconnected: CancellationToken::new(),
        _alive: alive,
    };
    read_requests(Arc::new(session));
    let _ = all_done.recv();
    Ok(())
}

/// Reads and runs requests until the input ends or another thread becomes the reader.
fn read_requests(session: Arc<Session>) {
    let reader_replaced = Arc::new(AtomicBool::new(false));
    while !reader_replaced.load(Ordering::SeqCst) && !session.disconnected.is_cancelled() {
        let next = lock(&session.input).next();
        let Ok(Some((frame, framing))) =
            next.inspect_err(|cause| tracing::error!(%cause, "cannot read the input"))
        else {
            return;
        };
        let exchange = Exchange {
            session: session.clone(),
            framing,
            reader_replaced: reader_replaced.clone(),
        };
        match message::decode(&frame) {
            Ok(Message::Batch(members))
                if members.len() <= MAX_BATCH && session.dispatcher.accepts_batches() =>
            {
                let answer = |member: &&str| exchange.answer(message::read(member.as_bytes()));
                let responses: Vec<_> = members.iter().filter_map(answer).collect();
                if !responses.is_empty() {
                    exchange.send(&responses);
                }
            }
            message => exchange
                .answer(message)
                .iter()
                .for_each(|response| exchange.send(response)),
        }
    }
}

/// The context in which one incoming message is handled.
#[derive(Clone)]
struct Exchange {
    session: Arc<Session>,
    framing: Framing,
    /// Set once this thread has started another thread to be the reader.
    reader_replaced: Arc<AtomicBool>,
}

impl Exchange {
    /// Handles one message, and returns its response if it has one.
    fn answer(&self, message: Result<Message, Box<Response>>) -> Option<Box<Response>> {
        match message {
            Err(response) => Some(response),
            Ok(Message::Response) => None,
            Ok(Message::Batch(_)) => Some(Response::invalid(Value::Null, NO_BATCHES)),
            Ok(Message::Request(request)) => match &request.id {
                Some(id) => self.run(id, &request),
                None => {
                    self.session
                        .running
                        .handle_notification(ONLY_SESSION, &request);
                    None
                }
            },
        }
    }

    /// Runs a request. Returns `None` if it was cancelled, because a cancelled call gets no
    /// response.
    fn run(&self, id: &Value, request: &Request) -> Option<Box<Response>> {
        let registration = self.session.running.register(
            ONLY_SESSION,
            id,
            self.session.disconnected.child_token(),
        );
        let response = self.session.dispatcher.answer(
            request,
            Arc::new(self.clone()),
            registration.cancel.clone(),
        );
        (!registration.cancel.is_cancelled()).then_some(response)
    }

    fn send(&self, message: &impl Serialize) {
        if framing::write(&mut *lock(&self.session.output), message, self.framing).is_err() {
            self.session.disconnected.cancel();
        }
    }
}

impl Transport for Exchange {
    fn allow_later_calls(&self) {
        if self.session.running.count() >= MAX_THREADS
            || self.reader_replaced.swap(true, Ordering::SeqCst)
        {
            return;
        }
        let session = self.session.clone();
        if let Err(cause) = std::thread::Builder::new()
            .stack_size(STACK_BYTES)
            .spawn(|| read_requests(session))
        {
            tracing::warn!(%cause, "cannot start a thread, so later calls wait for this one");
            self.reader_replaced.store(false, Ordering::SeqCst);
        }
    }

    fn progress(&self, params: ProgressNotificationParam) {
        self.send(&json!({"jsonrpc": "2.0", "method": "notifications/progress", "params": params}));
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
