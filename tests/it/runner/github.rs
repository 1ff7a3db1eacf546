//! A stand-in for GitHub: its API on loopback, and a bare repository as the remote. The real `gh`
//! reaches it as its HTTP proxy, so no request can go anywhere else.

use std::path::PathBuf;
use std::process::Command;
use std::sync::{Arc, Mutex, MutexGuard};

use axum::body::Bytes;
use axum::extract::State;
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use axum::response::{IntoResponse, Response};

use super::*;
use crate::repos::executable;

pub const TOKEN: &str = "dummy-token-of-the-stand-in";
/// Lists are served in pages of this size, whatever the query asks for.
const PAGE_SIZE: usize = 2;

/// Script text that defines `die_in PHASE`. It kills agentflow if the test has asked for that phase.
pub const DIE_IN: &str = r#"die_in() {
    [ "$(cat "$NOTES/die-in" 2>/dev/null)" = "$1" ] || return 0
    rm "$NOTES/die-in"; kill -9 "$(cat "$NOTES/agentflow-pid")"; exit 1
}"#;

/// What GitHub knows. It has the repository `acme/shop`, where only `maria` has write access.
#[derive(Default)]
pub struct Site {
    bare: PathBuf,
    notes: PathBuf,
    /// The pull requests, each with the fields that it was opened with, and `state`.
    pub pulls: Vec<Value>,
    pub threads: Vec<Value>,
    pub reviews: Vec<Value>,
    pub comments: Vec<Value>,
    /// CI fails for a commit that lacks this file. With `None`, the repository has no CI.
    pub ci_needs: Option<&'static str>,
    pub refuses_drafts: bool,
    /// The statuses with which the next requests fail.
    pub failures: Vec<u16>,
}

pub struct GitHub {
    site: Arc<Mutex<Site>>,
    /// The `PATH` on which `gh` talks to this stand-in.
    path: String,
    pub bare: PathBuf,
    _server: tokio::runtime::Runtime,
}

impl GitHub {
    /// Starts the stand-in, makes it the fixture's `origin` and pushes `main`. Returns `None` if `gh`
    /// is not installed.
    pub fn start(f: &Fixture) -> Option<Self> {
        let gh = which::which("gh").unwrap_or("gh".into());
        let mut probe = f.program(&gh);
        probe.arg("--version").env("GH_TELEMETRY", "false");
        available("gh", &mut probe).then_some(())?;
        let bare = f.dir.join("shop.git");
        let notes = f.dir.join("notes");
        f.git(&["init", "-q", "--bare", "-b", "main", bare.to_str().unwrap()]);
        let ssh = f.dir.join("scripts/ssh");
        let serve = format!(
            "for last; do :; done; service=$(echo $last | cut -d' ' -f1 | cut -c5-)\n\
             echo ${{GH_TOKEN:+with a login}} > '{}'/$service; exec git $service '{}'",
            notes.display(),
            bare.display()
        );
        executable(&ssh, &serve);
        f.git(&[
            "config",
            "--global",
            "core.sshCommand",
            ssh.to_str().unwrap(),
        ]);
        f.git(&[
            "remote",
            "add",
            "origin",
            "git@github.localhost:acme/shop.git",
        ]);
        f.git(&["push", "-q", "origin", "main"]);
        // The remote accepts a forced push, so that the test can see one.
        let hook = format!(
            r#"NOTES='{}'; {DIE_IN}
read old new ref; echo "$ref" >> "$NOTES/pushes"
case $old in *[1-9a-f]*) git merge-base --is-ancestor $old $new || echo "$ref" >> "$NOTES/forced";; esac
die_in push"#,
            notes.display()
        );
        executable(&bare.join("hooks/post-receive"), &hook);

