//! `agentflow demo`.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::os::unix::fs::PermissionsExt;

use super::*;

#[test]
fn the_demo_goes_from_a_sentence_to_a_merge_through_a_rework_and_a_conflict() {
    let f = Fixture::new();
    let output = f.cli_ok(&["demo", "--dir", "kept"]);
    for said in [
        "scripted",
        "Planned tags",
        "sent back",
        "conflict",
        "tags-findings",
        "The evidence fails for: Find notes by tag or word",
        "**Passed:** Find notes by tag or word",
        "Merged into main",
        "commands/search.js",
    ] {
        assert!(output.contains(said), "no {said:?} in {output}");
    }
    let repo = f.dir.join("kept/notes");
    let index = f.git_in(&repo, &["show", "main:commands/index.js"]);
    assert!(
        index.contains("search") && index.contains("csv") && !index.contains("<<<"),
        "{index}"
    );
    assert!(
        f.git_in(&repo, &["show", "main:commands/list.js"])
            .contains("toLowerCase")
    );
    assert_eq!(f.git_in(&repo, &["status", "--porcelain"]), "");

    let again = f.cli(&["demo", "--dir", "kept"]);
    assert!(
        again.code == 1 && again.stderr.contains("not empty"),
        "{again:?}"
    );
}

#[test]
fn the_demo_uses_and_leaves_nothing_of_the_users_even_in_an_agents_shell() {
    let f = Fixture::new();
    f.make_repo();
    let hooks = f.dir.join("hooks");
    let temp = f.dir.join("demo-temp");
    f.write(&hooks, &[("pre-commit", "#!/bin/sh\nexit 1\n")]);
    fs::set_permissions(hooks.join("pre-commit"), fs::Permissions::from_mode(0o755)).unwrap();
    let config = format!(
        "[core]\nhooksPath = {}\n[commit]\ngpgsign = true\n[gpg]\nprogram = false\n",
        hooks.display()
    );
    f.write(&f.home, &[(".gitconfig", &config)]);
    fs::create_dir(&temp).unwrap();
    let state = || {
        (
            f.git(&["for-each-ref"]),
            f.git(&["status", "--porcelain"]),
            fs::read_dir(&f.home).unwrap().count(),
        )
    };
    let before = state();

    let mut demo = f.command(&["demo"]);
    demo.env("TMPDIR", &temp)
        .env("GIT_DIR", f.repo.join(".git"))
        .env("GIT_CONFIG_GLOBAL", f.home.join(".gitconfig"));
    assert!(
        Run::of(demo.env("CLAUDECODE", "1").env("AGENTFLOW_AGENT_ID", "x"))
            .ok()
            .contains("Merged into main")
    );
    assert_eq!(
        (state(), f.db.exists(), fs::read_dir(&temp).unwrap().count()),
        (before, false, 0)
    );
}

#[test]
fn the_board_stays_up_until_ctrl_c_when_asked() {
    let f = Fixture::new();
    let mut demo = Background::start(&f, &["demo", "--stay"]);
    let mut lines = BufReader::new(demo.0.stdout.take().unwrap())
        .lines()
        .map(Result::unwrap);
    let address = lines
        .find_map(|line| Some(line.strip_prefix("Board: http://")?.to_owned()))
        .unwrap();
    assert!(lines.any(|line| line.contains("Ctrl-C")));

    let host = address.split('/').next().unwrap();
    let mut board = TcpStream::connect(host).unwrap();
    let mut reply = String::new();
    write!(
        board,
        "GET /health HTTP/1.1\r\nHost: {host}\r\nConnection: close\r\n\r\n"
    )
    .unwrap();
    board.read_to_string(&mut reply).unwrap();
    assert!(reply.starts_with("HTTP/1.1 200"), "{reply}");
    assert_eq!(demo.signal(Signal::INT), 0);
}
