//! The skill, its agents and the DSH presets, embedded from `skills/agentflow/`.

use std::path::Path;

use include_dir::{Dir, File, include_dir};

use super::disk;
use super::plan::Plan;
use crate::error::Result;

static PACK: Dir = include_dir!("$CARGO_MANIFEST_DIR/skills/agentflow");

/// The presets stay out of the skill's folder, where hosts would list their skills too.
pub fn add_skill(plan: &mut Plan, skills_dir: &Path) -> Result<()> {
    let parts = PACK.dirs().flat_map(Dir::files);
    PACK.files()
        .chain(parts)
        .try_for_each(|file| add(plan, file, Path::new(""), &skills_dir.join("agentflow")))
}

pub fn add_subagents(plan: &mut Plan, agents_dir: &Path) -> Result<()> {
    let mut roles = agents()
        .files()
        .filter(|file| file.path().extension().is_some_and(|ending| ending == "md"));
    roles.try_for_each(|file| add(plan, file, agents().path(), agents_dir))
}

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

/// The version of the skill in a host's skills folder, if it holds the skill.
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
    PACK.get_dir("agents")
        .expect("the pack has an agents folder")
}

fn add(plan: &mut Plan, file: &File, from: &Path, to: &Path) -> Result<()> {
    plan.file(
        &to.join(file.path().strip_prefix(from).unwrap_or(file.path())),
        file.contents(),
    )
}
