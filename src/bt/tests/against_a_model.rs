//! A property test that ticks random trees with both the real interpreter and a simple reference
//! implementation, and compares the results after each tick.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::Status::{Failure, Running, Success};
use super::*;

/// The reference implementation. It is recursive, and each node stores its own state.
struct Model {
    json: Value,
    children: Vec<Model>,
    count: usize,
}

impl Model {
    /// Builds the model of a node. `inner` is the tree that every `SubTree` node refers to.
    fn new(json: &Value, inner: &Value) -> Self {
        let children = match json["type"].as_str() {
            Some("SubTree") => std::slice::from_ref(inner),
            _ => json["children"].as_array().unwrap(),
        };
        Self {
            json: json.clone(),
            children: children
                .iter()
                .map(|child| Self::new(child, inner))
                .collect(),
            count: 0,
        }
    }

    fn reset(&mut self) {
        self.count = 0;
        self.children.iter_mut().for_each(Self::reset);
    }

    fn tick(&mut self, board: &mut Value) -> Status {
        let status = self.evaluate(board);
        if status != Running {
            self.reset();
        }
        status
    }

    fn evaluate(&mut self, board: &mut Value) -> Status {
        let kind = self.json["type"].as_str().unwrap();
        let properties = &self.json["properties"];
        let (stop, end) = if kind.ends_with("Sequence") {
            (Failure, Success)
        } else {
            (Success, Failure)
        };
        match kind {
            "Sequence" | "Fallback" => {
                while let Some(child) = self.children.get_mut(self.count) {
                    match child.tick(board) {
                        status if status == end => self.count += 1,
                        status => return status,
                    }
                }
                end
            }
            "ReactiveSequence" | "ReactiveFallback" => {
                let mut result = end;
                for child in &mut self.children {
                    match child.tick(board) {
                        Running => result = Running,
                        status if status == stop => return stop,
                        _ => {}
                    }
                }
                result
            }
            "Inverter" => match self.children[0].tick(board) {
                Success => Failure,
                Failure => Success,
                Running => Running,
            },
            "Retry" => {
                while properties["max_retry"] != self.count {
                    match self.children[0].tick(board) {
                        Failure => self.count += 1,
                        status => return status,
                    }
                }
                Failure
            }
            "Wait" => {
                self.count += 1;
                if properties["ticks"] == self.count {
                    Success
                } else {
                    Running
                }
            }
            "Log" => self.children[0].tick(board),
            "SubTree" => self.children[0].tick(&mut board.clone()),
            "Condition" if board[properties["fn"].as_str().unwrap()] == true => Success,
            "Action" if properties["fn"] == "raise" => {
                board["a"] = true.into();
                Success
            }
            _ => Failure,
        }
    }
}

/// Generates random trees whose leaves may include `extra_leaf`.
fn any_tree(extra_leaf: Value) -> impl Strategy<Value = Value> {
    let leaves = vec![
        flag("a"),
        flag("b"),
        action("raise"),
        action("spoil"),
        wait(2),
        wait(3),
        extra_leaf,
    ];
    prop::sample::select(leaves).prop_recursive(4, 24, 4, |child| {
        let composites = prop::sample::select(&["Sequence", "Fallback", "ReactiveSequence", "ReactiveFallback"][..]);
        prop_oneof![
            4 => (composites, prop::collection::vec(child.clone(), 0..4)).prop_map(|(kind, children)| group(kind, children)),
            1 => (prop::sample::select(&["Inverter", "Log"][..]), child.clone()).prop_map(|(kind, child)| group(kind, [child])),
            1 => (0..4, child).prop_map(|(attempts, child)| retry(attempts, child)),
        ]
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(3),
        failure_persistence: None,
        ..Default::default()
    })]

    #[test]
    fn the_interpreter_agrees_with_the_model(
        main in any_tree(subtree("inner")),
        inner in any_tree(wait(1)),
        inputs: [(bool, bool); 10],
    ) {
        let mut model = Model::new(&main, &inner);
        let mut trees = TestTrees::of(main).with("inner", inner);
        for (a, b) in inputs {
            let mut board = json!({"a": a, "b": b});
            let tick = trees.tick(board.clone());
            prop_assert_eq!(tick.status, model.tick(&mut board));
            prop_assert_eq!(json!(tick.blackboard), board);
        }
    }
}
