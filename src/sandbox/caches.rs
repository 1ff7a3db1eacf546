//! The folders outside a worktree that ordinary builds write: temporary folders, devices, and the
//! caches of build tools.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use super::environment::{Environment, join};
use crate::paths::children;

/// The system's temporary folders, as templates for [`Environment::paths`].
#[rustfmt::skip]
const TEMPORARY_FOLDERS: &[&str] = &[
    "$TMPDIR", "/tmp", "/var/tmp",
    #[cfg(target_os = "linux")] "/dev/shm",
    #[cfg(target_os = "macos")] "/private/var/folders",
];

/// The starts of the names of the devices in `/dev` that a command may write.
#[rustfmt::skip]
const DEVICES: &[&str] = &[
    "null", "zero", "full", "random", "urandom", "ptmx", "pts", "mqueue", "dri", "nvidia", "kfd",
    "dxg", "kvm",
];

/// A build tool or a toolchain manager, and the places that it writes.
struct Tool {
    /// Names that show that the tool may be used: a program on `PATH`, or a file in the worktree.
    /// Only then are its missing caches created. Without any name, they always are.
    signs: &'static [&'static str],
    /// Templates for the tool's folder. The first that gives a path applies.
    home: &'static [&'static str],
    /// The folders in `home` that are writable, where "" is all of it. Never list a folder that is
    /// on `PATH` or that holds settings.
    folders: &'static [&'static str],
    /// The files in `home` that are writable.
    files: &'static [&'static str],
}

const fn tool(
    signs: &'static [&'static str],
    home: &'static [&'static str],
    folders: &'static [&'static str],
) -> Tool {
    Tool {
        signs,
        home,
        folders,
        files: &[],
    }
}

const CARGO: &[&str] = &["cargo", "Cargo.toml"];
const GRADLE: &[&str] = &["gradle", "gradlew", "build.gradle", "build.gradle.kts"];
const PNPM: &[&str] = &["pnpm", "pnpm-lock.yaml"];
const MISE: &[&str] = &["mise"];
const DOTNET: &[&str] = &["dotnet"];
const WHOLE: &[&str] = &[""];

#[rustfmt::skip]
const TOOLS: &[Tool] = &[
    // Most tools use the system's cache folder: pip, uv, Poetry, pre-commit, Go, Corepack, Deno,
    // Playwright, ccache, sccache, Bazel, Zig and others.
    tool(&[], &["$XDG_CACHE_HOME"], WHOLE),
    #[cfg(target_os = "macos")]
    tool(&[], &["~/Library/Caches"], WHOLE),
    #[cfg(target_os = "macos")]
    tool(&["xcodebuild"], &["~/Library/Developer/Xcode"], &["DerivedData"]),
    // Without its lock files, Cargo would let two worktrees write the registry at once.
    Tool {
        files: &[".package-cache", ".package-cache-mutate"],
        ..tool(CARGO, &["$CARGO_HOME", "~/.cargo"], &["registry", "git"])
    },
    tool(&["rustup"], &["$RUSTUP_HOME", "~/.rustup"], &["toolchains", "downloads", "tmp", "update-hashes"]),
    tool(&["npm", "package.json"], &["$npm_config_cache", "$NPM_CONFIG_CACHE", "~/.npm"], WHOLE),
    tool(PNPM, &[
        "$PNPM_HOME",
        #[cfg(target_os = "macos")] "~/Library/pnpm",
        "$XDG_DATA_HOME/pnpm",
    ], &["store", ".tools", "package-manager-store"]),
    tool(PNPM, &["$XDG_STATE_HOME/pnpm"], WHOLE),
    tool(&["yarn", "yarn.lock"], &["$YARN_GLOBAL_FOLDER", "~/.yarn/berry"], WHOLE),
    tool(&[".yarnrc.yml"], &["$XDG_DATA_HOME/yarn/berry"], WHOLE),
    tool(&["bun", "bun.lock"], &["$BUN_INSTALL", "~/.bun"], &["install/cache"]),
    Tool {
        files: &["volta.lock"],
        ..tool(&["volta"], &["$VOLTA_HOME", "~/.volta"], &["tools/image", "tools/inventory", "tmp", "cache", "log"])
    },
    tool(&["uv", "uv.lock"], &["$UV_PYTHON_INSTALL_DIR", "$XDG_DATA_HOME/uv/python"], WHOLE),
    tool(&["Pipfile"], &["$WORKON_HOME", "$XDG_DATA_HOME/virtualenvs"], WHOLE),
    tool(&["hatch"], &["$HATCH_DATA_DIR", "$XDG_DATA_HOME/hatch"], WHOLE),
    tool(&["pdm"], &["$XDG_STATE_HOME/pdm"], WHOLE),
    tool(&["conda"], &["$CONDA_PKGS_DIRS", "~/.conda/pkgs"], WHOLE),
    tool(&["go", "go.mod"], &["$GOPATH", "~/go"], &["pkg"]),
    tool(&["mvn", "pom.xml"], &["~/.m2"], &["repository", "wrapper"]),
    tool(GRADLE, &["$GRADLE_USER_HOME", "~/.gradle"], &[
        "caches", "wrapper", "daemon", "native", "jdks", "workers", "notifications", ".tmp",
        "kotlin-profile", "build-scan-data", "android",
    ]),
    tool(&["sbt"], &["~/.sbt"], &["boot", "1.0/zinc", "1.0/server", "1.0/staging"]),
    Tool {
        files: &[".sbt.ivy.lock"],
        ..tool(&["sbt"], &["~/.ivy2"], &["cache"])
    },
    tool(DOTNET, &["$NUGET_PACKAGES", "~/.nuget/packages"], WHOLE),
    tool(DOTNET, &["$XDG_DATA_HOME/NuGet"], WHOLE),
    tool(&["Gemfile"], &["$BUNDLE_USER_CACHE", "~/.bundle/cache"], WHOLE),
    tool(&["composer.json"], &["$COMPOSER_HOME", "~/.composer"], &["cache"]),
    tool(&["mix.exs"], &["$HEX_HOME", "~/.hex"], &["packages"]),
    tool(&["pubspec.yaml"], &["$PUB_CACHE", "~/.pub-cache"], &["hosted", "hosted-hashes", "git", "_temp"]),
    tool(MISE, &["$MISE_DATA_DIR", "$XDG_DATA_HOME/mise"], &["installs", "downloads"]),
    tool(MISE, &["$MISE_STATE_DIR", "$XDG_STATE_HOME/mise"], &["tracked-configs"]),
    tool(&["just"], &["$XDG_RUNTIME_DIR/just"], WHOLE),
];

