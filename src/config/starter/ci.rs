//! Reads a project's CI definitions, to tell the user which of their commands no check runs.
//!
//! When in doubt, a command is listed. An entry too many costs the user a glance, but a missing one
//! would promise a check that does not exist.

use glob::Pattern;
use yaml_rust2::Yaml;

use super::files::ProjectFiles;
use super::invocation::{Invocation, is_in};
use super::scripts::Scripts;
use super::yaml::{parse_yaml, strings};
use crate::config::ProjectConfig;
use crate::model::text::clip;

const PRE_COMMIT_FILE: &str = ".pre-commit-config.yaml";
const PRE_COMMIT_COMMAND: &str = "pre-commit run --all-files";
/// The patterns of the paths of CI definitions.
const CI_FILES: &str = ".github/workflows/*.y*ml .gitea/workflows/*.y*ml .forgejo/workflows/*.y*ml \
    .gitlab-ci.y*ml .gitlab/ci/*.y*ml .circleci/config.y*ml .travis.yml azure-pipelines.y*ml \
    bitbucket-pipelines.yml appveyor.yml .appveyor.yml .buildkite/*.y*ml .drone.yml \
    .woodpecker*.y*ml .cirrus.yml Jenkinsfile .pre-commit-config.yaml tox.ini tox.toml noxfile.py";
/// The YAML keys whose values are shell commands, in addition to those that end in `_script`.
const COMMAND_KEYS: &str = "run script command commands bash";
/// The YAML keys under which nothing is a command that checks the code, unless a job has that name.
const OTHER_KEYS: &str = "on with env environment variables strategy services image docker inputs \
    parameters after_script";
/// The parts of an action's name which show that it checks nothing.
const PLUMBING_ACTIONS: &str = "actions/ checkout setup cache toolchain install upload download \
    login publish deploy release pages codecov coveralls label comment pre-commit prek";
const MAX_ENTRIES: usize = 50;
const MAX_ENTRY_BYTES: usize = 200;

/// Returns the paths of the project's CI definitions.
pub fn ci_files(sources: &ProjectFiles) -> Vec<&str> {
    let patterns: Vec<Pattern> = CI_FILES.split(' ').flat_map(Pattern::new).collect();
    let is_definition = |path: &&str| {
        patterns.iter().any(|pattern| pattern.matches(path))
            || (*path == "pyproject.toml" && sources.read(path).contains("[tool.tox"))
    };
    let paths = sources.files.iter().map(String::as_str);
    paths.filter(is_definition).collect()
}

/// One thing that CI does.
struct CiStep {
    /// How `not_checked` lists the step.
    entry: String,
    /// The step's command, if it is known.
    command: Option<Invocation>,
}

/// The steps of all CI definitions, except for plumbing.
#[derive(Default)]
pub struct Ci {
    steps: Vec<CiStep>,
    /// Whether the project has pre-commit hooks, which are listed as one step.
    has_hooks: bool,
}

impl Ci {
    pub fn read(sources: &ProjectFiles) -> Self {
        let mut ci = Self {
            has_hooks: sources.has(PRE_COMMIT_FILE),
            ..Self::default()
        };
        for path in ci_files(sources) {
            let text = sources.try_read(path);
            if text.and_then(|text| ci.add_file(path, &text)).is_none() {
                ci.add_step(&format!("the commands in {path}"), None);
            }
        }
        ci
    }

    /// Returns the steps that the setups and the checks of `config` do not run.
    pub fn not_checked(&self, scripts: &Scripts, config: &ProjectConfig) -> Vec<String> {
        let names = config.worktree.setup.iter().chain(&config.review.checks);
        let commands =
            names.flat_map(|name| Invocation::of_arguments(&config.operations[name].run));
        let checked = scripts.expand(commands.collect());
        let mut entries = Vec::new();
        for step in &self.steps {
            let is_checked =
                step.command.is_some() && scripts.covers(&checked, step.command.as_slice());
            if is_checked || entries.contains(&step.entry) {
                continue;
            } else if entries.len() == MAX_ENTRIES {
                entries.push("more commands; see the CI definitions".to_owned());
                break;
            }
            entries.push(step.entry.clone());
        }
        entries
    }

    /// Returns whether [`Self::not_checked`] could have produced `entry`.
    pub fn could_list(&self, entry: &str) -> bool {
        entry.starts_with(&format!("{PRE_COMMIT_COMMAND} ("))
            || self.steps.iter().any(|step| step.entry == entry)
    }

    /// Adds the steps of one file. Returns `None` if its format is unknown or it is invalid.
    fn add_file(&mut self, path: &str, text: &str) -> Option<()> {
        match path {
            PRE_COMMIT_FILE => self.add_hooks(parse_yaml(text)?.first()?),
            "tox.ini" => self.add_tox_ini(text),
            "tox.toml" => self.add_tox_toml(&toml::from_str(text).ok()?)?,
            "pyproject.toml" => {
                let project: toml::Value = toml::from_str(text).ok()?;
                self.add_tox_toml(project.get("tool")?.get("tox")?)?;
            }
            _ if path.ends_with("ml") => parse_yaml(text)?
                .iter()
                .filter(|document| runs_for_changes(&document["on"]))
                .for_each(|document| self.add_yaml(document, "")),
            _ => return None,
        }
        Some(())
    }

