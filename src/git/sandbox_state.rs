//! What an open checkout remembers about its project's sandbox. `confine` uses it.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use crate::error::Result;
use crate::sandbox::{Confinement, Sandbox, SandboxConfig};

/// What the sandbox must know about a project, beyond what its repository says.
pub struct SandboxSettings {
    pub config: SandboxConfig,
    /// The folder that contains agentflow's worktrees.
    pub worktrees: PathBuf,
    /// agentflow's own data, which is hidden.
    pub data: Vec<PathBuf>,
}

/// The sandbox of a project, which all of its open checkouts share. It is built on first use.
pub(super) struct SharedSandbox {
    pub read_settings: Box<dyn Fn() -> Result<SandboxSettings> + Send + Sync>,
    /// The user's checkout, and the git folder that all checkouts share.
    pub checkout: PathBuf,
    pub common_dir: PathBuf,
    pub sandbox: OnceLock<Sandbox>,
}

/// The state that one checkout keeps in order to confine its git commands.
#[derive(Default)]
pub(super) struct CheckoutSandbox {
    /// This is `None` for a repository that was not opened as a project's.
    pub shared: Option<Arc<SharedSandbox>>,
    /// For a submodule, the checkout that contains it.
    pub outer_checkout: Option<PathBuf>,
    pub confinement: OnceCell<Box<Confinement>>,
}

impl CheckoutSandbox {
    pub fn for_worktree(&self) -> Self {
        Self {
            shared: self.shared.clone(),
            ..Self::default()
        }
    }

    /// Returns the state for a submodule of the checkout at `root`.
    pub fn for_submodule(&self, root: &Path) -> Self {
        Self {
            outer_checkout: self.outer_checkout.clone().or(Some(root.to_owned())),
            ..self.for_worktree()
        }
    }
}
