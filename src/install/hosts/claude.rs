//! Claude Code: the server, the skill, two subagents, permissions, hooks and the status line.

use std::path::{Path, PathBuf};

use serde::Serialize;
use serde_json::{Value, json};

use crate::config::host::{HostEnv, find_program};
use crate::error::Result;
use crate::install::draft::Draft;
use crate::install::entry::{Entry, Spelling};
use crate::install::format::{Document, Format};
use crate::install::pack;
use crate::install::plan::Plan;
use crate::install::setup::Setup;
use crate::model::WORKTREES;
use crate::ops::health::Finding;

const SERVER: [&str; 2] = ["mcpServers", "agentflow"];
const ALLOW: [&str; 2] = ["permissions", "allow"];
const ASK: [&str; 2] = ["permissions", "ask"];
const DIRECTORIES: [&str; 2] = ["permissions", "additionalDirectories"];

pub fn skills_dir(env: &HostEnv, project: Option<&Path>) -> PathBuf {
    config_dir(env, project).join("skills")
}

fn config_dir(env: &HostEnv, project: Option<&Path>) -> PathBuf {
    project.map_or_else(|| env.claude_dir.clone(), |root| root.join(".claude"))
}

pub(super) fn plan(plan: &mut Plan, setup: &Setup) -> Result<()> {
    let project = setup.site.project();
    let dir = config_dir(setup.site.env, project);
    let set_entry = |draft: &mut Draft, keys: &[&str]| {
        let entry = setup.entry_at(draft, keys, Spelling::Usual, &json!({ "type": "stdio" }))?;
        draft.set(keys, entry)
    };
    let first = plan.is_first_install();
    match project {
        Some(root) => {
            plan.config(&root.join(".mcp.json"), Format::Json, |draft| {
                set_entry(draft, &SERVER)
            })?;
            plan.note(
                "Claude Code asks once, when it starts here, whether to use the project's server.",
            );
        }
        None => plan.config(&setup.site.env.claude_state, Format::Json, |draft| {
            set_entry(draft, &SERVER)?;
            folders_with_an_entry(draft, setup, first)
                .iter()
                .try_for_each(|folder| set_entry(draft, &local_server(folder)))
        })?,
    }

    // A project's settings.json is shared through git, and ours hold paths of this machine.
    let settings = dir.join(if project.is_some() {
        "settings.local.json"
    } else {
        "settings.json"
    });
    let mut own_status_line = false;
    plan.config(&settings, Format::Json, |draft| {
        permit(draft, setup, &dir)?;
        for (event, name) in [
            ("UserPromptSubmit", "prompt"),
            ("SessionStart", "session-start"),
        ] {
            let hook =
                json!({ "type": "command", "command": hook_command(setup, name), "timeout": 5 });
            draft.add_hook(&["hooks", event], hook)?;
        }
        own_status_line = !set_status_line(draft, setup)?;
        Ok(())
    })?;
    if own_status_line {
        plan.note("Kept your status line. To show the team too, have it run `agentflow hook status-line`.");
    }
    if uses_plugin(setup.site.env, &setup.site.dir) {
        plan.note("The agentflow plugin would run each hook a second time: `claude plugin uninstall agentflow`.");
    }
    if find_program("agentflow", &setup.site.dir).is_none() {
        plan.note("agentflow is not on PATH, which `/agentflow on` needs.");
    }
    pack::add_subagents(plan, &dir.join("agents"))
}

fn local_server(folder: &str) -> [&str; 4] {
    ["projects", folder, SERVER[0], SERVER[1]]
}

fn folder_key(folder: &Path) -> String {
    folder
        .to_string_lossy()
        .replace(std::path::MAIN_SEPARATOR, "/")
}

