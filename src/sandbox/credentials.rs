//! The files that are hidden from every confined command: the user's credentials, and the `.env`
//! files in the user's checkout.

use std::collections::VecDeque;
use std::fs;
use std::path::{Path, PathBuf};

use super::environment::Environment;
use crate::paths::{children, resolve};

/// Where programs keep their credentials, as templates for [`Environment::paths`]. The settings of
/// package managers, such as `~/.npmrc`, are left out on purpose: installs need their tokens.
#[rustfmt::skip]
const CREDENTIALS: &[&str] = &[
    // SSH, GPG, and stores of passwords and keys.
    "~/.ssh", "~/.gnupg", "$GNUPGHOME", "~/.password-store", "$PASSWORD_STORE_DIR",
    "$XDG_DATA_HOME/keyrings", "$XDG_CONFIG_HOME/op", "$XDG_CONFIG_HOME/sops", "$SOPS_AGE_KEY_FILE",
    "~/.vault-token",
    // Git and forges.
    "~/.netrc", "$NETRC", "~/.git-credentials", "$XDG_CONFIG_HOME/git/credentials",
    "$XDG_CONFIG_HOME/gh", "$GH_CONFIG_DIR", "$XDG_CONFIG_HOME/hub", "$XDG_CONFIG_HOME/glab-cli",
    "$GLAB_CONFIG_DIR", "~/Library/Application Support/glab-cli", "$XDG_CONFIG_HOME/tea",
    // Clouds.
    "~/.aws", "$AWS_SHARED_CREDENTIALS_FILE", "$AWS_CONFIG_FILE", "$AWS_WEB_IDENTITY_TOKEN_FILE",
    "~/.azure", "$AZURE_CONFIG_DIR", "$XDG_CONFIG_HOME/gcloud", "$CLOUDSDK_CONFIG",
    "$GOOGLE_APPLICATION_CREDENTIALS", "~/.boto", "~/.s3cfg", "~/.kube", "$KUBECONFIG", "~/.oci",
    "~/.aliyun", "$XDG_CONFIG_HOME/doctl", "$XDG_CONFIG_HOME/hcloud", "$XDG_CONFIG_HOME/rclone",
    "~/.terraform.d/credentials.tfrc.json", "~/.pulumi/credentials.json", "~/.fly/config.yml",
    "~/.wrangler/config", "$XDG_CONFIG_HOME/.wrangler/config", "$XDG_CONFIG_HOME/netlify",
    "$XDG_DATA_HOME/com.vercel.cli", "~/.databrickscfg",
    // Agents.
    "~/.claude", "~/.claude.json", "~/.claude.json.backup", "$CLAUDE_CONFIG_DIR", "~/.codex",
    "$CODEX_HOME", "~/.gemini", "$GEMINI_CLI_HOME/.gemini", "~/.qwen", "$QWEN_HOME", "~/.kimi",
    "$KIMI_SHARE_DIR", "~/.kimi-code", "$KIMI_CODE_HOME", "~/.copilot", "$COPILOT_HOME",
    "$XDG_CONFIG_HOME/github-copilot", "$XDG_DATA_HOME/opencode", "$XDG_CONFIG_HOME/opencode",
    "~/.dsh", "$DSH_HOME",
    // agentflow's default database, and the backups that `install` makes of the hosts' settings.
    "$XDG_DATA_HOME/agentflow", "~/Library/Application Support/agentflow",
    "$XDG_STATE_HOME/agentflow",
];

/// Folders that hold no secrets, because every user can read them. A link to one is common, and
/// hiding one of their many entries would make every command slow.
const PACKAGE_STORES: [&str; 2] = ["/nix/store", "/gnu/store"];

/// The number of entries of the user's checkout among which `.env` files are found. Those nearest
/// to the root come first.
const MAX_SEARCHED_ENTRIES: usize = 50_000;

/// Returns the places of the user's credentials. If a variable moves one, both places are included.
pub fn credentials(environment: &Environment) -> Vec<PathBuf> {
    let defaults = environment.with_default_folders();
    let mut paths: Vec<PathBuf> = CREDENTIALS
        .iter()
        .flat_map(|template| [environment.paths(template), defaults.paths(template)])
        .flatten()
        .collect();
    paths.sort();
    paths.dedup();
    paths
}

/// Returns the paths to hide so that the content of `path` is hidden: where it leads, and where the
/// links directly in it lead. Tools that manage dotfiles create such links.
pub fn with_link_targets(path: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let links = children(path).filter(|child| child.is_symlink() && child.exists());
    [path.to_owned()]
        .into_iter()
        .chain(links)
        .map(|path| resolve(&path))
        // A variable or a link may name a device, such as `/dev/null`, to turn a file off.
        .filter(|path| !path.exists() || path.is_file() || path.is_dir())
        .filter(|path| !PACKAGE_STORES.iter().any(|store| path.starts_with(store)))
}

/// Finds the entries named `.env*` in `checkout`, at any depth. It does not search `worktrees`,
/// installed dependencies or caches.
pub fn env_files(checkout: &Path, worktrees: &Path) -> Vec<PathBuf> {
    let mut found = Vec::new();
    let mut folders = VecDeque::from([checkout.to_owned()]);
    let mut searched = 0;
    while let Some(folder) = folders.pop_front()
        && searched < MAX_SEARCHED_ENTRIES
    {
        let entries: Vec<_> = fs::read_dir(&folder)
            .into_iter()
            .flatten()
            .flatten()
            .collect();
        searched += entries.len();
        let marks_generated = |entry: &fs::DirEntry| {
            ["pyvenv.cfg", "CACHEDIR.TAG"]
                .iter()
                .any(|it| entry.file_name() == *it)
        };
        if folder != checkout && entries.iter().any(marks_generated) {
            continue;
        }
        for entry in entries {
            let name = entry.file_name();
            if name.as_encoded_bytes().starts_with(b".env") {
                // `.env` is also a usual name for a Python environment.
                found.extend(Some(entry.path()).filter(|path| !path.join("pyvenv.cfg").exists()));
            } else if entry.file_type().is_ok_and(|kind| kind.is_dir())
                && name != ".git"
                && name != "node_modules"
                && entry.path() != worktrees
            {
                folders.push_back(entry.path());
            }
        }
    }
    found
}
