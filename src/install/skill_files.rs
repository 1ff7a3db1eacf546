//! The skill, the subagent definitions and the DSH presets. They are embedded in the binary from
//! `skills/agentflow/`, and an install copies them to a host.

use std::path::Path;

use include_dir::{Dir, File, include_dir};

use super::disk;
use super::plan::Plan;
use crate::error::Result;

static SKILL_FILES: Dir = include_dir!("$CARGO_MANIFEST_DIR/skills/agentflow");

/// Adds the skill's files to `plan`. The preset folders are left out, because hosts would also list
/// the skills that are nested in them.
pub fn add_skill(plan: &mut Plan, skills_dir: &Path) -> Result<()> {
    let subfolder_files = SKILL_FILES.dirs().flat_map(Dir::files);
    SKILL_FILES
        .files()
        .chain(subfolder_files)
        .try_for_each(|file| add(plan, file, Path::new(""), &skills_dir.join("agentflow")))
}

/// Adds Claude Code's worker and reviewer subagents to `plan`.
pub fn add_subagents(plan: &mut Plan, agents_dir: &Path) -> Result<()> {
    let mut subagents = agents().files().filter(|file| {
        file.path()
            .extension()
            .is_some_and(|extension| extension == "md")
    });
    subagents.try_for_each(|file| add(plan, file, agents().path(), agents_dir))
}

/// Adds DSH's leader and worker presets to `plan`.
pub fn add_presets(plan: &mut Plan, presets_dir: &Path) -> Result<()> {
    let mut folders: Vec<&Dir> = agents().dirs().collect();
    while let Some(folder) = folders.pop() {
        folder
            .files()
            .try_for_each(|file| add(plan, file, agents().path(), presets_dir))?;
        folders.extend(folder.dirs());
    }
    Ok(())
}

/// Returns the version of the skill in a host's skills folder, or `None` if the skill is not
/// installed there.
pub fn installed_version(skills_dir: &Path) -> Option<String> {
    let skill = skills_dir.join("agentflow");
    let version = disk::read(&skill.join("VERSION"))
        .ok()
        .flatten()
        .unwrap_or_default();
    skill
        .join("SKILL.md")
        .is_file()
        .then(|| String::from_utf8_lossy(&version).trim().to_owned())
}

fn agents() -> &'static Dir<'static> {
    SKILL_FILES
        .get_dir("agents")
        .expect("the embedded skill has an agents folder")
}

/// Adds an embedded `file` to `plan`, replacing the prefix `from` of its path with `to`.
fn add(plan: &mut Plan, file: &File, from: &Path, to: &Path) -> Result<()> {
    plan.file(
        &to.join(file.path().strip_prefix(from).unwrap_or(file.path())),
        file.contents(),
    )
}
