//! Masking throughput on seeded, made-up text: `cargo bench --bench masking [NAME]`.
//!
//! Names and some words are drawn from the lexicon's lists, so that few of them recur.
#![allow(clippy::print_stdout, clippy::cast_precision_loss)]

#[path = "../tests/suite/privacy/samples.rs"]
mod samples;

use std::{hint::black_box, time::Instant};

use countersign::privacy::{FieldRules, Vault};
use fastrand::Rng;
use heck::ToTitleCase;
use serde_json::{Value, json};

/// About as much as one large tool result.
const TEXT_BYTES: usize = 100_000;
const ROUND_COUNT: usize = 7;
const WORD_LISTS: &str = include_str!("../data/lexicon/derived_words.txt");

/// `@` stands for a dictionary word, and `#` for a number.
const ENGLISH_SENTENCES: &[&str] = &[
    "I ordered the Ceramic Mug on # March, and it still hasn't arrived.",
    "Order ORD-2026-0# shows as delivered, but nothing was left at the @.",
    "Could you please check what happened and let me know by Friday?",
    "The box was wet, the @ is cracked and the lamp doesn’t turn on.",
    "I was charged $#.90 twice, so I would like a refund.",
    "We're sorry for the delay; the carrier says that the parcel left Chicago yesterday.",
    "Your credit should appear within 5–7 business days (see the attached @).",
    "If it is easier, I can send photos of the @ and its packaging.",
    "This is the second time that our Returns Team has had to explain the @ policy.",
];
const CHINESE_SENTENCES: &[&str] = &[
    "我在3月#日买的水壶，收到时盖子已经裂了，外箱也是湿的。",
    "请问可以换货或者退款吗？",
    "订单ORD-2026-0#显示已签收，但是我一直没有收到包裹。",
    "非常抱歉给您带来不便，我们会在#小时内联系仓库核实情况。",
    "这款台灯的颜色和图片不一样，而且开关有时候没有反应。",
];

type Generate = fn(&mut Generator) -> String;

const WORKLOADS: [(&str, Generate); 7] = [
    ("English prose", |generator| generator.write_paragraph(ENGLISH_SENTENCES)),
    ("Chinese prose", |generator| generator.write_paragraph(CHINESE_SENTENCES)),
    ("English messages, each signed", Generator::write_message),
    ("order JSON, nothing personal", |generator| generator.create_order().to_string()),
    ("order JSON as a JSON string", |generator| {
        json!({"body": generator.create_order().to_string()}).to_string()
    }),
    ("order JSON, each with a customer", Generator::write_customer_order),
    ("nothing but personal data", |generator| samples::personal(&mut generator.random).1),
];

struct Generator {
    random: Rng,
    words: Vec<&'static str>,
    given_names: Vec<&'static str>,
    surnames: Vec<&'static str>,
}

impl Generator {
    fn new() -> Self {
        let read_list = |header| {
            let lines = WORD_LISTS.lines().skip_while(|line| *line != header).skip(1);
            lines.take_while(|line| !line.starts_with('[')).collect()
        };
        Self {
            random: Rng::with_seed(1),
            words: read_list("[common]"),
            given_names: read_list("[frequent_given]"),
            surnames: read_list("[frequent_surname]"),
        }
    }

    fn write_paragraph(&mut self, sentences: &[&str]) -> String {
        let write_sentence = |_| {
            let word = self.words[self.random.usize(..self.words.len())];
            let sentence = sentences[self.random.usize(..sentences.len())];
            sentence.replace('@', word).replace('#', &self.random.u32(10..29).to_string())
        };
        (0..8).map(write_sentence).collect::<Vec<_>>().join(" ") + "\n"
    }

    fn draw_name(&mut self) -> String {
        let lists = [&self.given_names, &self.surnames];
        lists.map(|list| list[self.random.usize(..list.len())].to_title_case()).join(" ")
    }

    fn write_message(&mut self) -> String {
        format!(
            "Hello,\n{}Regards,\n{}\n",
            self.write_paragraph(ENGLISH_SENTENCES),
            self.draw_name()
        )
    }

    fn create_order(&mut self) -> Value {
        let mut order = samples::order(&mut self.random);
        let create_item = |_| {
            let name = self.words[self.random.usize(..200) * 100].to_title_case();
            let sku = samples::digits(&mut self.random, 6);
            json!({"name": format!("{name} Desk Lamp"), "sku": format!("SKU-{sku}"), "quantity": 1})
        };
        order["items"] = (0..2).map(create_item).collect();
        order
    }

    fn write_customer_order(&mut self) -> String {
        let (mut order, name) = (self.create_order(), self.draw_name());
        let email = format!("{}@example.com", name.to_lowercase().replace(' ', "."));
        order["customer"] = json!({"name": name, "email": email});
        order.to_string()
    }
}

fn main() {
    // `cargo test` only checks that it runs.
    let text_count = if std::env::args().any(|arg| arg == "--bench") { 100 } else { 1 };
    let filter = std::env::args().skip(1).find(|arg| !arg.starts_with('-')).unwrap_or_default();
    // A conversation that has met a customer, so that known values are searched for too.
    let mut initial_vault = Vault::default();
    initial_vault.mask(&Generator::new().write_customer_order(), &[]);

    println!(
        "Median of {ROUND_COUNT} rounds of {text_count} texts of {TEXT_BYTES} bytes, each in its own conversation"
    );
    println!("{:<34}{:>8}{:>16}", "text", "MB/s", "values a text");
    for (name, generate) in WORKLOADS.into_iter().filter(|(name, _)| name.contains(&filter)) {
        let (mut generator, mut texts) = (Generator::new(), vec![String::new(); text_count]);
        for text in &mut texts {
            while text.len() < TEXT_BYTES {
                text.extend([&generate(&mut generator), "\n"]);
            }
        }
        let (mut durations, mut value_count) = (Vec::new(), 0);
        for _ in 0..ROUND_COUNT {
            let start = Instant::now();
            for text in &texts {
                let mut vault = initial_vault.clone();
                black_box(vault.mask_content(text, FieldRules::default()));
                value_count += vault.values().len() - initial_vault.values().len();
            }
            durations.push(start.elapsed());
        }
        durations.sort();
        let megabytes = texts.iter().map(String::len).sum::<usize>() as f64 / 1e6;
        println!(
            "{name:<34}{:>8.0}{:>16}",
            megabytes / durations[ROUND_COUNT / 2].as_secs_f64(),
            value_count / ROUND_COUNT / text_count
        );
    }
}
