//! Generates docs/tools.md from the server's tool list, and checks that the page is up to date.

use std::fmt::Write;
use std::{env, fs};

use super::listed_tools;
use crate::support::*;

const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/tools.md");

const INTRODUCTION: &str = "\
# Tools

Every tool as `tools/list` describes it. [protocol.md](protocol.md) covers what they share: errors, paging, limits and
the default `namespace_id`.

This page is generated from the tool table by `UPDATE_DOCS=1 cargo test --test it wire::reference`.

| Tool | Changes data | Listed under |
|---|---|---|
";

#[test]
fn the_tool_reference_is_up_to_date() {
    let page = reference();
    if env::var_os("UPDATE_DOCS").is_some() {
        fs::write(PAGE, &page).unwrap();
    }
    let is_current = fs::read_to_string(PAGE).unwrap().lines().eq(page.lines());
    assert!(
        is_current,
        "docs/tools.md is stale: run UPDATE_DOCS=1 cargo test --test it wire::reference"
    );
}

fn reference() -> String {
    let subsets = ["--core", "--role worker", "--role reviewer"].map(|flags| {
        (
            flags,
            Value::from(listed_tools(&flags.split(' ').collect::<Vec<_>>())),
        )
    });
    let mut index = INTRODUCTION.to_owned();
    let mut sections = String::new();
    for tool in listed_tools(&[]) {
        let name = tool["name"].as_str().unwrap();
        let writes = if tool["annotations"]["readOnlyHint"] == true {
            "no"
        } else {
            "yes"
        };
        let under = subsets
            .iter()
            .filter(|(_, tools)| column(tools, "name").contains(&name));
        let under: Vec<String> = under.map(|(flags, _)| format!("`{flags}`")).collect();
        writeln!(
            index,
            "| [`{name}`](#{name}) | {writes} | {} |",
            under.join(", ")
        )
        .unwrap();

        writeln!(sections, "\n## {name}\n\n{}", escape(&tool["description"])).unwrap();
        let rows = argument_rows(&tool["inputSchema"], "");
        if !rows.is_empty() {
            write!(
                sections,
                "\n| Argument | Type | Required | Notes |\n|---|---|---|---|\n{rows}"
            )
            .unwrap();
        }
    }
    index + &sections
}

fn argument_rows(object: &Value, prefix: &str) -> String {
    let mut rows = String::new();
    for (name, schema) in object["properties"].as_object().into_iter().flatten() {
        let required = object["required"]
            .as_array()
            .is_some_and(|all| all.contains(&json!(name)));
        let required = if required { "yes" } else { "" };
        let notes = escape(&schema["description"]);
        writeln!(
            rows,
            "| `{prefix}{name}` | {} | {required} | {notes} |",
            type_name(schema)
        )
        .unwrap();
        rows += &argument_rows(schema, &format!("{prefix}{name}."));
        rows += &argument_rows(&schema["items"], &format!("{prefix}{name}[]."));
    }
    rows
}

fn type_name(schema: &Value) -> String {
    match (schema["enum"].as_array(), schema.get("items")) {
        (Some(values), _) => values
            .iter()
            .map(|word| format!("`{}`", escape(word)))
            .collect::<Vec<_>>()
            .join(", "),
        (_, Some(items)) => format!("list of {}", type_name(items)),
        _ => escape(&schema["type"]),
    }
}

fn escape(text: &Value) -> String {
    text.as_str()
        .unwrap_or_default()
        .replace('|', "\\|")
        .replace('<', "\\<")
}
