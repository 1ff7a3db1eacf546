//! Every tool, argument, command and flag that the skills and docs name must exist.

use std::collections::BTreeSet;

use comrak::nodes::NodeValue;
use heck::ToSnakeCase;
use regex_lite::Regex;

use super::*;

/// Names that a host defines, which therefore do not appear in agentflow's sources.
const HOST_NAMES: [&str; 7] = [
    "fork_turns",
    "spawn_agent",
    "wait_agent",
    "spawn_worker",
    "subagent_fork",
    "claude_code",
    "writable_roots",
];

/// Returns the input schema of each tool that `agentflow stdio FLAGS` lists.
pub fn tools(f: &Fixture, flags: &[&str]) -> BTreeMap<String, Value> {
    let listed =
        Client::start(f.command(&[&["stdio"], flags].concat())).request("tools/list", json!({}));
    let tools = listed["result"]["tools"].as_array().unwrap().iter();
    tools
        .map(|tool| {
            (
                tool["name"].as_str().unwrap().to_owned(),
                tool["inputSchema"].clone(),
            )
        })
        .collect()
}

/// Returns the text files at or below each of `places`, by path.
fn texts(places: &[&str]) -> BTreeMap<String, String> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let below = |path: PathBuf| {
        if path.is_dir() {
            contents(&path).into_keys().collect()
        } else {
            vec![path]
        }
    };
    let read = |path: PathBuf| {
        Some((
            path.strip_prefix(root).ok()?.display().to_string(),
            fs::read_to_string(&path).ok()?,
        ))
    };
    places
        .iter()
        .flat_map(|place| below(root.join(place)))
        .filter_map(read)
        .collect()
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_');
    words
        .map(|word| word.trim_start_matches("mcp__agentflow__"))
        .filter(|word| !word.is_empty())
}

/// Returns the code spans of a page, and the lines of its shell blocks.
fn snippets(name: &str, text: &str) -> Vec<String> {
    if !name.ends_with(".md") {
        return Regex::new("`([^`\n]+)`")
            .unwrap()
            .captures_iter(text)
            .map(|found| found[1].to_owned())
            .collect();
    }
    let mut found = Vec::new();
    let arena = comrak::Arena::new();
    let mut options = comrak::Options::default();
    options.extension.table = true;
    for node in comrak::parse_document(&arena, text, &options).descendants() {
        match &node.data().value {
            NodeValue::Code(span) => found.push(span.literal.to_string()),
            NodeValue::CodeBlock(block)
                if ["sh", "bash", "shell", "console"].contains(&&*block.info) =>
            {
                found.extend(block.literal.replace("\\\n", " ").lines().map(String::from));
            }
            _ => {}
        }
    }
    found
}

struct KnownNames {
    f: Fixture,
    tools: BTreeMap<String, Value>,
    /// Every word of the sources, in snake case. This includes all reply keys and error codes.
    vocabulary: BTreeSet<String>,
    call: Regex,
    token: Regex,
    command: Regex,
}

