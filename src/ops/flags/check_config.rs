//! Finds changes to what the checks and CI run.
//!
//! Many files mix such settings with others. `package.json`, for example, has the test script
//! beside the dependencies. So the relevant *parts* are extracted from both versions of a file, and
//! the file is flagged if a part of the old version is not in the new one.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::test_syntax;
use crate::config::ProjectConfig;
use crate::git::{ChangedFile, Diff, DiffEntry, FileStatus};
use crate::model::flag::{Flag, FlagKind};
use crate::pattern::Pattern;

/// How to extract the parts of a file that decide what the checks run.
enum Parts {
    Whole,
    /// All matches together are one part, so a new match is a change too.
    Settings(Pattern),
    /// Each match is a part of its own, so a new match is no change.
    Entries(Pattern),
    PackageScripts,
    MakeTargets,
}

static CI_FILE: Pattern = Pattern::new(
    r"(?x)^(?:\.(?:github|gitea|forgejo)/(?:workflows|actions)/|\.gitlab/ci/
        |\.(?:circleci|buildkite|woodpecker|azure-pipelines)/|(?:.*/)?Jenkinsfile$
        |\.?(?:gitlab-ci|travis|drone|cirrus|appveyor|woodpecker|(?:azure|bitbucket)-pipelines)\.ya?ml$)",
);

/// Matches the rest of a TOML or INI section, up to the next header.
macro_rules! section {
    () => {
        r".*(?:\n(?:[^\[\n].*)?$)*"
    };
}
/// Matches a block in braces, with up to two levels of blocks inside it.
macro_rules! block {
    () => {
        r"\{(?:[^{}]|\{(?:[^{}]|\{[^{}]*\})*\})*\}"
    };
}

const fn rule(files: &'static str, parts: Parts) -> (Pattern, Parts) {
    (Pattern::new(files), parts)
}

const fn settings(pattern: &'static str) -> Parts {
    Parts::Settings(Pattern::new(pattern))
}

