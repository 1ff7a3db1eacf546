//! Tests that start real processes through `sh`.

use super::*;

/// Returns a command that runs the shell script `text` in `dir`.
fn script(dir: &Path, text: &str) -> Command {
    let argv = ["sh", "-c", text].map(String::from).to_vec();
    Command {
        argv,
        dir: dir.to_owned(),
        env: vec![],
        stdin: vec![],
        timeout: Duration::from_secs(600),
        log: None,
        secrets: Secrets::default(),
        confinement: Confinement::Helper,
    }
}

/// Counts the running processes whose process group id is the leader's id.
fn count_members(group: &ProcessGroup) -> usize {
    table::all()
        .iter()
        .filter(|entry| entry.group == group.pid && !entry.zombie)
        .count()
}

#[test]
fn stdin_environment_output_and_log_are_connected() {
    let dir = tempfile::tempdir().unwrap();
    let mut command = script(dir.path(), "cat; echo $WORD >&2; exit 3");
    command.stdin = vec![b'x'; 300_000];
    command.env = vec![("WORD".into(), "数据".into())];
    command.log = Some(dir.path().join("logs/one"));
    let outcome = spawn(&command).unwrap().wait(|| true);
    assert_eq!(
        (outcome.exit_reason, outcome.stdout.len(), &*outcome.stderr),
        (ExitReason::Exited(3), 300_000, "数据\n")
    );
    assert_eq!(
        fs::read(dir.path().join("logs/one")).unwrap().len(),
        300_007
    );
    assert_eq!(outcome.tail(12), "xxxxx\n数据");
}

#[test]
fn stderr_does_not_split_a_line_of_json_in_the_log() {
    let dir = tempfile::tempdir().unwrap();
    // The line is longer than the pipe's buffer, so its start has been read before the warning.
    let text = "printf '{%300000s' ''; echo warning >&2; until grep -q warning log; do :; done; printf '}'";
    let mut command = script(dir.path(), text);
    command.log = Some(dir.path().join("log"));
    assert!(spawn(&command).unwrap().wait(|| true).succeeded());
    let log = fs::read_to_string(dir.path().join("log")).unwrap();
    assert_eq!(log.replace(' ', ""), "warning\n{}");
}

#[test]
fn only_the_end_of_long_output_is_kept() {
    let outcome = spawn(&script(Path::new("/"), "yes | head -c 3000000; echo last"))
        .unwrap()
        .wait(|| true);
    assert_eq!(outcome.stdout.len(), 1 << 20);
    assert!(outcome.succeeded() && outcome.stdout.ends_with("y\nlast\n"));
}

#[test]
fn a_grandchild_with_open_pipes_is_not_waited_for_and_ends_with_the_group() {
    let child = spawn(&script(Path::new("/"), "sleep 600 & echo done")).unwrap();
    let group = child.group();
    assert_eq!(child.wait(|| true).stdout, "done\n");
    assert_eq!((group.is_alive(), count_members(&group)), (false, 1));
    group.terminate();
    assert_eq!(count_members(&group), 0);
}

#[test]
fn a_timeout_terminates_the_whole_group() {
    let mut command = script(Path::new("/"), "sleep 600 & sleep 600");
    command.timeout = Duration::from_millis(100);
    let child = spawn(&command).unwrap();
    let group = child.group();
    assert_eq!(
        (child.wait(|| true).exit_reason, count_members(&group)),
        (ExitReason::TimedOut, 0)
    );
}

#[test]
fn stopping_kills_a_group_that_ignores_sigterm() {
    let dir = tempfile::tempdir().unwrap();
    let child = spawn(&script(dir.path(), "trap '' TERM; touch ready; sleep 600")).unwrap();
    let group = child.group();
    assert!(group.is_alive());
    assert_eq!(
        (
            child
                .wait(|| !dir.path().join("ready").exists())
                .exit_reason,
            count_members(&group)
        ),
        (ExitReason::Stopped, 0)
    );
}

