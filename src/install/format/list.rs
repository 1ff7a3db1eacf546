use serde_json::Value;

/// How to get from one list to another while keeping what they share: the indices to drop, and the items to append.
pub fn list_changes<'a>(old: &[Value], new: &'a [Value]) -> (Vec<usize>, &'a [Value]) {
    let (mut dropped, mut rest) = (Vec::new(), new);
    for (index, item) in old.iter().enumerate() {
        match rest {
            [next, later @ ..] if next == item => rest = later,
            _ => dropped.push(index),
        }
    }
    (dropped, rest)
}
