//! Tests of the policy as data. `tests/it/sandbox` tests what the system makes of it.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use proptest::prelude::*;

use super::environment::Environment;
use super::policy::Permission::{Hidden, Read, Write};
use super::policy::{FileRules, Permission, cover};
use super::*;
use crate::paths::resolve;

/// A home folder with a project in it. It is outside the temporary folders, which have no rules.
struct Home {
    path: PathBuf,
    places: Places,
    config: SandboxConfig,
    variables: Vec<(String, String)>,
    _folder: tempfile::TempDir,
}

impl Home {
    fn new() -> Self {
        let temporary = caches::temporary_folders(&Environment::inherited());
        let is_usable = |path: &PathBuf| {
            !temporary
                .iter()
                .any(|it| resolve(path).starts_with(resolve(it)))
        };
        let binary_folder = std::env::current_exe()
            .unwrap()
            .parent()
            .map(Path::to_owned);
        let parent = binary_folder
            .into_iter()
            .chain(std::env::home_dir())
            .find(is_usable);
        let folder = tempfile::tempdir_in(parent.unwrap()).unwrap();
        let path = resolve(folder.path());
        let home = Self {
            places: Places {
                checkout: path.join("repo"),
                git_dir: path.join("repo/.git"),
                worktrees: path.join("trees"),
                ..Places::default()
            },
            config: SandboxConfig::default(),
            variables: vec![("HOME".into(), path.to_string_lossy().into())],
            path,
            _folder: folder,
        };
        home.create(&["repo/.git/HEAD", "trees/one/file", "trees/two/file"]);
        home
    }

    fn create(&self, files: &[&str]) {
        for file in files.iter().map(|file| self.path.join(file)) {
            fs::create_dir_all(file.parent().unwrap()).unwrap();
            fs::write(file, "").unwrap();
        }
    }

    /// Sets a variable to a path in the home folder.
    fn set(&mut self, name: &str, path: &str) {
        let value = self.path.join(path).to_string_lossy().into_owned();
        self.variables.push((name.into(), value));
    }

    fn policy(&self, status: Status, dir: &Path, access: Access) -> Policy {
        let environment = Environment::default().with(&self.variables);
        Sandbox::with(status, &self.config, self.places.clone(), environment).policy(
            dir,
            access,
            &[],
        )
    }

    fn rules(&self, access: Access) -> FileRules {
        let worktree = self.places.worktrees.join("one");
        self.policy(Status::Confining, &worktree, access)
            .files
            .unwrap()
    }

    #[track_caller]
    fn assert(&self, rules: &FileRules, permission: Permission, paths: &str) {
        for path in paths.split_whitespace() {
            assert_eq!(
                rules.permission(&self.path.join(path)),
                permission,
                "{path}"
            );
        }
    }
}

#[test]
fn each_kind_of_command_may_write_only_its_own_folders() {
    let home = Home::new();
    for (access, writable, readable) in [
        (Access::Worktree, "trees/one/a", "repo/.git/a"),
        (Access::WorktreeAndGit, "trees/one/a repo/.git/a", ""),
    ] {
        let rules = home.rules(access);
        home.assert(
            &rules,
            Write,
            &format!("{writable} /tmp/a /dev/null .cache/a"),
        );
        home.assert(
            &rules,
            Read,
            &format!("{readable} a repo/a trees/a trees/two/a /usr/a"),
        );
    }
    let in_checkout = home.policy(Status::Confining, &home.places.checkout, Access::Worktree);
    home.assert(&in_checkout.files.unwrap(), Read, "repo/a");
}

#[test]
fn the_mode_decides_whether_files_and_variables_are_confined() {
    let home = Home::new();
    let unavailable = Status::Unavailable {
        reason: "too old".into(),
    };
    for (status, expected) in [
        (Status::Confining, (true, true, true, false)),
        (Status::External, (false, true, true, false)),
        (unavailable, (false, true, false, true)),
        (Status::Off, (false, false, false, true)),
    ] {
        let policy = home.policy(
            status.clone(),
            &home.path.join("trees/one"),
            Access::Worktree,
        );
        let actual = (
            policy.files.is_some(),
            policy.variables.withholds_secrets,
            status.agents_may_run_anything(),
            status.notice().is_some(),
        );
        assert_eq!(actual, expected, "{status:?}");
    }
}

