//! Detects Python projects, and chooses their install and test commands for uv, Poetry or pip.
//!
//! Each worktree gets its own virtual environment. With a shared one, its checks would import the
//! code of another checkout.

use toml::{Table, Value};

use super::ci::ci_files;
use super::detector::{Stack, Step, allow};
use super::files::ProjectFiles;

const PYPROJECT: &str = "pyproject.toml";
const MANIFESTS: [&str; 3] = [PYPROJECT, "setup.py", "setup.cfg"];
const REQUIREMENTS: [&str; 7] = [
    "requirements.txt",
    "requirements-dev.txt",
    "requirements_dev.txt",
    "dev-requirements.txt",
    "requirements-test.txt",
    "test-requirements.txt",
    "requirements/dev.txt",
];
/// The usual names of the extras and dependency groups that contain the test dependencies.
const TEST_GROUP_NAMES: [&str; 4] = ["test", "tests", "testing", "dev"];
/// Strings in a manifest which show that an install compiles the project's own code.
const NATIVE_BUILD_MARKERS: [&str; 7] = [
    "maturin",
    "scikit-build",
    "mesonpy",
    "cython",
    "setuptools-rust",
    "ext_modules",
    "ext-modules",
];
const SYSTEM_PYTHON: &str = if cfg!(windows) { "python" } else { "python3" };
/// The interpreter in the worktree's virtual environment.
const VENV_PYTHON: &str = if cfg!(windows) {
    ".venv/Scripts/python.exe"
} else {
    ".venv/bin/python"
};
/// The folder with the programs of the worktree's virtual environment.
const VENV_PATH: &[&str] = if cfg!(windows) {
    &[".venv/Scripts"]
} else {
    &[".venv/bin"]
};
/// Runs pytest, but succeeds if it finds no tests, which it reports with exit status 5.
const PYTEST_ALLOWING_NO_TESTS: &str =
    "import pytest; status = pytest.main(); raise SystemExit(0 if status == 5 else status)";

/// Returns the commands for a Python project. The tool comes from the lock file, or else from
/// `pyproject.toml`, and defaults to pip.
pub fn detect(sources: &ProjectFiles) -> Option<Stack> {
    let pyproject = Value::Table(sources.read(PYPROJECT).parse::<Table>().unwrap_or_default());
    let manifests = MANIFESTS
        .map(|path| sources.read(path))
        .concat()
        .to_lowercase();
    let compiles = NATIVE_BUILD_MARKERS
        .iter()
        .any(|marker| manifests.contains(marker));
    let project = Project {
        sources,
        tests: TestFramework::find(sources, &manifests),
        pyproject,
        compiles,
    };
    match sources.first_of(&["uv.lock", "poetry.lock"]) {
        Some("uv.lock") => Some(project.uv()),
        Some(_) => Some(project.poetry()),
        None if project.has(&["tool", "uv"]) => Some(project.uv()),
        None if project.has(&["tool", "poetry"]) => Some(project.poetry()),
        None => project.pip(),
    }
}

/// What is known about a Python project.
struct Project<'a> {
    sources: &'a ProjectFiles,
    /// The parsed `pyproject.toml`, which is an empty table if the file is missing or invalid.
    pyproject: Value,
    /// How to run the tests, or `None` if no tests were found.
    tests: Option<TestFramework<'a>>,
    /// Whether installing the project compiles native code.
    compiles: bool,
}