    fn add_step(&mut self, entry: &str, command: Option<Invocation>) {
        let entry = entry.split_whitespace().collect::<Vec<_>>().join(" ");
        self.steps.push(CiStep {
            entry: clip(&entry, MAX_ENTRY_BYTES).into_owned(),
            command,
        });
    }

    fn add_commands(&mut self, commands: Vec<Invocation>) {
        for command in commands {
            let runs_hooks = self.has_hooks && command.program == "pre-commit";
            if !command.is_plumbing() && !runs_hooks {
                self.add_step(&command.describe(), Some(command));
            }
        }
    }

    /// Searches a YAML value for commands. The CI services use different layouts but similar keys.
    fn add_yaml(&mut self, node: &Yaml, dir: &str) {
        let table = match node {
            Yaml::Hash(table) => table,
            Yaml::Array(items) => return items.iter().for_each(|item| self.add_yaml(item, dir)),
            _ => return,
        };
        let dir = node["working-directory"]
            .as_str()
            .or(node["defaults"]["run"]["working-directory"].as_str())
            .unwrap_or(dir);
        if let Some(action) = node["uses"].as_str() {
            self.add_action(action, &node["with"]);
        }
        for (key, value) in table {
            let key = key.as_str().unwrap_or_default();
            let is_job = value["steps"].is_array() || value["script"].is_array();
            if key == "deploy" || (is_in(OTHER_KEYS, key) && !is_job) {
                continue;
            } else if is_in(COMMAND_KEYS, key) || key.ends_with("_script") {
                self.add_commands(Invocation::of_script(&strings(value).join("\n"), dir));
            }
            self.add_yaml(value, dir);
        }
    }

    /// Adds a GitHub action or a reusable workflow, with the `inputs` that say what it runs.
    fn add_action(&mut self, action: &str, inputs: &Yaml) {
        let name = action.split('@').next().unwrap_or_default();
        let lowercase = name.to_lowercase();
        let is_plumbing = |part: &str| match part.ends_with('/') {
            true => lowercase.starts_with(part),
            false => lowercase.contains(part),
        };
        // A workflow of this repository is read as a file of its own.
        if name.starts_with("./.github/workflows/") || PLUMBING_ACTIONS.split(' ').any(is_plumbing)
        {
            return;
        }
        let commands = COMMAND_KEYS
            .split(' ')
            .flat_map(|key| strings(&inputs[key]));
        let words: Vec<&str> = [name].into_iter().chain(commands).collect();
        self.add_step(&words.join(" "), None);
    }

    fn add_hooks(&mut self, config: &Yaml) {
        let repositories = config["repos"].as_vec().into_iter().flatten();
        let hooks = repositories.flat_map(|repository| repository["hooks"].as_vec());
        let ids: Vec<&str> = hooks
            .flatten()
            .filter(|hook| strings(&hook["stages"]) != ["manual"])
            .filter_map(|hook| hook["id"].as_str())
            .collect();
        let command = Invocation::of_script(PRE_COMMIT_COMMAND, "").pop();
        let entry = format!("{PRE_COMMIT_COMMAND} ({})", ids.join(", "));
        self.add_step(&entry, command);
    }

    /// Adds each `commands` value, which continues on the indented lines below its key.
    fn add_tox_ini(&mut self, text: &str) {
        let mut script = String::new();
        let mut is_in_commands = false;
        for mut line in text.lines().filter(|line| !line.trim().is_empty()) {
            if !line.starts_with([' ', '\t', '#']) {
                let (key, value) = line.split_once(['=', ':']).unwrap_or_default();
                is_in_commands = key.trim() == "commands";
                line = value;
            }
            if is_in_commands {
                script.extend([&line.replace("{envpython}", "python"), "\n"]);
            }
        }
        self.add_commands(Invocation::of_script(&script, ""));
    }

    /// Adds the commands of the environments that tox runs by default.
    fn add_tox_toml(&mut self, tox: &toml::Value) -> Option<()> {
        if let Some(ini) = tox.get("legacy_tox_ini") {
            self.add_tox_ini(ini.as_str()?);
            return Some(());
        }
        let names = tox.get("env_list").and_then(toml::Value::as_array);
        let named = names
            .into_iter()
            .flatten()
            .filter_map(|name| tox.get("env")?.get(name.as_str()?));
        let environments = tox.get("env_run_base").into_iter().chain(named);
        let commands = environments.filter_map(|table| table.get("commands")?.as_array());
        for command in commands.flatten().filter_map(toml::Value::as_array) {
            let words = command.iter().filter_map(toml::Value::as_str);
            let words: Vec<String> = words.map(str::to_owned).collect();
            self.add_commands(Invocation::of_arguments(&words));
        }
        Some(())
    }
}

/// Returns whether a GitHub workflow with these triggers runs for a pull request or a push to a
/// branch. A definition without triggers belongs to another service, and is assumed to run.
fn runs_for_changes(triggers: &Yaml) -> bool {
    let push = &triggers["push"];
    let is_only_for_tags = !push["tags"].is_badvalue() && push["branches"].is_badvalue();
    let events = match triggers {
        Yaml::BadValue => return true,
        Yaml::Hash(table) => table.keys().flat_map(strings).collect(),
        other => strings(other),
    };
    events.into_iter().any(|event| {
        is_in("pull_request merge_group workflow_call", event)
            || (event == "push" && !is_only_for_tags)
    })
}
