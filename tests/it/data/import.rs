//! What `agentflow import` accepts and refuses.

use std::fs::{self, File};

use super::{GO, LATER_GO, assert_fails, namespace, with_database};
use crate::support::*;

fn sample() -> String {
    with_database(&[GO, LATER_GO]).cli_ok(&["export", "--project", "p"])
}

#[test]
fn an_export_reads_the_same_however_an_editor_saved_it() {
    let clean = sample();
    let windows = format!("\u{FEFF}{}", clean.replace('\n', "\r\n"));
    let pretty = |line: &str| format!("{:#}\n", serde_json::from_str::<Value>(line).unwrap());
    for bytes in [
        windows.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        windows.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        windows.into_bytes(),
        format!("\n{}", clean.replace('\n', " \n\n"))
            .trim_end()
            .into(),
        clean.lines().map(pretty).collect::<String>().into_bytes(),
    ] {
        let f = Fixture::new();
        fs::write(f.dir.join("saved"), bytes).unwrap();
        Run::of(
            f.command(&["import", "-"])
                .stdin(File::open(f.dir.join("saved")).unwrap()),
        )
        .ok();
        assert_eq!(f.cli_ok(&["export", "--project", "p"]), clean);
    }
}

#[test]
fn a_damaged_export_is_refused_whole_with_the_cause() {
    let clean = sample();
    let f = Fixture::new();
    let (at, doc) = (1..)
        .zip(clean.lines())
        .find(|(_, line)| line.starts_with("{\"doc\""))
        .unwrap();
    let with_doc = |line: &str| clean.replace(doc, line);
    let before_end = |line: &str| clean.replace("{\"end\"", &format!("{line}\n{{\"end\""));
    for (text, cause) in [
        (String::new(), "it is empty".to_owned()),
        ("id,title\n1,A\n".into(), "not an agentflow export".into()),
        (
            clean.replace("_export\":2", "_export\":3"),
            "newer agentflow".into(),
        ),
        (
            clean[..clean.find(doc).unwrap()].into(),
            "is incomplete".into(),
        ),
        (
            clean[..clean.find(doc).unwrap() + 20].into(),
            "is incomplete".into(),
        ),
        (clean.repeat(2), "one project".into()),
        (
            with_doc("<<<<<<< HEAD"),
            format!("line {at}: this is not JSON"),
        ),
        (
            with_doc(&doc.replace("\"version\":3", "\"version\":\"3\"")),
            format!("line {at}: doc.version"),
        ),
        (
            with_doc(&doc.replace("\"path\"", "\"colour\":1,\"path\"")),
            format!("line {at}: doc.colour"),
        ),
        (
            with_doc(&doc.replace("\"id\":6", "\"id\":9223372036854775807")),
            "a doc's id".into(),
        ),
        (
            before_end(doc),
            format!("doc 6 already appears on line {at}"),
        ),
        (before_end("{\"trust\":{}}"), "`trust`".into()),
        (
            before_end("{\"workflow\":{\"revision\":{\"revision\":1,\"definition\":{}}}}"),
            "Nothing was imported".into(),
        ),
    ] {
        f.write(&f.dir, &[("damaged.jsonl", &text)]);
        assert_fails(&f, &["import", "damaged.jsonl"], &cause);
    }
    assert_fails(&f, &["import", "absent.jsonl"], "no file");
    assert_fails(&f, &["import", "agentflow.db"], "is a database");
}

#[test]
fn a_file_past_the_limit_is_refused() {
    let f = Fixture::new();
    File::create(f.dir.join("huge"))
        .unwrap()
        .set_len((1 << 30) + 1)
        .unwrap();
    assert_fails(&f, &["import", "huge"], "1 GiB");
}

#[test]
fn an_import_beside_other_projects_keeps_its_doc_ids_and_changes_none_of_theirs() {
    let clean = sample();
    let f = namespace();
    for _ in 0..6 {
        f.call("doc_write", json!({"title": "Here first"}));
    }
    f.write(&f.dir, &[("p.jsonl", &clean)]);
    assert_fails(&f, &["import", "p.jsonl"], "--as");

    let run = f.cli(&["import", "p.jsonl", "--as", "moved"]);
    assert!(
        run.code == 0 && run.stderr.contains("agentflow relocate"),
        "{run:?}"
    );
    assert_eq!(
        f.cli_ok(&["export", "--project", "moved"]),
        clean.replacen("\"id\":\"p\"", "\"id\":\"moved\"", 1)
    );
    assert_eq!(f.call("doc_get", json!({"id": 6}))["title"], "Here first");
    assert_eq!(
        f.call("doc_write", json!({"namespace_id": "moved"}))["id"],
        7
    );
}

#[test]
fn a_repository_gets_no_second_project() {
    let f = Fixture::with_project(&[task("a", &[])]);
    f.cli_ok(&["export", "../p.jsonl"]);
    assert_fails(
        &f,
        &["import", "../p.jsonl", "--as", "twin"],
        "belongs to the namespace \"p\"",
    );
}

#[test]
fn a_dependency_that_an_export_repeats_counts_once() {
    let f = Fixture::with_project(&[task("a", &[]), task("b", &["a"])]);
    let export = f.cli_ok(&["export"]);
    let repeated = export.replace(r#""depends_on":["a"]"#, r#""depends_on":["a","a"]"#);
    assert_ne!(repeated, export);
    let other = Fixture::new();
    other.write(&other.dir, &[("export.jsonl", &repeated)]);
    other.cli_ok(&["import", "export.jsonl"]);
    let sql = "SELECT sum(dependents), sum(json_array_length(blocked_by)) FROM tasks";
    let counts = other
        .sql()
        .query_row(sql, [], |row| Ok([row.get::<_, u32>(0)?, row.get(1)?]));
    assert_eq!(counts.unwrap(), [1, 1]);
}
