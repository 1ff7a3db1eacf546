//! Finds the time at which a usage limit resets in the message of an agent CLI.

use std::sync::LazyLock;

use chrono::{
    DateTime, Datelike, Days, FixedOffset, Month, NaiveDate, NaiveTime, TimeDelta, TimeZone, Utc,
    Weekday,
};
use regex_lite::{Captures, Regex};

use crate::model::Timestamp;

/// The words that introduce a time.
const INTRO: &str = r"(?i)(?:resets?|try again|retry|available again)";

/// Matches `limit reached|1798276147`.
static UNIX_TIME: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"(?i)(?:\||resets_?at\W{1,3}|resets at )(\d{10})\b"#));
/// Matches `resets at 2026-12-28T16:39:00Z`.
static RFC_3339: LazyLock<Regex> = LazyLock::new(|| {
    pattern(&format!(
        r"{INTRO} (?:at )?(\d{{4}}-[\d-]+T[\d:.+Z-]*[\dZ])"
    ))
});
/// Matches `try again in 2 hours 3 minutes`.
static DURATION: LazyLock<Regex> = LazyLock::new(|| {
    let duration = r"(?:[\d.]+ ?(?:ms|[dhms])[a-z]*,? ?)+";
    pattern(&format!("{INTRO} (?:in|after) ({duration})"))
});
/// Matches `resets 9:09am (UTC)`, `resets on Monday at 9am` and `retry at Dec 28th, 2026 4:39 PM`.
static TIME_OF_DAY: LazyLock<Regex> = LazyLock::new(|| {
    let day =
        r"(?:(?<name>[a-z]{3,9}) (?:(?<day>\d\d?)(?:st|nd|rd|th)?,? (?:\d{4},? )?)?(?:at )?)?";
    let time = r"(?<hour>\d\d?)(?::(?<minute>\d\d)(?::\d\d)?)?(?: ?(?<half>[ap]m))?";
    let zone = r"(?<zone> ?\([^)]*\)| (?-i:[A-Z]{1,4}T|UTC|\w+/\w+)\b\S*| ?[+-]\d| \w+ time\b)?";
    pattern(&format!("{INTRO} (?:at |on )?{day}{time}{zone}"))
});

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the patterns are valid")
}

/// Returns the reset time that `message` names.
///
/// A time of day without a zone is in the zone of `now`. A time in an unknown or ambiguous zone,
/// such as `CST`, is ignored, because retrying with a backoff is better than waiting too long.
pub fn find<Zone: TimeZone>(message: &str, now: DateTime<Zone>) -> Option<Timestamp> {
    if let Some(found) = UNIX_TIME.captures(message) {
        return found[1].parse().ok().map(Timestamp::from_seconds);
    }
    if let Some(found) = RFC_3339.captures(message) {
        return Timestamp::parse(&found[1]);
    }
    if let Some(found) = DURATION.captures(message) {
        let duration = humantime::parse_duration(found[1].replace(',', "").trim()).ok()?;
        return Some(Timestamp(now.timestamp_nanos_opt()?).plus(duration));
    }
    let found = TIME_OF_DAY.captures(message)?;
    let zone = found.name("zone").map(|zone| zone.as_str());
    match zone.map(|zone| zone.trim_matches([' ', '(', ')', '.', ','])) {
        None => next_occurrence(&found, now),
        Some("UTC" | "GMT") => next_occurrence(&found, now.with_timezone(&Utc)),
        Some(name)
            if name.contains('/') && !name.contains('.') && !name.starts_with(['/', ':']) =>
        {
            let zone = tz::TimeZone::from_posix_tz(name).ok()?;
            let with_offset_at = |seconds| {
                let offset = zone.find_local_time_type(seconds).ok()?.ut_offset();
                next_occurrence(&found, now.with_timezone(&FixedOffset::east_opt(offset)?))
            };
            // Calculate twice, because daylight saving time may start or end before the reset.
            with_offset_at(with_offset_at(now.timestamp())?.unix_seconds())
        }
        Some(_) => None,
    }
}

