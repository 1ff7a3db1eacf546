//! A length of time as people write it: `90`, `90s`, `20m`, `8h`.

use std::time::Duration;

use serde::de::Error;
use serde::{Deserialize, Deserializer, Serializer};

const LONGEST: Duration = Duration::from_secs(365 * 24 * 60 * 60);

pub fn parse(text: &str) -> Result<Duration, &'static str> {
    let span = text
        .trim()
        .parse()
        .map(Duration::from_secs)
        .or_else(|_| humantime::parse_duration(text.trim()));
    span.ok()
        .filter(|span| *span <= LONGEST)
        .ok_or("give a time of up to a year, such as 90s, 20m or 8h")
}

pub(super) fn serialize<S: Serializer>(span: &Duration, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&humantime::format_duration(*span))
}

pub(super) fn deserialize<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Duration, D::Error> {
    let written = toml::Value::deserialize(deserializer)?;
    parse(
        &written
            .as_str()
            .map_or_else(|| written.to_string(), str::to_owned),
    )
    .map_err(D::Error::custom)
}