/// The files that configure checks, and their relevant parts.
#[rustfmt::skip]
static RULES: [(Pattern, Parts); 16] = [
    rule(r"(?x)(?:^|/)(?:agentflow\.toml|\.pre-commit-config\.yaml|\.husky/[\w-]+
            |\.?(?:pytest|mypy|ruff|clippy|nextest)\.(?:ini|toml)|\.coveragerc|\.flake8
            |\.?pylintrc|(?:jest|vitest|playwright|cypress|ava|eslint)\.(?:config|workspace)\.\w+
            |karma\.conf\.\w+|\.(?:mocha|nyc|c8|eslint)rc[.\w]*|mocha\.opts|\.eslintignore|biome\.jsonc?
            |\.golangci\.\w+|\.rspec|\.rubocop\.yml|phpunit\.xml[.\w]*|junit-platform\.properties)$
        |^(?:(?:scripts?|bin|ci)/(?:tests?|check|lint)|(?:\w+/)?run[_-]?tests?)(?:\.sh)?$",
        Parts::Whole),
    rule(r"(?:^|/)(?:package|composer)\.json$", Parts::PackageScripts),
    rule(r"(?:^|/)(?:GNUmakefile|[Mm]akefile|\.?[Jj]ustfile)$", Parts::MakeTargets),
    rule(r"(?:^|/)(?:pyproject\.toml|setup\.cfg)$", settings(concat!(
        r"(?m)^\[+(?:tool[.:])?(?:pytest|coverage|mypy|pyright|ruff|flake8|pylint|poe\.tasks",
        r"|pdm\.scripts|hatch\.envs\.[\w-]+\.scripts)\b", section!(),
        r"|^commands *= *\[(?:[^\[\]]|\[[^\]]*\])*\]",
    ))),
    rule(r"(?:^|/)tox\.ini$", settings(concat!(
        r"(?m)^\[(?:pytest|coverage|flake8)\b", section!(),
        r"|^(?:commands|env_?list|ignore_outcome|ignore_errors)\b.*(?:\n[ \t].*)*",
    ))),
    rule(r"(?:^|/)noxfile\.py$", settings(r"(?m)^nox\.options\.sessions\b.*(?:\n[ \t\]].*)*")),
    rule(r"(?:^|/)noxfile\.py$", Parts::Entries(Pattern::new(
        r"(?m)^(?:@.*\n(?:[ \t)].*\n)*)*def .*(?:\n(?:[ \t)].*)?$)*",
    ))),
    rule(r"(?:^|/)conftest\.py$", settings(concat!(
        r"(?m)^(?:collect_ignore|def pytest_(?:ignore_collect|collection|runtest|sessionfinish))",
        r".*(?:\n(?:[ \t\]].*)?$)*",
    ))),
    rule(r"(?:^|/)vite\.config\.\w+$", settings(concat!(r"\btest: *", block!()))),
    rule(r"(?:^|/)tsconfig\.json$", settings(r#""(?:strict\w*|noImplicit\w+|noCheck)": *\w+"#)),
    rule(r"(?:^|/)Cargo\.toml$", settings(concat!(
        r"(?m)^(?:test|autotests|doctest) *= *false|^default-members *= *\[[^\]]*\]",
        r"|^\[(?:workspace\.)?lints\.", section!(),
    ))),
    rule(r"(?:^|/)\.cargo/config(?:\.toml)?$", settings(r"(?m)^runner\b.*")),
    rule(r"(?:^|/)pom\.xml$", settings(concat!(
        r"(?s)>maven-(?:surefire|failsafe)-plugin<.*?</plugin>",
        r"|<(?:skipI?T\w*|maven\.test\.[\w.]+)>[^<]*",
    ))),
    rule(r"\.gradle(?:\.kts)?$", settings(concat!(
        r#"(?m)^\s*(?:(?:tasks\.)?test|tasks\.(?:withType|named)[<(]["']?[Tt]est\b[^{\n]*) *"#, block!(),
        r"|^\s*(?:tasks\.)?test\.\w+.*",
    ))),
    rule(r"(?:^|/)CMakeLists\.txt$", settings(r"\b(?:DISABLED|WILL_FAIL) +(?:TRUE|ON|1)\b")),
    rule(r"(?:^|/)(?:CMakeLists\.txt|meson\.build)$", Parts::Entries(Pattern::new(
        r"(?mi)^\s*(?:add_test|enable_testing|test|add_subdirectory *\(tests?\b)[ (][^)]*\)",
    ))),
];

/// Matches the names of scripts, targets and files that are checks by convention.
static CHECK_NAME: Pattern =
    Pattern::new(r"(?:^|[:_/-])(?:tests?|unit|check|lint|type-?check|verify|ci)(?:$|[:_./-])");
/// Captures the files that a command line runs, as opposed to those that it only reads.
static SCRIPT: Pattern = Pattern::new(
    r"(?mx)(?:^|[;&|(]|\b(?:run|exec)\s)\s*
        (?:(?:\S*/)?(?:(?:ba|z)?sh|python[\d.]*|node|ruby|perl)\s+|-\w+\s+)*(?:\./)?([\w./-]+)",
);

/// Flags the changed files that decide what the checks in `config`, or CI, run.
pub(super) fn flags(diff: &Diff, entries: &[DiffEntry], config: &ProjectConfig) -> Vec<Flag> {
    let checks = config.review.checks.iter();
    let commands = checks.filter_map(|name| Some(config.operations.get(name)?.run.join(" ")));
    let commands = Vec::from_iter(commands.chain(indirect_scripts(diff, entries))).join("\n");
    let flag = |DiffEntry { file, .. }: &DiffEntry| {
        if file.names().any(|path| CI_FILE.matches(path)) {
            let detail = format!("This CI configuration was {}.", verb(file));
            return Some(Flag::new(FlagKind::CiConfig, &file.path, None, detail));
        }
        let old_path = file.old_path.as_ref().unwrap_or(&file.path);
        let rules = Vec::from_iter(file.names().flat_map(|path| rules_for(path, &commands)));
        rules.first()?;
        // A file that was moved to a name of another kind no longer applies.
        let read = |version, path| {
            rules_for(path, &commands).next()?;
            diff.repo.read_file(version, path)
        };
        let old = read(&diff.from, old_path).unwrap_or_default();
        let new = read(&diff.to, &file.path).unwrap_or_default();
        let line = rules
            .iter()
            .find_map(|parts| parts.compare(&old, &new, &commands))?;
        let detail = match file.status {
            FileStatus::Modified => "What the checks run has changed here.".to_owned(),
            _ => format!(
                "This file decides what the checks run, and it was {}.",
                verb(file)
            ),
        };
        Some(Flag::new(FlagKind::CheckConfig, &file.path, line, detail))
    };
    entries.iter().filter_map(flag).collect()
}

/// Returns the changed files that are named like a check, and that the root's `package.json` or
/// Makefile runs. The name is needed because these also run the project's own programs.
fn indirect_scripts(diff: &Diff, entries: &[DiffEntry]) -> Vec<String> {
    static RECIPE: Pattern = Pattern::new(r"(?m)^(?:\t|[^=\n]*:[^=\n;]*;)[ @+-]*(.*)");
    let paths = entries.iter().flat_map(|entry| entry.file.names());
    let mut paths = Vec::from_iter(paths.filter(|path| CHECK_NAME.matches(path)).cloned());
    if paths.is_empty() {
        return paths;
    }
    let read = |path| diff.repo.read_file(&diff.from, path).unwrap_or_default();
    let manifest = parse_manifest(&read("package.json"));
    let scripts = manifest["scripts"].as_object().into_iter().flatten();
    let makefiles = ["GNUmakefile", "makefile", "Makefile"].map(read).join("\n");
    let lines = scripts.filter_map(|(_, script)| script.as_str());
    let lines = Vec::from_iter(lines.chain(RECIPE.extract(&makefiles))).join("\n");
    let started = BTreeSet::from_iter(SCRIPT.extract(&lines));
    paths.retain(|path| started.contains(path.as_str()));
    paths
}

fn parse_manifest(text: &str) -> Value {
    serde_json::from_str(text.trim_start_matches('\u{FEFF}')).unwrap_or_default()
}

/// Completes "The file was …".
pub(super) fn verb(file: &ChangedFile) -> String {
    match file.status {
        FileStatus::Modified => "changed".to_owned(),
        status => status.to_string(),
    }
}

fn rules_for<'a>(path: &'a str, commands: &str) -> impl Iterator<Item = &'static Parts> + use<'a> {
    static WHOLE: Parts = Parts::Whole;
    // Adding a test to a test file is ordinary, even if a check runs that file directly.
    let is_run = commands.contains(path)
        && SCRIPT.extract(commands).any(|script| script == path)
        && test_syntax::language_of(path).is_none();
    let applies = move |files: &Pattern| files.matches(path) && !test_syntax::is_sample(path);
    let by_name = RULES.iter().filter(move |(files, _)| applies(files));
    by_name
        .map(|(_, parts)| parts)
        .chain(is_run.then_some(&WHOLE))
}

