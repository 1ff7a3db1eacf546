//! Entry points for the fuzzer in `tests/fuzz`. Each function passes arbitrary bytes to one parser.
//! The parser may reject the input, but it must not panic.

use crate::bt::{Tree, Vocabulary};
use crate::config::{ProjectConfig, text};
use crate::model::plan::{Plan, PlannedTask, plan_in_reply};

/// Decodes the bytes as an MCP request.
pub fn request(bytes: &[u8]) {
    crate::serve::mcp::fuzzing::try_decoding(bytes);
}

/// Parses the bytes as a behavior tree, and asserts that a rejected tree comes with a reason.
pub fn tree(bytes: &[u8]) {
    let vocabulary = Vocabulary {
        conditions: vec!["is_ready"],
        actions: vec!["act", "run_operation"],
    };
    if let Ok(Err(problems)) =
        text::decode(bytes, "the tree").map(|text| Tree::parse(&text, &vocabulary))
    {
        assert!(!problems.is_empty(), "a refusal must name its cause");
    }
}

/// Parses the bytes as `agentflow.toml`, and asserts that a valid config survives being stored as
/// JSON and read back.
pub fn config(bytes: &[u8]) {
    if let Ok(config) =
        text::decode(bytes, "the config").and_then(|text| ProjectConfig::parse(&text))
    {
        let stored = serde_json::to_string(&config).expect("a config can be stored");
        assert!(serde_json::from_str::<ProjectConfig>(&stored).is_ok_and(|read| read == config));
    }
}

/// Parses the bytes as a plan, and asserts that every dependency is a task of that plan.
pub fn plan(bytes: &[u8]) {
    let Ok(text) = text::decode(bytes, "the plan") else {
        return;
    };
    for plan in [Plan::parse(&text), Plan::parse(&plan_in_reply(&text))]
        .into_iter()
        .flatten()
    {
        let ids: Vec<&String> = plan.tasks.iter().map(|task| &task.id).collect();
        assert!(
            plan.tasks
                .iter()
                .flat_map(|task| &task.after)
                .all(|id| ids.contains(&id))
        );
        plan.tasks
            .iter()
            .for_each(|task| drop(PlannedTask::parse(&task.to_markdown())));
    }
}