/// The variables that name a cache folder of their own.
#[rustfmt::skip]
const CACHE_VARIABLES: &[&str] = &[
    "PIP_CACHE_DIR", "UV_CACHE_DIR", "POETRY_CACHE_DIR", "PDM_CACHE_DIR", "PRE_COMMIT_HOME",
    "RUFF_CACHE_DIR", "MYPY_CACHE_DIR", "PYTHONPYCACHEPREFIX", "GOCACHE", "GOMODCACHE", "GOTMPDIR",
    "GOLANGCI_LINT_CACHE", "npm_config_store_dir", "pnpm_config_store_dir", "PNPM_CONFIG_STORE_DIR",
    "YARN_CACHE_FOLDER", "BUN_INSTALL_CACHE_DIR", "COREPACK_HOME", "DENO_DIR",
    "PLAYWRIGHT_BROWSERS_PATH", "CYPRESS_CACHE_FOLDER", "PUPPETEER_CACHE_DIR", "CCACHE_DIR",
    "SCCACHE_DIR", "COURSIER_CACHE", "COMPOSER_CACHE_DIR", "MISE_CACHE_DIR", "ZIG_GLOBAL_CACHE_DIR",
];

pub fn temporary_folders(environment: &Environment) -> Vec<PathBuf> {
    let paths = TEMPORARY_FOLDERS
        .iter()
        .flat_map(|it| environment.paths(it));
    paths.filter(|path| path.is_dir()).collect()
}

pub fn devices() -> impl Iterator<Item = PathBuf> {
    let is_allowed = |path: &PathBuf| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        name == "tty" || DEVICES.iter().any(|start| name.starts_with(start))
    };
    children(Path::new("/dev")).filter(is_allowed)
}

/// Returns the caches that a command in `dir` may write, among those that `is_wanted` accepts.
///
/// A missing cache is created here, since the command could not write its parent folder.
pub fn prepare(
    environment: &Environment,
    dir: &Path,
    is_wanted: impl Fn(&Path) -> bool,
) -> Vec<PathBuf> {
    let search_path = environment.paths("$PATH");
    let is_present = |name: &&str| {
        let mut folders = search_path.iter().map(PathBuf::as_path).chain([dir]);
        folders.any(|folder| folder.join(name).is_file())
    };
    let mut caches = Vec::new();
    let mut add = |path: PathBuf, create: &dyn Fn(&Path) -> bool| {
        if is_wanted(&path) && (path.exists() || create(&path)) {
            caches.push(path);
        }
    };
    for tool in TOOLS {
        let is_used =
            std::cell::LazyCell::new(|| tool.signs.is_empty() || tool.signs.iter().any(is_present));
        let mut candidates = tool.home.iter().map(|template| environment.paths(template));
        for home in candidates
            .find(|paths| !paths.is_empty())
            .unwrap_or_default()
        {
            for folder in tool.folders {
                add(join(&home, folder), &|path| {
                    *is_used && fs::create_dir_all(path).is_ok()
                });
            }
            for file in tool.files {
                add(home.join(file), &|path| {
                    *is_used && File::create_new(path).is_ok()
                });
            }
        }
    }
    for name in CACHE_VARIABLES {
        for folder in environment.paths(&format!("${name}")) {
            add(folder, &|path| fs::create_dir_all(path).is_ok());
        }
    }
    caches
}
