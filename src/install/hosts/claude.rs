//! Support for Claude Code. An install adds the server entry, the skill, two subagents, permission
//! rules, hooks and the status line.

use std::path::{Path, PathBuf};

use serde::Serialize;
use serde_json::{Value, json};

use crate::config::host::{HostEnv, find_program};
use crate::error::Result;
use crate::install::config_editor::ConfigEditor;
use crate::install::entry::{Entry, EntryLayout};
use crate::install::format::{Document, Format};
use crate::install::plan::Plan;
use crate::install::setup::Setup;
use crate::install::skill_files;
use crate::model::WORKTREES_DIR;
use crate::ops::health::Finding;

// The paths of the settings that an install edits.
const SERVER: [&str; 2] = ["mcpServers", "agentflow"];
const ALLOW: [&str; 2] = ["permissions", "allow"];
const ASK: [&str; 2] = ["permissions", "ask"];
const DIRECTORIES: [&str; 2] = ["permissions", "additionalDirectories"];

/// Returns the skills folder of `project`, or of the user if `project` is `None`.
pub fn skills_dir(env: &HostEnv, project: Option<&Path>) -> PathBuf {
    config_dir(env, project).join("skills")
}

fn config_dir(env: &HostEnv, project: Option<&Path>) -> PathBuf {
    project.map_or_else(|| env.claude_dir.clone(), |root| root.join(".claude"))
}

/// Adds Claude Code's config changes and subagent files to `plan`.
pub(super) fn plan(plan: &mut Plan, setup: &Setup) -> Result<()> {
    let project = setup.invocation.project();
    let dir = config_dir(setup.invocation.env, project);
    let set_entry = |editor: &mut ConfigEditor, keys: &[&str]| {
        let entry = setup.entry_at(
            editor,
            keys,
            EntryLayout::Standard,
            &json!({ "type": "stdio" }),
        )?;
        editor.set(keys, entry)
    };
    let is_first_install = plan.is_first_install();
    match project {
        Some(root) => {
            plan.config(&root.join(".mcp.json"), Format::Json, |editor| {
                set_entry(editor, &SERVER)
            })?;
            plan.note(
                "The next time Claude Code starts in this project, it will ask whether to use the \
                 project's server.",
            );
        }
        None => plan.config(
            &setup.invocation.env.claude_state_file,
            Format::Json,
            |editor| {
                set_entry(editor, &SERVER)?;
                folders_to_update(editor, setup, is_first_install)
                    .iter()
                    .try_for_each(|folder| set_entry(editor, &folder_entry_keys(folder)))
            },
        )?,
    }

    // Our settings contain paths on this machine, so they must not go in a project's settings.json,
    // which is shared through git.
    let settings = dir.join(if project.is_some() {
        "settings.local.json"
    } else {
        "settings.json"
    });
    let mut kept_users_status_line = false;
    plan.config(&settings, Format::Json, |editor| {
        add_permissions(editor, setup, &dir)?;
        for (event, name) in [
            ("UserPromptSubmit", "prompt"),
            ("SessionStart", "session-start"),
        ] {
            let hook =
                json!({ "type": "command", "command": hook_command(setup, name), "timeout": 5 });
            editor.add_hook(&["hooks", event], hook)?;
        }
        kept_users_status_line = !set_status_line(editor, setup)?;
        Ok(())
    })?;
    if kept_users_status_line {
        plan.note(
            "Kept your status line. To also show agentflow's status there, call `agentflow hook \
             status-line` from it.",
        );
    }
    if uses_plugin(setup.invocation.env, &setup.invocation.dir) {
        plan.note(
            "The agentflow plugin is also enabled, so each hook would run twice. Remove it with \
             `claude plugin uninstall agentflow`.",
        );
    }
    if find_program("agentflow", &setup.invocation.dir).is_none() {
        plan.note("agentflow is not on PATH. Add it, or `/agentflow on` will not work.");
    }
    skill_files::add_subagents(plan, &dir.join("agents"))
}

/// Returns the path, in `.claude.json`, of the server entry that applies only to `folder`.
fn folder_entry_keys(folder: &str) -> [&str; 4] {
    ["projects", folder, SERVER[0], SERVER[1]]
}

