use std::time::Duration;

use crate::model::Timestamp;

impl Timestamp {
    /// Now, or just after `earlier` if the clock has not passed it: two writes can fall in one millisecond.
    pub fn now_after(earlier: Self) -> Self {
        Self::now().max(earlier.plus(Duration::from_millis(1)))
    }
}