/// A folder's own entry hides the user's, so those we wrote and this folder's are kept in step. The first install
/// gives its folder one, because `claude mcp list` starts no other kind in a folder Claude Code has not been run in.
fn folders_with_an_entry(draft: &Draft, setup: &Setup, first: bool) -> Vec<String> {
    let known = draft
        .get(&["projects"])
        .and_then(Value::as_object)
        .into_iter()
        .flat_map(|projects| projects.keys());
    let mut folders: Vec<String> = known
        .filter(|folder| draft.is_ours(&local_server(folder)))
        .cloned()
        .collect();
    let here = folder_key(&setup.site.dir);
    let trusted = draft.get(&["projects", &here, "hasTrustDialogAccepted"]) == Some(&json!(true));
    let unchecked = first && !trusted && !setup.site.is_at_home();
    if (unchecked || draft.get(&local_server(&here)).is_some()) && !folders.contains(&here) {
        folders.push(here);
    }
    folders
}

fn permit(draft: &mut Draft, setup: &Setup, dir: &Path) -> Result<()> {
    let rule = |tool| json!(format!("mcp__agentflow__{tool}"));
    setup
        .free_tools
        .iter()
        .try_for_each(|tool| draft.add(&ALLOW, rule(tool)))?;
    // With no rule at all, auto mode would leave these to a classifier. A user who allows one by name means it.
    for rule in setup.asked_tools.iter().map(rule) {
        let allowed = draft
            .get(&ALLOW)
            .and_then(Value::as_array)
            .is_some_and(|rules| rules.contains(&rule));
        if !allowed {
            draft.add(&ASK, rule)?;
        }
    }
    draft.add(&ALLOW, json!("Skill(agentflow)"))?;
    draft.add(
        &ALLOW,
        json!(format!(
            "Read({})",
            everything_under(&dir.join("skills/agentflow"))
        )),
    )?;

    // An additional directory is dropped if it does not exist at start, and does not allow edits; rules do both.
    let every_project = setup.site.project().is_none();
    if every_project {
        draft.add(&DIRECTORIES, json!(format!("../{WORKTREES}")))?;
        for access in ["Read", "Edit"] {
            draft.add(&ALLOW, json!(format!("{access}(//**/{WORKTREES}/**)")))?;
        }
    }
    for root in &setup.worktree_roots {
        draft.add_lasting(&DIRECTORIES, json!(root.to_string_lossy()))?;
        if !(every_project && root.iter().any(|part| part == WORKTREES)) {
            for access in ["Read", "Edit"] {
                draft.add_lasting(
                    &ALLOW,
                    json!(format!("{access}({})", everything_under(root))),
                )?;
            }
        }
    }
    Ok(())
}

/// A rule's pattern: gitignore syntax, with `//` for the root and `/c/` for a drive.
fn everything_under(folder: &Path) -> String {
    let path = folder_key(folder);
    let path = if cfg!(windows) {
        path.replacen(':', "", 1)
    } else {
        path
    };
    let escaped = path.chars().flat_map(|letter| {
        r"\*?[]"
            .contains(letter)
            .then_some('\\')
            .into_iter()
            .chain([letter])
    });
    format!(
        "//{}/**",
        escaped.collect::<String>().trim_start_matches('/')
    )
}

/// Claude Code gives this line to a shell.
fn hook_command(setup: &Setup, name: &str) -> String {
    let binary = setup.binary.to_string_lossy();
    format!(
        "{} hook {name}",
        shlex::try_quote(&binary).expect("a path holds no zero byte")
    )
}

/// False if the user has a status line of their own, which then stays.
fn set_status_line(draft: &mut Draft, setup: &Setup) -> Result<bool> {
    let command = hook_command(setup, "status-line");
    let theirs = match draft.get(&["statusLine"]) {
        Some(_) if draft.is_ours(&["statusLine"]) => None,
        Some(line) => Some(line.clone()),
        // A project's line would hide the user's.
        None => Document::read(
            &setup.site.env.claude_dir.join("settings.json"),
            Format::Json,
        )
        .ok()
        .and_then(|settings| {
            settings
                .value
                .get("statusLine")
                .filter(|line| !line.is_null())
                .cloned()
        }),
    };
    if let Some(line) = theirs {
        return Ok(runs_hook(&line, "status-line"));
    }
    let default = json!({ "type": "command", "command": "", "refreshInterval": 5 });
    let mut line = draft.get(&["statusLine"]).cloned().unwrap_or(default);
    line["command"] = json!(command);
    draft.set(&["statusLine"], line).map(|()| true)
}

