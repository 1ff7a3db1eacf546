//! The files under `skills/` have the shape that their hosts require.

use yaml_rust2::{Yaml, YamlLoader};

use super::*;

fn pack() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("skills")
}

fn read(file: &str) -> String {
    fs::read_to_string(pack().join(file)).unwrap()
}

#[test]
fn skills_and_subagents_have_the_front_matter_that_hosts_look_for() {
    for (file, name) in [
        ("SKILL.md", "agentflow"),
        ("agents/agentflow-worker.md", "agentflow-worker"),
        ("agents/agentflow-reviewer.md", "agentflow-reviewer"),
        (
            "agents/agentflow-leader/skills/agentflow-leader/SKILL.md",
            "agentflow-leader",
        ),
        (
            "agents/agentflow-worker/skills/agentflow-worker/SKILL.md",
            "agentflow-worker",
        ),
    ] {
        let text = read(&format!("agentflow/{file}"));
        let front = &YamlLoader::load_from_str(
            text.strip_prefix("---")
                .unwrap()
                .split("\n---")
                .next()
                .unwrap(),
        )
        .unwrap()[0];
        assert_eq!(front["name"].as_str(), Some(name));
        assert!(
            (20..1024).contains(&front["description"].as_str().unwrap().len()),
            "{file}"
        );
        // Only a skill's first 5,000 tokens survive compaction, and English takes over three bytes
        // a token.
        assert!(text.len() < 15_000, "{file}");
    }
}

#[test]
fn the_skill_and_the_plugin_carry_the_binarys_version() {
    let plugin: Value = serde_json::from_str(&read(".claude-plugin/plugin.json")).unwrap();
    assert_eq!(
        [
            read("agentflow/VERSION").trim(),
            plugin["version"].as_str().unwrap()
        ],
        [env!("CARGO_PKG_VERSION"); 2]
    );
}

#[test]
fn every_link_in_an_installed_skill_leads_to_a_file() {
    let f = Fixture::new();
    f.cli_ok(&["install", "codex"]);
    let link = regex_lite::Regex::new(r"\]\(([^)]+)\)").unwrap();
    let mut links = 0;
    for (file, bytes) in contents(&f.home.join(".agents")) {
        for found in link.captures_iter(&String::from_utf8(bytes.unwrap_or_default()).unwrap()) {
            assert!(
                file.with_file_name(&found[1]).is_file(),
                "{} in {}",
                &found[1],
                file.display()
            );
            links += 1;
        }
    }
    assert!(links > 20);
}

#[test]
fn the_presets_differ_only_in_persona_and_delegation() {
    let rows = |name| {
        let text = read(&format!(
            "agentflow/agents/agentflow-{name}/agent.cordis.yml"
        ));
        YamlLoader::load_from_str(&text)
            .unwrap()
            .remove(0)
            .into_vec()
            .unwrap()
    };
    let mut leader = rows("leader");
    let worker = rows("worker");
    let delegation = leader.pop().unwrap()["config"].clone().into_vec().unwrap();
    assert_eq!(leader[1..], worker[1..]);
    let spawner = delegation
        .iter()
        .map(|row| &row["config"])
        .find(|row| row["toolName"].as_str() == Some("spawn_worker"));
    let denied = spawner.unwrap()["toolFilter"]["deny"].as_vec().unwrap();
    assert!(
        denied.contains(&Yaml::from_str("workflow"))
            && !denied.contains(&Yaml::from_str("subagent"))
    );
}
