//! The day of a workspace's daily limits.

use jiff::{
    Timestamp,
    fmt::temporal::{DateTimeParser, DateTimePrinter},
    tz::TimeZone,
};

use crate::store::DailyPeriod;

/// Returns the time from which daily limits count, and the period to store with an execution.
///
/// `stored` holds the workspace's period, and that of the workspace which the configuration has
/// just left. A stored day that has not ended still counts, so a new `time_zone` frees nothing.
pub(super) fn resolve_day(
    stored: &[DailyPeriod],
    configured_zone: Option<&TimeZone>,
    now: Timestamp,
) -> (Timestamp, DailyPeriod) {
    let time_zone = stored
        .iter()
        .map(|period| period.time_zone.clone())
        .find(|zone| !zone.is_empty())
        .unwrap_or_else(|| format_system_zone(now));
    let local = now.to_zoned_datetime(select_time_zone(configured_zone, &time_zone));
    let start = local.start_of_day().map_or(Timestamp::MIN, |start| start.timestamp());
    let end = local.tomorrow().and_then(|tomorrow| tomorrow.start_of_day());
    let end = end.map_or(Timestamp::MAX, |end| end.timestamp());
    let current = stored.iter().filter(|period| (period.start..period.end).contains(&now));
    match current.min_by_key(|period| period.start) {
        Some(period) => (start.min(period.start), DailyPeriod { time_zone, ..*period }),
        None => (start, DailyPeriod { time_zone, start, end }),
    }
}

pub(super) fn select_time_zone(configured_zone: Option<&TimeZone>, stored_name: &str) -> TimeZone {
    let parse_stored_zone =
        || DateTimeParser::new().parse_time_zone(stored_name).unwrap_or(TimeZone::UTC);
    configured_zone.cloned().unwrap_or_else(parse_stored_zone)
}

/// Falls back to the current offset for a zone that has neither a name nor a POSIX rule.
fn format_system_zone(now: Timestamp) -> String {
    let (printer, zone) = (DateTimePrinter::new(), TimeZone::system());
    let format_offset = |_| printer.time_zone_to_string(&TimeZone::fixed(zone.to_offset(now)));
    printer.time_zone_to_string(&zone).or_else(format_offset).unwrap_or_else(|_| "UTC".into())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse_time(text: &str) -> Timestamp {
        text.parse().unwrap()
    }

    #[test]
    fn a_new_zone_takes_effect_when_the_stored_day_has_ended() {
        let (start, end) = (parse_time("2027-03-01T00:00Z"), parse_time("2027-03-02T00:00Z"));
        let stored = [DailyPeriod { time_zone: "UTC".into(), start, end }];
        let east = TimeZone::fixed(jiff::tz::offset(9));
        assert_eq!(
            resolve_day(&stored, Some(&east), parse_time("2027-03-01T15:01Z")),
            (start, stored[0].clone())
        );

        let (since, period) = resolve_day(&stored, Some(&east), parse_time("2027-03-02T00:01Z"));
        assert_eq!(
            (since, period.end),
            (parse_time("2027-03-01T15:00Z"), parse_time("2027-03-02T15:00Z"))
        );
        assert_eq!(resolve_day(&stored, None, parse_time("2027-03-02T00:01Z")).0, end);
    }

    #[test]
    fn a_day_follows_daylight_saving_time() {
        let past = Timestamp::UNIX_EPOCH;
        let stored = [DailyPeriod {
            time_zone: "CET-1CEST,M3.5.0,M10.5.0/3".into(),
            start: past,
            end: past,
        }];
        let (since, period) = resolve_day(&stored, None, parse_time("2027-03-28T12:00Z"));
        assert_eq!(
            (since, period.end),
            (parse_time("2027-03-27T23:00Z"), parse_time("2027-03-28T22:00Z"))
        );
    }
}
