//! Parses durations such as `90`, `90s`, `20m` and `8h`, for `agentflow.toml` and for command-line
//! flags. The module can be used with `#[serde(with = "duration")]`.

use std::time::Duration;

use serde::de::Error;
use serde::{Deserialize, Deserializer, Serializer};

const MAX_DURATION: Duration = Duration::from_secs(365 * 24 * 60 * 60);

/// Parses a duration of up to one year. A number without a unit means seconds.
pub fn parse(text: &str) -> Result<Duration, &'static str> {
    let duration = text
        .trim()
        .parse()
        .map(Duration::from_secs)
        .or_else(|_| humantime::parse_duration(text.trim()));
    duration
        .ok()
        .filter(|duration| *duration <= MAX_DURATION)
        .ok_or("give a time of up to a year, such as 90s, 20m or 8h")
}

pub(super) fn serialize<S: Serializer>(
    duration: &Duration,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&humantime::format_duration(*duration))
}

/// Accepts a TOML string such as `"20m"`, or a number of seconds.
pub(super) fn deserialize<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Duration, D::Error> {
    let value = toml::Value::deserialize(deserializer)?;
    parse(
        &value
            .as_str()
            .map_or_else(|| value.to_string(), str::to_owned),
    )
    .map_err(D::Error::custom)
}