/// Returns `folder` with forward slashes, as Claude Code writes it in `.claude.json`.
fn folder_key(folder: &Path) -> String {
    folder
        .to_string_lossy()
        .replace(std::path::MAIN_SEPARATOR, "/")
}

/// Returns the folders whose own server entry must be written in addition to the user's entry.
///
/// - A folder's entry overrides the user's, so the ones that we wrote earlier and the current
///   folder's are updated too.
/// - The first install creates an entry for the current folder if Claude Code has never run there,
///   because `claude mcp list` starts no other kind of entry in such a folder.
fn folders_to_update(editor: &ConfigEditor, setup: &Setup, is_first_install: bool) -> Vec<String> {
    let known = editor
        .get(&["projects"])
        .and_then(Value::as_object)
        .into_iter()
        .flat_map(|projects| projects.keys());
    let mut folders: Vec<String> = known
        .filter(|folder| editor.is_set_by_install(&folder_entry_keys(folder)))
        .cloned()
        .collect();
    let current = folder_key(&setup.invocation.dir);
    let trusted =
        editor.get(&["projects", &current, "hasTrustDialogAccepted"]) == Some(&json!(true));
    let needs_first_entry = is_first_install && !trusted && !setup.invocation.is_in_home_dir();
    if (needs_first_entry || editor.get(&folder_entry_keys(&current)).is_some())
        && !folders.contains(&current)
    {
        folders.push(current);
    }
    folders
}

/// Adds the permission rules for agentflow's tools, its skill and the worktrees. `dir` is Claude
/// Code's config folder.
fn add_permissions(editor: &mut ConfigEditor, setup: &Setup, dir: &Path) -> Result<()> {
    let rule = |tool| json!(format!("mcp__agentflow__{tool}"));
    setup
        .allowed_tools
        .iter()
        .try_for_each(|tool| editor.add(&ALLOW, rule(tool)))?;
    // These tools need an explicit "ask" rule, or auto mode would let a classifier decide. If the
    // user has allowed one of them by name, that choice is respected.
    for rule in setup.consent_tools.iter().map(rule) {
        let allowed = editor
            .get(&ALLOW)
            .and_then(Value::as_array)
            .is_some_and(|rules| rules.contains(&rule));
        if !allowed {
            editor.add(&ASK, rule)?;
        }
    }
    editor.add(&ALLOW, json!("Skill(agentflow)"))?;
    editor.add(
        &ALLOW,
        json!(format!(
            "Read({})",
            everything_under(&dir.join("skills/agentflow"))
        )),
    )?;

    // Worktrees get Read and Edit rules as well as an additional directory. Claude Code drops an
    // additional directory that does not exist at startup, and does not allow edits in one.
    let every_project = setup.invocation.project().is_none();
    if every_project {
        editor.add(&DIRECTORIES, json!(format!("../{WORKTREES_DIR}")))?;
        for access in ["Read", "Edit"] {
            editor.add(&ALLOW, json!(format!("{access}(//**/{WORKTREES_DIR}/**)")))?;
        }
    }
    for root in &setup.worktree_roots {
        editor.add_persistent(&DIRECTORIES, json!(root.to_string_lossy()))?;
        if !(every_project && root.iter().any(|part| part == WORKTREES_DIR)) {
            for access in ["Read", "Edit"] {
                editor.add_persistent(
                    &ALLOW,
                    json!(format!("{access}({})", everything_under(root))),
                )?;
            }
        }
    }
    Ok(())
}

/// Returns the permission pattern that matches everything under `folder`. Patterns use gitignore
/// syntax, with `//` for the filesystem root and `/c/` for a Windows drive.
fn everything_under(folder: &Path) -> String {
    let path = folder_key(folder);
    let path = if cfg!(windows) {
        path.replacen(':', "", 1)
    } else {
        path
    };
    let mut escaped = String::new();
    for character in path.chars() {
        if r"\*?[]".contains(character) {
            escaped.push('\\');
        }
        escaped.push(character);
    }
    format!("//{}/**", escaped.trim_start_matches('/'))
}

