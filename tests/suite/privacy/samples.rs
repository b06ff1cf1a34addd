//! Made-up personal data and order data. The masking benchmark uses them too.

use fastrand::Rng;
use serde_json::{Value, json};

pub fn digits(rng: &mut Rng, count: usize) -> String {
    (0..count).map(|_| rng.digit(10)).collect()
}

fn word(rng: &mut Rng, len: usize) -> String {
    (0..len).map(|_| rng.lowercase()).collect()
}

fn grouped(text: &str, joint: &str) -> String {
    let fours: Vec<_> = text.as_bytes().chunks(4).map(String::from_utf8_lossy).collect();
    fours.join(joint)
}

fn values(digits: &str) -> impl DoubleEndedIterator<Item = u32> {
    digits.chars().filter_map(|digit| digit.to_digit(10))
}

fn card(rng: &mut Rng) -> String {
    let (issuer, len) =
        [("4", 16), ("51", 16), ("37", 15), ("62", 19), ("6011", 16)][rng.usize(..5)];
    let body = format!("{issuer}{}", digits(rng, len - issuer.len() - 1));
    let doubled = [0, 2, 4, 6, 8, 1, 3, 5, 7, 9];
    let weigh =
        |(place, value): (usize, u32)| if place % 2 == 0 { doubled[value as usize] } else { value };
    let sum: u32 = values(&body).rev().enumerate().map(weigh).sum();
    grouped(&format!("{body}{}", (10 - sum % 10) % 10), ["", " ", "-"][rng.usize(..3)])
}

fn iban(rng: &mut Rng) -> String {
    let account = digits(rng, 18);
    let remainder =
        values(&format!("{account}131400")).fold(0, |rest, value| (rest * 10 + value) % 97);
    grouped(&format!("DE{:02}{account}", 98 - remainder), ["", " "][rng.usize(..2)])
}

fn chinese_id(rng: &mut Rng) -> String {
    let (year, month, day) = (rng.u32(1940..2010), rng.u32(1..=12), rng.u32(1..=28));
    let body = format!("110105{year}{month:02}{day:02}{}", digits(rng, 3));
    let weights = [7, 9, 10, 5, 8, 4, 2, 1, 6, 3, 7, 9, 10, 5, 8, 4, 2];
    let sum: u32 = values(&body).zip(weights).map(|(value, weight)| value * weight).sum();
    format!("{body}{}", char::from(b"10X98765432"[sum as usize % 11]))
}

/// A kind, and a value of it.
pub fn personal(rng: &mut Rng) -> (&'static str, String) {
    match rng.usize(..9) {
        0 => ("card", card(rng)),
        1 => ("iban", iban(rng)),
        2 => (
            "email",
            format!("{}.{}+{}@{}.example", word(rng, 4), word(rng, 6), word(rng, 2), word(rng, 5)),
        ),
        3 => ("phone", format!("13{}", digits(rng, 9))),
        4 => ("phone", format!("+44 20 {} {}", digits(rng, 4), digits(rng, 4))),
        5 => ("phone", format!("({}) 555-{}", rng.u32(200..999), digits(rng, 4))),
        6 => ("national_id", chinese_id(rng)),
        7 => (
            "national_id",
            format!("{}-{}-{}", rng.u32(100..600), rng.u32(10..99), rng.u32(1000..9999)),
        ),
        _ => ("api_key", format!("sk-{}{}", word(rng, 24), digits(rng, 4))),
    }
}

/// An order as shops, carriers and payment providers write them, with nothing personal in it.
pub fn order(rng: &mut Rng) -> Value {
    let hex = |rng: &mut Rng, len: usize| (0..len).map(|_| rng.digit(16)).collect::<String>();
    let (month, day, hour, minute) =
        (rng.u32(1..=12), rng.u32(1..=28), rng.u32(..24), rng.u32(..60));
    let order_id = match rng.usize(..6) {
        0 => format!("ORD-2024-{}", digits(rng, 6)),
        1 => format!("{}-{}-{}", digits(rng, 3), digits(rng, 7), digits(rng, 7)),
        2 => format!("2024{month:02}{day:02}{}", digits(rng, 10)),
        3 => format!("#{}", digits(rng, 5)),
        4 => format!("SO{}", digits(rng, 11)),
        _ => digits(rng, 16),
    };
    let tracking = match rng.usize(..6) {
        0 => format!("1Z999AA1{}", digits(rng, 10)),
        1 => grouped(&format!("9400{}", digits(rng, 18)), " "),
        2 => grouped(&digits(rng, 12), " "),
        3 => format!("SF{}", digits(rng, 13)),
        4 => format!("RR{}GB", digits(rng, 9)),
        _ => digits(rng, 10),
    };
    let product = format!("4{}", digits(rng, 11));
    let sum: u32 = values(&product)
        .zip([1, 3].into_iter().cycle())
        .map(|(value, weight)| value * weight)
        .sum();
    json!({
        "order_id": order_id,
        "uuid": ([8, 4, 4, 4, 12].map(|len| hex(rng, len)).join("-")),
        "trackingNumber": tracking,
        "placed": format!("2024-{month:02}-{day:02}T{hour:02}:{minute:02}:07.{}+08:00", digits(rng, 6)),
        "shipped": format!("{day:02}.{month:02}.2024 {hour:02}:{minute:02}"),
        "due": format!("{month:02}-{day:02}-2024 {hour:02}{minute:02}"),
        "seconds": rng.u64(1_600_000_000..1_900_000_000),
        "millis": rng.u64(1_600_000_000_000..1_900_000_000_000),
        "paid": f64::from(rng.u32(..10_000_000)) / 100.0,
        "change": format!("+{} {}.{}", rng.u32(1..999), digits(rng, 3), digits(rng, 2)),
        "ean": format!("{product}{}", (10 - sum % 10) % 10),
        "charge": format!("ch_{}", hex(rng, 24)),
        "ratio": rng.f64(),
        "note": "Left with a neighbour; the box was dented. 包裹已签收,外箱有轻微破损。",
    })
}