impl Project<'_> {
    /// Returns the value at the key path `keys` in `pyproject.toml`.
    fn get(&self, keys: &[&str]) -> Option<&Value> {
        keys.iter()
            .try_fold(&self.pyproject, |table, key| table.get(key))
    }

    fn has(&self, keys: &[&str]) -> bool {
        self.get(keys).is_some()
    }

    /// Returns the test extras that the project declares in `pyproject.toml`, `setup.py` or
    /// `setup.cfg`.
    fn extras(&self) -> Vec<&'static str> {
        let setup_files = self.sources.read("setup.py") + &self.sources.read("setup.cfg");
        let extras_require = setup_files
            .split_once("extras_require")
            .map(|(_, rest)| rest.replace('"', "'").replace(' ', ""));
        let is_in_setup_files = |name: &str| {
            extras_require.as_ref().is_some_and(|text| {
                text.contains(&format!("'{name}':")) || text.contains(&format!("\n{name}="))
            })
        };
        let is_declared = |name: &&str| {
            self.has(&["project", "optional-dependencies", name])
                || self.has(&["tool", "poetry", "extras", name])
                || is_in_setup_files(name)
        };
        TEST_GROUP_NAMES.into_iter().filter(is_declared).collect()
    }

    /// Returns the `inputs` of an install step, which are those of `files` that exist. An install
    /// that compiles code depends on all source files, so it gets no `inputs`.
    fn inputs(&self, files: &[&str]) -> Vec<String> {
        if self.compiles {
            Vec::new()
        } else {
            self.sources.all_of(files)
        }
    }

    /// Returns the formatter, if the project both uses it and installs it. `installed` is the text
    /// that lists the installed packages, and `python` is the command that starts the interpreter.
    fn formatter(&self, installed: &str, python: &[&str]) -> Vec<Step> {
        let ci_files = ci_files(self.sources).into_iter();
        let ci: String = ci_files.map(|path| self.sources.read(path)).collect();
        let mut words = installed.split(|c: char| !c.is_alphanumeric() && c != '-');
        let uses_ruff = self.has(&["tool", "ruff", "format"])
            || ci.contains("ruff-format")
            || ci.contains("ruff format");
        let uses_black = self.has(&["tool", "black"]) || ci.contains("black");
        let command: &[&str] = if uses_ruff && words.clone().any(|word| word == "ruff") {
            &["-m", "ruff", "format"]
        } else if uses_black && words.any(|word| word == "black") {
            &["-m", "black", "."]
        } else {
            return Vec::new();
        };
        vec![Step::new("format", [python, command].concat())]
    }

    /// Returns the commands for a project that uses Poetry.
    fn poetry(&self) -> Stack {
        let lock = self.sources.read("poetry.lock");
        let inputs = self.inputs(&[PYPROJECT, "poetry.lock"]);
        // Poetry uses an existing `.venv` instead of creating an environment outside the worktree.
        let mut setup = vec![Step::new("venv", [SYSTEM_PYTHON, "-m", "venv", ".venv"])];
        // `poetry install` refuses an outdated lock file. Poetry 2 can update one and keep the
        // locked versions, but Poetry 1 would upgrade them all.
        if lock.contains("@generated by Poetry 2") {
            setup.push(Step::new("lock", ["poetry", "lock"]));
        }
        let mut install = vec!["poetry", "install"];
        for extra in self.extras() {
            install.extend(["--extras", extra]);
        }
        for group in TEST_GROUP_NAMES {
            if self.has(&["tool", "poetry", "group", group, "optional"]) {
                install.extend(["--with", group]);
            }
        }
        setup.push(Step::new("install", install));
        let python = ["poetry", "run", "python"];
        Stack {
            tool: "Poetry",
            setup: setup
                .into_iter()
                .map(|step| step.with_inputs(inputs.clone()))
                .collect(),
            format: self.formatter(&locked_packages(&lock), &python),
            checks: self.tests.iter().map(|tests| tests.step(&python)).collect(),
            path: VENV_PATH,
            allow: allow("poetry", &["add", "remove", "lock", "install"]),
            ..Stack::default()
        }
    }

    /// Returns the commands for a project that uses uv.
    fn uv(&self) -> Stack {
        let mut sync = vec!["uv", "sync"];
        sync.extend(
            self.has(&["tool", "uv", "workspace"])
                .then_some("--all-packages"),
        );
        sync.extend(
            self.extras()
                .into_iter()
                .flat_map(|extra| ["--extra", extra]),
        );
        let groups = TEST_GROUP_NAMES
            .into_iter()
            .filter(|name| *name != "dev" && self.has(&["dependency-groups", name]));
        sync.extend(groups.flat_map(|group| ["--group", group]));
        // uv rebuilds an editable package only when its manifest changes, so a package with
        // compiled code must be reinstalled explicitly.
        let name = self
            .get(&["project", "name"])
            .and_then(Value::as_str)
            .filter(|_| self.compiles);
        sync.extend(
            name.into_iter()
                .flat_map(|name| ["--reinstall-package", name]),
        );

        let declares_pytest = [PYPROJECT, "uv.lock"]
            .iter()
            .any(|path| self.sources.read(path).contains("\"pytest"));
        let python: &[&str] = match self.tests {
            Some(TestFramework::Pytest | TestFramework::PytestWithoutTests) if !declares_pytest => {
                &["uv", "run", "--with", "pytest", "python"]
            }
            _ => &["uv", "run", "python"],
        };
        let setup =
            vec![Step::new("install", sync).with_inputs(self.inputs(&[PYPROJECT, "uv.lock"]))];
        Stack {
            tool: "uv",
            setup,
            format: self.formatter(
                &locked_packages(&self.sources.read("uv.lock")),
                &["uv", "run", "python"],
            ),
            checks: self.tests.iter().map(|tests| tests.step(python)).collect(),
            path: VENV_PATH,
            allow: allow("uv", &["add", "remove", "lock", "sync"]),
            ..Stack::default()
        }
    }

    /// Returns the commands that create a virtual environment and install the project with pip, or
    /// `None` if there is nothing to install.
    fn pip(&self) -> Option<Stack> {
        let requirements = self.sources.all_of(&REQUIREMENTS);
        let mut install_args: Vec<String> = requirements
            .into_iter()
            .flat_map(|path| ["-r".to_owned(), path])
            .collect();
        if self.has(&["project"]) || self.has(&["build-system"]) || self.sources.has("setup.py") {
            let extras = self.extras().join(",");
            install_args.extend([
                "-e".to_owned(),
                if extras.is_empty() {
                    ".".to_owned()
                } else {
                    format!(".[{extras}]")
                },
            ]);
        }
        if install_args.is_empty() {
            return None;
        }
        // List each group's packages, because older versions of pip cannot install a group by name.
        let groups = TEST_GROUP_NAMES
            .iter()
            .filter_map(|name| self.get(&["dependency-groups", name])?.as_array());
        install_args.extend(
            groups
                .flatten()
                .filter_map(Value::as_str)
                .map(str::to_owned),
        );
        let uses_pytest = matches!(
            self.tests,
            Some(TestFramework::Pytest | TestFramework::PytestWithoutTests)
        );
        install_args.extend(uses_pytest.then(|| "pytest".to_owned()));
        let extras = self.extras().into_iter();
        let extras =
            extras.filter_map(|name| self.get(&["project", "optional-dependencies", name]));
        let installed: Vec<String> = extras
            .map(Value::to_string)
            .chain(REQUIREMENTS.map(|path| self.sources.read(path)))
            .chain(install_args.clone())
            .collect();

        // Every requirements or constraints file is an input, because one often includes another.
        let is_requirements_file = |path: &&String| {
            let top = path.split('/').next().unwrap_or_default();
            path.ends_with(".txt")
                && (top.contains("requirements") || top.starts_with("constraints"))
        };
        let requirements_files = self
            .sources
            .files
            .iter()
            .filter(is_requirements_file)
            .map(String::as_str);
        let files: Vec<&str> = MANIFESTS.into_iter().chain(requirements_files).collect();
        let venv = Step::new("venv", [SYSTEM_PYTHON, "-m", "venv", ".venv"])
            .with_inputs(self.inputs(&files));
        let pip = [VENV_PYTHON, "-m", "pip", "install"]
            .map(str::to_owned)
            .into_iter()
            .chain(install_args);
        let setup = vec![
            venv,
            Step::new("install", pip).with_inputs(self.inputs(&files)),
        ];
        let checks = self
            .tests
            .iter()
            .map(|tests| tests.step(&[VENV_PYTHON]))
            .collect();
        Some(Stack {
            tool: "pip",
            setup,
            format: self.formatter(&installed.join("\n"), &[VENV_PYTHON]),
            checks,
            path: VENV_PATH,
            allow: allow(VENV_PYTHON, &["-m pip install"]),
            ..Stack::default()
        })
    }
}

