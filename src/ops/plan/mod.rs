//! What is to be done, and by whom: projects, workers, goals, DAGs and their tasks.

pub mod dag;
pub mod goal;
pub mod init;
pub mod markdown;
pub mod namespace;
pub mod onboard;
pub mod task;
pub mod worker;