impl Parts {
    /// Returns `None` if the change leaves these parts as they were. Otherwise it returns the first
    /// new line in a changed part, if there is one.
    fn compare(&self, old: &str, new: &str, commands: &str) -> Option<Option<u64>> {
        let old_parts = self.extract(old, commands);
        let new_parts = self.extract(new, commands);
        if old_parts.is_subset(&new_parts) {
            return None;
        }
        let old_lines: BTreeSet<String> = old.lines().map(normalize).collect();
        let is_in_changed_part = |line: &String| {
            let mut changed = new_parts.difference(&old_parts);
            !old_lines.contains(line) && changed.any(|part| part.contains(line))
        };
        let index = new
            .lines()
            .map(normalize)
            .position(|line| !line.is_empty() && is_in_changed_part(&line));
        Some(index.map(|index| index as u64 + 1))
    }

    fn extract(&self, text: &str, commands: &str) -> BTreeSet<String> {
        let is_run = |name: &str| {
            let mut words = commands.split(|c: char| c.is_whitespace() || ";&|'\"".contains(c));
            CHECK_NAME.matches(name) || words.any(|word| word == name)
        };
        let text = &text.replace("\r\n", "\n");
        let parts = match self {
            Self::Whole => vec![text.clone()],
            Self::Settings(pattern) => vec![Vec::from_iter(pattern.extract(text)).join("\n")],
            Self::Entries(pattern) => pattern.extract(text).map(str::to_owned).collect(),
            Self::PackageScripts => package_scripts(text, is_run),
            Self::MakeTargets => make_targets(text, is_run),
        };
        parts.iter().map(|part| normalize(part)).collect()
    }
}