        let site = Arc::new(Mutex::new(Site {
            bare: bare.clone(),
            notes,
            ..Site::default()
        }));
        let mut server = tokio::runtime::Builder::new_multi_thread();
        let server = server.worker_threads(1).enable_all().build().unwrap();
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0");
        let listener = server.block_on(listener).unwrap();
        let proxy = format!("http://{}", listener.local_addr().unwrap());
        let app = axum::Router::new()
            .fallback(respond)
            .with_state(site.clone());
        server.spawn(async { axum::serve(listener, app).await });
        let wrapper = format!(
            "export HTTP_PROXY={proxy} HTTPS_PROXY={proxy} GH_HOST=github.localhost\n\
             export GH_TELEMETRY=false GH_NO_UPDATE_NOTIFIER=1\nexec '{}' \"$@\"",
            gh.display()
        );
        let bin = f.dir.join("bin");
        executable(&bin.join("gh"), &wrapper);
        std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_agentflow"), bin.join("agentflow")).unwrap();
        Some(Self {
            path: format!("{}:{}", bin.display(), std::env::var("PATH").unwrap()),
            site,
            bare,
            _server: server,
        })
    }

    pub fn site(&self) -> MutexGuard<'_, Site> {
        self.site.lock().unwrap()
    }

    /// Returns a command that runs `script` in the repository, where `gh` has no login.
    pub fn shell(&self, f: &Fixture, script: &str) -> Command {
        let mut command = f.program("bash");
        command.args(["-ec", script]).env("PATH", &self.path);
        command.current_dir(&f.repo);
        command
    }

    /// Returns the command `agentflow ARGS` with a login.
    pub fn command(&self, f: &Fixture, args: &str) -> Command {
        let script = format!("echo $$ > ../notes/agentflow-pid; exec agentflow {args}");
        let mut command = self.shell(f, &script);
        command.env("GH_TOKEN", TOKEN);
        command
    }

    pub fn cli(&self, f: &Fixture, args: &str) -> Run {
        Run::of(&mut self.command(f, args))
    }

    /// Returns the description of the first pull request.
    pub fn description(&self) -> String {
        self.site().pulls[0]["body"].as_str().unwrap().to_owned()
    }
}

async fn respond(
    State(site): State<Arc<Mutex<Site>>>,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    body: Bytes,
) -> Response {
    let mut site = site.lock().unwrap();
    let body: Value = serde_json::from_slice(&body).unwrap_or_default();
    let route = format!(
        "{method} {}",
        uri.path().trim_start_matches("/repos/acme/shop")
    );
    let login = headers.get("authorization").map(|it| it.to_str().unwrap());
    if !login.is_some_and(|login| login.ends_with(TOKEN)) {
        return failure(401, "Requires authentication");
    }
    match site.failures.pop() {
        Some(403) => {
            return (
                [("retry-after", "1")],
                failure(403, "API rate limit exceeded"),
            )
                .into_response();
        }
        Some(status) => return failure(status, "Server Error"),
        None => {}
    }
    let response = site.route(&route, uri.query().unwrap_or_default(), body);
    // The request has had its effect, but agentflow never learns that.
    let die_in = format!(
        "NOTES='{}'; {DIE_IN}; die_in '{route}'",
        site.notes.display()
    );
    Command::new("sh").args(["-c", &die_in]).status().unwrap();
    response
}

fn failure(status: u16, message: &str) -> Response {
    let status = StatusCode::from_u16(status).unwrap();
    (status, axum::Json(json!({"message": message}))).into_response()
}

impl Site {
    fn route(&mut self, route: &str, query: &str, mut body: Value) -> Response {
        let reply = match route {
            "POST /graphql" if body["variables"]["number"].is_null() => {
                let owner = body["variables"]["owner"].as_str().unwrap();
                let url = format!("http://github.localhost/{owner}/shop");
                json!({"data": {"repository": {"url": url}}})
            }
            "POST /graphql" => {
                json!({"data": {"repository": {"pullRequest": self.survey(&body["variables"])}}})
            }
            "GET /pulls" => {
                let query = percent_encoding::percent_decode_str(query).decode_utf8_lossy();
                let is_wanted = |pull: &&Value| {
                    let head = pull["head"].as_str().unwrap();
                    pull["state"] == "OPEN" && query == format!("state=open&head={head}")
                };
                self.pulls.iter().filter(is_wanted).cloned().collect()
            }
            "POST /pulls" if body["draft"] == true && self.refuses_drafts => {
                let errors = [json!({"message": "Draft pull requests are not supported"})];
                let reply = json!({"message": "Validation Failed", "errors": errors});
                return (StatusCode::UNPROCESSABLE_ENTITY, axum::Json(reply)).into_response();
            }
            "POST /pulls" => {
                let number = self.pulls.len() + 1;
                body["number"] = json!(number);
                body["html_url"] =
                    json!(format!("http://github.localhost/acme/shop/pull/{number}"));
                body["state"] = json!("OPEN");
                self.pulls.push(body.clone());
                body
            }
            "GET /actions/jobs/7/logs" => return job_log().into_response(),
            "GET /collaborators/maria/permission" => json!({"permission": "write"}),
            "GET /collaborators/eve/permission" => json!({"permission": "read"}),
            _ => {
                let Some((method, number)) = route.split_once(" /pulls/") else {
                    return failure(404, "Not Found");
                };
                let pull = &mut self.pulls[number.parse::<usize>().unwrap() - 1];
                if method == "PATCH" {
                    assert_eq!(body.as_object().unwrap().len(), 1, "{body}");
                    pull["body"] = body["body"].take();
                }
                let state = if pull["state"] == "OPEN" {
                    "open"
                } else {
                    "closed"
                };
                json!({"body": pull["body"], "state": state, "merged": pull["state"] == "MERGED"})
            }
        };
        axum::Json(reply).into_response()
    }

