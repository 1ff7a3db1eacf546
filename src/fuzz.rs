//! Entry points for the fuzzer in `tests/fuzz`. Each may refuse its input, and none may panic.

use crate::bt::{Tree, Vocabulary};
use crate::config::{ProjectConfig, text};
use crate::model::plan::{Plan, PlannedTask, plan_in_reply};

pub fn request(bytes: &[u8]) {
    crate::serve::mcp::fuzzing::try_decoding(bytes);
}

pub fn tree(bytes: &[u8]) {
    let vocabulary = Vocabulary {
        conditions: vec!["holds"],
        actions: vec!["act", "run_operation"],
    };
    if let Ok(Err(problems)) =
        text::decode(bytes, "the tree").map(|text| Tree::parse(&text, &vocabulary))
    {
        assert!(!problems.is_empty(), "a refusal must name its cause");
    }
}

pub fn config(bytes: &[u8]) {
    if let Ok(config) =
        text::decode(bytes, "the config").and_then(|text| ProjectConfig::parse(&text))
    {
        let stored = serde_json::to_string(&config).expect("a config can be stored");
        assert!(serde_json::from_str::<ProjectConfig>(&stored).is_ok_and(|read| read == config));
    }
}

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
