//! Reads the state of a pull request, with its checks and its unresolved comments. The query is in
//! `survey.graphql`.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::gh::{Gh, Repository, unexpected_reply};
use crate::error::Result;
use crate::model::pull_request::{CiCheck, CiResult, Comment, Link, Stage, Survey, Thread};

/// The lists in the query: the variable that holds each one's cursor, and its place in the reply.
const LISTS: [(&str, &str); 4] = [
    ("threads", "/reviewThreads"),
    ("reviews", "/reviews"),
    ("comments", "/comments"),
    (
        "checks",
        "/commits/nodes/0/commit/statusCheckRollup/contexts",
    ),
];

impl Gh {
    /// Reads a pull request. The query is repeated until all of its lists have ended.
    pub fn survey(&self, link: &Link) -> Result<Survey> {
        let repository = &Repository::from_url(&link.url)?;
        let mut variables =
            json!({"owner": repository.owner, "name": repository.name, "number": link.number});
        let mut lists: [Vec<Value>; 4] = Default::default();
        let mut head = None;
        loop {
            let query = json!({"query": include_str!("survey.graphql"), "variables": variables});
            let reply: Value = self.api(repository, "POST", "graphql", Some(query))?;
            let pull = &reply["data"]["repository"]["pullRequest"];
            let Some(commit) = pull["headRefOid"].as_str() else {
                return Err(unexpected_reply("it has no pull request".into()));
            };
            let head = head.get_or_insert_with(|| commit.to_owned());
            let mut has_more = false;
            for ((cursor, place), nodes) in LISTS.into_iter().zip(&mut lists) {
                let Some(list) = pull.pointer(place) else {
                    continue;
                };
                // Just after a push, the checks may belong to another commit.
                if cursor == "checks" && pull["commits"]["nodes"][0]["commit"]["oid"] != **head {
                    continue;
                }
                nodes.extend(nodes_of(list).cloned());
                has_more |= list["pageInfo"]["hasNextPage"] == true;
                if let Some(end) = list["pageInfo"]["endCursor"].as_str() {
                    variables[cursor] = end.into();
                }
            }
            if !has_more {
                let [threads, reviews, comments, checks] = &lists;
                return Ok(Survey {
                    stage: stage_of(pull),
                    head: head.as_str().into(),
                    has_conflict: pull["mergeable"] == "CONFLICTING",
                    checks: latest_checks(checks),
                    threads: open_threads(threads, reviews, comments),
                });
            }
        }
    }
}

fn nodes_of(list: &Value) -> impl Iterator<Item = &Value> {
    list["nodes"].as_array().into_iter().flatten()
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

fn stage_of(pull: &Value) -> Stage {
    match (pull["state"].as_str(), pull["reviewDecision"].as_str()) {
        (Some("MERGED"), _) => Stage::Merged,
        (Some("CLOSED"), _) => Stage::Closed,
        _ if pull["isDraft"] == true => Stage::Draft,
        (_, Some("REVIEW_REQUIRED" | "CHANGES_REQUESTED")) => Stage::Review,
        _ => Stage::Merge,
    }
}

/// Returns the checks. Of a check that ran several times, only the latest run counts.
fn latest_checks(nodes: &[Value]) -> Vec<CiCheck> {
    let mut nodes = Vec::from_iter(nodes);
    nodes.sort_by_key(|node| node["databaseId"].as_u64());
    let checks = nodes.into_iter().map(check_of);
    let by_name = BTreeMap::from_iter(checks.map(|check| (check.name.clone(), check)));
    by_name.into_values().collect()
}

/// Converts a check run or a commit status, which have different fields.
fn check_of(node: &Value) -> CiCheck {
    let either = |of_run: &str, of_status: &str| text(&node[of_run]) + &text(&node[of_status]);
    let name = either("name", "context");
    let workflow = node["checkSuite"]["workflowRun"]["workflow"]["name"].as_str();
    let summary = [text(&node["title"]), either("summary", "description")];
    CiCheck {
        name: workflow.map_or(name.clone(), |workflow| format!("{workflow} / {name}")),
        result: match &*either("conclusion", "state") {
            "FAILURE" | "ERROR" | "TIMED_OUT" | "STARTUP_FAILURE" => CiResult::Failed,
            "SUCCESS" | "NEUTRAL" | "SKIPPED" => CiResult::Passed,
            "" | "PENDING" | "EXPECTED" => CiResult::Running,
            _ => CiResult::Inconclusive,
        },
        summary: summary.join("\n").trim().to_owned(),
        url: either("detailsUrl", "targetUrl"),
        // A job of GitHub Actions has the id of its check run.
        job_id: workflow.and(node["databaseId"].as_u64()),
    }
}

/// Returns the unresolved threads. The text of a review, and a comment in the conversation, is a
/// thread of its own.
fn open_threads(threads: &[Value], reviews: &[Value], comments: &[Value]) -> Vec<Thread> {
    let unresolved = threads.iter().filter(|node| node["isResolved"] == false);
    let on_code = unresolved.map(|node| {
        let line = node["line"].as_u64().or(node["originalLine"].as_u64());
        let line = line.map(|line| format!(":{line}")).unwrap_or_default();
        Thread {
            place: Some(text(&node["path"]) + &line),
            comments: nodes_of(&node["comments"]).filter_map(comment_of).collect(),
        }
    });
    // An approval settles what its author said in that review and in earlier ones.
    let is_open = |index: &usize| {
        let author = &reviews[*index]["author"];
        let approves = |later: &Value| later["author"] == *author && later["state"] == "APPROVED";
        !reviews[*index..].iter().any(approves)
    };
    let open_reviews = (0..reviews.len()).filter(is_open).map(|at| &reviews[at]);
    let general = open_reviews.chain(comments).filter_map(comment_of);
    let general = general.map(|comment| Thread {
        place: None,
        comments: vec![comment],
    });
    on_code.chain(general).collect()
}

/// Returns `None` for a comment that is blank, hidden, dismissed, not sent yet, or not by a person.
fn comment_of(node: &Value) -> Option<Comment> {
    let body = text(&node["body"]);
    let is_void = body.trim().is_empty()
        || node["isMinimized"] == true
        || matches!(node["state"].as_str(), Some("PENDING" | "DISMISSED"))
        || node["author"]["__typename"] != "User";
    let review = node.get("pullRequestReview").unwrap_or(node);
    (!is_void).then(|| Comment {
        id: text(&node["id"]),
        author: text(&node["author"]["login"]),
        has_write_access: review["authorCanPushToRepository"].as_bool(),
        url: text(&node["url"]),
        body,
    })
}