    fn git(&self, args: &[&str]) -> Run {
        Run::of(
            Command::new("git")
                .arg("--git-dir")
                .arg(&self.bare)
                .args(args),
        )
    }

    fn survey(&self, variables: &Value) -> Value {
        let pull = &self.pulls[variables["number"].as_u64().unwrap() as usize - 1];
        let (_, branch) = pull["head"].as_str().unwrap().split_once(':').unwrap();
        let head = self.git(&["rev-parse", branch]).ok().trim().to_owned();
        let has_conflict = self
            .git(&["merge-tree", "--write-tree", "main", &head])
            .code
            == 1;
        let page = |nodes: &[Value], cursor: &str| {
            let start = variables[cursor]
                .as_str()
                .map_or(0, |it| it.parse().unwrap());
            let end = nodes.len().min(start + PAGE_SIZE);
            let cursor = (end > start).then(|| end.to_string());
            let info = json!({"hasNextPage": end < nodes.len(), "endCursor": cursor});
            json!({"nodes": nodes[start..end], "pageInfo": info})
        };
        let rollup = self.ci_needs.map(|file| {
            let has_file = self
                .git(&["cat-file", "-e", &format!("{head}:{file}")])
                .code
                == 0;
            let job = |id: u64, name: &str, passed: bool| {
                json!({"databaseId": id, "name": name,
                    "conclusion": if passed { "SUCCESS" } else { "FAILURE" },
                    "checkSuite": {"workflowRun": {"workflow": {"name": "CI"}}}})
            };
            let status = json!({"context": "coverage", "state": "SUCCESS"});
            // The job `lint` failed once, and passed when it was run again.
            let checks = [
                job(6, "lint", true),
                job(5, "lint", false),
                status,
                job(7, "test", has_file),
            ];
            json!({"contexts": page(&checks, "checks")})
        });
        json!({
            "state": pull["state"], "isDraft": pull["draft"], "headRefOid": head,
            "mergeable": if has_conflict { "CONFLICTING" } else { "MERGEABLE" },
            "reviewThreads": page(&self.threads, "threads"),
            "reviews": page(&self.reviews, "reviews"),
            "comments": page(&self.comments, "comments"),
            "commits": {"nodes": [{"commit": {"oid": head, "statusCheckRollup": rollup}}]},
        })
    }
}

/// Returns a log of 2 MB, in which the failure is in the middle of the second step.
fn job_log() -> String {
    let passing = "test one ... ok\n".repeat(20_000);
    let log = format!(
        "##[group]Run actions/checkout@v4\nCloning\n##[group]Run make test\n{passing}\
         test totals ... \x1b[31mFAILED\x1b[0m with {TOKEN}\n{passing}\
         ##[error]Process completed with exit code 2.\nPost job cleanup.\n"
    );
    let timed = log
        .lines()
        .map(|line| format!("2026-01-02T03:04:05.1234567Z {line}\n"));
    timed.collect()
}

/// Returns a comment in the conversation. Its text is also its id.
pub fn comment(author: &str, body: &str) -> Value {
    json!({"id": body, "body": body, "url": "", "author": {"__typename": "User", "login": author}})
}

/// Returns a thread on a line of code, from the author and the text of each comment.
pub fn thread(comments: &[(&str, &str)]) -> Value {
    let nodes = comments.iter().map(|(author, body)| {
        let mut node = comment(author, body);
        node["pullRequestReview"] = json!({"authorCanPushToRepository": *author == "maria"});
        node
    });
    json!({"isResolved": false, "path": "a.txt", "line": 1, "comments": {"nodes": Vec::from_iter(nodes)}})
}
