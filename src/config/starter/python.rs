//! uv and pip. Each worktree gets an environment of its own, or its checks would import another checkout's code.

use toml::{Table, Value};

use super::sources::Sources;
use super::stack::{Stack, Step};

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
/// The usual names of the extras and groups that hold what the tests need.
const FOR_TESTS: [&str; 4] = ["test", "tests", "testing", "dev"];
/// Signs that an install compiles the project's own code.
const COMPILERS: [&str; 7] = [
    "maturin",
    "scikit-build",
    "mesonpy",
    "cython",
    "setuptools-rust",
    "ext_modules",
    "ext-modules",
];
const SYSTEM_PYTHON: &str = if cfg!(windows) { "python" } else { "python3" };
const OWN_PYTHON: &str = if cfg!(windows) {
    ".venv/Scripts/python.exe"
} else {
    ".venv/bin/python"
};

pub fn detect(sources: &Sources) -> Option<Stack> {
    let pyproject = Value::Table(sources.read(PYPROJECT).parse::<Table>().unwrap_or_default());
    let manifests = MANIFESTS
        .map(|path| sources.read(path))
        .concat()
        .to_lowercase();
    let compiles = COMPILERS.iter().any(|sign| manifests.contains(sign));
    let project = Project {
        sources,
        tests: Tests::find(sources, &manifests),
        pyproject,
        compiles,
    };
    if sources.has("uv.lock") || project.has(&["tool", "uv"]) {
        Some(project.uv())
    } else {
        project.pip()
    }
}

struct Project<'a> {
    sources: &'a Sources<'a>,
    pyproject: Value,
    tests: Option<Tests<'a>>,
    compiles: bool,
}

impl Project<'_> {
    fn get(&self, keys: &[&str]) -> Option<&Value> {
        keys.iter()
            .try_fold(&self.pyproject, |table, key| table.get(key))
    }

    fn has(&self, keys: &[&str]) -> bool {
        self.get(keys).is_some()
    }

    fn extras(&self) -> Vec<&'static str> {
        let older = self.sources.read("setup.py") + &self.sources.read("setup.cfg");
        let older = older
            .split_once("extras_require")
            .map(|(_, rest)| rest.replace('"', "'").replace(' ', ""));
        let is_in_older = |name: &str| {
            older.as_ref().is_some_and(|it| {
                it.contains(&format!("'{name}':")) || it.contains(&format!("\n{name}="))
            })
        };
        let is_declared = |name: &&str| {
            self.has(&["project", "optional-dependencies", name]) || is_in_older(name)
        };
        FOR_TESTS.into_iter().filter(is_declared).collect()
    }

    fn inputs(&self, files: &[&str]) -> Vec<String> {
        if self.compiles {
            Vec::new()
        } else {
            self.sources.all_of(files)
        }
    }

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
        let groups = FOR_TESTS
            .into_iter()
            .filter(|name| *name != "dev" && self.has(&["dependency-groups", name]));
        sync.extend(groups.flat_map(|group| ["--group", group]));
        // uv rebuilds an editable package only when its manifest changes.
        let name = self
            .get(&["project", "name"])
            .and_then(Value::as_str)
            .filter(|_| self.compiles);
        sync.extend(
            name.into_iter()
                .flat_map(|name| ["--reinstall-package", name]),
        );

        let is_declared = [PYPROJECT, "uv.lock"]
            .iter()
            .any(|path| self.sources.read(path).contains("\"pytest"));
        let python: &[&str] = match self.tests {
            Some(Tests::Pytest) if !is_declared => &["uv", "run", "--with", "pytest", "python"],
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

    fn pip(&self) -> Option<Stack> {
        let requirements = self.sources.all_of(&REQUIREMENTS);
        let mut wanted: Vec<String> = requirements
            .into_iter()
            .flat_map(|path| ["-r".to_owned(), path])
            .collect();
        if self.has(&["project"]) || self.has(&["build-system"]) || self.sources.has("setup.py") {
            let extras = self.extras().join(",");
            wanted.extend([
                "-e".to_owned(),
                if extras.is_empty() {
                    ".".to_owned()
                } else {
                    format!(".[{extras}]")
                },
            ]);
        }
        if wanted.is_empty() {
            return None;
        }
        // Older versions of pip cannot install a group by its name.
        let groups = FOR_TESTS
            .iter()
            .filter_map(|name| self.get(&["dependency-groups", name])?.as_array());
        wanted.extend(
            groups
                .flatten()
                .filter_map(Value::as_str)
                .map(str::to_owned),
        );
        wanted.extend(matches!(self.tests, Some(Tests::Pytest)).then(|| "pytest".to_owned()));

        // One list of requirements often includes another.
        let is_list = |path: &&String| {
            let top = path.split('/').next().unwrap_or_default();
            path.ends_with(".txt")
                && (top.contains("requirements") || top.starts_with("constraints"))
        };
        let lists = self
            .sources
            .files
            .iter()
            .filter(is_list)
            .map(String::as_str);
        let files: Vec<&str> = MANIFESTS.into_iter().chain(lists).collect();
        let venv = Step::new("venv", [SYSTEM_PYTHON, "-m", "venv", ".venv"])
            .with_inputs(self.inputs(&files));
        let pip = [OWN_PYTHON, "-m", "pip", "install"]
            .map(str::to_owned)
            .into_iter()
            .chain(wanted);
        let setup = vec![
            venv,
            Step::new("install", pip).with_inputs(self.inputs(&files)),
        ];
        let checks = self
            .tests
            .iter()
            .map(|tests| tests.step(&[OWN_PYTHON]))
            .collect();
        Some(Stack {
            tool: "pip",
            setup,
            checks,
            cache: &[],
        })
    }
}

enum Tests<'a> {
    Pytest,
    /// With the folder that holds them.
    Unittest(&'a str),
}

impl<'a> Tests<'a> {
    /// pytest runs every kind, so unittest is chosen only where it is sure to find them all.
    fn find(sources: &'a Sources, manifests: &str) -> Option<Self> {
        let split = |path: &'a String| path.rsplit_once('/').unwrap_or((".", path));
        let is_test = |name: &str| {
            (name.starts_with("test") && name.ends_with(".py")) || name.ends_with("_test.py")
        };
        let tests: Vec<&String> = sources
            .files
            .iter()
            .filter(|path| is_test(split(path).1))
            .collect();
        let names_pytest = manifests.contains("pytest")
            || sources.first_of(&["pytest.ini", "conftest.py"]).is_some()
            || REQUIREMENTS
                .iter()
                .any(|path| sources.read(path).contains("pytest"));
        if names_pytest {
            return Some(Self::Pytest);
        }
        let folder = split(tests.first()?).0;
        let is_plain = |path: &&'a String| {
            let (parent, name) = split(path);
            parent == folder && name.starts_with("test") && sources.read(path).contains("TestCase")
        };
        Some(if tests.iter().all(is_plain) {
            Self::Unittest(folder)
        } else {
            Self::Pytest
        })
    }

    fn step(&self, python: &[&str]) -> Step {
        let arguments: &[&str] = match self {
            Self::Pytest => &["-m", "pytest"],
            Self::Unittest(folder) => &["-m", "unittest", "discover", "-s", folder],
        };
        Step::new("test", [python, arguments].concat())
    }
}