impl KnownNames {
    fn new() -> Self {
        let f = Fixture::new();
        let sources = texts(&["src", "trees"])
            .into_iter()
            .filter(|(name, _)| !name.contains("tests"));
        Self {
            tools: tools(&f, &[]),
            f,
            vocabulary: sources
                .flat_map(|(_, text)| words(&text).map(str::to_snake_case).collect::<Vec<_>>())
                .collect(),
            call: Regex::new(r"\b([a-z]+_[a-z_]+) '?(\{.*)").unwrap(),
            token: Regex::new(r#""(?:[^"\\]|\\.)*"|[\w.]+|[{}\[\]:,]"#).unwrap(),
            command: Regex::new(
                r"(?:^|^\$ |[|&;] |\(| -- |=\S+ |release/)agentflow ((?:[^|&;#>)]|\|\S)*)",
            )
            .unwrap(),
        }
    }

    fn faults(&self, name: &str, text: &str) -> Vec<String> {
        let mut faults = Vec::new();
        for snippet in snippets(name, text) {
            // The skill has no examples with made-up names, so there every name is checked.
            let checked = |word: &&str| {
                self.looks_like_a_tool(word) || (name.starts_with("skills") && is_snake_case(word))
            };
            let known = |word: &&str| self.vocabulary.contains(*word) || HOST_NAMES.contains(word);
            let unknown = words(&snippet)
                .filter(checked)
                .filter(|word| !known(word))
                .map(|word| format!("no name {word}"));
            let found = unknown
                .chain(self.call_faults(&snippet))
                .chain(self.command_faults(&snippet));
            faults.extend(found.map(|fault| format!("{name}: {fault}, in `{snippet}`")));
        }
        faults
    }

    fn looks_like_a_tool(&self, word: &str) -> bool {
        let family = |name: &str| name.split_once('_').map(|(family, _)| family.to_owned());
        is_snake_case(word) && self.tools.keys().any(|tool| family(tool) == family(word))
    }

    /// Checks `tool {name, name: "value", list: [{name}]}` against the tool's schema.
    fn call_faults(&self, snippet: &str) -> Vec<String> {
        let Some(call) = self
            .call
            .captures(snippet)
            .filter(|call| self.looks_like_a_tool(&call[1]))
        else {
            return vec![];
        };
        let Some(mut schema) = self.tools.get(&call[1]) else {
            return vec![format!("no tool {}", &call[1])];
        };
        let mut faults = Vec::new();
        let mut open = Vec::<(&str, &Value)>::new();
        let mut previous = "";
        for token in self.token.find_iter(&call[2]).map(|token| token.as_str()) {
            let word = token.trim_matches('"');
            match (token, open.last()) {
                ("{" | "[", Some(("[", list))) => open.push((token, &list["items"])),
                ("{" | "[", _) => open.push((token, schema)),
                ("}" | "]", _) if open.len() == 1 => break,
                ("}" | "]", _) => drop(open.pop()),
                (":" | ",", _) => {}
                (_, Some(("{", object))) if previous == "{" || previous == "," => {
                    schema = &object["properties"][word];
                    if schema.is_null() && object["properties"].is_object() {
                        faults.push(format!("{} has no argument {word}", &call[1]));
                    }
                }
                _ if token != word
                    && schema["enum"].is_array()
                    && !contains(&schema["enum"], word) =>
                {
                    faults.push(format!("{} has no value {word}", &call[1]));
                }
                _ => {}
            }
            previous = token;
        }
        faults
    }

    /// Checks `agentflow COMMAND… --FLAG…` against the binary's own help.
    fn command_faults(&self, snippet: &str) -> Vec<String> {
        let mut faults = Vec::new();
        for line in self.command.captures_iter(snippet) {
            let mut path = Vec::new();
            let mut help = self.f.cli_ok(&["-h"]);
            let unquoted = line[1]
                .split(['"', '\''])
                .step_by(2)
                .flat_map(str::split_whitespace);
            for word in unquoted.map(|word| word.trim_matches(['[', ']', ','])) {
                let is_name = word.starts_with(|first: char| first.is_ascii_lowercase());
                if word.starts_with("--") {
                    for flag in word
                        .split('|')
                        .filter_map(|flag| flag.split('=').next())
                        .filter(|flag| flag.starts_with("--"))
                    {
                        let listed = help
                            .split([' ', ',', '\n', ']', '['])
                            .any(|known| known == flag);
                        faults.extend(
                            (!listed && !flag.contains('{')).then(|| format!("no flag {flag}")),
                        );
                    }
                } else if is_name
                    && (path.is_empty() || help.contains("\nCommands:"))
                    && word != "help"
                {
                    for name in word.split('|') {
                        let run = self.f.cli(&[&path[..], &[name, "-h"]].concat());
                        faults.extend(run.stdout.is_empty().then(|| format!("no command {name}")));
                        help = run.stdout;
                    }
                    path.extend(word.split('|').next_back());
                } else if path == ["call"] && is_snake_case(word) && !self.tools.contains_key(word)
                {
                    faults.push(format!("no tool {word}"));
                }
            }
        }
        faults
    }
}

fn is_snake_case(word: &str) -> bool {
    word.contains('_')
        && !word.contains("__")
        && !word.ends_with('_')
        && word == word.to_lowercase()
}

#[test]
fn what_the_skills_and_docs_name_exists() {
    let known_names = KnownNames::new();
    let pages = texts(&["skills", "docs", "README.md", "SPEC.md"]);
    let faults: Vec<String> = pages
        .iter()
        .flat_map(|(name, text)| known_names.faults(name, text))
        .collect();
    assert!(
        pages.len() > 20 && faults.is_empty(),
        "{}",
        faults.join("\n")
    );
}

#[test]
fn the_commands_that_hints_name_exist() {
    let known_names = KnownNames::new();
    let hints: BTreeSet<String> = texts(&["src"])
        .iter()
        .flat_map(|(name, text)| snippets(name, text))
        .collect();
    let wrong: Vec<&String> = hints
        .iter()
        .filter(|hint| !known_names.command_faults(hint).is_empty())
        .collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn the_check_notices_each_kind_of_mistake() {
    let known_names = KnownNames::new();
    for (mistake, fault) in [
        ("`task_fetch`", "no name task_fetch"),
        ("`task_id {dag_id}`", "no tool task_id"),
        ("`task_get {task_id, title}`", "no argument title"),
        (
            "`task_create_batch {tasks: [{title, transition}]}`",
            "no argument transition",
        ),
        (
            "`dag_merge {dag_id, strategy: \"rebase\"}`",
            "no value rebase",
        ),
        ("`agentflow hook on|sideways`", "no command sideways"),
        (
            "```sh\nA=b agentflow install claude --dry\n```",
            "no flag --dry",
        ),
        (
            "`agentflow call task_get '{\"title\": \"x\"}'`",
            "no argument title",
        ),
    ] {
        let faults = known_names.faults("page.md", mistake);
        assert!(
            faults.len() == 1 && faults[0].contains(fault),
            "{mistake}: {faults:?}"
        );
    }
}

#[test]
fn the_core_tools_are_those_the_skill_uses_and_each_role_has_its_own() {
    let f = Fixture::new();
    let all = tools(&f, &[]);
    let used_in = |place: &str| -> BTreeSet<String> {
        let pages = texts(&[place]);
        pages
            .values()
            .flat_map(|text| words(text))
            .filter(|word| all.contains_key(*word))
            .map(String::from)
            .collect()
    };
    let listed = |flags: &[&str]| tools(&f, flags).into_keys().collect::<BTreeSet<_>>();
    assert_eq!(used_in("skills"), listed(&["--core"]));
    for role in ["worker", "reviewer"] {
        let used = used_in(&format!("skills/agentflow/agents/agentflow-{role}.md"));
        assert_eq!(
            &used - &listed(&["--role", role]),
            BTreeSet::new(),
            "a {role} lacks these"
        );
    }
}