#[test]
fn credentials_are_hidden_wherever_variables_and_links_put_them() {
    let mut home = Home::new();
    home.create(&[
        "dotfiles/aws/keys",
        "dotfiles/id",
        "dotfiles/vimrc",
        ".ssh/config",
    ]);
    symlink("dotfiles/aws", home.path.join(".aws")).unwrap();
    symlink("../dotfiles/id", home.path.join(".ssh/id")).unwrap();
    symlink("/dev/null", home.path.join(".ssh/known_hosts")).unwrap();
    symlink("..", home.path.join(".ssh/home")).unwrap();
    home.set("XDG_CONFIG_HOME", "settings");
    home.set("GNUPGHOME", "keys");
    let rules = home.rules(Access::Worktree);
    let hidden = ".ssh/config dotfiles/id dotfiles/aws/keys keys/a .gnupg/a settings/gh/hosts.yml \
                  .config/gh/hosts.yml .netrc .git-credentials .claude.json .codex/auth.json";
    home.assert(&rules, Hidden, hidden);
    home.assert(
        &rules,
        Read,
        "dotfiles/vimrc .npmrc .cargo/config.toml settings/git/config",
    );
    home.assert(&rules, Write, "/dev/null");
}

#[test]
fn env_files_are_hidden_at_any_depth_of_the_users_checkout_only() {
    let mut home = Home::new();
    home.places.worktrees = home.path.join("repo/trees");
    let hidden = "repo/.env repo/.envrc repo/apps/web/.env.local repo/.envs/db";
    let visible = "repo/py/.env/pyvenv.cfg repo/node_modules/a/.env repo/environment";
    home.create(
        &hidden
            .split(' ')
            .chain(visible.split(' '))
            .collect::<Vec<_>>(),
    );
    home.create(&["repo/trees/one/.env"]);
    let rules = home.rules(Access::Worktree);
    home.assert(&rules, Hidden, hidden);
    home.assert(&rules, Read, visible);
    home.assert(&rules, Write, "repo/trees/one/.env");
}

#[test]
fn caches_are_created_for_the_tools_in_use_and_exclude_programs_and_settings() {
    let mut home = Home::new();
    home.create(&["bin/cargo", "trees/one/go.mod", "trees/one/gradlew"]);
    home.set("PATH", "bin");
    home.set("CARGO_HOME", "rust");
    home.set("UV_CACHE_DIR", "fast/uv");
    let rules = home.rules(Access::Worktree);
    let caches = "rust/registry rust/.package-cache go/pkg .gradle/caches fast/uv .cache";
    home.assert(&rules, Write, caches);
    assert!(
        caches
            .split(' ')
            .all(|cache| home.path.join(cache).exists())
    );
    let others =
        "rust/bin/a rust/config.toml go/bin/a .gradle/init.d/a .gradle/gradle.properties fast/a";
    home.assert(&rules, Read, others);
    assert!(!home.path.join(".m2").exists() && !home.path.join(".cargo").exists());
}

#[test]
fn a_cache_never_opens_the_project_the_database_or_the_home_folder() {
    let mut home = Home::new();
    home.create(&[
        ".cache/repo/.git/HEAD",
        ".cache/data/db",
        ".cache/pip/a",
        "notes",
    ]);
    home.places.checkout = home.path.join(".cache/repo");
    home.places.git_dir = home.path.join(".cache/repo/.git");
    home.places.private = vec![home.path.join(".cache/data/db")];
    home.set("GOCACHE", "");
    home.set("npm_config_cache", ".ssh/npm");
    let rules = home.rules(Access::Worktree);
    home.assert(&rules, Write, ".cache/pip/b");
    home.assert(&rules, Read, ".cache/repo/a notes");
    home.assert(&rules, Hidden, ".cache/data/db .ssh/npm/a");
    assert!(
        rules
            .paths(Write)
            .all(|path| !home.path.join(".cache/data/db").starts_with(path))
    );
}

#[test]
fn a_project_inside_a_hidden_folder_stays_usable() {
    let mut home = Home::new();
    home.config.hide = vec!["~/repo".into(), "~/trees".into()];
    let rules = home.rules(Access::Worktree);
    home.assert(&rules, Write, "trees/one/file");
    home.assert(&rules, Read, "repo/.git/HEAD");
    home.assert(&rules, Hidden, "repo/a trees/two/file");
}

#[test]
fn the_configuration_grants_and_hides_more_and_the_longer_path_wins() {
    let mut home = Home::new();
    home.create(&[".aws/config", ".npm/a", "dotfiles/ssh/id"]);
    symlink("dotfiles/ssh", home.path.join(".ssh")).unwrap();
    home.config.write = ["~/new", "~/.aws", "~/private/out", "~/both", "build"]
        .map(String::from)
        .into();
    home.config.hide = ["~/private", "~/.npm", "~/both", "/tmp/a"]
        .map(String::from)
        .into();
    let rules = home.rules(Access::Worktree);
    home.assert(
        &rules,
        Write,
        "new/a .aws/config private/out/a repo/build/a /tmp/a",
    );
    home.assert(&rules, Hidden, "private/a .npm/a both/a");
    assert!(home.path.join("new").is_dir());

    home.config.write = vec!["~".into()];
    home.assert(&home.rules(Access::Worktree), Hidden, ".ssh/id .aws/config");
}