/// Returns the command line that runs the hook `name`. The path is quoted because Claude Code
/// passes the line to a shell.
fn hook_command(setup: &Setup, name: &str) -> String {
    let binary = setup.binary.to_string_lossy();
    format!(
        "{} hook {name}",
        shlex::try_quote(&binary).expect("a path contains no NUL byte")
    )
}

/// Sets agentflow's status line, unless the user has their own. Returns whether the status line now
/// shows agentflow's status.
fn set_status_line(editor: &mut ConfigEditor, setup: &Setup) -> Result<bool> {
    let command = hook_command(setup, "status-line");
    let users_line = match editor.get(&["statusLine"]) {
        Some(_) if editor.is_set_by_install(&["statusLine"]) => None,
        Some(line) => Some(line.clone()),
        // A project's status line would override the user's, so check the user's settings too.
        None => Document::read(
            &setup.invocation.env.claude_dir.join("settings.json"),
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
    if let Some(line) = users_line {
        return Ok(runs_hook(&line, "status-line"));
    }
    let default = json!({ "type": "command", "command": "", "refreshInterval": 5 });
    let mut line = editor.get(&["statusLine"]).cloned().unwrap_or(default);
    line["command"] = json!(command);
    editor.set(&["statusLine"], line).map(|()| true)
}

/// Returns whether the command of a hook or status line `setting` runs agentflow's hook `name`.
fn runs_hook(setting: &Value, name: &str) -> bool {
    setting["command"]
        .as_str()
        .is_some_and(|line| line.contains("agentflow") && line.contains(&format!(" hook {name}")))
}

/// Returns the server entry that Claude Code would use in `project`. The first of these that exists
/// wins:
///
/// 1. the entry for the project's folder in `.claude.json`;
/// 2. the entry in the project's `.mcp.json`;
/// 3. the user's entry;
/// 4. the plugin's entry.
pub fn entry(env: &HostEnv, project: &Path) -> Result<Option<Entry>> {
    let server = |file: &Path, parent: &Value| {
        EntryLayout::Standard.read(file, &parent[SERVER[0]][SERVER[1]])
    };
    let state = Document::read(&env.claude_state_file, Format::Json)?.value;
    let local = |folder| {
        server(
            &env.claude_state_file,
            &state["projects"][folder_key(folder)],
        )
    };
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
        let entry = EntryLayout::Standard
            .read(&file, &json!({ "command": "agentflow", "args": ["stdio"] }))?;
        Some(Entry {
            from_plugin: true,
            ..entry
        })
    };
    Ok(server(&env.claude_state_file, &state).or_else(from_plugin))
}

/// Whether the parts that sticky mode needs are installed. `agentflow hook status` prints this.
#[derive(Serialize)]
pub struct Readiness {
    /// The settings file that has the prompt hook, or the user's settings file if none has.
    pub settings_path: String,
    pub user_prompt_hook_installed: bool,
    pub statusline_installed: bool,
}

/// Checks whether the prompt hook and the status line are installed for `project`.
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
    let file_with_hook = settings
        .iter()
        .find(|(_, settings)| has_hook(settings))
        .map(|(file, _)| file.clone());
    let status_line = settings
        .iter()
        .find_map(|(_, settings)| settings.get("statusLine"));
    Readiness {
        user_prompt_hook_installed: file_with_hook.is_some(),
        statusline_installed: status_line.is_some_and(|line| runs_hook(line, "status-line")),
        settings_path: file_with_hook
            .unwrap_or_else(|| env.claude_dir.join("settings.json"))
            .display()
            .to_string(),
    }
}

/// Reports each settings file that cannot be read or parsed, for `agentflow doctor`.
pub(super) fn check(env: &HostEnv, project: &Path) -> Vec<Finding> {
    let errors = settings_files(env, project).map(|file| Document::read(&file, Format::Json).err());
    errors
        .into_iter()
        .flatten()
        .map(|error| Finding::from_error("Claude Code", error))
        .collect()
}

/// Returns the settings files that apply in `project`, from the highest precedence to the lowest.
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

/// Reads the settings files that apply in `project`, from the highest precedence to the lowest.
/// Like Claude Code, this skips a file that does not parse.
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
