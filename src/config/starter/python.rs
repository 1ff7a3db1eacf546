//! Detects Python projects, and chooses their install and test commands for uv or pip.
//!
//! Each worktree gets its own virtual environment. With a shared one, its checks would import the
//! code of another checkout.

use toml::{Table, Value};

use super::detector::{ProjectFiles, Stack, Step};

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

/// Returns the commands for a Python project: with uv if the project uses it, and otherwise with
/// pip.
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
    if sources.has("uv.lock") || project.has(&["tool", "uv"]) {
        Some(project.uv())
    } else {
        project.pip()
    }
}

/// What is known about a Python project.
struct Project<'a> {
    sources: &'a ProjectFiles<'a>,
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
            self.has(&["project", "optional-dependencies", name]) || is_in_setup_files(name)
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
            Some(TestFramework::Pytest) if !declares_pytest => {
                &["uv", "run", "--with", "pytest", "python"]
            }
            _ => &["uv", "run", "python"],
        };
        let setup =
            vec![Step::new("install", sync).with_inputs(self.inputs(&[PYPROJECT, "uv.lock"]))];
        Stack {
            tool: "uv",
            setup,
            checks: self.tests.iter().map(|tests| tests.step(python)).collect(),
            cache: &[],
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
        install_args
            .extend(matches!(self.tests, Some(TestFramework::Pytest)).then(|| "pytest".to_owned()));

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
            checks,
            cache: &[],
        })
    }
}

/// The test framework that runs a project's tests.
enum TestFramework<'a> {
    Pytest,
    /// `unittest`, with the folder that contains the tests.
    Unittest(&'a str),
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
        if mentions_pytest {
            return Some(Self::Pytest);
        }
        let folder = split(tests.first()?).0;
        let unittest_finds = |path: &&'a String| {
            let (parent, name) = split(path);
            parent == folder && name.starts_with("test") && sources.read(path).contains("TestCase")
        };
        Some(if tests.iter().all(unittest_finds) {
            Self::Unittest(folder)
        } else {
            Self::Pytest
        })
    }

    /// Returns the check that runs the tests. `python` is the command that starts the interpreter.
    fn step(&self, python: &[&str]) -> Step {
        let arguments: &[&str] = match self {
            Self::Pytest => &["-m", "pytest"],
            Self::Unittest(folder) => &["-m", "unittest", "discover", "-s", folder],
        };
        Step::new("test", [python, arguments].concat())
    }
}
