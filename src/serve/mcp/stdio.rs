//! MCP over a pair of pipes.
//!
//! One thread at a time has the turn: it reads a request, runs it and writes the reply, so requests take effect in
//! order. A call that is about to wait steps aside by starting another thread, which takes the turn for good.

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
use super::listener::Link;
use super::message::{self, Message, Request, Response};
use super::running::RunningCalls;
use crate::error::Result;

/// With this many calls waiting, the next one keeps its turn.
const MAX_THREADS: usize = 256;
/// What the main thread usually has, so that a call behaves the same on any.
const STACK_BYTES: usize = 8 << 20;
/// A pair of pipes has one client.
const ONLY_SESSION: &str = "";
const MAX_BATCH: usize = 1000;
const NO_BATCHES: &str =
    "A batch needs protocol revision 2025-03-26, and holds at most 1000 requests.";

struct Session {
    dispatcher: Dispatcher,
    input: Mutex<Reader<Box<dyn BufRead + Send>>>,
    output: Mutex<BufWriter<Box<dyn Write + Send>>>,
    running: RunningCalls,
    /// Cancels every call once nobody reads the replies.
    hung_up: CancellationToken,
    /// Dropped with the last thread.
    _alive: Sender<()>,
}

/// Serves until the input ends and everything read is answered.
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
        hung_up: CancellationToken::new(),
        _alive: alive,
    };
    take_turn(Arc::new(session));
    let _ = all_done.recv();
    Ok(())
}

fn take_turn(session: Arc<Session>) {
    let passed_on = Arc::new(AtomicBool::new(false));
    while !passed_on.load(Ordering::SeqCst) && !session.hung_up.is_cancelled() {
        let next = lock(&session.input).next();
        let Ok(Some((frame, framing))) =
            next.inspect_err(|cause| tracing::error!(%cause, "cannot read the input"))
        else {
            return;
        };
        let turn = Turn {
            session: session.clone(),
            framing,
            passed_on: passed_on.clone(),
        };
        match message::decode(&frame) {
            Ok(Message::Batch(members))
                if members.len() <= MAX_BATCH && session.dispatcher.takes_batches() =>
            {
                let answer = |member: &&str| turn.answer(message::read(member.as_bytes()));
                let responses: Vec<_> = members.iter().filter_map(answer).collect();
                if !responses.is_empty() {
                    turn.send(&responses);
                }
            }
            message => turn
                .answer(message)
                .iter()
                .for_each(|response| turn.send(response)),
        }
    }
}

/// One message's hold on the session.
#[derive(Clone)]
struct Turn {
    session: Arc<Session>,
    framing: Framing,
    passed_on: Arc<AtomicBool>,
}

impl Turn {
    fn answer(&self, message: Result<Message, Box<Response>>) -> Option<Box<Response>> {
        match message {
            Err(response) => Some(response),
            Ok(Message::Response) => None,
            Ok(Message::Batch(_)) => Some(Response::invalid(Value::Null, NO_BATCHES)),
            Ok(Message::Request(request)) => match &request.id {
                Some(id) => self.run(id, &request),
                None => {
                    self.session.running.notice(ONLY_SESSION, &request);
                    None
                }
            },
        }
    }

    /// A cancelled call gets no response.
    fn run(&self, id: &Value, request: &Request) -> Option<Box<Response>> {
        let place =
            self.session
                .running
                .enter(ONLY_SESSION, id, self.session.hung_up.child_token());
        let response =
            self.session
                .dispatcher
                .answer(request, Arc::new(self.clone()), place.cancel.clone());
        (!place.cancel.is_cancelled()).then_some(response)
    }

    fn send(&self, message: &impl Serialize) {
        if framing::write(&mut *lock(&self.session.output), message, self.framing).is_err() {
            self.session.hung_up.cancel();
        }
    }
}

impl Link for Turn {
    fn step_aside(&self) {
        if self.session.running.count() >= MAX_THREADS
            || self.passed_on.swap(true, Ordering::SeqCst)
        {
            return;
        }
        let session = self.session.clone();
        if let Err(cause) = std::thread::Builder::new()
            .stack_size(STACK_BYTES)
            .spawn(|| take_turn(session))
        {
            tracing::warn!(%cause, "cannot start a thread, so later calls wait for this one");
            self.passed_on.store(false, Ordering::SeqCst);
        }
    }

    fn progress(&self, params: ProgressNotificationParam) {
        self.send(&json!({"jsonrpc": "2.0", "method": "notifications/progress", "params": params}));
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
