//! Operations that define the work and who does it: creating and editing projects, workers, goals,
//! DAGs and tasks. Starting and finishing a task is in `ops::task`.

pub mod backlog;
pub mod dag;
pub mod goal;
pub mod init;
pub mod markdown;
pub mod namespace;
pub mod onboard;
pub mod task;
pub mod worker;
