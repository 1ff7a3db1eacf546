//! Each core tool: what it replies, and what it refuses.

mod dags;
mod launch;
mod namespaces;
mod overviews;
mod phases;
mod tasks;
mod transitions;
mod workers;
