//! Renders a worker's prompt template by replacing variables such as `{task_id}`.

use super::{Dag, Namespace, Task, Worker};

/// The sources of the values for a template's variables.
pub struct Prompt<'a> {
    pub namespace: &'a Namespace,
    pub worker: &'a Worker,
    pub task: Option<&'a Task>,
    pub dag: Option<&'a Dag>,
    /// The value for `{title}`. If it is empty, the task's title is used.
    pub title: &'a str,
    /// The submitted diff, which is set only for a reviewer's prompt. Without it, both
    /// `{review.diff}` and `{review_commit}` are empty.
    pub review_diff: Option<&'a str>,
}

impl Prompt<'_> {
    /// Returns the template with its variables replaced. Unknown variables are left unchanged.
    ///
    /// The template is processed in a single pass, so braces inside an inserted value are never
    /// treated as variables.
    pub fn render(&self) -> String {
        let mut pieces = self.worker.profile.prompt_template.split('{');
        let mut prompt = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            match piece
                .split_once('}')
                .and_then(|(name, rest)| Some((self.variable(name)?, rest)))
            {
                Some((value, rest)) => prompt.extend([&value, rest]),
                None => prompt.extend(["{", piece]),
            }
        }
        prompt
    }

    /// Returns the value of a variable, which may be empty, or `None` if the name is unknown.
    fn variable(&self, name: &str) -> Option<String> {
        let Self {
            namespace,
            worker,
            task,
            dag,
            ..
        } = *self;
        let checkout = task.and_then(|task| task.work.checkout.as_ref());
        let review = task
            .and_then(|task| task.work.review.as_ref())
            .filter(|_| self.review_diff.is_some());
        let workdir = namespace.workdir().and_then(|path| path.to_str());
        // The first candidate that is not empty is used.
        let candidates: &[Option<&str>] = match name {
            "worker_id" => &[Some(&worker.id)],
            "worker_name" => &[Some(&worker.profile.name)],
            "scope" => &[Some(&worker.profile.scope)],
            "namespace_id" => &[Some(&namespace.id)],
            "namespace_name" => &[Some(&namespace.name)],
            "workdir" => &[workdir],
            "task_id" => &[task.map(|task| &*task.id)],
            "assigned_worker" => &[task.map(|task| &*task.assigned_worker)],
            "dag_id" => &[task.map(|task| &*task.dag_id)],
            "dag_title" => &[dag.map(|dag| &*dag.title)],
            "title" => &[Some(self.title), task.map(|task| &*task.title)],
            "branch" => &[
                checkout.map(|checkout| &*checkout.branch),
                dag.map(|dag| &*dag.branch),
            ],
            "base_branch" => &[
                checkout.map(|checkout| &*checkout.base_branch),
                dag.map(|dag| &*dag.base_branch),
                namespace.main_branch(),
            ],
            "repo_path" => &[
                checkout.and_then(|checkout| checkout.repo_path.to_str()),
                workdir,
            ],
            "worktree_path" => &[checkout.and_then(|checkout| checkout.worktree_path.to_str())],
            "review_commit" => &[review.map(|review| &*review.commit)],
            "review.diff" => &[self.review_diff],
            _ => return None,
        };
        Some(
            candidates
                .iter()
                .flatten()
                .copied()
                .find(|value| !value.is_empty())
                .unwrap_or_default()
                .to_owned(),
        )
    }
}
