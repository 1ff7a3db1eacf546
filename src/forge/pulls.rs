//! The requests that find, open and describe a pull request. None of them merges, approves or
//! resolves anything.

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::gh::{Gh, Repository, decode};
use crate::error::Result;
use crate::model::pull_request::{Link, Stage};

/// What a pull request is opened with.
#[derive(Serialize)]
pub struct NewPullRequest<'a> {
    pub title: &'a str,
    pub body: &'a str,
    /// The branch with the changes, written as `OWNER:BRANCH`.
    pub head: &'a str,
    pub base: &'a str,
    pub draft: bool,
}

#[derive(Deserialize)]
struct Pull {
    number: u64,
    html_url: String,
}

impl From<Pull> for Link {
    fn from(pull: Pull) -> Self {
        Self {
            number: pull.number,
            url: pull.html_url,
        }
    }
}

fn encoded(text: &str) -> String {
    utf8_percent_encode(text, NON_ALPHANUMERIC).to_string()
}

impl Gh {
    /// Returns the repository that a remote's URL names. Without a URL, `gh` chooses the remote.
    pub fn repository(&self, remote_url: Option<&str>) -> Result<Repository> {
        #[derive(Deserialize)]
        struct Reply {
            url: String,
        }
        let mut args = vec!["repo", "view", "--json", "url", "--"];
        args.extend(remote_url);
        Repository::from_url(&decode::<Reply>(&self.run(&args, &[])?)?.url)
    }

    /// Returns the open pull request of `head`, which is written as `OWNER:BRANCH`.
    pub fn find_open(&self, repository: &Repository, head: &str) -> Result<Option<Link>> {
        let path = repository.path(&format!("pulls?state=open&head={}", encoded(head)));
        let found: Vec<Pull> = self.api(repository, "GET", &path, None)?;
        Ok(found.into_iter().next().map(Link::from))
    }

    pub fn open(&self, repository: &Repository, new: &NewPullRequest) -> Result<Link> {
        let path = repository.path("pulls");
        self.api::<Pull>(repository, "POST", &path, Some(json!(new)))
            .map(Link::from)
    }

    /// Returns how the pull request has ended, or `None` if it is open. Unlike a survey, this needs
    /// no permission to read checks.
    pub fn ending(&self, link: &Link) -> Result<Option<Stage>> {
        let repository = &Repository::from_url(&link.url)?;
        let path = repository.path(&format!("pulls/{}", link.number));
        let pull: Value = self.api(repository, "GET", &path, None)?;
        let stage = match pull["merged"] == true {
            true => Stage::Merged,
            false => Stage::Closed,
        };
        Ok((pull["state"] == "closed").then_some(stage))
    }

    /// Passes the current description to `edit`, and stores the result if it differs.
    pub fn edit_description(&self, link: &Link, edit: impl Fn(&str) -> String) -> Result<()> {
        let repository = &Repository::from_url(&link.url)?;
        let path = repository.path(&format!("pulls/{}", link.number));
        let pull: Value = self.api(repository, "GET", &path, None)?;
        let old = pull["body"].as_str().unwrap_or_default();
        let new = edit(old);
        if new != old {
            self.api::<Value>(repository, "PATCH", &path, Some(json!({"body": new})))?;
        }
        Ok(())
    }

    /// Returns whether a user has write access. Only a login that has it may ask.
    pub fn has_write_access(&self, link: &Link, login: &str) -> Result<bool> {
        let repository = &Repository::from_url(&link.url)?;
        let path = repository.path(&format!("collaborators/{}/permission", encoded(login)));
        let reply: Value = self.api(repository, "GET", &path, None)?;
        // The role "maintain" is reported as "write", and "triage" as "read".
        Ok(reply["permission"] == "admin" || reply["permission"] == "write")
    }
}
