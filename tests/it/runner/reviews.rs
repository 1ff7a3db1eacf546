//! What a spawned reviewer can and cannot do.

use super::*;

const REWORK: &str = r#"echo '{"decision": "rework", "reason": "needs polish"}'"#;

#[test]
fn the_reason_for_a_rework_reaches_every_later_attempt() {
    let reviewer = format!("if [ $ATTEMPT = 1 ]; then {REWORK}; else {PASS}; fi");
    let f = project(
        &[task("a", &[])],
        "echo $ATTEMPT > a.txt; [ $ATTEMPT != 2 ]",
        &reviewer,
    );
    f.cli_ok(&["run"]);
    assert!(
        note(&f, "worker-a-2").contains("needs polish")
            && note(&f, "worker-a-3").contains("needs polish")
    );
    assert_eq!(f.git(&["show", "feat/d:a.txt"]), "3");
}

#[test]
fn endless_rework_uses_up_the_attempts() {
    let f = project(&[task("a", &[])], "echo $ATTEMPT > a.txt", REWORK);
    assert!(needs_person(&f, &["--attempts", "2"]).contains("needs polish"));
    assert_eq!(
        (starts(&f, "worker"), parked(&f)),
        (2, vec!["a".to_owned()])
    );
}

#[test]
fn only_a_final_verdict_with_a_clean_exit_passes_a_task() {
    let reviewer = format!(
        "case $ATTEMPT in 1) {PASS}; echo 'or not';; 2) {PASS}; exit 1;; 3) {PASS} >&2;; *) {PASS};; esac"
    );
    let f = project(&[task("a", &[])], WRITE, &reviewer);
    needs_person(&f, &[]);
    assert_eq!(
        (f.state("a"), starts(&f, "reviewer"), parked(&f)),
        ("review_pending".into(), 3, vec!["a".to_owned()])
    );
    assert!(note(&f, "reviewer-a-2").contains("or not"));

    f.cli_ok(&["run", "--retry"]);
    assert_eq!((f.state("a"), starts(&f, "worker")), ("done".into(), 1));
}

#[test]
fn a_reviewers_changes_land_neither_now_nor_with_the_next_attempt() {
    let reviewer = format!(
        "echo meddled > a.txt; git commit -qam meddled; echo x > stray.txt
if [ $ATTEMPT = 1 ]; then {REWORK}; else {PASS}; fi"
    );
    let f = project(&[task("a", &[])], "echo $ATTEMPT >> a.txt", &reviewer);
    let output = f.cli_ok(&["run"]);
    assert_eq!(f.git(&["show", "feat/d:a.txt"]), "1\n2");
    assert!(!f.files("feat/d").contains(&"stray.txt".to_owned()));
    let kept = output
        .split_whitespace()
        .find(|word| word.starts_with("refs/agentflow/"))
        .unwrap();
    assert_eq!(
        f.git(&["show", &format!("{}:stray.txt", kept.trim_end_matches('.'))]),
        "x"
    );
}

#[test]
fn edits_made_after_the_submit_are_neither_reviewed_nor_touched() {
    let f = project(
        &[task("a", &[])],
        WRITE,
        &format!(r#"cat a.txt > "$NOTES/saw"; {PASS}"#),
    );
    let worktree = f.ready_for_review("a", &[("a.txt", "submitted")]);
    f.write(&worktree, &[("a.txt", "mine")]);
    f.cli_ok(&["run"]);
    assert_eq!(
        (note(&f, "saw"), f.git(&["show", "feat/d:a.txt"])),
        ("submitted".into(), "submitted".into())
    );
    assert_eq!(fs::read_to_string(worktree.join("a.txt")).unwrap(), "mine");
}

#[test]
fn a_landing_that_the_users_checkout_blocks_uses_no_attempts() {
    let f = project(&[task("a", &[])], WRITE, PASS);
    f.git(&["switch", "-qc", "feat/d"]);
    f.write(&f.repo, &[("a.txt", "mine")]);
    let output = needs_person(&f, &[]);
    assert!(
        output.contains("a.txt") && output.contains("Commit, stash or move"),
        "{output}"
    );
    assert!(
        !output.contains("will retry") && !output.contains("Ask the user"),
        "{output}"
    );
    assert_eq!((starts(&f, "reviewer"), parked(&f).len()), (1, 0));
    fs::remove_file(f.repo.join("a.txt")).unwrap();
    f.cli_ok(&["run"]);
    assert_eq!((f.state("a"), starts(&f, "reviewer")), ("done".into(), 1));
}