#[test]
fn a_stored_group_whose_id_was_reused_is_left_alone() {
    let child = spawn(&script(Path::new("/"), "sleep 600")).unwrap();
    let earlier: ProcessGroup =
        serde_json::from_value(serde_json::json!({"pid": child.group().pid, "started": 1}))
            .unwrap();
    earlier.terminate();
    assert!(!earlier.is_alive() && child.group().is_alive());
    child.wait(|| false);
}

#[test]
fn a_relative_program_is_found_in_the_folder_and_a_missing_one_is_named() {
    let dir = tempfile::tempdir().unwrap();
    let mut command = script(dir.path(), "true");
    command.argv[0] = "./tool".into();
    assert!(spawn(&command).err().unwrap().message.contains("`./tool`"));
    std::os::unix::fs::symlink("/bin/sh", dir.path().join("tool")).unwrap();
    assert!(spawn(&command).unwrap().wait(|| true).succeeded());
}

#[test]
fn a_program_starts_only_once_its_group_is_recorded() {
    let dir = tempfile::tempdir().unwrap();
    let command = script(
        dir.path(),
        "test -e recorded; found=$?; touch ran; exit $found",
    );
    let refused = spawn_recorded(&command, |_| Err(Error::internal("no record")));
    assert_eq!(
        (
            refused.err().unwrap().message.as_str(),
            dir.path().join("ran").exists()
        ),
        ("no record", false)
    );
    let mut recorded = None;
    let child = spawn_recorded(&command, |group| {
        recorded = Some(group.clone());
        fs::write(dir.path().join("recorded"), "").map_err(|cause| Error::io("record", &cause))
    });
    let child = child.unwrap();
    assert_eq!(recorded.unwrap().pid, child.group().pid);
    assert!(child.wait(|| true).succeeded());
}

/// Returns whether the process whose id is stored in `pid_file` is running.
#[cfg(target_os = "linux")]
fn is_running(dir: &Path, pid_file: &str) -> bool {
    let pid = fs::read_to_string(dir.join(pid_file))
        .unwrap()
        .trim()
        .parse()
        .unwrap();
    table::find(pid).is_some_and(|process| !process.zombie)
}

#[test]
#[cfg(target_os = "linux")]
fn a_stored_group_terminates_its_descendants_except_daemons_in_other_folders() {
    let folder = tempfile::tempdir().unwrap();
    let dir = folder.path();
    let text = r#"export D=$PWD
        setsid sh -c 'echo $$ > $D/at-home; exec sleep 600' &
        setsid sh -c 'cd /; echo $$ > $D/shared; exec sleep 600' &
        timeout 600 sh -c 'cd /; echo $$ > $D/own-group; exec sleep 600' &
        until [ -s at-home ] && [ -s shared ] && [ -s own-group ]; do sleep 0.01; done"#;
    let child = spawn(&script(dir, text)).unwrap();
    let stored = serde_json::to_string(&child.group()).unwrap();
    let unrelated = spawn(&script(dir, "sleep 600")).unwrap();
    assert!(child.wait(|| true).succeeded());

    let group: ProcessGroup = serde_json::from_str(&stored).unwrap();
    assert!(!group.is_empty() && table::any_has_cwd_in(dir));
    group.terminate();
    let running = ["at-home", "own-group", "shared"].map(|name| is_running(dir, name));
    let unrelated_is_alive = unrelated.group().is_alive();
    unrelated.wait(|| false);
    spawn(&script(dir, "kill $(cat shared)"))
        .unwrap()
        .wait(|| true);
    assert_eq!((running, unrelated_is_alive), ([false, false, true], true));
    assert!(group.is_empty() && !table::any_has_cwd_in(dir));
}

