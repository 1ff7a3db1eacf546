//! Reduces a command to the program that it really runs, so that two spellings of the same command
//! can be compared. For example, `uv run pytest -q` and `.venv/bin/python -m pytest` are the same.

use std::collections::BTreeSet;

use super::shell;

/// The shell keywords that can come before a command.
const KEYWORDS: &str = "if then elif else while until do {";
/// The programs that run the rest of their arguments as a command.
const WRAPPERS: &str = "! sudo time env exec xargs xvfb-run npx bunx uvx cross-env";
/// The programs that do so after `run` or `exec`.
const RUNNERS: &str = "uv poetry pipenv pdm pipx coverage bundle";
/// The options of those programs that take a value.
const WRAPPER_OPTIONS: &str = "--group --only-group --extra --with --python --package --from -p";
const NODE_MANAGERS: &str = "npm pnpm yarn bun";
/// The programs for which `-C` names the folder to work in.
const CHANGES_FOLDER: &str = "make ninja meson go npm pnpm poetry";

/// The programs that neither check nor change anything.
const NO_OPS: &str = "echo printf true false exit :";
/// The programs and keywords with which CI prepares a machine or moves files around.
const PLUMBING: &str = "[ [[ test } fi for done case esac cd pushd popd export set unset source . \
    eval trap mkdir rm cp mv ln ls cat pwd chmod chown touch tar zip unzip curl wget which command \
    dirname basename sleep tee grep sed awk cut tr sort head tail jq date uname printenv git gh apt apt-get apk dnf \
    yum brew choco rustup corepack nvm pyenv conda venv virtualenv pip codecov coveralls twine";
/// The package managers and similar tools, whose `PLUMBING_SUBCOMMANDS` check nothing.
const PACKAGE_MANAGERS: &str = "npm uv poetry pipenv pdm pipx cargo go bundle gem composer docker \
    playwright pre-commit coverage";
const PLUMBING_SUBCOMMANDS: &str = "install i ci add remove rm uninstall ls sync fetch download get \
    config set env venv cache store pip python publish login pull push combine xml html";

/// The arguments that change only what a command prints, or that select its default scope.
const NEUTRAL_ARGUMENTS: &str = ". ./... tests tests/ test/ -- -v -vv -q --verbose --quiet --all \
    --workspace --locked --frozen --no-fail-fast --output-on-failure -B --batch-mode --no-daemon";
/// The beginnings of more such arguments.
const NEUTRAL_PREFIXES: &str = "--color --cov -cover --junit --tb= --basetemp= --show-diff \
    {posargs 2> >";
/// The options that change only where or how fast a command works. A value may follow them.
const NEUTRAL_OPTIONS: &str = "--test-dir --parallel --cov --cov-report --reporter >";

/// Returns whether `word` is in `table`, a list of words separated by spaces.
pub fn is_in(table: &str, word: &str) -> bool {
    table.split(' ').any(|listed| listed == word)
}

/// One simple command.
#[derive(Clone, Debug, PartialEq)]
pub struct Invocation {
    /// The command as it was written.
    text: String,
    /// The folder in which it is started. It is empty for the repository's root.
    start_dir: String,
    /// The folder in which it works.
    pub dir: String,
    /// The program's usual name. Every JavaScript package manager is called `npm`.
    pub program: String,
    /// The arguments that are not options, in order.
    pub operands: Vec<String>,
    pub options: BTreeSet<String>,
}

impl Invocation {
    /// Returns the commands that an operation's `run` list starts.
    pub fn of_arguments(arguments: &[String]) -> Vec<Self> {
        Self::of_words(arguments.join(" "), "", arguments)
    }

    /// Returns the commands of a shell script that starts in the folder `dir`.
    pub fn of_script(script: &str, dir: &str) -> Vec<Self> {
        let mut dir = change_dir("", dir);
        let mut commands = Vec::new();
        for text in shell::simple_commands(script) {
            let is_keyword = |word: &&str| is_in(KEYWORDS, word);
            let text: Vec<&str> = text.split(' ').skip_while(is_keyword).collect();
            let text = text.join(" ");
            let words = shlex::split(&text).unwrap_or_else(|| vec![text.clone()]);
            match &words[..] {
                [program, target] if program == "cd" => dir = change_dir(&dir, target),
                _ => commands.extend(Self::of_words(text, &dir, &words)),
            }
        }
        commands
    }

    fn of_words(text: String, dir: &str, words: &[String]) -> Vec<Self> {
        let Some((program, arguments)) = without_wrappers(words).split_first() else {
            return Vec::new();
        };
        let program = usual_name(program);
        if is_in("sh bash", program) {
            return match arguments {
                [option, script, ..] if option.starts_with('-') && option.ends_with('c') => {
                    Self::of_script(script, dir)
                }
                _ => Self::of_words(text, dir, without_options(arguments)),
            };
        }
        let mut command = Self {
            text,
            start_dir: dir.to_owned(),
            dir: dir.to_owned(),
            program: program.to_owned(),
            operands: Vec::new(),
            options: BTreeSet::new(),
        };
        let mut arguments = arguments.iter().peekable();
        while let Some(argument) = arguments.next() {
            let has_prefix = |prefix| argument.starts_with(prefix);
            let names_script =
                argument == "tests" && (program == "make" || is_in(NODE_MANAGERS, program));
            if is_in(NEUTRAL_OPTIONS, argument) {
                arguments.next_if(|value| !value.starts_with('-'));
            } else if argument == "-C" && is_in(CHANGES_FOLDER, program) {
                command.dir = change_dir(&command.dir, arguments.next().map_or("", String::as_str));
            } else if (is_in(NEUTRAL_ARGUMENTS, argument) && !names_script)
                || NEUTRAL_PREFIXES.split(' ').any(has_prefix)
            {
                continue;
            } else if argument.starts_with('-') {
                command.options.insert(argument.clone());
            } else {
                command.operands.push(argument.clone());
            }
        }
        if is_in(NODE_MANAGERS, program) {
            command.normalize_node_manager();
        } else if program == "ctest" {
            // Its folder is only the name that someone chose for the build.
            command.dir.clear();
        }
        vec![command]
    }