/// Returns the next time, in the zone of `now`, that fits a match of [`TIME_OF_DAY`].
fn next_occurrence<Zone: TimeZone>(found: &Captures, now: DateTime<Zone>) -> Option<Timestamp> {
    let number = |name| found.name(name)?.as_str().parse::<u32>().ok();
    let hour = number("hour")?;
    let minute = number("minute");
    let hour = match found.name("half") {
        Some(half) if half.as_str().eq_ignore_ascii_case("pm") => hour % 12 + 12,
        Some(_) => hour % 12,
        // A number without minutes is not a time of day.
        None => minute.and(Some(hour))?,
    };
    let time = NaiveTime::from_hms_opt(hour, minute.unwrap_or(0), 0)?;
    let name = found.name("name").map_or("", |name| name.as_str());
    let fits = |date: &NaiveDate| match (name.parse::<Month>(), name.parse::<Weekday>()) {
        (Ok(month), _) => {
            date.month() == month.number_from_month() && Some(date.day()) == number("day")
        }
        (_, Ok(weekday)) => date.weekday() == weekday,
        _ => true,
    };
    // The message is rounded down to a minute, so a time that has only just passed means today.
    let earliest = now.clone() - TimeDelta::minutes(5);
    let zone = now.timezone();
    (0..=366)
        .filter_map(|days| earliest.date_naive().checked_add_days(Days::new(days)))
        .filter(fits)
        .filter_map(|date| zone.from_local_datetime(&date.and_time(time)).earliest())
        .find(|at| *at >= earliest)
        .map(|at| Timestamp::from_seconds(at.timestamp()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reset_time_is_found_in_each_wording() {
        let saturday = DateTime::parse_from_rfc3339("2026-12-26T11:05:30+02:00").unwrap();
        for (message, expected) in [
            (
                "You've hit your 5-hour limit · resets 9:09am (UTC)",
                "2026-12-26T09:09:00Z",
            ),
            ("resets at 14:30 UTC.", "2026-12-26T14:30:00Z"),
            (
                "Its quota will reset after 3h10m5s.",
                "2026-12-26T12:15:35Z",
            ),
            (
                "You've hit your weekly limit, resets on Monday at 9am",
                "2026-12-28T07:00:00Z",
            ),
            ("resets Jan 2 at 12pm", "2027-01-02T10:00:00Z"),
            (
                "or try again at Dec 28th, 2026 4:39 PM.",
                "2026-12-28T14:39:00Z",
            ),
            ("or try again at 11:05 AM.", "2026-12-26T09:05:00Z"),
            (
                "Please try again in 1 hour 2 minutes.",
                "2026-12-26T10:07:30Z",
            ),
            ("retry in 1.5s", "2026-12-26T09:05:31.500Z"),
            ("usage limit reached|1798276147", "2026-12-26T09:09:07Z"),
            ("resets at 2026-12-26T12:00:00Z.", "2026-12-26T12:00:00Z"),
        ] {
            assert_eq!(
                find(message, saturday),
                Timestamp::parse(expected),
                "{message}"
            );
        }
        for message in [
            "try again later",
            "retry 3 of 5",
            "resets 9am (Nowhere/Atlantis)",
            "resets 9am (../../etc/localtime)",
            "resets 9am (UTC+9)",
            "resets 9am PST",
            "resets 9am Pacific Time",
            "resets at 09:00 +09:00",
            "resets 99:99",
            "try again in 99999999999999999999 days",
        ] {
            assert_eq!(find(message, saturday), None, "{message}");
        }
    }

    #[test]
    #[cfg(unix)]
    fn a_named_zone_is_used_with_its_offset_on_that_day() {
        let now = DateTime::parse_from_rfc3339("2027-03-26T11:00:00Z").unwrap();
        for (message, expected) in [
            ("resets 9pm (Asia/Tokyo)", "2027-03-26T12:00:00Z"),
            ("resets 9pm (Europe/Athens)", "2027-03-26T19:00:00Z"),
            (
                "resets Mar 29 at 9pm (Europe/Athens)",
                "2027-03-29T18:00:00Z",
            ),
        ] {
            assert_eq!(find(message, now), Timestamp::parse(expected), "{message}");
        }
    }
}