fn runs_hook(setting: &Value, name: &str) -> bool {
    setting["command"]
        .as_str()
        .is_some_and(|line| line.contains("agentflow") && line.contains(&format!(" hook {name}")))
}

/// The entry in force for a project: its local one, else its `.mcp.json`, else the user's, else the plugin's.
pub fn entry(env: &HostEnv, project: &Path) -> Result<Option<Entry>> {
    let server =
        |file: &Path, holder: &Value| Spelling::Usual.read(file, &holder[SERVER[0]][SERVER[1]]);
    let state = Document::read(&env.claude_state, Format::Json)?.value;
    let local = |folder| server(&env.claude_state, &state["projects"][folder_key(folder)]);
    if let Some(entry) = project.ancestors().find_map(local) {
        return Ok(Some(entry));
    }
    for shared in project.ancestors().map(|folder| folder.join(".mcp.json")) {
        if let Some(entry) = server(&shared, &Document::read(&shared, Format::Json)?.value) {
            return Ok(Some(Entry {
                from_project: true,
                ..entry
            }));
        }
    }
    let from_plugin = || {
        let (file, _) = settings(env, project)
            .into_iter()
            .find(|(_, settings)| enables_plugin(settings))?;
        let entry =
            Spelling::Usual.read(&file, &json!({ "command": "agentflow", "args": ["stdio"] }))?;
        Some(Entry {
            from_plugin: true,
            ..entry
        })
    };
    Ok(server(&env.claude_state, &state).or_else(from_plugin))
}

#[derive(Serialize)]
pub struct Readiness {
    pub settings_path: String,
    pub user_prompt_hook_installed: bool,
    pub statusline_installed: bool,
}

pub fn readiness(env: &HostEnv, project: &Path) -> Readiness {
    let settings = settings(env, project);
    let has_hook = |settings: &Value| {
        let groups = settings["hooks"]["UserPromptSubmit"]
            .as_array()
            .into_iter()
            .flatten();
        let mut hooks = groups
            .filter_map(|group| group["hooks"].as_array())
            .flatten();
        hooks.any(|hook| runs_hook(hook, "prompt")) || enables_plugin(settings)
    };
    let hooked = settings
        .iter()
        .find(|(_, settings)| has_hook(settings))
        .map(|(file, _)| file.clone());
    let status_line = settings
        .iter()
        .find_map(|(_, settings)| settings.get("statusLine"));
    Readiness {
        user_prompt_hook_installed: hooked.is_some(),
        statusline_installed: status_line.is_some_and(|line| runs_hook(line, "status-line")),
        settings_path: hooked
            .unwrap_or_else(|| env.claude_dir.join("settings.json"))
            .display()
            .to_string(),
    }
}

pub(super) fn check(env: &HostEnv, project: &Path) -> Vec<Finding> {
    let faults = settings_files(env, project).map(|file| Document::read(&file, Format::Json).err());
    faults
        .into_iter()
        .flatten()
        .map(|error| Finding::failed("Claude Code", error))
        .collect()
}

fn settings_files(env: &HostEnv, project: &Path) -> [PathBuf; 3] {
    let local = project.join(".claude");
    [
        local.join("settings.local.json"),
        local.join("settings.json"),
        env.claude_dir.join("settings.json"),
    ]
}

fn uses_plugin(env: &HostEnv, project: &Path) -> bool {
    settings(env, project)
        .iter()
        .any(|(_, settings)| enables_plugin(settings))
}

/// The settings in force, strongest first. Like Claude Code, this passes over a file that does not parse.
fn settings(env: &HostEnv, project: &Path) -> Vec<(PathBuf, Value)> {
    let read = |file: PathBuf| {
        Document::read(&file, Format::Json)
            .ok()
            .map(|document| (file, document.value))
    };
    settings_files(env, project)
        .into_iter()
        .filter_map(read)
        .collect()
}

fn enables_plugin(settings: &Value) -> bool {
    let mut plugins = settings["enabledPlugins"].as_object().into_iter().flatten();
    plugins.any(|(name, enabled)| name.starts_with("agentflow@") && enabled == true)
}