    /// Rewrites commands such as `yarn lint` to `npm run lint`, and `yarn` to `npm install`.
    fn normalize_node_manager(&mut self) {
        self.program = "npm".to_owned();
        if self.options.remove("-r") {
            self.options.insert("--recursive".to_owned());
        }
        match self.subcommand() {
            "" => self.operands.push("install".to_owned()),
            "run" => {}
            known if is_in(PLUMBING_SUBCOMMANDS, known) => {}
            _ => self.operands.insert(0, "run".to_owned()),
        }
    }

    /// Returns the first operand, or an empty string.
    pub fn subcommand(&self) -> &str {
        self.operands.first().map_or("", String::as_str)
    }

    /// Returns whether this command does at least what `other` does. If in doubt, it does not.
    pub fn includes(&self, other: &Self) -> bool {
        self.dir == other.dir
            && self.program == other.program
            && self.operands == other.operands
            && self.options.is_superset(&other.options)
    }

    pub fn does_nothing(&self) -> bool {
        is_in(NO_OPS, &self.program)
    }

    /// Returns whether the command only prepares a machine, installs dependencies or publishes.
    pub fn is_plumbing(&self) -> bool {
        // In `test -z "$(gofmt -l .)"` and `files=$(gofmt -l .)`, the inner command does the work.
        let is_assignment = |text: &str| text.contains('=') && !text.contains(' ');
        if let Some((before, inner)) = self.text.split_once("$(")
            && (is_in("test [ [[", &self.program) || is_assignment(before))
        {
            let inner = inner.split(['(', ')']).next().unwrap_or_default();
            return Self::of_script(inner, "").iter().all(Self::is_plumbing);
        }
        // `git diff --exit-code` checks that generated files are up to date.
        if self.options.contains("--exit-code") {
            return false;
        }
        let manages_packages = is_in(PACKAGE_MANAGERS, &self.program)
            && is_in(PLUMBING_SUBCOMMANDS, self.subcommand());
        let changes_build = |option: &String| option == "--build" || option.starts_with("-D");
        self.does_nothing()
            || manages_packages
            || is_in(PLUMBING, &self.program)
            || self.program.ends_with("()")
            || self.options.contains("--version")
            || self.operands == ["version"]
            || (self.program == "go" && self.operands == ["mod", "download"])
            || (self.program == "cmake" && !self.options.iter().any(changes_build))
    }

    pub fn is_node_install(&self) -> bool {
        self.program == "npm" && is_in("install i ci", self.subcommand())
    }

    /// Returns whether this is a JavaScript install that fails instead of updating the lock file.
    pub fn is_frozen_install(&self) -> bool {
        let is_frozen = |option: &String| is_in("--frozen-lockfile --immutable", option);
        self.is_node_install() && (self.subcommand() == "ci" || self.options.iter().any(is_frozen))
    }

    /// Returns the command as a person would type it in the repository's root.
    pub fn describe(&self) -> String {
        match self.start_dir.as_str() {
            "" => self.text.clone(),
            dir => format!("cd {dir} && {}", self.text),
        }
    }
}

/// Returns the folder that `cd target` reaches from `dir`.
fn change_dir(dir: &str, target: &str) -> String {
    let mut parts: Vec<&str> = Vec::new();
    for part in dir.split('/').chain(target.split('/')) {
        match part {
            "" | "." => {}
            "-" => parts.clear(),
            ".." => drop(parts.pop()),
            name => parts.push(name),
        }
    }
    parts.join("/")
}

/// Skips variable assignments, and programs that only start another program.
fn without_wrappers(mut words: &[String]) -> &[String] {
    while let [first, rest @ ..] = words {
        let program = usual_name(first);
        let is_assignment = first
            .split_once('=')
            .is_some_and(|(name, _)| name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_'));
        let starts_another = match rest.first().map_or("", String::as_str) {
            "-m" => program == "python",
            "run" => is_in(RUNNERS, program),
            "exec" => is_in(RUNNERS, program) || is_in(NODE_MANAGERS, program),
            _ => false,
        };
        words = if is_assignment || is_in(WRAPPERS, program) {
            without_options(rest)
        } else if starts_another {
            without_options(&rest[1..])
        } else {
            break;
        };
    }
    words
}

/// Skips the options at the start of `words`.
fn without_options(mut words: &[String]) -> &[String] {
    loop {
        words = match words {
            [option, _, rest @ ..] if is_in(WRAPPER_OPTIONS, option) => rest,
            [option, rest @ ..] if option.starts_with('-') => rest,
            _ => return words,
        };
    }
}

/// Returns the name by which a program is usually known, without its installation folder.
fn usual_name(program: &str) -> &str {
    let program = program.trim_start_matches("./").trim_end_matches(".exe");
    let name = match program.rsplit_once('/') {
        Some((folder, name)) if folder.ends_with("bin") || folder.ends_with("Scripts") => name,
        _ => program,
    };
    match name {
        "gradlew" => "gradle",
        "mvnw" => "mvn",
        "pip3" => "pip",
        "pre_commit" | "prek" => "pre-commit",
        _ if name.starts_with("python3") => "python",
        _ => name,
    }
}