#[test]
fn each_worktree_has_its_own_daemons_and_keeps_the_users_options() {
    let mut home = Home::new();
    home.variables.push(("GRADLE_OPTS".into(), "-Xmx1g".into()));
    let set = |name| {
        home.policy(Status::Confining, &home.path.join(name), Access::Worktree)
            .variables
            .set
    };
    let one = set("trees/one");
    assert!(one["GRADLE_OPTS"].starts_with("-Xmx1g -Dorg.gradle.daemon=false"));
    assert_ne!(
        one["SCCACHE_SERVER_UDS"],
        set("trees/two")["SCCACHE_SERVER_UDS"]
    );
}

#[test]
fn a_denied_path_is_found_in_the_output_of_common_tools() {
    let mut files = FileRules::default();
    files.set(Path::new("/u/.ssh"), Hidden);
    files.set(Path::new("/u/tree"), Write);
    let policy = Policy {
        files: Some(files),
        variables: Default::default(),
    };
    let explain = |output| explain::failure(&policy, output).unwrap_or_default();
    for (output, expected) in [
        (
            "touch: cannot touch '/u/my dir/a': Permission denied",
            "writing /u/my dir/a.",
        ),
        (
            "/bin/sh: 1: cannot create /u/a: Permission denied",
            "writing /u/a.",
        ),
        (
            "cat: /u/.ssh/id: Operation not permitted",
            "reading /u/.ssh/id.",
        ),
        (
            "mkdir: cannot create directory ‘/u/a’: Permission denied",
            "writing /u/a.",
        ),
        (
            "Error: EACCES: permission denied, mkdir '/u/a'",
            "writing /u/a.",
        ),
        (
            "error: failed to open `/u/a`\n\nCaused by:\n  Permission denied (os error 13)",
            "writing /u/a.",
        ),
        ("java.nio.file.AccessDeniedException: /u/a", "writing /u/a."),
        (
            "touch: cannot touch '../a': Permission denied",
            "writing outside the worktree",
        ),
    ] {
        let text = explain(output);
        assert!(
            text.contains(expected) && text.contains("[sandbox] write"),
            "{output}: {text}"
        );
    }
    assert_eq!(explain("sh: /u/tree/run.sh: Permission denied"), "");
    assert_eq!(explain("/u/a: 2 tests failed"), "");
}

#[test]
fn the_macos_profile_lists_each_folder_before_its_exceptions_and_quotes_paths() {
    let mut files = FileRules::default();
    files.set(Path::new("/u/.codex/trees/one"), Write);
    files.set(Path::new("/u/.codex/repo/.git"), Read);
    files.set(Path::new("/u/.codex"), Hidden);
    files.set(Path::new(r#"/u/a") (allow \"#), Write);
    let expected = r#"(version 1)
(allow default)
(deny file-write*)
(allow file-write* (regex #"^/dev/(ttys[0-9]+|fd/[0-9]+|stdout|stderr|dtracehelper)$"))
(deny file-read-data file-write* (subpath "/u/.codex"))
(allow file-read-data (subpath "/u/.codex/repo/.git"))
(allow file-read-data file-write* (subpath "/u/.codex/trees/one"))
(allow file-read-data file-write* (subpath "/u/a\") (allow \\"))
"#;
    assert_eq!(macos::profile(&files), expected);
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 32,
        rng_seed: proptest::test_runner::RngSeed::Fixed(20),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_cover_holds_exactly_the_files_that_are_not_excluded(
        files in prop::collection::vec("[ab]/[abc]/[abc]", 1..12),
        excluded in prop::collection::vec("[ab](/[abc]){0,2}", 0..4),
    ) {
        let home = Home::new();
        home.create(&files.iter().map(String::as_str).collect::<Vec<_>>());
        let excluded: Vec<PathBuf> = excluded.iter().map(|path| home.path.join(path)).collect();
        let excluded: Vec<&Path> = excluded.iter().map(PathBuf::as_path).collect();
        let covered = cover(&home.path, &excluded, &[]);
        for file in files.iter().map(|file| home.path.join(file)) {
            let is_excluded = excluded.iter().any(|path| file.starts_with(path));
            prop_assert_eq!(covered.iter().any(|path| file.starts_with(path)), !is_excluded);
        }
    }
}
