//! Dates and ages, as a person types and reads them. All are in the local time zone.

use jiff::{Span, Timestamp, ZonedDateTime, civil, tz::TimeZone};

/// A moment, or a whole day.
#[derive(Clone, Copy, Debug)]
pub struct When {
    pub start: Timestamp,
    pub end: Timestamp,
}

pub fn parse(text: &str) -> Result<When, String> {
    read(text.trim()).ok_or_else(|| {
        "give a date (2026-03-01, today, yesterday), a time (2026-03-01T09:00) or an age (12h, \
         90d, 6mo)"
            .into()
    })
}

fn read(text: &str) -> Option<When> {
    let now = ZonedDateTime::now();
    let local = |time: civil::DateTime| {
        Some(time.to_zoned_datetime(now.time_zone().clone()).ok()?.timestamp())
    };
    let day = match text {
        "today" => Some(now.date()),
        "yesterday" => now.date().yesterday().ok(),
        _ => text.parse::<civil::Date>().ok().filter(|_| !text.contains(':')),
    };
    if let Some(day) = day {
        return Some(When { start: local(day.into())?, end: local(day.tomorrow().ok()?.into())? });
    }
    // A bare number is days. An age is never negative: "30d ago" must not reach into the future.
    let age = text.parse().or_else(|_| format!("{text}d").parse()).ok().map(Span::abs);
    let moment = match age {
        Some(age) => now.checked_sub(age).ok()?.timestamp(),
        None => text.parse().ok().or_else(|| local(text.parse().ok()?))?,
    };
    Some(When { start: moment, end: moment })
}

pub fn show(at: Timestamp) -> String {
    show_as(at, "%Y-%m-%d %H:%M:%S")
}

pub fn show_to_the_minute(at: Timestamp) -> String {
    show_as(at, "%Y-%m-%d %H:%M")
}

/// `pattern` is as for strftime.
pub fn show_as(at: Timestamp, pattern: &str) -> String {
    TimeZone::system().to_datetime(at).strftime(pattern).to_string()
}
