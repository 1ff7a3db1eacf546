//! Searching project docs.

use super::{assert_contains, namespace};
use crate::support::*;

fn found(f: &Fixture, query: &str) -> Vec<u64> {
    let reply = f.call("doc_search", json!({"query": query}));
    reply["results"]
        .as_array()
        .unwrap()
        .iter()
        .map(|hit| hit["id"].as_u64().unwrap())
        .collect()
}

#[test]
fn a_title_ranks_above_a_tag_and_a_tag_above_mentions_in_the_text() {
    let f = namespace();
    for doc in [
        json!({"content": "one queue"}),
        json!({"content": "queue ".repeat(50)}),
        json!({"tags": ["queues"]}),
        json!({"title": "The Queue"}),
        json!({"content": "a longer text that also has one queue"}),
    ] {
        f.call("doc_write", doc);
    }
    assert_eq!(found(&f, "queue"), [4, 3, 2, 1, 5]);
    let page = f.call("doc_search", json!({"query": "queue", "limit": 1}));
    assert_contains(
        &page,
        json!({"results": [{"id": 4, "tags": [], "version": 1}], "total": 5}),
    );
    assert_eq!(page["results"][0].get("content"), None);
}

#[test]
fn all_words_must_match_and_rank_higher_side_by_side() {
    let f = namespace();
    for content in ["limit the rate", "rate only", "a rate limit"] {
        f.call("doc_write", json!({"content": content}));
    }
    f.call("doc_write", json!({"path": "rate.md", "section": "限流"}));
    assert_eq!(found(&f, "rate limit"), [3, 1]);
    assert_eq!(found(&f, "流\u{3000}RATE"), [4]);
    f.refused("invalid_argument", "doc_search", json!({"query": " \t"}));
}

#[test]
fn a_search_sees_edits_deletions_and_only_its_own_namespace() {
    let f = namespace();
    f.call("namespace_create", json!({"id": "q", "name": "Q"}));
    for ns in ["p", "p", "q"] {
        f.call(
            "doc_write",
            json!({"namespace_id": ns, "content": "before"}),
        );
    }
    f.call("doc_write", json!({"id": 1, "content": "after"}));
    f.call("doc_delete", json!({"id": 2}));
    assert_eq!(
        [found(&f, "before"), found(&f, "be"), found(&f, "after")],
        [vec![], vec![], vec![1]]
    );
}

/// The index may only speed up a search, so random queries are compared with a plain scan.
#[test]
fn a_search_finds_exactly_what_a_scan_for_substrings_finds() {
    let letters: Vec<char> = "aAbBéÉЖж数据库😀%_*\"'-:^(\\\0\u{301}  ".chars().collect();
    let mut random = fastrand::Rng::with_seed(3);
    let mut text = |most: usize| -> String {
        (0..random.usize(1..=most))
            .map(|_| letters[random.usize(..letters.len())])
            .collect()
    };
    let f = namespace();
    let docs: Vec<[String; 5]> = (0..40)
        .map(|_| [text(12), text(60), text(8), text(8), text(8)])
        .collect();
    for [title, content, path, section, tag] in &docs {
        f.call(
            "doc_write",
            json!({"title": title, "content": content, "path": path, "section": section, "tags": [tag]}),
        );
    }
    let quoted = docs.iter().flatten().map(|field| {
        field
            .chars()
            .skip(1)
            .take(7)
            .collect::<String>()
            .to_uppercase()
    });
    let queries: Vec<String> = (0..200)
        .map(|_| text(4))
        .chain(quoted)
        .chain(["OR".into(), "NEAR(a)".into()])
        .collect();
    // Except in a title, Markdown marks between two wide characters may also be left out.
    let wide = |letter: char| "数据库😀".contains(letter);
    let unmarked = |field: &String| -> String {
        let is_inner = |at: usize| {
            field[..at].trim_end_matches(['*', '_']).ends_with(wide)
                && field[at..].trim_start_matches(['*', '_']).starts_with(wide)
        };
        let letters = field.char_indices();
        let kept = letters.filter(|(at, letter)| !("*_".contains(*letter) && is_inner(*at)));
        kept.map(|(_, letter)| letter).collect()
    };
    for query in queries.iter().filter(|query| !query.trim().is_empty()) {
        let words = query.to_lowercase();
        let matches = |doc: &[String; 5]| {
            let fields = doc.iter().cloned().chain(doc[1..].iter().map(unmarked));
            let fields = Vec::from_iter(fields.map(|field| field.to_lowercase()));
            words
                .split_whitespace()
                .all(|word| fields.iter().any(|field| field.contains(word)))
        };
        let expected: Vec<u64> = (1..)
            .zip(&docs)
            .filter(|(_, doc)| matches(doc))
            .map(|(id, _)| id)
            .collect();
        let mut ids = found(&f, query);
        ids.sort();
        assert_eq!(ids, expected, "{query:?}");
    }
}