/// Removes what does not change the meaning of a part: comments, layout, version numbers, and the
/// packages that a pre-commit hook installs.
fn normalize(text: &str) -> String {
    static NOISE: Pattern = Pattern::new(
        r"(?mx)(?:^|[\ \t])(?:\#(?:\ .*|$)|//.*)|^\#.*|<!--.*?-->|<version>.*</version>|\brev:.*
            |\badditional_dependencies:(?:\s*\[.*\]|(?:\n\ +-\ [^:\n]+$)*)
            |\d+\.\d+(?:\.\d+)+|[,'\x22]",
    );
    let text = NOISE.replace_all(text.as_bytes(), b"");
    String::from_utf8_lossy(&text).split_whitespace().collect()
}

/// Returns the settings of test and lint tools in a `package.json`, and each script that is a check
/// or that a check runs, together with its `pre` and `post` scripts.
fn package_scripts(text: &str, is_run: impl Fn(&str) -> bool) -> Vec<String> {
    const TOOLS: [&str; 6] = ["jest", "mocha", "ava", "nyc", "c8", "eslintConfig"];
    static CALL: Pattern = Pattern::new(r"\b(?:run|run-script|pnpm|yarn) +(?:run +)?([\w:.-]+)");
    let manifest = parse_manifest(text);
    let scripts = &manifest["scripts"];
    let all_names = scripts
        .as_object()
        .into_iter()
        .flat_map(|scripts| scripts.keys());
    let mut waiting = Vec::from_iter(all_names.map(String::as_str).filter(|name| is_run(name)));
    let mut parts = BTreeMap::new();
    while let Some(name) = waiting.pop() {
        if let Some(script) = scripts.get(name).filter(|_| !parts.contains_key(name)) {
            let [pre, post] = ["pre", "post"].map(|when| &scripts[format!("{when}{name}")]);
            parts.insert(
                name,
                format!("{name}:{script} pre{name}:{pre} post{name}:{post}"),
            );
            waiting.extend(CALL.extract(script.as_str().unwrap_or_default()));
        }
    }
    let tools = TOOLS
        .iter()
        .filter_map(|tool| Some(format!("{tool}:{}", manifest.get(tool)?)));
    parts.into_values().chain([tools.collect()]).collect()
}

/// Returns, for each target that is a check, its recipe, each of its prerequisites, and each word
/// of the variables that the recipe uses.
fn make_targets(text: &str, is_run: impl Fn(&str) -> bool) -> Vec<String> {
    static VARIABLE: Pattern = Pattern::new(r"\$[({](\w+)");
    /// A line that compiles changes whenever a source file is added.
    static COMPILER: Pattern = Pattern::new(r"^\s*@?(?:\$[({](?:CC|CXX)|cc|gcc|g\+\+|clang)\b");
    let text = text.replace("\\\n", " ");
    let mut parts = Vec::new();
    let mut recipes: BTreeMap<&str, String> = BTreeMap::new();
    let mut variables: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
    let mut target = None;
    for line in text.lines().filter(|line| !line.starts_with('#')) {
        if line.starts_with(['\t', ' ']) {
            if let Some(target) = target.filter(|_| !COMPILER.matches(line)) {
                recipes.entry(target).or_default().extend([line, "\n"]);
            }
        } else if let Some((name, value)) = line.split_once('=')
            && let name = name.trim_end_matches([':', '?', '+', ' ', '\t'])
            && !name.contains(':')
        {
            target = None;
            // The name may follow `export` or `override`.
            let name = name.rsplit(' ').next().unwrap_or(name);
            variables
                .entry(name)
                .or_default()
                .extend(value.split_whitespace());
        } else if let Some((names, rest)) = line.split_once(':') {
            target = names.split_whitespace().find(|name| is_run(name));
            let (prerequisites, recipe) = rest.split_once(';').unwrap_or((rest, ""));
            let prerequisites = prerequisites.split('#').next().unwrap_or_default();
            if let Some(name) = target {
                parts.extend(
                    prerequisites
                        .split_whitespace()
                        .map(|other| format!("{name}:{other}")),
                );
                recipes.entry(name).or_default().push_str(recipe);
            }
        }
    }
    for (name, recipe) in &recipes {
        for variable in VARIABLE.extract(recipe) {
            let words = variables.get(variable).into_iter().flatten();
            parts.extend(words.clone().map(|word| format!("{variable}={word}")));
            // A new file in a list is ordinary, but a new option can deselect tests.
            let options = Vec::from_iter(words.copied().filter(|word| word.starts_with('-')));
            parts.push(format!("{variable}:{}", options.join(" ")));
        }
        parts.push(format!("{name}:{recipe}"));
    }
    parts
}