/// Returns the lines of a lock file that name its packages.
fn locked_packages(lock: &str) -> String {
    let names = lock.lines().filter(|line| line.starts_with("name = "));
    names.collect()
}

/// The test framework that runs a project's tests.
enum TestFramework<'a> {
    Pytest,
    /// pytest in a project that has no tests yet.
    PytestWithoutTests,
    Django,
    Unittest {
        /// The folder that contains the tests.
        folder: &'a str,
        /// The folder above the outermost package that contains `folder`, if it is in a package.
        import_root: Option<&'a str>,
    },
}

impl<'a> TestFramework<'a> {
    /// Chooses the test framework, or returns `None` if the project has no tests. pytest can also
    /// run `unittest` tests, so `unittest` is chosen only if it is certain to find them all.
    fn find(sources: &'a ProjectFiles, manifests: &str) -> Option<Self> {
        let split = |path: &'a String| path.rsplit_once('/').unwrap_or((".", path));
        let is_test = |name: &str| {
            (name.starts_with("test") && name.ends_with(".py")) || name.ends_with("_test.py")
        };
        let tests: Vec<&String> = sources
            .files
            .iter()
            .filter(|path| is_test(split(path).1))
            .collect();
        let mentions_pytest = manifests.contains("pytest")
            || sources.first_of(&["pytest.ini", "conftest.py"]).is_some()
            || REQUIREMENTS
                .iter()
                .any(|path| sources.read(path).contains("pytest"));
        if mentions_pytest && tests.is_empty() {
            return Some(Self::PytestWithoutTests);
        } else if mentions_pytest {
            return Some(Self::Pytest);
        } else if sources.has("manage.py") {
            return Some(Self::Django);
        }
        let folder = split(tests.first()?).0;
        let unittest_finds = |path: &&'a String| {
            let (parent, name) = split(path);
            parent == folder && name.starts_with("test") && sources.read(path).contains("TestCase")
        };
        if !tests.iter().all(unittest_finds) {
            return Some(Self::Pytest);
        }
        let mut root = folder;
        while sources.has(&format!("{root}/__init__.py")) {
            root = root.rsplit_once('/').map_or(".", |(parent, _)| parent);
        }
        Some(Self::Unittest {
            folder,
            import_root: Some(root).filter(|root| *root != folder),
        })
    }

    /// Returns the check that runs the tests. `python` is the command that starts the interpreter.
    fn step(&self, python: &[&str]) -> Step {
        let mut run = python.to_vec();
        match self {
            Self::Pytest => run.extend(["-m", "pytest"]),
            Self::PytestWithoutTests => run.extend(["-c", PYTEST_ALLOWING_NO_TESTS]),
            Self::Django => run.extend(["manage.py", "test"]),
            Self::Unittest {
                folder,
                import_root,
            } => {
                run.extend(["-m", "unittest", "discover", "-s", folder]);
                // Without `-t`, relative imports in the tests fail.
                run.extend(import_root.iter().flat_map(|root| ["-t", root]));
            }
        }
        Step::new("test", run)
    }
}
