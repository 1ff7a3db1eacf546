//! Diary dates, as models send them.

use chrono::{DateTime, Datelike, NaiveDate, NaiveDateTime};

/// Day and month in figures never come before the year: `01/02/2026` could be either.
const DAYS: [&str; 7] = [
    "%Y-%m-%d",
    "%Y/%m/%d",
    "%Y.%m.%d",
    "%Y年%m月%d日",
    "%B %d, %Y",
    "%B %d %Y",
    "%d %B %Y",
];
const TIMES: [&str; 2] = ["%H:%M:%S%.f", "%H:%M"];

/// The day that `text` names, as `YYYY-MM-DD`. An instant gives its day in UTC, which is how "today" is reckoned.
pub fn parse_date(text: &str) -> Option<String> {
    let text = text.trim();
    let is_number = text.bytes().all(|byte| byte.is_ascii_digit());
    let day = if is_number {
        from_digits(text)
    } else {
        DAYS.iter().find_map(|day| from_words(text, day))
    }?;
    (1000..=9999).contains(&day.year()).then(|| day.to_string())
}

fn from_digits(digits: &str) -> Option<NaiveDate> {
    match digits.len() {
        8 => NaiveDate::parse_from_str(digits, "%Y%m%d").ok(),
        10 => Some(DateTime::from_timestamp(digits.parse().ok()?, 0)?.date_naive()),
        13 => Some(DateTime::from_timestamp_millis(digits.parse().ok()?)?.date_naive()),
        _ => None,
    }
}

fn from_words(text: &str, day_format: &str) -> Option<NaiveDate> {
    let (day, rest) = NaiveDate::parse_and_remainder(text, day_format).ok()?;
    if rest.is_empty() {
        return Some(day);
    }
    let time = rest.strip_prefix(['T', 't', ' '])?;
    let instant = format!("{day} {}", time.strip_suffix("UTC").unwrap_or(time).trim());
    TIMES.iter().find_map(|time| {
        let zoned = DateTime::parse_from_str(&instant, &format!("%F {time}%#z"))
            .map(|instant| instant.naive_utc());
        zoned
            .or_else(|_| NaiveDateTime::parse_from_str(&instant, &format!("%F {time}")))
            .ok()
            .map(|at| at.date())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_usual_spelling_gives_the_same_day() {
        for text in [
            "2026-03-05",
            " 2026-3-5\n",
            "2026/03/05",
            "2026.3.5",
            "20260305",
            "2026年3月5日",
            "March 5, 2026",
            "5 Mar 2026",
            "2026-03-05T10:00:00Z",
            "2026-03-05T10:00:00.123456789+00:00",
            "2026-03-06T07:30:00+08:00",
            "2026-03-04 20:00:00 -0800",
            "2026/03/05 23:59",
            "2026-03-05 10:00:00 UTC",
            "1772704800",
            "1772704800000",
        ] {
            assert_eq!(parse_date(text).as_deref(), Some("2026-03-05"), "{text}");
        }
    }

    #[test]
    fn impossible_and_ambiguous_days_are_no_dates() {
        for text in [
            "",
            "friday",
            "2026-02-30",
            "03/05/2026",
            "26-03-05",
            "2026-03",
            "2026-03-051",
            "2026-03-05 soon",
        ] {
            assert_eq!(parse_date(text), None, "{text}");
        }
    }
}
