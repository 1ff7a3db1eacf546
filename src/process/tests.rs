use super::*;

fn script(dir: &Path, text: &str) -> Command {
    let argv = ["sh", "-c", text].map(String::from).to_vec();
    Command { argv, dir: dir.to_owned(), env: vec![], stdin: vec![], timeout: Duration::from_secs(600), log: None }
}

fn members(group: &Group) -> usize {
    table::all().iter().filter(|entry| entry.group == group.pid && !entry.zombie).count()
}

#[test]
fn input_environment_streams_and_log_arrive() {
    let dir = tempfile::tempdir().unwrap();
    let mut command = script(dir.path(), "cat; echo $WORD >&2; exit 3");
    command.stdin = vec![b'x'; 300_000];
    command.env = vec![("WORD".into(), "数据".into())];
    command.log = Some(dir.path().join("logs/one"));
    let outcome = spawn(&command).unwrap().wait(|| true);
    assert_eq!((outcome.end, outcome.stdout.len(), &*outcome.stderr), (End::Exited(3), 300_000, "数据\n"));
    assert_eq!(fs::read(dir.path().join("logs/one")).unwrap().len(), 300_007);
    assert_eq!(outcome.tail(12), "xxxxx\n数据");
}

#[test]
fn endless_output_keeps_only_its_end() {
    let outcome = spawn(&script(Path::new("/"), "yes | head -c 3000000; echo last")).unwrap().wait(|| true);
    assert_eq!(outcome.stdout.len(), KEPT_BYTES);
    assert!(outcome.succeeded() && outcome.stdout.ends_with("y\nlast\n"));
}

#[test]
fn a_grandchild_holding_the_pipes_is_not_waited_for_and_ends_with_the_group() {
    let child = spawn(&script(Path::new("/"), "sleep 600 & echo done")).unwrap();
    let group = child.group();
    assert_eq!(child.wait(|| true).stdout, "done\n");
    assert_eq!((group.is_alive(), members(&group)), (false, 1));
    group.end();
    assert_eq!(members(&group), 0);
}

#[test]
fn a_time_out_ends_the_whole_group() {
    let mut command = script(Path::new("/"), "sleep 600 & sleep 600");
    command.timeout = Duration::from_millis(100);
    let child = spawn(&command).unwrap();
    let group = child.group();
    assert_eq!((child.wait(|| true).end, members(&group)), (End::TimedOut, 0));
}

#[test]
fn stopping_ends_a_group_that_ignores_the_request() {
    let dir = tempfile::tempdir().unwrap();
    let child = spawn(&script(dir.path(), "trap '' TERM; touch ready; sleep 600")).unwrap();
    let group = child.group();
    assert!(group.is_alive());
    assert_eq!((child.wait(|| !dir.path().join("ready").exists()).end, members(&group)), (End::Stopped, 0));
}

#[test]
fn a_stored_group_whose_id_was_given_out_again_is_left_alone() {
    let child = spawn(&script(Path::new("/"), "sleep 600")).unwrap();
    let earlier: Group = serde_json::from_value(serde_json::json!({"pid": child.group().pid, "started": "x"})).unwrap();
    earlier.end();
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
    let command = script(dir.path(), "test -e recorded; found=$?; touch ran; exit $found");
    let refused = spawn_recorded(&command, |_| Err(Error::internal("no record")));
    assert_eq!((refused.err().unwrap().message.as_str(), dir.path().join("ran").exists()), ("no record", false));
    let mut recorded = None;
    let child = spawn_recorded(&command, |group| {
        recorded = Some(group.clone());
        fs::write(dir.path().join("recorded"), "").map_err(|cause| Error::io("record", &cause))
    });
    let child = child.unwrap();
    assert_eq!(recorded, Some(child.group()));
    assert!(child.wait(|| true).succeeded());
}