#[test]
#[cfg(target_os = "linux")]
fn a_remembered_descendant_is_terminated_although_its_marker_cannot_be_read() {
    let dir = tempfile::tempdir().unwrap();
    let text =
        "env -i setsid sh -c 'echo $$ > detached; echo ready; exec sleep 600' & read a; read b";
    let mut command = script(dir.path(), text);
    command.stdin = b"a\n".to_vec();
    let mut child = spawn(&command).unwrap();
    let group = child.group();
    while !matches!(child.next_event(), ChildEvent::Line(_)) {}
    child.group().remember_descendants();
    child.wait(|| true);
    assert!(is_running(dir.path(), "detached"));
    group.terminate();
    assert!(!is_running(dir.path(), "detached"));
}

#[test]
fn a_process_that_is_older_than_its_supposed_parent_is_not_a_descendant() {
    let process = |pid, parent, started| table::ProcessInfo {
        pid,
        parent: Some(parent),
        group: pid,
        session: None,
        name: String::new(),
        zombie: false,
        started,
        age: None,
    };
    let processes = [
        process(2, 1, 99),
        process(3, 2, 105),
        process(4, 1, 100),
        process(5, 4, 101),
    ];
    let mut family = [(1, 100)].into();
    group::add_descendants(&mut family, &processes);
    assert_eq!(family.into_keys().collect::<Vec<_>>(), [1, 4, 5]);
}

#[test]
fn a_process_that_exited_before_its_timeout_was_checked_did_not_time_out() {
    let mut command = script(Path::new("/"), "true");
    command.timeout = Duration::ZERO;
    let child = spawn(&command).unwrap();
    while child.group().is_alive() {
        std::thread::yield_now();
    }
    assert!(child.wait(|| true).succeeded());
}

#[test]
fn pwd_is_set_and_colors_are_stripped_from_output() {
    let dir = tempfile::tempdir().unwrap();
    let mut command = script(dir.path(), r"printf '\033[31mred\033[0m\n'");
    assert_eq!(spawn(&command).unwrap().wait(|| true).stdout, "red\n");
    command.argv = vec!["printenv".into(), "PWD".into()];
    assert_eq!(
        Path::new(spawn(&command).unwrap().wait(|| true).stdout.trim()),
        dir.path()
    );
}

#[test]
fn lines_can_be_exchanged_with_a_child() {
    let mut command = script(
        Path::new("/"),
        r#"while read word; do echo "got $word"; done; printf bye"#,
    );
    command.stdin = b"1\n".to_vec();
    let mut child = spawn(&command).unwrap();
    let mut lines = Vec::new();
    loop {
        match child.next_event() {
            ChildEvent::Line(line) => lines.push(line),
            ChildEvent::Tick => continue,
            ChildEvent::Ended => break,
        }
        if lines.len() == 1 {
            child.send("2\n".into())
        } else {
            child.close_stdin()
        }
    }
    assert_eq!(lines, ["got 1", "got 2", "bye"]);
    assert!(child.wait(|| true).succeeded());
}

#[test]
fn a_command_that_never_stops_printing_can_be_stopped() {
    let mut bytes = 0;
    let done = stream(
        os::Command::new("yes"),
        &[],
        Duration::MAX,
        || false,
        |piece| bytes += piece.len(),
    )
    .unwrap();
    assert_eq!((done.end, bytes > 0), (ExitReason::Stopped, true));
}

#[test]
fn an_excerpt_has_the_first_and_last_lines_whole_within_any_limit() {
    let stdout: String = (1..=500).map(|number| format!("行 {number}\n")).collect();
    let outcome = ProcessOutcome {
        unredacted_stdout: String::new(),
        exit_reason: ExitReason::Exited(1),
        stdout,
        stderr: "é".repeat(9),
    };
    assert_eq!(
        outcome.head_and_tail(64),
        "行 1\n[…]\n行 497\n行 498\n行 499\n行 500\nééééééééé"
    );
    (0..5000).for_each(|limit| {
        assert!(
            outcome.head_and_tail(limit).len() <= limit.max(1),
            "{limit}"
        )
    });
}
