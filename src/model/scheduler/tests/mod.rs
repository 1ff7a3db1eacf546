//! Tests of the scheduler. `world` simulates everything outside it, and `night` drives it through
//! one night and checks every action that it returns.

mod landing;
mod night;
mod order;
mod world;

use std::collections::BTreeMap;

use night::Night;

const NIGHTS: u64 = 2_000;

#[test]
fn thousands_of_nights_keep_the_rules_and_end_with_every_task_landed() {
    let mut seen: BTreeMap<&str, usize> = BTreeMap::new();
    for seed in 0..NIGHTS {
        let mut night = Night::new(seed);
        if let Err(broken_rule) = night.run() {
            panic!("Night {seed}: {broken_rule}\n{}", night.recent_log());
        }
        for event in night.world.seen {
            *seen.entry(event).or_default() += 1;
        }
    }
    // The rules mean little unless the nights really contain what they are about.
    for event in world::EVENTS {
        assert!(
            seen.get(event) > Some(&20),
            "Too few nights had {event:?}: {seen:?}"
        );
    }
}
