//! `Timestamp`, the type of every point in time that agentflow stores or reports.

use std::fmt;
use std::time::Duration;

use chrono::{DateTime, SecondsFormat, SubsecRound, Utc};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// A point in time, in nanoseconds since the Unix epoch. In JSON it is an RFC 3339 string in UTC.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(with = "String"))]
pub struct Timestamp(pub i64);

const NANOS_PER_SECOND: i64 = 1_000_000_000;

impl Timestamp {
    /// Returns the current time, truncated to milliseconds to keep replies short.
    pub fn now() -> Self {
        Self(
            Utc::now()
                .trunc_subsecs(3)
                .timestamp_nanos_opt()
                .unwrap_or(i64::MAX),
        )
    }

    /// Returns the current time, but at least one millisecond after `earlier`. This keeps two
    /// writes in order even if they happen in the same millisecond.
    pub fn now_after(earlier: Self) -> Self {
        Self::now().max(earlier.plus(Duration::from_millis(1)))
    }

    pub fn from_seconds(seconds: i64) -> Self {
        Self(seconds.saturating_mul(NANOS_PER_SECOND))
    }

    /// Parses an RFC 3339 time with any UTC offset. Only the years 1678 to 2261 are supported.
    pub fn parse(text: &str) -> Option<Self> {
        DateTime::parse_from_rfc3339(text)
            .ok()?
            .timestamp_nanos_opt()
            .map(Self)
    }

    pub fn unix_seconds(self) -> i64 {
        self.0.div_euclid(NANOS_PER_SECOND)
    }

    /// Rounds the time down to a whole second.
    pub fn whole_seconds(self) -> Self {
        Self::from_seconds(self.unix_seconds())
    }

    /// Adds a duration. The result is capped at the latest time that can be represented.
    pub fn plus(self, duration: Duration) -> Self {
        Self(
            self.0
                .saturating_add(i64::try_from(duration.as_nanos()).unwrap_or(i64::MAX)),
        )
    }

    /// Returns the time elapsed since `earlier`, or zero if `earlier` is actually later.
    pub fn since(self, earlier: Self) -> Duration {
        Duration::from_nanos(u64::try_from(self.0.saturating_sub(earlier.0)).unwrap_or(0))
    }

    /// Returns the date in UTC as `YYYY-MM-DD`.
    pub fn date(self) -> String {
        DateTime::from_timestamp_nanos(self.0)
            .date_naive()
            .to_string()
    }

    fn rfc3339(self) -> String {
        DateTime::from_timestamp_nanos(self.0).to_rfc3339_opts(SecondsFormat::AutoSi, true)
    }
}

impl fmt::Display for Timestamp {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.rfc3339())
    }
}

impl Serialize for Timestamp {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.rfc3339())
    }
}

impl<'de> Deserialize<'de> for Timestamp {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        Self::parse(&text)
            .ok_or_else(|| serde::de::Error::custom(format!("{text:?} is not an RFC 3339 time")))
    }
}
