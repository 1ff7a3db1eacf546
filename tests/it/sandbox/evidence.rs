//! The commands that a final review gives as evidence.

use super::*;

/// Runs a DAG whose final review gives the probes as its evidence, and returns that requirement.
fn verified(f: &Fixture, mode: &str) -> Value {
    let requirement = json!({"requirement": "It works", "command": probe("evidence")});
    let verdict = json!({"decision": "pass", "requirements": [requirement]});
    f.write(&f.dir, &[("verdict", &verdict.to_string())]);
    let agents = runtime("true").replace("else echo", "else cat $D/verdict; :");
    f.configure(&format!("[sandbox]\nmode = \"{mode}\"\n{agents}"));
    f.cli_ok(&["run", "--final-review"]);
    let report: Value = serde_json::from_str(&f.cli_ok(&["dag", "report", "--json"])).unwrap();
    report["requirements"][0].clone()
}

#[test]
fn evidence_is_confined_even_if_its_reviewer_is_not() {
    let Some(f) = project() else { return };
    assert_eq!(verified(&f, "on")["status"], "passed");
    assert_eq!(succeeded(&f, "evidence"), ALLOWED);
}

#[test]
fn without_a_sandbox_evidence_is_shown_but_not_run() {
    let Some(f) = project() else { return };
    let requirement = verified(&f, "off");
    assert_eq!(requirement["status"], "untested");
    assert_eq!(requirement["command"], probe("evidence"));
    assert!(!f.dir.join("tmp/evidence").exists());
    let report = f.cli_ok(&["dag", "report"]);
    assert!(report.contains("not run without a sandbox"), "{report}");
}
