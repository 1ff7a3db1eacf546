//! When a usage limit ends, as the agent CLIs put it into words.

use std::sync::LazyLock;

use chrono::{
    DateTime, Datelike, Days, Month, NaiveDate, NaiveTime, TimeDelta, TimeZone, Utc, Weekday,
};
use regex_lite::{Captures, Regex};

use crate::model::Timestamp;

const LEAD: &str = r"(?i)(?:resets?|try again|retry|available again)";

/// `limit reached|1798276147`
static UNIX_TIME: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"(?i)(?:\||resets_?at\W{1,3}|resets at )(\d{10})\b"#));
/// `resets at 2026-12-28T16:39:00Z`
static RFC_3339: LazyLock<Regex> =
    LazyLock::new(|| pattern(&format!(r"{LEAD} (?:at )?(\d{{4}}-[\d-]+T[\d:.+Z-]*[\dZ])")));
/// `try again in 2 hours 3 minutes`
static SPAN: LazyLock<Regex> = LazyLock::new(|| {
    pattern(&format!(
        r"{LEAD} (?:in|after) ((?:[\d.]+ ?(?:ms|[dhms])[a-z]*,? ?)+)"
    ))
});
/// `resets 9:09am (UTC)`, `resets on Monday at 9am`, `try again at Dec 28th, 2026 4:39 PM`
static CLOCK: LazyLock<Regex> = LazyLock::new(|| {
    let day = r"(?:(?<name>[a-z]{3,9}) (?:(?<day>\d\d?)(?:st|nd|rd|th)?,? (?:(?<year>\d{4}),? )?)?(?:at )?)?";
    let time = r"(?<hour>\d\d?)(?::(?<minute>\d\d))? ?(?<half>[ap]m)?(?<utc> \(?(?:UTC|GMT))?";
    pattern(&format!("{LEAD} (?:at |on )?{day}{time}"))
});

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the patterns are fixed, and a test compiles them")
}

/// A time of day is in the zone of `now`, which is the one that the CLIs print, unless it says UTC.
pub fn named_in<Zone: TimeZone>(words: &str, now: DateTime<Zone>) -> Option<Timestamp> {
    if let Some(found) = UNIX_TIME.captures(words) {
        return found[1].parse().ok().map(Timestamp::from_seconds);
    }
    if let Some(found) = RFC_3339.captures(words) {
        return Timestamp::parse(&found[1]);
    }
    if let Some(found) = SPAN.captures(words) {
        let span = humantime::parse_duration(found[1].replace(',', "").trim()).ok()?;
        return Some(Timestamp(now.timestamp_nanos_opt()?).plus(span));
    }
    let found = CLOCK.captures(words)?;
    if found.name("utc").is_some() {
        next_such(&found, now.with_timezone(&Utc))
    } else {
        next_such(&found, now)
    }
}

fn next_such<Zone: TimeZone>(found: &Captures, now: DateTime<Zone>) -> Option<Timestamp> {
    let number = |name| {
        found
            .name(name)
            .and_then(|digits| digits.as_str().parse::<u32>().ok())
    };
    let (hour, minute) = (number("hour")?, number("minute"));
    let hour = match found.name("half") {
        Some(half) if half.as_str().eq_ignore_ascii_case("pm") => hour % 12 + 12,
        Some(_) => hour % 12,
        // A bare number is no time of day.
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
    // The time is cut to the minute, so one that has only just passed is not tomorrow's.
    let earliest = now.clone() - TimeDelta::minutes(5);
    let dates = (0..=366)
        .filter_map(|days| earliest.date_naive().checked_add_days(Days::new(days)))
        .filter(fits);
    let mut times = dates.filter_map(|date| {
        now.timezone()
            .from_local_datetime(&date.and_time(time))
            .earliest()
    });
    times
        .find(|at| *at >= earliest)
        .map(|at| Timestamp::from_seconds(at.timestamp()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_ways_in_which_a_reset_is_named() {
        let saturday = DateTime::parse_from_rfc3339("2026-12-26T11:05:30+02:00").unwrap();
        for (words, expected) in [
            (
                "You've hit your 5-hour limit · resets 9:09am (UTC)",
                "2026-12-26T09:09:00Z",
            ),
            ("resets 9am (Europe/Athens)", "2026-12-27T07:00:00Z"),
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
                named_in(words, saturday),
                Timestamp::parse(expected),
                "{words}"
            );
        }
        for words in [
            "try again later",
            "retry 3 of 5",
            "resets 99:99",
            "try again in 99999999999999999999 days",
        ] {
            assert_eq!(named_in(words, saturday), None, "{words}");
        }
    }
}
